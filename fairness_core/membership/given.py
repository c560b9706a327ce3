"""Checks on probabilities from another proxy, which may not be what the linear estimator needs."""

import numpy as np
import pandas as pd

from fairness_core.checks import at_most
from fairness_core.data.table import Array
from fairness_core.membership.linear import LinearWeights
from fairness_core.membership.name_effects import SharedNames
from fairness_core.results import Check

MAX_CERTAIN = 0.99
"""A judgement: no real proxy is certain of nearly everyone."""
MAX_PLACE_SHARE = 0.02
"""The share of variance in `made_with_place` that marks probabilities as made with place. On the
three rosters with ZIP codes it is at most 0.011 from names alone, and at least 0.09 from BISG."""
CHANCE_Z = 2.33
"""One-sided, at a level of 1%."""
LEAST_PROBABILITY = 0.001
"""Added before the logarithm, since other tools round to three or four places."""


def check_not_labels(pilot: pd.DataFrame, weights: LinearWeights) -> Check:
    """Hard labels hide the proxy's error rates, without which attenuation cannot be corrected."""
    certain = float(np.mean(weights.names(pilot).max(axis=1) > 0.999))
    return at_most("probabilities_have_doubt", certain, MAX_CERTAIN)


def made_with_place(p: Array, places: Array, census: Array) -> bool | None:
    """Whether the (n, K) probabilities `p` used each row's place, or None if nothing shows it.

    If they come from names alone, and names are independent of place within a group, the residual
    of log p on p has mean zero in every place. BISG adds the place's log shares to log p. So the
    test is the share of that residual's variance that place explains: its intraclass correlation
    in `places`, or its R² on the logarithm of the rows' `census` shares, which needs no two rows in
    one place.
    """
    logs = np.log(p + LEAST_PROBABILITY)
    residuals = logs - p @ np.linalg.lstsq(p, logs)[0]
    variance = max(residuals.var(axis=0).sum(), 1e-12)
    design = np.column_stack([np.log(census), np.ones(len(p))])
    coefficients, _, rank, _ = np.linalg.lstsq(design, residuals)
    # Each margin is CHANCE_Z standard errors of the share where place plays no part.
    explained = (design @ coefficients).var(axis=0).sum() / variance - (rank - 1) / len(p)
    tests = [(explained, CHANCE_Z * np.sqrt(2 * rank) / len(p))] if rank == design.shape[1] else []
    if shared := SharedNames.of(pd.Series(places + 1)):
        found = shared.effects(residuals)
        tests.append((np.trace(found.covariance) / variance, CHANCE_Z * found.relative_error))
    if any(share - margin > MAX_PLACE_SHARE for share, margin in tests):
        return True
    return False if any(share + margin < MAX_PLACE_SHARE for share, margin in tests) else None
