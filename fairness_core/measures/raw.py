"""Means and raw gaps, with the standardized mean difference, marginal effect and odds ratio."""

from functools import partial

import pandas as pd

from fairness_core.data.columns import OUTCOME
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array
from fairness_core.inference.assessor import ANYWHERE, Assessor
from fairness_core.inference.means import GroupMeans, group_means
from fairness_core.inference.quantity import Quantity
from fairness_core.measures.decisions import favourable
from fairness_core.membership.model import Membership
from fairness_core.membership.weights import Weights
from fairness_core.results import Estimate
from fairness_core.spec import AuditSpec

FAVOURABLE = "favourable"
SQUARE = "square"


def outcome_means(
    sample: Sample, membership: Membership, weights: Weights | None = None
) -> GroupMeans:
    variables = partial(_variables, sample.spec)
    return group_means(sample, membership, variables, [OUTCOME], weights, amount=OUTCOME)


def _variables(spec: AuditSpec, block: pd.DataFrame) -> dict[str, Array]:
    outcome = block[OUTCOME].to_numpy()
    variables = {OUTCOME: outcome, SQUARE: outcome**2}
    if spec.outcome.has_decision:
        variables[FAVOURABLE] = favourable(spec, block)
    return variables


def gap(means: GroupMeans, group: str, reference: str, variable: str = OUTCOME) -> Quantity:
    return means[variable, group] - means[variable, reference]


def raw_gap_rows(
    means: GroupMeans, assessor: Assessor, spec: AuditSpec, estimator: str | None = None
) -> list[Estimate]:
    """The headline rows, or those of another `estimator` for comparison, which have no range."""
    rows = []
    for group in assessor.others:
        found = gap(means, group, assessor.reference)
        row = assessor.estimate(
            "raw_gap",
            group,
            found.uncorrected if estimator else found,
            reference=assessor.reference,
            estimator=estimator,
            headline=estimator is None,
            limits=(-1, 1) if spec.outcome.kind == "binary" else ANYWHERE,
        )
        no_range = dict.fromkeys(("range_low", "range_high", "linear")) if estimator else {}
        rows.append(row.model_copy(update=no_range))
    return rows


def mean_rows(means: GroupMeans, assessor: Assessor, spec: AuditSpec) -> list[Estimate]:
    limits = (0, 1) if spec.outcome.kind == "binary" else ANYWHERE
    groups = assessor.membership.all_groups
    return [assessor.estimate("mean", g, means[OUTCOME, g], limits=limits) for g in groups]


def examiner_rows(means: GroupMeans, assessor: Assessor, spec: AuditSpec) -> list[Estimate]:
    reference, rows = assessor.reference, []
    for group in assessor.others:
        row = partial(assessor.estimate, group=group, reference=reference)
        difference = standardized_mean_difference(means, assessor.membership, group, reference)
        rows.append(row("standardized_mean_difference", quantity=difference))
        if spec.outcome.has_decision:
            effect = gap(means, group, reference, FAVOURABLE)
            odds = _log_denial_odds(means, group) - _log_denial_odds(means, reference)
            rows.append(row("marginal_effect", quantity=effect, limits=(-1, 1)))
            rows.append(row("denial_odds_ratio", quantity=odds, from_log=True))
    return rows


def standardized_mean_difference(
    means: GroupMeans, membership: Membership, group: str, reference: str
) -> Quantity:
    """Cohen's d: the raw gap over the two groups' pooled standard deviation."""
    squares, rows = Quantity(0.0), 0.0
    for each in (group, reference):
        mean, square = means[OUTCOME, each].uncorrected, means[SQUARE, each].uncorrected
        count = membership.weight_of(each)
        squares, rows = squares + (square - mean * mean) * count, rows + count
    return gap(means, group, reference) / (squares / (rows - 2)).sqrt()


def _log_denial_odds(means: GroupMeans, group: str) -> Quantity:
    rate = means[FAVOURABLE, group]
    return (1 - rate).log() - rate.log()
