from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.studies import fitted
from fairness_core.checks import checked
from fairness_core.evidence import Blanks, Evidence, Figure, Standard
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.quantity import UNDEFINED, Quantity
from fairness_core.reasons import WORDS, Reason
from fairness_core.spec import Policy
from fairness_core.verdicts.judge import judge
from fairness_core.verdicts.rules import RULES

POLICY = Policy()
FAILED = checked("no_codes_among_amounts", False, message="A pile.")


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
def test_a_verdict_needs_size_and_certainty(evidence, value, error, name_bias, verdict):
    for sign, side in (1, "above"), (-1, "below"):
        bias, standard = {"name_bias": name_bias}, Standard(10 * sign, side)
        found = evidence(sign * value, error, figure=bias, standard=standard)
        assert judge(found, [], POLICY).verdict == verdict


def test_a_ratio_right_on_the_threshold_is_no_disparity(evidence):
    ratio = evidence(0.56 / 0.7 - 1e-15, 0.001, standard=Standard(0.8, "below", neutral=1))
    assert judge(ratio, [], POLICY).why.code == "on_threshold"


def test_more_comparisons_need_more_evidence(evidence):
    verdicts = [judge(evidence(21, 10, comparisons=n), [], POLICY).verdict for n in (1, 5)]
    assert verdicts == ["disparity", "inconclusive"]


def test_the_erasing_rho_is_where_the_verdict_turns(evidence):
    def judged(rho):
        return judge(evidence(20, 2, figure={"name_bias": 30}), [], Policy(name_correlation=rho))

    rho = judged(0.2).erasing_rho
    assert [judged(rho + step).verdict for step in (-1e-6, 1e-6)] == ["disparity", "inconclusive"]


def test_the_records_asked_for_would_settle_it(evidence):
    finding = judge(evidence(12, 9), [], POLICY)
    assert finding.why.code == "too_few_records"
    error = 9 * (1000 / (1000 + finding.records_needed)) ** 0.5
    assert 12 / error == pytest.approx(1.96 + 0.84, rel=0.02)


@pytest.mark.parametrize(("value", "verdict"), [(0, "inconclusive"), (20, "disparity")])
def test_a_failed_check_forbids_an_all_clear_and_leaves_a_disparity(evidence, value, verdict):
    assert judge(evidence(value, 1), [FAILED], POLICY).verdict == verdict
    caution = checked("reported_auc", False, {"value": 0.5})
    assert judge(evidence(value, 1), [caution], POLICY).verdict != "inconclusive"


def test_a_finding_lists_every_rule_that_fired_and_gives_the_first_as_its_reason(evidence):
    thin = evidence(0, 9, figure={"name_bias": 5}, effective={"a": 600, "b": 20})
    finding = judge(thin, [FAILED], POLICY)
    assert set(finding.rules) == {
        "uncorrected_bias",
        "thin_evidence",
        "too_few_records",
        "failed_check",
    }
    assert finding.rules == [rule.code for rule in RULES if rule.code in finding.rules]
    assert finding.why.code == finding.rules[1]


SIZES = st.floats(0, 30)
FIGURES = st.fixed_dictionaries(
    {},
    optional={
        "name_bias": SIZES,
        "correction": st.floats(-5, 5),
        "mix_shift": st.floats(-15, 15),
        "blanks": st.builds(Blanks, SIZES, SIZES, st.floats(-3, 3)),
        "extremes": st.lists(
            st.builds(Figure, value=st.floats(-30, 30), error=st.just(1)), min_size=2, max_size=2
        ),
    },
)


@given(st.floats(-30, 30), st.floats(0.1, 10), st.none() | st.floats(-30, 30), FIGURES)
def test_a_verdict_is_never_at_odds_with_its_range_and_no_doubt_lacks_a_reason(
    evidence, value, error, alone, figure
):
    stored = evidence(value, error, alone=alone, figure=figure).model_dump_json()
    finding = judge(Evidence.model_validate_json(stored), [], POLICY)
    assert (finding.verdict == "inconclusive") == (finding.why is not None)
    assert finding.verdict != "disparity" or (finding.low > 0 and value > 10)
    assert finding.verdict != "no_material_disparity" or finding.high < 10


def test_every_rule_that_can_be_a_reason_has_words():
    assert {rule.code for rule in RULES if rule.effect != "widens"} <= set(WORDS)


def test_a_flag_that_no_rule_knows_is_never_passed_over(evidence):
    with pytest.raises(ValueError, match="rare_values"):
        judge(evidence(0, 1, flags=[Reason.of("rare_values", least=11)]), [], POLICY)


def test_small_groups_get_no_verdict_and_tiny_ones_leave_no_figure_in_the_evidence(make_spec):
    groups = ["white"] * 600 + ["black"] * 375 + ["few"] * 20 + ["tiny"] * 5
    membership = fitted(pd.DataFrame({"reported_group": groups}), make_spec())[1]
    assessor = replace(Assessor.of(membership, make_spec()), rho=0.2)

    def measured(group, quantity):
        row = assessor.estimate("raw_gap", group, quantity, reference="white")
        return assessor.evidence(row, quantity.figure, Standard(10, "above"))

    certain = Quantity.independent(0, 0.01)
    assert judge(measured("few", certain), [], POLICY).why.code == "thin_evidence"
    for group, quantity, code in (
        ("tiny", certain, "few_records"),
        ("black", UNDEFINED, "undefined"),
    ):
        found = measured(group, quantity)
        assert (found.figure, found.effective, found.worth) == (None, {}, None)
        assert judge(found, [], POLICY).rules == [code]
