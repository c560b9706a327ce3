import numpy as np
import pytest

from benchmarks import reporters
from benchmarks.shift_alarms import alarms
from benchmarks.studies import fitted
from benchmarks.synthetic.records import draw_records
from fairness_core.data.sample import Sample
from fairness_core.monitoring import PrevalenceShift
from fairness_core.monitoring.equality import assess_equality
from fairness_core.monitoring.quantifier import fit_quantifier
from fairness_core.monitoring.shift import detect_shift
from fairness_core.synthetic.insurance import THRESHOLD


@pytest.fixture(scope="module")
def audit(settings, draw):
    def run(frame, earlier=None, spec=None):
        spec = spec or settings()
        period = fitted(frame, spec, block_rows=3000)
        history = [draw(1), draw(2)] if earlier is None else earlier
        shift = detect_shift(
            *period, [(f"p{i}", Sample.of(f, spec)) for i, f in enumerate(history)]
        )
        stored = PrevalenceShift.model_validate_json(shift.model_dump_json())
        return stored, assess_equality(*period, stored)

    return run


def late(frame):
    return frame.assign(truth=np.nan)


def raised(shift):
    return {(test.kind, test.group) for test in shift.alarms}


def failed(shift):
    return {check.name for check in shift.checks if not check.passed}


def test_a_change_of_mix_is_no_prior_shift(audit, draw):
    shift, _ = audit(late(draw(0, share=0.5)))
    assert failed(shift) == {"group_mix"}


def test_a_prior_shift_is_estimated_and_later_compared_with_the_truth(audit, draw, pick):
    frame = draw(0, rates=(0.4, 0.55))
    shift, early = audit(late(frame))
    assert raised(shift) == {("prior_shift", "b")} and failed(shift) == {"prior_shift"}
    estimate = pick(early.estimates, "prevalence", "b")
    assert (early.basis, estimate.estimator, early.hindsight) == ("estimated", "em", [])
    assert estimate.low < 0.55 < estimate.high

    shift, after = audit(frame)
    assert raised(shift) == {("prior_shift", "b")}
    [looking_back] = [h for h in after.hindsight if (h.group, h.quantifier) == ("b", "em")]
    assert looking_back.estimate == pytest.approx(estimate.estimate)
    assert looking_back.observed == pick(after.estimates, "prevalence", "b").estimate
    assert (early.yardstick.basis, after.yardstick.basis) == ("estimated", "observed")
    assert early.yardstick.pe_accuracy == pytest.approx(after.yardstick.pe_accuracy, abs=0.02)


@pytest.mark.parametrize("group", ["a", "b"])
def test_any_other_shift_voids_the_quantifier(audit, draw, pick, finding, group):
    frame = late(draw(0))
    frame.loc[frame["reported_group"] == group, "feature:x"] += 0.5
    shift, found = audit(frame)
    assert raised(shift) == {("other_shift", group)} and failed(shift) == {"quantifier_valid"}
    assert pick(found.estimates, "prevalence", group).estimate is None
    assert "cannot explain" in pick(found.estimates, "pe_gap", "b").reason
    assert finding(found, "pe_gap", "b").verdict == "inconclusive"


def test_a_change_in_every_large_group_voids_the_small_ones_too(audit, draw, pick):
    def with_small_group(frame, rows):
        return frame.assign(reported_group=frame["reported_group"].mask(frame.index < rows, "c"))

    frame = with_small_group(late(draw(0)), 25)
    frame["feature:x"] += 0.5
    _, found = audit(frame, [with_small_group(draw(1), 400)])
    assert found.basis == "unknown"
    assert "most groups" in pick(found.estimates, "prevalence", "c").reason


def test_truth_that_moves_without_the_features_is_caught_when_it_arrives(audit, draw):
    frame = draw(0)
    frame.loc[(frame["reported_group"] == "b") & (frame.index % 3 == 0), "truth"] = 1.0
    assert raised(audit(frame)[0]) == {("other_shift", "b")}


def test_new_discrimination_is_not_explained_away_as_a_prior_shift(audit, draw, finding):
    frame = late(draw(0))
    frame.loc[(frame["reported_group"] == "b") & (frame.index % 2 == 0), "outcome"] = 0.0
    shift, found = audit(frame)
    assert not shift.alarms
    assert finding(found, "pe_gap", "b").verdict == "disparity"


def test_the_baseline_is_the_latest_periods_whose_truth_has_arrived(audit, draw, settings):
    claims_first = draw(4).pipe(lambda f: f.assign(truth=f["truth"].where(f["truth"] == 1)))
    earlier = [draw(1), draw(2), draw(3), claims_first, late(draw(5))]
    shift, _ = audit(late(draw(0)), earlier, settings(shift={"history": 2}))
    assert shift.baseline == ["p1", "p2"]


def test_missing_truth_in_the_baseline_is_no_prior_shift(audit, draw):
    past = draw(1, rows=9000)
    past["truth"] = past["truth"].mask((past["truth"] == 1) & (past.index % 4 == 0))
    shift, found = audit(late(draw(0, rows=20_000)), [past])
    assert not shift.alarms and found.basis == "estimated"


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (late, "No earlier period's truth"),
        (lambda f: f.drop(columns="truth"), "columns.truth"),
        (lambda f: f[["reported_group", "outcome", "truth"]], "takes features"),
    ],
)
def test_without_a_quantifier_the_mix_is_still_tested(audit, draw, pick, spoil, words):
    shift, found = audit(spoil(late(draw(0, share=0.6))), [spoil(draw(1))])
    assert [check.name for check in shift.checks] == ["group_mix"] and shift.alarms
    assert words in pick(found.estimates, "pe_gap", "b").reason


def test_a_new_group_changes_the_mix_and_has_no_estimate(audit, draw, pick):
    frame = late(draw(0))
    frame.loc[:400, "reported_group"] = "c"
    shift, found = audit(frame)
    assert ("group_mix", "c") in raised(shift)
    assert "too few records of c" in pick(found.estimates, "prevalence", "c").reason
    assert pick(found.estimates, "prevalence", "b").estimate is not None


def test_a_first_period_has_no_tests_but_a_yardstick(audit, draw):
    shift, found = audit(draw(0, rates=(0.5, 0.15)), [])
    assert shift.tests == shift.checks == []
    for group in found.yardstick.groups:
        assert group.pe_rate == pytest.approx(group.true_rate, abs=0.001)
    # Two unit shifts and the category separate the truths by a little over √2 deviations.
    assert 0.76 < found.yardstick.baseline_accuracy < 0.83


def test_few_periods_without_a_shift_raise_an_alarm(settings, draw):
    count = 0
    for seed in range(6):
        quantifier = fit_quantifier(draw(seed).rename_axis("row").reset_index(), settings())
        for period in range(10):
            frame = draw([seed, period, 1], rows=(150, 1500)[period % 2])
            count += alarms(quantifier, frame.rename_axis("row").reset_index())["any"]
    assert count <= 4


def test_from_names_alone_the_demos_shift_makes_di_and_pe_disagree(audit, settings, pick, finding):
    rng = np.random.default_rng(0)
    outcome = {"column": "premium", "favourable": "low", "threshold": THRESHOLD}
    spec = settings(outcome, reference_group="white")
    shift, found = audit(
        late(draw_records(9000, rng, shifted=True)), [draw_records(9000, rng)], spec
    )
    assert raised(shift) == {("prior_shift", "hispanic")}
    assert pick(found.estimates, "prevalence", "hispanic").estimate == pytest.approx(0.6, abs=0.06)
    assert finding(found, "impact_ratio", "hispanic").verdict == "disparity"
    assert finding(found, "pe_gap", "hispanic").verdict == "no_material_disparity"
    assert finding(found, "pe_gap", "black").verdict == "disparity"


@pytest.mark.parametrize("arrived", [True, False])
@pytest.mark.parametrize("misrecorded", [0.0, reporters.HIDING])
def test_reporters_cannot_clear_a_pe_gap_that_names_show(audit, finding, arrived, misrecorded):
    rng = np.random.default_rng(0)
    frame, earlier = (reporters.generated(40_000, misrecorded, rng) for _ in range(2))
    _, found = audit(frame if arrived else late(frame), [earlier], reporters.SPEC)
    assert found.basis == ("observed" if arrived else "estimated")
    assert failed(found) == ({"reporters_hide_no_pe_gap"} if misrecorded else set())
    verdict = finding(found, "pe_gap", "black").verdict
    assert verdict == ("inconclusive" if misrecorded else "disparity")
