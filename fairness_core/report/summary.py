"""The first screen: who fares worse, by how much, why, what changed, and what to do next."""

from dataclasses import dataclass, replace

from fairness_core.monitoring.results import Trend
from fairness_core.report.cautions import NAMES_LEAK, cautions
from fairness_core.report.changes import news, previous_period, skipped
from fairness_core.report.groups import (
    GroupSummary,
    pooled_disparities,
    summarize_group,
)
from fairness_core.report.model import Report
from fairness_core.report.reach import also_seen, flagged_officers
from fairness_core.report.terms import scope, terms
from fairness_core.report.text import counted, joined, some
from fairness_core.report.vocabulary import NOT_ASSESSED, STATES, worst
from fairness_core.report.wording import Wording


@dataclass(frozen=True)
class Summary:
    headline: str
    qualifier: str
    """What the headline must not be read without."""
    scope: str
    cautions: list[str]
    since: str
    """The heading of `changes`."""
    changes: list[str]
    also: dict[str, str]
    """What was seen about officers and places, which get no verdict, by section."""
    groups: list[GroupSummary]
    terms: dict[str, str]

    @property
    def verdict(self) -> str:
        """The worst of all the groups that were assessed."""
        return worst(group.verdict for group in self.groups if group.verdict != NOT_ASSESSED)


def summarize(report: Report, trend: Trend | None = None) -> Summary:
    """What the page, the terminal, the Markdown and the workbook all say first."""
    words, warnings = Wording(report), cautions(report)
    to_resolve = any(warning != NAMES_LEAK for warning in warnings)
    changed = news(report, words, trend)
    new = {each.group for each in changed if each.new_disparity}
    groups = [
        replace(summarize_group(report, words, group, trend, to_resolve), is_new=group in new)
        for group in report.compared
    ]
    order = list(STATES)
    groups.sort(key=lambda group: (not group.lines, order.index(group.verdict)))
    but = ", but read the cautions" * bool(warnings)
    if flagged_officers(report):
        but = ", but some of those who decide stand out"
    headline, qualifier = _headline(groups, words, but)
    changes = [f"{words.group(each.group)}: {each.text}" for each in changed]
    if previous := previous_period(report, trend):
        changes = changes or ["No disparity came or went, and no gap moved by more than chance."]
        if gap := skipped([previous, report.period]):
            changes.append(f"There is no report for {some(gap)}.")
    return Summary(
        headline=headline,
        qualifier=qualifier,
        scope=scope(report, words),
        cautions=warnings,
        since=f"Since {previous or 'earlier periods'}",
        changes=changes,
        also=also_seen(report, words),
        groups=_merged(groups),
        terms=terms(report, words),
    )


def _headline(groups: list[GroupSummary], words: Wording, but: str) -> tuple[str, str]:
    """`but` qualifies a headline that would otherwise be an all-clear."""
    found, unsettled, clear, unseen = (
        [group.names[0] for group in groups if group.verdict == verdict] for verdict in STATES
    )
    left_out = f"Not assessed: {some(unseen)}." if unseen else None
    together = [group.names[0] for group in groups if pooled_disparities(group.lines)]
    pooled = f"Periods taken together show a disparity for {named(together)}." * bool(together)
    if found:
        open_ones = f"Inconclusive, so not cleared: {some(unsettled)}." * bool(unsettled)
        return f"Disparity found for {named(found)}", joined(pooled, open_ones, left_out)
    if unsettled:
        extent = named(unsettled) if clear or len(unsettled) == 1 else "every group"
        warning = pooled or "Not an all-clear: a disparity is not ruled out."
        return f"Inconclusive for {extent}", joined(warning, left_out)
    if not clear:
        return "Inconclusive", left_out or f"There is no group to compare with {words.reference}."
    extent = f" in the {counted(len(clear), 'group')} assessed" * bool(unseen)
    return f"No material disparity found{extent}{but}", joined(left_out)


def named(groups: list[str]) -> str:
    return f"the {some(groups)} group{'s' * (len(groups) > 1)}"


def _merged(groups: list[GroupSummary]) -> list[GroupSummary]:
    merged: dict[object, GroupSummary] = {}
    for position, group in enumerate(groups):
        key = position if group.lines else (group.meaning, group.action)
        earlier = merged.get(key, replace(group, keys=[], names=[]))
        merged[key] = replace(
            group, keys=earlier.keys + group.keys, names=earlier.names + group.names
        )
    return list(merged.values())
