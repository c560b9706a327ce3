"""The adjusted gap: a cross-fitted, doubly robust (AIPW) estimate, with its diagnostics.

It is the analogue of the average treatment effect on the treated. Overlap (common support) is
checked, and so is agreement with a regression where the features are many for the records.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from fairness_core.checks import at_most, checked
from fairness_core.data.columns import OUTCOME
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array
from fairness_core.evidence import Standard
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.correction import bias_corrected
from fairness_core.inference.means import GroupMeans, group_means
from fairness_core.inference.quantity import Quantity
from fairness_core.inference.ranges import PANEL, Tuning, critical_value, decide
from fairness_core.measures.nuisances import MAX_RATIO, Nuisances, fit_nuisances
from fairness_core.measures.quantiles import Values
from fairness_core.measures.rare_categories import RareCategoryEffects
from fairness_core.measures.regression import regress
from fairness_core.membership.model import Membership
from fairness_core.reasons import Reason
from fairness_core.results import Check
from fairness_core.tarnet import BayesianTarnet

RESIDUAL, MATCHED = "residual", "matched"
MAX_INCOMPARABLE, WITHHOLD_INCOMPARABLE = 0.10, 0.5
"""The shares of records outside the common support that bar a verdict, and even an estimate. Both
are judgements."""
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
    """By group: the share of probability weighting in the reference's weights. See `nuisances`."""
    values: Values | None = None
    """Each row's residual and density ratio ω."""


def residual_means(sample: Sample, membership: Membership, model: BayesianTarnet) -> Residuals:
    """Group means of the outcome model's residuals, plain and weighted by the density ratios."""
    reference, groups = sample.spec.reference_group, membership.groups
    if not (fitted := fit_nuisances(sample, membership, model)):
        return Residuals(GroupMeans(dict, {}))
    others = {k: group for k, group in enumerate(groups) if group != reference}
    variables, columns = partial(_variables, fitted, others), [OUTCOME, *model.columns]
    only_for = {f"{v}:{g}": reference for g in others.values() for v in ("weight", "weighted")}
    only_for |= {f"incomparable:{group}": group for group in others.values()}
    means = group_means(sample, membership, variables, columns, amount=RESIDUAL, only_for=only_for)
    by_group = dict(zip(groups, fitted.blend.tolist(), strict=True))
    values = partial(_values, variables, list(others.values()))
    return Residuals(means, fitted.outcome.rare, by_group, values)


def _values(
    variables: Callable[[pd.DataFrame], dict[str, Array]], groups: list[str], block: pd.DataFrame
) -> tuple[Array, dict[str, Array]]:
    found = variables(block)
    return found[RESIDUAL], {group: found[f"weight:{group}"] for group in groups}


def _variables(fitted: Nuisances, others: dict[int, str], block: pd.DataFrame) -> dict[str, Array]:
    """The AIPW terms. A row that is alone in its category counts as outside the common support."""
    (expected, matched), ratios = fitted.outcome(block), fitted.ratios(block)
    variables = {RESIDUAL: (block[OUTCOME].to_numpy() - expected) * matched}
    if fitted.outcome.hidden:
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
