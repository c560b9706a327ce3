"""Disparate impact: each group's rate of favourable decisions, and the ratios between them."""

import math
from collections.abc import Callable
from functools import partial

import pandas as pd

from fairness_core.data.columns import OUTCOME
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array
from fairness_core.evidence import Companion, Measured, Standard
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.means import GroupMeans, group_means
from fairness_core.inference.quantity import UNDEFINED, Quantity, span
from fairness_core.measures.decisions import favourable
from fairness_core.measures.limits import adverse_limit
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
    unaided = assessor.from_names_alone if sample.spec.outcome.has_decision else None
    found = _impact_ratios(sample, assessor)
    if unaided is None:
        return found()
    by_name = _impact_ratios(sample, unaided)
    return beside_names(found(), by_name(), "reporters_hide_no_gap", assessor.rho)


def _impact_ratios(sample: Sample, assessor: Assessor) -> Callable[[], Measured]:
    """Call the result to have them, so that both ways of telling the groups share a pass."""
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

    def adverse(group: str) -> list[Companion]:
        """An amount with a threshold has no gap in rates that would be held to this limit."""
        excess = (rates[reference] - rates[group]).figure
        if not excess or spec.outcome.kind == "binary":
            return []
        limit = Standard(adverse_limit(1 - rates[reference].value, spec.policy), "above")
        return [Companion(measure="adverse_rate_gap", figure=excess, standard=limit)]

    evidence = [
        assessor.evidence(
            each, ratios[each.group].figure, impact_standard(spec), [reason], adverse(each.group)
        )
        for each in estimates
        if each.measure == "impact_ratio"
    ]
    return Measured(estimates=estimates, evidence=evidence)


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
