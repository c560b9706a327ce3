"""Small ridge regressions in memory, multinomial and logistic, as for the response model."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from fairness_core.data.scatter import weighted_gram
from fairness_core.data.table import Array

CONVERGED = 1e-6
"""A Newton decrement under this leaves every coefficient within 0.001 standard errors."""


def probability_design(p: Array) -> tuple[Array, Array]:
    """log p, and predictors made from p, of which the first is the constant."""
    log_p = np.log(np.maximum(p, 1e-4))
    contrasts = (log_p - log_p.mean(axis=1, keepdims=True)) / 3
    return log_p, np.vstack([np.ones(len(p)), p.T, contrasts.T]).T


def fit_softmax(design: Array, targets: Array, offset: Array, penalty: float) -> Array:
    """Ridge multinomial regression. It shrinks toward `offset`, which scikit-learn's cannot."""
    shape = (design.shape[1], targets.shape[1])
    ridge = _ridge(design, penalty)[:, None]
    # With a row for each class, the sums over classes run along the long side.
    x, y, start = (np.ascontiguousarray(each.T) for each in (design, targets, offset))

    def loss(flat: Array) -> tuple[float, Array]:
        beta = flat.reshape(shape)
        log_q = log_softmax(start + beta.T @ x, axis=0)
        value = 0.5 * (ridge * beta**2).sum() - np.vdot(y, log_q)
        gradient = x @ (np.exp(log_q) - y).T + ridge * beta
        return value / len(design), gradient.ravel() / len(design)

    fit = minimize(loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", tol=1e-7)
    return fit.x.reshape(shape)


def fit_logistic(design: Array, flags: Array, penalty: float = 0.1) -> Array:
    """`fit_softmax` for two classes: the coefficients of the log odds that a flag is 1."""
    return ridge_logit(design, flags, np.ones(len(design)), _ridge(design, penalty) / 2)[0]


def ridge_logit(design: Array, flags: Array, weights: Array, ridge: Array) -> tuple[Array, Array]:
    """A logistic regression's coefficients, by Newton's method, and their penalised information.

    Unlike in scikit-learn, each coefficient has its own `ridge`, and `flags` may be all alike, or
    be probabilities.
    """

    def loss(beta: Array) -> float:
        log_odds = design @ beta
        return weights @ (np.logaddexp(0, log_odds) - flags * log_odds) + ridge @ beta**2 / 2

    beta = np.zeros(design.shape[1])
    least = loss(beta)
    while True:
        fitted = expit(design @ beta)
        information = weighted_gram(design, weights * fitted * (1 - fitted)) + np.diag(ridge)
        score = (weights * (flags - fitted)) @ design - ridge * beta
        step = np.linalg.solve(information, score)
        while step @ score > CONVERGED and not (tried := loss(beta + step)) < least:
            step /= 2
        if not step @ score > CONVERGED:
            return beta + step, information
        beta, least = beta + step, tried


def _ridge(design: Array, penalty: float) -> Array:
    """Each coefficient's penalty. The constant has hardly any."""
    return np.r_[0.01, np.full(design.shape[1] - 1, penalty)]
