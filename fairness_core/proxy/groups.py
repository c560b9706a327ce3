"""The six groups of the census name tables."""

from collections.abc import Mapping

import numpy as np

from fairness_core.data.table import Array
from fairness_core.errors import InputError
from fairness_core.group_words import PROXY_GROUPS

GROUPS = list(PROXY_GROUPS)

CATCH_ALL = "multiracial"
"""Its names are a mix of the other groups', so it takes in whoever fits the tables badly."""

MIN_NAMED = 0.25
"""A judgement: a smaller share of records with a person's name cannot stand for the rest."""

NEVER = 1e-12
"""Stands for a chance of zero, since a likelihood must be positive."""


def normalise(weights: Array) -> Array:
    """Scale each row to sum to one."""
    return weights / row_sums(weights)


def row_sums(values: Array) -> Array:
    """Sum over the last axis, and keep it. For short rows, `sum` is four times slower."""
    return np.einsum("...k->...", values)[..., np.newaxis]


def spread(table: Array, rows: Array) -> Array:
    """`table[rows]`, stored column by column, in which form all later arithmetic is quicker."""
    return np.ascontiguousarray(table.T).take(rows, axis=1, mode="wrap").T


def share_vector(shares: Mapping[str, float]) -> Array:
    """Stated shares in the order of `GROUPS`. A group that is left out has no members."""
    if unknown := sorted(set(shares) - set(GROUPS)):
        raise InputError(f"proxy.shares names {unknown}, but the proxy's groups are {GROUPS}.")
    vector = np.array([shares.get(group, 0.0) for group in GROUPS], dtype=float)
    if not (vector.min() >= 0 and vector.sum() > 0):
        raise InputError("proxy.shares must be zero or more for each group, and not all zero.")
    return normalise(vector)
