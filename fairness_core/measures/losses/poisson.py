"""Quasi-Poisson GLMs with a log link, with weights in place of group dummies."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from fairness_core.data.sample import Sample
from fairness_core.data.scatter import Scatter
from fairness_core.data.table import Array, Sums
from fairness_core.measures.newton import MAX_STEPS, pseudo_inverse

TOLERANCE = 1e-7
"""Of a Newton step's length in the information, over the total outcome's root. Convergence is
quadratic, so the coefficients are then right to many more digits than are shown."""


class Design(NamedTuple):
    """One block's rows, as a GLM sees them."""

    outcome: Array
    """(n,): per unit of exposure."""
    features: Array
    """(n, p), without an intercept."""
    weights: Array
    """(n, K): each group's weights, times the row's exposure."""


class PoissonFits(NamedTuple):
    """Several models of the same rows. Each one's coefficients are its intercepts, then slopes."""

    coefficients: list[Array]
    covariance: Array
    """The sandwich covariance of them all, end to end, so that models can be compared."""
    identified: Array
    """Whether each of those is estimable, and no mere share of a collinear pair."""


def fit_poisson(
    sample: Sample,
    design: Callable[[pd.DataFrame], Design],
    columns: Sequence[str],
    intercepts: Sequence[Array],
) -> PoissonFits | None:
    """Solve Σᵢ Σₖ wᵢₖ zᵢₖ (yᵢ - exp(zᵢₖ·θ)) = 0, where zᵢₖ is row i as a member of group k.

    With reported groups this is the Poisson GLM with robust errors, which is consistent for the
    mean of any amount, such as a pure premium.

    Args:
        sample: The rows.
        design: Gives a block's outcome, features and weights. It must pickle.
        columns: What `design` reads.
        intercepts: For each model, a (K, m) matrix of zeros and ones that gives each group one of
            m intercepts. A column of ones leaves the group out.

    Returns:
        The fits, or None if Newton's method does not converge.
    """
    pilot = design(sample.pilot)
    total = float(pilot.outcome @ pilot.weights.sum(axis=1))
    if total <= 0:
        return None
    start, slopes = np.log(total / pilot.weights.sum()), np.zeros(pilot.features.shape[1])
    thetas = [np.r_[np.full(each.shape[1], start), slopes] for each in intercepts]
    edges = np.cumsum([len(theta) for theta in thetas])[:-1]
    # Most steps are taken on the pilot; the last ones, and the errors, on every row.
    for everywhere in False, True:
        for _ in range(MAX_STEPS[False]):
            if everywhere:
                sums = sample.defer(partial(_block_sums, design, intercepts, thetas), columns)()
            else:
                sums = _sums(pilot, intercepts, thetas)
            bread = pseudo_inverse(sums["information"])
            step = bread @ sums["score"]
            moved = np.concatenate(thetas) + step / max(np.abs(step).max(), 1)
            thetas = np.split(moved, edges)
            if abs(step @ sums["score"]) < TOLERANCE**2 * total:
                break
        else:
            return None
    identified = np.isclose(np.diag(bread @ sums["information"]), 1, atol=1e-4)
    return PoissonFits(thetas, bread @ sums["scatter"].matrix @ bread, identified)


def _block_sums(
    design: Callable[[pd.DataFrame], Design],
    intercepts: Sequence[Array],
    thetas: Sequence[Array],
    block: pd.DataFrame,
) -> Sums:
    return _sums(design(block), intercepts, thetas, block)


def _sums(
    rows: Design,
    intercepts: Sequence[Array],
    thetas: Sequence[Array],
    block: pd.DataFrame | None = None,
) -> Sums:
    """The score and the information and, given the rows' `block`, the meat of the sandwich."""
    features, scores, information = rows.features, [], []
    for merged, theta in zip(intercepts, thetas, strict=True):
        levels, slopes = np.split(theta, [merged.shape[1]])
        weights = rows.weights @ merged
        fitted = weights * np.outer(np.exp(np.minimum(features @ slopes, 50)), np.exp(levels))
        errors, cross = weights * rows.outcome[:, None] - fitted, fitted.T @ features
        scores += [errors, features * errors.sum(axis=1, keepdims=True)]
        own = (features.T * fitted.sum(axis=1)) @ features
        information.append(np.block([[np.diag(fitted.sum(axis=0)), cross], [cross.T, own]]))
    sums = {"score": np.concatenate([each.sum(axis=0) for each in scores])}
    sums["information"] = block_diag(*information)
    return sums if block is None else sums | {"scatter": Scatter.of(np.hstack(scores), block)}
