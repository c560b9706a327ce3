"""How candidates are evaluated: the train, validation and test split, and the metrics."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import xlogy

from fairness_core.data.columns import OUTCOME, ROW
from fairness_core.data.sample import Sample, units
from fairness_core.data.table import Array, row_lottery
from fairness_core.measures.decisions import favourable
from fairness_core.remedies.applicants import Applicants
from fairness_core.remedies.search_and_survey_results import Metric
from fairness_core.spec import AuditSpec

TRAIN_SHARE, CHOOSE_SHARE = 0.4, 0.25
"""The shares for training and validation. A judgement: the held-out rest is large because gaps from
names need many rows."""
MAX_TRAIN_ROWS, MAX_CHOOSE_ROWS = 60_000, 40_000
"""A judgement: past these a model gains little, and further rows are better spent held out."""
LEAST_PRICE = 0.01
"""Of the mean price. A lower one counts as this, to keep a free policy's deviance finite."""


@dataclass(frozen=True, eq=False)
class Rows:
    """Records with what a search needs of each. Only `applicants` ever reaches a rule."""

    applicants: Applicants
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
            Applicants(self.applicants.frame[chosen].reset_index(drop=True)),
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
        return np.asfortranarray(weighted / np.where(counts > 0, counts, np.inf))

    @cached_property
    def members(self) -> dict[str, float]:
        """Each group's weight in these rows."""
        return dict(zip(self.groups, (self.weight @ self.group_weights).tolist(), strict=True))

    def contrast(self, group: str, reference: str) -> Array:
        """c, (n,), such that the group's gap in v is c · v."""
        own, usual = (self.leverage[:, self.groups.index(each)] for each in (group, reference))
        return own - usual

    def gap(self, values: Array, group: str, reference: str) -> tuple[float, float]:
        """The gap and its standard error, with no allowance for bias from name effects."""
        contrast = self.contrast(group, reference)
        centred = values - np.average(values, weights=self.weight)
        return float(contrast @ values), self.error(contrast * centred)

    def mean(self, values: Array) -> tuple[float, float]:
        """The weighted mean and its standard error."""
        share = self.weight / self.weight.sum()
        return float(share @ values), self.error(share * (values - share @ values))

    def error(self, influence: Array) -> float:
        """The cluster-robust standard error of a statistic, from each row's `influence` on it."""
        return float(np.linalg.norm(np.bincount(self._cluster_numbers, influence)))

    @cached_property
    def _cluster_numbers(self) -> Array:
        return pd.factorize(self.cluster)[0]


def is_favourable(outcome: Array, spec: AuditSpec) -> Array:
    return favourable(spec, pd.DataFrame({OUTCOME: outcome}))


def split_rows(cluster: Array, seed: int) -> tuple[Array, Array, Array]:
    """Masks for a random train, validation and test split, in which a cluster stays whole."""
    # Not `seed` itself, whose lottery has chosen which rows are in the pilot.
    lottery = row_lottery(cluster, seed + 11)
    train = min(TRAIN_SHARE, MAX_TRAIN_ROWS / max(len(cluster), 1))
    seen = train + min(CHOOSE_SHARE, MAX_CHOOSE_ROWS / max(len(cluster), 1))
    return lottery < train, (lottery >= train) & (lottery < seen), lottery >= seen


def held_out_rows(sample: Sample) -> list[int]:
    """The stored numbers of the rows on which a search of this sample tests its rules."""
    return sample.pilot[ROW][split_rows(units(sample.pilot), sample.spec.seed)[2]].tolist()


@dataclass(frozen=True, eq=False)
class Performance:
    """A metric's value, and its influence function at each row."""

    value: float
    influence: Array

    def loss(self, against: "Performance", rows: Rows) -> tuple[float, float]:
        """The share of `against` that is lost, and its paired standard error (delta method).

        A gain is a share of this performance, since today's may be next to nothing.
        """
        larger = max(against, self, key=lambda each: abs(each.value))
        scale = max(abs(larger.value), 1e-12)
        loss = (against.value - self.value) / scale
        own = against.influence - self.influence - loss * np.sign(larger.value) * larger.influence
        return loss, rows.error(own) / scale


def performance(outcome: Array, rows: Rows, metric: Metric) -> Performance:
    """How well the outcomes agree with the target, in the rows that have one."""
    target, weight = np.nan_to_num(rows.target), rows.weight * np.isfinite(rows.target)
    if metric == "auc":
        return auc(np.unique(outcome, return_inverse=True)[1], target, weight)
    return (deviance_explained if metric == "deviance" else correlation)(outcome, target, weight)


def deviance_explained(price: Array, target: Array, weight: Array) -> Performance:
    """D²: the share of a flat rate's Poisson deviance that the prices, at the target's total, save.

    Its influence function takes the flat rate's deviance as known, as it cancels in a comparison.
    """
    share = weight / weight.sum()
    y, relative = target / (share @ target), np.maximum(price / (share @ price), LEAST_PRICE)
    flat = max(float(share @ xlogy(y, y)), 1e-300)
    saved = y * np.log(relative)
    total = float(share @ saved)
    return Performance(total / flat, share * (saved - (relative - 1) - total * y) / flat)


def gini(price: Array, rows: Rows) -> tuple[float, float]:
    """The Gini index of the target over the weight in order of price, and its standard error."""
    level, known = np.unique(price, return_inverse=True)[1], np.isfinite(rows.target)
    weight = rows.weight * known
    area = _concordance(level, weight * np.nan_to_num(rows.target), weight)
    return 2 * area.value - 1, 2 * rows.error(area.influence)


def auc(level: Array, target: Array, weight: Array) -> Performance:
    """The area under the ROC curve of ordered levels 0, 1, ..., with DeLong's influence.

    For a yes-or-no decision it is the balanced accuracy. A `target` between 0 and 1 counts
    partly on each side.
    """
    return _concordance(level, weight * target, weight * (1 - target))


def _concordance(level: Array, ones: Array, zeros: Array) -> Performance:
    """The chance that a draw by the weights `ones` is at a higher level than one by `zeros`."""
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
