import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, selection_rate
from statsmodels.stats.proportion import proportion_confint

from benchmarks.studies import fitted
from fairness_core.monitoring import PrevalenceShift
from fairness_core.monitoring.equality import assess_equality


def decisions(**counts):
    """Each group's (favourable, all) records."""
    rows = [(g, float(i < ones)) for g, (ones, size) in counts.items() for i in range(size)]
    return pd.DataFrame(rows, columns=["reported_group", "outcome"])


def test_rates_and_ratios_equal_fairlearns_and_intervals_statsmodels(settings, pick):
    rows = decisions(a=(500, 1000), b=(90, 300), c=(150, 200))
    found = assess_equality(*fitted(rows, settings(), block_rows=700), PrevalenceShift()).estimates
    theirs = MetricFrame(
        metrics=selection_rate,
        y_true=rows["outcome"],
        y_pred=rows["outcome"],
        sensitive_features=rows["reported_group"],
    )
    for group, rate in theirs.by_group.items():
        assert pick(found, "favourable_rate", group).estimate == pytest.approx(rate)
    ratio = theirs.by_group["b"] / theirs.by_group["a"]
    assert pick(found, "impact_ratio", "b").estimate == pytest.approx(ratio)
    worst = pick(found, "impact_ratio_most_favoured", "b")
    assert (worst.estimate, worst.reference) == (pytest.approx(theirs.ratio()), "c")
    rate = pick(found, "favourable_rate", "b")
    assert (rate.low, rate.high) == pytest.approx(proportion_confint(90, 300), abs=1e-3)


@pytest.mark.parametrize(
    ("ones", "verdict"),
    [(3900, "disparity"), (4000, "inconclusive"), (4500, "no_material_disparity")],
)
def test_exactly_four_fifths_is_no_disparity(settings, finding, ones, verdict):
    found = assess_equality(
        *fitted(decisions(a=(5000, 10_000), b=(ones, 10_000)), settings(), block_rows=700),
        PrevalenceShift(),
    )
    assert finding(found, "impact_ratio", "b").verdict == verdict


def test_a_low_outcome_is_favourable_only_below_the_threshold(settings, pick):
    outcome = np.tile([4.0, 4, 4, 5, 4, 5, 5, 6], 100)
    frame = pd.DataFrame({"reported_group": list("aaaabbbb") * 100, "outcome": outcome})
    spec = settings({"column": "y", "favourable": "low", "threshold": 5})
    found = assess_equality(*fitted(frame, spec), PrevalenceShift())
    assert pick(found.estimates, "impact_ratio", "b").estimate == pytest.approx(1 / 3)


def test_a_threshold_that_nobody_reaches_is_no_all_clear(settings, draw, finding):
    spec = settings({"column": "y", "favourable": "low", "threshold": 1200})
    found = finding(assess_equality(*fitted(draw(0), spec), PrevalenceShift()), "impact_ratio", "b")
    assert found.verdict == "inconclusive" and "outcome.threshold" in found.reason


def test_a_tiny_group_is_withheld_and_never_the_most_favoured(settings, pick):
    found = assess_equality(
        *fitted(decisions(a=(60, 100), b=(50, 100), c=(5, 5)), settings(), block_rows=700),
        PrevalenceShift(),
    )
    assert "Withheld" in pick(found.estimates, "favourable_rate", "c").reason
    assert pick(found.estimates, "impact_ratio_most_favoured", "b").reference == "a"


@pytest.mark.parametrize("counts", [{"a": (0, 200), "b": (50, 200)}, {"b": (50, 200)}])
def test_no_ratio_without_a_favoured_reference(settings, pick, finding, counts):
    found = assess_equality(
        *fitted(decisions(**counts), settings(), block_rows=700), PrevalenceShift()
    )
    ratio = pick(found.estimates, "impact_ratio", "b")
    assert ratio.estimate is None and ratio.reason
    assert finding(found, "impact_ratio", "b").verdict == "inconclusive"


def test_without_a_threshold_rows_are_null_and_name_the_setting(settings, draw, pick):
    spec = settings({"column": "y", "favourable": "low"})
    found = assess_equality(*fitted(draw(0), spec), PrevalenceShift())
    for measure in ("favourable_rate", "impact_ratio", "pe_gap"):
        assert "outcome.threshold" in pick(found.estimates, measure, "b").reason
    assert pick(found.estimates, "prevalence", "b").estimate == pytest.approx(0.3, abs=0.04)
