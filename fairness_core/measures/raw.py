"""Shares, means and raw gaps, and the examiners' measures that are functions of them."""

from functools import partial

import pandas as pd

from fairness_core.data.columns import OUTCOME
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array
from fairness_core.inference.means import GroupMeans, group_means, group_shares
from fairness_core.inference.quantity import Quantity
from fairness_core.inference.verdicts import ANYWHERE, Assessor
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
    rows = [
        assessor.estimate(
            "raw_gap",
            group,
            gap(means, group, assessor.reference),
            reference=assessor.reference,
            estimator=estimator,
            headline=estimator is None,
            limits=(-1, 1) if spec.outcome.kind == "binary" else ANYWHERE,
        )
        for group in assessor.others
    ]
    no_range = {"range_low": None, "range_high": None} if estimator else {}
    return [row.model_copy(update=no_range) for row in rows]


def level_rows(means: GroupMeans, assessor: Assessor, spec: AuditSpec) -> list[Estimate]:
    """Each group's share of the records and its mean outcome."""
    membership = assessor.membership
    counted = "em" if membership.kind == "proxied" else None
    limits = (0, 1) if spec.outcome.kind == "binary" else ANYWHERE
    shares = group_shares(membership)
    return [
        *(
            assessor.estimate("share", g, shares[g], estimator=counted, limits=(0, 1))
            for g in shares
        ),
        *(assessor.estimate("mean", g, means[OUTCOME, g], limits=limits) for g in shares),
    ]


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
        mean, count = means[OUTCOME, each], membership.weight_of(each)
        squares, rows = squares + (means[SQUARE, each] - mean * mean) * count, rows + count
    return gap(means, group, reference) / (squares / (rows - 2)).sqrt()


def _log_denial_odds(means: GroupMeans, group: str) -> Quantity:
    rate = means[FAVOURABLE, group]
    return (1 - rate).log() - rate.log()
