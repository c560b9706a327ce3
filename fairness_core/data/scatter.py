"""The meat of a sandwich variance estimator: heteroskedasticity-robust or cluster-robust."""

from dataclasses import dataclass

import pandas as pd

from fairness_core.data.columns import CLUSTER
from fairness_core.data.table import Array

MAX_CLUSTERS = 2**16
"""More are merged at random into this many. Merged clusters are still independent, so the
variance stays unbiased; a standard error moves by about 1 / √(2 · 65,536), or 0.3%."""


@dataclass(frozen=True, eq=False)
class Scatter:
    """Σ φ φᵀ over independent units, where a cluster's φ is the sum of its rows'.

    The scatters of blocks add up to that of the table, even if clusters span blocks.
    """

    sums: Array | pd.DataFrame
    """Σ φ φᵀ itself, or, with clusters, each cluster's φ so far."""
    merged: bool = False

    @classmethod
    def of(cls, influence: Array, block: pd.DataFrame) -> "Scatter":
        """From φ, (n, m), for the rows of `block`."""
        if CLUSTER not in block:
            return cls(influence.T @ influence)
        return cls._by_cluster(pd.DataFrame(influence, block[CLUSTER].to_numpy()), merged=False)

    @classmethod
    def _by_cluster(cls, rows: pd.DataFrame, merged: bool) -> "Scatter":
        merged = merged or rows.index.nunique() > MAX_CLUSTERS
        return cls(rows.groupby(rows.index % MAX_CLUSTERS if merged else rows.index).sum(), merged)

    def __add__(self, other: "Scatter") -> "Scatter":
        if not isinstance(self.sums, pd.DataFrame):
            return Scatter(self.sums + other.sums)
        return self._by_cluster(pd.concat([self.sums, other.sums]), self.merged or other.merged)

    @property
    def matrix(self) -> Array:
        """(m, m). With G clusters it carries the usual correction of G / (G - 1)."""
        if not isinstance(self.sums, pd.DataFrame):
            return self.sums
        totals = self.sums.to_numpy()
        return totals.T @ totals * len(totals) / max(len(totals) - 1, 1)
