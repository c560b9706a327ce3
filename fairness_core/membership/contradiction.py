"""An overidentification check: whether first names confirm the group that surnames indicate."""

import numpy as np
import pandas as pd

from fairness_core.data import columns as c
from fairness_core.data.table import Array
from fairness_core.proxy.shares import estimate_shares, posterior

RACES = ("white", "black", "hispanic", "api")
"""Left in, the other two groups would take in whoever fits the tables badly."""
MAX_SHORTFALL = {"black": 0.25, "hispanic": 0.12, "api": 0.12}
"""Half as much again as the most on twelve real rosters: 0.16 for Black people, whose surnames
white people share, and 0.08 for the others."""
MIN_POSTERIOR, MIN_PEOPLE = 0.7, 50
"""Judgements: the probability at which a surname points to a group, and the fewest such people."""
CHANCE_Z = 2.33
"""A shortfall counts by what is left of it at a one-sided level of 1%."""
ROWS = 50_000
"""They give a share to about a point, for a group of 5% or more."""


def shortfalls(rows: pd.DataFrame) -> dict[str, float]:
    """By race: among people with its surnames, how far their first names fall short of its share.

    The tables take a surname to mean the same everywhere. In Hawaii many Spanish surnames are
    Filipino, and whatever those people pay would be put down to Hispanic people.
    """
    families = [_by_race(rows, each) for each in (c.SURNAME_LIKELIHOOD, c.FIRST_NAME_LIKELIHOOD)]
    if not all(each.any(axis=0).all() for each in families):
        return {}
    both = np.logical_and(*(np.ptp(each, axis=1) > 1e-9 * each.max(axis=1) for each in families))
    surnames, first_names = (each[both] for each in families)
    by_surname, found = posterior(surnames, estimate_shares(surnames * first_names)), {}
    for race in MAX_SHORTFALL:
        k = RACES.index(race)
        if (pointed := by_surname[:, k] > MIN_POSTERIOR).sum() >= MIN_PEOPLE:
            shares = estimate_shares(first_names[pointed])
            own = posterior(first_names[pointed], shares)[:, k]
            error = shares[k] * (1 - shares[k]) / max(np.linalg.norm(own - shares[k]), 1e-12)
            found[race] = float(by_surname[pointed, k].mean() - shares[k] - CHANCE_Z * error)
    return found


def _by_race(rows: pd.DataFrame, prefix: str) -> Array:
    """(n, 4) likelihoods. By race and sex, a race's is the sum of its two sexes'."""
    groups = c.members(prefix, rows.columns)
    own = ([prefix + g for g in groups if g.partition("_")[0] == race] for race in RACES)
    return np.column_stack([rows[columns].to_numpy(np.float64).sum(axis=1) for columns in own])
