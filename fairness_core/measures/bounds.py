"""The lower and upper disparity bounds of Racicot, Khoury and Pere, from the MC-dropout tables."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairness_core.data.columns import MC_DEVIATION, MC_MEAN, OUTCOME, ROW, family
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array, Table, merged
from fairness_core.membership.model import Membership
from fairness_core.reasons import Reason, because
from fairness_core.results import Bounds, GroupFit, PairBounds, ResidualBin

LEVELS, RESIDUAL_BINS = np.arange(1, 50) / 50, 10
"""Enough points to draw a distribution and a residual plot."""


class Band(NamedTuple):
    """One group's MC-dropout band: sorted samples of the predictions P_μ, and of P_μ ∓ P_σ."""

    mean: float
    deviation: float
    middle: Array
    low: Array
    up: Array

    @classmethod
    def of(cls, mean: float, deviation: float, means: Array, deviations: Array) -> "Band":
        middle, low, up = np.sort([means, means - deviations, means + deviations], axis=1)
        return cls(mean, deviation, middle, low, up)


def disparity_bounds(sample: Sample, membership: Membership, draws: Table) -> Bounds:
    """Wasserstein bounds for each pair of groups, from each row's MC-dropout mean and deviation.

    Means use every row of `draws`. Distributions use the pilot sample, which those rows include.
    """
    spec, groups = sample.spec, membership.groups
    columns = family(MC_MEAN, groups) + family(MC_DEVIATION, groups)
    summarise = partial(_totals_and_draw, sample.in_pilot)
    averages = np.zeros(len(columns))

    def parts() -> Iterator[pd.DataFrame]:
        for totals, part in draws.map(summarise, [ROW, *columns]):
            averages[:] += totals / draws.rows
            yield part

    drawn = merged(parts())
    weights, outcome = membership.weights(sample.pilot), sample.pilot[OUTCOME].to_numpy()
    bands, fits = {}, []
    for k, group in enumerate(groups):
        if membership.withheld(group):
            continue
        means, deviations = drawn[[MC_MEAN + group, MC_DEVIATION + group]].to_numpy(float).T
        mean, deviation = averages[k :: len(groups)]
        band = bands[group] = Band.of(mean, deviation, means, deviations)
        cv = 100 * band.deviation / abs(band.mean) if band.mean else None
        mape = mean_absolute_percentage_error(outcome, means, weights[:, k])
        residuals = _residuals(outcome, means, deviations, weights[:, k], spec.policy.min_cell)
        fits.append(
            GroupFit(
                group=group,
                mean=band.mean,
                cv=cv,
                mape=mape,
                quantiles=np.quantile(band.middle, LEVELS).tolist(),
                quantiles_low=np.quantile(band.low, LEVELS).tolist(),
                quantiles_up=np.quantile(band.up, LEVELS).tolist(),
                residuals=residuals,
                **because(Reason.of("percentage_of_zero") if None in (cv, mape) else None),
            )
        )
    # With the reference last, it is the `other` of each of its pairs.
    order = sorted(membership.all_groups, key=lambda group: group == spec.reference_group)
    pairs = [
        PairBounds(group=group, other=other, **because(reason))
        if (reason := membership.withheld(group, other))
        else pair_bounds(group, other, bands[group], bands[other])
        for group, other in combinations(order, 2)
    ]
    return Bounds(
        draws=spec.model.draws,
        sampled_rows=draws.rows if draws.rows < sample.rows else None,
        levels=LEVELS.tolist(),
        groups=fits,
        pairs=pairs,
    )


def pair_bounds(group: str, other: str, p: Band, q: Band) -> PairBounds:
    """The paper's equation 3.3, with each minus a Wasserstein distance, and the signed form."""
    ends = wasserstein(p.low, q.up), wasserstein(q.low, p.up)
    difference, reach = p.mean - q.mean, p.deviation + q.deviation
    return PairBounds(
        group=group,
        other=other,
        estimate=difference,
        signed_low=difference - reach,
        signed_high=difference + reach,
        distance=wasserstein(p.middle, q.middle),
        low=min(ends),
        high=max(ends),
    )


def wasserstein(p: Array, q: Array) -> float:
    """W₁ between two sorted samples of one size."""
    return float(np.abs(p - q).mean())


def mean_absolute_percentage_error(outcome: Array, means: Array, weights: Array) -> float | None:
    if (outcome == 0).any() or weights.sum() <= 0:
        return None
    return max(100 * float(np.average(np.abs(1 - means / outcome), weights=weights)), 0.0)


def _totals_and_draw(
    keep: Callable[[pd.DataFrame], pd.DataFrame], block: pd.DataFrame
) -> tuple[Array, pd.DataFrame]:
    return block.drop(columns=ROW).to_numpy(np.float64).sum(axis=0), keep(block)


def _residuals(
    outcome: Array, means: Array, deviations: Array, weights: Array, min_cell: int
) -> list[ResidualBin]:
    bins = []
    for rows in np.array_split(np.argsort(means, kind="stable"), RESIDUAL_BINS):
        w, residual = weights[rows], outcome[rows] - means[rows]
        if w.sum() < min_cell or w.sum() ** 2 < min_cell * (w @ w):
            continue
        average = np.average(residual, weights=w)
        bins.append(
            ResidualBin(
                predicted=means[rows].mean(),
                residual=average,
                error=np.linalg.norm(w * (residual - average)) / w.sum(),
                deviation=deviations[rows].mean(),
            )
        )
    return bins
