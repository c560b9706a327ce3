"""ProPublica's COMPAS file, audited twice. Its names were shuffled, so they carry only the race."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.proxy_quality import read_compas
from fairness_core import audit
from fairness_core.proxy import NameProxy

GAPS = ("raw_gap", "adjusted_gap", "impact_ratio", "pe_gap")


def lines(name_proxy: NameProxy, validation: Path) -> Iterator[list[str]]:
    """Black against white, and three shares."""
    run = partial(
        audit,
        read_compas(validation),
        outcome="decile_score",
        favourable="low",
        kind="continuous",
        threshold=5,
        truth="two_year_recid",
        features=["age", "sex", "priors_count", "c_charge_degree"],
    )
    named = run(surname="surname", first_name="first_name", name_proxy=name_proxy)
    recorded = run(reported_group="group")
    shares = [("share", group) for group in ("black", "white", "hispanic")]
    for key in [*((measure, "black") for measure in GAPS), *shares]:
        ours, true = named.headline(*key), recorded.headline(*key)
        assert ours and true
        ends = f"{ours.range_low:.2f} to {ours.range_high:.2f}"
        yield [", ".join(key), f"{ours.estimate:.2f}", ends, f"{true.estimate:.2f}"]
    for row in named.estimates:
        if (row.measure, row.group, row.headline) == ("raw_gap", "black", False):
            yield [f"raw_gap by {row.estimator}", f"{row.estimate:.2f}", "", ""]
