"""Checks on probabilities from another proxy, which may not be what the linear estimator needs."""

import numpy as np
import pandas as pd

from fairness_core.checks import at_most
from fairness_core.data.columns import OUTCOME, TRACT, ZIP
from fairness_core.membership.linear import LinearWeights
from fairness_core.membership.name_effects import name_effects
from fairness_core.results import Check

MAX_CERTAIN = 0.99
"""A judgement: no real proxy is certain of nearly everyone."""
MAX_PLACE_Z = 2.33
"""One-sided, at a level of 1%."""


def check_not_labels(pilot: pd.DataFrame, weights: LinearWeights) -> Check:
    """Labels in place of probabilities hide the proxy's errors, which then cannot be undone."""
    certain = float(np.mean(weights.names(pilot).max(axis=1) > 0.999))
    return at_most("probabilities_have_doubt", certain, MAX_CERTAIN)


def check_place(pilot: pd.DataFrame, weights: LinearWeights) -> Check | None:
    """Probabilities made with place pass a place's own effect off as the group's."""
    p, outcome = weights.probabilities(pilot), pilot[[OUTCOME]].to_numpy()
    residuals = outcome - p @ np.linalg.lstsq(p, outcome)[0]
    found = [name_effects(pilot[key], residuals) for key in (ZIP, TRACT) if key in pilot]
    scores = [float(effects.z[0]) for effects in found if effects]
    return at_most("place_independence", max(scores), MAX_PLACE_Z) if scores else None
