"""The equality stage: disparate impact beside proportional equality, observed or estimated."""

from functools import partial

from fairness_core.data.columns import OUTCOME, TRUTH
from fairness_core.data.sample import Sample
from fairness_core.inference.means import GroupMeans, group_means
from fairness_core.inference.quantity import UNDEFINED, Quantity
from fairness_core.inference.verdicts import Assessor
from fairness_core.measures.impact import NO_DECISION, RATE, impact_ratios
from fairness_core.measures.reporters import check_reporters_on_pe
from fairness_core.membership.model import Membership
from fairness_core.monitoring.results import (
    Equality,
    Figure,
    Hindsight,
    PrevalenceShift,
    Quantified,
)
from fairness_core.monitoring.truth import (
    check_direction,
    find_arrival,
    pe_gap,
    pe_standard,
    reversed_truth,
    truth_variables,
)
from fairness_core.reasons import Reason, because
from fairness_core.results import Estimate, Finding, Results
from fairness_core.spec import AuditSpec

OBSERVED = "observed"


def assess_equality(sample: Sample, membership: Membership, shift: PrevalenceShift) -> Equality:
    """Impact ratios, true rates and PE gaps. Until the truth arrives, `shift` estimates it."""
    table, spec, assessor = sample.table, sample.spec, Assessor.of(membership, sample.spec)
    arrival = find_arrival(table)
    arrived = arrival.obstacle is None
    direction = check_direction(table, spec) if arrived else shift.truth_direction
    doubt = reversed_truth(spec) if direction and not direction.passed else None

    estimated = _estimated(assessor, shift.quantified, spec, doubt, headline=not arrived)
    if arrived:
        observed = _observed(sample, assessor, doubt)
        parts = [observed, Results(estimates=estimated.estimates)]
    elif shift.quantified:
        parts = [estimated]
    else:
        also = shift.why if shift.why != arrival.obstacle else None
        reason = arrival.obstacle and arrival.obstacle.model_copy(update={"also": also})
        parts = [_unknown(assessor, spec, reason)]
    checks = [direction] if direction else []
    if membership.kind == "assisted" and spec.outcome.has_decision and (arrived or shift.by_name):
        unaided = Assessor.of(membership.from_names_alone, spec)
        by_name = (
            _observed(sample, unaided, doubt)
            if arrived
            else _estimated(unaided, shift.by_name, spec, doubt, headline=False)
        )
        checks.append(check_reporters_on_pe(parts[0].findings, by_name.findings, pe_standard(spec)))
    parts.insert(0, impact_ratios(sample, assessor))

    estimates = [row for part in parts for row in part.estimates]
    has_rates = any(r.measure == "prevalence" and r.estimate is not None for r in estimates)
    return Equality(
        estimates=estimates,
        findings=[row for part in parts for row in part.findings],
        checks=checks,
        basis="observed" if arrived else "estimated" if has_rates else "unknown",
        truth_arrived=arrival.share,
        hindsight=_hindsight(estimates),
        yardstick=shift.yardstick,
    )


def _observed(sample: Sample, assessor: Assessor, doubt: Reason | None) -> Results:
    """Figures from the records with truth, and ranges that hold whatever the others' truth is."""
    spec = sample.spec
    means = group_means(
        sample, assessor.membership, partial(truth_variables, spec), [OUTCOME, TRUTH]
    )
    reference, estimates, findings = assessor.reference, [], []
    rates = {group: _possible_rates(means, group) for group in (reference, *assessor.others)}
    for group, possible in rates.items():
        row = partial(assessor.estimate, estimator=OBSERVED)
        reason = _too_few_known(means, assessor, group)
        estimates.append(
            _widen([row("prevalence", group, q, reason=reason, limits=RATE) for q in possible])
        )
        if group == reference:
            continue
        pair = (group, reference)
        if not spec.outcome.has_decision:
            reason = NO_DECISION
        reason = reason or _too_few_known(means, assessor, reference)
        gaps = _possible_gaps(spec, means, pair, (possible, rates[reference]))
        estimates.append(
            _widen([row("pe_gap", group, gap, reference=reference, reason=reason) for gap in gaps])
        )
        judge = partial(assessor.finding, "pe_gap", group, standard=pe_standard(spec))
        findings.append(_agree([judge(gap, reason=reason or doubt) for gap in gaps]))
    return Results(estimates=estimates, findings=findings)


def _possible_rates(means: GroupMeans, group: str) -> list[Quantity]:
    """The rate among the known; then the group's rate if every unknown is 0, and if it is 1."""
    truth, known = means["truth", group], means["known", group]
    # The engine gives a rate of exactly 1 an error; but that all truth is in is no estimate.
    if abs(known.value - 1) < 1e-9:
        return [truth] * 3
    return [truth / known, truth, truth + 1 - known]


def _possible_gaps(
    spec: AuditSpec,
    means: GroupMeans,
    pair: tuple[str, str],
    rates: tuple[list[Quantity], list[Quantity]],
) -> list[Quantity]:
    """The gap among the known, and at both extremes of the unknown."""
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


def _widen(rows: list[Estimate]) -> Estimate:
    """The first row, with a range that holds the ranges of all."""
    ends = [end for row in rows for end in (row.range_low, row.range_high) if end is not None]
    if rows[0].estimate is None:
        return rows[0]
    return rows[0].model_copy(update={"range_low": min(ends), "range_high": max(ends)})


def _agree(findings: list[Finding]) -> Finding:
    """The first finding, if the others have its verdict."""
    first = findings[0]
    if first.low is None:
        return first
    ends = [end for finding in findings for end in (finding.low, finding.high) if end is not None]
    update: dict[str, object] = {"low": min(ends), "high": max(ends)}
    if first.verdict != "inconclusive" and any(f.verdict != first.verdict for f in findings):
        reason = because(Reason.of("truth_still_missing"))
        update |= {"verdict": "inconclusive", "erasing_rho": None, **reason}
    return first.model_copy(update=update)


def _estimated(
    assessor: Assessor,
    rows: list[Quantified],
    spec: AuditSpec,
    doubt: Reason | None,
    *,
    headline: bool,
) -> Results:
    """Each quantifier's rows, and the findings of the one that the settings choose."""
    stored = {(row.quantifier, row.group): row for row in rows}
    reference, estimates, findings = assessor.reference, [], []
    for method in dict.fromkeys(row.quantifier for row in rows):
        chosen = method == spec.shift.quantifier
        row = partial(assessor.estimate, estimator=method, headline=headline and chosen)
        for group in (reference, *assessor.others):
            found = stored.get((method, group)) or Quantified(group=group, quantifier=method)
            reason = None if found.prevalence else found.why
            rate, gap = _quantity(found.prevalence), _quantity(found.pe_gap)
            estimates.append(row("prevalence", group, rate, reason=reason, limits=RATE))
            if group == reference:
                continue
            estimates.append(row("pe_gap", group, gap, reference=reference, reason=found.why))
            if chosen:
                reason = found.why or doubt
                findings.append(
                    assessor.finding("pe_gap", group, gap, pe_standard(spec), reason=reason)
                )
    return Results(estimates=estimates, findings=findings)


def _quantity(figure: Figure | None) -> Quantity:
    if figure is None:
        return UNDEFINED
    return Quantity.independent(figure.value, figure.error, figure.name_bias, figure.discord)


def _unknown(assessor: Assessor, spec: AuditSpec, reason: Reason | None) -> Results:
    row = partial(assessor.estimate, quantity=UNDEFINED, estimator=OBSERVED, reason=reason)
    reference, others = assessor.reference, assessor.others
    return Results(
        estimates=[
            *(row("prevalence", group) for group in (reference, *others)),
            *(row("pe_gap", group, reference=reference) for group in others),
        ],
        findings=[
            assessor.finding("pe_gap", group, UNDEFINED, pe_standard(spec), reason=reason)
            for group in others
        ],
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
