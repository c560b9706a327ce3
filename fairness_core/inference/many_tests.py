"""Thousands of noisy estimates at once: which stand out, and what each is likely to be."""

import numpy as np
from scipy.special import softmax
from scipy.stats import false_discovery_control

from fairness_core.data.table import Array

GRID_POINTS, EM_STEPS = 41, 100
"""Judgements. The fit is stopped early on purpose: that keeps its prior smooth."""


def discoveries(p_values: Array, rate: float) -> Array:
    """Benjamini and Hochberg's: of those marked, at most `rate` are expected to be false."""
    return false_discovery_control(p_values) <= rate if len(p_values) else np.zeros(0, bool)


def shrunk(estimates: Array, errors: Array) -> Array:
    """Posterior means, under a prior on a grid that is fitted to the estimates themselves.

    This is Kiefer and Wolfowitz's empirical Bayes. A normal prior would pull the few who really
    differ almost all the way back to the many who do not.
    """
    grid = np.linspace(estimates.min(), estimates.max(), GRID_POINTS)
    grid = np.union1d(grid, np.quantile(estimates, np.linspace(0, 1, GRID_POINTS)))
    likelihood = softmax(-0.5 * ((estimates[:, None] - grid) / errors[:, None]) ** 2, axis=1)
    prior = np.ones(len(grid))
    for _ in range(EM_STEPS):
        prior *= (1 / (likelihood @ prior)) @ likelihood / len(estimates)
    return likelihood @ (prior * grid) / (likelihood @ prior)
