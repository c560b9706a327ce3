"""Telling a premium that was earned over a row's exposure from one that is a rate."""

import numpy as np

from fairness_core.data.table import Array

MAX_ELASTICITY = 0.6
"""Of a rate in the exposure. It is 1 for an earned premium and near 0 for a rate, though short
policies are often dearer. A judgement between the two."""
MIN_SPREAD = 0.05
"""Of the log exposure: with less, nearly all rows have the same, and the two readings agree."""


def elasticity(premiums: Array, exposures: Array) -> float:
    """The slope of the log premium on the log exposure, over the rows that have both."""
    pairs = np.array([premiums, exposures])
    logs = np.log(pairs[:, (np.isfinite(pairs) & (pairs > 0)).all(axis=0)])
    varied = logs.shape[1] > 1 and logs[1].std() > MIN_SPREAD
    return float(np.polyfit(logs[1], logs[0], 1)[0]) if varied else 0.0
