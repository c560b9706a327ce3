"""Every estimate, piece of evidence and check on one table's outcomes."""

from dataclasses import dataclass

from fairness_core.data.columns import OUTCOME
from fairness_core.data.sample import Sample
from fairness_core.evidence import Disparities, Measured
from fairness_core.inference.assessor import ANYWHERE, Assessor
from fairness_core.inference.means import GroupMeans
from fairness_core.measures import adjusted, raw
from fairness_core.measures.adjusted import AdjustedGap
from fairness_core.measures.comparisons import comparison_weights
from fairness_core.measures.drivers import find_drivers
from fairness_core.measures.harm import harm_rows
from fairness_core.measures.independence import check_name_independence, shows_leak
from fairness_core.measures.limits import gap_limits
from fairness_core.measures.officers import rank_officers
from fairness_core.measures.places import outcomes_by_place
from fairness_core.measures.rate_bounds import rate_bounds
from fairness_core.measures.regression import Regression, regress
from fairness_core.measures.reporters import Side, check_reporters
from fairness_core.measures.second_opinion import second_opinion
from fairness_core.measures.set_aside import allow_for_blanks, check_set_aside, compare_set_aside
from fairness_core.measures.shares import share_rows
from fairness_core.membership.model import Membership
from fairness_core.results import Drivers, Estimate
from fairness_core.tarnet import BayesianTarnet


@dataclass(frozen=True)
class Gaps:
    """The two headline gaps as rows, with the quantities that they were made from."""

    results: Measured
    means: GroupMeans
    by_name: GroupMeans | None
    """The means from names alone, which are `means` unless groups are reported."""
    adjusted: dict[str, AdjustedGap]
    spline: Regression | None
    """The regression on the features, if there are any."""


def estimate_disparities(
    sample: Sample, membership: Membership, model: BayesianTarnet
) -> Disparities:
    """The headline gaps, the other estimators and measures beside them, and the drivers."""
    spec, assessor, names = sample.spec, Assessor.of(membership, sample.spec), membership.names
    # Whatever is asked for before the headline is read shares its pass over the table.
    others = {
        weights.name: raw.outcome_means(sample, membership, weights)
        for weights in comparison_weights(sample, membership)
    }
    bounded = names and membership.kind != "reported" and spec.outcome.has_decision
    bounds = rate_bounds(sample, names.names, assessor) if names and bounded else list
    gaps = headline_gaps(sample, model, assessor)

    estimates, checks = list(gaps.results.estimates), list(gaps.results.checks)
    if gaps.by_name:
        others = {"linear": gaps.by_name} | others
    for estimator, means in others.items():
        estimates += raw.raw_gap_rows(means, assessor, spec, estimator)
        if means.name_scores[OUTCOME] and membership.kind == "assisted":
            checks.append(check_name_independence(means.name_scores[OUTCOME], relied_on=False))
    estimates += raw.examiner_rows(gaps.means, assessor, spec)
    estimates += _regression_rows(sample, assessor, gaps) + bounds()
    estimates += harm_rows(sample, assessor, model, gaps.adjusted, estimates)
    if set_aside := compare_set_aside(sample, assessor):
        checks.append(check_set_aside(set_aside, assessor.reference))
    drivers = gaps.spline and find_drivers(sample, assessor, gaps.means, gaps.spline)
    found = Disparities(
        groups=membership.all_groups,
        membership=membership.kind,
        names_leak=membership.kind == "proxied" and any(map(shows_leak, checks)),
        estimates=estimates,
        evidence=gaps.results.evidence,
        checks=checks,
        drivers=drivers or Drivers(),
        set_aside=set_aside,
        officers=rank_officers(sample, assessor, model, gaps.adjusted),
        places=outcomes_by_place(sample),
    )
    return allow_for_blanks(found, set_aside, spec)


def headline_gaps(sample: Sample, model: BayesianTarnet | None, assessor: Assessor) -> Gaps:
    """Shares, means, and raw and adjusted gaps. With no features or no model the two are one."""
    spec, membership, reference = sample.spec, assessor.membership, assessor.reference
    model = model if sample.features else None

    def summed(by: Membership) -> Side:
        means = raw.outcome_means(sample, by)
        return means, adjusted.residual_means(sample, by, model) if model else None

    means, residuals = summed(membership)
    unaided = summed(membership.from_names_alone) if membership.kind == "assisted" else None
    by_name = means if membership.kind == "proxied" else unaided and unaided[0]
    spline = regress(sample, membership, "spline") if model else None
    raw_gaps = {group: raw.gap(means, group, reference) for group in assessor.others}
    standard = gap_limits(sample, means[OUTCOME, reference].value)
    scores, checks = [means.name_scores[OUTCOME]], list(membership.checks)
    if model and residuals and spline:
        gaps = {g: adjusted.adjusted_gap(residuals, g, reference) for g in assessor.others}
        scores.append(residuals.means.name_scores.get(adjusted.RESIDUAL, {}))
        shown = {g: gap for g, gap in gaps.items() if not membership.obstacle(g, reference)}
        checks.append(adjusted.check_overlap(shown))
        gaps, enough_records = second_opinion(spline, assessor, gaps, standard, model)
        checks.append(enough_records)
        estimator = "doubly_robust"
    else:
        gaps = {group: AdjustedGap(quantity) for group, quantity in raw_gaps.items()}
        estimator = membership.estimator
    if membership.kind == "proxied":
        checks.append(check_name_independence(*scores, relied_on=True))
    if unaided:
        checks.append(check_reporters((means, residuals), unaided, assessor, standard, spec))

    estimates = share_rows(sample, assessor) + raw.mean_rows(means, assessor, spec)
    rows = raw.raw_gap_rows(means, assessor, spec)
    evidence = [assessor.evidence(row, raw_gaps[row.group].figure, standard) for row in rows]
    for group, gap in gaps.items():
        row = assessor.estimate(
            "adjusted_gap",
            group,
            gap.quantity,
            reference=reference,
            estimator=estimator,
            reason=gap.obstacle,
            limits=(-1, 1) if spec.outcome.kind == "binary" else ANYWHERE,
        )
        rows.append(row)
        evidence.append(assessor.evidence(row, gap.quantity.figure, standard, [gap.doubt]))
    results = Measured(estimates=estimates + rows, evidence=evidence, checks=checks)
    return Gaps(results, means, by_name, gaps, spline)


def _regression_rows(sample: Sample, assessor: Assessor, gaps: Gaps) -> list[Estimate]:
    logistic = sample.spec.outcome.kind == "binary"
    fit = regress(sample, assessor.membership, "plain", logistic=logistic)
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
