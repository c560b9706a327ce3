"""Newton's method for least squares and the logit, over blocks of rows, with Firth's penalty."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.special import expit

from fairness_core.data.columns import OUTCOME
from fairness_core.data.encoding import Encoder, Term
from fairness_core.data.sample import Sample, row_weights
from fairness_core.data.scatter import Scatter
from fairness_core.data.table import Array, Sums, added
from fairness_core.membership.softmax import CONVERGED
from fairness_core.membership.weights import ReportedWeights, Weights

MAX_STEPS = {False: 25, True: 60}
"""The most iterations of Newton's method: as in R's `glm`, and more with Firth's penalty, whose
information is only approximate."""
NEAR = 0.002
"""Where a pass is dear, a step in the log odds that is shorter than this is taken as the last.
It leaves about its square in a coefficient, and at most half of itself in a relative error."""
MAX_LOG_ODDS = 12.0
"""Two groups' log odds that are further apart mean that one's rate is estimated at 0 or 1."""
WIDE_RIDGE = {False: 1e-10, True: 0.01}
"""The ridge penalty on high-cardinality ("wide") categories. In a linear fit it only keeps an empty
level solvable. In a logistic one it is a prior of ±10 in the log odds, against separation."""


@dataclass(frozen=True, eq=False)
class Point:
    """Where the fit stands. The fields are those of `Regression`."""

    theta: Array
    projection: Array
    held: Array


@dataclass(frozen=True, eq=False)
class Design:
    """What is fitted: an intercept for each group, slopes, and fixed effects."""

    weights: Weights
    narrow: Encoder
    wide: list[Term]
    logistic: bool
    firth: bool = False
    is_large: bool = False
    """Whether the table has more rows than its pilot."""

    @property
    def size(self) -> int:
        """How many coefficients there are besides the fixed effects."""
        return len(self.weights.groups) + self.narrow.width

    def at(self, rows: Sample, point: Point, *, errors: bool = True) -> "Newton":
        """One step of Newton's method, deferred. Firth's leverages take a pass of their own."""
        columns = [OUTCOME, *self.narrow.columns, *(t.column for t in self.wide)]

        def summed(point: Point, errors: bool, inverse: Array | None = None) -> "Newton":
            summand = partial(self._sums, point, errors, inverse)
            return Newton(self, point, rows.defer(summand, columns + self.weights.columns))

        if not self.firth:
            return summed(point, errors)
        plain = summed(point, False)
        found = summed(replace(point, projection=plain.projection), errors, plain.bread)
        return replace(found, penalty=plain.inverted[1] / 2)

    def _sums(self, point: Point, errors: bool, inverse: Array | None, block: pd.DataFrame) -> Sums:
        total: Sums = {}
        weights, start = self.weights.of(block) * row_weights(block), 0
        for rows in self.narrow.chunks(block):
            w, start = weights[start : start + len(rows)], start + len(rows)
            sums = self._chunk_sums(point, errors, inverse, rows, w)
            total = added(total, sums)
        return total

    def _chunk_sums(
        self, point: Point, errors: bool, inverse: Array | None, rows: pd.DataFrame, w: Array
    ) -> Sums:
        """The score, information and deviance and, with `errors`, the meat of the sandwich.

        `w` is each row's weight in each group. Given the `inverse` information, each row gains
        Firth's two pseudo-observations, a 0 and a 1, which weigh half its leverage each.
        """
        groups, size, theta = len(self.weights.groups), self.size, point.theta
        x = self.narrow.encode(rows)
        levels = [term.as_sparse(rows[term.column]) for term in self.wide]
        d = sparse.hstack([sparse.csr_array((len(rows), 0)), *levels], format="csr")
        y, weight = rows[OUTCOME].to_numpy()[:, None], w.sum(axis=1)
        linear = (theta[:groups, None] + (x @ theta[groups:size] + d @ theta[size:])).T
        fitted = expit(linear) if self.logistic else linear
        variance = fitted * (1 - fitted) if self.logistic else 1.0
        residuals = w * (y - fitted)
        if self.logistic:
            losses = -2 * w * np.log(np.maximum(np.abs(1 - y - fitted), 1e-300))
        else:
            losses = residuals * (y - fitted)

        def absorbed() -> Array:
            """zᵢₖ with the fixed effects projected out, less the 1 that marks group k."""
            z = np.zeros((size, len(rows))).T
            z[:, groups:] = x
            return z - d @ point.projection if self.wide else z

        pulls, slope = residuals, w * variance
        if inverse is not None:
            through = (z := absorbed()) @ inverse
            forms = np.einsum("ij,ij->i", through, z)[:, None] + 2 * through[:, :groups]
            leverage = slope * (forms + np.diag(inverse)[:groups])
            pulls, slope = residuals + leverage * (0.5 - fitted), slope + leverage * variance
        pull, steepness = pulls.sum(axis=1), slope.sum(axis=1)
        weighted, cross = x.T * steepness, slope.T @ x
        sums = {
            "score": np.r_[pulls.sum(axis=0), pull @ x, d.T @ pull],
            "information": np.block([[np.diag(slope.sum(axis=0)), cross], [cross.T, weighted @ x]]),
            "cross": d.T @ np.hstack([slope, weighted.T]) if self.wide else point.projection,
            "wide": d.T @ d.multiply(steepness[:, None]),
            "squares": pull @ pull,
            "deviance": losses.sum(),
            "moments": np.array([weight.sum(), weight @ y[:, 0], weight @ y[:, 0] ** 2]),
            "rows": np.count_nonzero(weight),
            "read": len(rows),
        }
        if not errors:
            return sums
        z = absorbed()
        if self.logistic:
            steep = variance * weight[:, None]
            sums["predictions"] = weight @ fitted
            sums["prediction_slopes"] = (
                steep.T @ z + np.eye(groups, size) * steep.sum(axis=0)[:, None]
            )
        if inverse is not None:
            pseudo = np.maximum(leverage, 0) * (0.5 - variance)
            sums["pseudo"] = (z.T * pseudo.sum(axis=1)) @ z
            sums["pseudo"][:groups] += _by_group(pseudo, z)
            sums["pseudo"][:, :groups] += z.T @ pseudo
        z *= residuals.sum(axis=1, keepdims=True)
        z[:, :groups] += residuals
        return sums | {"scatter": Scatter.of(z, rows)}


@dataclass(frozen=True, eq=False)
class Newton:
    """The sums at a point, and the step that they call for."""

    design: Design
    point: Point
    pending: Callable[[], Sums]
    penalty: float = 0.0
    """Firth's: half the log determinant of the information."""

    @property
    def sums(self) -> Sums:
        return self.pending()

    @property
    def objective(self) -> float:
        """The penalised log likelihood."""
        effects = self.point.theta[self.design.size :]
        return self.penalty - (self.sums["deviance"] + self._ridge * effects @ effects) / 2

    @property
    def _ridge(self) -> float:
        return WIDE_RIDGE[self.design.logistic]

    @cached_property
    def _score(self) -> Array:
        score = self.sums["score"].copy()
        score[self.design.size :] -= self._ridge * self.point.theta[self.design.size :]
        return score

    @cached_property
    def _solved(self) -> Array:
        right = np.column_stack([self.sums["cross"], self._score[self.design.size :]])
        return solve_wide(self.sums["wide"], right, self._ridge)

    @property
    def projection(self) -> Array:
        return self._solved[:, :-1]

    @cached_property
    def reduced(self) -> Array:
        return self.sums["information"] - self.sums["cross"].T @ self.projection

    @cached_property
    def inverted(self) -> tuple[Array, float]:
        """The inverse of a logit's information, and its log determinant, over the free terms.

        Weights from names can be negative, and the information then indefinite. The sizes of its
        eigenvalues still give a step uphill.
        """
        free = np.r_[~self.point.held, np.ones(self.design.narrow.width, bool)]
        values, vectors = np.linalg.eigh(self.reduced * np.outer(free, free))
        kept = (sizes := np.abs(values)) > 1e-13 * np.abs(values).max()
        return (vectors[:, kept] / sizes[kept]) @ vectors[:, kept].T, np.log(sizes[kept]).sum()

    @cached_property
    def bread(self) -> Array:
        return self.inverted[0] if self.design.logistic else pseudo_inverse(self.reduced)

    @cached_property
    def step(self) -> Array:
        size, score = self.design.size, self._score
        step = self.bread @ (score[:size] - self.projection.T @ score[size:])
        return np.r_[step, self._solved[:, -1] - self.projection @ step]

    @property
    def decrement(self) -> float:
        """By how much the step should lower the deviance."""
        return abs(float(self.step @ self._score))

    @property
    def converged(self) -> bool:
        near = self.design.is_large and np.abs(self.step).max() < NEAR
        return bool(near or self.decrement <= CONVERGED)

    @property
    def after(self) -> Point:
        return Point(self.point.theta + self.step, self.projection, self.point.held)


def maximise(first: Newton, rows: Sample) -> Newton:
    """Newton's method for a logit, with each step halved until the objective does not fall."""
    best, length, design, errors = first, 1.0, first.design, "scatter" in first.sums
    groups, estimated = len(first.point.held), not isinstance(design.weights, ReportedWeights)
    for _ in range(MAX_STEPS[design.firth]):
        if best.converged:
            break
        theta, step = best.point.theta, best.step
        # A step may move the log odds by two, or by half of what they have already come to.
        reach = max(2, np.abs(theta[: design.size]).max() / 2)
        theta = theta + length * step * min(1, reach / np.abs(step).max())
        # The likelihood from names has no maximum where a group's estimated rate is not in (0, 1).
        # That group is given the largest's intercept for good, so that the others can be fitted.
        largest = theta[np.argmax(design.weights.counts)]
        lost = estimated & (np.abs(theta[:groups] - largest) > MAX_LOG_ODDS) & ~best.point.held
        theta[:groups][lost] = largest
        point = Point(theta, best.projection, best.point.held | lost)
        tried = design.at(rows, point, errors=errors)
        better = lost.any() or tried.objective >= best.objective - CONVERGED
        best, length = (tried, 1.0) if better else (best, length / 2)
    return best


def _by_group(values: Array, z: Array) -> Array:
    """Σᵢ vᵢₖ zᵢₖ for each group k, where zᵢₖ is row i of `z` with a 1 added in place k."""
    return values.T @ z + np.eye(values.shape[1], z.shape[1]) * values.sum(axis=0)[:, None]


def solve_wide(gram: sparse.csr_array, right: Array, ridge: float) -> Array:
    """One wide category has a diagonal Gram matrix, and several have a sparse one."""
    if not len(right):
        return right
    return splu((gram + ridge * sparse.eye_array(len(right))).tocsc(), "MMD_AT_PLUS_A").solve(right)


def pseudo_inverse(gram: Array) -> Array:
    """Users' features are often collinear: a total beside its parts, or a state and its ZIPs."""
    return np.linalg.pinv(gram, rcond=1e-11, hermitian=True)
