"""A weighted logistic regression of the truth, with the covariance of its coefficients."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from fairness_core.data.sample import row_weights
from fairness_core.data.scatter import Scatter
from fairness_core.data.table import Array

RIDGE = 0.25
"""A normal prior with a standard deviation of 2 on each standardised coefficient: about the weakly
informative default of Gelman and others. It settles separation and collinear features."""


class Logit(NamedTuple):
    coefficients: Array
    covariance: Array
    """The sandwich estimate, which allows for weights and clusters."""


def fit_logit(design: Array, flags: Array, rows: pd.DataFrame) -> Logit:
    """The first column of `design` is the constant. `rows` hold the weights and clusters."""
    weights = row_weights(rows)[:, 0]
    model = LogisticRegression(C=1 / RIDGE, fit_intercept=False, solver="newton-cholesky", tol=1e-8)
    coefficients = model.fit(design, flags, weights).coef_[0]
    fitted = expit(design @ coefficients)
    information = (design.T * (weights * fitted * (1 - fitted))) @ design
    bread = np.linalg.inv(information + RIDGE * np.eye(len(coefficients)))
    meat = Scatter.of(design * (weights * (flags - fitted))[:, None], rows).matrix
    return Logit(coefficients, bread @ meat @ bread)
