"""Quick, seeded versions of the statistical benchmarks. Their limits allow for the few runs."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import assumption, coverage, ihdp, paper_tables
from benchmarks.synthetic import paper
from benchmarks.synthetic.scenarios import GAPS, SCENARIOS

TRUE_GAPS = {("raw_gap", group): GAPS.get(group, 0.0) for group in coverage.GROUPS}


def run_case(name, runs):
    case = assumption.CASES[name]
    return coverage.scored(assumption.study(case, 5000, runs, seed=0), TRUE_GAPS)


def test_raw_intervals_cover_and_the_check_stays_quiet():
    found = run_case("names carry nothing", 60)
    assert 0.9 <= found["covered"].mean() < 1
    assert abs(found["error"].mean()) < found["half_width"].mean() / 4
    assert found["fired"].mean() <= 0.05


def test_adjusted_intervals_cover_and_no_gap_is_not_flagged():
    scenario = SCENARIOS["no gap"]
    frames = [scenario.draw(4000, rng) for rng in np.random.default_rng(0).spawn(5)]
    audits = [coverage.audit_once(frame, scenario.spec, network=True) for frame in frames]
    found = coverage.scored(audits, scenario.truth(1000)).query("measure == 'adjusted_gap'")
    assert found["covered"].sum() >= 12
    assert found["flagged"].mean() <= 0.2


@pytest.mark.parametrize(
    ("broken", "mended"),
    [
        ("first names carry sex", "the same, sex column given"),
        ("surname clusters", "the same, region column given"),
    ],
)
def test_name_effects_are_caught_priced_and_removed(broken, mended):
    caught, removed = run_case(broken, 10), run_case(mended, 10)
    assert caught["fired"].mean() >= 0.9
    assert caught["in_range"].mean() >= 0.9
    assert removed["in_range"].mean() >= 0.85
    assert removed["fired"].mean() <= 0.2
    assert removed["half_range"].mean() < caught["half_range"].mean()


def test_a_surname_effect_that_passes_for_a_gap_is_caught_by_the_first_names():
    scenario = replace(assumption.LEANING, gaps={}, surname_tilt=0.95)
    audits = assumption.study(assumption.Case(scenario), 10_000, 6, seed=0)
    found = coverage.scored(audits, scenario.truth(100_000)).query("group == 'black'")
    half_widths = (found["linear"] - found["true"]) / (1.96 * found["standard_error"])
    assert half_widths.min() > 2 and half_widths.mean() > 3
    assert found["in_range"].all()


def test_reported_groups_mend_the_interval_when_reporting_follows_the_outcome():
    found = run_case("both, 10% reported by outcome", 20)
    assert set(found["estimator"]) == {"assisted"}
    assert found["covered"].mean() >= 0.87


def test_a_situation_of_the_paper():
    situation = replace(paper.SITUATIONS[6], ni=0.4)
    frame = paper.with_synthetic_proxy(situation, 5000, np.random.default_rng(0))
    truth = paper_tables.true_disparities(situation)
    _, low, high = paper_tables.bounds(frame, paper.CLASSES, "mixture")
    assert ((low < truth) & (truth < high) & (high - low < 37)).all()
    assert (paper_tables.bounds(frame, paper.CLASSES, "paper")[0] < truth / 2).all()


def test_the_tarnet_beats_both_baselines_on_ihdp(validation_data):
    tarnet, linear, boosted, *_ = ihdp.replication(validation_data / "ihdp/ihdp_npci_1.csv", 1)
    assert tarnet < min(linear, boosted, 1.0)
