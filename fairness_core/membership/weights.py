"""Weights that stand in for the indicator of each group."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairness_core.data.columns import REPORTED_GROUP
from fairness_core.data.encoding import positions
from fairness_core.data.table import Array, Sums, Table
from fairness_core.inference.quantity import Quantity, Source

CACHED_CELLS = 2**16


class Influence(NamedTuple):
    """Row i adds φ[k, v] = h[i, k] r[i, v] + Σⱼ z[i, j] s[j, k, v] to the error of mean k, v."""

    leverage: Array
    """h: (n, K)."""
    residuals: Array
    """r: (n, V)."""
    drivers: Array
    """z: (n, J)."""
    slopes: Array
    """s: (J, K, V)."""


@dataclass(frozen=True, eq=False)
class Weights:
    """(n, K) weights w, whose group means are Σ wₖ v / Σ wₖ."""

    name: str
    groups: list[str]
    columns: list[str]
    of: Callable[[pd.DataFrame], Array]
    counts: Array
    """Σ w: how many records each group has."""
    gram: Array
    """Σ w wᵀ."""
    shares: dict[str, Quantity]

    @property
    def effective_counts(self) -> Array:
        """How many records with a known group would give each group's mean as precisely."""
        return np.maximum(self.counts, 0) ** 2 / np.maximum(np.diag(self.gram), 1e-300)

    def leverage(self, block: pd.DataFrame) -> Array:
        """h, (n, K), such that the group means are Σ h v."""
        return self.of(block) / self.divisor

    @property
    def divisor(self) -> Array:
        return np.where(self.counts > 0, self.counts, np.inf)

    def sample(self, table: Table, size: int, seed: int, columns: list[str]) -> pd.DataFrame:
        """About `size` of the rows that have any weight, or all of them."""
        drawn = table.sample(round(size * table.rows / max(self.counts.sum(), 1)), seed, columns)
        return drawn[self.of(drawn).any(axis=1)].reset_index(drop=True)

    def influence(self, block: pd.DataFrame, values: Array, means: Array) -> Influence:
        """On the (K, V) `means` of (n, V) `values`: hₖ (v - mₖ)."""
        h = self.leverage(block)
        return Influence(h, values, h, -np.eye(len(means))[:, :, None] * means)


def plain_weights(
    name: str,
    table: Table,
    groups: list[str],
    columns: list[str],
    of: Callable[[pd.DataFrame], Array],
) -> Weights:
    """Weights that need nothing estimated from the table as a whole."""
    sums = table.sum(partial(weight_sums, of), columns)
    shares = share_quantities(groups, sums["counts"] / sums["rows"], mean_covariance(sums))
    return Weights(name, groups, columns, of, sums["counts"], sums["gram"], shares)


def weight_sums(of: Callable[[pd.DataFrame], Array], block: pd.DataFrame) -> Sums:
    w = of(block)
    return {"rows": len(w), "counts": w.sum(axis=0), "gram": w.T @ w}


def mean_covariance(sums: Sums) -> Array:
    """The covariance of the weights' means, from their `weight_sums`."""
    rows, counts = sums["rows"], sums["counts"]
    return (sums["gram"] - np.outer(counts, counts) / rows) / rows**2


def share_quantities(groups: list[str], shares: Array, covariance: Array) -> dict[str, Quantity]:
    source = Source(covariance, np.zeros_like(covariance))
    return dict(zip(groups, source.quantities(shares), strict=True))


def indicators(groups: Sequence[str], block: pd.DataFrame) -> Array:
    """(n, K): one where a row reports that group, so all zeros where it reports none of them."""
    position = positions(block[REPORTED_GROUP], groups)
    return (position[:, None] == np.arange(len(groups))).astype(np.float64)


def influence_gram(parts: Sequence[Influence]) -> Array:
    """Σ φ φᵀ, (K·V, K·V), where a row's φ is the sum of its parts."""
    shape = parts[0].slopes.shape[1:]
    drivers = np.vstack([part.drivers.T for part in parts])
    slopes = np.concatenate([part.slopes for part in parts]).reshape(len(drivers), -1).T
    products = [(part.leverage.T.copy(), part.residuals.T.copy()) for part in parts]
    gram, step = np.zeros((len(slopes),) * 2), max(CACHED_CELLS // len(slopes), 512)
    for start in range(0, drivers.shape[1], step):
        rows = slice(start, start + step)
        phi = slopes @ drivers[:, rows]
        cube = phi.reshape(*shape, -1)
        for h, r in products:
            cube += h[:, None, rows] * r[:, rows]
        gram += phi @ phi.T
    return gram
