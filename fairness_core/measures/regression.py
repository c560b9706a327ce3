"""Linear or logistic regression on group and controls, with weights in place of group dummies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
from scipy import sparse
from scipy.special import entr, logit

from fairness_core.data.columns import OUTCOME
from fairness_core.data.encoding import Basis, Encoder
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array
from fairness_core.inference.means import MIN_IN_PILOT
from fairness_core.inference.quantity import UNDEFINED, Quantity
from fairness_core.measures.newton import (
    MAX_LOG_ODDS,
    Design,
    Newton,
    Point,
    maximise,
    pseudo_inverse,
)
from fairness_core.membership.model import Membership

RUNAWAY = 0.1
"""Under separation the log odds keep moving by about one a step, however flat the likelihood.
A converged fit moves this far only if a standard error is over 100."""


@dataclass(frozen=True, eq=False)
class Regression:
    """A fit with absorbed fixed effects. θ is the groups' intercepts, slopes, and those effects.

    A high-cardinality ("wide") category enters as fixed effects, whose cost is linear in their
    number. The other features are "narrow".
    """

    groups: list[str]
    encoder: Encoder
    logistic: bool
    theta: Array
    information: sparse.csr_array
    """Minus the derivative of the score. Without a link, this is the design's Gram matrix."""
    reduced: Array
    """The information on the other coefficients, with the fixed effects absorbed (Schur
    complement)."""
    projection: Array
    """The regression of the other columns on the wide levels."""
    covariance: Array
    """The robust (sandwich) covariance of all coefficients but the fixed effects."""
    noise: float
    """The residuals' variance."""
    converged: bool
    rows: int
    """How many rows have any weight."""
    deviance: float
    """The residual sum of squares or, for a logit, minus twice the log likelihood."""
    null_deviance: float
    """The same with one constant and nothing else."""
    predictions: Array
    """For a logit, (K,): the mean probability if every row were of each group."""
    prediction_slopes: Array
    """Their (K, coefficients) gradient, with the fixed effects absorbed."""
    held: Array
    """(K,): the groups without a finite intercept, as when names put a rate below zero."""
    runaway: Array | None = None
    """If the fit has Firth's penalty: the last step of the plain fit, which found no maximum."""

    @property
    def counts(self) -> Array:
        """Each group's weight in the rows of a least-squares fit."""
        return self.information.diagonal()[: len(self.groups)]

    @property
    def group_means(self) -> Array:
        """Each group's mean outcome, from the normal equations of a least-squares fit."""
        totals = (self.information @ self.theta)[: len(self.groups)]
        return totals / np.where(self.counts > 0, self.counts, np.nan)

    def coefficients(self, column: str) -> slice:
        """Where a feature's coefficients lie in θ."""
        own = self.encoder.spans[column]
        return slice(own.start + len(self.groups), own.stop + len(self.groups))

    def variance(self, column: str, combination: Array) -> float:
        """The variance of a linear combination of one feature's coefficients."""
        own, narrow = self.coefficients(column), len(self.reduced)
        if own.stop <= narrow:
            return float(combination @ self.covariance[own, own] @ combination)
        through = combination @ self.projection[own.start - narrow : own.stop - narrow]
        counts = np.maximum(self.information.diagonal()[own], 1)
        return float(
            through @ self.covariance @ through + self.noise * combination**2 @ (1 / counts)
        )

    @cached_property
    def _identified(self) -> Array:
        """The projection onto the estimable contrasts."""
        return self.reduced @ pseudo_inverse(self.reduced)

    def difference(self, group: str, reference: str, *, like: Quantity) -> Quantity:
        """The group's coefficient. Its bias from names, in standard errors, is that of `like`."""
        if (contrast := self.contrast(group, reference)) is None:
            return UNDEFINED
        return self._quantity(float(contrast @ self.theta[: len(contrast)]), contrast, like)

    def marginal_effect(self, group: str, reference: str, *, like: Quantity) -> Quantity:
        """A logit's average marginal effect of the group, with its error by the delta method.

        It is the mean, over all rows, of P(y = 1 | x, group) - P(y = 1 | x, reference).
        """
        if (contrast := self.contrast(group, reference)) is None:
            return UNDEFINED
        pair = contrast[: len(self.groups)]
        return self._quantity(float(pair @ self.predictions), pair @ self.prediction_slopes, like)

    def contrast(self, group: str, reference: str) -> Array | None:
        """The group's intercept less the reference's, as a combination, if that is estimable."""
        if not (self.converged and {group, reference} <= set(self.groups)):
            return None
        pair, contrast = list(map(self.groups.index, (group, reference))), 0 * self.reduced[0]
        contrast[pair] = 1, -1
        estimable = np.allclose(self._identified @ contrast, contrast, atol=1e-4)
        return contrast if estimable and not self.held[pair].any() else None

    def error(self, gradient: Array) -> float:
        return float(np.sqrt(max(gradient @ self.covariance @ gradient, 0)))

    def _quantity(self, value: float, gradient: Array, like: Quantity) -> Quantity:
        error = self.error(gradient)
        if not (like.defined and like.error > 0):
            return Quantity.independent(value, error)
        return like.through(value + like.correction * error / like.error, error / like.error)


def pilot_suffices(sample: Sample, membership: Membership) -> bool:
    """Whether the pilot has every category, and enough of each group that is shown."""
    shown = (group for group in membership.groups if not membership.withheld(group))
    enough = (membership.effective_count(g) * sample.pilot_share > MIN_IN_PILOT for g in shown)
    return all(enough) and not sample.unseen_levels


def regress(
    sample: Sample,
    membership: Membership,
    basis: Basis,
    *,
    logistic: bool = False,
    features: Sequence[str] | None = None,
    rates: Array | None = None,
) -> Callable[[], Regression]:
    """Solve Σᵢ Σₖ wᵢₖ zᵢₖ (yᵢ - g(zᵢₖ·θ)) = 0, where zᵢₖ is row i as a member of group k.

    With reported groups this is ordinary least squares or logistic regression, with
    heteroscedasticity-robust errors. A logit that has no maximum, because some terms separate the
    outcomes, is fitted with Firth's penalty. `features` are by default all the sample's. A logit
    without any is solved by the groups' `rates`, and given those it needs one pass, for its errors.
    Call the result to have the fit.
    """
    weights = membership.headline
    encoder = Encoder.fit(sample.pilot, sample.features if features is None else features, basis)
    terms = encoder.with_levels(sample.unseen_levels).terms
    narrow, wide = [t for t in terms if not t.is_wide], [t for t in terms if t.is_wide]
    design = Design(weights, Encoder(terms=narrow), wide, logistic, is_large=sample.pilot_share < 1)
    groups = len(weights.groups)
    theta = np.zeros(design.size + sum(term.width for term in wide))
    start = Point(theta, np.zeros((len(theta) - design.size, design.size)), np.zeros(groups, bool))
    # Most steps are taken on the pilot; the last ones, and the errors, on every row.
    pilot = sample.pilot_alone
    whole = sample if design.is_large else pilot
    if not logistic:
        # The errors are from the residuals of this first fit.
        theta[:groups] = sample.pilot[OUTCOME].mean()
        first = pilot if pilot_suffices(sample, membership) else whole
        solved = design.at(first, start, errors=False).after
        return cache(partial(_fitted, design.at(whole, solved), converged=True))
    if rates is not None and (np.abs(logit(rates)) < MAX_LOG_ODDS / 2).all():
        return partial(_finished, design.at(whole, replace(start, theta=logit(rates))), whole, None)
    theta[:groups] = logit((sample.pilot[OUTCOME].sum() + 0.5) / (len(sample.pilot) + 1))
    found, runaway = maximise(design.at(pilot, start, errors=False), pilot), None
    if not found.converged or np.abs(found.step[: design.size]).max() > RUNAWAY:
        design, runaway = replace(design, firth=True), found.step[: design.size]
        found = maximise(design.at(pilot, start, errors=False), pilot)
    if not found.converged:
        return lambda: replace(_fitted(found, converged=False), runaway=runaway)
    point = found.after
    if design.is_large:
        # A rate that the pilot puts at a bound may be well inside it on every row.
        hidden = [bool(membership.withheld(group)) for group in weights.groups]
        point = replace(point, held=point.held & hidden)
    return partial(_finished, design.at(whole, point), whole, runaway)


def _finished(first: Newton, rows: Sample, runaway: Array | None) -> Regression:
    found = maximise(first, rows)
    return replace(_fitted(found, converged=found.converged), runaway=runaway)


def _fitted(found: Newton, *, converged: bool) -> Regression:
    """The regression after the step."""
    design, sums, size = found.design, found.sums, found.design.size
    blocks = [[sums["information"], sums["cross"].T], [sums["cross"], sums["wide"]]]
    meat = sums["scatter"].matrix if "scatter" in sums else np.zeros((size, size))
    weight, total, squares = sums["moments"]
    weight = max(weight, 1e-300)
    null = squares - total**2 / weight
    if design.logistic:
        null = 2 * weight * (entr(total / weight) + entr(1 - total / weight))
    slopes = sums.get("prediction_slopes", np.zeros((0, size))) / weight
    return Regression(
        design.weights.groups,
        Encoder(terms=design.narrow.terms + design.wide),
        design.logistic,
        found.after.theta,
        information=sparse.block_array(blocks, format="csr"),
        reduced=found.reduced,
        projection=found.projection,
        covariance=found.bread @ (meat + sums.get("pseudo", 0.0)) @ found.bread,
        noise=sums["squares"] / max(sums["read"] - len(found.step), 1),
        converged=converged,
        rows=int(sums["rows"]),
        deviance=sums["deviance"] - found.decrement,
        null_deviance=null,
        predictions=sums.get("predictions", 0.0) / weight + slopes @ found.step[:size],
        prediction_slopes=slopes,
        held=found.point.held,
    )


def independent_columns(fit: Regression) -> Array:
    """The coefficients of a least-squares fit whose columns are no combination of earlier ones, or
    of the fixed effects. This is Gaussian elimination, in order, without the vanishing pivots."""
    rest, sizes, kept = fit.reduced.copy(), np.abs(fit.information.diagonal()), []
    for j in range(len(rest)):
        if abs(rest[j, j]) > 1e-9 * sizes[j] > 0:
            kept.append(j)
            rest[j + 1 :, j + 1 :] -= np.outer(rest[j + 1 :, j], rest[j, j + 1 :] / rest[j, j])
    return np.array(kept, dtype=int)
