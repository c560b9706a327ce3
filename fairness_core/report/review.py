"""The cover page and the workbook of an audit that asks several questions."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from fairness_core.monitoring.results import Trend
from fairness_core.report.exports import write_sheets
from fairness_core.report.grid import Review, review_of
from fairness_core.report.model import Report
from fairness_core.report.page import Links, render
from fairness_core.report.sheets import Sheet, sheets
from fairness_core.report.text import joined
from fairness_core.report.vocabulary import DISCLAIMER
from fairness_core.spec import Question

REVIEW_PAGE, REVIEW_WORKBOOK = "review.html", "review.xlsx"


def write_review(
    reports: Sequence[Report],
    folder: Path,
    links: Mapping[Question, str],
    *,
    missing: Mapping[Question, str] | None = None,
    trends: Mapping[Question, Trend] | None = None,
    nav: Links | None = None,
) -> None:
    """Write review.html and review.xlsx for the reports of one audit and period.

    `links` holds the path from `folder` to each report's page, and
    `missing` says why a question has no report.
    """
    if len({(report.audit, report.period) for report in reports}) != 1:
        raise ValueError("A review needs at least one report, and all of one audit and period.")
    review = review_of(reports, links, missing, trends)
    nav = replace(nav or Links(), workbook=REVIEW_WORKBOOK)
    folder.mkdir(parents=True, exist_ok=True)
    page = render("review.html", nav, review=review, report=reports[0])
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
            tables.setdefault(name, []).extend(question | row for row in rows)
    return tables


def _grid(review: Review) -> Sheet:
    rows = [("All", "", review.headline, joined(review.qualifier, DISCLAIMER), "")]
    for answer in review.answers:
        if not answer.summary:
            rows.append((answer.title, "", "No report", answer.problem, ""))
            continue
        rows += [(answer.title, "", "Caution", text, "") for text in answer.summary.cautions]
        rows += [(answer.title, "", "Also seen", text, "") for text in answer.summary.also.values()]
        rows += [
            (answer.title, name, group.status, group.told, group.action)
            for group in answer.summary.groups
            for name in group.names
        ]
    names = ("question", "group", "verdict", "finding", "next")
    return [dict(zip(names, row, strict=True)) for row in rows]
