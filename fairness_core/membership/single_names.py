"""Weights from the surname alone and the first name alone, and how far they disagree with both."""

import numpy as np
import pandas as pd

from fairness_core.data import columns as c
from fairness_core.data.table import Array, Table
from fairness_core.inference.quantity import Discord
from fairness_core.membership.linear import LinearWeights, linear_weights, name_probabilities
from fairness_core.membership.weights import Influence, influence_gram

LIKELIHOODS = {c.SURNAME_KEY: c.SURNAME_LIKELIHOOD, c.FIRST_NAME_KEY: c.FIRST_NAME_LIKELIHOOD}
MIN_WORTH = 0.01
"""A name worth less than this share of both, as when it is nearly all blank, tells nothing."""


def single_name_weights(
    table: Table, sample: pd.DataFrame, both: LinearWeights, shares: dict[str, float] | None
) -> dict[str, LinearWeights]:
    """By the name's key. Empty unless `both` rests on two names."""
    if not c.members(c.FIRST_NAME_LIKELIHOOD, table.columns) or both.names.prefix == c.GIVEN:
        return {}
    singles = {
        key: linear_weights(table, name_probabilities(table, sample, prefix, shares), both.groups)
        for key, prefix in LIKELIHOODS.items()
    }
    return {key: weights for key, weights in singles.items() if worth(weights, both) > MIN_WORTH}


def worth(single: LinearWeights, both: LinearWeights) -> float:
    """The precision of one name as a share of that of both, for the middling group."""
    return float(np.median(single.effective_counts / np.maximum(both.effective_counts, 1)))


def discord(
    sample: pd.DataFrame, rows: int, single: LinearWeights, both: LinearWeights, residuals: Array
) -> Discord:
    """Hausman's contrast, from the (n, V) `residuals` under `both` of a sample of the `rows`.

    An effect that follows one name's probabilities looks like a gap, and leaves little for the
    test of shared names to find. The other name does not see it, so the two estimates part.
    """
    contrast = (single.leverage(sample) - both.leverage(sample)) * rows / len(sample)
    move = contrast.T @ residuals
    centred = Influence(contrast, residuals, np.ones((len(sample), 1)), -move[None] / len(sample))
    return Discord(move.ravel(), influence_gram([centred]))
