"""How candidates are evaluated: the train, validation and test split, and the metrics."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from fairness_core.data.table import Array, row_lottery

TRAIN_SHARE, CHOOSE_SHARE = 0.4, 0.25
"""The shares for training and validation. A judgement: the held-out rest is large because gaps from
names need many rows."""
MAX_TRAIN_ROWS, MAX_CHOOSE_ROWS = 60_000, 40_000
"""A judgement: past these a model gains little, and further rows are better spent held out."""
Metric = Literal["auc", "correlation"]


@dataclass(frozen=True, eq=False)
class Rows:
    """Records with what a search needs of each. Only `frame` ever reaches a candidate's score."""

    frame: pd.DataFrame
    outcome: Array
    target: Array
    """What candidates predict, signed so that a higher target calls for a higher outcome. NaN where
    the truth is unknown."""
    weight: Array
    cluster: Array
    groups: list[str]
    group_weights: Array
    """(n, K): weights that are unbiased for the groups' indicators, and can be negative."""

    def __len__(self) -> int:
        return len(self.outcome)

    def take(self, chosen: Array) -> "Rows":
        return Rows(
            self.frame[chosen].reset_index(drop=True),
            self.outcome[chosen],
            self.target[chosen],
            self.weight[chosen],
            self.cluster[chosen],
            self.groups,
            self.group_weights[chosen],
        )

    @cached_property
    def leverage(self) -> Array:
        """h, (n, K), such that the group means of v are hᵀ v."""
        weighted = self.group_weights * self.weight[:, None]
        counts = weighted.sum(axis=0)
        return weighted / np.where(counts > 0, counts, np.inf)

    def contrast(self, group: str, reference: str) -> Array:
        """c, (n,), such that the group's gap in v is c · v."""
        columns = self.leverage[:, [self.groups.index(group), self.groups.index(reference)]]
        return columns[:, 0] - columns[:, 1]

    def gap(self, values: Array, group: str, reference: str) -> tuple[float, float]:
        """The gap and its standard error, with no allowance for bias from name effects."""
        contrast = self.contrast(group, reference)
        centred = values - np.average(values, weights=self.weight)
        return float(contrast @ values), self.error(contrast * centred)

    def error(self, influence: Array) -> float:
        """The cluster-robust standard error of a statistic, from each row's `influence` on it."""
        return float(np.linalg.norm(np.bincount(self._cluster_numbers, influence)))

    @cached_property
    def _cluster_numbers(self) -> Array:
        return pd.factorize(self.cluster)[0]


def split_rows(cluster: Array, seed: int) -> tuple[Array, Array, Array]:
    """Masks for a random train, validation and test split, in which a cluster stays whole."""
    # Not `seed` itself, whose lottery has chosen which rows are in the pilot.
    lottery = row_lottery(cluster, seed + 11)
    train = min(TRAIN_SHARE, MAX_TRAIN_ROWS / max(len(cluster), 1))
    seen = train + min(CHOOSE_SHARE, MAX_CHOOSE_ROWS / max(len(cluster), 1))
    return lottery < train, (lottery >= train) & (lottery < seen), lottery >= seen


@dataclass(frozen=True, eq=False)
class Performance:
    """A metric's value, and its influence function at each row."""

    value: float
    influence: Array

    def loss(self, against: "Performance", rows: Rows) -> tuple[float, float]:
        """The share of `against` that is lost, and its paired standard error (delta method)."""
        ratio = self.value / against.value
        return 1 - ratio, rows.error(self.influence - ratio * against.influence) / against.value


class RankMatcher:
    """Turns scores into outcomes by quantile mapping: today's outcomes, reassigned by rank.

    So every candidate approves as many people and collects as much premium as today, with one
    threshold for everyone, and none can narrow a gap just by flattening all prices.
    """

    def __init__(self, rows: Rows, metric: Metric, seed: int) -> None:
        self.rows, self.metric = rows, metric
        self._values, self._today = np.unique(rows.outcome, return_inverse=True)
        self._cumulative = np.cumsum(np.bincount(self._today, rows.weight))
        # Ties are broken at random, never by their place in a sorted file.
        self._tie_breaks = np.random.default_rng(seed).permutation(len(rows))
        self._weight = rows.weight * np.isfinite(rows.target)
        self._target = np.nan_to_num(rows.target)

    def today(self) -> Performance:
        return self._performance(self._today)

    def assign(self, scores: Array) -> tuple[Array, Performance]:
        """Each row's new outcome, and the performance of those outcomes."""
        order = self._tie_breaks[np.argsort(scores[self._tie_breaks])]
        weight = self.rows.weight[order]
        level = np.empty(len(order), dtype=np.intp)
        level[order] = np.searchsorted(self._cumulative[:-1], np.cumsum(weight) - weight / 2)
        return self._values[level], self._performance(level)

    def _performance(self, level: Array) -> Performance:
        if self.metric == "auc":
            return auc(level, self._target, self._weight)
        return correlation(self._values[level], self._target, self._weight)


def auc(level: Array, target: Array, weight: Array) -> Performance:
    """The area under the ROC curve of ordered levels 0, 1, ..., with DeLong's influence.

    For a yes-or-no decision it is the balanced accuracy. A `target` between 0 and 1 counts
    partly on each side.
    """
    ones, zeros = weight * target, weight * (1 - target)
    ones, zeros = ones / ones.sum(), zeros / zeros.sum()
    ones_at, zeros_at = np.bincount(level, ones), np.bincount(level, zeros)
    zeros_below = (np.cumsum(zeros_at) - zeros_at / 2)[level]
    ones_above = 1 - (np.cumsum(ones_at) - ones_at / 2)[level]
    area = float(ones @ zeros_below)
    return Performance(area, ones * (zeros_below - area) + zeros * (ones_above - area))


def correlation(values: Array, target: Array, weight: Array) -> Performance:
    """Pearson's weighted correlation, with its influence function."""
    share = weight / weight.sum()
    x, y = (each - share @ each for each in (values, target))
    x, y = (each / max(np.sqrt(share @ each**2), 1e-300) for each in (x, y))
    r = float(share @ (x * y))
    return Performance(r, share * (x * y - r * (x**2 + y**2) / 2))
