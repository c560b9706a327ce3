"""The page that lists every audit, period and version of a home."""

from dataclasses import replace

import fairness_core.report as forms
from pipelines.publish.status import Series, Status, kept_report
from pipelines.stages.reports import CURRENT, REPORT_PAGE, REVIEW_PAGE, TREND_PAGE, review, trend
from pipelines.store.entries import entries, write_atomically
from pipelines.store.home import Home


def write_index(home: Home, slug: str, status: Status) -> None:
    """`status` is that of the audit `slug`, and is newer than its status.json."""
    statuses = {other.slug: Status.load(home, other) for other in home.registrations()}
    statuses = dict(sorted((statuses | {slug: status}).items()))
    audits = [_audit(home, *each) for each in statuses.items()]
    write_atomically(home.index, forms.render_index(audits))


def _audit(home: Home, slug: str, status: Status) -> "forms.AuditEntry":
    """The audit, with each of its questions if it has several."""
    whole = _entry(home, slug, status.audit, status, status.problem)
    rows = {row.period: row for row in whole.periods}
    asked = [(folder, q.periods) for folder, q in status.questions.items() if q.asked]
    for period in {period for _, periods in asked for period in periods}:
        states = {f: periods[period] for f, periods in asked if period in periods}
        kept = [
            kept_report(home.reports / slug / folder / period / state.current)
            for folder, state in states.items()
            if state.current
        ]
        cover = f"{slug}/{review.name}/{status.review}/{period}/{REVIEW_PAGE}"
        rows[period] = forms.PeriodEntry(
            period=period,
            review=list(filter(None, kept)),
            link=cover if (home.reports / cover).exists() else None,
            status=" ".join(dict.fromkeys(s.problem for s in states.values() if s.problem)),
            earlier=rows[period].earlier if period in rows else {},
        )
    questions = [
        _entry(home, f"{slug}/{folder}", f"{q.outcome} by {q.attribute.replace('_', ' and ')}", q)
        for folder, q in status.questions.items()
    ]
    return replace(whole, periods=list(rows.values()), questions=questions)


def _entry(
    home: Home, path: str, name: str, series: Series, problem: str = ""
) -> "forms.AuditEntry":
    periods = []
    for period, state in series.periods.items():
        folder = home.reports / path / period
        versions = entries(folder)
        pages = {entry.key: f"{path}/{period}/{entry.key}/{REPORT_PAGE}" for entry in versions}
        earlier = {
            f"{entry.manifest.made_at:%Y-%m-%d %H:%M:%S} UTC": pages[entry.key]
            for entry in versions
            if entry.key != state.current
        }
        periods.append(
            forms.PeriodEntry(
                period=period,
                report=kept_report(folder / state.current if state.current else None),
                link=pages.get(state.current or ""),
                status=state.problem,
                earlier=earlier,
            )
        )
    dated = series.trend and "all" not in series.periods
    links = {"Trend": f"{path}/{trend.name}/{CURRENT}/{TREND_PAGE}"} if dated else {}
    return forms.AuditEntry(name=name, periods=periods, status=problem, links=links)
