"""The linear family: one GLM, and its variants from the same cross-products."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from fairness_core.data.table import Array
from fairness_core.remedies.inputs import Matrices

RIDGE = {"light": 1e-3, "strong": 0.05}
"""Per unit of the rows' total weight. A judgement: the first only steadies the fit, and the second
flattens rare levels and the bends of the splines."""


class Glm:
    """A logistic regression, or least squares on an amount or its logarithm, with splines.

    A variant minimises the quadratic approximation of the loss at the full model's optimum, so it
    costs one small solve and no pass over the rows.
    """

    def __init__(self, matrices: Matrices, target: Array, weight: Array) -> None:
        self._inputs = matrices.inputs
        response, self._curvature = _working_response(matrices, target, weight / weight.mean())
        share = weight * self._curvature
        share /= share.sum()
        self._design = matrices.linear - (share @ matrices.linear).astype(np.float32)
        scaled = self._design * np.sqrt(share, dtype=np.float32)[:, None]
        self._gram = (scaled.T @ scaled).astype(np.float64)
        self._moments = self._cross(share * (response - share @ response))

    def fit(
        self, dropped: Sequence[str] = (), coarsened: Sequence[str] = (), ridge: str = "light"
    ) -> Array:
        """The coefficients of every column of the linear matrix; zero for those left out."""
        return self._solve(self._moments, dropped, coarsened, ridge)

    def penalty_path(self, contrast: Array, dropped: Sequence[str], ridge: str) -> Array:
        """How the coefficients move as a penalty on the gap in mean prediction grows.

        With g the gradient of that gap and H the loss's Hessian, the path is β - λ H⁻¹ g. It is
        scaled so that one whole step closes the training rows' gap in scores.
        """
        direction = self._solve(self._cross(contrast * self._curvature), dropped, (), ridge)
        gaps = self._cross(contrast)
        reach = gaps @ direction
        return -direction * (gaps @ self.fit(dropped, (), ridge)) / reach if reach else direction

    def removals(self, contrast: Array) -> dict[str, tuple[float, float]]:
        """Per feature, the gap in scores that goes if it is dropped, and the fit that goes too."""
        width = self._inputs.encoder.width
        inverse = np.linalg.inv(self._gram[:width, :width] + RIDGE["light"] * np.eye(width))
        beta, gaps = self.fit()[:width], self._cross(contrast)[:width] @ inverse
        found = {}
        for column, own in self._inputs.encoder.spans.items():
            if own.stop > own.start:
                pull = np.linalg.solve(inverse[own, own], beta[own])
                found[column] = float(gaps[own] @ pull), float(beta[own] @ pull)
        return found

    def _cross(self, values: Array) -> Array:
        return (values.astype(np.float32) @ self._design).astype(np.float64)

    def _solve(
        self, moments: Array, dropped: Sequence[str], coarsened: Sequence[str], ridge: str
    ) -> Array:
        used = np.zeros(len(moments), dtype=bool)
        for column, own in self._inputs.encoder.spans.items():
            used[self._inputs.band_spans[column] if column in coarsened else own] = (
                column not in dropped
            )
        gram = self._gram[np.ix_(used, used)] + RIDGE[ridge] * np.eye(used.sum())
        beta = np.zeros(len(moments))
        beta[used] = solve(gram, moments[used], assume_a="sym")
        return beta


def _working_response(matrices: Matrices, target: Array, weight: Array) -> tuple[Array, Array]:
    """The response and row weights of the last step of iteratively reweighted least squares."""
    if not np.isin(target, (0, 1)).all():
        # Tariffs multiply their factors, and only the order of the scores is used.
        return np.log(target) if target.min() > 0 else target, np.ones(len(target))
    design = matrices.linear[:, : matrices.inputs.encoder.width].astype(np.float64)
    strength = RIDGE["light"] * len(target) * target.var()
    fit = LogisticRegression(C=1 / strength, solver="newton-cholesky", tol=1e-3)
    score = fit.fit(design, target, sample_weight=weight).decision_function(design)
    chance = expit(score)
    curvature = np.maximum(chance * (1 - chance), 1e-6)
    return score + (target - chance) / curvature, curvature
