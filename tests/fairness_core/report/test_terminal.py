"""The terminal is short, and gives the verdicts that every other form gives."""

import re
from io import StringIO

from rich.console import Console

from fairness_core import report as forms
from fairness_core.report.sheets import sheets
from fairness_core.spec import Question

FOUND, CLEAR = "disparity", "no_material_disparity"


def printed(content):
    console = Console(file=StringIO(), width=200)
    console.print(content)
    return [re.split(r"\s{2,}", line.strip()) for line in console.file.getvalue().splitlines()]


def test_a_group_has_one_row_and_the_same_verdict_in_every_form(report_of):
    report = report_of()
    heads, *rows = (row for row in printed(forms.terminal_table(report)) if len(row) == 5)
    assert heads == ["Group", "Raw gap", "Adjusted gap", "Adverse impact ratio", "Verdict"]
    assert rows[0][:3] == ["Black", "+$140 (+$120 to +$160)", "+$100 (+$80 to +$120)"]
    assert rows[0][-1] == "Disparity"
    assert len(rows) == len(report.compared)
    page, markdown = forms.render_html(report), forms.markdown_summary(report)
    book = {row["topic"]: row["verdict"] for row in sheets(report)["Summary"]}
    for name, *_, verdict in rows:
        assert re.search(f"<h2>{name}</h2>.*?<span>(.*?)</span>", page)[1] == verdict
        assert f"#### {name}: {verdict}\n" in markdown
        assert book[name] == verdict


def test_the_range_leads_where_names_leak_and_a_brief_form_keeps_the_caution(report):
    assert "+$120 to +$160 (+$140)" in str(printed(forms.terminal_table(report)))
    [[headline], [caution]] = printed(forms.terminal_table(report, brief=True))
    assert headline.endswith("Disparity found for the Black group") and "chance alone" in caution


def test_a_review_is_one_grid_that_shows_a_question_without_a_report(report_of):
    by_sex = {"reference": "male", "settings": {"attributes": ("sex",)}}
    reports = [report_of({"black": FOUND}), report_of({"female": CLEAR}, **by_sex)]
    lines = printed(forms.review_table(reports, missing={Question("fee", "race"): ""}))
    assert [line for line in lines if len(line) == 3] == [
        ["Group", "Premium", "Fee"],
        ["Black", "Disparity", "No report"],
        ["Female", "No material disparity", "–"],
    ]
