"""What a co-applicant's name says about the applicant's group.

A record's group is its first applicant's, as it is where groups are reported. With some chance,
the `matching`, the co-applicant is of that group, and otherwise of any, by the records' shares.
"""

import numpy as np

from fairness_core.data.table import Array
from fairness_core.proxy.shares import estimate_shares

MATCHING_RECORDS = np.array([16.0, 4.0])
"""Pseudo-records of matched and of chance couples. A judgement: most couples share a group, and a
few hundred joint applications should outweigh that belief."""


def co_applicant_likelihood(own: Array, shares: Array, matching: float) -> Array:
    """P(co-applicant's names | applicant's group), from P(those names | their `own` group)."""
    return matching * own + (1 - matching) * (own @ shares)[:, np.newaxis]


def fit_matching(applicant: Array, co_applicant: Array, shares: Array) -> float:
    """The `matching` under which the two people's names (rows, groups) are likeliest."""
    matched = (applicant * co_applicant) @ shares
    by_chance = (applicant @ shares) * (co_applicant @ shares)
    both = np.column_stack([matched, by_chance])
    return float(estimate_shares(both, pseudo=MATCHING_RECORDS)[0])
