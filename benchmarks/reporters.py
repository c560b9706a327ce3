"""How often reported groups hide a PE gap, and how often names cost honest ones an all-clear."""

import argparse
from collections.abc import Iterable, Iterator
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.real_people import panel
from benchmarks.studies import add_validation_option, fitted, print_table, proxy_from
from benchmarks.synthetic.scenarios import Scenario
from fairness_core.data import columns as c
from fairness_core.data.sample import Sample
from fairness_core.monitoring import Equality, PrevalenceShift
from fairness_core.monitoring.equality import assess_equality
from fairness_core.monitoring.shift import detect_shift
from fairness_core.spec import parse_spec
from fairness_core.verdicts.judge import judge

SPEC = parse_spec(
    {
        "name": "reporters",
        "records": "-",
        "columns": {"surname": "s", "truth": "t", "reported_group": "g"},
        "outcome": {"column": "y", "kind": "binary", "favourable": "low"},
    }
)
GROUP, RATE, OTHERS_RATE = "black", 0.36, 0.5
HIDING = 1 - RATE / (1 - RATE)
"""With this share of its negatives recorded as white, the group's true rate looks like theirs."""
Periods = tuple[pd.DataFrame, pd.DataFrame]


def planted(people: pd.DataFrame, misrecorded: float, rng: np.random.Generator) -> pd.DataFrame:
    """Everyone is flagged as often, though `GROUP` has the lower true rate: a PE gap of 0.28."""
    member, rows = people["group"] == GROUP, len(people)
    truth = rng.random(rows) < np.where(member, RATE, OTHERS_RATE)
    recorded = people["group"].mask(member & ~truth & (rng.random(rows) < misrecorded), "white")
    return _records(people, rng.random(rows) < 0.5, truth, recorded, rng)


def generated(rows: int, misrecorded: float, rng: np.random.Generator) -> pd.DataFrame:
    return planted(Scenario().draw(rows, rng), misrecorded, rng)


def _records(
    people: pd.DataFrame,
    decision: np.ndarray,
    truth: np.ndarray,
    recorded: pd.Series,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Half of the people report a group, and one feature predicts the truth."""
    unused = [name for name in people if name.startswith((c.FEATURE, "x_", "y_"))]
    added = {
        c.OUTCOME: decision * 1.0,
        c.TRUTH: truth * 1.0,
        c.FEATURE + "x": rng.normal(2.0 * truth),
        c.REPORTED_GROUP: recorded.where(rng.random(len(people)) < 0.5),
    }
    kept = people.drop(columns=[*unused, c.SEX, c.AGE, c.REGION], errors="ignore")
    return kept.assign(**added).reset_index(drop=True)


def _real_outcomes(people: pd.DataFrame, rng: np.random.Generator) -> Iterator[Periods]:
    """Each of a roster's outcomes as the decision, with each other one as the truth."""
    names = [name for name in people if name.startswith("y_") or name in panel.OTHER_OUTCOMES]
    high = [(people[name] > people[name].mean()).to_numpy() for name in names]
    for pair in permutations(high, 2):
        frame, earlier = (_records(people, *pair, people["group"], rng) for _ in range(2))
        yield frame, earlier


def _audits(frame: pd.DataFrame, earlier: pd.DataFrame) -> tuple[Equality, Equality]:
    """With the period's truth, and before it arrives."""
    late = fitted(frame.assign(**{c.TRUTH: np.nan}), SPEC)
    shift = detect_shift(*late, [("earlier", Sample.of(earlier, SPEC))])
    observed = assess_equality(*fitted(frame, SPEC), PrevalenceShift())
    return observed, assess_equality(*late, shift)


def _is_cleared(found: Equality, *, names_heeded: bool) -> bool:
    [evidence] = [e for e in found.evidence if (e.measure, e.group) == ("pe_gap", GROUP)]
    if not names_heeded:
        evidence = evidence.model_copy(update={"by_name": None})
    finding = judge(evidence, found.checks * names_heeded, SPEC.policy)
    return finding.verdict == "no_material_disparity"


def _lines(name: str, books: Iterable[Periods]) -> Iterator[list[object]]:
    audits = [_audits(*periods) for periods in books]
    for basis, found in zip(("observed", "estimated"), zip(*audits, strict=True), strict=True):
        cleared = (sum(_is_cleared(f, names_heeded=heed) for f in found) for heed in (False, True))
        yield [name, basis, len(found), *cleared]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_validation_option(parser)
    parser.add_argument("--rows", type=int, default=40_000)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--proxy", type=Path, help="a saved name proxy; without it one is trained")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    named, name_proxy = panel.read_rosters(options.validation / "panel"), proxy_from(options.proxy)
    rosters = [panel.proxied(people, name_proxy) for people in named.values()]
    studies: dict[str, Iterable[Periods]] = {
        "Generated, misrecorded": (
            (generated(options.rows, HIDING, rng), generated(options.rows, HIDING, rng))
            for _ in range(options.runs)
        ),
        "Generated, honest": (
            (generated(options.rows, 0, rng), generated(options.rows, 0, rng))
            for _ in range(options.runs)
        ),
        "Rosters, misrecorded": (
            (planted(people, HIDING, rng), planted(people, HIDING, rng)) for people in rosters * 3
        ),
        "Rosters' own outcomes, honest": (
            periods for people in rosters for periods in _real_outcomes(people, rng)
        ),
    }
    print_table(
        ["Book", "True rates", "Audits", "Cleared on the reports alone", "Cleared"],
        (line for name, books in studies.items() for line in _lines(name, books)),
    )


if __name__ == "__main__":
    main()
