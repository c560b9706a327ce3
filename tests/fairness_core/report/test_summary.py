"""The plain-words summary never claims more than the findings do."""

import itertools
import re

import pytest

from fairness_core.reasons import Reason, because
from fairness_core.report import AuditEntry, PeriodEntry, Shell, render_html, render_index
from fairness_core.report.prose.causes import causes
from fairness_core.report.prose.comparisons import questions
from fairness_core.report.prose.review import review_of
from fairness_core.report.prose.summary import summarize
from fairness_core.results import Check

FOUND, OPEN, CLEAR = "disparity", "inconclusive", "no_material_disparity"
MEASURES = ("raw_gap", "adjusted_gap", "impact_ratio", "pe_gap")


def test_a_group_is_clear_only_if_every_verdict_is(report_of):
    for verdicts in itertools.product((FOUND, OPEN, CLEAR), repeat=len(MEASURES)):
        summary = summarize(report_of({"black": dict(zip(MEASURES, verdicts, strict=True))}))
        worst = next(verdict for verdict in (FOUND, OPEN, CLEAR) if verdict in verdicts)
        assert summary.verdict == worst
        assert summary.headline.startswith("No material") == (worst == CLEAR)
        assert ("so not cleared" in summary.groups[0].finding) == (worst == OPEN)


def test_an_unmeasured_group_keeps_the_headline_from_being_an_all_clear(report_of):
    summary = summarize(report_of({"black": CLEAR, "aian": None, "multiracial": None}))
    assert summary.headline == (
        "Inconclusive for the American Indian or Alaska Native and Multiracial groups"
    )
    unmeasured = summary.groups[-1]
    assert unmeasured.names == ["American Indian or Alaska Native", "Multiracial"]
    assert "not ruled out. Names cannot tell the group apart" in unmeasured.told


def test_no_group_to_compare_is_inconclusive(report):
    alone = report.model_copy(update={"groups": ["white"], "findings": [], "segments": []})
    assert summarize(alone).verdict == OPEN


def test_a_gap_has_its_unit_its_percentage_its_baseline_and_its_range(report_of):
    black, _, api, _ = summarize(report_of()).groups
    assert [line.statement for line in black.lines] == [
        "$140 (14%) more than the White average of $1,000 (range $120 to $160 more)",
        "$100 (10%) more than for the White group with the same listed factors "
        "(range $80 to $120 more)",
        "60% as often as for the White group (36.0% against 60.0%); range 54% to 66% as often",
        "bad outcomes 1.90 times as often as for the White group, where the estimated rate of "
        "“had_claim” warrants 1.50 times: a difference of +0.40; "
        "range +0.36 to +0.44",
    ]
    assert api.lines[1].range == "$22 less to $18 more"


def test_the_range_leads_where_names_leak(report):
    summary = summarize(report)
    assert summary.groups[0].meaning.startswith("The average premium is anywhere from $120 to")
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
    assert "product is fleet (adjusted gap: $100 more)" in summary.groups[0].meaning


def test_a_clear_gap_against_the_reference_is_told(report_of):
    report = report_of({"male": CLEAR}, reference="female")
    findings = [f.model_copy(update={"low": -120.0, "high": -80.0}) for f in report.findings]
    [group] = summarize(report.model_copy(update={"findings": findings})).groups
    assert "the female group fares worse" in group.cause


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


def changed(report, group, **fields):
    """The report with these fields in each of one group's findings."""
    findings = [f.model_copy(update=fields) if f.group == group else f for f in report.findings]
    return report.model_copy(update={"findings": findings})


def test_the_headline_speaks_for_the_groups_that_were_assessed(report_of):
    report = changed(report_of({"black": CLEAR, "aian": None}), "aian", assessed=False)
    summary = summarize(report)
    assert summary.headline == "No material disparity found in the 1 group assessed"
    assert summary.qualifier == "Not assessed: American Indian or Alaska Native."
    assert summarize(changed(report, "black", assessed=False, verdict=OPEN)).verdict == OPEN


def test_a_new_disparity_is_told_with_its_cause(report_of, trend_of):
    report = report_of({"hispanic": {"raw_gap": FOUND}})
    summary = summarize(report, trend_of(report))
    assert summary.groups[0].is_new
    assert summary.changes == [
        "Hispanic: The disparity is new. The raw gap went from $3 more to $140 more. Its "
        "estimated rate of “had_claim” rose from 20% (2025-12) to 50%. The adjusted gap did not "
        "move, so the change comes from the group’s listed factors. Check that the records are "
        "sound."
    ]


def test_a_lasting_disparity_says_how_long_it_has_stood(report_of, trend_of):
    report = report_of({"black": {"raw_gap": FOUND}})
    trend = trend_of(report)
    verdicts = [FOUND, CLEAR, FOUND, FOUND][-len(trend.periods) :]
    series = [each.model_copy(update={"verdicts": verdicts}) for each in trend.series]
    told = summarize(report, trend.model_copy(update={"series": series})).groups[0].told
    assert "found in 2 reports in a row" in told


def test_a_period_without_a_report_is_not_passed_over_in_silence(report, trend_of):
    summary = summarize(report, trend_of(report, periods=("2025-10", "2025-11", "2026-01")))
    assert (summary.since, summary.changes[-1]) == (
        "Since 2025-11",
        "There is no report for 2025-12.",
    )


@pytest.mark.parametrize(
    ("measure", "fields", "step"),
    [
        ("raw_gap", {"people_to_ask": 350}, "Ask 350 people"),
        ("raw_gap", {"people_to_ask": 18_000, "low": -20.0}, "periods are pooled"),
        ("raw_gap", {"reported_needed": 50_000, "low": -20.0}, "periods are pooled"),
        ("raw_gap", {"reported_needed": None}, "Check that “vehicle_age” is justified"),
        ("adjusted_gap", {"reported_needed": None}, "surely against the group"),
        ("raw_gap", because(Reason.of("scarce_name")), "Supply the missing names"),
        ("pe_gap", {}, "Wait for “had_claim”"),
    ],
)
def test_the_next_step_is_one_that_can_be_taken(report_of, measure, fields, step):
    report = changed(report_of({"black": {measure: OPEN}}), "black", **fields)
    [group] = summarize(report).groups
    assert step in group.action
    assert not re.search("280,000|50,000|18,000", group.action + group.told)


def test_a_command_is_aimed_at_the_reports_own_question(report_of):
    outcome = {"name": "late fee", "column": "fee", "favourable": "low"}
    report = report_of({"black": {"raw_gap": FOUND}}, outcome=outcome, period="all")
    policy = report.settings.policy.model_copy(update={"questions": 2})
    settings = report.settings.model_copy(update={"policy": policy})
    shell = Shell(settings="/my audits/fees.toml", home="/home")
    [group] = summarize(report.model_copy(update={"settings": settings}), shell=shell).groups
    assert group.command == (
        "disparity alternatives '/my audits/fees.toml' --outcome 'late fee' --attribute race "
        "--home /home"
    )


def with_columns(report, **roles):
    columns = report.settings.columns.model_copy(update=roles)
    settings = report.settings.model_copy(update={"columns": columns})
    return report.model_copy(update={"settings": settings})


def test_a_list_is_advised_only_if_it_can_be_written_and_was_not_answered(report_of):
    report = changed(report_of({"black": {"raw_gap": OPEN}}), "black", people_to_ask=350)
    [group] = summarize(report).groups
    assert not group.command and "columns.id" in group.action
    [group] = summarize(with_columns(report, id="policy")).groups
    assert group.command == "disparity survey audit.toml --size 350 -o ask-350.csv --period 2026-01"
    answered = with_columns(report, id="policy", asked_probability="chance").model_copy(
        update={"records": report.records.model_copy(update={"reported": 300})}
    )
    assert "Ask" not in summarize(answered).groups[0].action


def test_an_adjusted_disparity_leads_to_matched_files(report_of):
    [group] = summarize(with_columns(report_of({"black": FOUND}), id="policy")).groups
    assert group.command == "disparity files audit.toml -o files.csv --period 2026-01"


@pytest.mark.parametrize("verdict", [FOUND, CLEAR])
def test_what_the_records_lack_is_on_the_first_page_whatever_the_verdict(report_of, verdict):
    outcome = {"column": "apr", "favourable": "low", "unobserved": ["credit score", "assets"]}
    report = report_of({"black": verdict}, outcome=outcome)
    summary = summarize(report)
    assert summary.cautions[0].startswith("The records lack credit score and assets")
    assert summary.cautions[0] in review_of([report]).cautions
    assert ("compare their credit score" in summary.groups[0].action) == (verdict == FOUND)


def test_a_cell_of_the_first_screen_is_one_sentence(report_of):
    for verdicts in itertools.product((FOUND, OPEN, CLEAR), repeat=2):
        report = report_of({"black": dict(zip(MEASURES, verdicts, strict=False))})
        [group] = summarize(report).groups
        assert [". " in text for text in (group.meaning, group.cause, group.action)] == [False] * 3


def test_earlier_periods_do_not_clear_one_with_a_fault_of_its_own(report_of, trend_of):
    report = report_of({"black": {"raw_gap": OPEN}})
    trend = trend_of(changed(report, "black", verdict=CLEAR))
    faulty = changed(report, "black", **because(Reason.of("scarce_name")))
    assert "ruled out" not in summarize(faulty, trend).groups[0].told


def test_a_pool_settles_what_chance_left_open(report_of, trend_of):
    report = report_of({"black": {"raw_gap": OPEN}})
    trend = trend_of(changed(report, "black", verdict=CLEAR)).model_copy(update={"changes": []})
    summary = summarize(report, trend)
    assert summary.groups[0].action.startswith("Keep monitoring.")
    assert summary.verdict == OPEN


def test_a_factor_may_be_a_proxy_only_if_it_carries_a_gap_and_the_group_differs_in_it(report_of):
    report = report_of({"black": FOUND, "api": CLEAR})
    found = [(each.feature, each.amount, each.may_be_proxy) for each in causes(report, "black")]
    assert found == [("vehicle_age", 21, True), ("territory", 20, False)]
    assert causes(report, "api") == []


def test_every_sizeable_factor_is_ranked_and_one_is_singled_out(report_of):
    page = render_html(report_of({"black": FOUND}, features=("a", "b", "c", "d", "e")))
    assert re.findall(r'scope="row">(\d\. \w)<', page) == ["1. e", "2. d", "3. c", "4. b", "5. a"]
    assert page.count("Check this first") == 1


def test_what_can_change_a_verdict_comes_first(report_of):
    checks = [
        Check(name="overlap", passed=False),
        Check(name="set_aside_balance", passed=False, message="The same, for an analyst."),
        Check(name="piles", passed=False, bears_on_verdicts=True, message="9999 fills “score”."),
    ]
    barring, blanks, _ = summarize(report_of(checks=checks, officer="a")).cautions
    assert barring.startswith("9999 fills “score”. Until that is mended nothing here is cleared")
    assert "12.0% of the Black group, against 0.2% of the White group" in blanks


def test_every_row_is_accounted_for(report):
    rows = report.rows.model_copy(update={"read": 25_000, "out_of_scope": 5000})
    scope = summarize(report.model_copy(update={"rows": rows})).scope
    assert re.match("19,990 records audited; 5,000 out of scope; 10 set aside", scope)


def test_harm_is_told_only_of_a_like_for_like_disparity(report_of):
    found, explained = (
        summarize(report_of({"black": verdicts}, officer="a", set_aside=None)).groups[0].told
        for verdicts in (FOUND, {"raw_gap": FOUND})
    )
    assert "about $350,000 in all (range $320,000 to $380,000)" in found and "3,500" in found
    assert "350,000" not in explained


def test_officers_and_places_qualify_a_clear_result(report_of):
    report = report_of({"black": CLEAR}, officer="a", set_aside=None)
    summary = summarize(report)
    assert summary.groups[0].status == "No material disparity as a whole"
    index = render_index([AuditEntry("loans", [PeriodEntry("all", review=[report])])])
    assert re.search("Premium by race: .* 1 of the 400 brokers .* the Black group", index)
    assert summary.headline.endswith("but some brokers stand out")
    assert summary.groups[0].action.startswith("Review the broker who stands out")
    officers, places = summary.also.values()
    assert officers.startswith("1 of the 400 brokers treats the Black group")
    assert re.search(r"The typical gap is \$\d+ more\.$", officers)
    assert "over 80% minority, the average premium is $90 more" in places


@pytest.mark.parametrize(
    ("attribute", "group", "reference", "told"),
    [
        ("sex", "female", "male", "female group|male group.*first names"),
        ("age", "62_and_over", "under_62", "62-and-over group|under-62 group"),
        ("race_sex", "black_female", "white_male", "Black female group|White male group"),
    ],
)
def test_groups_are_named_for_their_attribute(report_of, attribute, group, reference, told):
    report = report_of({group: FOUND}, reference=reference, settings={"attributes": (attribute,)})
    summary, (headline, scope) = summarize(report), told.split("|")
    assert summary.headline == f"Disparity found for the {headline}"
    assert re.search(f"compared with the {scope}", summary.scope)


def test_a_ratio_of_sums_is_not_called_an_average(report_of):
    outcome = {"name": "loss ratio", "column": "loss", "per": "earned", "favourable": "high"}
    summary = summarize(report_of({"black": FOUND}, outcome=outcome))
    assert "on the loss ratio (total “loss” over total “earned”)" in summary.scope
    assert "average" not in summary.groups[0].told


@pytest.mark.parametrize(("source", "told"), [("surname+zip", True), ("surname+first_name", False)])
def test_the_first_screen_says_when_surnames_are_all_there_is(report, source, told):
    proxy = report.proxy.model_copy(update={"sources": {"surname+first_name": 24, source: 20_000}})
    scope = summarize(report.model_copy(update={"proxy": proxy})).scope
    assert ("surnames alone, which can hide a gap" in scope) == told
