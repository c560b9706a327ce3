"""The outcome and propensity models behind every like-for-like figure.

They are the Tarnet's reference head and its gate. Rare categories are hidden from both, and get
fixed effects and odds of their own instead.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from fairness_core.data.columns import OUTCOME
from fairness_core.data.sample import Sample, row_weights
from fairness_core.data.table import Array
from fairness_core.inference.name_bias import effect_probabilities
from fairness_core.measures.category_odds import CategoryOdds, fit_category_odds
from fairness_core.measures.rare_categories import (
    RareCategoryEffects,
    find_rare_categories,
    fit_rare_categories,
    mask_rare_categories,
)
from fairness_core.membership.linear import LinearWeights
from fairness_core.membership.model import Membership
from fairness_core.tarnet import BayesianTarnet

MAX_RATIO = 20.0
"""The cap on the density ratio ω. Features this many times commoner in a group than in the
reference are not comparable. It is the usual trimming of propensity scores at 0.05."""
GATE_ROWS = 20_000
"""Enough rows to give a group's mean propensity score to within a percent or two of itself."""
MIN_DIFFERENCE = 0.05
"""Where the two kinds of weights give means of ω this close, ω is too flat to say how to blend
them, and the blend fades out. A judgement: about twice the error of that mean in 10,000 records."""


@dataclass(frozen=True, eq=False)
class OutcomeModel:
    """μ_ref(x): the outcome that the reference group has with the same features."""

    model: BayesianTarnet
    reference: str
    hidden: dict[str, list[str]]
    """By feature, the rare categories."""
    rare: RareCategoryEffects = field(default_factory=RareCategoryEffects)

    def __call__(self, block: pd.DataFrame) -> tuple[Array, Array]:
        """Each row's μ_ref, and whether another record shares its categories."""
        predicted = _blind(self.model.head(self.reference), self.model, self.hidden, block)
        effects, matched = self.rare.effects(block, predicted)
        return predicted + effects, matched


@dataclass(frozen=True, eq=False)
class PropensityModel:
    """ω = P(x | group) / P(x | reference), for each of a membership's groups."""

    model: BayesianTarnet
    heads: list[int]
    """Each group's place in the network."""
    reference: int
    counts: Array
    hidden: dict[str, list[str]]
    odds: CategoryOdds = field(default_factory=CategoryOdds)

    def gate(self, block: pd.DataFrame) -> Array:
        found = _blind(self.model.gate, self.model, self.hidden, block)
        return self.odds.applied(np.maximum(found.T[self.heads].T, 1e-12), block)

    def __call__(self, block: pd.DataFrame) -> Array:
        """(n, K)."""
        density = self.gate(block) / self.counts
        return density / density[:, [self.reference]]


@dataclass(frozen=True, eq=False)
class Nuisances:
    """Both models, and each group's blend of the reference's weights: see `blends`."""

    outcome: OutcomeModel
    ratios: PropensityModel
    blend: Array


def fit_nuisances(
    sample: Sample, membership: Membership, model: BayesianTarnet
) -> Nuisances | None:
    """None if the reference group has no records.

    The `model` may have other groups than the `membership`, as in the estimate from names alone.
    """
    reference, groups, pilot = sample.spec.reference_group, membership.groups, sample.pilot
    if reference not in groups or reference not in model.groups:
        return None
    heads = [model.groups.index(group if group in model.groups else reference) for group in groups]
    counts = np.maximum([membership.weight_of(group) for group in groups], 0.5)
    levels = find_rare_categories(pilot, model.description.encoder, model.training.rows)
    outcome = OutcomeModel(model, reference, levels)
    ratios = PropensityModel(model, heads, groups.index(reference), counts, levels)
    if levels:
        odds = fit_category_odds(sample, levels, ratios.gate(pilot), membership.likelihood(pilot))
        ratios = replace(ratios, odds=odds)
    if membership.kind == "assisted":
        # Shares from a few answers are noisy, and against them the gate would seem to miss people.
        rows = sample.draw(GATE_ROWS)
        ratios = replace(
            ratios, counts=np.maximum(row_weights(rows)[:, 0] @ ratios.gate(rows), 0.5)
        )
    blend = np.zeros(len(groups))
    if levels or membership.kind == "proxied":
        in_pilot = ratios(pilot)
        blend = blends(sample, membership, in_pilot, MAX_RATIO)
    if levels:
        capped = np.minimum(in_pilot, MAX_RATIO)
        rare = fit_rare_categories(sample, membership, levels, outcome(pilot)[0], capped, blend)
        outcome = replace(outcome, rare=rare)
    return Nuisances(outcome, ratios, blend)


def fit_outcome_model(
    sample: Sample, membership: Membership, model: BayesianTarnet
) -> OutcomeModel | None:
    """That of `fit_nuisances`. Without rare categories it needs no propensity model."""
    reference = sample.spec.reference_group
    if find_rare_categories(sample.pilot, model.description.encoder, model.training.rows):
        found = fit_nuisances(sample, membership, model)
        return found.outcome if found else None
    return OutcomeModel(model, reference, {}) if reference in model.groups else None


def _blind(
    predict: Callable[[pd.DataFrame], Array],
    model: BayesianTarnet,
    hidden: dict[str, list[str]],
    block: pd.DataFrame,
) -> Array:
    """What the network would `predict` without the indicators of the `hidden` categories."""
    found = predict(block)
    if hidden:
        rows, masked = mask_rare_categories(block, model.description.encoder, hidden)
        found = found.copy()
        found[rows] = predict(masked)
    return found


def blends(sample: Sample, membership: Membership, ratios: Array, cap: float) -> Array:
    """Calibration weighting (Deville and Särndal) of the reference group, with one constraint.

    A density ratio ω has mean one over the reference. For each group, the reference's weights
    become the convex combination (1 - λ) linear + λ probability weighting that meets this moment
    condition. The result is each group's λ, and `ratios` is the pilot's (n, K) ω.

    The condition fails where names predict the features within a group: the linear weights then
    give ω too low a mean, and probability weighting too high a one. λ is the ridge solution, kept
    within 0 and 1. A lack of overlap lowers the mean too, so λ is shrunk by the posterior
    probability that names have an effect on ω or on the outcome.
    """
    weights, pilot = membership.headline, sample.pilot
    if not isinstance(weights, LinearWeights):
        return np.zeros(ratios.shape[1])
    capped, reference = np.minimum(ratios, cap), weights.groups.index(sample.spec.reference_group)
    likely = effect_probabilities(sample, weights, np.column_stack([capped, pilot[OUTCOME]]))
    found = weights.means(pilot, capped)[reference]
    # One, less what the cap cuts.
    expected = np.minimum(np.diag(weights.means(pilot, capped / ratios)), 1)
    difference = weights.weighting(pilot, capped)[reference] - found
    part = np.clip(
        (expected - found) * np.maximum(difference, 0) / (difference**2 + MIN_DIFFERENCE**2), 0, 1
    )
    return part * np.maximum(likely[:-1], likely[-1])
