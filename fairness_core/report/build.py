"""Gather what the steps measured in one period, have it judged, and make the report."""

from collections import Counter
from collections.abc import Sequence

from fairness_core.evidence import Disparities, Segments
from fairness_core.loss_results import Losses
from fairness_core.monitoring.shift_and_trend_results import Equality, PrevalenceShift
from fairness_core.proxy.diagnostics import Calibration, ProxySummary
from fairness_core.redlining_results import RedliningResult
from fairness_core.remedies.search_and_survey_results import Alternatives, SurveyPlan
from fairness_core.report.model import Provenance, RecordNotes, Report, Rows, Settings, TrueRates
from fairness_core.results import Bounds, Check, Estimate, Segment, Training
from fairness_core.score_results import ScoreValidation
from fairness_core.sources.summary import RecordsSummary, one_sided
from fairness_core.spec import AuditSpec
from fairness_core.verdicts.judge import judge, judged


def build_report(
    spec: AuditSpec,
    period: str,
    *,
    records: RecordsSummary,
    disparities: Disparities,
    provenance: Provenance,
    equality: Equality | None = None,
    losses: Losses | None = None,
    shift: PrevalenceShift | None = None,
    scores: ScoreValidation | None = None,
    bounds: Bounds | None = None,
    segments: Segments | None = None,
    proxy: ProxySummary | None = None,
    calibration: Calibration | None = None,
    training: Training | None = None,
    alternatives: Alternatives | None = None,
    survey: SurveyPlan | None = None,
    redlining: RedliningResult | None = None,
    checks: Sequence[Check] = (),
) -> Report:
    """The report of one period. `checks` are added to those that the stages made themselves."""
    records = records.asked(spec.question)
    counts = records.periods[period]
    own = records.check_set_aside(period, spec.policy.max_set_aside)
    # It did not stop the period, or there would be no report.
    own = own.model_copy(update={"blocking": own.passed})
    checks = [*(own if check.name == own.name else check for check in checks), *counts.checks]
    equality = equality or Equality()
    estimates = disparities.estimates + equality.estimates
    estimates += losses.estimates if losses else []
    estimates += scores.estimates if scores else []
    _require_one_headline(estimates)
    calibration = calibration and calibration.about(spec.attribute)
    stages = (calibration, disparities, segments, shift, equality, losses, scores)
    gathered = [*checks, *(check for stage in stages if stage for check in stage.checks)]
    checks = [check for i, check in enumerate(gathered) if check not in gathered[:i]]
    evidence = disparities.evidence + equality.evidence
    evidence += losses.evidence if losses else []
    evidence += scores.evidence if scores else []
    in_segments = [
        Segment(**dict(each) | dict(judged(each, spec.policy, checks)))
        for each in (segments.segments if segments else [])
    ]
    return Report(
        audit=spec.name,
        period=period,
        rows=Rows.model_validate(counts, from_attributes=True),
        estimates=estimates,
        findings=[judge(each, checks, spec.policy) for each in evidence],
        evidence=evidence,
        checks=checks,
        provenance=provenance,
        settings=Settings.model_validate(spec, from_attributes=True),
        groups=disparities.groups,
        membership=disparities.membership,
        question=spec.question,
        names_leak=disparities.names_leak,
        sampled_rows=disparities.sampled_rows,
        records=RecordNotes(
            set_aside=counts.reasons,
            undated=records.undated,
            reported=counts.reported,
            with_truth=counts.with_truth,
            notices=counts.notices + one_sided(spec.outcome, counts.outcome),
            filtered_by=spec.filtered_by,
        ),
        drivers=disparities.drivers,
        regression=disparities.regression,
        sensitivity=disparities.sensitivity,
        set_aside=disparities.set_aside,
        officers=disparities.officers,
        places=disparities.places,
        redlining=redlining,
        losses=losses.tests if losses else None,
        segments=in_segments,
        bounds=bounds,
        true_rates=TrueRates.model_validate(equality, from_attributes=True),
        shift=shift,
        cutoffs=scores.cutoffs if scores else [],
        scores=scores.notes if scores else None,
        proxy=proxy,
        calibration=calibration,
        training=training,
        alternatives=alternatives,
        survey=survey,
    )


def _require_one_headline(estimates: list[Estimate]) -> None:
    """Readers of report.json pick a figure by its headline mark, so a fault must not ship."""
    headlines: Counter[tuple[str, str]] = Counter()
    for row in estimates:
        headlines[row.measure, row.group] += row.headline
    if faulty := [key for key, count in headlines.items() if count != 1]:
        raise ValueError(f"these measures and groups need exactly one headline row: {faulty}")
