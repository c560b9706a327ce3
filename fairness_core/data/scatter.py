"""The meat of a sandwich variance estimator: heteroskedasticity-robust or cluster-robust."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from fairness_core.data.columns import CLUSTER
from fairness_core.data.table import Array

MAX_CLUSTERS = 2**16
"""More are merged at random into this many. Merged clusters are still independent, so the
variance stays unbiased; a standard error moves by about 1 / √(2 · 65,536), or 0.3%."""
CACHED_CELLS, MIN_CHUNK = 2**17, 512
"""Measured: a megabyte of numbers at a time stays in the processor's cache, where arithmetic is
several times quicker. With fewer rows than the second figure, the time goes on Python."""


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
    def of_chunks(cls, chunks: Iterable[Array], block: pd.DataFrame) -> "Scatter":
        """From φᵀ, (m, n), for each of the `row_chunks` of `block`."""
        if CLUSTER in block:
            return cls.of(np.hstack(list(chunks)).T, block)
        return cls(reduce(np.add, (chunk @ chunk.T for chunk in chunks)))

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


def row_chunks(rows: int, width: int) -> Iterator[slice]:
    """Runs of the rows whose `width` columns fit in the cache. There is always at least one."""
    step = max(CACHED_CELLS // max(width, 1), MIN_CHUNK)
    return (slice(start, start + step) for start in range(0, max(rows, 1), step))


def weighted_gram(values: Array, weights: Array) -> Array:
    """Σ w v vᵀ, from (n, V) `values` and (n,) `weights`."""
    chunks = row_chunks(*values.shape)
    return reduce(np.add, ((values[rows].T * weights[rows]) @ values[rows] for rows in chunks))
