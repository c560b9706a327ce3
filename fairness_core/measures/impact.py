"""Disparate impact: favourable rates, and adverse impact ratios for the four-fifths rule."""

import math
from collections.abc import Callable
from functools import partial

import pandas as pd

from fairness_core.data.columns import OUTCOME
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array
from fairness_core.evidence import Measured, Standard
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.means import GroupMeans, group_means
from fairness_core.inference.quantity import UNDEFINED, Quantity, span
from fairness_core.measures.decisions import favourable
from fairness_core.measures.limits import adverse_limit, against_adverse_limit
from fairness_core.measures.reporters import beside_names
from fairness_core.reasons import Reason
from fairness_core.spec import AuditSpec

NO_DECISION = Reason.of("no_decision")
RATE = (0.0, 1.0)
RATIO = (0.0, math.inf)


def impact_standard(spec: AuditSpec) -> Standard:
    return Standard(spec.policy.min_impact_ratio, "below", neutral=1.0)


def rate_ratio(rate: Quantity, reference: Quantity) -> Quantity:
    """Undefined unless the reference's rate is above zero, as a proxied one need not be."""
    return rate / reference if reference.value > 0 else UNDEFINED


def impact_ratios(sample: Sample, assessor: Assessor) -> Measured:
    """`favourable_rate`, `impact_ratio` with its evidence, and `impact_ratio_most_favoured`."""
    return deferred_impact_ratios(sample, assessor)()


def deferred_impact_ratios(sample: Sample, assessor: Assessor) -> Callable[[], Measured]:
    """Ask for the sums behind `impact_ratios`. Call the result to have the ratios."""
    unaided = assessor.from_names_alone if sample.spec.outcome.has_decision else None
    found = _impact_ratios(sample, assessor)
    if unaided is None:
        return found
    by_name = _impact_ratios(sample, unaided)
    return lambda: beside_names(found(), by_name(), "reporters_hide_no_gap", assessor.rho)


def _impact_ratios(sample: Sample, assessor: Assessor) -> Callable[[], Measured]:
    means = GroupMeans(dict, {})
    if sample.spec.outcome.has_decision:
        variables = partial(_favourable, sample.spec)
        means = group_means(sample, assessor.membership, variables, [OUTCOME])
    return partial(_measured, means, assessor, sample.spec)


def _measured(means: GroupMeans, assessor: Assessor, spec: AuditSpec) -> Measured:
    reference, reason = assessor.reference, None if spec.outcome.has_decision else NO_DECISION
    rates = {group: means["favourable", group] for group in (reference, *assessor.others)}
    row = partial(assessor.estimate, reason=reason, limits=RATIO)
    ratios = {group: rate_ratio(rates[group], rates[reference]) for group in assessor.others}
    best = _most_favoured(rates, assessor)
    estimates = [
        *(row("favourable_rate", group, rate, limits=RATE) for group, rate in rates.items()),
        *(row("impact_ratio", group, ratios[group], reference=reference) for group in ratios),
        *(
            row("impact_ratio_most_favoured", group, rate_ratio(rate, rates[best]), reference=best)
            for group, rate in rates.items()
        ),
    ]
    everyone = all(math.isclose(rate.value, 1) for rate in rates.values() if rate.defined)
    if not reason and everyone and spec.outcome.kind == "continuous":
        reason = Reason.of("all_favoured")

    evidence = [
        assessor.evidence(each, ratios[each.group].figure, impact_standard(spec), [reason])
        for each in estimates
        if each.measure == "impact_ratio"
    ]
    found = Measured(estimates=estimates, evidence=evidence)
    thresholded = spec.outcome.kind == "continuous" and not reason
    return found + _adverse_rate_gaps(rates, assessor, spec) if thresholded else found


def _adverse_rate_gaps(rates: dict[str, Quantity], assessor: Assessor, spec: AuditSpec) -> Measured:
    """The gap in unfavourable decisions, held to `policy.max_adverse_ratio`.

    A yes-or-no outcome's raw gap does this already. An amount's threshold needs it only where such
    decisions are so rare that the impact ratio's limit is the looser of the two.
    """
    reference, found = rates[assessor.reference], Measured()
    limit = adverse_limit(1 - reference.value, spec.policy)
    if not limit < (1 - spec.policy.min_impact_ratio) * reference.value:
        return found
    for group in assessor.others:
        gap = reference - rates[group]
        row = assessor.estimate(
            "adverse_rate_gap", group, gap, reference=assessor.reference, limits=(-1, 1)
        )
        figure = against_adverse_limit(gap, 1 - reference, spec.policy)
        evidence = assessor.evidence(row, figure, Standard(limit, "above"))
        found += Measured(estimates=[row], evidence=[evidence])
    return found


def _favourable(spec: AuditSpec, block: pd.DataFrame) -> dict[str, Array]:
    return {"favourable": favourable(spec, block)}


def _most_favoured(rates: dict[str, Quantity], assessor: Assessor) -> str:
    """The group with the highest rate, among those large enough to carry a verdict.

    The highest of several proxied rates is mostly the noisiest, so those are ranked by the
    lower end of their intervals.
    """
    membership = assessor.membership
    heights = {
        group: rate.value if membership.kind == "reported" else span(rate)[0]
        for group, rate in rates.items()
        if rate.defined and not (membership.withheld(group) or membership.is_thin(group))
    }
    return max(heights, key=heights.__getitem__, default=assessor.reference)
