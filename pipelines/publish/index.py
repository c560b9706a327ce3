"""The page that lists every audit, period and version of a home."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

import fairness_core.report as forms
from fairness_core.monitoring.shift_and_trend_results import Trend
from pipelines.publish.status import Series, Status, kept_report
from pipelines.stages.reports import CURRENT, REPORT_PAGE, REVIEW_PAGE, TREND_PAGE, review, trend
from pipelines.store.entries import Entry, entries, write_atomically
from pipelines.store.home import Home

RETIRED = "This audit is no longer run, so its reports may be out of date."


def write_index(home: Home, newer: Mapping[str, Status]) -> None:
    """Write index.html. `newer` has, by slug, any status that is newer than its status.json."""
    active = {audit.slug: Status(audit=audit.name) for audit in home.audits()}
    kept = {folder.name: s for folder in home.reports.iterdir() if (s := Status.kept_in(folder))}
    audits = []
    for slug, status in sorted({**active, **kept, **newer}.items()):
        entry = _audit(home, slug, status)
        audits.append(entry if slug in {*active, *newer} else replace(entry, status=RETIRED))
    write_atomically(home.index, forms.render_index(audits))


def _audit(home: Home, slug: str, status: Status) -> "forms.AuditEntry":
    """The audit, with each of its questions if it has several."""
    whole = _entry(home, slug, status.audit, status, status.problem)
    rows = {row.period: row for row in whole.periods}
    questions, asked = [], defaultdict(list)
    for folder, q in status.questions.items():
        name = f"{q.outcome} by {q.attribute.replace('_', ' and ')}"
        questions.append(_entry(home, f"{slug}/{folder}", name, q))
        for row in questions[-1].periods if q.asked else ():
            asked[row.period].append(row)
    for period, answers in asked.items():
        cover = f"{slug}/{review.name}/{status.review}/{period}/{REVIEW_PAGE}"
        rows[period] = forms.PeriodEntry(
            period=period,
            review=[each.report for each in answers if each.report],
            trends={q: found for each in answers for q, found in each.trends.items()},
            link=cover if (home.reports / cover).exists() else None,
            status=" ".join(dict.fromkeys(each.status for each in answers if each.status)),
            earlier=rows[period].earlier if period in rows else {},
        )
    return replace(whole, periods=list(rows.values()), questions=questions)


def _entry(
    home: Home, path: str, name: str, series: Series, problem: str = ""
) -> "forms.AuditEntry":
    periods, found = [], _kept_trend(home.reports / path / trend.name, series)
    for period, state in series.periods.items():
        folder = home.reports / path / period
        versions = entries(folder)
        pages = {entry.key: f"{path}/{period}/{entry.key}/{REPORT_PAGE}" for entry in versions}
        earlier = {
            f"{entry.manifest.made_at:%Y-%m-%d %H:%M:%S} UTC": pages[entry.key]
            for entry in versions
            if entry.key != state.current
        }
        report = kept_report(folder / state.current if state.current else None)
        periods.append(
            forms.PeriodEntry(
                period=period,
                report=report,
                trends={report.question: found} if report and period in found.periods[-1:] else {},
                link=pages.get(state.current or ""),
                status=state.problem,
                earlier=earlier,
            )
        )
    dated = series.trend and "all" not in series.periods
    links = {"Trend": f"{path}/{trend.name}/{CURRENT}/{TREND_PAGE}"} if dated else {}
    return forms.AuditEntry(name=name, periods=periods, status=problem, links=links)


def _kept_trend(folder: Path, series: Series) -> Trend:
    """The stored trend, or an empty one if it is missing or damaged."""
    with suppress(FileNotFoundError, ValidationError):
        return Entry(folder / series.trend).result(Trend) if series.trend else Trend()
    return Trend()
