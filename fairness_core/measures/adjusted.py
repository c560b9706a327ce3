"""The cross-fitted, doubly robust adjusted gap, and whether the groups overlap enough for it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from fairness_core.checks import at_most
from fairness_core.data.columns import OUTCOME
from fairness_core.data.sample import Sample, row_weights
from fairness_core.data.table import Array
from fairness_core.inference.correction import bias_corrected
from fairness_core.inference.means import GroupMeans, group_means
from fairness_core.inference.quantity import Quantity
from fairness_core.inference.ranges import PANEL, Tuning
from fairness_core.measures.likeness import blends
from fairness_core.measures.quantiles import Values
from fairness_core.measures.thin_levels import ThinLevels, fit_thin_levels, thin_levels
from fairness_core.membership.model import Membership
from fairness_core.reasons import Reason
from fairness_core.results import Check
from fairness_core.tarnet import BayesianTarnet

RESIDUAL, MATCHED = "residual", "matched"
MAX_RATIO = 20.0
"""Features this many times commoner in a group than in the reference are not comparable.
It is the usual trimming of propensity scores at 0.05."""
MAX_INCOMPARABLE, MOSTLY = 0.10, 0.5
"""Judgements: the shares of incomparable records that bar a verdict, and even an estimate."""
GATE_ROWS = 20_000
"""They give the gate's average for a group to within a percent or two of itself."""


@dataclass(frozen=True)
class AdjustedGap:
    quantity: Quantity
    incomparable: float = 0.0
    """The share of the group's records that have hardly any reference record like them."""
    disputed: bool = False
    """The features are many for the records, and a regression gives another answer."""

    @property
    def caveat(self) -> Reason | None:
        return self.apart or (Reason.of("thin_categories") if self.disputed else None)

    @property
    def apart(self) -> Reason | None:
        many = self.incomparable > MAX_INCOMPARABLE
        return Reason.of("no_overlap", share=self.incomparable) if many else None

    @property
    def withheld(self) -> Reason | None:
        return self.apart if self.incomparable > MOSTLY else None


@dataclass(frozen=True, eq=False)
class Residuals:
    """The group means that `adjusted_gap` is made of."""

    means: GroupMeans
    thin: ThinLevels = field(default_factory=ThinLevels)
    blend: dict[str, float] = field(default_factory=dict)
    """By group: weighting's part in the weights of the reference records that are like it."""
    values: Values | None = None
    """Each row's residual and ω."""


def residual_means(sample: Sample, membership: Membership, model: BayesianTarnet) -> Residuals:
    """The `model` may have other groups than the `membership`, as beside names alone it does."""
    reference, groups, thin = sample.spec.reference_group, membership.groups, ThinLevels()
    if reference not in groups or reference not in model.groups:
        return Residuals(GroupMeans(dict, {}))
    heads = [model.groups.index(group if group in model.groups else reference) for group in groups]
    counts = np.maximum([membership.weight_of(group) for group in groups], 0.5)
    if membership.kind == "assisted":
        # Shares from a few answers are noisy, and against them the gate would seem to miss people.
        rows = sample.draw(GATE_ROWS)
        counts = np.maximum(row_weights(rows)[:, 0] @ model.predict(rows).gate[:, heads], 0.5)
    compare = partial(_compared, model, heads, groups.index(reference), counts)
    levels = thin_levels(sample.pilot, model.description.encoder, model.training.rows)
    blend = np.zeros(len(groups))
    if levels or membership.kind == "proxied":
        residuals, ratios = compare(sample.pilot)
        blend = blends(sample, membership, ratios, MAX_RATIO)
    if levels:
        capped = np.minimum(ratios, MAX_RATIO)
        thin = fit_thin_levels(sample, membership, levels, residuals, capped, blend)
    others = {k: group for k, group in enumerate(groups) if group != reference}
    variables, columns = partial(_variables, compare, thin, others), [OUTCOME, *model.columns]
    only_for = {f"{v}:{g}": reference for g in others.values() for v in ("weight", "weighted")}
    only_for |= {f"incomparable:{group}": group for group in others.values()}
    means = group_means(sample, membership, variables, columns, amount=RESIDUAL, only_for=only_for)
    by_group = dict(zip(groups, blend.tolist(), strict=True))
    return Residuals(means, thin, by_group, partial(_values, variables, list(others.values())))


def _values(
    variables: Callable[[pd.DataFrame], dict[str, Array]], groups: list[str], block: pd.DataFrame
) -> tuple[Array, dict[str, Array]]:
    found = variables(block)
    return found[RESIDUAL], {group: found[f"weight:{group}"] for group in groups}


def _compared(
    model: BayesianTarnet, heads: list[int], reference: int, counts: Array, block: pd.DataFrame
) -> tuple[Array, Array]:
    """Each row's r, and its (n, K) ω."""
    means, gate = (each[:, heads] for each in model.predict(block))
    density = np.maximum(gate, 1e-12) / counts
    return block[OUTCOME].to_numpy() - means[:, reference], density / density[:, [reference]]


def _variables(
    compare: Callable[[pd.DataFrame], tuple[Array, Array]],
    thin: ThinLevels,
    others: dict[int, str],
    block: pd.DataFrame,
) -> dict[str, Array]:
    """A row that is alone in its level is compared with nobody, and counts as incomparable."""
    (residual, ratios), (effects, matched) = compare(block), thin.effects(block)
    variables = {RESIDUAL: (residual - effects) * matched}
    if thin.levels:
        variables[MATCHED] = matched
    for k, group in others.items():
        variables[f"weight:{group}"] = weight = np.minimum(ratios[:, k], MAX_RATIO) * matched
        variables[f"weighted:{group}"] = weight * variables[RESIDUAL]
        variables[f"incomparable:{group}"] = (ratios[:, k] > MAX_RATIO) | ~matched
    return variables


def adjusted_gap(
    residuals: Residuals, group: str, reference: str, tuning: Tuning = PANEL
) -> AdjustedGap:
    """E[y - μ_ref(x) | group] = E[r | group] - E[ω r | ref] / E[ω | ref].

    r = y - μ_ref(x) is the residual from the Tarnet's reference head, and ω = P(x | group) /
    P(x | ref) comes from its gate. The second term measures the head's error on reference
    records that look like the group's, so the gap is right if either head or gate is.
    """
    means, thin = residuals.means, residuals.thin
    own, blend = means[RESIDUAL, group].uncorrected, residuals.blend.get(group, 0.0)
    weight, weighted = (
        _blended(means[f"{name}:{group}", reference].uncorrected, blend)
        for name in ("weight", "weighted")
    )
    if thin.levels:
        own /= means[MATCHED, group].uncorrected
    linear = own - weighted / weight
    linear = linear.through(linear.value, thin.inflation.get(group, 1.0))
    # The blend has dealt with what names say of ω, so only the gap in r itself is corrected.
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
    apart = ", ".join(group for group, gap in gaps.items() if gap.apart)
    worst = max((gap.incomparable for gap in gaps.values()), default=0.0)
    return at_most("overlap", worst, MAX_INCOMPARABLE, groups=apart)
