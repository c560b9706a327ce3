"""Each group's share of a set of records, estimated from their likelihoods."""

import numpy as np

from fairness_core.table import Array

PSEUDO_RECORDS = 0.5
"""Added to each group, which keeps a share that the names cannot see away from exactly zero."""


def posterior(likelihood: Array, prior: Array) -> Array:
    """P(group | evidence) ∝ prior · likelihood, for (n, K) likelihoods and (K,) or (n, K) priors."""
    joint = likelihood * prior
    return joint / joint.sum(axis=-1, keepdims=True)


def estimate_shares(likelihood: Array, counts: Array | None = None) -> Array:
    """The shares π that maximise Σᵢ cᵢ log Σₖ πₖ Lᵢₖ + a Σₖ log πₖ.

    This is the fixed point of EM. Newton's method reaches it in about ten steps, where EM
    takes thousands to separate groups whose names are alike.
    """
    rows, groups = likelihood.shape
    counts = np.ones(rows) if counts is None else counts
    likelihood = likelihood.astype(np.float64)
    total = counts.sum() + groups * PSEUDO_RECORDS
    shares = np.full(groups, 1 / groups)
    for _ in range(200):
        p = posterior(likelihood, shares)
        gradient = counts @ p + PSEUDO_RECORDS - total * shares
        information = (p.T * counts) @ p + PSEUDO_RECORDS * np.eye(groups)
        step = np.linalg.solve(information, gradient)
        # The step is relative to each share; shortening it keeps every share positive.
        shares = shares * (1 + step / max(1.0, -step.min() / 0.8))
        shares /= shares.sum()
        if np.abs(step).max() < 1e-8:
            break
    return shares
