"""The cover page and the workbook of a review."""

import re
from urllib.parse import unquote

import openpyxl
import pandas as pd
import pytest

from fairness_core import redlining
from fairness_core import report as forms
from fairness_core.loss_results import Decile, FactorTest, LossTests
from fairness_core.regression_results import (
    Benchmark,
    RegressionTables,
    RegressionTerm,
    Sensitivity,
)
from fairness_core.report.prose.review import review_of
from fairness_core.score_results import Cutoff
from fairness_core.spec import Question

FOUND, CLEAR = "disparity", "no_material_disparity"
ABSENT = Question("fee", "race")


@pytest.fixture(scope="module")
def reports(report_of):
    by_sex = {"reference": "male", "settings": {"attributes": ("sex",)}}
    return [report_of({"api": CLEAR, "black": FOUND}), report_of({"female": CLEAR}, **by_sex)]


@pytest.fixture(scope="module")
def folder(reports, tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    links = {each.question: f"by {each.question.attribute} #1/report.html" for each in reports}
    for each in reports:
        back = forms.Links(review="../review.html")
        forms.write_report(each, (folder / links[each.question]).parent, links=back)
    forms.write_review(reports, folder, links, missing={ABSENT: "No row is usable."})
    return folder


def test_each_cell_opens_its_group_in_its_report(folder):
    cover = (folder / "review.html").read_text("utf-8")
    cells = re.findall(r'href="([^"#]*)#(group-\d+)"><span class="verdict (\w+)"', cover)
    opened = []
    for path, anchor, verdict in cells:
        page = (folder / unquote(path)).read_text("utf-8")
        opened += [(re.search(f'id="{anchor}">\\s*<div><h2>(.*?)</h2>', page)[1], verdict)]
    assert opened == [("Asian or Pacific Islander", CLEAR), ("Black", FOUND), ("female", CLEAR)]


def test_every_link_leads_to_a_file(folder):
    targets = [
        page.parent / unquote(path)
        for page in folder.rglob("*.html")
        for path in re.findall(r'<a href="([^"#]+)', page.read_text("utf-8"))
    ]
    assert len({path.resolve() for path in targets}) == 6
    assert all(path.is_file() for path in targets)


def test_a_question_without_a_report_forbids_an_all_clear(reports, folder):
    assert review_of(reports[1:]).headline == "No material disparity found in 1 question"
    assert review_of(reports[1:], missing={ABSENT: ""}).headline.startswith("Inconclusive")
    assert "Fee by race has no report." in (folder / "review.html").read_text("utf-8")


def test_a_disparity_hides_no_group_that_the_same_question_leaves_open(report_of):
    review = review_of([report_of({"black": FOUND, "api": "inconclusive"})])
    assert review.qualifier == (
        "On premium: the Black group. "
        "Inconclusive, so not cleared: on premium, the Asian or Pacific Islander group."
    )


def test_the_cover_does_not_repeat_what_holds_for_every_group_or_question(report_of):
    verdicts = dict.fromkeys(["black", "api", "hispanic", "aian"], "inconclusive")
    asked = [
        report_of(verdicts, outcome={"column": c, "favourable": "low"}) for c in ("fee", "rate")
    ]
    review = review_of(asked, missing={Question("fee", "sex"): ""})
    assert review.qualifier.startswith(
        "Inconclusive, so not cleared: on every outcome, every group assessed."
    )
    assert review.questions(["Fee by race", "Rate by race"]) == "Fee by race and Rate"
    mixed = review_of([report_of(verdicts | {"multiracial": CLEAR})])
    assert "every group" not in mixed.qualifier


def test_the_workbook_stacks_every_question(reports, folder):
    book = openpyxl.load_workbook(folder / "review.xlsx")
    assert ("Premium by race", "Black", "Disparity") in [row[:3] for row in book["Review"].values]
    _, *rows = book["Findings"].values
    assert [row[:2] for row in rows] == [
        ("premium", each.question.attribute) for each in reports for _ in each.findings
    ]


@pytest.fixture(scope="module")
def cover(folder):
    return (folder / "review.html").read_text("utf-8")


def test_the_review_holds_every_section_of_every_report(reports, cover):
    elsewhere = {"assumptions", "provenance", "estimators", "model"}
    for part, report in enumerate(reports, start=6):
        page = forms.render_html(report)
        own = [key for key in re.findall(r'<section id="([\w-]+)"', page) if key not in elsewhere]
        assert re.findall(rf'<article id="part-{part}-([\w-]+)"', cover) == own
        assert page.count("<section") == len(own) + sum(f'id="{k}"' in page for k in elsewhere)
    for tag in "div", "section", "table":
        assert len(re.findall(f"<{tag}[ >]", cover)) == cover.count(f"</{tag}>")
    assert all(value in cover for value in reports[0].provenance.inputs.values())


def test_the_review_holds_what_examiners_actuaries_and_validators_ask_for(report_of, tmp_path):
    outcome = {"column": "premium", "favourable": "low", "threshold": 1100}
    report = report_of(outcome=outcome | {"unobserved": ["credit score"]})
    term = RegressionTerm(term="black", kind="group", estimate=41.237, error=2.5, low=36, high=46)
    shares = {"outcome_r_squared": 0.2, "group_r_squared": 0.1}
    sensitivity = Sensitivity(
        group="black",
        robustness_value=0.3,
        gap_robustness_value=0.317,
        range_robustness_value=0.2,
        benchmarks=[Benchmark(feature="miles", bias=9, multiple=4, **shares)],
    )
    asked = {
        "regression": RegressionTables(model="least_squares", features=[], rows=99, terms=[term]),
        "sensitivity": [sensitivity],
        "cutoffs": [Cutoff(cutoff=1234, estimates=report.headlines(["impact_ratio"]))],
        "losses": LossTests(
            arrived=0.5,
            deciles=[Decile(decile=1, premium=900)],
            factors=[FactorTest(feature="garage", status="not_priced")],
        ),
    }
    findings = [
        f.model_copy(update={"measure": "loss_ratio_gap"})
        for f in report.findings
        if f.measure == "raw_gap"
    ]
    report = report.model_copy(update=asked | {"findings": report.findings + findings})
    forms.write_review([report], tmp_path, {})
    cover = (tmp_path / "review.html").read_text("utf-8")
    sections = dict(re.findall(r'<article id="part-6-(\w+)">(.*?)</article>', cover, re.DOTALL))
    for key, text in zip(asked, ("41.237", "31.7%", "1,234", "garage"), strict=True):
        assert text in sections[key]
        assert sections[key].count("<h3>") == 1
    assert "The records lack credit score" in cover.partition('id="contents"')[0]
    book = openpyxl.load_workbook(tmp_path / "review.xlsx")
    cells = {sheet.title: {cell for row in sheet.values for cell in row} for sheet in book}
    held = {"Regression": 41.237, "Sensitivity": 0.317, "Cutoffs": 1234, "Rating factors": "garage"}
    assert all(value in cells[name] for name, value in held.items())
    assert any(str(cell).startswith("The records lack credit score") for cell in cells["Review"])


def test_every_reference_in_the_review_can_be_followed_on_paper(report_of, tmp_path):
    made = [report_of(officer="B1"), report_of(officer="B1", settings={"attributes": ("sex",)})]
    forms.write_review(made, tmp_path, {})
    cover = (tmp_path / "review.html").read_text("utf-8")
    ids = re.findall(r' id="([^"]+)"', cover)
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'href="#([^"]+)"', cover)) <= set(ids)
    assert "See the figures" not in cover
    references = re.findall(r'href="#([^"]+)">See section ([\d.]+)<', cover)
    assert len(references) == 8
    assert all(f'id="{key}"><h3><span>{number}<' in cover for key, number in references)


@pytest.mark.parametrize(
    ("hits", "verdict", "headline"),
    [
        (50, FOUND, "Disparity found in where the lender lends"),
        (250, "inconclusive", "Inconclusive in where the lender lends"),
        (310, CLEAR, "No material disparity found in 1 question"),
    ],
)
def test_a_review_is_cleared_only_if_its_markets_are(reports, hits, verdict, headline):
    counts = dict(zip("ABCDEFG", (hits, 290, 295, 300, 300, 305, 310), strict=True))
    rows = [(lei, 70 * (row < n)) for lei, n in counts.items() for row in range(1000)]
    frame = pd.DataFrame(rows, columns=["lei", "percent"]).assign(msamd="Metro")
    found = redlining(frame, "A", minority_share="percent")
    review = review_of([reports[1].model_copy(update={"redlining": found})])
    assert (review.verdict, review.headline) == (verdict, headline)
    assert review.answers[0].summary.verdict == verdict
