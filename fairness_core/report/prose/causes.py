"""Why a group fares worse: what the listed factors carry, and which may be a proxy for it."""

from dataclasses import dataclass

from fairness_core.loss_results import FLAGGED
from fairness_core.report.model import Report
from fairness_core.report.prose.comparisons import Line
from fairness_core.report.prose.losses import factor_test
from fairness_core.report.prose.text import percent, quoted
from fairness_core.report.prose.wording import Wording
from fairness_core.results import MIN_SEPARATION

MIN_SHARE = 0.1
"""A factor is named as a cause if it carries this share of the gap. A judgement: dropping a
factor that carries less could not change what the reader is told."""


@dataclass(frozen=True)
class Cause:
    """One listed factor that surely carries a sizeable part of a gap against one group."""

    group: str
    feature: str
    amount: float
    share: float
    """Of the raw gap. It passes 1 where other factors work the other way."""
    separation: float | None
    against_losses: str | None = None
    """The status of its test against losses, if it had one."""

    @property
    def may_be_proxy(self) -> bool:
        return self.against_losses in FLAGGED or abs(self.separation or 0) >= MIN_SEPARATION

    @property
    def share_text(self) -> str:
        return (
            "more than the whole gap" if self.share > 1 else f"{percent(self.share, 0)} of the gap"
        )


def causes(report: Report, group: str) -> list[Cause]:
    """Largest first. There are none unless the raw gap is surely against the group."""
    sign, gap = Wording(report).against, report.headline("raw_gap", group)
    if not gap or not gap.estimate or min(sign * (gap.low or 0), sign * (gap.high or 0)) <= 0:
        return []
    found = [
        Cause(
            group,
            part.feature,
            part.estimate,
            part.estimate / gap.estimate,
            part.separation,
            test.status if (test := factor_test(report, part.feature)) else None,
        )
        for part in report.drivers.parts
        if part.group == group and part.feature and min(sign * part.low, sign * part.high) > 0
        if part.estimate / gap.estimate >= MIN_SHARE
    ]
    return sorted(found, key=lambda cause: -cause.share)


def first_to_check(report: Report, group: str) -> Cause | None:
    """Of the possible proxies, the one that carries most; without any, the largest factor.

    One that losses do not bear out comes before them all.
    """
    return min(
        causes(report, group),
        key=lambda cause: (cause.against_losses not in FLAGGED, not cause.may_be_proxy),
        default=None,
    )


def explanation(report: Report, words: Wording, group: str, lines: dict[str, Line]) -> str:
    """One sentence: which factor carries a disparity, and how much remains like for like."""
    adjusted = lines.get("adjusted_gap")
    if not adjusted or not report.settings.columns.features:
        if cause := first_to_check(report, group):  # by the model's own contributions
            amount = words.amount("raw_gap", cause.amount)
            return f"{quoted(cause.feature)} carries {amount} of the raw gap."
        return "No factors were listed that might explain it."
    if not adjusted.lead:
        return f"The adjusted gap could not be measured. {adjusted.reason}"
    overall = lines["raw_gap"].verdict != "no_material_disparity"
    if report.settings.outcome.kind != "binary" and _only_in_rates(lines):
        return (
            "That rate does not allow for the listed factors. Only the average does, and like for "
            f"like it is {adjusted.phrase}."
        )
    remains = {
        "disparity": f"like for like it is still {adjusted.phrase}",
        "inconclusive": f"like for like it is {adjusted.phrase}, which is not settled",
        "no_material_disparity": f"like for like it is {adjusted.phrase}, within the limit",
    }[adjusted.verdict]
    at_risk = lines.get("risk_adjusted_gap")
    if at_risk and at_risk.verdict == "disparity" != adjusted.verdict:
        remains += f", but at equal risk it is {at_risk.phrase}"
    if overall and (cause := first_to_check(report, group)):
        proxy = ", a possible proxy for the group," * cause.may_be_proxy
        amount = words.amount("raw_gap", cause.amount)
        return f"{quoted(cause.feature)}{proxy} carries {amount} of the raw gap; {remains}."
    if adjusted.verdict == "disparity":
        return f"The listed factors do not explain it{f': {remains}' * overall}."
    if overall and adjusted.verdict == "no_material_disparity":
        return f"It comes through the listed factors: {remains}."
    return f"Allowing for the listed factors, {remains}."


def _only_in_rates(lines: dict[str, Line]) -> bool:
    """Whether the disparity is in how often a threshold is passed, and in no gap in amounts."""
    found = {measure for measure, line in lines.items() if line.verdict == "disparity"}
    return bool(found) and found <= {"impact_ratio", "adverse_rate_gap"}
