"""A truth that was filled in for the declined is not taken for theirs, and a real one is."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from benchmarks.studies import fitted
from fairness_core.data import columns as c
from fairness_core.measures.scores.filled_in import is_too_good
from fairness_core.measures.scores.results_known import count_results
from fairness_core.monitoring.equality import assess_equality
from fairness_core.monitoring.shift_and_trend_results import PrevalenceShift

DECLINED_FROM = 0.3


@pytest.fixture
def audited(make_spec):
    def run(base=-2, slope=1.3, fill=None, overrides=0.02, rows=6000, **outcome):
        rng = np.random.default_rng(0)
        score = expit(base + slope * rng.normal(size=rows))
        truth, declined = 1.0 * rng.binomial(1, score), score >= np.quantile(score, 0.8)
        if fill is not None:
            declined = score >= DECLINED_FROM
            truth[declined & (rng.random(rows) > overrides)] = fill
        own = {
            c.ROW: np.arange(rows),
            c.REPORTED_GROUP: rng.choice(["white", "black"], rows),
            c.OUTCOME: 1.0 * declined if outcome.get("kind") == "binary" else score,
            c.TRUTH: truth,
        }
        columns = {"reported_group": "group", "truth": "defaulted"}
        return fitted(pd.DataFrame(own), make_spec({"threshold": None} | outcome, columns=columns))

    return run


@pytest.mark.parametrize("fill", [0, 1])
@pytest.mark.parametrize(
    ("outcome", "known_of"),
    [
        ({"threshold": DECLINED_FROM}, "approved"),
        ({"threshold": DECLINED_FROM, "overrides": 0.1}, "approved"),
        ({"kind": "binary"}, "approved"),
        ({"threshold": 0.5}, "none"),
        ({"threshold": 0.2}, "approved"),
        ({}, "none"),
    ],
)
def test_overrides_and_other_thresholds_do_not_hide_the_filling(audited, fill, outcome, known_of):
    found = count_results(audited(fill=fill, **outcome)[0])
    assert (found.of, found.why.code) == (known_of, "truth_filled_in")


def test_such_a_truth_gives_no_proportional_equality(audited):
    found = assess_equality(*audited(fill=1, kind="binary"), PrevalenceShift())
    gap = next(row for row in found.estimates if (row.measure, row.group) == ("pe_gap", "black"))
    assert (gap.estimate, gap.why.code) == (None, "truth_filled_in")


@pytest.mark.parametrize(
    "honest",
    [
        {"slope": 8, "threshold": 0.5},
        {"slope": 30, "rows": 1000},
        {"base": -5, "slope": 0.5, "threshold": 0.01},
        {"base": -5, "slope": 0.5, "kind": "binary"},
        {"base": -4, "slope": 0.01, "kind": "binary"},
    ],
)
def test_a_sharp_score_and_a_rare_result_are_not_taken_for_filling(audited, honest):
    assert count_results(audited(**honest)[0]).of == "all"


def test_declines_filled_in_as_good_are_found_where_defaults_are_rare():
    assert is_too_good(np.array([748, 2]), np.array([4210, 40]), bad=1)
    assert not is_too_good(np.array([725, 25]), np.array([4210, 40]), bad=1)


def test_repeated_customers_make_no_jump(make_spec):
    spec = make_spec({"threshold": None}, columns={"reported_group": "group", "truth": "defaulted"})
    for rng in np.random.default_rng(0).spawn(10):
        score = expit(-2 + 1.3 * rng.normal(size=1000))
        loans = {c.OUTCOME: score, c.TRUTH: 1.0 * rng.binomial(1, score), c.CLUSTER: range(1000)}
        loans[c.REPORTED_GROUP] = rng.choice(["white", "black"], 1000)
        months = pd.concat([pd.DataFrame(loans)] * 24, ignore_index=True)
        assert count_results(fitted(months, spec)[0]).of == "all"
