"""Weights that replace the indicator of each group, and the influence functions of their means."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import PlainSerializer, PlainValidator

from fairness_core.data.columns import REPORTED_GROUP
from fairness_core.data.encoding import positions
from fairness_core.data.memo import once_per_frame
from fairness_core.data.sample import Sample, row_weights
from fairness_core.data.scatter import Scatter
from fairness_core.data.table import Array, Sums
from fairness_core.results import Result

Numbers = Annotated[Array, PlainValidator(np.asarray), PlainSerializer(np.ndarray.tolist)]
"""An array in a stored model."""


class Influence(NamedTuple):
    """Each row's terms in the influence function of the group means m of any variable v.

        φ[i, k] = h[i, k] (v[i] - p[i]·m) + Σⱼ z[i, j] s[j, k]

    The second term is that of nuisance parameters, such as estimated shares. s is `Weights.slopes`.
    """

    leverage: Array
    """h: (n, K)."""
    probabilities: Array | None
    """p: (n, K), where the means are the coefficients of a regression on it."""
    scores: Array
    """z: (n, J), the nuisance parameters' scores."""


class Shares(Result):
    """Each group's share of the sample, with their joint sampling error."""

    groups: list[str] = []
    values: Numbers = np.empty(0)
    covariance: Numbers = np.empty(0)
    records: Numbers = np.empty(0)
    """How many rows each group has, whatever their weight."""
    repeats: Numbers = np.empty(0)
    """How many of each group's rows are in one cluster, by Kish's average. One without clusters."""

    @classmethod
    def of(cls, groups: list[str], sums: Sums) -> "Shares":
        """The means of the weights, from their `weight_sums`."""
        values = sums["counts"] / sums["total"]
        centring = np.column_stack([np.eye(len(groups)), -values]) / sums["total"]
        scatter = sums["scatter"].matrix
        repeats = np.diag(scatter)[:-1] / np.maximum(np.diag(sums["gram"]), 1e-300)
        return cls(
            groups=groups,
            values=values,
            covariance=centring @ scatter @ centring.T,
            records=sums["records"],
            repeats=np.maximum(repeats.round(2), 1),
        )


class Weights(Result):
    """(n, K) weights w. With row weights ω, the group means of v are Σ ω wₖ v / Σ ω wₖ."""

    name: str
    groups: list[str]
    columns: list[str]
    """What `of` reads."""
    counts: Numbers = np.empty(0)
    """Σ ω w: how many records each group has."""
    gram: Numbers = np.empty(0)
    """Σ ω² w wᵀ."""
    shares: Shares = Shares()

    def of(self, block: pd.DataFrame) -> Array:
        """w, for the rows of `block`."""
        raise NotImplementedError

    def summed(self, sample: Sample) -> Callable[[], Self]:
        """Ask for the sums over the sample. Call the result to have these weights with them."""
        pending = sample.defer(partial(weight_sums, self.of), self.columns)
        return lambda: self.model_copy(update=self._totals(pending()))

    def _totals(self, sums: Sums) -> Sums:
        shares = Shares.of(self.groups, sums)
        return {"counts": sums["counts"], "gram": sums["gram"], "shares": shares}

    @property
    def effective_counts(self) -> Array:
        """Kish's effective sample sizes: how many independent known members would be as precise."""
        repeats = self.shares.repeats[[self.shares.groups.index(group) for group in self.groups]]
        return np.maximum(self.counts, 0) ** 2 / np.maximum(np.diag(self.gram) * repeats, 1e-300)

    @property
    def divisor(self) -> Array:
        return np.where(self.counts > 0, self.counts, np.inf)

    def leverage(self, block: pd.DataFrame) -> Array:
        """h, (n, K), such that the group means are Σ h v."""
        return self.of(block) * row_weights(block) / self.divisor

    def draw(self, sample: Sample, size: int) -> pd.DataFrame:
        """About `size` of the rows that have any weight, or all of them."""
        drawn = sample.draw(round(size * sample.rows / max(self.counts.sum(), 1)))
        weighed = self.leverage(drawn).any(axis=1)
        return drawn if weighed.all() else drawn[weighed].reset_index(drop=True)

    def means(self, frame: pd.DataFrame, values: Array) -> Array:
        """The (K, V) group means of (n, V) `values` among the rows of `frame` alone."""
        return self.leverage_within(frame).T @ values

    @once_per_frame
    def leverage_within(self, frame: pd.DataFrame) -> Array:
        """The leverage if the rows of `frame` were the whole sample."""
        h = self.leverage(frame)
        return h / np.where(self.counts > 0, h.sum(axis=0), 1)

    @once_per_frame
    def influence(self, block: pd.DataFrame) -> Influence:
        """The terms of hₖ (v - mₖ)."""
        h = np.asfortranarray(self.leverage(block))
        return Influence(h, None, h)

    def slopes(self, means: Array) -> Array:
        """(J, K, V): the derivatives of the (K, V) `means` in `Influence.scores`."""
        return -np.eye(len(means))[:, :, None] * means

    def expected_variance(self, block: pd.DataFrame, values: Sequence[Array], means: Array) -> Sums:
        """The block's part of a model-based variance of the (K, V) means, if there is one."""
        return {}


class ReportedWeights(Weights):
    """The indicators themselves."""

    name: Literal["reported"] = "reported"
    columns: list[str] = [REPORTED_GROUP]

    def of(self, block: pd.DataFrame) -> Array:
        return indicators(self.groups, block)


class UsualWeights(Weights):
    """Probability weighting, or classification by the highest probability. Both attenuate a gap."""

    name: Literal["weighting", "highest_probability"]

    def of(self, block: pd.DataFrame) -> Array:
        p = block[self.columns].to_numpy(np.float64)
        return p if self.name == "weighting" else np.eye(p.shape[1])[p.argmax(axis=1)]


def weight_sums(of: Callable[[pd.DataFrame], Array], block: pd.DataFrame) -> Sums:
    w, row_weight = of(block), row_weights(block)
    weighted = w * row_weight
    return {
        "total": row_weight.sum(),
        "records": w.sum(axis=0),
        "counts": weighted.sum(axis=0),
        "information": weighted.T @ w,
        "gram": weighted.T @ weighted,
        "scatter": Scatter.of(np.hstack([weighted, row_weight]), block),
    }


def indicators(groups: Sequence[str], block: pd.DataFrame) -> Array:
    """(n, K): one where a row reports that group, so all zeros where it reports none of them."""
    position = positions(block[REPORTED_GROUP], groups)
    return (position[:, None] == np.arange(len(groups))).astype(np.float64)
