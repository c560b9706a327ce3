"""Each group's share of a set of records, estimated from their likelihoods."""

import numpy as np

from fairness_core.data.table import Array
from fairness_core.proxy.groups import row_sums

PSEUDO_RECORDS = 0.5
"""Added to each group, as in Jeffreys's prior, so that no share is exactly zero."""


def posterior(likelihood: Array, prior: Array, out: Array | None = None) -> Array:
    """P(group | evidence) ∝ prior · likelihood. The prior is (K,), or (n, K) like the other."""
    joint = np.multiply(likelihood, prior, out=out)
    return np.divide(joint, row_sums(joint), out=joint)


def estimate_shares(
    likelihood: Array, start: Array | None = None, pseudo: Array | float = PSEUDO_RECORDS
) -> Array:
    """The shares π that maximise Σᵢ log Σₖ πₖ Lᵢₖ + Σₖ aₖ log πₖ, for `pseudo` records a.

    This is the fixed point of EM. Newton's method reaches it in about ten steps, where EM
    takes thousands to separate groups whose names are alike.
    """
    by_group = np.ascontiguousarray(likelihood.T, dtype=np.float64)
    shares = np.full(len(by_group), 1 / len(by_group)) if start is None else start
    for _ in range(200):
        p = by_group * shares[:, None]
        p /= p.sum(axis=0)
        shares, before = share_step(shares, p.sum(axis=1), p @ p.T, pseudo), shares
        if np.abs(shares / before - 1).max() < 1e-8:
            break
    return shares


def share_step(
    shares: Array, counts: Array, gram: Array, pseudo: Array | float = PSEUDO_RECORDS
) -> Array:
    """One Newton step from `shares`, given Σ p and Σ p pᵀ of the posteriors under them."""
    padded = counts + pseudo
    information = gram + pseudo * np.eye(len(shares))
    step = np.linalg.solve(information, padded - padded.sum() * shares)
    # The step is relative to each share; shortening it keeps every share positive.
    moved = shares * (1 + step / max(1.0, -step.min() / 0.8))
    return moved / moved.sum()
