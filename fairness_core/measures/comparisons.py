"""The weights of the estimators that are shown beside the headline raw gap."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from fairness_core.data.columns import OUTCOME
from fairness_core.data.table import Array, Sums, Table
from fairness_core.membership.linear import LinearWeights, invert_gram
from fairness_core.membership.model import SAMPLE_ROWS, Membership
from fairness_core.membership.weights import Weights, plain_weights
from fairness_core.proxy.shares import estimate_shares, posterior, share_step

OUTCOME_BINS = 8


def comparison_weights(table: Table, membership: Membership) -> list[Weights]:
    """Every way to use the names that is not the headline."""
    names = membership.names
    if names is None:
        return []
    groups, columns = names.names.groups, names.names.sharpest_columns
    return [
        *([] if names is membership.headline else [names]),
        mixture_weights(table, names, membership.seed),
        plain_weights("weighting", table, groups, columns, partial(_probabilities, columns)),
        plain_weights("highest_probability", table, groups, columns, partial(_labels, columns)),
    ]


def _probabilities(columns: list[str], block: pd.DataFrame) -> Array:
    return block[columns].to_numpy(np.float64)


def _labels(columns: list[str], block: pd.DataFrame) -> Array:
    return np.eye(len(columns))[_probabilities(columns, block).argmax(axis=1)]


@dataclass(frozen=True, eq=False)
class _Mixture:
    """The groups' shares within each band of the outcome."""

    names: LinearWeights
    edges: Array
    shares: Array

    def bands(self, block: pd.DataFrame) -> Array:
        return np.searchsorted(self.edges, block[OUTCOME].to_numpy())

    def posterior(self, block: pd.DataFrame) -> Array:
        named = self.names.probabilities(block).any(axis=1, keepdims=True)
        return named * posterior(self.names.likelihood(block), self.shares[self.bands(block)])

    def sums(self, block: pd.DataFrame) -> Sums:
        p, bands = self.posterior(block), self.bands(block)
        parts = [p[bands == band] for band in range(len(self.shares))]
        counts, grams = [part.sum(axis=0) for part in parts], [part.T @ part for part in parts]
        return {"counts": np.stack(counts), "gram": np.stack(grams)}

    def weights(self, unblur: Array, block: pd.DataFrame) -> Array:
        return np.einsum("nj,njk->nk", self.posterior(block), unblur[self.bands(block)])


def mixture_weights(table: Table, names: LinearWeights, seed: int) -> Weights:
    """The maximum-likelihood mixture, with no shape assumed for the outcome.

    It finds the groups' shares within each band of the outcome, and uses the linear estimator
    inside each band, so that wide bands cost precision and add no bias.
    """
    columns = [OUTCOME, *names.columns]
    sample = names.sample(table, SAMPLE_ROWS, seed, columns)
    levels = np.arange(1, OUTCOME_BINS) / OUTCOME_BINS
    outcome = sample[OUTCOME].to_numpy()
    edges = np.unique(np.quantile(outcome, levels, method="lower"))
    edges = edges[edges < outcome.max()]
    likelihood, bands = names.likelihood(sample), np.searchsorted(edges, outcome)
    shares = [estimate_shares(likelihood[bands == band]) for band in range(len(edges) + 1)]
    mixture = _Mixture(names, edges, np.stack(shares))
    sums = table.sum(mixture.sums, columns)
    if table.rows > SAMPLE_ROWS:
        steps = map(share_step, mixture.shares, sums["counts"], sums["gram"])
        mixture = replace(mixture, shares=np.stack(list(steps)))
        sums = table.sum(mixture.sums, columns)
    unblur = np.stack(list(map(invert_gram, sums["gram"]))) * sums["counts"][:, None, :]
    return plain_weights("mixture", table, names.groups, columns, partial(mixture.weights, unblur))
