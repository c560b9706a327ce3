"""The rows of a search, dealt once into those to train on, to choose on, and to hold out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fairness_core.data.table import Array, row_lottery

TRAIN_SHARE, CHOOSE_SHARE = 0.4, 0.25
"""A judgement: the held-out rest is large because gaps from names need many rows."""
MAX_TRAIN_ROWS, MAX_CHOOSE_ROWS = 60_000, 40_000
"""A judgement: past these a model gains little, and further rows are better spent held out."""


@dataclass(frozen=True, eq=False)
class Rows:
    """Records with what a search needs of each. Only `frame` ever reaches a candidate's score."""

    frame: pd.DataFrame
    outcome: Array
    target: Array
    """What candidates predict, turned so that a higher target calls for a higher outcome.
    NaN where the truth is unknown."""
    weight: Array
    cluster: Array
    groups: list[str]
    group_weights: Array
    """(n, K): stand-ins for the groups' indicators, which can be negative."""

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
        """The gap and its standard error: quick, and blind to what else names carry."""
        contrast = self.contrast(group, reference)
        centred = values - np.average(values, weights=self.weight)
        return float(contrast @ values), self.error(contrast * centred)

    def error(self, influence: Array) -> float:
        """The standard error of a statistic to which each row adds its `influence`."""
        return float(np.linalg.norm(np.bincount(self._cluster_numbers, influence)))

    @cached_property
    def _cluster_numbers(self) -> Array:
        return pd.factorize(self.cluster)[0]


def split_rows(cluster: Array, seed: int) -> tuple[Array, Array, Array]:
    """Masks of the rows to train on, to choose on and to hold out. A cluster stays whole."""
    # Not `seed` itself, whose lottery has chosen which rows are in the pilot.
    lottery = row_lottery(cluster, seed + 11)
    train = min(TRAIN_SHARE, MAX_TRAIN_ROWS / max(len(cluster), 1))
    seen = train + min(CHOOSE_SHARE, MAX_CHOOSE_ROWS / max(len(cluster), 1))
    return lottery < train, (lottery >= train) & (lottery < seen), lottery >= seen
