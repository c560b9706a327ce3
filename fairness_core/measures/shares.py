"""Each group's share of the records, with a sensitivity range for bias of the name tables."""

import numpy as np
import pandas as pd

from fairness_core.data import columns as c
from fairness_core.data.sample import Sample, row_weights
from fairness_core.data.table import Array
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.means import group_shares
from fairness_core.inference.quantity import Quantity
from fairness_core.membership.linear import MAX_SHARE_BIAS, LinearWeights
from fairness_core.proxy.groups import NEVER
from fairness_core.proxy.shares import posterior
from fairness_core.results import Estimate

PLACE_STEPS = 12
"""Of Newton's method, and of the scaling that starts it. Both settle in about five."""


def share_rows(sample: Sample, assessor: Assessor, bias: float = MAX_SHARE_BIAS) -> list[Estimate]:
    """Each group's share: as reported, else as stated, else by maximum likelihood from names."""
    membership = assessor.membership
    shares, names = group_shares(membership), membership.names
    if membership.known or names is None:
        # Rows with neither a name nor a group may have no weight.
        total = sum(shares.values(), Quantity(0.0))
        return [assessor.estimate("share", g, q / total, limits=(0, 1)) for g, q in shares.items()]

    pilot, p = sample.pilot, names.names(sample.pilot)
    mass = row_weights(pilot)[:, 0] / row_weights(pilot).sum()
    estimator, moves = "em", np.zeros(len(shares))
    by_name = names.names.prefix != c.GIVEN
    if by_name and not names.names.estimated:
        stated = names.names.prior / names.names.prior.sum()
        estimator, moves, bias = "stated", stated - names.shares.values, 0.0
    elif by_name and (c.ZIP in pilot or c.TRACT in pilot):
        placed = _with_places(pilot, names, mass)
        moves, p = mass @ (placed - p), placed
    reaches = bias * np.sqrt(mass @ (p * (1 - p))) * bool(assessor.rho)

    rows = []
    for (group, share), move, reach in zip(shares.items(), moves, reaches, strict=True):
        row = assessor.estimate(
            "share", group, share.moved(move), estimator=estimator, limits=(0, 1)
        )
        if row.estimate is not None and row.low is not None and row.high is not None:
            low, high = sorted((row.estimate, row.estimate + share.mix_shift))
            most = max(row.high, high + reach, names.names.held.get(group, 0.0))
            least = min(row.low, low - reach)
            row = row.model_copy(
                update={"range_low": max(least, 0.0), "range_high": min(most, 1.0)}
            )
        rows.append(row)
    return rows


def _with_places(pilot: pd.DataFrame, names: LinearWeights, mass: Array) -> Array:
    """BISG's P(group | name, place), with one selection odds ratio for each group.

    Customers are taken to resemble their neighbours but for those odds, which maximise the
    likelihood of the names given the places. Where places are segregated they leave the names
    little to decide, so names that fit the tables badly do less harm.
    """
    groups = names.names.groups
    likelihood = pilot[names.columns].to_numpy(np.float64)
    place = pilot[names.names.sharpest_columns].to_numpy(np.float64) / likelihood
    shares, odds = names.shares.values, np.ones(len(groups))
    for _ in range(PLACE_STEPS):
        odds *= (shares + NEVER) / (mass @ posterior(place, odds) + NEVER)
    seen = np.array([g in names.groups and g not in names.names.catch_all for g in groups])
    free = seen & names.names.free
    for _ in range(PLACE_STEPS):
        prior = posterior(place, odds)
        scores = (posterior(likelihood, prior) - prior)[:, free]
        information = (scores.T * mass) @ scores
        # Adding to every free log odds alike only trades them against the groups that are held.
        centring = np.eye(free.sum()) - 1 / max(free.sum(), 1)
        step = np.linalg.pinv(centring @ information @ centring, 1e-9) @ (mass @ scores)
        odds[free] *= np.exp(np.clip(step, -1, 1))
    return posterior(likelihood, posterior(place, odds))
