"""What changed since earlier periods, and what lies behind it, for the first screen."""

from dataclasses import dataclass
from itertools import takewhile

from fairness_core.monitoring.shift_and_trend_results import Change, Trend
from fairness_core.report.model import Report
from fairness_core.report.prose.comparisons import questions
from fairness_core.report.prose.text import capital, joined, listed
from fairness_core.report.prose.wording import Wording


@dataclass(frozen=True)
class News:
    """What changed for one group."""

    group: str
    text: str
    new_disparity: bool


def previous_period(report: Report, trend: Trend | None) -> str | None:
    """The latest earlier period that has a report."""
    return max((p for p in trend.periods if p < report.period), default=None) if trend else None


def news(report: Report, words: Wording, trend: Trend | None) -> list[News]:
    """New disparities first. Without a trend, only the period's own alarms can be told."""
    found, alarms = [], alarms_told(report)
    for group in report.groups:
        changes = {
            change.measure: change
            for change in (trend.changes if trend else [])
            if (change.period, change.group) == (report.period, group)
            if change.measure in questions(report)
        }
        before, now = _disparities(report, group, changes)
        text = joined(
            _turn(before, now, changes),
            _move(words, changes, before ^ now),
            alarms.get(group),
            _like_for_like(report, group, changes, trend),
            "Check that the records are sound." * (group in alarms),
        )
        if text:
            found.append(News(group, text, bool(now and not before)))
    return sorted(found, key=lambda each: not each.new_disparity)


def periods_running(report: Report, group: str, trend: Trend | None) -> int:
    """In how many reports in a row, up to this one, the group has had a disparity."""
    found = {
        period
        for series in (trend.series if trend else [])
        for period, verdict in zip(series.periods, series.verdicts, strict=True)
        if (series.group, verdict) == (group, "disparity")
    }
    earlier = [period for period in (trend.periods if trend else []) if period <= report.period]
    return sum(1 for _ in takewhile(found.__contains__, reversed(earlier)))


def _disparities(
    report: Report, group: str, changes: dict[str, Change]
) -> tuple[set[str], set[str]]:
    """The measures with a disparity in the period before, and in this one."""
    now = {f.measure for f in report.findings if (f.group, f.verdict) == (group, "disparity")}
    now &= set(questions(report))
    before = now - set(changes) | {m for m, c in changes.items() if c.verdict_before == "disparity"}
    return before, now


def _turn(before: set[str], now: set[str], changes: dict[str, Change]) -> str | None:
    if before == now:
        return None
    if not before:
        turn = "The disparity is new."
    elif now - before:
        turn = "A further comparison now shows a disparity."
    elif any(changes[measure].verdict_after == "inconclusive" for measure in before - now):
        turn = "An earlier disparity is now inconclusive, which is not an all-clear."
    else:
        turn = "One of the earlier disparities has gone." if now else "The disparity has gone."
    if any(changes[measure].moved for measure in before ^ now):
        return turn
    return f"{turn} The figures themselves differ by no more than chance."


def _move(words: Wording, changes: dict[str, Change], turned: set[str]) -> str | None:
    """The one move that says most: of a measure whose verdict turned, if there is one."""
    moved = [change for change in changes.values() if change.moved]
    change = min(moved, key=lambda change: change.measure not in turned, default=None)
    if not change or change.before is None or change.after is None:
        return None
    before, after = (words.size(change.measure, value) for value in (change.before, change.after))
    return f"{capital(words.subject(change.measure))} went from {before} to {after}."


def _like_for_like(
    report: Report, group: str, changes: dict[str, Change], trend: Trend | None
) -> str | None:
    """Whether a move in the raw gap came from the people or from how they were treated."""
    raw = changes.get("raw_gap")
    if not trend or not raw or not raw.moved or "adjusted_gap" not in questions(report):
        return None
    figures = {
        period: row.estimate
        for series in trend.series
        if (series.measure, series.group) == ("adjusted_gap", group)
        for period, row in zip(series.periods, series.estimates, strict=True)
    }
    before, after = figures.get(raw.previous_period), figures.get(raw.period)
    if before is None or after is None or raw.before is None or raw.after is None:
        return None
    mostly_treatment = (after - before) / (raw.after - raw.before) > 1 / 2
    if (adjusted := changes.get("adjusted_gap")) and adjusted.moved:
        return "The adjusted gap moved too, so the listed factors do not explain all of it."
    if mostly_treatment:
        return None
    return "The adjusted gap did not move, so the change comes from the group’s listed factors."


def alarms_told(report: Report) -> dict[str, str]:
    """Each group's shift alarms, as sentences."""
    shift, told = report.shift, dict[str, str]()
    for test in shift.alarms if shift else []:
        sentence = test.told(
            report.settings.columns.truth,
            estimated=report.true_rates.basis != "observed",
            baseline=period_span(shift.baseline if shift else []),
        )
        told[test.group] = joined(told.get(test.group), sentence)
    return told


def period_span(periods: list[str]) -> str:
    """As "2026-01 to 2026-04" only if none between is skipped."""
    if len(periods) > 2 and not skipped(periods):
        return f"{periods[0]} to {periods[-1]}"
    return listed(periods)


def skipped(periods: list[str]) -> list[str]:
    """The months, quarters or years between the first and the last that are not in the list."""
    if len(periods) < 2 or not all(period[:4].isdigit() for period in periods):
        return []
    first, last = periods[0], periods[-1]
    years = range(int(first[:4]), int(last[:4]) + 1)
    if "Q" in first:
        calendar = [f"{year}-Q{quarter}" for year in years for quarter in range(1, 5)]
    elif "-" in first:
        calendar = [f"{year}-{month:02}" for year in years for month in range(1, 13)]
    else:
        calendar = [str(year) for year in years]
    return [period for period in calendar if first < period < last and period not in periods]
