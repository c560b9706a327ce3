"""Bias correction of the linear estimator, for name effects that violate its exclusion restriction.

Within a group, people with more distinctive names tend to have outcomes further from the other
groups'. The linear estimator takes that for part of the gap, and probability weighting errs the
other way, so the truth mostly lies between them. `benchmarks/real_people` measures where.
"""

import math
from collections.abc import Mapping

from scipy.special import expit

from fairness_core.data.table import Array
from fairness_core.evidence import BiasTerms
from fairness_core.inference.quantity import Quantity
from fairness_core.inference.ranges import PANEL, Tuning

RECORDS_PER_Z, MAX_EXPECTED_Z = 2500, 6.0
"""Real rosters score about one in the test for name effects for every so many records, as the
panel's do at the median. The second figure caps that, so that a large file has even odds at the
usual three standard errors."""

Cells = dict[tuple[str, str], Quantity]
"""Group means, by variable and group."""


def effect_probability(z: Array, records: int) -> Array:
    """The posterior probability of name effects, from even prior odds and the test's z-score.

    The score is normal around zero without them, and around `expected` with them. So a few
    records leave it near a half, and many settle it.
    """
    expected = min(records / RECORDS_PER_Z, MAX_EXPECTED_Z)
    return expit(expected * (z - expected / 2))


def bias_corrected(quantity: Quantity, probability: float, tuning: Tuning = PANEL) -> Quantity:
    """Move the linear estimate against its likely bias, times the `probability` of any."""
    if (terms := quantity.bias_terms) is None:
        return quantity
    return quantity.uncorrected.moved(probability * correction(terms, tuning))


def correction(terms: BiasTerms, tuning: Tuning) -> float:
    """The mean of two estimates of the bias, each at most the distance to probability weighting.

    The first is the usual bias on real rosters. The second is a Richardson extrapolation: name
    effects bias one name alone more than both together, so the step from each name to both is
    taken again.

    Where the census gives the neighbours' Black share, the move to it replaces the first. A lender
    may truly have fewer Black customers than its neighbourhoods do, so that move shrinks a gap by
    no more than the usual bias would.
    """
    sign, most = math.copysign(1, terms.to_weighting), abs(terms.to_weighting)
    usual, extrapolated = min(tuning.usual_bias * terms.scale, most), 0.0
    if terms.from_each_name is not None:
        usual, extrapolated = usual / 2, min(max(sign * terms.from_each_name, 0), most) / 2
    if terms.to_census is not None:
        usual = min(sign * terms.to_census, usual)
    return sign * (usual + extrapolated)


def corrected_means(
    means: Cells, probabilities: Mapping[str, float], reference: str, tuning: Tuning = PANEL
) -> Cells:
    """Correct the reference's mean and each gap from it, so that means, gaps and ratios agree."""
    corrected = {}
    for (variable, group), mean in means.items():
        base = means.get((variable, reference))
        parts = (base, mean - base) if base else (mean,)
        moves = (bias_corrected(part, probabilities[variable], tuning).correction for part in parts)
        corrected[variable, group] = mean.uncorrected.moved(sum(moves))
    return corrected
