"""The adjusted gap: a cross-fitted, doubly robust (AIPW) estimate, with its diagnostics.

It is the analogue of the average treatment effect on the treated. The Tarnet's reference head is
the outcome model, and its gate the propensity model. Overlap (common support) is checked, and so is
agreement with a regression where the features are many for the records.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from fairness_core.checks import at_most, checked
from fairness_core.data.columns import OUTCOME
from fairness_core.data.sample import Sample, row_weights
from fairness_core.data.table import Array
from fairness_core.evidence import Standard
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.correction import bias_corrected
from fairness_core.inference.means import GroupMeans, group_means
from fairness_core.inference.name_bias import effect_probabilities
from fairness_core.inference.quantity import Quantity
from fairness_core.inference.ranges import PANEL, Tuning, critical_value, decide
from fairness_core.measures.quantiles import Values
from fairness_core.measures.rare_categories import (
    RareCategoryEffects,
    find_rare_categories,
    fit_rare_categories,
    mask_rare_categories,
)
from fairness_core.measures.regression import regress
from fairness_core.membership.linear import LinearWeights
from fairness_core.membership.model import Membership
from fairness_core.reasons import Reason
from fairness_core.results import Check
from fairness_core.tarnet import BayesianTarnet

RESIDUAL, MATCHED = "residual", "matched"
MAX_RATIO = 20.0
"""The cap on the density ratio ω. Features this many times commoner in a group than in the
reference are not comparable. It is the usual trimming of propensity scores at 0.05."""
MAX_INCOMPARABLE, WITHHOLD_INCOMPARABLE = 0.10, 0.5
"""The shares of records outside the common support that bar a verdict, and even an estimate. Both
are judgements."""
GATE_ROWS = 20_000
"""Enough rows to give a group's mean propensity score to within a percent or two of itself."""
MIN_DIFFERENCE = 0.05
"""Where the two kinds of weights give means of ω this close, ω is too flat to say how to blend
them, and the blend fades out. A judgement: about twice the error of that mean in 10,000 records."""
MIN_RECORDS_PER_TERM = 100
"""With fewer, the adjusted gap is checked against a regression. A term is a numeric feature, or one
level of a category. The number is a judgement."""


@dataclass(frozen=True)
class AdjustedGap:
    quantity: Quantity
    incomparable: float = 0.0
    """The share of the group's records outside the common support with the reference group."""
    disputed: bool = False
    """The features are many for the records, and a regression gives another answer."""

    @property
    def caveat(self) -> Reason | None:
        return self.no_overlap or (Reason.of("thin_categories") if self.disputed else None)

    @property
    def no_overlap(self) -> Reason | None:
        many = self.incomparable > MAX_INCOMPARABLE
        return Reason.of("no_overlap", share=self.incomparable) if many else None

    @property
    def withheld(self) -> Reason | None:
        return self.no_overlap if self.incomparable > WITHHOLD_INCOMPARABLE else None


@dataclass(frozen=True, eq=False)
class Residuals:
    """The group means of residuals and density ratios from which `adjusted_gap` is computed."""

    means: GroupMeans
    rare: RareCategoryEffects = field(default_factory=RareCategoryEffects)
    blend: dict[str, float] = field(default_factory=dict)
    """By group: the share of probability weighting in the reference's weights. See `blends`."""
    values: Values | None = None
    """Each row's residual and density ratio ω."""


def residual_means(sample: Sample, membership: Membership, model: BayesianTarnet) -> Residuals:
    """Group means of the outcome model's residuals, plain and weighted by the density ratios.

    The `model` may have other groups than the `membership`, as in the estimate from names alone.
    """
    reference, groups, rare = sample.spec.reference_group, membership.groups, RareCategoryEffects()
    if reference not in groups or reference not in model.groups:
        return Residuals(GroupMeans(dict, {}))
    heads = [model.groups.index(group if group in model.groups else reference) for group in groups]
    counts = np.maximum([membership.weight_of(group) for group in groups], 0.5)
    if membership.kind == "assisted":
        # Shares from a few answers are noisy, and against them the gate would seem to miss people.
        rows = sample.draw(GATE_ROWS)
        counts = np.maximum(row_weights(rows)[:, 0] @ model.gate(rows)[:, heads], 0.5)
    levels = find_rare_categories(sample.pilot, model.description.encoder, model.training.rows)
    compare = partial(_residuals_and_ratios, model, heads, groups.index(reference), counts, levels)
    blend = np.zeros(len(groups))
    if levels or membership.kind == "proxied":
        residuals, ratios = compare(sample.pilot)
        blend = blends(sample, membership, ratios, MAX_RATIO)
    if levels:
        capped = np.minimum(ratios, MAX_RATIO)
        rare = fit_rare_categories(sample, membership, levels, residuals, capped, blend)
    others = {k: group for k, group in enumerate(groups) if group != reference}
    variables, columns = partial(_variables, compare, rare, others), [OUTCOME, *model.columns]
    only_for = {f"{v}:{g}": reference for g in others.values() for v in ("weight", "weighted")}
    only_for |= {f"incomparable:{group}": group for group in others.values()}
    means = group_means(sample, membership, variables, columns, amount=RESIDUAL, only_for=only_for)
    by_group = dict(zip(groups, blend.tolist(), strict=True))
    return Residuals(means, rare, by_group, partial(_values, variables, list(others.values())))


def _values(
    variables: Callable[[pd.DataFrame], dict[str, Array]], groups: list[str], block: pd.DataFrame
) -> tuple[Array, dict[str, Array]]:
    found = variables(block)
    return found[RESIDUAL], {group: found[f"weight:{group}"] for group in groups}


def _residuals_and_ratios(
    model: BayesianTarnet,
    heads: list[int],
    reference: int,
    counts: Array,
    rare: dict[str, list[str]],
    block: pd.DataFrame,
) -> tuple[Array, Array]:
    """Each row's residual r from the reference head, and its (n, K) density ratios ω."""
    head = model.head(model.groups[heads[reference]])
    expected = head(block).copy()
    if rare:
        rows, masked = mask_rare_categories(block, model.description.encoder, rare)
        expected[rows] = head(masked)
    density = np.maximum(model.gate(block).T[heads].T, 1e-12) / counts
    return block[OUTCOME].to_numpy() - expected, density / density[:, [reference]]


def _variables(
    compare: Callable[[pd.DataFrame], tuple[Array, Array]],
    rare: RareCategoryEffects,
    others: dict[int, str],
    block: pd.DataFrame,
) -> dict[str, Array]:
    """The AIPW terms. A row that is alone in its category counts as outside the common support."""
    (residual, ratios), (effects, matched) = compare(block), rare.effects(block)
    variables = {RESIDUAL: (residual - effects) * matched}
    if rare.levels:
        variables[MATCHED] = matched
    for k, group in others.items():
        variables[f"weight:{group}"] = weight = np.minimum(ratios[:, k], MAX_RATIO) * matched
        variables[f"weighted:{group}"] = weight * variables[RESIDUAL]
        variables[f"incomparable:{group}"] = (ratios[:, k] > MAX_RATIO) | ~matched
    return variables


def adjusted_gap(
    residuals: Residuals, group: str, reference: str, tuning: Tuning = PANEL
) -> AdjustedGap:
    """The doubly robust gap, E[y - μ_ref(x) | group] = E[r | group] - E[ω r | ref] / E[ω | ref].

    r = y - μ_ref(x) is the residual from the outcome model, and the density ratio ω = P(x | group)
    / P(x | ref) comes from the propensity model. The second term is the outcome model's error on
    reference records reweighted to resemble the group, so the gap is consistent if either model is.
    """
    means, rare = residuals.means, residuals.rare
    own, blend = means[RESIDUAL, group].uncorrected, residuals.blend.get(group, 0.0)
    weight, weighted = (
        _blended(means[f"{name}:{group}", reference].uncorrected, blend)
        for name in ("weight", "weighted")
    )
    if rare.levels:
        own /= means[MATCHED, group].uncorrected
    linear = own - weighted / weight
    linear = linear.through(linear.value, rare.inflation.get(group, 1.0))
    # The blend already allows for name effects on ω, so only the gap in r is bias-corrected.
    plain = means[RESIDUAL, group] - means[RESIDUAL, reference]
    quantity = linear.moved(
        bias_corrected(plain, means.effect_probabilities.get(RESIDUAL, 0.0), tuning).correction
    )
    # ω averages one over the reference group, less the part of the group that it never reaches.
    unreached = 1 - weight.value - 3 * weight.error
    shares = np.nan_to_num([means[f"incomparable:{group}", group].linear, unreached])
    return AdjustedGap(quantity, float(np.clip(shares.max(), 0, 1)))


def _blended(mean: Quantity, blend: float) -> Quantity:
    return mean + blend * mean.bias_terms.to_weighting if mean.bias_terms else mean


def check_overlap(gaps: dict[str, AdjustedGap]) -> Check:
    """The positivity (common support) check of every group's adjusted gap."""
    groups = ", ".join(group for group, gap in gaps.items() if gap.no_overlap)
    worst = max((gap.incomparable for gap in gaps.values()), default=0.0)
    return at_most("overlap", worst, MAX_INCOMPARABLE, groups=groups)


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


def check_against_regression(
    sample: Sample,
    assessor: Assessor,
    gaps: dict[str, AdjustedGap],
    standard: Standard,
    model: BayesianTarnet,
) -> tuple[dict[str, AdjustedGap], Check]:
    """A check for regularisation bias: mark the gaps that a spline regression disputes.

    With few records to each territory, the outcome and propensity models both shrink its effect,
    and the remainder can create a gap or hide one. An unpenalised regression has no such bias.
    """
    per_term, disputed = model.training.rows / max(model.description.encoder.width, 1), []
    if per_term < MIN_RECORDS_PER_TERM:
        fit = regress(sample, assessor.membership, "spline")()
        for group, gap in gaps.items():
            if assessor.membership.withheld(group, assessor.reference) or not gap.quantity.defined:
                continue
            other = fit.difference(group, assessor.reference, like=gap.quantity)
            if _disputes(other, gap.quantity, standard, assessor):
                disputed.append(group)
    figures = {"value": per_term, "minimum": MIN_RECORDS_PER_TERM}
    check = checked("records_per_term", not disputed, figures, groups=", ".join(disputed))
    return {g: replace(gap, disputed=g in disputed) for g, gap in gaps.items()}, check


def _disputes(other: Quantity, gap: Quantity, standard: Standard, assessor: Assessor) -> bool:
    """Whether `other` would withhold the gap's verdict, or lies far from the gap."""
    if not (other.figure and gap.figure):
        return True
    ours, theirs = (decide(each, assessor.terms(standard)) for each in (gap.figure, other.figure))
    differs = abs(other.value - gap.value) > critical_value() * max(gap.error, other.error)
    return differs or ours not in ("inconclusive", theirs)
