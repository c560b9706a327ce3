"""Missing outcomes: a test of missingness by group, and worst-case (Manski) bounds for it."""

import math
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from fairness_core.checks import at_most
from fairness_core.data.columns import OUTCOME, REPORTED_GROUP
from fairness_core.data.sample import Sample
from fairness_core.evidence import Blanks, Evidence, Measured, Span
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.ranges import critical_value
from fairness_core.membership.weights import weight_sums
from fairness_core.results import Check, Estimate, SetAside, SetAsideShare
from fairness_core.spec import AuditSpec

LEVEL = 0.01
"""Of the test, over all groups. A judgement: blanks at random then seldom earn a caution."""
EXTREMES = (0.001, 0.999)
"""The worst case gives a blank these quantiles, so that one mistyped value cannot set it."""

M = TypeVar("M", bound=Measured)


def compare_set_aside(sample: Sample, assessor: Assessor) -> SetAside | None:
    """Each group's share of blank outcomes, if any, with a z-test against the reference's."""
    membership, reference = assessor.membership, assessor.reference
    if sample.set_aside is None:
        return None
    # The AIPW weights read the outcome, which these rows lack. They may lack a report too.
    by_name = membership.kind == "assisted" or (
        membership.kind == "reported"
        and membership.names
        and sample.set_aside.counts(REPORTED_GROUP).sum() < sample.set_aside.rows
    )
    weights = membership.names if by_name else membership.headline
    if weights is None or reference not in weights.groups:
        return None
    blank = Sample(sample.set_aside, sample.spec)
    sums = blank.defer(partial(weight_sums, weights.of), weights.columns)()
    if not sums["total"]:
        return None
    odds, usual = sums["counts"] / weights.divisor, sums["total"] / sample.rows
    # Under the null the blanks are like any rows, however few of them a group happens to have.
    scatters = sums["scatter"].matrix[:-1, :-1], usual * (1 + usual) * weights.gram
    contrasts = np.diag(1 / weights.divisor)
    contrasts -= contrasts[weights.groups.index(reference)]
    errors = np.sqrt(np.maximum(*(((contrasts @ s) * contrasts).sum(axis=1) for s in scatters)))
    # Less one record: a correction for continuity, since the counts can be very small.
    excess = np.abs(contrasts @ sums["counts"]) - np.abs(contrasts).max(axis=1)
    leans = excess > critical_value(len(odds) - 1, LEVEL) * errors
    scores = contrasts @ sums["counts"] / np.maximum(errors, 1e-300)
    shares = np.maximum(odds, 0) / (1 + np.maximum(odds, 0))
    binary = sample.spec.outcome.kind == "binary"
    lowest, highest = (0, 1) if binary else sample.pilot[OUTCOME].quantile(EXTREMES)
    groups = [
        SetAsideShare(group=group, share=share, z=z, leans=bool(lean))
        for group, share, z, lean in zip(weights.groups, shares, scores, leans, strict=True)
        if not membership.withheld(group, reference)
    ]
    return SetAside(groups=groups, lowest=lowest, highest=highest)


def allow_for_blanks(
    measured: M,
    found: SetAside | None,
    spec: AuditSpec,
    slack: Callable[..., dict[str, Span]] | None = None,
) -> M:
    """`measured`, with the worst case of the blanks in its evidence, and in the rows' ranges.

    `slack` takes the place of `_slack`, for measures that it does not know.
    """
    if found is None:
        return measured
    figures = {(e.measure, e.group): e.estimate for e in measured.estimates if e.headline}
    blanks, critical = {}, critical_value(len(found.groups) - 1, LEVEL)
    for each in found.groups:
        # The test of one period has a correction for continuity, which a z-score lacks.
        size = abs(each.z) / critical if each.leans else min(abs(each.z) / critical, 1)
        imbalance = math.copysign(max(size, 1 + 1e-9) if each.leans else size, each.z)
        for measure, (down, up) in (slack or _slack)(each.group, figures, found, spec).items():
            blanks[measure, each.group] = Blanks(max(down, 0), max(up, 0), imbalance)

    def widened(row: Estimate) -> Estimate:
        own = blanks.get((row.measure, row.group)) if row.headline else None
        if not own or abs(own.imbalance) <= 1 or row.range_low is None or row.range_high is None:
            return row
        low = max(row.range_low - own.down, 0.0 if row.measure == "impact_ratio" else -math.inf)
        return row.model_copy(update={"range_low": low, "range_high": row.range_high + own.up})

    def with_blanks(evidence: Evidence) -> Evidence:
        own = {"blanks": blanks.get((evidence.measure, evidence.group))}
        figure = evidence.figure and evidence.figure.model_copy(update=own)
        return evidence.model_copy(update={"figure": figure})

    estimates, evidence = map(widened, measured.estimates), map(with_blanks, measured.evidence)
    return measured.model_copy(update={"estimates": list(estimates), "evidence": list(evidence)})


def _slack(
    group: str, figures: dict[tuple[str, str], float | None], found: SetAside, spec: AuditSpec
) -> dict[str, Span]:
    """By measure, how far down and up the blank outcomes could move it.

    These are Manski's bounds: one side's blanks are all as low as can be, and the other's as high.
    """
    shares, pair = {each.group: each.share for each in found.groups}, (group, spec.reference_group)

    def level(measure: str, of: str, ends: Span = (0, 1), flipped: bool = False) -> list[float]:
        """The group's figure, and its lowest and highest with the blanks counted."""
        known = figures.get((measure, of)) or 0.0
        known = 1 - known if flipped else known
        return [known, *(known + shares[of] * (end - known) for end in ends)]

    def ratio(measure: str, flipped: bool = False) -> Span:
        own, other = (level(measure, each, flipped=flipped) for each in pair)
        value, low, high = (own[i] / max(other[j], 1e-9) for i, j in ((0, 0), (1, 2), (2, 1)))
        return value - low, high - value

    own, other = (level("mean", each, (found.lowest, found.highest)) for each in pair)
    decided = ratio("favourable_rate", flipped=spec.outcome.favourable == "low")
    warranted = ratio("prevalence", flipped=spec.outcome.predicts == 0)
    raw = _difference(own, other)
    # The features may have predicted either extreme for these rows, so all the width is open.
    width = sum(shares[each] for each in pair) * (found.highest - found.lowest)
    # The blank rows are taken to have the losses of the rest, and either extreme premium.
    costs = [figures.get(("pure_premium", each)) or 0.0 for each in pair]
    premiums = (level("earned_premium", each, (found.highest, found.lowest)) for each in pair)
    loss_ratios = (
        [cost / max(premium, 1e-9) for premium in ends]
        for cost, ends in zip(costs, premiums, strict=True)
    )
    return {
        "loss_ratio_gap": _difference(*loss_ratios),
        "raw_gap": raw,
        "adjusted_gap": (width, width) if spec.columns.features else raw,
        "adverse_rate_gap": _difference(*(level("favourable_rate", g, flipped=True) for g in pair)),
        "impact_ratio": ratio("favourable_rate"),
        "pe_gap": (decided[0] + warranted[1], decided[1] + warranted[0]),
    }


def _difference(own: list[float], other: list[float]) -> Span:
    """How far down and up a gap could move, from each side's figure, lowest and highest."""
    return own[0] - own[1] + other[2] - other[0], own[2] - own[0] + other[0] - other[1]


def check_set_aside(found: SetAside, reference: str) -> Check:
    shares = {each.group: each.share for each in found.groups}
    leaning = [f"{shares[each.group]:.1%} for {each.group}" for each in found.groups if each.leans]
    details = {"usual": shares[reference], "reference": reference, "shares": " and ".join(leaning)}
    return at_most("set_aside_balance", len(leaning), 0, **details)
