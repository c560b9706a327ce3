import numpy as np
import pytest

from benchmarks.studies import fitted
from fairness_core.monitoring import PrevalenceShift
from fairness_core.monitoring.equality import assess_equality


def assess(frame, spec):
    return assess_equality(*fitted(frame, spec, block_rows=1500), PrevalenceShift())


def test_the_observed_gap_equals_a_plain_group_by(settings, draw, pick):
    frame = draw(0)
    means = frame.groupby("reported_group")[["outcome", "truth"]].mean()
    ratios = means.loc["b"] / means.loc["a"]
    found = assess(frame, settings())
    assert found.basis == "observed"
    assert pick(found.estimates, "prevalence", "b").estimate == pytest.approx(means["truth"]["b"])
    gap = pick(found.estimates, "pe_gap", "b")
    assert gap.estimate == pytest.approx(ratios["outcome"] - ratios["truth"])
    assert (gap.range_low, gap.range_high) == pytest.approx((gap.low, gap.high))


def test_the_gaps_interval_matches_its_spread_over_samples(settings, draw, pick):
    def gap(frame):
        means = frame.groupby("reported_group")[["outcome", "truth"]].mean().to_numpy()
        return -np.diff(means[1] / means[0])[0]

    spread = np.std([gap(draw(seed)) for seed in range(200)])
    row = pick(assess(draw(0), settings()).estimates, "pe_gap", "b")
    assert (row.high - row.low) / 3.92 == pytest.approx(spread, rel=0.15)


def test_a_perfect_classifier_passes_pe_and_fails_four_fifths(settings, draw, pick, finding):
    frame = draw(0, rates=(0.8, 0.4))
    found = assess(frame.assign(outcome=frame["truth"]), settings())
    assert pick(found.estimates, "pe_gap", "b").estimate == pytest.approx(0)
    assert finding(found, "pe_gap", "b").verdict == "no_material_disparity"
    assert finding(found, "impact_ratio", "b").verdict == "disparity"


@pytest.mark.parametrize(
    ("favourable", "verdict"), [("high", "disparity"), ("low", "no_material_disparity")]
)
def test_too_few_positive_decisions_harm_only_if_they_are_wanted(
    settings, draw, finding, favourable, verdict
):
    frame = draw(0)
    frame.loc[(frame["reported_group"] == "b") & (frame.index % 2 == 0), "outcome"] = 0.0
    spec = settings({"column": "y", "kind": "binary", "favourable": favourable})
    assert finding(assess(frame, spec), "pe_gap", "b").verdict == verdict


def test_truth_that_runs_the_other_way_is_named_and_can_be_set(settings, draw, pick, finding):
    frame = draw(0)
    defaults = frame.assign(truth=1 - frame["truth"])
    wrong = assess(defaults, settings())
    assert not wrong.checks[0].passed
    assert "outcome.predicts = 0" in finding(wrong, "pe_gap", "b").reason

    outcome = {"column": "y", "kind": "binary", "favourable": "high", "predicts": 0}
    right = assess(defaults, settings(outcome))
    plain = pick(assess(frame, settings()).estimates, "pe_gap", "b")
    assert right.checks[0].passed
    assert pick(right.estimates, "pe_gap", "b").estimate == pytest.approx(plain.estimate)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda f: f.drop(columns="truth"), "columns.truth"),
        (lambda f: f.assign(truth=np.nan), "not arrived"),
        (lambda f: f.assign(truth=0.0), "the same in every record"),
        (lambda f: f.assign(truth=f["truth"].where(f["truth"] == 1)), "if a blank means 0"),
        (lambda f: f.assign(truth=f["truth"].where(f["outcome"] == 1)), "got the good outcome"),
        (lambda f: f.assign(truth=f["truth"].where(f.index % 2 == 0)), "may differ from the rest"),
    ],
)
def test_truth_that_has_not_arrived_gives_no_figure(settings, draw, pick, finding, spoil, words):
    found = assess(spoil(draw(0)), settings())
    assert found.basis == "unknown"
    for measure in ("prevalence", "pe_gap"):
        row = pick(found.estimates, measure, "b")
        assert row.estimate is None and words in row.reason
    assert finding(found, "pe_gap", "b").verdict == "inconclusive"
    assert pick(found.estimates, "impact_ratio", "b").estimate is not None


def test_a_little_missing_truth_cannot_hide_a_disparity(settings, draw, pick, finding):
    frame = draw(0, rates=(0.4, 0.4))
    wronged = (frame["reported_group"] == "b") & (frame["truth"] == 1) & (frame.index % 3 == 0)
    frame["outcome"] = frame["truth"].mask(wronged, 0.0)
    whole = assess(frame, settings())
    partial = assess(frame.assign(truth=frame["truth"].mask(wronged)), settings())
    assert finding(whole, "pe_gap", "b").verdict == "disparity"
    assert finding(partial, "pe_gap", "b").verdict == "inconclusive"
    for measure in ("prevalence", "pe_gap"):
        row, truth = (pick(found.estimates, measure, "b") for found in (partial, whole))
        assert row.range_low <= truth.estimate <= row.range_high
