"""The page that lists every audit, period and version of a home."""

import fairness_core.report as forms
from pipelines.publish.status import CURRENT, Status, kept_report
from pipelines.stages.reports import REPORT_PAGE, TREND_PAGE, trend
from pipelines.store.entries import entries, write_atomically
from pipelines.store.home import Home


def write_index(home: Home, slug: str, status: Status) -> None:
    """`status` is that of the audit `slug`, and is newer than its status.json."""
    statuses = {other.slug: Status.load(home, other) for other in home.registrations()}
    audits = [_entry(home, *each) for each in sorted((statuses | {slug: status}).items())]
    write_atomically(home.index, forms.render_index(audits))


def _entry(home: Home, slug: str, status: Status) -> "forms.AuditEntry":
    periods = []
    for period, state in status.periods.items():
        folder = home.reports / slug / period
        versions = entries(folder)
        pages = {entry.key: f"{slug}/{period}/{entry.key}/{REPORT_PAGE}" for entry in versions}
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
    links = {"Trend": f"{slug}/{trend.name}/{CURRENT}/{TREND_PAGE}"} if status.trend else {}
    return forms.AuditEntry(name=status.audit, periods=periods, status=status.problem, links=links)
