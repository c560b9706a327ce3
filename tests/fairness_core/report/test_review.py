"""The cover page and the workbook of a review."""

import re
from urllib.parse import unquote

import openpyxl
import pandas as pd
import pytest

from fairness_core import redlining
from fairness_core import report as forms
from fairness_core.report.prose.review import review_of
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
