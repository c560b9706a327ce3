"""The pages, as headless Chromium lays them out."""

import re
import shutil

import pytest

from fairness_core import report as forms
from fairness_core.report.pack import Pack
from fairness_core.report.page import render
from fairness_core.report.prose.review import review_of

FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
MARKUP = '"><img src=x onerror=alert(1)></title></style><script>alert(1)</script>{{ 7*7 }}'
# The last is what is left of a sheet of paper between its margins.
LAYOUTS = [("screen", 1280), ("screen", 800), ("screen", 360), ("print", 688)]
JARGON = r"Tarnet|estimator|sensitivity|calibrat|ρ|\b(MC|PE|DI|aian|api)\b"
STANDARD_TERMS = """raw gap, adjusted gap, adverse impact ratio, four-fifths, odds ratio, BISG,
    standardized mean difference, proportional equality, confidence interval, p-value"""

# Every piece of text that leaves the page, or that lies on another.
FAULTS = """() => {
  const width = document.documentElement.clientWidth, boxes = [], faults = [];
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let node; (node = walker.nextNode()); ) {
    if (!node.data.trim() || !node.parentElement.checkVisibility()) continue;
    const range = document.createRange();
    range.selectNodeContents(node);
    for (const box of range.getClientRects()) if (box.width) boxes.push([box, node]);
  }
  boxes.sort(([a], [b]) => a.top - b.top);
  boxes.forEach(([a, node], i) => {
    if (a.left < -1 || a.right > width + 1) faults.push(`clipped: ${node.data}`);
    for (let j = i + 1; j < boxes.length && boxes[j][0].top < a.bottom - 3; j++) {
      const [b, other] = boxes[j];
      if (other !== node && Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1)
        faults.push(`overlap: ${node.data} / ${other.data}`);
    }
  });
  if (document.documentElement.scrollWidth > width) faults.push("scrolls sideways");
  return faults;
}"""


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        pytest.skip("needs chromium on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=executable, args=FLAGS.split())


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page from a file, and fails if it asks for anything else."""
    page, path, requests = browser.new_page(), tmp_path / "page.html", []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: requests.append(message.text))
    page.set_default_timeout(10_000)

    def show(html):
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert set(requests) == {path.as_uri()}


def pages(report, trend):
    periods = [
        forms.PeriodEntry(report.period, report, "a b/report.html", earlier={"1": "old.html"}),
        forms.PeriodEntry("2026-02", status=f"blocked: {report.audit}"),
    ]
    index = forms.render_index([forms.AuditEntry(report.audit, periods)])
    review = review_of([report])
    return [
        render("review.html", None, review=review, pack=Pack.of(review, {}, {}), report=report),
        forms.render_html(report, trend=trend),
        forms.render_trend(trend, report),
        index,
    ]


def faults(page):
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    found = []
    for media, width in LAYOUTS:
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 900})
        found += [(media, width, fault[:150]) for fault in page.evaluate(FAULTS)]
    return found


@pytest.mark.parametrize("text", [None, "Unbroken" * 12], ids=["usual", "long words"])
def test_nothing_is_clipped_or_overlaps(show, report, report_with, trend_of, text):
    report = report_with(text) if text else report
    for html in pages(report, trend_of(report)):
        assert faults(show(html)) == []


def test_the_layout_check_sees_both_faults(show):
    page = show('<p style="width: 2000px" align=right>a<p style="height: 0; margin: 0">b<div>c')
    assert {fault.split()[0] for *_, fault in faults(page)} == {"clipped:", "overlap:", "scrolls"}


def test_the_first_screen_has_every_group_in_plain_words(show, report):
    page = show(forms.render_html(report))
    page.set_viewport_size({"width": 1280, "height": 900})
    summary = page.locator("#summary")
    box, text = summary.bounding_box(), summary.inner_text()
    assert box["y"] + box["height"] <= 900
    assert summary.locator(".group:not(.heads)").count() == len(report.compared)
    assert "Caution" in text and "so not cleared: Hispanic" in text
    assert not re.search(JARGON, text)
    explained = {term.removesuffix(":") for term in page.locator(".terms b").all_inner_texts()}
    used = page.locator(".lines:not(.heads) .line > :first-child").all_inner_texts()
    names = {text.splitlines()[0] for text in used}
    assert {*names, "Material", "Inconclusive", "BISG", "p-value"} <= explained


def test_each_figure_stands_under_its_standard_term(show, report):
    lines = show(forms.render_html(report)).locator(".lines").all_inner_texts()
    beside_figures = " ".join(lines).lower()
    terms = [term.strip().lower() for term in STANDARD_TERMS.split(",")]
    assert [term for term in terms if term not in beside_figures] == []


def test_a_phone_keeps_the_headings_of_the_reviews_grid(show, report, trend_of):
    page = show(pages(report, trend_of(report))[0])
    page.set_viewport_size({"width": 360, "height": 800})
    assert "By race, against White" in page.locator(".questions").inner_text()


def test_the_trend_has_its_values_in_a_table(show, report, trend_of):
    table = show(forms.render_trend(trend_of(report), report)).locator("table").first
    assert table.locator("tbody th").all_inner_texts() == ["2026-01", "2025-12", "2025-11"]
    assert table.locator("td").first.inner_text().split("\n") == ["+$140", "+$120 to +$160"]


def test_markup_stays_text(show, report_with, trend_of):
    report = report_with(MARKUP)
    for html in pages(report, trend_of(report)):
        page = show(html)
        assert page.locator("img, script").count() == 0
        assert MARKUP in page.inner_text("body")


def test_marks_lie_where_the_axis_says(show, report):
    page = show(forms.render_html(report))
    chart = page.locator("#gaps figure")

    def middle(locator):
        box = locator.first.bounding_box()
        return box["x"] + box["width"] / 2

    adjusted = chart.locator(".row", has_text="+$100")
    tick = chart.locator("text", has_text=re.compile(r"^\$100$"))
    assert middle(adjusted.locator(".mark use")) == pytest.approx(middle(tick), abs=1)


def test_the_page_has_every_section_and_overstates_nothing(report, trend_of):
    html = forms.render_html(report, trend=trend_of(report))
    sections = "summary gaps causes comparisons groups drivers decisions segments shift trend rows "
    sections += "assumptions ranges examiners estimators model proxy checks provenance"
    assert re.findall(r'<section id="(\w+)"', html) == sections.split()
    assert "Usual BISG weighting" in html
    assert not re.search(r"compliant|\bNone\b|\bnan\b", html)


def test_the_page_says_what_came_from_a_sample(report):
    assert "random sample" not in forms.render_html(report)
    sampled = {"sampled_rows": 250_123}
    drivers = report.drivers.model_copy(update=sampled)
    html = forms.render_html(report.model_copy(update=sampled | {"drivers": drivers}))
    assert html.count("random sample of 250,123") == 2
    assert "most others, on one of 250,123" in html


def test_a_report_without_figures_still_renders(report_of, trend_of):
    report = report_of({"aian": None}, features=(), truth=None)
    html = forms.render_html(report, trend=trend_of(report))
    assert "Inconclusive for the American Indian or Alaska Native group" in html
    assert 'id="drivers"' not in html


def test_evidence_is_folded_on_a_screen_and_whole_in_print(show, report, trend_of):
    page = show(forms.render_html(report, trend=trend_of(report)))
    page.set_viewport_size({"width": 1280, "height": 900})
    assert page.locator("#evidence").bounding_box()["y"] < 3 * 900
    assert page.locator(".folded:visible").count() == 0
    page.click("#segments summary")
    assert "No figures where product is fleet" in page.locator(".folded:visible").inner_text()
    page.emulate_media(media="print")
    assert page.locator(".folded:visible").count() == page.locator(".folded").count()


def test_a_note_on_the_first_screen_opens_its_section(show, report_of):
    page = show(forms.render_html(report_of(officer="Acme")))
    page.locator(".changes a").first.click()
    assert "Acme" in page.locator(".folded:visible").inner_text()


def test_only_the_appendix_has_jargon(report_with, trend_of):
    report = report_with("a")
    body = forms.render_html(report, trend=trend_of(report)).partition("<main>")[2]
    text = re.sub("<[^>]*>", " ", body.partition('id="appendix"')[0])
    assert "Brokers" in text
    assert not re.search(r"Tarnet|LSTM|ρ|policy\.|[Bb]locking|True rate|\b1 points", text)


def test_an_assisted_audit_says_what_it_rests_on(report_of):
    report = report_of(membership="assisted")
    records = report.records.model_copy(update={"reported": 2000})
    html = forms.render_html(report.model_copy(update={"records": records}))
    assert "corrected by 2,000 records with a reported group" in html
    assert "Reporting a group is a matter of chance" in html
    assert "a name says nothing about the outcome" not in html


def test_the_trend_names_the_outcome_its_limit_its_direction_and_its_estimates(
    show, report, trend_of
):
    page = show(forms.render_trend(trend_of(report), report))
    overall, *_, against = page.locator("figure").all()
    assert (
        "gap in the average premium Higher is worse" in overall.locator("figcaption").inner_text()
    )
    assert overall.locator("polyline.limit").count() == overall.locator(".panel").count() == 3
    assert "Estimated: “had_claim” has not arrived" in against.inner_text()


def test_the_index_keeps_a_reviews_questions_under_their_audit(show, report):
    asked = forms.AuditEntry("premium by race", [forms.PeriodEntry("2026-01", report, "r.html")])
    cover = forms.PeriodEntry("2026-01", review=[report], link="review.html")
    page = show(forms.render_index([forms.AuditEntry("a", [cover], questions=[asked])]))
    assert "On premium: the Black group." in page.inner_text("main")
    assert page.locator("a:visible").all_inner_texts() == ["2026-01"]
    page.click("summary")
    assert page.locator("a:visible").last.inner_text() == "premium by race, 2026-01"


def test_a_group_that_is_not_assessed_has_no_figure_before_the_appendix(report_of, trend_of):
    report = report_of({"black": "disparity", "aian": "inconclusive"})
    findings = [f.model_copy(update={"assessed": f.group != "aian"}) for f in report.findings]
    report = report.model_copy(update={"findings": findings})
    page, _, appendix = forms.render_html(report, trend=trend_of(report)).partition('id="appendix"')
    assert "+$45" in appendix and "$45" not in page
    assert "Native</span><svg" not in page


def test_a_corrected_figure_off_the_middle_of_its_range_is_explained(report):
    moved = [row.model_copy(update={"linear": 150.0}) for row in report.estimates]
    assert "off the middle" not in forms.render_html(report)
    assert "off the middle" in forms.render_html(report.model_copy(update={"estimates": moved}))


def test_the_index_shows_earlier_versions_and_why_a_period_has_no_report(show, report):
    def rows(*periods):
        page = show(forms.render_index([forms.AuditEntry("a", periods)]))
        return [row.split("\t") for row in page.locator("tr").all_inner_texts()]

    current = forms.PeriodEntry("2026-01", report, "r.html")
    assert "Earlier versions" not in rows(current)[0]
    blocked = forms.PeriodEntry("2026-02", status="No row is usable.", earlier={"May": "old.html"})
    heads, first, _ = rows(current, blocked)
    assert heads[-1] == "Earlier versions"
    assert [cell.strip() for cell in first] == [
        "2026-02",
        "No report",
        "",
        "No row is usable.",
        "May",
    ]


def test_the_index_tells_of_a_disparity_that_only_periods_together_show(report_of, trend_of):
    report = report_of({"black": {"raw_gap": "inconclusive"}})
    trend = trend_of(report_of({"black": {"raw_gap": "disparity"}}))
    entry = forms.PeriodEntry(report.period, report, "r.html", trends={report.question: trend})
    told = "Periods taken together show a disparity for the Black group"
    assert told in forms.render_html(report, trend=trend)
    assert told in forms.render_index([forms.AuditEntry("a", [entry])])
