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
    findings = [
        finding
        for report in reports
        for part in (report.findings, *(segment.findings for segment in report.segments))
        for finding in part
        if any(finding.measure in (each, _judged_as(report, each)) for each in measures)
    ]
    if failed := sorted({f.measure for f in findings if f.verdict == "disparity"}):
        say(f"Failed: a disparity in {', '.join(failed)}.")
        return DISPARITY
    asked = dict.fromkeys(measure for report in reports for measure in questions(report))
    if idle := [m for m in measures if all(_judged_as(r, m) not in asked for r in reports)]:
        raise InputError(
            f"--fail-on has {idle[0]}, which gets no verdict in this audit. "
            f"{_why_not(reports[-1], idle[0])} Those that do are {', '.join(asked)}."
        )
    if left := sorted({f.measure for f in findings if f.verdict == "inconclusive" and f.assessed}):
        say(f"Passed, but not cleared: {', '.join(left)} is inconclusive for some group.")
    return 0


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
    if measure.startswith("false_") and not measure.startswith(harmful_error(outcome)):
        return "That error favours the person here."
    return "Its settings or records lack what that measure needs."
