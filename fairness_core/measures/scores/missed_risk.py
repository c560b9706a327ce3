"""The risk that a model misses in categories that it has no indicator for.

A small territory's risk is learnt only in part, and where the groups live apart the rest passes
for a gap or hides one. A record's level shows what was missed, in the results of its other
records. That is too noisy to enter the record's risk, but its mean over a group is unbiased.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairness_core.data.encoding import Encoder, positions
from fairness_core.data.sample import row_weights, units
from fairness_core.data.scatter import Scatter
from fairness_core.data.table import Array
from fairness_core.measures.rare_categories import LeaveOneOutEffects


@dataclass(frozen=True, eq=False)
class MissedRisk:
    """Among records with a known truth that are not alone in their levels."""

    kept: Array
    """Which records those are."""
    values: Array
    """For each of them, the mean of truth less risk over the others in its levels."""
    covariance: Array
    """(K, K): of the groups' means of those values."""


def find_missed_risk(
    rows: pd.DataFrame, encoder: Encoder, surprises: Array, weights: Array
) -> MissedRisk | None:
    """From the `rows`' truth less their risk, and their (n, K) group `weights`.

    None if the `encoder` tells every level from every other.
    """
    codes = []
    for term in (term for term in encoder.terms if term.levels):
        pooled = pd.Index(rows[term.column].dropna().unique()).difference(term.levels or [])
        if len(pooled) > 1:
            codes.append(positions(rows[term.column], list(pooled)))
    if not codes:
        return None
    mass = row_weights(rows)[:, 0]
    others = LeaveOneOutEffects(codes, mass, units(rows), np.ones(len(rows)))
    counted = weights * others.matched[:, None]
    leverage = counted / np.where(counted.sum(axis=0) > 0, counted.sum(axis=0), np.inf)
    _, fitted = others.fit(np.column_stack([surprises, leverage / mass.clip(1e-300)[:, None]]))
    covariance = Scatter.of(fitted[:, 1:] * (mass * surprises)[:, None], rows).matrix
    return MissedRisk(others.matched, fitted[others.matched, 0], covariance)
