"""`--fail-on`: the measures whose disparities stop a build."""

from collections.abc import Sequence

from fairness_core.errors import InputError
from fairness_core.report import Report
from fairness_core.report.prose.comparisons import questions
from fairness_core.report.prose.wording import (
    AGAINST_RESULTS,
    COMPARISONS,
    LEVEL_OF,
    LOSS_GAP,
    Wording,
)
from fairness_core.results import Finding
from fairness_core.score_results import harmful_error
from fairness_core.spelling import fold, listing
from pipelines.cli.console import say
from pipelines.failures import DISPARITY

_NAMES = {fold(m): m for m in COMPARISONS} | {fold(level): gap for gap, level in LEVEL_OF.items()}


def gated_measures(given: Sequence[str]) -> list[str]:
    """The measures that the words name. A rate or the AUC stands for its gap."""
    words = [word for each in given for word in each.replace(",", " ").split()]
    if unknown := [word for word in words if fold(word) not in _NAMES] or [""] * (not words):
        raise InputError(
            f"--fail-on has {listing(unknown)}, but the measures that get a verdict are "
            f"{', '.join(COMPARISONS)}."
        )
    return list(dict.fromkeys(_NAMES[fold(word)] for word in words))


def gate_status(reports: Sequence[Report], measures: Sequence[str]) -> int:
    """3 on a disparity in any of them, and else 0. A gate that could never close is refused."""
    findings = [f for report in reports for m in measures for f in _findings(report, m)]
    if failed := sorted({f.measure for f in findings if f.verdict == "disparity"}):
        say(f"Failed: a disparity in {', '.join(failed)}.")
        return DISPARITY
    if untested := [told for measure in measures if (told := _untested(reports, measure))]:
        raise InputError(" ".join(untested))
    for measure in measures:
        left = dict.fromkeys(
            report.period
            for report in reports
            if any(f.verdict == "inconclusive" and f.assessed for f in _findings(report, measure))
        )
        if left:
            say(
                f"Passed, but not cleared: {measure} is inconclusive for some group in "
                f"{', '.join(left)}."
            )
    return 0


def _findings(report: Report, measure: str) -> list[Finding]:
    """In the whole and in each segment."""
    names = measure, _judged_as(report, measure)
    parts = report.findings, *(segment.findings for segment in report.segments)
    return [finding for part in parts for finding in part if finding.measure in names]


def _is_tested(report: Report, measure: str) -> bool:
    """Whether any group's figure was held to a limit."""
    asked = _judged_as(report, measure) in questions(report)
    return asked and any(f.threshold is not None for f in _findings(report, measure))


def _untested(reports: Sequence[Report], measure: str) -> str | None:
    """Which periods lack a verdict, and why. A question that never has one is not gated on it."""
    tested = [report for report in reports if _is_tested(report, measure)]
    if reports and not tested:
        judged = dict.fromkeys(m for r in reports for m in questions(r) if _is_tested(r, m))
        return (
            f"--fail-on has {measure}, which gets no verdict in this audit. "
            f"{_why_not(reports[-1], measure)} Those that do are {', '.join(judged)}."
        )
    gated = [report.question for report in tested]
    lacking = [
        report
        for report in reports
        if report.question in gated or all(each.period != report.period for each in tested)
        if not _is_tested(report, measure)
    ]
    if not lacking:
        return None
    periods = ", ".join(dict.fromkeys(report.period for report in lacking))
    return (
        f"--fail-on has {measure}, which gets no verdict in {periods}. "
        f"{_why_not(lacking[-1], measure)} To gate another period alone, give --period."
    )


def _judged_as(report: Report, measure: str) -> str:
    """The measure itself or, where the report leaves it out as a repeat, the one it repeats."""
    if measure in questions(report):
        return measure
    is_binary = report.settings.outcome.kind == "binary"
    repeats = {
        "adjusted_gap": "raw_gap",
        "adverse_rate_gap": "raw_gap" if is_binary else "impact_ratio",
    }
    return repeats.get(measure, measure)


def _why_not(report: Report, measure: str) -> str:
    outcome, notes = report.settings.outcome, report.scores
    if measure in (*AGAINST_RESULTS, "pe_gap") and not report.settings.columns.truth:
        return "It needs the real result, so set columns.truth."
    if measure in AGAINST_RESULTS and notes and notes.reason:
        return Wording(report).reason(notes)
    if not outcome.has_decision and measure != LOSS_GAP:
        return "It needs a decision, so set outcome.threshold."
    if refused := [f for f in _findings(report, measure) if f.reason]:
        return Wording(report).reason(refused[0])
    if measure.startswith("false_") and not measure.startswith(harmful_error(outcome)):
        return "That error favours the person here."
    return "Its settings or records lack what that measure needs."
