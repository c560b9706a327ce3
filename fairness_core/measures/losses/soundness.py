"""Checks that losses and premiums are what the settings say, since a mistake would skew a ratio."""

import numpy as np

from fairness_core.checks import at_most
from fairness_core.data import columns as c
from fairness_core.data.exposure import MAX_ELASTICITY, elasticity
from fairness_core.data.sample import Sample, row_weights
from fairness_core.results import Check
from fairness_core.sources.profiles import CODES
from fairness_core.spelling import fold

MAX_DOUBTFUL = 0.05
"""A judgement: recoveries seldom leave rows so far below zero, and less moves no ratio by much."""


def check_premium_is_a_rate(sample: Sample) -> Check:
    """Fails if the premium grows in step with its weight, which then counts the exposure twice."""
    pilot, spec = sample.pilot, sample.spec
    slope = elasticity(pilot[c.OUTCOME].to_numpy(), row_weights(pilot)[:, 0])
    found = 0.0 if spec.outcome.per else slope
    return at_most("premium_is_a_rate", found, MAX_ELASTICITY, weight=spec.columns.weight)


def check_losses_are_amounts(sample: Sample) -> Check:
    """Fails if much of the total is in negative rows, or in codes for no value such as 9999999."""
    pilot, columns = sample.pilot, sample.spec.columns
    totals = pilot[c.LOSS].fillna(0).to_numpy() * row_weights(pilot)[:, 0] * sample.mean_weight
    doubtful = (totals < 0) | np.isin(totals.round(3), CODES)
    vouched = fold(columns.loss or "") in map(fold, columns.real_extremes)
    share = 0.0 if vouched else np.abs(totals[doubtful]).sum() / (np.abs(totals).sum() or 1)
    return at_most("losses_are_amounts", float(share), MAX_DOUBTFUL, column=columns.loss)
