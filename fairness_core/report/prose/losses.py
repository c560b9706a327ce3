"""What losses say of a premium: whether they justify a gap, and which factors they do not bear."""

from fairness_core.loss_results import FactorTest
from fairness_core.report.model import Report
from fairness_core.report.prose.text import percent, quoted, roughly, some
from fairness_core.report.prose.wording import LOSS_GAP, Wording
from fairness_core.results import Finding

FACTOR_STATES = {
    "proxy": ("disparity", "Proxy for the group"),
    "unsupported": ("disparity", "Not borne out by losses"),
    "unproven": ("inconclusive", "Too few claims to tell"),
    "predictive": ("no_material_disparity", "Predicts losses"),
    "not_priced": ("not_assessed", "Not in the premium"),
}
"""From worst to best: the verdict whose shape and colour each status takes, and its words."""


def factor_test(report: Report, feature: str) -> FactorTest | None:
    factors = report.losses.factors if report.losses else []
    return next((each for each in factors if each.feature == feature), None)


def per_dollar(report: Report, group: str) -> float | None:
    """How much more premium the group pays for the same losses than the reference, as a share."""
    rows = (report.headline("loss_ratio", g) for g in (group, report.settings.reference_group))
    own, usual = (row.estimate if row else None for row in rows)
    return usual / own - 1 if own and usual else None


def justification(report: Report, words: Wording, group: str) -> tuple[str, bool]:
    """Whether losses justify a higher premium, as a sentence; and whether that says anything."""
    finding, cost = report.finding(LOSS_GAP, group), report.headline("pure_premium_gap", group)
    if not (finding and cost and finding.threshold is not None and cost.estimate is not None):
        return "", False
    if finding.verdict == "disparity":
        more = percent(per_dollar(report, group), 0)
        return f"Losses do not justify it: the group pays {more} more for the same losses.", True
    losses = f"its average loss is {words.size(cost.measure, cost.estimate)}"
    but = _not_excused(report, group)
    if finding.verdict == "no_material_disparity":
        return f"Losses justify it: {losses}, and its loss ratio is within the limit.{but}", True
    if (cost.range_low or 0) > 0:
        unsettled = "though its loss ratio is unsettled"
        return f"Losses justify some or all of it: {losses}, {unsettled}.{but}", True
    return "Whether losses justify it is not settled.", False


def _not_excused(report: Report, group: str) -> str:
    """Higher losses are no licence to rate on the group, directly or by a proxy."""
    adjusted = report.finding("adjusted_gap", group)
    if report.settings.columns.features and adjusted and adjusted.verdict == "disparity":
        return " But that excuses no gap between people with the same listed factors."
    flagged = [
        quoted(each.feature)
        for each in (report.losses.flagged if report.losses else [])
        if each.tracks == group and (each.separation or 0) > 0
    ]
    comes = f" But some of it comes through {some(flagged)}, which losses within groups"
    return f"{comes} do not bear out." if flagged else ""


def overcharge(report: Report, words: Wording, group: str) -> str:
    """Why a loss ratio is low, where the premium shows no disparity by itself."""
    cost, price = (report.headline(m, group) for m in ("pure_premium_gap", "raw_gap"))
    if not (cost and price) or cost.estimate is None or price.estimate is None:
        return ""
    return (
        f"Its average loss is {words.size(cost.measure, cost.estimate)} and its premium "
        f"{words.size('raw_gap', price.estimate)}, so it pays "
        f"{percent(per_dollar(report, group), 0)} more for the same losses."
    )


def exposure_told(report: Report, exposure: float) -> str:
    """An amount of exposure in the audit's terms: "2,600,000 in “car_years”"."""
    column = report.settings.outcome.per or report.settings.columns.weight
    unit = f" in {quoted(column)}" * ("expo" not in column.lower()) if column else " records"
    return f"{roughly(exposure):,}{unit}"


def more_exposure(report: Report, finding: Finding) -> str:
    """The step where claims are too noisy."""
    known = " with reported groups" * (report.membership != "reported")
    cap = ", or cap large losses with `outcome.loss_cap`" * (not report.settings.outcome.loss_cap)
    needed = exposure_told(report, finding.exposure_needed or 0)
    return f"Audit an exposure of about {needed}{known}{cap}."


def flagged_factors(report: Report, words: Wording) -> str | None:
    """The factors that losses do not bear out, for the first screen."""
    flagged, sentences = report.losses.flagged if report.losses else [], []
    if proxies := [quoted(each.feature) for each in flagged if each.status == "proxy"]:
        one = len(proxies) == 1
        sentences.append(
            f"{some(proxies)} act{'s as a proxy' if one else ' as proxies'}: most of what "
            f"{'it says' if one else 'they say'} about losses goes once the group is known."
        )
    sentences += [
        f"{quoted(each.feature)} tracks the {words.group(each.tracks)} group, and losses do not "
        "bear out what is charged for it."
        for each in flagged
        if each.status == "unsupported"
    ]
    return " ".join(sentences) or None
