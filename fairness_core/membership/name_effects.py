"""A test of the exclusion restriction: the variance component of residuals that is due to names."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse, stats

from fairness_core.data.table import Array

EXPECTED_CORRELATION = 0.05
"""Weighting names for this within-name correlation keeps the commonest from deciding alone.
A judgement, which affects only the power of the test."""
MIN_PAIRS = 30
"""The textbook least for a normal approximation."""


@dataclass(frozen=True, eq=False)
class NameEffects:
    """The effects of one kind of name on V variables."""

    covariance: Array
    """(V, V): the covariance of the names' random effects. It is unbiased,
    and so as often negative as positive where there are none."""
    z: Array
    """(V,): standard normal where there are none."""
    relative_error: float
    """The standard error of a variance, as a share of the residuals' own variance."""


def name_effects(keys: pd.Series, residuals: Array) -> NameEffects | None:
    """A U-statistic: the mean product of the (n, V) residuals over all pairs of rows with one key.

    A key that is 0 or missing is no name. The result is None if too few rows share a name to tell.
    """
    named = (keys.notna() & (keys != 0)).to_numpy()
    codes, distinct = pd.factorize(keys[named])
    sizes = np.bincount(codes, minlength=len(distinct))
    pairs = sizes * (sizes - 1.0)
    if pairs.sum() < 2 * MIN_PAIRS:
        return None
    u = np.ascontiguousarray(residuals if named.all() else residuals[named])
    by_name = sparse.csc_array((np.ones(len(u)), codes, np.arange(len(u) + 1)))
    weight = (sizes > 1) / (1 + (sizes - 1) * EXPECTED_CORRELATION)
    totals, squares = by_name @ u, u * u
    products = (totals.T * weight) @ totals - (u.T * weight[codes]) @ u

    fourths = squares * squares
    s2, s3, s4, s6 = (
        by_name @ power for power in (squares, squares * u, fourths, fourths * squares)
    )
    variance = 2 * weight**2 @ np.maximum(s2 * s2 - s4, 0)
    third = weight**3 @ (8 * (s2 * (s2 * s2 - 3 * s4) + 2 * s6) + 4 * (s3 * s3 - s6))
    error = np.sqrt(np.where(variance > 0, variance, np.inf))
    # The sum is skewed to the right, most of all for rare outcomes: match three moments.
    skew = np.maximum(third / error**3, 1e-3)
    tail = stats.pearson3.sf(np.diag(products) / error, skew)
    z = stats.norm.isf(np.clip(tail, 1e-300, 0.999))
    total = weight @ pairs
    return NameEffects(products / total, z, float(np.sqrt(2 * weight**2 @ pairs) / total))
