"""Linear or logistic regression on group and controls, with weights in place of group dummies."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.special import expit

from fairness_core.data.columns import OUTCOME
from fairness_core.data.encoding import Basis, Encoder, Term
from fairness_core.data.sample import Sample, row_weights
from fairness_core.data.scatter import Scatter
from fairness_core.data.table import Array, Sums
from fairness_core.inference.quantity import UNDEFINED, Quantity
from fairness_core.membership.model import Membership
from fairness_core.membership.weights import Weights

MAX_STEPS = 25
"""The most iterations of Newton's method, as in R's `glm`."""
MAX_LOG_ODDS = 12.0
"""A coefficient beyond this means separation, as when a group's rate is 0 or 1."""
WIDE_RIDGE = {False: 1e-10, True: 0.01}
"""The ridge penalty on high-cardinality ("wide") categories. In a linear fit it only keeps an empty
level solvable. In a logistic one it is a prior of ±10 in the log odds, against separation."""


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
        if not (self.converged and {group, reference} <= set(self.groups)):
            return UNDEFINED
        contrast = np.zeros(len(self.reduced))
        contrast[[self.groups.index(group), self.groups.index(reference)]] = 1, -1
        value = float(contrast @ self.theta[: len(contrast)])
        collinear = not np.allclose(self._identified @ contrast, contrast, atol=1e-4)
        if collinear or (self.logistic and abs(value) > MAX_LOG_ODDS):
            return UNDEFINED
        error = np.sqrt(max(float(contrast @ self.covariance @ contrast), 0))
        if not (like.defined and like.error > 0):
            return Quantity.independent(value, error)
        return like.through(value + like.correction * error / like.error, error / like.error)


def regress(
    sample: Sample, membership: Membership, basis: Basis, *, logistic: bool = False
) -> Regression:
    """Solve Σᵢ Σₖ wᵢₖ zᵢₖ (yᵢ - g(zᵢₖ·θ)) = 0, where zᵢₖ is row i as a member of group k.

    With reported groups this is ordinary least squares or logistic regression, with
    heteroscedasticity-robust errors.
    """
    weights = membership.headline
    columns = [OUTCOME, *sample.features, *weights.columns]
    terms = Encoder.fit(sample.pilot, sample.features, basis).terms
    narrow, wide = (
        Encoder(terms=[t for t in terms if not t.is_wide]),
        [t for t in terms if t.is_wide],
    )
    encoder, size = Encoder(terms=narrow.terms + wide), len(weights.groups) + narrow.width
    theta = np.zeros(len(weights.groups) + encoder.width)
    projection, ridge, converged = np.zeros((len(theta) - size, size)), WIDE_RIDGE[logistic], True
    # Most steps are taken on the pilot; the last ones, and the errors, on every row.
    pilot = Sample.of(sample.pilot, sample.spec)
    for rows, skip_errors in (
        (pilot, not logistic),
        (sample if sample.pilot_share < 1 else pilot, False),
    ):
        for _ in range((MAX_STEPS if logistic else 1) * converged):
            summand = partial(
                _sums, weights, narrow, wide, logistic, skip_errors, theta, projection
            )
            sums = rows.defer(summand, columns)()
            score = np.r_[sums["score"], sums["wide_score"] - ridge * theta[size:]]
            solved = _solve(sums["wide"], np.column_stack([sums["cross"], score[size:]]), ridge)
            projection = solved[:, :-1]
            reduced = sums["information"] - sums["cross"].T @ projection
            bread = pseudo_inverse(reduced)
            step = bread @ (score[:size] - projection.T @ score[size:])
            step = np.r_[step, solved[:, -1] - projection @ step]
            theta = theta + (np.clip(step, -2, 2) if logistic else step)
            converged = not logistic or bool(abs(step @ score) < 1e-6)
            if logistic and converged:
                break
    blocks = [[sums["information"], sums["cross"].T], [sums["cross"], sums["wide"]]]
    return Regression(
        weights.groups,
        encoder,
        logistic,
        theta,
        information=sparse.block_array(blocks, format="csr"),
        reduced=reduced,
        projection=projection,
        covariance=bread @ sums["scatter"].matrix @ bread,
        noise=sums["squares"] / max(sample.rows - len(theta), 1),
        converged=converged,
    )


def _sums(
    weights: Weights,
    narrow: Encoder,
    wide: list[Term],
    logistic: bool,
    skip_errors: bool,
    theta: Array,
    projection: Array,
    block: pd.DataFrame,
) -> Sums:
    """A block's score and information and, unless `skip_errors`, the meat of the sandwich."""
    groups, size = len(weights.groups), projection.shape[1]
    total: Sums = {}
    for rows in narrow.chunks(block):
        x, w = narrow.encode(rows), weights.of(rows) * row_weights(rows)
        levels = [term.as_sparse(rows[term.column]) for term in wide]
        d = sparse.hstack([sparse.csr_array((len(rows), 0)), *levels], format="csr")
        fitted = (theta[:groups, None] + (x @ theta[groups:size] + d @ theta[size:])).T
        slope = w
        if logistic:
            fitted = expit(fitted)
            slope = w * fitted * (1 - fitted)
        errors = w * (rows[OUTCOME].to_numpy()[:, None] - fitted)
        error, steepness = errors.sum(axis=1), slope.sum(axis=1)
        weighted, cross = x.T * steepness, slope.T @ x
        sums = {
            "score": np.r_[errors.sum(axis=0), error @ x],
            "information": np.block([[np.diag(slope.sum(axis=0)), cross], [cross.T, weighted @ x]]),
            "wide_score": d.T @ error,
            "cross": d.T @ np.hstack([slope, weighted.T]) if wide else projection,
            "wide": d.T @ d.multiply(steepness[:, None]),
            "squares": error @ error,
        }
        if not skip_errors:
            scores = np.empty((size, len(rows))).T
            scores[:, :groups] = errors
            np.multiply(x, error[:, None], out=scores[:, groups:])
            if wide:
                scores -= (d @ projection) * error[:, None]
            sums["scatter"] = Scatter.of(scores, rows)
        total = {key: total[key] + part if total else part for key, part in sums.items()}
    return total


def _solve(gram: sparse.csr_array, right: Array, ridge: float) -> Array:
    """One wide category has a diagonal Gram matrix, and several have a sparse one."""
    if not len(right):
        return right
    return splu((gram + ridge * sparse.eye_array(len(right))).tocsc(), "MMD_AT_PLUS_A").solve(right)


def pseudo_inverse(gram: Array) -> Array:
    """Users' features are often collinear: a total beside its parts, or a state and its ZIPs."""
    return np.linalg.pinv(gram, rcond=1e-11, hermitian=True)
