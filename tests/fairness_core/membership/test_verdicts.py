from dataclasses import replace

import pandas as pd
import pytest

from benchmarks.studies import fitted
from fairness_core.inference.quantity import UNDEFINED, Quantity
from fairness_core.inference.verdicts import Assessor, Standard, decide

ABOVE_TEN = Standard(10, "above")


@pytest.fixture(scope="module")
def assessor(make_spec):
    groups = ["white"] * 600 + ["black"] * 375 + ["few"] * 20 + ["tiny"] * 5
    frame = pd.DataFrame({"reported_group": groups})
    return Assessor(fitted(frame, make_spec())[1], "white", rho=0.2)


@pytest.mark.parametrize(
    ("value", "error", "name_bias", "verdict"),
    [
        (20, 2, 0, "disparity"),
        (11, 2, 0, "disparity"),
        (8, 0.5, 0, "no_material_disparity"),
        (-50, 2, 0, "no_material_disparity"),
        (8, 2, 0, "inconclusive"),
        (0, 20, 0, "inconclusive"),
        (20, 2, 100, "inconclusive"),
        (0, 1, 100, "inconclusive"),
    ],
)
def test_a_verdict_needs_size_and_certainty(value, error, name_bias, verdict):
    quantity = Quantity.independent(value, error, name_bias)
    assert decide(quantity, ABOVE_TEN, 0.2, 1)[0] == verdict
    assert decide(-quantity, Standard(-10, "below"), 0.2, 1)[0] == verdict


def test_a_ratio_right_on_the_threshold_is_no_disparity():
    ratio = Quantity.independent(0.56 / 0.7 - 1e-15, 0.001)
    assert decide(ratio, Standard(0.8, "below", neutral=1), 0, 1)[0] != "disparity"


def test_more_comparisons_need_more_evidence():
    quantity = Quantity.independent(21, 10)
    assert [decide(quantity, ABOVE_TEN, 0, n)[0] for n in (1, 5)] == ["disparity", "inconclusive"]


def test_the_erasing_rho_is_where_the_verdict_turns(assessor):
    def judged(rho):
        quantity = Quantity.independent(20, 2, name_bias=30)
        return replace(assessor, rho=rho).finding("raw_gap", "black", quantity, ABOVE_TEN)

    rho = judged(0.2).erasing_rho
    assert [judged(rho + step).verdict for step in (-1e-6, 1e-6)] == ["disparity", "inconclusive"]


def test_the_records_asked_for_would_settle_it(assessor):
    finding = assessor.finding("raw_gap", "black", Quantity.independent(12, 9), ABOVE_TEN)
    assert finding.why.code == "too_few_records"
    error = 9 * (1000 / (1000 + finding.records_needed)) ** 0.5
    assert 12 / error == pytest.approx(2.24 + 0.84, rel=0.02)


def test_small_groups_get_no_verdict_and_tiny_ones_no_figure(assessor):
    certain = Quantity.independent(0, 0.01)
    assert assessor.finding("raw_gap", "few", certain, ABOVE_TEN).verdict == "inconclusive"
    assert assessor.estimate("mean", "few", certain).estimate == 0
    for group, quantity in (("tiny", certain), ("black", UNDEFINED)):
        row = assessor.estimate("mean", group, quantity)
        assert row.estimate is None
        assert row.reason
