"""The Oaxaca-Blinder decomposition of each raw gap, and each feature's strength as a proxy."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from fairness_core.data.columns import FEATURE, OUTCOME
from fairness_core.data.encoding import Term
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.means import GroupMeans, group_means
from fairness_core.inference.quantity import Quantity, span
from fairness_core.measures.newton import pseudo_inverse
from fairness_core.measures.raw import SQUARE, gap
from fairness_core.measures.regression import Regression, pilot_suffices, regress
from fairness_core.membership.model import Membership
from fairness_core.results import Drivers, FeatureScore, GapPart


def find_drivers(sample: Sample, assessor: Assessor) -> Callable[[GroupMeans], Drivers]:
    """An Oaxaca-Blinder split on an additive model, y = α_group + Σⱼ fⱼ(xⱼ) + noise.

    Feature j carries E[fⱼ | group] - E[fⱼ | reference], and the rest is what remains of the gap.
    The model is fitted on the pilot, unless a group is scarce there, and the means use every row.
    Call the result with the outcome's means.
    """
    if not sample.features:
        return lambda _: Drivers()
    membership = assessor.membership
    fitted_on = sample.pilot_alone if pilot_suffices(sample, membership) else sample
    fit = regress(fitted_on, membership, "spline")()
    effects = group_means(
        sample, membership, partial(_effects, fit), fit.encoder.columns, ranges=False, judged=False
    )
    return partial(_drivers, assessor, fit, effects, (fitted_on.rows, sample.rows))


def _drivers(
    assessor: Assessor,
    fit: Regression,
    effects: GroupMeans,
    sizes: tuple[int, int],
    raw: GroupMeans,
) -> Drivers:
    """`sizes` are the rows of the fit and of the table. The rest gets the fit's standard error."""
    share, sampled = sizes[0] / sizes[1], sizes[0] if sizes[0] < sizes[1] else None
    membership, reference = assessor.membership, assessor.reference
    parts = []
    deviations = {
        column.removeprefix(FEATURE): _effect_variance(fit, column) ** 0.5
        for column in fit.encoder.columns
    }
    for group in assessor.others:
        whole = gap(raw, group, reference)
        direct = fit.difference(group, reference, like=_as_in_share(whole, share))
        if membership.withheld(group, reference) or not (whole.defined and direct.defined):
            continue
        carried = {
            column.removeprefix(FEATURE): gap(effects, group, reference, column)
            + _coefficient_error(fit, column, group, reference)
            for column in fit.encoder.columns
        }
        rest = whole.value - sum(part.value for part in carried.values())
        ranked = sorted(carried.items(), key=lambda item: -abs(item[1].value))
        for feature, part in [*ranked, (None, direct.through(rest, 1))]:
            parts.append(gap_part(group, feature, part, deviations[feature] if feature else 0.0))
    return Drivers(parts=parts, features=_scores(fit, membership, raw), sampled_rows=sampled)


def _as_in_share(whole: Quantity, share: float) -> Quantity:
    """With the standard error of a `share` of the rows. Its bias from names does not grow so."""
    return whole + Quantity.independent(0.0, whole.error * np.sqrt(1 / share - 1))


def gap_part(
    group: str, feature: str | None, part: Quantity, deviation: float, given: float | None = None
) -> GapPart:
    """`deviation` is that of the feature's effect, and `given` the gap in its own contribution."""
    low, high = span(part)
    return GapPart(
        group=group,
        feature=feature,
        estimate=part.value,
        low=low,
        high=high,
        separation=part.value / deviation if deviation > 0 else None,
        contribution=given,
    )


def _totals(fit: Regression, column: str) -> Array:
    """(K, width): each group's sums of one feature's columns."""
    return fit.information[: len(fit.groups), fit.coefficients(column)].toarray()


def _effects(fit: Regression, block: pd.DataFrame) -> dict[str, Array]:
    """fⱼ(xⱼ) for each feature."""
    return {
        term.column: term.predict(block[term.column], fit.theta[fit.coefficients(term.column)])
        for term in fit.encoder.terms
    }


def _coefficient_error(fit: Regression, column: str, group: str, reference: str) -> Quantity:
    """Zero, with the standard error that a feature's part gets from its estimated coefficients."""
    averages = _totals(fit, column) / np.where(fit.counts > 0, fit.counts, np.inf)[:, None]
    difference = averages[fit.groups.index(group)] - averages[fit.groups.index(reference)]
    return Quantity.independent(0.0, np.sqrt(max(fit.variance(column, difference), 0)))


def _effect_variance(fit: Regression, column: str) -> float:
    """The variance of fⱼ(xⱼ) over all rows."""
    own, rows = fit.coefficients(column), max(fit.counts.sum(), 1)
    theta = fit.theta[own]
    mean = _totals(fit, column).sum(axis=0) @ theta / rows
    return max(float(theta @ fit.information[own, own] @ theta / rows - mean**2), 0.0)


def _explained(fit: Regression, term: Term) -> float:
    """The sum of squares that the feature explains in a regression of the group weights on it."""
    own, totals = fit.coefficients(term.column), _totals(fit, term.column)
    rows = max(fit.counts.sum(), 1)
    average = totals.sum(axis=0) / rows
    cross = totals - np.outer(fit.counts, average)
    if not term.is_wide:
        spread = fit.information[own, own].toarray() - rows * np.outer(average, average)
        return float(np.sum(cross @ pseudo_inverse(spread) * cross))
    cross = np.column_stack([cross, -cross.sum(axis=1)])
    return float(np.sum(cross**2 / np.maximum(rows * np.r_[average, 1 - average.sum()], 1e-9)))


def _scores(fit: Regression, membership: Membership, raw: GroupMeans) -> list[FeatureScore]:
    """Each feature's adjusted R² for group membership, and its share of the outcome's variance."""
    weights = membership.headline
    rows = max(weights.counts.sum(), 1)
    shares = weights.counts / rows
    mean, square = (
        shares @ np.nan_to_num([raw[variable, group].linear for group in fit.groups])
        for variable in (OUTCOME, SQUARE)
    )
    mixing = max(fit.counts.sum(), 1) * (shares * (1 - shares)).sum()
    weight_variance = (np.diag(weights.gram) / rows - shares**2).sum()
    scores = []
    for term in fit.encoder.terms:
        column = term.column
        # Chance alone explains one variance for each coefficient.
        explained = _explained(fit, term) - term.width * weight_variance
        effect = _effect_variance(fit, column)
        scores.append(
            FeatureScore(
                feature=column.removeprefix(FEATURE),
                stand_in=float(np.clip(explained / mixing, 0, 1)) if mixing > 1e-6 else 0.0,
                importance=effect / (square - mean**2) if square > mean**2 else 0.0,
            )
        )
    return sorted(scores, key=lambda score: -score.stand_in)
