"""A draw of rows for the standard errors of figures that carry no verdict, in a large table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairness_core.data.columns import CLUSTER, ROW
from fairness_core.data.sample import Sample
from fairness_core.data.scatter import row_chunks
from fairness_core.data.table import Array, row_lottery
from fairness_core.membership.weights import Weights

ROWS = 100_000
"""Measured on six books of a million rows, with reported, assisted and proxied groups: 19 in 20
standard errors came within 2% of those from every row, and the worst was 3% off."""
EVEN_SHARE = 0.25
"""Of the draw, the part that is spread evenly over the rows. A judgement: it is for what sizes
miss, such as the terms of traits and of estimated shares."""
_SALT = 11
"""Added to the seed, whose own lottery chooses the pilot."""


@dataclass(frozen=True, eq=False)
class ErrorDraw:
    """Poisson sampling in proportion to size, for a Horvitz-Thompson estimate of Σ φ φᵀ.

    A row's φ for a mean is about its leverage times its deviation from that mean. Its size is its
    share of each mean's variance, averaged over the means. So the rows of a small group are kept,
    and those with a value that is rare or extreme in their own group, however usual in others.
    """

    rate: float
    seed: int
    centres: Array
    """(V,): each variable's mean."""
    offsets: Array
    """(K, V): how far each group's is from that."""
    scales: Array
    """(K, V): what makes the rows' sizes average one."""

    @classmethod
    def fit(cls, sample: Sample, weights: Weights, values: Array) -> "ErrorDraw | None":
        """From the pilot's (n, V) `values`. None if the table is small, or has clusters."""
        if sample.pilot_share == 1 or CLUSTER in sample.columns:
            return None
        squares, centres = weights.influence(sample.pilot).leverage ** 2, values.mean(axis=0)
        totals, second = np.zeros((2, len(weights.groups), len(centres)))
        for rows in row_chunks(*values.shape):
            deviations = values[rows] - centres
            totals += squares[rows].T @ deviations
            second += squares[rows].T @ deviations**2
        offsets = totals / np.maximum(squares.sum(axis=0), 1e-100)[:, None]
        # Where a group has one value in the pilot, only rounding is left, and any other is kept.
        variances = np.maximum(second - offsets * totals, 1e-9 * second + 1e-100)
        scales = len(values) / (variances.size * variances)
        return cls(ROWS / sample.rows, sample.spec.seed + _SALT, centres, offsets, scales)

    def chances(self, leverage: Array, values: Array) -> Array:
        """Of rows with this (n, K) `leverage` and these (n, V) `values`."""
        deviations, crossed = (values - self.centres).T, self.scales * self.offsets
        distances = self.scales @ deviations**2 - 2 * crossed @ deviations
        distances += (crossed * self.offsets).sum(axis=1, keepdims=True)
        sizes = np.einsum("kn,kn->n", distances, leverage.T**2)
        return np.minimum(self.rate * (EVEN_SHARE + (1 - EVEN_SHARE) * sizes), 1)

    def rows(self, block: pd.DataFrame, chances: Array) -> Array:
        """The places in `block` of the rows that are drawn."""
        return np.flatnonzero(row_lottery(block[ROW].to_numpy(), self.seed) < chances)
