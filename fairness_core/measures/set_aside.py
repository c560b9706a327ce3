"""Whether the rows that lack a usable outcome belong to one group more than to another."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from statistics import fmean

import numpy as np

from fairness_core.checks import at_most
from fairness_core.data.columns import OUTCOME, REPORTED_GROUP
from fairness_core.data.sample import Sample
from fairness_core.inference.verdicts import Assessor, critical_value
from fairness_core.membership.weights import weight_sums
from fairness_core.results import Check, SetAside, SetAsideShare

LEVEL = 0.01
"""Of the test, over all groups. A judgement: blanks at random then seldom earn a caution."""
EXTREMES = (0.001, 0.999)
"""The worst case gives a blank these quantiles, so that one mistyped value cannot set it."""


def compare_set_aside(sample: Sample, assessor: Assessor) -> SetAside | None:
    """Each group's share of blank outcomes. None if there are none."""
    membership, reference = assessor.membership, assessor.reference
    if sample.set_aside is None:
        return None
    # The assisted weights read the outcome, which these rows lack. They may lack a report too.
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
        if not membership.obstacle(group, reference)
    ]
    return SetAside(groups=groups, lowest=lowest, highest=highest)


def pool_set_aside(periods: Sequence[SetAside]) -> SetAside | None:
    """Blanks that are too few to lean in any one period may in all together: Stouffer's test."""
    by_group = defaultdict(list)
    for each in (each for period in periods for each in period.groups):
        by_group[each.group].append(each)
    if not by_group:
        return None
    groups, critical = [], critical_value(len(by_group) - 1, LEVEL)
    for group, own in by_group.items():
        share, z = fmean(each.share for each in own), sum(each.z for each in own) / len(own) ** 0.5
        groups.append(SetAsideShare(group=group, share=share, z=z, leans=abs(z) > critical))
    lowest, highest = min(p.lowest for p in periods), max(p.highest for p in periods)
    return SetAside(groups=groups, lowest=lowest, highest=highest)


def check_set_aside(found: SetAside, reference: str) -> Check:
    shares = {each.group: each.share for each in found.groups}
    leaning = [f"{shares[each.group]:.1%} for {each.group}" for each in found.groups if each.leans]
    details = {"usual": shares[reference], "reference": reference, "shares": " and ".join(leaning)}
    return at_most("set_aside_balance", len(leaning), 0, **details)
