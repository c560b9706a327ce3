"""Every estimate, finding and check on one table's outcomes."""

from dataclasses import dataclass

from fairness_core.data.columns import FEATURE, OUTCOME, members
from fairness_core.data.table import Table
from fairness_core.inference.means import GroupMeans
from fairness_core.inference.verdicts import ANYWHERE, Assessor
from fairness_core.measures import adjusted, raw
from fairness_core.measures.adjusted import AdjustedGap
from fairness_core.measures.comparisons import comparison_weights
from fairness_core.measures.drivers import find_drivers
from fairness_core.measures.independence import check_name_independence
from fairness_core.measures.rate_bounds import rate_bound_rows, rate_bounds
from fairness_core.measures.regression import regress
from fairness_core.measures.second_opinion import second_opinion
from fairness_core.membership.model import find_membership
from fairness_core.results import Disparities, Drivers, Estimate, Results
from fairness_core.spec import AuditSpec
from fairness_core.tarnet import BayesianTarnet


@dataclass(frozen=True)
class Gaps:
    """The two headline gaps as rows, with the quantities that they were made from."""

    results: Results
    means: GroupMeans
    adjusted: dict[str, AdjustedGap]


def estimate_disparities(table: Table, model: BayesianTarnet, spec: AuditSpec) -> Disparities:
    membership = find_membership(table, spec)
    assessor = Assessor(membership, spec.reference_group, spec.policy.name_correlation)
    gaps = headline_gaps(table, model, assessor, spec)
    estimates, checks = list(gaps.results.estimates), list(gaps.results.checks)
    for weights in comparison_weights(table, membership):
        means = raw.outcome_means(table, membership, spec, weights)
        estimates += raw.raw_gap_rows(means, assessor, spec, weights.name)
        if means.name_scores[OUTCOME] and membership.kind == "assisted":
            checks.append(check_name_independence(means.name_scores[OUTCOME], relied_on=False))
    estimates += raw.examiner_rows(gaps.means, assessor, spec)
    estimates += _regression_rows(table, assessor, spec, gaps)
    if membership.names and membership.kind != "reported" and spec.outcome.has_decision:
        estimates += rate_bound_rows(rate_bounds(table, membership.names.names, spec), assessor)
    has_features = members(FEATURE, table.columns)
    return Disparities(
        groups=membership.all_groups,
        membership=membership.kind,
        estimates=estimates,
        findings=gaps.results.findings,
        checks=checks,
        drivers=find_drivers(table, assessor, gaps.means) if has_features else Drivers(),
    )


def headline_gaps(
    table: Table, model: BayesianTarnet | None, assessor: Assessor, spec: AuditSpec
) -> Gaps:
    """Shares, means, and raw and adjusted gaps. With no features or no model the two are one."""
    membership, reference = assessor.membership, assessor.reference
    means = raw.outcome_means(table, membership, spec)
    raw_gaps = {group: raw.gap(means, group, reference) for group in assessor.others}
    standard = raw.gap_standard(means, spec)
    scores, checks = [means.name_scores[OUTCOME]], list(membership.checks)
    if model and members(FEATURE, table.columns):
        residuals = adjusted.residual_means(table, membership, model, reference)
        gaps = {g: adjusted.adjusted_gap(residuals, g, reference) for g in assessor.others}
        scores.append(residuals.name_scores.get(adjusted.RESIDUAL, {}))
        shown = {g: gap for g, gap in gaps.items() if not membership.obstacle(g, reference)}
        checks.append(adjusted.check_overlap(shown))
        gaps, crowding = second_opinion(table, assessor, gaps, standard, model)
        checks.append(crowding)
        estimator = "doubly_robust"
    else:
        gaps = {group: AdjustedGap(quantity) for group, quantity in raw_gaps.items()}
        estimator = membership.headline.name
    if membership.kind == "proxied":
        checks.append(check_name_independence(*scores, relied_on=True))

    estimates = raw.level_rows(means, assessor, spec) + raw.raw_gap_rows(means, assessor, spec)
    findings = [assessor.finding("raw_gap", g, gap, standard) for g, gap in raw_gaps.items()]
    for group, gap in gaps.items():
        estimates.append(
            assessor.estimate(
                "adjusted_gap",
                group,
                gap.quantity,
                reference=reference,
                estimator=estimator,
                reason=gap.obstacle,
                limits=(-1, 1) if spec.outcome.kind == "binary" else ANYWHERE,
            )
        )
        findings.append(
            assessor.finding("adjusted_gap", group, gap.quantity, standard, reason=gap.doubt)
        )
    return Gaps(Results(estimates=estimates, findings=findings, checks=checks), means, gaps)


def _regression_rows(
    table: Table, assessor: Assessor, spec: AuditSpec, gaps: Gaps
) -> list[Estimate]:
    logistic = spec.outcome.kind == "binary"
    fit = regress(table, assessor.membership, "plain", logistic=logistic)
    return [
        assessor.estimate(
            "regression_coefficient",
            group,
            fit.difference(group, assessor.reference, like=gap.quantity),
            reference=assessor.reference,
            estimator="logistic_regression" if logistic else "linear_regression",
        )
        for group, gap in gaps.adjusted.items()
    ]
