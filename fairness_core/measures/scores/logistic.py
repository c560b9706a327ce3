"""A weighted logistic regression of the truth, with the covariance of its coefficients."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from fairness_core.data.sample import row_weights
from fairness_core.data.scatter import Scatter
from fairness_core.data.table import Array
from fairness_core.membership.softmax import ridge_logit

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
    coefficients, information = ridge_logit(design, flags, weights, np.full(design.shape[1], RIDGE))
    fitted, bread = expit(design @ coefficients), np.linalg.inv(information)
    meat = Scatter.of(design * (weights * (flags - fitted))[:, None], rows).matrix
    return Logit(coefficients, bread @ meat @ bread)
