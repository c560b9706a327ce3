"""The first screen: who fares worse, by how much, why, what changed, and what to do next."""

from dataclasses import dataclass, replace

from fairness_core.checks import declared
from fairness_core.monitoring.shift_and_trend_results import Trend
from fairness_core.report.model import Report
from fairness_core.report.prose.changes import news, previous_period, skipped
from fairness_core.report.prose.groups import (
    GroupSummary,
    pooled_disparities,
    summarize_group,
)
from fairness_core.report.prose.next_steps import Shell
from fairness_core.report.prose.reach import also_seen, flagged_officers
from fairness_core.report.prose.redlining import with_redlining
from fairness_core.report.prose.regression import lacking
from fairness_core.report.prose.terms import scope, terms
from fairness_core.report.prose.text import counted, joined, listed, percent, sentence, some
from fairness_core.report.prose.wording import NOT_ASSESSED, STATES, Wording, worst
from fairness_core.results import Check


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
    redlining: str | None = None
    """The verdict on where the lender lends, if any market was assessed."""

    @property
    def verdict(self) -> str:
        """The worst of the groups' verdict and the markets'."""
        return worst(filter(None, [self.of_groups, self.redlining]))

    @property
    def of_groups(self) -> str:
        """The worst of all the groups that were assessed."""
        return worst(group.verdict for group in self.groups if group.verdict != NOT_ASSESSED)


def summarize(report: Report, trend: Trend | None = None, shell: Shell | None = None) -> Summary:
    """What the page, the terminal, the Markdown and the workbook all say first."""
    words, warnings = Wording(report), cautions(report)
    to_resolve = any(warning != NAMES_LEAK for warning in warnings)
    changed = news(report, words, trend)
    new = {each.group for each in changed if each.new_disparity}
    groups = [
        replace(each, is_new=group in new, command=each.step.typed(report, shell or Shell()))
        for group in report.compared
        for each in [summarize_group(report, words, group, trend, to_resolve)]
    ]
    order = list(STATES)
    groups.sort(key=lambda group: (not group.lines, order.index(group.verdict)))
    but = ", but read the cautions" * bool(warnings)
    if report.losses and report.losses.flagged:
        but = ", but losses do not bear out every factor"
    if flagged_officers(report):
        but = f", but some {words.officers()} stand out"
    headline, qualifier = _headline(groups, words, but)
    markets = report.redlining.verdict if report.redlining else None
    of_groups = worst(group.verdict for group in groups if group.verdict != NOT_ASSESSED)
    headline, qualifier = with_redlining(headline, qualifier, of_groups, markets)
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
        redlining=markets,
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
        key = position if group.lines else (group.meaning, group.cause, group.step)
        earlier = merged.get(key, replace(group, keys=[], names=[]))
        merged[key] = replace(
            group, keys=earlier.keys + group.keys, names=earlier.names + group.names
        )
    return list(merged.values())


LARGE_ODDS_RATIO = 2.0
"""A judgement: twice the odds of a denial deserves a word, however rare denials are."""
LARGE_STANDARDIZED_GAP = 0.5
"""In standard deviations: what Cohen's rule of thumb calls a medium effect."""

NAMES_LEAK = (
    "Here names predict the outcome beyond the group, so a single figure may be off either way. "
    "Rely on the ranges, which allow for this. A confidence interval allows for chance alone."
)


def cautions(report: Report) -> list[str]:
    """Whatever could change a verdict, the weightiest first and without repeats."""
    failed = [c for c in report.checks if not c.passed and declared(c.name).effect != "news"]
    sentences: list[str | None] = [
        f"{_told(check)} {until_mended(check)}" for check in failed if check.bears_on_verdicts
    ]
    sentences += [lacking(report), _set_aside(report)]
    sentences += [_caution(report, check) for check in failed if not check.bears_on_verdicts]
    sentences += [NAMES_LEAK * report.names_leak]
    sentences += [_large_yet_within_limits(report, group) for group in report.compared]
    if report.settings.model.rule == "paper":
        sentences.append(
            "The model was trained by a rule that is known to erase gaps, kept for comparison."
        )
    return list(dict.fromkeys(filter(None, sentences)))


def until_mended(check: Check) -> str:
    """What a failed check that bears on verdicts does to them."""
    if declared(check.name).effect == "no_verdict":
        return "Until that is mended no verdict is given, either way."
    return "Until that is mended nothing here is cleared, though a disparity stands."


def _told(check: Check) -> str:
    entry = declared(check.name)
    return entry.caution or sentence(check.message or f"this check did not pass: {entry.claim}")


def _set_aside(report: Report) -> str | None:
    groups, words = report.set_aside.groups if report.set_aside else [], Wording(report)
    leaning = [
        f"{percent(each.share)} of the {words.group(each.group)} group"
        for each in groups
        if each.leans
    ]
    if not leaning:
        return None
    usual = next((g.share for g in groups if g.group == report.settings.reference_group), None)
    return (
        f"The outcome is blank or unusable for {listed(leaning)}, against {percent(usual)} of the "
        f"{words.reference} group. That can hide a gap, so the ranges allow for the worst case."
    )


def _caution(report: Report, check: Check) -> str | None:
    if check.name == "name_independence":
        return _on_names(report, check)
    if check.name == "set_aside_balance" and report.set_aside:
        return _set_aside(report)
    of_the_proxy = report.calibration and check in report.calibration.checks
    if of_the_proxy and report.membership == "reported":
        return None
    return _told(check)


def _on_names(report: Report, check: Check) -> str | None:
    if report.membership != "proxied":
        return None
    if not any(name.startswith("z_") for name in check.figures):
        return (
            "Too few people share a name to test whether names predict the outcome beyond the "
            "group. If they do, the gaps may be off by more than is shown."
        )
    return NAMES_LEAK


def _large_yet_within_limits(report: Report, group: str) -> str | None:
    """Loose limits can pass a gap that is large on another scale, which a reader should know."""
    verdicts = {f.measure: f.verdict for f in report.findings if f.group == group}
    if verdicts.get("raw_gap") != "no_material_disparity" or "disparity" in verdicts.values():
        return None
    words = Wording(report)
    name, sign = words.group(group), words.against
    odds = report.headline("denial_odds_ratio", group)
    if odds and odds.range_low is not None and odds.range_low > LARGE_ODDS_RATIO:
        size = f"has {odds.estimate:.1f} times the odds of the bad outcome"
    elif (gap := report.headline("standardized_mean_difference", group)) and (
        min(sign * (gap.range_low or 0), sign * (gap.range_high or 0)) > LARGE_STANDARDIZED_GAP
    ):
        size = "has a gap that is large beside how little the outcome varies"
    else:
        return None
    return f"The {name} group {size}, yet no limit is passed. The limits may be too loose here."
