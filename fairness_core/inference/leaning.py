"""The headline from names: the linear estimate, moved back by what names add to it.

Within a group, people with more distinctive names tend to have outcomes further from the other
groups'. The linear estimator takes that for part of the gap, and probability weighting errs the
other way, so the truth mostly lies between them. `benchmarks/real_people` measures where.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from scipy.special import expit

from fairness_core.data.table import Array
from fairness_core.inference.quantity import Quantity

RECORDS_PER_Z, PLAIN_Z = 2500, 6.0
"""Real rosters score about one in the test for name effects for every so many records, as the
panel's do at the median. The second figure caps that, so that a large file has even odds at the
usual three standard errors."""

Cells = dict[tuple[str, str], Quantity]
"""Group means, by variable and group."""


@dataclass(frozen=True)
class Tuning:
    """Every constant that was fitted to real people. `python -m benchmarks.real_people` does it."""

    share: float = 0.8
    """The lean goes at most this part of the way from the linear estimate to weighting."""
    effect: float = 0.04
    """The usual name effect that follows the group, in deviations of the outcome. So a huge gap,
    which no difference of class within a group could mimic, moves little."""
    floor: float = 0.05
    """The error, in deviations of the outcome, that the range allows whatever the records show.
    The panel asks for 0 to 0.07, by the roster left out; a high one is kept for unlike rosters."""
    spill: float = 0.06
    """The part of the measured name effects that may still bias a gap after the lean."""


PANEL = Tuning()


def leak_chance(z: Array, records: int) -> Array:
    """The chance that names carry more than the group, from even odds and the test's score.

    The score is normal around zero if they do not, and around `expected` if they do. So a few
    records leave it near a half, and many settle it.
    """
    expected = min(records / RECORDS_PER_Z, PLAIN_Z)
    return expit(expected * (z - expected / 2))


def lean(quantity: Quantity, chance: float, tuning: Tuning = PANEL) -> Quantity:
    """Move the linear estimate by the mean of two guesses at its bias, times the `chance` of any.

    The first guess is what real people usually show. The second is measured: name effects bias
    one name alone more than both together, so the step from each name to both is taken again.
    """
    leak, linear = quantity.leak, quantity.unleaned
    if leak is None or not quantity.defined:
        return quantity
    way, most = math.copysign(1, leak.to_weighting), tuning.share * abs(leak.to_weighting)
    guesses = [min(tuning.effect * leak.scale, most)]
    if leak.from_each_name is not None:
        guesses.append(min(max(way * leak.from_each_name, 0), most))
    return linear.moved(way * chance * sum(guesses) / len(guesses))


def lean_means(
    means: Cells, chances: Mapping[str, float], reference: str, tuning: Tuning = PANEL
) -> Cells:
    """Lean the reference's mean and each gap from it, so that means, gaps and ratios agree."""
    leaned = {}
    for (variable, group), mean in means.items():
        base = means.get((variable, reference))
        parts = (base, mean - base) if base else (mean,)
        moves = (lean(part, chances[variable], tuning).lean for part in parts)
        leaned[variable, group] = mean.unleaned.moved(sum(moves))
    return leaned
