"""The findings in plain words: what was found, how large, how sure, and what to do next."""

from dataclasses import dataclass, replace

from fairness_core.report.cautions import cautions
from fairness_core.report.model import Report
from fairness_core.report.wording import (
    GAPS,
    VERDICTS,
    Wording,
    listed,
    roughly,
)
from fairness_core.results import Finding

MAX_NAMED = 3
"""A sentence names this many things, and counts the rest."""

QUESTIONS = {
    "raw_gap": "Overall",
    "adjusted_gap": "Like for like",
    "impact_ratio": "Good outcomes",
    "pe_gap": "Against results",
}
"""The judged measures, as the summary calls them."""

DISCLAIMER = (
    "The limits are this audit’s own settings. Nothing here is a statement of legal compliance, "
    "or about any one person."
)


@dataclass(frozen=True)
class Line:
    """One comparison of a group with the reference."""

    measure: str
    question: str
    verdict: str
    size: str | None
    doubt: str | None
    reason: str
    """Why it is inconclusive, if it is."""

    @property
    def statement(self) -> str:
        if self.size and self.doubt:
            return f"{self.size}; could be {self.doubt}"
        return self.size or self.reason


@dataclass(frozen=True)
class GroupSummary:
    """One group, or several that could not be measured for the same reason."""

    names: list[str]
    verdict: str
    """The worst of its verdicts, in the whole or in a segment."""
    status: str
    lines: list[Line]
    """Empty if nothing could be measured."""
    meaning: str
    action: str


@dataclass(frozen=True)
class Summary:
    headline: str
    qualifier: str
    """What the headline must not be read without."""
    scope: str
    cautions: list[str]
    groups: list[GroupSummary]
    terms: dict[str, str]

    @property
    def verdict(self) -> str:
        """The worst of all."""
        verdicts = (group.verdict for group in self.groups)
        return min(verdicts, key=list(VERDICTS).index, default="inconclusive")


def summarize(report: Report) -> Summary:
    """What the first screen of the page, the terminal and the Markdown all say."""
    words = Wording(report)
    warnings = cautions(report)
    groups = [_group(report, words, group, bool(warnings)) for group in report.compared]
    groups.sort(key=lambda group: (not group.lines, list(VERDICTS).index(group.verdict)))
    headline, qualifier = _headline(groups, words, bool(warnings))
    scope = _scope(report, words)
    return Summary(headline, qualifier, scope, warnings, _merged(groups), _terms(report, words))


def questions(report: Report) -> list[str]:
    """The judged measures that this audit's settings ask for. A disparity is never left out."""
    columns, decided = report.settings.columns, report.settings.outcome.has_decision
    asked = {
        "raw_gap": True,
        "adjusted_gap": bool(columns.features),
        "impact_ratio": decided,
        "pe_gap": decided and bool(columns.truth),
    }
    # Without features the adjusted gap repeats the raw gap, unless their verdicts differ.
    raw = {f.group for f in report.findings if (f.measure, f.verdict) == ("raw_gap", "disparity")}
    for finding in report.findings:
        repeats = finding.measure == "adjusted_gap" and finding.group in raw
        if finding.verdict == "disparity" and not repeats:
            asked[finding.measure] = True
    return [measure for measure, wanted in asked.items() if wanted]


def _some(items: list[str]) -> str:
    rest = len(items) - MAX_NAMED
    return listed([*items[:MAX_NAMED], f"{rest} more"] if rest > 1 else items)


def _headline(groups: list[GroupSummary], words: Wording, warned: bool) -> tuple[str, str]:
    found, unsettled, clear = (
        [group.names[0] for group in groups if group.verdict == verdict] for verdict in VERDICTS
    )
    if found:
        count = f"{len(unsettled)} other group{'s' * (len(unsettled) > 1)}"
        open_ones = f"Not settled for {count}, which is not an all-clear." * bool(unsettled)
        return f"Disparity found for the {_some(found)} group{'s' * (len(found) > 1)}", open_ones
    if unsettled:
        count = f"{len(unsettled)} of {len(groups)} groups" if clear else "every group"
        extent = count if len(groups) > 1 else f"the {unsettled[0]} group"
        return f"Inconclusive for {extent}", "Not an all-clear: a disparity is not ruled out."
    if not clear:
        return "Inconclusive", f"There is no group to compare with {words.reference}."
    if warned:
        return "No material disparity found, but read the cautions", ""
    return "No material disparity found", ""


def _scope(report: Report, words: Wording) -> str:
    columns, outcome = report.settings.columns, report.settings.outcome
    source = "the probabilities supplied" if columns.probabilities else "names"
    how = {
        "reported": "Groups are as reported in the records",
        "assisted": f"Groups are estimated from {source}, corrected by "
        f"{report.records.reported:,} reported ones",
        "proxied": f"Groups are estimated from {source}",
    }[report.membership]
    left_out = f" ({report.rows.set_aside:,} more were unusable)" * bool(report.rows.set_aside)
    return (
        f"{report.rows.audited:,} records{left_out}. Each group is compared with the "
        f"{words.reference} group on the {words.outcome}; "
        f"{'higher' if outcome.favourable == 'high' else 'lower'} is better for the person. {how}."
    )


def _line(report: Report, words: Wording, measure: str, group: str) -> Line:
    estimate, finding = report.headline(measure, group), report.finding(measure, group)
    size = doubt = None
    if estimate and estimate.estimate is not None:
        size = words.size(measure, estimate.estimate)
        if finding and finding.low is not None and finding.high is not None:
            doubt = words.doubt(measure, finding.low, finding.high)
    reason = (finding and finding.reason) or (estimate and estimate.reason) or "Not computed."
    question = QUESTIONS.get(measure) or words.measure(measure)
    verdict = finding.verdict if finding else "inconclusive"
    return Line(measure, question, verdict, size, doubt, words.reason(reason, group))


def _group(report: Report, words: Wording, group: str, warned: bool) -> GroupSummary:
    names = [words.group(group)]
    lines = [_line(report, words, measure, group) for measure in questions(report)]
    verdicts = {line.measure: line.verdict for line in lines}
    segments = _hidden_in_segments(report, group, verdicts)
    if "disparity" in verdicts.values():
        meaning, action = _disparity(report, words, group, verdicts)
        if segments:
            meaning += f" There is a further disparity where {_some(segments)}."
        return GroupSummary(names, "disparity", "Disparity found", lines, meaning, action)
    if segments:
        meaning = f"The whole shows no disparity, but there is one where {_some(segments)}."
        action = "Review those records by themselves; see “Segments”."
        return GroupSummary(names, "disparity", "Disparity in a segment", lines, meaning, action)
    if not any(line.size for line in lines):
        meaning = f"Could not be measured, so a disparity is not ruled out. {lines[0].reason}"
        action = _remedy(report, group, lines[0])
        return GroupSummary(names, "inconclusive", "Inconclusive", [], meaning, action)
    reverse = _reverse(report, words, group)
    if unsettled := [line for line in lines if line.verdict == "inconclusive"]:
        main = min(unsettled, key=lambda line: line.measure != "adjusted_gap")
        meaning = f"Not an all-clear. {main.reason}{reverse}"
        status = "Partly inconclusive" if len(unsettled) < len(lines) else "Inconclusive"
        action = _remedy(report, group, main)
        return GroupSummary(names, "inconclusive", status, lines, meaning, action)
    meaning = f"A gap past the limits, against this group, is ruled out for this period.{reverse}"
    action = "Resolve the cautions before relying on this." if warned else "Keep monitoring."
    if reverse:
        action = f"Audit again with {names[0]} as the reference group."
    verdict = "no_material_disparity"
    return GroupSummary(names, verdict, VERDICTS[verdict], lines, meaning, action)


def _hidden_in_segments(report: Report, group: str, verdicts: dict[str, str]) -> list[str]:
    """The segments with a disparity of a kind that the whole does not show."""
    return [
        f"{segment.column} is {segment.value}"
        for segment in report.segments
        if any(
            (f.group, f.verdict) == (group, "disparity")
            and verdicts.get(f.measure, verdicts["raw_gap"]) != "disparity"
            for f in segment.findings
        )
    ]


def _disparity(
    report: Report, words: Wording, group: str, verdicts: dict[str, str]
) -> tuple[str, str]:
    """The meaning of the gravest of a group's disparities, and what it calls for."""
    worse = f"Fares worse than the {words.reference} group"
    raw, adjusted = verdicts["raw_gap"], verdicts.get("adjusted_gap")
    if adjusted == "disparity":
        return (
            f"{worse}, even with the same listed factors.",
            f"Find what else sets “{report.settings.outcome.column}”, and take this to counsel.",
        )
    if raw == "disparity" and adjusted is None:
        return (
            f"{worse}. No factors were listed that might explain it.",
            "List the legitimate factors and audit again; take this to counsel.",
        )
    if raw == "disparity":
        feature = _main_driver(report, group)
        driver = f"“{feature}”" if feature else "each listed factor"
        explained = adjusted == "no_material_disparity"
        return (
            f"{worse} overall. "
            + (
                "The listed factors bring the gap within the limit."
                if explained
                else "Whether the listed factors explain it is not settled."
            ),
            f"Check that {driver} is justified, and not a stand-in for the group.",
        )
    if verdicts.get("impact_ratio") == "disparity":
        return (
            f"Gets the good outcome markedly less often than the {words.reference} group.",
            "Review the cut-off, and look for a rule with less unequal effect.",
        )
    return (
        f"Decided more harshly than real results warrant, beside the {words.reference} group.",
        "Review how well the rule predicts for this group.",
    )


def _main_driver(report: Report, group: str) -> str | None:
    """The feature that surely works most against the group."""
    sign = 1 if report.settings.outcome.favourable == "low" else -1
    parts = [
        part
        for part in report.drivers.parts
        if part.group == group and part.feature and min(sign * part.low, sign * part.high) > 0
    ]
    return max(parts, key=lambda part: sign * part.estimate).feature if parts else None


def _reverse(report: Report, words: Wording, group: str) -> str:
    """Verdicts look one way only, so a clear gap the other way needs saying."""
    sign = 1 if report.settings.outcome.favourable == "high" else -1
    measure = "adjusted_gap" if report.settings.columns.features else "raw_gap"
    match report.finding(measure, group):
        case Finding(low=float(low), high=float(high), threshold=float(threshold)):
            if min(sign * low, sign * high) > 0 and abs(low + high) / 2 > abs(threshold):
                return f" The gap runs the other way: the {words.reference} group fares worse."
    return ""


def _remedy(report: Report, group: str, line: Line) -> str:
    finding = report.finding(line.measure, group)
    needed = {
        "more records": finding and finding.records_needed,
        "records with a reported group": finding and finding.reported_needed,
    }
    if options := [f"{roughly(count)} {what}" for what, count in needed.items() if count]:
        return f"To settle “{line.question}”, gather about {listed(options, 'or')}."
    if line.measure == "pe_gap" and report.records.with_truth < report.rows.audited:
        return f"Audit again once “{report.settings.columns.truth}” is known."
    if line.size:
        return "Resolve that, and audit again."
    if report.membership == "reported":
        return "Audit a longer period, to have more records."
    return "Ask people to report their group, and audit again."


def _merged(groups: list[GroupSummary]) -> list[GroupSummary]:
    merged: dict[object, GroupSummary] = {}
    for position, group in enumerate(groups):
        key = position if group.lines else (group.meaning, group.action)
        earlier = merged[key].names if key in merged else []
        merged[key] = replace(group, names=earlier + group.names)
    return list(merged.values())


def _terms(report: Report, words: Wording) -> dict[str, str]:
    """Every term that the summary uses, with the limit past which it is a disparity."""
    settings, policy = report.settings, report.settings.policy
    limits = (f.threshold for f in report.findings if f.measure in GAPS and f.threshold is not None)
    gap = next((f"; limit {words.amount('raw_gap', limit)}" for limit in limits), "")
    points = ", in percentage points" * words.in_percent("raw_gap")
    estimated = " (estimated)" * (report.true_rates.basis == "estimated")
    meanings = {
        "raw_gap": f"the difference in {words.outcome}{points}{gap}.",
        "adjusted_gap": "the same, between people alike in the listed factors "
        f"({_some(list(settings.columns.features)) or 'none'}).",
        "impact_ratio": f"how often {words.favourable_decision}; limit "
        f"{100 * policy.min_impact_ratio:g}% as often.",
        "pe_gap": f"decisions beside what “{settings.columns.truth}”{estimated} would warrant; "
        f"limit {100 * policy.pe_tolerance:g} points harsher.",
    }
    errors = "chance" if report.membership != "proxied" else "chance and for estimating the groups"
    return {QUESTIONS[m]: meanings[m] for m in questions(report) if m in meanings} | {
        "Could be": f"the range after allowing for {errors}.",
        "Disparity": "a gap against the group that is both clear and material.",
        "Material": "past the limit that is set for this audit.",
        "Inconclusive": "the records cannot tell. It is never an all-clear.",
        "Reported group": "one that is known for the person, and not estimated.",
    }
