"""Checks on probabilities from another proxy, which may not be what the linear estimator needs."""

import numpy as np
import pandas as pd

from fairness_core.checks import at_most
from fairness_core.data.table import Array
from fairness_core.membership.linear import LinearWeights
from fairness_core.membership.name_effects import name_effects
from fairness_core.results import Check

MAX_CERTAIN = 0.99
"""A judgement: no real proxy is certain of nearly everyone."""
MAX_PLACE_CORRELATION = 0.03
"""XX"""
CHANCE_Z = 2.33
"""One-sided, at a level of 1%."""
LEAST_PROBABILITY = 0.001
"""Added before the logarithm, since other tools round to three or four places."""


def check_not_labels(pilot: pd.DataFrame, weights: LinearWeights) -> Check:
    """Labels in place of probabilities hide the proxy's errors, which then cannot be undone."""
    certain = float(np.mean(weights.names(pilot).max(axis=1) > 0.999))
    return at_most("probabilities_have_doubt", certain, MAX_CERTAIN)


def made_with_place(p: Array, places: Array, *, presumed: bool) -> bool:
    """Whether the (n, K) probabilities used each row's place. `presumed` if too few share one.

    If they come from names alone, a place's distribution of p is the whole's times a linear
    function of p. What p does not explain linearly of log p then has mean zero in every place.
    A proxy that used the place has moved log p by the place's log shares.
    """
    logs = np.log(p + LEAST_PROBABILITY)
    residuals = logs - p @ np.linalg.lstsq(p, logs)[0]
    if (found := name_effects(pd.Series(places + 1), residuals)) is None:
        return presumed
    correlation = np.trace(found.covariance) / max(residuals.var(axis=0).sum(), 1e-300)
    margin = CHANCE_Z * found.resolution
    return bool(correlation > MAX_PLACE_CORRELATION + (-margin if presumed else margin))
