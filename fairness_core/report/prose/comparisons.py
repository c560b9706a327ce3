"""Each comparison of one group with the reference, in words: how large, how sure, and why open."""

from dataclasses import dataclass

from fairness_core.monitoring.shift_and_trend_results import Pooled, Trend
from fairness_core.report.model import Report
from fairness_core.report.prose.text import fixed
from fairness_core.report.prose.wording import VERDICTS, Wording

MENDABLE = {
    "failed_check": "Mend what the caution at the top names, and audit again.",
    "unsound_records": "Mend what the caution at the top names, and audit again.",
    "doubtful_values": "Mend what the caution at the top names, and audit again.",
    "set_aside_lean": "Recover the outcomes that are blank or unusable, and audit again.",
    "blank_outcomes": "Recover the outcomes that are blank or unusable. If a blank means that no "
    'decision was made, set `outcome.blank = "undecided"`.',
    "unvouched_probabilities": "Audit from the names. If you vouch for the probabilities, say "
    "what they were made from in `proxy.made_from`.",
    "place_in_probabilities": "Name the ZIP code or tract that the probabilities used, as "
    "`columns.zip` or `columns.tract`, and say what they were made from in `proxy.made_from`.",
    "names_contradicted": "Record people’s groups, or ask a sample for theirs, and audit again.",
    "reporters_contradicted": "Check how groups are recorded, and whose are missing.",
    "quantile_gap": "Find out why that part of the group fares worse. “Quantiles” has the figures.",
    "target_leakage": "Take the factor named in the caution out of the features, and audit again.",
    "no_limit": "Decide the smallest gap that matters, set it as `outcome.limit`, and audit again.",
    "scarce_name": "Supply the missing names, or reported groups, and audit again.",
    "own_mix": "Audit from the names, in place of the supplied probabilities.",
}
"""Reasons for `inconclusive` that more records cannot remove, each with what does."""


@dataclass(frozen=True)
class Line:
    """One comparison of a group with the reference."""

    measure: str
    question: str
    verdict: str
    size: str | None
    baseline: str
    """What completes `size` and `doubt`: "than the White average of $1,078"."""
    doubt: str | None
    """The range behind the verdict."""
    reason: str
    """Why it is inconclusive, if it is."""
    code: str | None = None
    """That reason's code."""
    range_first: bool = False
    """Whether the single figure deserves less trust than its range."""
    pooled: Pooled | None = None
    """This period and those before it together, if that settles what this one leaves open."""
    to_ask: int | None = None
    """How many people's reported groups would settle it, if the period has that many to ask."""

    @property
    def lead(self) -> str | None:
        """The figure to quote."""
        return self.doubt if self.range_first and self.doubt else self.size

    @property
    def phrase(self) -> str:
        """The same, after a verb."""
        return f"anywhere from {self.doubt}" if self.lead == self.doubt else f"{self.lead}"

    @property
    def aside(self) -> str:
        """The other one of the figure and its range."""
        if not (self.size and self.doubt):
            return ""
        return f"best single figure {self.size}" if self.range_first else f"could be {self.doubt}"

    @property
    def statement(self) -> str:
        if not self.lead:
            return self.reason
        return "; ".join(filter(None, (f"{self.lead} {self.baseline}", self.aside)))

    @property
    def outlook(self) -> str:
        """What has settled an inconclusive line, or would."""
        if not self.pooled:
            return f"Asking about {self.to_ask:,} people may settle it" if self.to_ask else ""
        verdict = VERDICTS[self.pooled.finding.verdict].lower()
        return f"Over {len(self.pooled.periods)} periods together: {verdict}"

    @property
    def is_open(self) -> bool:
        return self.verdict == "inconclusive" and not self.pooled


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


def compare(report: Report, words: Wording, group: str, trend: Trend | None) -> dict[str, Line]:
    """The group's lines, by measure."""
    return {measure: _line(report, words, measure, group, trend) for measure in questions(report)}


def _line(report: Report, words: Wording, measure: str, group: str, trend: Trend | None) -> Line:
    estimate, finding = report.headline(measure, group), report.finding(measure, group)
    size = doubt = None
    baseline = words.baseline(measure, group)
    if estimate and estimate.estimate is not None:
        size = words.size(measure, estimate.estimate, relative=True)
        if finding and finding.low is not None and finding.high is not None:
            doubt = words.doubt(measure, finding.low, finding.high)
    if measure == "pe_gap" and (ratios := _two_ratios(report, words, group)):
        size, baseline = ratios
    explained = finding if finding and finding.reason else estimate
    verdict = finding.verdict if finding else "inconclusive"
    needed = finding and (finding.people_to_ask or finding.reported_needed)
    unasked = report.rows.audited - report.records.reported
    surveyed = report.question.attribute == "race"
    code = explained.why.code if explained and explained.why else None
    pooled = _settled(report, measure, group, trend) if verdict == "inconclusive" else None
    return Line(
        measure=measure,
        question=words.measure(measure),
        verdict=verdict,
        size=size,
        baseline=baseline,
        doubt=doubt,
        reason=words.reason(explained, group) if explained else "Not computed.",
        code=code,
        range_first=report.names_leak and measure != "pe_gap",
        pooled=pooled,
        to_ask=needed if needed and needed <= unasked and surveyed else None,
    )


def _settled(report: Report, measure: str, group: str, trend: Trend | None) -> Pooled | None:
    """A pool speaks for this period only if the period is in it."""
    for pooled in trend.pooled if trend else []:
        finding = pooled.finding
        about = (finding.measure, finding.group) == (measure, group)
        if about and report.period in pooled.periods and finding.verdict != "inconclusive":
            return pooled
    return None


def _two_ratios(report: Report, words: Wording, group: str) -> tuple[str, str] | None:
    """The proportional equality gap as the two ratios behind it, which are easier to grasp."""
    settings = report.settings
    rows = (
        report.headline("pe_gap", group),
        report.headline("prevalence", group),
        report.headline("prevalence", settings.reference_group),
    )
    gap, own, reference = (row.estimate if row else None for row in rows)
    if gap is None or own is None or reference is None:
        return None
    if settings.outcome.predicts == 0:
        own, reference = 1 - own, 1 - reference
    if reference <= 0:
        return None
    # Rounded first, so that the two figures differ by exactly the gap that is shown.
    warranted = round(own / reference, 2)
    decided = max(warranted + round(gap, 2), 0)
    kind = "bad" if words.against > 0 else "good"
    return (
        f"{kind} outcomes {fixed(decided, 2)} times as often",
        f"as for the {words.reference} group, where the {words.truth_rate} warrants "
        f"{fixed(warranted, 2)} times: {words.size('pe_gap', gap)}",
    )
