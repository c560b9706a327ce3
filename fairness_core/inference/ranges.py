"""A quantity's interval, which allows for chance, and its range, which allows for names too."""

import math
from collections.abc import Sequence
from statistics import NormalDist

from fairness_core.inference.leaning import PANEL, Tuning
from fairness_core.inference.quantity import DISAGREEMENT_Z, Leak, Quantity, SingleName

LEVEL = 0.05
"""The conventional level of a test."""
ONE_SIDED = NormalDist().inv_cdf(1 - LEVEL)
PANEL_RHO = 0.2
"""The default of `policy.name_correlation`, at which the range is the one fitted to the panel."""
LONE_NAME = 1.5
"""The allowances grow by this where no second name checks the first. A judgement, with which the
range holds as often on the panel's surnames alone as on both names."""
AWAY = 0.2
"""The truth may lie on the far side of the linear estimate by this part of the way to weighting.
A judgement: the panel hardly asks for it, but tables that fit badly shrink a gap in proportion."""
MOST_CORRELATION = 0.5
"""Name effects follow the estimator no more closely than this, so many records that show none
narrow the range. A judgement: the panel's gaps need 0.4."""

Span = tuple[float, float]


def critical_value(comparisons: int = 1, level: float = LEVEL) -> float:
    """The z of a two-sided interval, with Bonferroni's correction."""
    return NormalDist().inv_cdf(1 - level / 2 / max(comparisons, 1))


def span(quantity: Quantity, rho: float = 0.0, comparisons: int = 1) -> Span:
    """The 95% interval, or with `rho` the range. Both hold the linear estimate's and a rival's."""
    return span_at(quantity, rho, critical_value(comparisons))


def span_at(quantity: Quantity, rho: float, z: float, tuning: Tuning = PANEL) -> Span:
    """As `span`, allowing `z` standard errors for chance."""
    if quantity.rival:
        ends = [end for each in quantity.readings for end in span_at(each, rho, z, tuning)]
    elif rho and (leak := quantity.leak):
        ends = _calibrated_ends(quantity, leak, rho, z * quantity.error, tuning)
        ends += _alone(quantity, _sounder_name(leak), z)
    else:
        reach = z * quantity.error + quantity.allowance(rho)
        ends = [*_around(quantity.value, reach), *_around(quantity.linear, reach)]
    return min(ends), max(ends)


def single_name_span(quantity: Quantity, z: float) -> Span:
    """Where the estimate from each name alone may lie, each end at one-sided 95% or `z` if less.

    An effect that follows one name can hide a gap from both together, but not from the other
    name. So an all-clear must hold at these ends too, however few records have that name.
    """
    ends = _alone(quantity, _single_names(quantity), min(z, ONE_SIDED))
    return min(ends, default=quantity.value), max(ends, default=quantity.value)


def from_single_names(quantity: Quantity) -> list[tuple[float, float]]:
    """The estimate from each name alone, with its standard error."""
    names = _single_names(quantity)
    return [(quantity.linear + n.move, math.hypot(quantity.error, n.error)) for n in names]


def _single_names(quantity: Quantity) -> Sequence[SingleName]:
    """A second name that is lacking could lie as far to either side as the first's effects go."""
    if (leak := quantity.leak) is None:
        return ()
    if leak.unchecked is None:
        return leak.single_names
    return [SingleName(way * leak.unchecked, 0.0, 0.0) for way in (-1, 1)]


def _calibrated_ends(
    quantity: Quantity, leak: Leak, rho: float, chance: float, tuning: Tuning
) -> list[float]:
    """Values that the range must reach. The sources of error are unrelated, so squares add."""
    distance, way = abs(leak.to_weighting), math.copysign(1, leak.to_weighting)
    caution, overstated = rho / PANEL_RHO, 2 * tuning.effect * leak.scale
    if leak.from_each_name is None:
        caution *= LONE_NAME
    else:
        overstated = min(overstated, MOST_CORRELATION * leak.most_bias)
    least = math.hypot(chance, caution * tuning.floor * leak.deviation)
    return [
        *_around(quantity.value, math.hypot(least, caution * tuning.spill * quantity.name_bias)),
        quantity.linear + way * math.hypot(least, min(caution * overstated, distance)),
        quantity.linear - way * math.hypot(least, caution * AWAY * distance),
    ]


def _sounder_name(leak: Leak) -> list[SingleName]:
    """The name with the smaller effects of its own, if the two disagree beyond chance.

    Where one is sound and the other is not, they lie on either side of the linear estimate.
    """
    names = leak.single_names
    apart = len(names) == 2 and names[0].move * names[1].move < 0
    if apart and any(abs(name.move) > DISAGREEMENT_Z * name.error for name in names):
        return [min(names, key=lambda name: name.effects)]
    return []


def _alone(quantity: Quantity, names: Sequence[SingleName], z: float) -> list[float]:
    """The ends of each name's own interval."""
    return [
        end
        for name in names
        for end in _around(quantity.linear + name.move, z * math.hypot(quantity.error, name.error))
    ]


def _around(centre: float, reach: float) -> Span:
    return centre - reach, centre + reach
