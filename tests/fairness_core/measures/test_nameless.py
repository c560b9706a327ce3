"""Records without a usable name."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.studies import fitted
from benchmarks.synthetic.scenarios import Scenario
from fairness_core import audit
from fairness_core.data import columns as c
from fairness_core.measures.raw import outcome_means
from fairness_core.report.prose.summary import summarize

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module")
def people():
    drawn = Scenario(gaps={"black": 80}).draw(8000, np.random.default_rng(0))
    kept = {c.SURNAME: "last", c.FIRST_NAME: "first", c.OUTCOME: "price", c.FEATURE + "a": "a"}
    return drawn[list(kept)].rename(columns=kept).assign(kind="person")


@pytest.fixture(scope="module")
def firms():
    prices = np.random.default_rng(1).normal(9000, 2000, 700)
    return pd.DataFrame(
        {"last": "Acme Freight LLC", "price": prices, "a": prices % 1, "kind": "firm"}
    )


@pytest.fixture(scope="module")
def by_name(name_proxy):
    def run(frame, first_name="first", **settings):
        return audit(
            frame,
            outcome="price",
            favourable="low",
            surname="last",
            first_name=first_name,
            features=["a"],
            settings={"model": {"max_epochs": 2, "draws": 6}} | settings,
            name_proxy=name_proxy,
        )

    return run


def test_dear_businesses_change_no_figure_and_get_no_verdict(by_name, people, firms):
    book = {"segments": ["kind"], "columns": {"real_extremes": ["price"]}}
    alone, mixed = by_name(people), by_name(pd.concat([people, firms]), **book)
    for measure in ("raw_gap", "adjusted_gap"):
        expected, found = (report.headline(measure, "black") for report in (alone, mixed))
        assert found.estimate == pytest.approx(expected.estimate, abs=1)
        assert found.low == pytest.approx(expected.low, abs=1)
    verdicts = [{(f.measure, f.group): f.verdict for f in r.findings} for r in (alone, mixed)]
    assert verdicts[0] == verdicts[1]
    [segment] = [segment for segment in mixed.segments if segment.value == "firm"]
    assert {finding.verdict for finding in segment.findings} == {"inconclusive"}


def test_a_few_people_do_not_stand_for_a_segment_of_firms(by_name, people, firms):
    traders = people.head(2000).assign(kind="firm")
    report = by_name(pd.concat([people.tail(6000), traders, *[firms] * 10]), segments=["kind"])
    [segment] = [segment for segment in report.segments if segment.value == "firm"]
    assert all("a person's name" in finding.reason for finding in segment.findings)


def test_a_blank_column_of_first_names_is_like_none(by_name, people):
    blank, none = by_name(people.assign(first="")), by_name(people, first_name=None)
    expected, found = (report.headline("raw_gap", "black") for report in (none, blank))
    assert (found.estimate, found.low) == pytest.approx((expected.estimate, expected.low))


def test_a_verdict_on_the_named_few_says_so(by_name, people):
    hidden = people.assign(last="UNKNOWN", first="")
    report = by_name(pd.concat([people, hidden, hidden]))
    assert any("a person's name" in caution for caution in summarize(report).cautions)
    assert "no_material_disparity" not in {finding.verdict for finding in report.findings}


@pytest.mark.parametrize("reporting", [0.0, 0.3])
def test_nameless_rows_count_beside_reported_groups_only_if_they_report(reporting, make_spec):
    """Businesses never do. People whose name is blank do, as often as the others."""
    rng = np.random.default_rng(0)
    frame = Scenario(gaps={"black": 80}).draw(12_000, rng).drop(columns=[c.SEX, c.REGION])
    blank = frame.index >= 10_000
    frame.loc[blank, [name for name in frame if "likelihood" in name]] = 1.0
    frame.loc[blank, c.OUTCOME] += 3000 * (frame["group"] == "black") if reporting else 8000
    reports = rng.random(len(frame)) < np.where(blank, reporting, 0.3)
    frame[c.REPORTED_GROUP] = frame["group"].where(reports)
    sample, membership = fitted(frame, make_spec())
    assert membership.kind == "assisted"
    assert all(check.passed for check in membership.checks)
    true = (frame if reporting else frame[~blank]).groupby("group")[c.OUTCOME].mean()
    for group in ("white", "black"):
        mean = outcome_means(sample, membership)[c.OUTCOME, group]
        assert abs(mean.value - true[group]) < 2 * mean.error < 0.1 * true[group]
