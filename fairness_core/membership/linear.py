"""The linear estimator: weights that undo the blur of name-only probabilities."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from fairness_core.data.columns import GIVEN, PROBABILITY, family, members
from fairness_core.data.table import Array, Sums, Table
from fairness_core.membership.weights import (
    Influence,
    Weights,
    mean_covariance,
    share_quantities,
    weight_sums,
)
from fairness_core.proxy.shares import PSEUDO_RECORDS, estimate_shares, posterior, share_step

MIN_EFFECTIVE = 10
"""A group that is worth fewer known records than this is not estimated."""
MIN_RELIABILITY = 0.03
"""Nor is one whose names are worth less than this share of a reported group."""


@dataclass(frozen=True, eq=False)
class NameProbabilities:
    """P(group | name) for every group of the proxy, under the shares of the audited records."""

    prefix: str
    groups: list[str]
    prior: Array
    estimated: bool

    @property
    def columns(self) -> list[str]:
        return family(self.prefix, self.groups)

    @property
    def sharpest_columns(self) -> list[str]:
        """The probabilities that use place too. Place must never identify a gap by itself."""
        return family(GIVEN if self.prefix == GIVEN else PROBABILITY, self.groups)

    def __call__(self, block: pd.DataFrame) -> Array:
        return posterior(block[self.columns].to_numpy(np.float64), self.prior)

    def of_named(self, block: pd.DataFrame) -> Array:
        """Zero for a row without a usable name.

        Such a row says nothing of any gap. It may be a business with a far higher price, which
        would move every group's mean, and with them the ratios and the line for a material gap.
        """
        likelihood = block[self.columns].to_numpy(np.float64)
        p = posterior(likelihood, self.prior)
        if self.prefix != GIVEN:
            p[(likelihood == likelihood[:, :1]).all(axis=1)] = 0
        return p


def name_probabilities(
    table: Table, sample: pd.DataFrame, prefix: str, stated: dict[str, float] | None
) -> NameProbabilities:
    """Probabilities from the columns with `prefix`. Given probabilities are taken as they are."""
    groups = members(prefix, table.columns)
    if prefix == GIVEN:
        return NameProbabilities(prefix, groups, np.ones(len(groups)), estimated=False)
    if stated:
        prior = np.array([max(stated.get(group, 0.0), 1e-9) for group in groups])
        return NameProbabilities(prefix, groups, prior, estimated=False)
    shares = estimate_shares(sample[family(prefix, groups)].to_numpy())
    names = NameProbabilities(prefix, groups, shares, estimated=True)
    for _ in range(2 if len(sample) < table.rows else 0):
        sums = table.sum(partial(weight_sums, names), names.columns)
        names = replace(names, prior=share_step(names.prior, sums["counts"], sums["gram"]))
    return names


@dataclass(frozen=True, eq=False)
class LinearWeights(Weights):
    """w = p A⁻¹ with A[j, k] = E[pₖ | t = j], so that E[wₖ | t = j] is 1 if j = k, else 0.

    For calibrated p, A = diag(Σ p)⁻¹ Σ p pᵀ, and the group means of v are the coefficients of
    the least-squares regression of v on p. Rows without a usable name have no weight.
    """

    names: NameProbabilities
    fold: Array
    """(all groups, K): spreads each group that is not estimated over those that are."""
    unblur: Array
    """(all groups, K): from the probabilities to the weights."""
    share_effect: Array
    """(all groups, K, K): how a row's probabilities move the means by moving the shares."""

    def probabilities(self, block: pd.DataFrame) -> Array:
        return self.names.of_named(block) @ self.fold

    def likelihood(self, block: pd.DataFrame) -> Array:
        """(n, K): P(name | group), up to a factor per row."""
        shares = np.array([share.value for share in self.shares.values()])
        return self.names(block) @ (self.fold / np.maximum(shares @ self.fold, 1e-300))

    def residuals(self, block: pd.DataFrame, values: Array, means: Array) -> Array:
        p = self.probabilities(block)
        return values * p.sum(axis=1, keepdims=True) - p @ means

    def influence(self, block: pd.DataFrame, values: Array, means: Array) -> Influence:
        """hₖ (v - p·m), and what the row does to the means by moving the shares."""
        p = self.names.of_named(block)
        h, residuals = p @ (self.unblur / self.divisor), values - p @ (self.fold @ means)
        surprise = p - self.names.prior * p.sum(axis=1, keepdims=True)
        return Influence(h, residuals, surprise, self.share_effect @ means)


def linear_weights(
    table: Table, names: NameProbabilities, groups: list[str] | None = None
) -> LinearWeights:
    """The weights for `groups`, or for as many groups as the names can tell apart."""
    sums = table.sum(partial(_moments, names), names.columns)
    shares = sums["counts"] / table.rows
    if groups is None:
        kept = _distinguishable(sums, shares, 0.0 if names.prefix == GIVEN else MIN_RELIABILITY)
    else:
        kept = [names.groups.index(group) for group in groups]
    fold = _fold(shares, kept)
    gram, counts = fold.T @ sums["named_gram"] @ fold, sums["named_counts"] @ fold
    inverse = invert_gram(gram)
    covariance, share_effect = mean_covariance(sums), np.zeros((len(shares), *gram.shape))
    if names.estimated:
        # A row moves each log share by (p - π) I⁻¹, where I is the shares' information.
        pull = np.linalg.inv(sums["gram"] + PSEUDO_RECORDS * np.eye(len(shares)))
        covariance = np.outer(shares, shares) * (pull @ covariance @ pull) * table.rows**2
        # With q = p·fold, ∂q/∂log πⱼ = pⱼ (foldⱼ - q), which moves the fitted values q·m.
        second, third = sums["named_gram"] @ fold, fold.T @ sums["named_third"] @ fold
        drift = second[:, :, None] * fold[:, None, :] - third
        share_effect = -np.tensordot(pull, inverse @ drift, axes=1)
    unblur = inverse * counts
    return LinearWeights(
        name="linear",
        groups=[names.groups[k] for k in kept],
        columns=names.columns,
        of=partial(_transform, names, fold @ unblur),
        counts=counts,
        gram=unblur.T @ gram @ unblur,
        shares=share_quantities(names.groups, shares, covariance),
        names=names,
        fold=fold,
        unblur=fold @ unblur,
        share_effect=share_effect,
    )


def _transform(names: NameProbabilities, matrix: Array, block: pd.DataFrame) -> Array:
    return names.of_named(block) @ matrix


def _moments(names: NameProbabilities, block: pd.DataFrame) -> Sums:
    """The shares rest on all rows, and the weights on the named ones."""
    p = names.of_named(block)
    third = np.stack([(p.T * column) @ p for column in p.T])
    named = {"named_counts": p.sum(axis=0), "named_gram": p.T @ p, "named_third": third}
    return weight_sums(names, block) | named


def invert_gram(gram: Array) -> Array:
    """Finite even where groups cannot be told apart, which then shows as a huge variance."""
    return np.linalg.inv(gram + np.diag(1e-12 * np.diag(gram) + 1e-12))


def _fold(shares: Array, kept: list[int]) -> Array:
    """Takes the groups outside `kept` to be like the average record."""
    fold = np.tile(shares[kept] / shares[kept].sum(), (len(shares), 1))
    fold[kept] = np.eye(len(kept))
    return fold


def _distinguishable(sums: Sums, shares: Array, min_reliability: float) -> list[int]:
    """The groups that remain after giving up the least visible one, again and again.

    A group that names barely see has huge weights, which carry any flaw of the proxy into
    every other group's mean.
    """
    kept = list(range(len(shares)))
    while len(kept) > 1:
        fold = _fold(shares, kept)
        effective = 1 / np.diag(invert_gram(fold.T @ sums["named_gram"] @ fold))
        needed = np.maximum(MIN_EFFECTIVE, min_reliability * sums["named_counts"][kept])
        if (effective >= needed).all():
            break
        kept.pop(int(np.argmin(np.where(effective < needed, effective, np.inf))))
    return kept
