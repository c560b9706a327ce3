"""A draw of rows for the standard errors of figures that carry no verdict, in a large table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairness_core.data.columns import CLUSTER, ROW
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array, row_lottery
from fairness_core.membership.weights import Weights

ROWS = 100_000
"""Measured on a million rows: so many give nearly every standard error to within 1% of itself."""
_SALT = 11
"""Added to the seed, whose own lottery chooses the pilot."""


@dataclass(frozen=True, eq=False)
class ErrorDraw:
    """Poisson sampling in proportion to size, for a Horvitz-Thompson estimate of Σ φ φᵀ.

    A row's φ is about its leverage times its deviation. With a and b the mean squares of those,
    scaled to average one, it is drawn with the chance rate · (1 + a)(1 + b) / 4. So the rows of a
    small group, and rare or extreme values, are kept where a simple draw would miss them.
    """

    rate: float
    seed: int
    leverage_scales: Array
    centres: Array
    value_scales: Array

    @classmethod
    def fit(cls, sample: Sample, weights: Weights, values: Array) -> "ErrorDraw | None":
        """From the pilot's (n, V) `values`. None if the table is small, or has clusters."""
        if sample.pilot_share == 1 or CLUSTER in sample.columns:
            return None
        leverages = np.diag(weights.gram) / weights.divisor**2 / sample.rows
        variances = np.array([each.var() for each in values.T])
        leverage_scales, value_scales = (
            1 / (len(squares) * np.maximum(squares, 1e-100)) for squares in (leverages, variances)
        )
        rate, seed = ROWS / sample.rows, sample.spec.seed + _SALT
        return cls(rate, seed, leverage_scales, values.mean(axis=0), value_scales)

    def chances(self, leverage: Array, values: Array) -> Array:
        """Of rows with this (n, K) `leverage` and these (n, V) `values`."""
        a = leverage**2 @ self.leverage_scales
        b = (values - self.centres) ** 2 @ self.value_scales
        return np.minimum(self.rate * (1 + a) * (1 + b) / 4, 1)

    def rows(self, block: pd.DataFrame, chances: Array) -> Array:
        """The places in `block` of the rows that are drawn."""
        return np.flatnonzero(row_lottery(block[ROW].to_numpy(), self.seed) < chances)
