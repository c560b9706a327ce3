"""From scores to outcomes at today's rate or total, and how well outcomes agree with a target."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fairness_core.data.table import Array
from fairness_core.remedies.rows import Rows

Metric = Literal["auc", "correlation"]


@dataclass(frozen=True, eq=False)
class Performance:
    """A metric's value, and what each row adds to its error."""

    value: float
    influence: Array

    def loss(self, against: "Performance", rows: Rows) -> tuple[float, float]:
        """The share of `against` that is given up, and its paired standard error."""
        ratio = self.value / against.value
        return 1 - ratio, rows.error(self.influence - ratio * against.influence) / against.value


class Dealer:
    """Hands out today's outcomes again, the highest to the highest score.

    So every candidate approves as many people and collects as much premium as today, with one
    threshold for everyone, and none can narrow a gap just by flattening all prices.
    """

    def __init__(self, rows: Rows, metric: Metric, seed: int) -> None:
        self.rows, self.metric = rows, metric
        self._values, self._today = np.unique(rows.outcome, return_inverse=True)
        self._reach = np.cumsum(np.bincount(self._today, rows.weight))
        # Equal scores are put in order by lot, never by their place in a sorted file.
        self._lots = np.random.default_rng(seed).permutation(len(rows))
        self._weight = rows.weight * np.isfinite(rows.target)
        self._target = np.nan_to_num(rows.target)

    def today(self) -> Performance:
        return self._performance(self._today)

    def deal(self, scores: Array) -> tuple[Array, Performance]:
        """Each row's new outcome, and the performance of those outcomes."""
        order = self._lots[np.argsort(scores[self._lots])]
        weight = self.rows.weight[order]
        level = np.empty(len(order), dtype=np.intp)
        level[order] = np.searchsorted(self._reach[:-1], np.cumsum(weight) - weight / 2)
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
    """Pearson's correlation."""
    share = weight / weight.sum()
    x, y = (each - share @ each for each in (values, target))
    x, y = (each / max(np.sqrt(share @ each**2), 1e-300) for each in (x, y))
    r = float(share @ (x * y))
    return Performance(r, share * (x * y - r * (x**2 + y**2) / 2))
