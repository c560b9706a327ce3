"""A report as files: JSON, the page, a workbook with one sheet per table, and Parquet."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from datetime import datetime
from io import BytesIO
from pathlib import Path
from typing import Any

from fairness_core.monitoring.shift_and_trend_results import Trend
from fairness_core.redlining_results import RedliningResult
from fairness_core.report.model import Report
from fairness_core.report.pack import Pack
from fairness_core.report.page import Links, render, render_html
from fairness_core.report.prose.next_steps import Shell
from fairness_core.report.prose.redlining import RedliningWords
from fairness_core.report.prose.remedies import Remedy, tell
from fairness_core.report.prose.review import Review, review_of
from fairness_core.report.prose.text import joined
from fairness_core.report.prose.wording import DISCLAIMER, NOT_ASSESSED, STATES, Wording
from fairness_core.report.sheets import Sheet, redlining_sheets, remedy_sheets, sheets
from fairness_core.report.stamp import Stamp
from fairness_core.results import Estimate
from fairness_core.spec import Question

MAX_COLUMN_WIDTH = 60
"""In characters; longer text wraps. A judgement: three such columns fit a screen."""
_FIGURES = ("estimate", "low", "high", "range_low", "range_high", "error", "p_value", "linear")


def write_report(
    report: Report, folder: Path, *, trend: Trend | None = None, links: Links | None = None
) -> None:
    """Write report.json, report.html, report.xlsx and estimates.parquet into `folder`.

    A search for alternatives or a survey's plan that the report holds gets its own files too.
    """
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "report.json").write_bytes(report.to_json().encode())
    links, beside = links or Links(), {}
    for remedy in report.remedies:
        back = replace(links, beside={"Report": "report.html"})
        page = write_remedy(remedy, report, folder, links=back)
        beside[page.stem] = page.name
    links = replace(links, workbook="report.xlsx", beside=beside)
    (folder / "report.html").write_bytes(render_html(report, trend=trend, links=links).encode())
    write_workbook(report, folder / "report.xlsx", trend)
    write_estimates(report, folder / "estimates.parquet")


def write_remedy(
    result: Remedy, report: Report, folder: Path, *, links: Links | None = None
) -> Path:
    """Write alternatives or survey .html, .json and .xlsx, and return the page's path.

    The period's `report` gives the units and the groups' names.
    """
    told = tell(result, report)
    path = folder / f"{told.name}.html"
    links = replace(links or Links(), workbook=f"{told.name}.xlsx")
    page = render("remedy.html", links, told=told, report=report, words=Wording(report))
    folder.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".json").write_bytes((result.model_dump_json(indent=1) + "\n").encode())
    write_sheets(remedy_sheets(result), path.with_suffix(".xlsx"))
    path.write_bytes(page.encode())
    return path


def write_redlining(result: RedliningResult, audit: str, folder: Path, stamp: Stamp) -> Path:
    """Write redlining.html, .json and .xlsx, and return the page's path."""
    path = folder / "redlining.html"
    page = render(path.name, Links(workbook="redlining.xlsx"), redlining=result, audit=audit)
    folder.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".json").write_bytes((result.model_dump_json(indent=1) + "\n").encode())
    write_sheets(redlining_sheets(result), path.with_suffix(".xlsx"))
    path.write_bytes(stamp.on(page.encode()))
    return path


def write_estimates(report: Report, path: Path) -> None:
    """The `estimates` of report.json, with the audit and period, so that files can be stacked."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = dict.fromkeys(_FIGURES, pa.float64()) | {"headline": pa.bool_()}
    names = ["audit", "period", *Estimate.model_fields]
    schema = pa.schema({name: types.get(name, pa.string()) for name in names}, {"format": "1"})
    origin = {"audit": report.audit, "period": report.period}
    rows = [
        origin | row.model_dump() | {"why": row.why and row.why.code} for row in report.estimates
    ]
    pq.write_table(pa.Table.from_pylist(rows, schema), path)


def write_workbook(report: Report, path: Path, trend: Trend | None = None) -> None:
    """Every table of the report."""
    write_sheets(sheets(report, trend), path)


def write_sheets(tables: dict[str, Sheet], path: Path) -> None:
    """No cell is a formula or a link, whatever its text."""
    import xlsxwriter

    content = BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        # A fixed date, so that equal reports give equal bytes.
        book.set_properties({"created": datetime(1980, 1, 1)})
        for name, sheet in tables.items():
            _add_sheet(book, name, sheet)
    # Written here so that a full disk raises OSError, as it does for the other files.
    path.write_bytes(content.getvalue())


def _add_sheet(book: Any, name: str, rows: Sheet) -> None:
    sheet = book.add_worksheet(name)
    heading = book.add_format({"bold": True, "bottom": 1, "quote_prefix": True})
    # The prefix keeps text from becoming a formula when someone edits the cell.
    text = book.add_format({"quote_prefix": True, "text_wrap": True, "valign": "top"})
    figure = book.add_format({"valign": "top"})
    header = list(dict.fromkeys(key for row in rows for key in row))
    for column, key in enumerate(header):
        cells = [row.get(key) for row in rows]
        longest = max(len(cell) if isinstance(cell, str) else 11 for cell in [key, *cells])
        sheet.set_column(column, column, min(longest + 4, MAX_COLUMN_WIDTH))
        sheet.write_string(0, column, key, heading)
        for row, cell in enumerate(cells, start=1):
            if not isinstance(cell, str):
                sheet.write(row, column, cell, figure)
            elif cell.startswith("<r>"):
                # XlsxWriter would take this for its own markup, and write it unescaped.
                sheet.write_rich_string(row, column, cell[:1], book.add_format(), cell[1:], text)
            else:
                sheet.write_string(row, column, cell, text)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(rows), len(header) - 1)


REVIEW_PAGE, REVIEW_WORKBOOK = "review.html", "review.xlsx"


def write_review(
    reports: Sequence[Report],
    folder: Path,
    links: Mapping[Question, str],
    *,
    missing: Mapping[Question, str] | None = None,
    trends: Mapping[Question, Trend] | None = None,
    shells: Mapping[Question, Shell] | None = None,
    nav: Links | None = None,
) -> None:
    """Write review.html and review.xlsx for the reports of one audit and period.

    `links` holds the path from `folder` to each report's page, and
    `missing` says why a question has no report.
    """
    if len({(report.audit, report.period) for report in reports}) != 1:
        raise ValueError("A review needs at least one report, and all of one audit and period.")
    review = review_of(reports, links, missing, trends, shells)
    pack = Pack.of(review, trends or {}, shells or {})
    nav = replace(nav or Links(), workbook=REVIEW_WORKBOOK)
    folder.mkdir(parents=True, exist_ok=True)
    page = render("review.html", nav, review=review, pack=pack, report=reports[0])
    (folder / REVIEW_PAGE).write_bytes(page.encode())
    write_sheets(_stacked(review, trends or {}), folder / REVIEW_WORKBOOK)


def _stacked(review: Review, trends: Mapping[Question, Trend]) -> dict[str, Sheet]:
    """The grid, and then every sheet of every report, with its question in two more columns."""
    tables: dict[str, Sheet] = {"Review": _grid(review)}
    for answer in review.answers:
        if not answer.report:
            continue
        question, trend = asdict(answer.question), trends.get(answer.question)
        for name, rows in sheets(answer.report, trend).items():
            about = {} if name.startswith("Redlining") else question
            tables.setdefault(name, []).extend(about | row for row in rows)
    return tables


def _grid(review: Review) -> Sheet:
    rows = [("All", "", review.headline, joined(review.qualifier, DISCLAIMER), "")]
    for answer in review.answers:
        if not answer.summary:
            rows.append((answer.title, "", "No report", answer.problem, ""))
            continue
        rows += [(answer.title, "", "Caution", text, "") for text in answer.summary.cautions]
        also = [text for section, text in answer.summary.also.items() if section != "redlining"]
        rows += [(answer.title, "", "Also seen", text, "") for text in also]
        rows += [
            (answer.title, name, group.status, group.told, group.action)
            for group in answer.summary.groups
            for name in group.names
        ]
    if peers := review.redlining:
        told = RedliningWords(peers)
        rows.append(
            ("Redlining", "", STATES[peers.verdict or NOT_ASSESSED], told.note, told.action)
        )
    names = ("question", "group", "verdict", "finding", "next")
    return [dict(zip(names, row, strict=True)) for row in rows]
