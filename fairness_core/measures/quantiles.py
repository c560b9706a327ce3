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
from fairness_core.inference.quantity import Quantity
from fairness_core.inference.ranges import critical_value
from fairness_core.membership.linear import LinearWeights
from fairness_core.results import Estimate

BANDWIDTH = 0.05
"""The density is taken between the quantiles this far to either side. A judgement: it is about the
standard error of a share in the fewest records that get every quantile."""
JUMP = 2.0
"""A side of Woodruff's interval that is this many times as long as the density implies has crossed
a gap. A judgement: in a smooth distribution the ratio is 1, give or take a fifth."""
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
    at_jump: bool
    """Whether chance could move it across a gap in the values."""

    def influence(self, values: Array) -> Array:
        """(τ - F(q)) / f(q), row by row."""
        part = (self.value - self.below) / ((self.above - self.below) or 1.0)
        under = (1 - part) * np.sign(self.below - values) + part * np.sign(self.above - values)
        return self.sparsity * (self.level - (under + 1) / 2)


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
        smooth, woodruff = (
            abs(np.interp([level - width, level + width], middle, distinct) - value) / width
            for width in (BANDWIDTH, min(critical_value() * error, BANDWIDTH))
        )
        at_jump = bool(woodruff.max() > JUMP * smooth.mean())
        sparsity = woodruff.max() if at_jump else smooth.mean()
        # Past either end the quantile is that end's value, whatever the share at it.
        sparsity *= 0 < index < len(middle)
        found[percent] = Quantile(level, float(value), below, above, sparsity, at_jump)
    return found


def outcome_values(block: pd.DataFrame) -> tuple[Array, dict[str, Array]]:
    return block[OUTCOME].to_numpy(), {}


class QuantileGap(NamedTuple):
    """A gap, beside the reference's own quantile."""

    gap: Quantity
    reference: float
    at_jump: bool


@dataclass(frozen=True)
class QuantileGaps:
    """By group and percent."""

    gaps: dict[str, dict[int, QuantileGap]]

    def rows(self, measure: str, group: str, assessor: Assessor) -> list[Estimate]:
        return [
            assessor.estimate(f"{measure}_{percent}", group, gap, reference=assessor.reference)
            for percent, (gap, _, _) in self.gaps.get(group, {}).items()
        ]

    def companions(
        self, measure: str, group: str, standard: Standard, share: float
    ) -> list[Companion]:
        """Each has the mean's limit, or that `share` of the reference's quantile if it is more."""
        return [
            Companion(
                measure=f"{measure}_{percent}",
                figure=gap.figure,
                standard=Standard(math.copysign(size, standard.threshold), standard.unfavourable),
                at_jump=at_jump,
            )
            for percent, (gap, base, at_jump) in self.gaps.get(group, {}).items()
            for size in [max(abs(standard.threshold), share * abs(base))]
            if gap.figure
        ]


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

    # A side is a group, and the group whose ω weighs it, if any does.
    sides: dict[tuple[str, str], tuple[dict[int, Quantile], float]] = {}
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
    only_for = {_name(side, q): side[0] for side, (each, _) in sides.items() for q in each.values()}
    variables = partial(_variables, values_of, sides)
    means = group_means(sample, membership, variables, columns, ranges=False, only_for=only_for)

    def gap(group: str, own: Quantile, other: Quantile) -> QuantileGap:
        names = _name((group, ""), own), _name((reference, group if ratios else ""), other)
        theirs = means[names[1], reference].uncorrected
        theirs += blends[group] * theirs.bias_terms.to_weighting if theirs.bias_terms else 0.0
        linear = means[names[0], group].uncorrected + own.value - theirs - other.value
        chance = max(means.effect_probabilities[name] for name in names)
        return QuantileGap(
            bias_corrected(linear, chance), other.value, own.at_jump or other.at_jump
        )

    def of(group: str) -> dict[int, QuantileGap]:
        own, other = sides[group, ""][0], sides[reference, group if ratios else ""][0]
        return {each: gap(group, own[each], other[each]) for each in percents(group)}

    return lambda: QuantileGaps({group: of(group) for group in groups if (group, "") in sides})


def _name(side: tuple[str, str], quantile: Quantile) -> str:
    return repr((*side, quantile.level))


def _variables(
    values_of: Values,
    sides: dict[tuple[str, str], tuple[dict[int, Quantile], float]],
    block: pd.DataFrame,
) -> dict[str, Array]:
    values, ratios = values_of(block)
    return {
        _name(side, quantile): quantile.influence(values) * ratios.get(side[1], 1.0) / mean_ratio
        for side, (quantiles, mean_ratio) in sides.items()
        for quantile in quantiles.values()
    }
