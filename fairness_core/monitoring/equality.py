"""Adverse impact ratios and proportional equality (PE), with observed or estimated prevalence."""

from functools import partial

from fairness_core.data.columns import OUTCOME, TRUTH
from fairness_core.data.sample import Sample
from fairness_core.evidence import Figure, Measured
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.means import GroupMeans, group_means
from fairness_core.inference.quantity import Quantity
from fairness_core.measures.impact import NO_DECISION, RATE, deferred_impact_ratios
from fairness_core.measures.reporters import beside_names
from fairness_core.measures.scores.results_known import count_results
from fairness_core.measures.set_aside import allow_for_blanks, compare_set_aside
from fairness_core.membership.model import Membership
from fairness_core.monitoring.shift_and_trend_results import (
    Equality,
    Hindsight,
    PrevalenceShift,
    Quantified,
)
from fairness_core.monitoring.truth import (
    check_direction,
    pe_gap,
    pe_standard,
    reversed_truth,
    truth_variables,
)
from fairness_core.reasons import Reason
from fairness_core.results import Estimate
from fairness_core.spec import AuditSpec

OBSERVED = "observed"


def assess_equality(sample: Sample, membership: Membership, shift: PrevalenceShift) -> Equality:
    """Impact ratios, true rates and PE gaps. Until the truth arrives, `shift` estimates it."""
    table, spec, assessor = sample.table, sample.spec, Assessor.of(membership, sample.spec)
    arrival = count_results(sample)
    arrived = arrival.why is None
    direction = check_direction(table, spec) if arrived else shift.truth_direction
    caveat = reversed_truth(spec) if direction and not direction.passed else None

    ratios = deferred_impact_ratios(sample, assessor)
    found = _estimated(assessor, shift.quantified, spec, caveat, headline=not arrived)
    if arrived:
        found = _observed(sample, assessor, caveat) + Measured(estimates=found.estimates)
    elif not shift.quantified:
        also = shift.why if shift.why != arrival.why else None
        reason = arrival.why and arrival.why.model_copy(update={"also": also})
        found = _unknown(assessor, spec, reason)
    checks = [direction] if direction else []
    unaided = assessor.from_names_alone
    if unaided and spec.outcome.has_decision and (arrived or shift.by_name):
        by_name = (
            _observed(sample, unaided, caveat)
            if arrived
            else _estimated(unaided, shift.by_name, spec, caveat, headline=False)
        )
        found = beside_names(found, by_name, "reporters_hide_no_pe_gap", assessor.rho)

    found = ratios() + found + Measured(checks=checks)
    has_rates = any(r.measure == "prevalence" and r.estimate is not None for r in found.estimates)
    return Equality(
        **dict(allow_for_blanks(found, compare_set_aside(sample, assessor), spec)),
        basis="observed" if arrived else "estimated" if has_rates else "unknown",
        truth_arrived=arrival.share,
        hindsight=_hindsight(found.estimates),
        yardstick=shift.yardstick,
    )


def _observed(sample: Sample, assessor: Assessor, caveat: Reason | None) -> Measured:
    """Complete-case estimates, with worst-case (Manski) bounds for the rows that lack a truth."""
    spec = sample.spec
    means = group_means(
        sample, assessor.membership, partial(truth_variables, spec), [OUTCOME, TRUTH]
    )
    reference, estimates, evidence = assessor.reference, [], []
    rates = {group: _rate_bounds(means, group) for group in (reference, *assessor.others)}
    row = partial(assessor.estimate, estimator=OBSERVED)
    for group, possible in rates.items():
        reason = _too_few_known(means, assessor, group)
        estimates.append(row("prevalence", group, _figure(possible), reason=reason, limits=RATE))
        if group == reference:
            continue
        if not spec.outcome.has_decision:
            reason = NO_DECISION
        reason = reason or _too_few_known(means, assessor, reference)
        gaps = _gap_bounds(spec, means, (group, reference), (possible, rates[reference]))
        gap, unbounded = _figure(gaps), not all(each.defined for each in gaps)
        estimates.append(row("pe_gap", group, gap, reference=reference, reason=reason))
        flags = [caveat, Reason.of("undefined") if unbounded else None]
        evidence.append(assessor.evidence(estimates[-1], gap, pe_standard(spec), flags))
    return Measured(estimates=estimates, evidence=evidence)


def _figure(possible: list[Quantity]) -> Figure | None:
    """The complete-case figure, with its worst-case bounds as `extremes` where they differ."""
    known, *others = (each.figure for each in possible)
    if known is None:
        return None
    extremes = [each for each in others if each]
    differ = any(abs(each.value - known.value) > 1e-9 for each in extremes)
    return known.model_copy(update={"extremes": extremes}) if differ else known


def _rate_bounds(means: GroupMeans, group: str) -> list[Quantity]:
    """The complete-case prevalence, then its bounds: every missing truth as 0, and as 1."""
    truth, known = means["truth", group], means["known", group]
    # The engine gives a rate of exactly 1 an error; but that all truth is in is no estimate.
    if abs(known.value - 1) < 1e-9:
        return [truth] * 3
    return [truth / known, truth, truth + 1 - known]


def _gap_bounds(
    spec: AuditSpec,
    means: GroupMeans,
    pair: tuple[str, str],
    rates: tuple[list[Quantity], list[Quantity]],
) -> list[Quantity]:
    """The complete-case PE gap, then its two worst cases for the missing truth."""
    (rate, low, high), (reference_rate, reference_low, reference_high) = rates
    group, reference = pair
    everyone = (means["positive", group], means["positive", reference])
    among_known = (
        means["positive_known", group] / means["known", group],
        means["positive_known", reference] / means["known", reference],
    )
    return [
        pe_gap(spec, among_known, (rate, reference_rate)),
        pe_gap(spec, everyone, (low, reference_high)),
        pe_gap(spec, everyone, (high, reference_low)),
    ]


def _too_few_known(means: GroupMeans, assessor: Assessor, group: str) -> Reason | None:
    membership = assessor.membership
    if means["known", group].value * membership.count(group) < membership.min_cell - 0.5:
        return Reason.of("few_with_truth", least=membership.min_cell, group=group)
    return None


def _estimated(
    assessor: Assessor,
    rows: list[Quantified],
    spec: AuditSpec,
    caveat: Reason | None,
    *,
    headline: bool,
) -> Measured:
    """Each quantifier's rows, and the evidence of the one that the settings choose."""
    stored = {(row.quantifier, row.group): row for row in rows}
    reference, estimates, evidence = assessor.reference, [], []
    for method in dict.fromkeys(row.quantifier for row in rows):
        chosen = method == spec.shift.quantifier
        row = partial(assessor.estimate, estimator=method, headline=headline and chosen)
        for group in (reference, *assessor.others):
            found = stored.get((method, group)) or Quantified(group=group, quantifier=method)
            reason = None if found.prevalence else found.why
            rate, gap = found.prevalence, found.pe_gap
            estimates.append(row("prevalence", group, rate, reason=reason, limits=RATE))
            if group == reference:
                continue
            estimates.append(row("pe_gap", group, gap, reference=reference, reason=found.why))
            if chosen:
                evidence.append(assessor.evidence(estimates[-1], gap, pe_standard(spec), [caveat]))
    return Measured(estimates=estimates, evidence=evidence)


def _unknown(assessor: Assessor, spec: AuditSpec, reason: Reason | None) -> Measured:
    row = partial(assessor.estimate, quantity=None, estimator=OBSERVED, reason=reason)
    reference, others = assessor.reference, assessor.others
    gaps = [row("pe_gap", group, reference=reference) for group in others]
    return Measured(
        estimates=[*(row("prevalence", group) for group in (reference, *others)), *gaps],
        evidence=[assessor.evidence(gap, None, pe_standard(spec)) for gap in gaps],
    )


def _hindsight(estimates: list[Estimate]) -> list[Hindsight]:
    rates = [row for row in estimates if row.measure == "prevalence"]
    observed = {row.group: row.estimate for row in rates if row.estimator == OBSERVED}
    return [
        Hindsight(
            group=row.group,
            quantifier=row.estimator,
            estimate=row.estimate,
            low=row.low,
            high=row.high,
            observed=truth,
            covered=row.low <= truth <= row.high,
        )
        for row in rates
        if row.estimator != OBSERVED and (truth := observed.get(row.group)) is not None
        if row.estimate is not None and row.low is not None and row.high is not None
    ]
