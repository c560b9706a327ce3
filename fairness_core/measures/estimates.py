"""Every estimate, piece of evidence and check on one table's outcomes."""

from functools import partial

from fairness_core.data.columns import OUTCOME
from fairness_core.data.sample import Sample
from fairness_core.evidence import Disparities
from fairness_core.inference.assessor import Assessor
from fairness_core.measures import raw
from fairness_core.measures.contributions import split_by_contributions
from fairness_core.measures.drivers import find_drivers
from fairness_core.measures.gaps import deferred_gaps
from fairness_core.measures.harm import amount_means, harm_rows
from fairness_core.measures.independence import check_name_independence, shows_name_effects
from fairness_core.measures.officers import rank_officers
from fairness_core.measures.omitted_factors import omitted_factor_sensitivity
from fairness_core.measures.other_estimators import comparison_means, rate_bounds
from fairness_core.measures.places import outcomes_by_place
from fairness_core.measures.regression_tables import regression_tables
from fairness_core.measures.set_aside import allow_for_blanks, check_set_aside, compare_set_aside
from fairness_core.membership.model import Membership
from fairness_core.tarnet import BayesianTarnet
from fairness_core.threads import together


def estimate_disparities(
    sample: Sample, membership: Membership, model: BayesianTarnet
) -> Disparities:
    """The headline gaps, the other estimators and measures beside them, and the drivers."""
    spec, assessor, names = sample.spec, Assessor.of(membership, sample.spec), membership.names
    bounded = names and membership.kind != "reported" and spec.outcome.has_decision
    # These work on the pilot, and ask for sums. One pass over the table then makes them all.
    headline, places, others, regressions, amounts, bounds, surrogate, officers = together(
        partial(deferred_gaps, sample, model, assessor),
        partial(outcomes_by_place, sample),
        partial(comparison_means, sample, membership),
        partial(regression_tables, sample, assessor),
        partial(amount_means, sample, assessor, model),
        lambda: rate_bounds(sample, names.names, assessor) if names and bounded else list,
        partial(find_drivers, sample, assessor),
        partial(rank_officers, sample, assessor, model),
    )
    gaps, set_aside = headline(), compare_set_aside(sample, assessor)
    found = allow_for_blanks(gaps.results, set_aside, spec)

    estimates, checks = list(found.estimates), list(found.checks)
    if gaps.by_name:
        others = {"linear": gaps.by_name} | others
    for estimator, means in others.items():
        estimates += raw.raw_gap_rows(means, assessor, spec, estimator)
        if means.name_scores[OUTCOME] and membership.kind == "assisted":
            checks.append(check_name_independence(means.name_scores[OUTCOME], relied_on=False))
    estimates += raw.examiner_rows(gaps.means, assessor, spec)
    regressed, ranked = together(partial(regressions, gaps), partial(officers, gaps.adjusted))
    estimates += regressed.estimates + bounds()
    adjusted = [row for row in found.estimates if row.measure == "adjusted_gap" and row.headline]
    estimates += harm_rows(sample, assessor, amounts, gaps.adjusted, found)
    if set_aside:
        checks.append(check_set_aside(set_aside, assessor.reference))
    drivers = surrogate(gaps.means)
    if spec.columns.contributions:
        drivers = split_by_contributions(sample, assessor, gaps.means, drivers)
    return Disparities(
        groups=membership.all_groups,
        membership=membership.kind,
        names_leak=membership.kind == "proxied" and any(map(shows_name_effects, checks)),
        sampled_rows=len(sample.pilot) if sample.pilot_share < 1 else None,
        estimates=estimates,
        evidence=found.evidence,
        checks=checks,
        drivers=drivers,
        regression=regressed.tables,
        sensitivity=omitted_factor_sensitivity(regressed.least_squares, adjusted),
        set_aside=set_aside,
        officers=ranked,
        places=places,
    )
