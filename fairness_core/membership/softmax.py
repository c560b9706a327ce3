"""The small multinomial regression behind the response model and the recalibrated proxy."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from fairness_core.data.table import Array


def probability_design(p: Array) -> tuple[Array, Array]:
    """log p, and predictors made from p, of which the first is the constant."""
    log_p = np.log(np.maximum(p, 1e-4))
    contrasts = (log_p - log_p.mean(axis=1, keepdims=True)) / 3
    return log_p, np.column_stack([np.ones(len(p)), p, contrasts])


def fit_softmax(design: Array, targets: Array, offset: Array, penalty: float) -> Array:
    """Ridge multinomial regression. It shrinks toward `offset`, which scikit-learn's cannot."""
    shape = (design.shape[1], targets.shape[1])
    ridge = np.r_[0.01, np.full(shape[0] - 1, penalty)][:, None]

    def loss(flat: Array) -> tuple[float, Array]:
        beta = flat.reshape(shape)
        log_q = log_softmax(offset + design @ beta, axis=1)
        value = 0.5 * (ridge * beta**2).sum() - (targets * log_q).sum()
        gradient = design.T @ (np.exp(log_q) - targets) + ridge * beta
        return value / len(design), gradient.ravel() / len(design)

    fit = minimize(loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", tol=1e-7)
    return fit.x.reshape(shape)


def fit_logistic(design: Array, flags: Array, penalty: float = 0.1) -> Array:
    """The coefficients of the log odds that a flag is 1, by default with hardly any ridge."""
    targets = np.column_stack([1 - flags, flags])
    beta = fit_softmax(design, targets, np.zeros_like(targets), penalty)
    return beta[:, 1] - beta[:, 0]
