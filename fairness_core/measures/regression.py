"""Linear or logistic regression on group and controls, with the weights as the group."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from fairness_core.data.columns import OUTCOME
from fairness_core.data.encoding import Basis, Encoder
from fairness_core.data.sample import Sample, row_weights
from fairness_core.data.scatter import Scatter
from fairness_core.data.table import Array, Sums
from fairness_core.inference.quantity import UNDEFINED, Quantity
from fairness_core.membership.model import Membership
from fairness_core.membership.weights import Weights

MAX_STEPS = 25
"""Of Newton's method, as in R's `glm`."""
MAX_LOG_ODDS = 12.0
"""A difference beyond this means that the fit ran off, as it does when a rate is 0 or 1."""


@dataclass(frozen=True, eq=False)
class Regression:
    """θ is one intercept per group, then the coefficients of the encoded features."""

    groups: list[str]
    encoder: Encoder
    logistic: bool
    theta: Array
    information: Array
    """Minus the derivative of the score. Without a link, this is the design's Gram matrix."""
    covariance: Array
    converged: bool

    def difference(self, group: str, reference: str, *, like: Quantity) -> Quantity:
        """The group's coefficient. Names can bias it by as many standard errors as `like`."""
        if not (self.converged and {group, reference} <= set(self.groups)):
            return UNDEFINED
        contrast = np.zeros(len(self.theta))
        contrast[[self.groups.index(group), self.groups.index(reference)]] = 1, -1
        reachable = self.information @ (pseudo_inverse(self.information) @ contrast)
        value = float(contrast @ self.theta)
        collinear = not np.allclose(reachable, contrast, atol=1e-4)
        if collinear or (self.logistic and abs(value) > MAX_LOG_ODDS):
            return UNDEFINED
        error = np.sqrt(max(float(contrast @ self.covariance @ contrast), 0))
        scale = error / like.error if like.error > 0 else 0.0
        return Quantity.independent(value, error, scale * like.name_bias, scale * like.disagreement)


def regress(
    sample: Sample, membership: Membership, basis: Basis, *, logistic: bool = False
) -> Regression:
    """Solve Σᵢ Σₖ wᵢₖ zᵢₖ (yᵢ - g(zᵢₖ·θ)) = 0, where zᵢₖ is row i as a member of group k.

    With reported groups this is ordinary least squares or logistic regression, with
    heteroscedasticity-robust errors.
    """
    weights = membership.headline
    columns = [OUTCOME, *sample.features, *weights.columns]
    encoder = Encoder.fit(sample.pilot, sample.features, basis)
    theta = np.zeros(len(weights.groups) + encoder.width)
    # Most steps are taken on the pilot; the last ones, and the errors, on every row.
    stages = [(Sample.of(sample.pilot, sample.spec), 2), *[(sample, 1)] * (sample.pilot_share < 1)]
    for rows, linear_steps in stages:
        for _ in range(MAX_STEPS if logistic else linear_steps):
            sums = rows.defer(partial(_sums, weights, encoder, logistic, theta), columns)()
            bread = pseudo_inverse(sums["information"])
            step = bread @ sums["score"]
            theta = theta + (np.clip(step, -2, 2) if logistic else step)
            converged = not logistic or abs(step @ sums["score"]) < 1e-6
            if logistic and converged:
                break
    covariance = bread @ sums["scatter"].matrix @ bread
    groups, information = weights.groups, sums["information"]
    return Regression(groups, encoder, logistic, theta, information, covariance, converged)


def _sums(
    weights: Weights, encoder: Encoder, logistic: bool, theta: Array, block: pd.DataFrame
) -> Sums:
    groups = len(weights.groups)
    scatter = Scatter.of(np.zeros((0, len(theta))), block[:0])
    score, information = np.zeros(len(theta)), np.zeros((len(theta), len(theta)))
    for rows in encoder.chunks(block):
        x, w = encoder.encode(rows), weights.of(rows) * row_weights(rows)
        fitted = theta[:groups] + (x @ theta[groups:])[:, None]
        slope = w
        if logistic:
            fitted = expit(fitted)
            slope = w * fitted * (1 - fitted)
        errors = w * (rows[OUTCOME].to_numpy()[:, None] - fitted)
        scores = np.vstack([errors.T, x.T * errors.sum(axis=1)])
        cross = slope.T @ x
        square = (x.T * slope.sum(axis=1)) @ x
        information += np.block([[np.diag(slope.sum(axis=0)), cross], [cross.T, square]])
        score += scores.sum(axis=1)
        scatter += Scatter.of(scores.T, rows)
    return {"score": score, "information": information, "scatter": scatter}


def pseudo_inverse(gram: Array) -> Array:
    """Users' features are often collinear: a total beside its parts, or a state and its ZIPs."""
    return np.linalg.pinv(gram, rcond=1e-11, hermitian=True)
