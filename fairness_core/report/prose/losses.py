"""What losses say of a premium: whether they justify a gap, and which factors they do not bear."""

from fairness_core.inference.ranges import WIDENINGS
from fairness_core.loss_results import FactorTest
from fairness_core.report.model import Report
from fairness_core.report.prose.text import listed, percent, quoted, roughly, some
from fairness_core.report.prose.wording import LOSS_GAP, Wording
from fairness_core.results import Finding

_NOISE = {"noisy_losses", "too_few_records", "name_effects", "names_differ", *WIDENINGS}
_NOISE -= {"missing_truth", "uneven_blanks", "even_blanks"}
"""The rules that doubt only how precise the losses are. Any other doubts the losses themselves."""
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
    cleared, higher = finding.verdict == "no_material_disparity", (cost.range_low or 0) > 0
    if not cleared and not (higher and set(finding.rules) <= _NOISE):
        return "Whether losses justify it is not settled.", False
    gap = report.headline(LOSS_GAP, group)
    if not higher:
        claim = "Losses are not shown to justify it"
    elif gap and (gap.range_high or 0) >= 0:
        claim = "Losses justify it" if cleared else "Losses justify some or all of it"
    else:
        claim = f"Losses explain about {percent(_explained(report, group), 0)} of it"
    joint = "and" if cleared and higher else "though"
    ratio = f"{joint} its loss ratio is {'within the limit' if cleared else 'unsettled'}"
    losses = f"its average loss is {words.size(cost.measure, cost.estimate)}"
    return f"{claim}: {losses}, {ratio}.{_not_excused(report, group) * higher}", True


def _explained(report: Report, group: str) -> float:
    """The share of the gap in premiums that would be left at the reference's loss ratio."""
    pair = group, report.settings.reference_group
    rows = (report.headline("earned_premium", each) for each in pair)
    own, usual = ((row and row.estimate) or 0.0 for row in rows)
    due = own / (1 + (per_dollar(report, group) or 0))
    return min(max((due - usual) / (own - usual), 0), 1) if own > usual else 0.0


def _not_excused(report: Report, group: str) -> str:
    """Higher losses are no licence to rate on the group, directly or by a proxy."""
    adjusted = report.finding("adjusted_gap", group)
    if report.settings.columns.features and adjusted and adjusted.verdict == "disparity":
        return " But that excuses no gap between people with the same listed factors."
    flagged = [
        quoted(each.feature)
        for each in (report.losses.flagged if report.losses else [])
        if each.tracks.get(group, 0) > 0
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
        f"{quoted(each.feature)} tracks the {listed(words.groups(each.tracks))} "
        f"group{'s' * (len(each.tracks) > 1)}, and losses do not bear out what is charged for it."
        for each in flagged
        if each.status == "unsupported"
    ]
    return " ".join(sentences) or None
