"""Everything that one period's real results say of a score or a decision."""

from collections.abc import Callable
from functools import partial

from fairness_core.data.sample import Sample
from fairness_core.evidence import Evidence, Measured, Span
from fairness_core.inference.assessor import Assessor
from fairness_core.measures.reporters import beside_names
from fairness_core.measures.scores.auc import auc_by_group, known_pairs
from fairness_core.measures.scores.calibration import calibration_by_group, is_probability
from fairness_core.measures.scores.error_rates import at_cutoffs, error_rates
from fairness_core.measures.scores.outcome_test import outcome_test
from fairness_core.measures.scores.results_known import (
    ResultsKnown,
    find_results_known,
)
from fairness_core.measures.scores.risk_adjusted import (
    MEASURE,
    risk_adjusted_gaps,
)
from fairness_core.measures.scores.risk_model import fit_risk
from fairness_core.measures.set_aside import allow_for_blanks, compare_set_aside
from fairness_core.membership.model import Membership
from fairness_core.reasons import because
from fairness_core.results import Estimate, SetAside
from fairness_core.score_results import ERROR_RATES, Cutoff, ScoreNotes, ScoreValidation
from fairness_core.spec import AuditSpec
from fairness_core.tarnet import BayesianTarnet
from fairness_core.threads import together


def validate_score(
    sample: Sample, membership: Membership, model: BayesianTarnet | None = None
) -> ScoreValidation:
    """Error rates, AUC, calibration, the risk-adjusted gap and the rates at each cutoff.

    If only the approved have a truth, the outcome test takes the place of the first three.

    Verdicts are for a decision, or for a score that cutoffs or its range show to be one. A price
    gets none, since it rightly follows the size of a loss as well as its chance, and the truth here
    is a yes or a no.
    """
    spec, assessor = sample.spec, Assessor.of(membership, sample.spec)
    known, is_score = find_results_known(sample), spec.outcome.kind == "continuous"
    probability = is_score and is_probability(sample)
    decides = spec.outcome.has_decision or bool(spec.outcome.cutoffs) or probability
    judged = decides and not spec.outcome.is_money
    unaided = assessor.from_names_alone if judged and known.of != "none" else None
    assessors, has_risk = (
        [assessor, *filter(None, [unaided])],
        known.of != "none" and sample.features,
    )

    def at_equal_risk() -> list[Callable[[], Measured]]:
        risk = fit_risk(sample, assessor.membership, known, model) if has_risk else None
        return [risk_adjusted_gaps(sample, by, risk) if has_risk else Measured for by in assessors]

    # These work on the pilot, and ask for sums. One pass over the table then makes them all.
    adjusted, compared, cutoffs, calibrated = together(
        at_equal_risk,
        lambda: [_comparisons(sample, by, known) for by in assessors],
        lambda: at_cutoffs(sample, assessor, known) if is_score else list,
        lambda: calibration_by_group(sample, assessor) if is_score and known.of == "all" else None,
    )
    found, *by_name = (first() + second() for first, second in zip(compared, adjusted, strict=True))
    blank = compare_set_aside(sample, assessor)
    if by_name:
        found = beside_names(found, by_name[0], "reporters_hide_no_error_gap", assessor.rho)
    rows, curve = calibrated() if calibrated else ([], [])
    # A risk that was learned from the approved alone is extrapolated to the declined.
    sound = (e for e in found.evidence if judged and (e.measure != MEASURE or known.of == "all"))
    validation = ScoreValidation(
        estimates=[*found.estimates, *rows, *_missing(spec, assessor, known)],
        evidence=list(sound),
        checks=found.checks,
        cutoffs=[_with_blanks(each, blank, spec) for each in cutoffs()],
        notes=ScoreNotes(
            truth_known=known.of,
            is_probability=probability,
            curve=curve,
            **because(known.why),
        ),
    )
    return allow_for_blanks(validation, blank, spec, partial(_slack, found.evidence, membership))


def _comparisons(sample: Sample, assessor: Assessor, known: ResultsKnown) -> Callable[[], Measured]:
    outcome, pending = sample.spec.outcome, []
    if known.of == "all" and outcome.has_decision:
        pending.append(error_rates(sample, assessor, known))
    if known.of == "all" and outcome.kind == "continuous":
        pending.append(auc_by_group(sample, assessor, known))
    if known.of == "approved":
        pending.append(outcome_test(sample, assessor, known))
    return lambda: sum((each() for each in pending), Measured())


def _missing(spec: AuditSpec, assessor: Assessor, known: ResultsKnown) -> list[Estimate]:
    """The measures that need everyone's truth, each with why it cannot be had."""
    measures = [*ERROR_RATES] * spec.outcome.has_decision
    measures += ["auc", "calibration_gap"] * (spec.outcome.kind == "continuous")
    return [
        assessor.estimate(measure, group, None, reason=known.why)
        for measure in (measures if spec.columns.truth and known.of != "all" else [])
        for group in (assessor.reference, *assessor.others)
    ]


def _with_blanks(cutoff: Cutoff, blank: SetAside | None, spec: AuditSpec) -> Cutoff:
    widened = allow_for_blanks(Measured(estimates=cutoff.estimates), blank, spec)
    return Cutoff(cutoff=cutoff.cutoff, estimates=widened.estimates)


def _slack(
    evidence: list[Evidence],
    membership: Membership,
    group: str,
    figures: dict[tuple[str, str], float | None],
    blank: SetAside,
    spec: AuditSpec,
) -> dict[str, Span]:
    """By measure, how far down and up the rows without a score could move it (Manski)."""
    shares, pair = {each.group: each.share for each in blank.groups}, (group, spec.reference_group)

    def room(each: Evidence, of: str) -> Span:
        """The same for one group's own figure, if all its blanks were in the part compared."""
        level = "success_rate" if each.measure == "outcome_test" else each.measure[: -len("_gap")]
        value, kept = figures.get((level, of)) or 0.0, 1 - shares[of]
        part = kept * each.effective[of] / membership.effective_count(of)
        seen = known_pairs((part, kept - part)) if level == "auc" else part / (part + shares[of])
        return value * (1 - seen), (1 - value) * (1 - seen)

    width = sum(shares[each] for each in pair) * (blank.highest - blank.lowest)
    slack = {MEASURE: (width, width)}
    for each in evidence:
        if each.group == group and each.figure and each.measure != MEASURE:
            own, other = (room(each, of) for of in pair)
            slack[each.measure] = own[0] + other[1], own[1] + other[0]
    return slack
