"""The plain-words summary never claims more than the findings do."""

import itertools

import pytest

from fairness_core.report.comparisons import questions
from fairness_core.report.summary import summarize
from fairness_core.results import Check

FOUND, OPEN, CLEAR = "disparity", "inconclusive", "no_material_disparity"
MEASURES = ("raw_gap", "adjusted_gap", "impact_ratio", "pe_gap")


def test_a_group_is_clear_only_if_every_verdict_is(report_of):
    for verdicts in itertools.product((FOUND, OPEN, CLEAR), repeat=len(MEASURES)):
        summary = summarize(report_of({"black": dict(zip(MEASURES, verdicts, strict=True))}))
        worst = next(verdict for verdict in (FOUND, OPEN, CLEAR) if verdict in verdicts)
        assert summary.verdict == worst
        assert summary.headline.startswith("No material") == (worst == CLEAR)
        assert ("Not an all-clear" in summary.groups[0].meaning) == (worst == OPEN)


def test_an_unmeasured_group_keeps_the_headline_from_being_an_all_clear(report_of):
    summary = summarize(report_of({"black": CLEAR, "aian": None, "multiracial": None}))
    assert summary.headline == "Inconclusive for 2 of 3 groups"
    unmeasured = summary.groups[-1]
    assert unmeasured.names == ["American Indian or Alaska Native", "Multiracial"]
    assert "not ruled out. Names cannot tell the group apart" in unmeasured.meaning


def test_no_group_to_compare_is_inconclusive(report):
    alone = report.model_copy(update={"groups": ["white"], "findings": [], "segments": []})
    assert summarize(alone).verdict == OPEN


def test_a_gap_has_its_unit_its_percentage_its_baseline_and_its_range(report_of):
    black, _, api, _ = summarize(report_of()).groups
    assert [line.statement for line in black.lines] == [
        "$140 (14%) more than the White average of $1,000; could be $120 to $160 more",
        "$100 (10%) more than for the White group with the same listed factors; "
        "could be $80 to $120 more",
        "60% as often as the White group, whose rate is 60.0%; could be 54% to 66% as often",
        "0.40 more than results warrant; could be 0.36 to 0.44 more",
    ]
    assert api.lines[1].doubt == "$22 less to $18 more"


def test_the_range_leads_where_names_leak(report):
    summary = summarize(report)
    assert summary.groups[0].meaning.startswith("Fares worse. The average premium is $120 to $160")
    assert "chance alone" in summary.cautions[0]


def test_a_gap_that_the_factors_carry_names_the_largest(report_of):
    [group] = summarize(report_of({"black": {"raw_gap": FOUND}})).groups
    assert "within the limit" in group.cause
    assert "“vehicle_age”" in group.action


def test_a_disparity_in_a_segment_alone_reaches_the_headline(report_of):
    report = report_of({"black": CLEAR}, segments={"fleet": {"black": {"adjusted_gap": FOUND}}})
    summary = summarize(report)
    assert report.has_disparity
    assert summary.headline == "Disparity found for the Black group"
    assert "product is fleet" in summary.groups[0].meaning


def test_a_clear_gap_against_the_reference_is_told(report_of):
    report = report_of({"male": CLEAR}, reference="female")
    findings = [f.model_copy(update={"low": -120.0, "high": -80.0}) for f in report.findings]
    [group] = summarize(report.model_copy(update={"findings": findings})).groups
    assert "the female group fares worse" in group.meaning


@pytest.mark.parametrize(
    ("name", "cautions"), [("name_independence", 1), ("some_later_check", 1), ("prior_shift", 0)]
)
def test_failed_checks_qualify_a_clear_result_unless_they_are_only_news(report_of, name, cautions):
    summary = summarize(report_of({"black": CLEAR}, checks=[Check(name=name, passed=False)]))
    assert len(summary.cautions) == cautions
    assert ("cautions" in summary.headline) == ("cautions" in summary.groups[0].action) == cautions


def test_only_what_the_settings_ask_is_shown_but_no_disparity_is_dropped(report_of):
    bare = {"outcome": {"column": "premium", "favourable": "low"}, "features": (), "truth": None}
    assert questions(report_of({"black": {"pe_gap": OPEN}}, **bare)) == ["raw_gap"]
    assert "adjusted_gap" in questions(report_of({"black": {"adjusted_gap": FOUND}}, **bare))
