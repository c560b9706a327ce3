"""Gaps at quantiles, which show a part of a group faring worse where the mean hides it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairness_core.data.columns import OUTCOME
from fairness_core.data.sample import Sample, row_weights
from fairness_core.data.table import Array
from fairness_core.evidence import QUANTILES, Companion, Standard
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.correction import bias_corrected
from fairness_core.inference.means import group_means
from fairness_core.inference.quantity import UNDEFINED, Quantity
from fairness_core.inference.ranges import critical_value
from fairness_core.membership.linear import LinearWeights
from fairness_core.results import Estimate

BANDWIDTH = 0.05
"""The density is taken between the quantiles this far to either side. A judgement: it is about the
standard error of a share in the fewest records that get every quantile."""
JUMP = 2.0
"""A side of Woodruff's interval that is this many times as long as the density implies has crossed
a gap. A judgement: in a smooth distribution the ratio is 1, give or take a fifth."""
MATERIAL_SHARE = 0.05
"""A judgement: the gap in the shares beyond a jump that counts, as for a yes-or-no outcome."""
MIN_BEYOND = 10
"""A judgement: the fewest effective records beyond a quantile that is measured."""

Values = Callable[[pd.DataFrame], tuple[Array, Mapping[str, Array]]]
"""Each row's value and, by group, the density ratio ω that reweights the reference to match it."""


@dataclass(frozen=True)
class Quantile:
    """One quantile of the pilot sample, with its recentred influence function (RIF).

    It is Parzen's mid-quantile, which moves smoothly where many records share a value.
    """

    level: float
    value: float
    below: float
    above: float
    """With `below`, the two neighbouring values between which it lies."""
    sparsity: float
    """One over the density."""
    jump: tuple[float, float] | None
    """The ends of Woodruff's interval, if chance could move it across a gap in the values."""

    def influence(self, values: Array) -> Array:
        """(τ - F(q)) / f(q), row by row."""
        width = self.above - self.below
        part = (self.value - self.below) / width if width else 0.5
        # How much of a row is under the quantile, from below both neighbours to above both.
        under = np.array([1, (1 + part) / 2, part, part / 2, 0])
        place = (values >= self.below).astype(np.int8) + (values > self.below)
        place = place + (values >= self.above) + (values > self.above)
        return (self.sparsity * (self.level - under)).take(place)


@dataclass(frozen=True)
class ShareAbove:
    """The share of values above `cut`, as a departure from `value`."""

    cut: float
    value: float

    def influence(self, values: Array) -> Array:
        return (values > self.cut) - self.value


Side = tuple[str, str]
"""A group, and the group whose ω weighs it, if any does."""
Statistic = tuple[Side, Quantile | ShareAbove]


def weighted_quantiles(distinct: Array, codes: Array, weights: Array) -> dict[int, Quantile]:
    """By percent, from each row's weight and the index of its value in `distinct`.

    Weights from names can be negative, so the distribution function is made monotone by sorting
    (Chernozhukov's rearrangement). The density is taken over `BANDWIDTH`. Where chance could move
    the quantile across a gap in the values, it is over the longer side of Woodruff's interval.
    """
    mass = np.bincount(codes, weights)
    # Other groups' values must not be interpolated, which would give a withheld one away.
    distinct, mass = distinct[mass != 0], mass[mass != 0]
    middle = np.sort((np.cumsum(mass) - mass / 2) / mass.sum())
    found = {}
    for percent in QUANTILES:
        level = percent / 100
        error = np.sqrt(level * (1 - level)) * np.linalg.norm(weights) / weights.sum()
        value, index = np.interp(level, middle, distinct), np.searchsorted(middle, level, "right")
        below, above = distinct.take([index - 1, index], mode="clip")
        reach = min(critical_value() * error, BANDWIDTH)
        smooth, woodruff = (
            abs(np.interp([level - width, level + width], middle, distinct) - value) / width
            for width in (BANDWIDTH, reach)
        )
        sparsity, jump = smooth.mean(), None
        if woodruff.max() > JUMP * sparsity:
            sparsity, jump = (
                woodruff.max(),
                (value - woodruff[0] * reach, value + woodruff[1] * reach),
            )
        # Past either end the quantile is that end's value, whatever the share at it.
        sparsity *= 0 < index < len(middle)
        found[percent] = Quantile(level, float(value), below, above, sparsity, jump)
    return found


def outcome_values(block: pd.DataFrame) -> tuple[Array, dict[str, Array]]:
    return block[OUTCOME].to_numpy(), {}


class QuantileGap(NamedTuple):
    """A gap, beside the reference's own quantile."""

    gap: Quantity
    reference: float
    jump: float = 0.0
    """The width of a gap in the values at which either quantile lies."""
    share_gap: Quantity = UNDEFINED
    """The gap in the shares above that jump."""


@dataclass(frozen=True)
class QuantileGaps:
    """By group and percent."""

    gaps: dict[str, dict[int, QuantileGap]]

    def rows(self, measure: str, group: str, assessor: Assessor) -> list[Estimate]:
        return [
            assessor.estimate(f"{measure}_{percent}", group, gap, reference=assessor.reference)
            for percent, (gap, *_) in self.gaps.get(group, {}).items()
        ]

    def companions(
        self, measure: str, group: str, standard: Standard, share: float
    ) -> list[Companion]:
        """Each has the mean's limit, or that `share` of the reference's quantile if it is more."""
        found = []
        for percent, each in self.gaps.get(group, {}).items():
            limit = max(abs(standard.threshold), share * abs(each.reference))
            tests = [(measure, each.gap, limit)]
            tests += [("quantile_at_jump", each.share_gap, MATERIAL_SHARE)] * bool(
                each.jump > limit
            )
            found += [
                Companion(
                    measure=f"{name}_{percent}",
                    figure=gap.figure,
                    standard=Standard(
                        math.copysign(size, standard.threshold), standard.unfavourable
                    ),
                )
                for name, gap, size in tests
                if gap.figure
            ]
        return found


def quantile_gaps(
    sample: Sample,
    assessor: Assessor,
    values_of: Values,
    columns: Sequence[str],
    blend: Mapping[str, float] | None = None,
) -> Callable[[], QuantileGaps]:
    """Q(τ | group) - Q(τ | reference), each as a group mean of its influence function (Firpo,
    Fortin and Lemieux). Call the result to have them. `blend` is as in the adjusted gap."""
    membership, reference, pilot = assessor.membership, assessor.reference, sample.pilot

    def percents(group: str) -> list[int]:
        if membership.withheld(group, reference):
            return []
        count = min(map(membership.effective_count, (group, reference))) * sample.pilot_share
        least = max(MIN_BEYOND, membership.min_cell)
        return [each for each in QUANTILES if count * min(each, 100 - each) / 100 >= least]

    groups = list(filter(percents, assessor.others))
    if not groups or sample.spec.outcome.kind == "binary" or sample.spec.outcome.per:
        return lambda: QuantileGaps({})
    values, ratios = values_of(pilot)
    distinct, codes = np.unique(values, return_inverse=True)
    weights = dict(zip(membership.groups, membership.weights(pilot).T, strict=True))
    blends = {group: (blend or {}).get(group, 0.0) for group in groups}
    weighting = weights[reference]
    if isinstance(membership.headline, LinearWeights) and any(blends.values()):
        own = membership.groups.index(reference)
        weighting = membership.headline.probabilities(pilot)[:, own] * row_weights(pilot)[:, 0]

    sides: dict[Side, tuple[dict[int, Quantile], float]] = {}
    for group in groups:
        like = weights[reference] + blends[group] * (weighting - weights[reference])
        alike = like * ratios.get(group, 1.0)
        if min(alike.sum(), weights[group].sum()) <= 0:
            continue
        matched = (reference, group if ratios else "")
        for side, mass, total in (
            ((group, ""), weights[group], weights[group]),
            (matched, alike, like),
        ):
            quantiles = weighted_quantiles(distinct, codes, mass)
            sides[side] = quantiles, mass.sum() / total.sum()
    if not sides:
        return lambda: QuantileGaps({})
    pairs = {
        (group, percent): _pairs(own, matched, sides[own][0][percent], sides[matched][0][percent])
        for group in groups
        for own, matched in [((group, ""), (reference, group if ratios else ""))]
        if own in sides
        for percent in percents(group)
    }
    wanted = {repr(one): one for each, _ in pairs.values() for pair in each for one in pair}
    only_for = {name: side[0] for name, (side, _) in wanted.items()}
    variables = partial(_variables, values_of, wanted, {side: sides[side][1] for side in sides})
    means = group_means(sample, membership, variables, columns, ranges=False, only_for=only_for)

    def gap(group: str, own: Statistic, other: Statistic) -> Quantity:
        theirs = means[repr(other), reference].uncorrected
        theirs += blends[group] * theirs.bias_terms.to_weighting if theirs.bias_terms else 0.0
        linear = means[repr(own), group].uncorrected + own[1].value - theirs - other[1].value
        return bias_corrected(
            linear, max(means.effect_probabilities[repr(s)] for s in (own, other))
        )

    def result() -> QuantileGaps:
        found: dict[str, dict[int, QuantileGap]] = {}
        for (group, percent), (compared, jump) in pairs.items():
            quantile, *shares = (gap(group, *pair) for pair in compared)
            base = compared[0][1][1].value
            found.setdefault(group, {})[percent] = QuantileGap(quantile, base, jump, *shares)
        return QuantileGaps(found)

    return result


def _pairs(
    own: Side, matched: Side, ours: Quantile, theirs: Quantile
) -> tuple[list[tuple[Statistic, Statistic]], float]:
    """What is compared at one percentile, and the width of any jump there.

    A quantile at a jump is too unsure to show anything, so the shares above it are compared too.
    """
    found: list[tuple[Statistic, Statistic]] = [((own, ours), (matched, theirs))]
    low, high = max(filter(None, (ours.jump, theirs.jump)), key=np.ptp, default=(0.0, 0.0))
    if high > low:
        share = ShareAbove((low + high) / 2, 1 - ours.level)
        found.append(((own, share), (matched, share)))
    return found, high - low


def _variables(
    values_of: Values,
    wanted: Mapping[str, Statistic],
    mean_ratios: Mapping[Side, float],
    block: pd.DataFrame,
) -> dict[str, Array]:
    values, ratios = values_of(block)
    scales = {side: ratios.get(side[1], 1.0) / mean for side, mean in mean_ratios.items()}
    return {name: each.influence(values) * scales[side] for name, (side, each) in wanted.items()}
