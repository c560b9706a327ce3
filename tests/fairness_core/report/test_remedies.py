"""Alternatives and surveys: in the report, on their own, and as a next step."""

import json
import lzma
import re
from io import StringIO
from pathlib import Path

import openpyxl
import pytest
from rich.console import Console

from fairness_core import InputError, export_alternative
from fairness_core import report as forms
from fairness_core.remedies.search_and_survey_results import Alternatives
from fairness_core.report.prose.remedies import tell
from fairness_core.report.prose.summary import summarize


@pytest.mark.parametrize(
    ("kind", "said"),
    [("alternatives", ["Recommended", "$30 more", "0.4%"]), ("survey", ["Ask 500", "±$21"])],
)
def test_every_form_tells_the_same(report, remedies_for, tmp_path, kind, said):
    result = remedies_for("black")[kind]
    page = forms.write_remedy(result, report, tmp_path)
    console = Console(file=StringIO(), width=200)
    console.print(forms.remedy_table(result, report))
    section = forms.render_html(report.model_copy(update={kind: result}))
    for form in (page.read_text("utf-8"), console.file.getvalue(), section):
        assert [words for words in said if words not in form] == []
    assert type(result).model_validate_json(page.with_suffix(".json").read_bytes()) == result
    cells = [
        row for sheet in openpyxl.load_workbook(page.with_suffix(".xlsx")) for row in sheet.values
    ]
    assert ("reference", "white") in cells


def test_a_search_that_was_made_is_not_asked_for_again(report_of, remedies_for):
    report, search = report_of({"black": {"raw_gap": "disparity"}}), remedies_for("black")

    def step(result):
        [group] = summarize(report.model_copy(update={"alternatives": result})).groups
        return group.command or group.action

    found = search["alternatives"]
    assert "disparity alternatives" in step(None)
    assert step(found).startswith("Consider the alternative")
    assert "No alternative was found" in step(found.model_copy(update={"recommended": None}))
    assert "disparity" not in step(found.model_copy(update={"groups": [], "recommended": None}))
    for_others = found.alternatives[0].model_copy(update={"helps": ["hispanic"]})
    assert "does not help" in step(found.model_copy(update={"alternatives": [for_others]}))


def test_a_rule_that_is_past_a_limit_says_so_beside_one_that_is_not(report, remedies_for):
    found = remedies_for("black")["alternatives"]
    best = found.alternatives[0].model_copy(update={"past_limits": {"black": ["raw_gap"]}})
    recipe = best.recipe.model_copy(update={"penalty": 0.5, "penalty_for": ("black",)})
    steered = best.model_copy(update={"recipe": recipe, "name": recipe.name, "past_limits": {}})
    update = {"alternatives": [best, steered], "gap_limit": 25, "reason": "It never saw them."}
    told = tell(found.model_copy(update=update), report)
    assert told.conclusion.endswith(
        "It is still past the limits: the Black gap is $30 against $25. Rule 2 also qualifies and "
        "is inside them, but the groups steered its training. It never saw them."
    )
    [plot] = told.search.trade_offs("raw_gap")
    assert {y for _, y in plot.curves["limit"]} == {25}


def test_a_search_that_the_first_release_stored_opens_whole(report, tmp_path):
    stored = lzma.decompress(Path(__file__).with_name("first_search.json.xz").read_bytes())
    search = Alternatives.model_validate_json(stored)
    assert search.model_dump(mode="json", exclude_unset=True) == json.loads(stored)
    page = forms.write_remedy(search, report, tmp_path).read_text("utf-8")
    assert "Recommended: " in page
    assert "area in bands" in page
    assert search.offers("black")
    with pytest.raises(InputError, match="Run it again"):
        export_alternative(search, tmp_path / "rule")


def test_a_report_and_its_remedies_link_to_each_other(report, remedies_for, tmp_path):
    forms.write_report(report.model_copy(update=remedies_for("black")), tmp_path)
    pages = {page.name: page.read_text("utf-8") for page in tmp_path.glob("*.html")}
    links = {name: set(re.findall(r'<a href="\./([^"]*)', html)) for name, html in pages.items()}
    assert links == {
        "report.html": {"report.xlsx", "alternatives.html", "survey.html"},
        "alternatives.html": {"alternatives.xlsx", "report.html"},
        "survey.html": {"survey.xlsx", "report.html"},
    }
    assert all((tmp_path / name).exists() for names in links.values() for name in names)
    assert "Consider the alternative" in pages["report.html"]
    assert "In return, the average premium is $20 more for the White" in pages["alternatives.html"]
