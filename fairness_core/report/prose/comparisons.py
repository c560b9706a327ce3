"""Each comparison of one group with the reference, in words: how large, how sure, and why open."""

from dataclasses import dataclass

from fairness_core.monitoring.shift_and_trend_results import Pooled, Trend
from fairness_core.report.model import Report
from fairness_core.report.prose.text import fixed, p_value
from fairness_core.report.prose.wording import AGAINST_RESULTS, GAPS, VERDICTS, Wording
from fairness_core.results import Estimate, Finding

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
    "quantile_at_jump": "Set `outcome.threshold` inside that jump, to measure it, and audit again.",
    "target_leakage": "If the factor named in the caution follows from the outcome, take it out of "
    "the features; if not, list it in `columns.known_before`. Then audit again.",
    "no_limit": "Decide the smallest gap that matters, set it as `outcome.limit`, and audit again.",
    "scarce_name": "Supply the missing names, or reported groups, and audit again.",
    "own_mix": "Audit from the names, in place of the supplied probabilities.",
    "unfit_losses": "Mend what the caution at the top names, and audit again.",
    "cap_decides": "Review it as a disparity, unless large claims give the group other costs.",
    "large_losses_differ": "Review the large claims, and audit again with a higher cap or none.",
}
"""Reasons for `inconclusive` that more records cannot remove, each with what does."""

MAX_SURVEY, MAX_SURVEYED_SHARE = 5000, 0.5
"""A survey is advised up to this many people, and this share of those without a reported group.
Judgements: ten times the default size, and answers from over half of a book are not to be had."""


@dataclass(frozen=True)
class Chance:
    """What sampling error alone leaves open about a figure."""

    interval: str = ""
    """The 95% confidence interval."""
    p_value: str = ""


@dataclass(frozen=True)
class Context:
    """A figure that gets no verdict."""

    name: str
    size: str
    meaning: str
    """What completes `size`."""
    chance: Chance


@dataclass(frozen=True)
class Line:
    """One comparison of a group with the reference."""

    measure: str
    question: str
    """The measure's standard name."""
    gloss: str
    verdict: str
    size: str | None
    baseline: str
    """What completes `size` and `range`: "than the White average of $1,078"."""
    range: str | None
    """The range behind the verdict."""
    chance: Chance
    reason: str
    """Why it is inconclusive, if it is."""
    code: str | None = None
    """That reason's code."""
    range_first: bool = False
    """Whether the single figure deserves less trust than its range."""
    pooled: Pooled | None = None
    """This period and those before it together, if that settles what this one leaves open."""
    to_ask: int | None = None
    """How many people's reported groups would settle it, if so many can be asked."""

    @property
    def lead(self) -> str | None:
        """The figure to quote."""
        return self.range if self.range_first and self.range else self.size

    @property
    def phrase(self) -> str:
        """The same, after a verb."""
        return f"anywhere from {self.range}" if self.lead == self.range else f"{self.lead}"

    @property
    def aside(self) -> str:
        """The other one of the figure and its range."""
        if not (self.size and self.range):
            return ""
        return f"best single figure {self.size}" if self.range_first else f"range {self.range}"

    @property
    def statement(self) -> str:
        if not self.lead:
            return self.reason
        told = f"{self.lead} {self.baseline}"
        # The baseline of a ratio has an aside of its own.
        aside = (
            f" ({self.aside})"
            if self.measure in (*GAPS, "risk_adjusted_gap")
            else f"; {self.aside}"
        )
        return told + aside * bool(self.aside)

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
        "risk_adjusted_gap": False,  # It stands here, if it has findings.
        "impact_ratio": decided,
        "adverse_rate_gap": any(f.measure == "adverse_rate_gap" for f in report.findings),
        "pe_gap": decided and bool(columns.truth),
        "loss_ratio_gap": report.losses is not None,
    }
    asked |= {f.measure: True for f in report.findings if f.measure in AGAINST_RESULTS}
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
    size = ends = None
    baseline = words.baseline(measure, group)
    if estimate and estimate.estimate is not None:
        size = words.size(measure, estimate.estimate, relative=True)
        if finding and finding.low is not None and finding.high is not None:
            ends = words.range(measure, *_possible(report, measure, finding.low, finding.high))
    if measure == "pe_gap" and (ratios := _two_ratios(report, words, group)):
        size, baseline = ratios
    explained = finding if finding and finding.reason else estimate
    verdict = finding.verdict if finding else "inconclusive"
    code = explained.why.code if explained and explained.why else None
    pooled = _settled(report, measure, group, trend) if verdict == "inconclusive" else None
    # Earlier periods cannot clear one whose own records have a fault.
    if pooled and pooled.finding.verdict != "disparity" and code in MENDABLE:
        pooled = None
    return Line(
        measure=measure,
        question=words.measure(measure),
        gloss=words.gloss(measure),
        verdict=verdict,
        size=size,
        baseline=baseline,
        range=ends,
        chance=_chance(words, estimate),
        reason=words.reason(explained, group) if explained else "Not computed.",
        code=code,
        range_first=report.names_leak and measure != "pe_gap",
        pooled=pooled,
        to_ask=_to_ask(report, finding),
    )


def _possible(report: Report, measure: str, low: float, high: float) -> tuple[float, float]:
    """A raw gap in rates cannot take the group's rate below 0 or above 1."""
    usual = report.headline("mean", report.settings.reference_group)
    if measure != "raw_gap" or report.settings.outcome.kind != "binary" or not usual:
        return low, high
    return max(low, -(usual.range_high or 1)), min(high, 1 - (usual.range_low or 0))


def _chance(words: Wording, row: Estimate | None) -> Chance:
    if not row or row.estimate is None or row.low is None:
        return Chance()
    p = "" if row.p_value is None else p_value(row.p_value)
    return Chance(words.span(row.measure, row.low, row.high), p)


def _to_ask(report: Report, finding: Finding | None) -> int | None:
    """None also once a survey has been answered: a second would need more people than the first."""
    answered = report.settings.columns.asked_probability and report.records.reported
    unasked = report.rows.audited - report.records.reported
    needed = None if answered or not finding else finding.people_to_ask
    return needed if needed and needed <= min(MAX_SURVEY, MAX_SURVEYED_SHARE * unasked) else None


def context(report: Report, words: Wording, group: str) -> list[Context]:
    """The figures that examiners quote beside a group's verdicts, where the report has them."""
    by_weighting = (
        row
        for row in report.estimates
        if (row.measure, row.group, row.estimator) == ("raw_gap", group, "weighting")
        if not row.headline
    )
    kinds = [
        (
            report.headline("denial_odds_ratio", group),
            "Odds ratio",
            f"times the {words.reference} group’s odds of the bad outcome",
        ),
        (
            report.headline("standardized_mean_difference", group),
            "Standardized mean difference",
            "standard deviations",
        ),
        (
            next(by_weighting, None),
            "Raw gap by BISG weighting",
            "by the usual method, which tends to understate a gap",
        ),
    ]
    return [
        Context(name, words.number(row.measure, row.estimate), meaning, _chance(words, row))
        for row, name, meaning in kinds
        if row and row.estimate is not None
    ]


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
