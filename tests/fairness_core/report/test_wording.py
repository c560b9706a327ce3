"""Numbers keep their meaning when they are rounded, and axes hold what they must."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairness_core.report.charts import Axis, Mark, span_of
from fairness_core.report.prose.text import listed
from fairness_core.report.prose.wording import Wording


@pytest.fixture(scope="module")
def approvals(report_of):
    outcome = {"column": "decision", "kind": "binary", "positive": "Yes", "favourable": "high"}
    return Wording(report_of(outcome=outcome))


def test_a_binary_outcome_is_told_in_points(approvals):
    assert approvals.size("raw_gap", -0.041) == "4.1 percentage points less"
    assert approvals.range("raw_gap", -0.06, -0.02) == "2.0 to 6.0 percentage points less"
    assert approvals.range("raw_gap", -0.06, 0.02) == "6.0 percentage points less to 2.0 more"
    assert approvals.number("mean", 0.5) == "50.0%"


def test_words_and_signs_agree_whichever_end_is_favourable(approvals, report):
    for words in (approvals, Wording(report)):
        assert (words.size("pe_gap", -1.04), words.number("pe_gap", -1.04)) == (
            "a difference of −1.04",
            "−1.04",
        )


@pytest.mark.parametrize(
    ("unit", "one", "gap"),
    [
        ("$", "$1", "$140 (14%) more"),
        ("basis points", "1 basis point", "140 basis points (14%) more"),
        ("%", "1 percentage point", "140 percentage points more"),
        (None, "1", "140 (14%) more"),
    ],
)
def test_a_unit_is_written_as_people_write_it(report_of, unit, one, gap):
    words = Wording(report_of(outcome={"column": "price", "favourable": "low", "unit": unit}))
    assert (words.amount("raw_gap", -1), words.size("raw_gap", 140, relative=True)) == (one, gap)


def test_a_figure_is_not_rounded_onto_the_limit_or_onto_zero(report):
    words = Wording(report)
    assert words.size("impact_ratio", 0.7996) == "79.96% as often"
    assert words.number("impact_ratio", 0.8) == "80%"
    assert words.span("raw_gap", 0.3, 41.2) == "+$0.30 to +$41"
    assert words.number("raw_gap", -1e-9) == "$0"


def test_groups_that_differ_only_in_case_stay_apart(report_of):
    words = Wording(report_of({"White": "disparity"}))
    assert words.group("white") != words.group("White")


def test_lists_read_as_prose():
    assert [listed(list("abc"[:n])) for n in range(4)] == ["", "a", "a and b", "a, b and c"]
    assert listed(["a", "b or c", "d"]) == "a; b or c; and d"


@given(st.floats(-1e12, 1e12), st.floats(0, 1e12), st.booleans())
def test_an_axis_holds_its_values_and_has_distinct_ticks(low, width, percent):
    axis = Axis.over([low, low + width], percent=percent)
    assert 0 < axis.at(low) <= axis.at(low + width) < 100
    assert 2 <= len(set(axis.ticks.values())) == len(axis.ticks) <= 6


def test_a_vast_range_runs_off_the_axis_but_no_point_does():
    usual = [Mark(10, (5, 15)), Mark(20, (15, 25))]
    assert max(span_of([*usual, Mark(900, (-5000, 7000))], [0])) == 900
    assert max(span_of([*usual, Mark(900, (890, 910))], [0])) == 910


def test_a_rate_is_never_shown_past_what_it_can_be(report):
    words = Wording(report)
    assert words.span("share", -0.02, 0.05) == "0.0% to 5.0%"
    assert words.span("favourable_rate", 0.9, 1.1) == "90.0% to 100.0%"
    assert words.span("adverse_rate_gap", -0.02, 1.3) == "−2.0 to +100.0"
