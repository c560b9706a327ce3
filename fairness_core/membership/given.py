"""Checks on probabilities from another proxy, which may not be what the linear estimator needs."""

import numpy as np
import pandas as pd

from fairness_core.data.columns import OUTCOME, TRACT, ZIP
from fairness_core.membership.linear import LinearWeights
from fairness_core.membership.name_effects import name_effects
from fairness_core.reasons import WORDS
from fairness_core.results import Check

MAX_CERTAIN = 0.99
"""A judgement: no real proxy is certain of nearly everyone."""
MAX_PLACE_Z = 2.33
"""One-sided, at a level of 1%."""


def check_doubt(pilot: pd.DataFrame, weights: LinearWeights) -> Check:
    """Labels in place of probabilities hide the proxy's errors, which then cannot be undone."""
    certain = float(np.mean(weights.names(pilot).max(axis=1) > 0.999))
    passed = certain <= MAX_CERTAIN
    return Check(
        name="probabilities_have_doubt",
        passed=passed,
        bears_on_verdicts=True,
        message=(
            "The supplied probabilities are taken to be calibrated, and made without place."
            if passed
            else "The supplied probabilities are all 0 or 1. If they are a proxy's guesses, every "
            "gap is understated: supply its probabilities."
        ),
        figures={"value": certain, "maximum": MAX_CERTAIN},
    )


def check_place(pilot: pd.DataFrame, weights: LinearWeights) -> Check | None:
    """Probabilities made with place pass a place's own effect off as the group's."""
    p, outcome = weights.probabilities(pilot), pilot[[OUTCOME]].to_numpy()
    residuals = outcome - p @ np.linalg.lstsq(p, outcome)[0]
    found = [name_effects(pilot[key], residuals) for key in (ZIP, TRACT) if key in pilot]
    scores = [float(effects.z[0]) for effects in found if effects]
    if not scores:
        return None
    passed = max(scores) <= MAX_PLACE_Z
    return Check(
        name="place_independence",
        passed=passed,
        message=(
            "Neighbours do not share outcomes beyond their group."
            if passed
            else WORDS["place_in_probabilities"]
        ),
        figures={"value": max(scores), "maximum": MAX_PLACE_Z},
    )
