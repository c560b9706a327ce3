"""One group on the first screen: what was found, why, and what to do, in a sentence each."""

from dataclasses import dataclass, replace

from fairness_core.monitoring.shift_and_trend_results import Trend
from fairness_core.report.model import Report, headline_of
from fairness_core.report.prose import losses, next_steps
from fairness_core.report.prose.causes import explanation
from fairness_core.report.prose.changes import periods_running
from fairness_core.report.prose.comparisons import MENDABLE, Line, compare, questions
from fairness_core.report.prose.next_steps import KEEP_WATCH, Step
from fairness_core.report.prose.reach import officers_told, stake
from fairness_core.report.prose.regression import robustness
from fairness_core.report.prose.scores import ranking
from fairness_core.report.prose.text import joined, listed, some
from fairness_core.report.prose.wording import LEVEL_OF, LOSS_GAP, NOT_ASSESSED, STATES, Wording
from fairness_core.results import Finding
from fairness_core.score_results import ERROR_RATES


@dataclass(frozen=True)
class GroupSummary:
    """One group, or several that could not be measured for the same reason."""

    keys: list[str]
    names: list[str]
    verdict: str
    """The worst of its verdicts, in the whole or in a segment; or `NOT_ASSESSED`."""
    status: str
    lines: list[Line]
    """Empty if nothing could be measured."""
    meaning: str = ""
    step: Step = KEEP_WATCH
    extent: str = ""
    """What completes `status`: "in the raw gap and the adjusted gap"."""
    further: str = ""
    """What adds to `meaning`. The page gives it with the group's comparisons."""
    cause: str = ""
    robustness: str = ""
    """For an adjusted disparity, how strong an omitted factor must be to erase it."""
    main: Line | None = None
    """The comparison that `meaning` is about."""
    is_new: bool = False
    """Whether it has a disparity, and had none in the period before."""
    command: str = ""
    """The step's command, as it is typed."""

    @property
    def action(self) -> str:
        return self.step.text

    @property
    def is_due(self) -> bool:
        """Whether the group was assessed and calls for a step."""
        return self.verdict != NOT_ASSESSED and self.step != KEEP_WATCH

    @property
    def finding(self) -> str:
        """The verdict and where it holds, as a sentence."""
        return f"{self.status} {self.extent}." * bool(self.extent)

    @property
    def told(self) -> str:
        return joined(self.finding, self.meaning, self.cause, self.robustness, self.further)


def summarize_group(
    report: Report, words: Wording, group: str, trend: Trend | None, warned: bool
) -> GroupSummary:
    """`warned` says whether the report carries a caution."""
    summary = _by_verdicts(report, words, group, trend, warned)
    if not (review := next_steps.for_officers(report, words, group)):
        return summary
    if summary.verdict == "no_material_disparity":
        cause = f"But {officers_told(report, group)}"
        summary = replace(summary, status=f"{summary.status} as a whole", cause=cause)
    rest = summary.action * (summary.step != KEEP_WATCH)
    return replace(summary, step=replace(summary.step, text=joined(review, rest)))


def _by_verdicts(
    report: Report, words: Wording, group: str, trend: Trend | None, warned: bool
) -> GroupSummary:
    by_measure = compare(report, words, group, trend)
    lines = list(by_measure.values())
    found = [line for line in lines if line.verdict == "disparity"]
    segments = _hidden_in_segments(report, words, group, {line.measure for line in found})
    base = GroupSummary([group], [words.group(group)], "disparity", "Disparity", lines)
    if found:
        further = f"There is a further disparity where {some(segments)}." * bool(segments)
        like_for_like = by_measure.get("adjusted_gap") or by_measure["raw_gap"]
        cost = stake(report, words, group) if like_for_like in found else ""
        running = periods_running(report, group, trend)
        since = f"It has been found in {running} reports in a row." * (running > 1)
        why = _why(report, words, group, by_measure, found[0])
        cause, beside = _with_losses(report, words, group, found, why)
        return replace(
            base,
            extent=f"in {_subjects(words, found)}" + ", and in a segment" * bool(segments),
            meaning=_told(words, found[0]) or "The group fares worse.",
            further=joined(beside, cost, _against_results(report, words, lines), further, since),
            cause=cause,
            robustness=robustness(report, group) * (by_measure.get("adjusted_gap") in found),
            step=next_steps.after_disparity(report, words, group, {f.measure for f in found}),
            main=found[0],
        )
    if segments:
        return replace(
            base,
            status="Disparity in a segment",
            meaning=f"The whole shows no disparity, but there is one where {some(segments)}.",
            step=Step("Review those records by themselves: “Segments” has their figures."),
        )
    base = replace(base, verdict="inconclusive", status="Inconclusive")
    if group in report.not_assessed and not pooled_disparities(lines):
        return replace(
            base,
            verdict=NOT_ASSESSED,
            status="Not assessed",
            lines=[],
            meaning=joined(
                "Too few members could be identified to say anything either way.",
                _ruled_out(words, lines),
            ),
            step=next_steps.without_figures(report),
        )
    if not any(line.size for line in lines):
        return replace(
            base,
            lines=[],
            meaning="Could not be measured, so a disparity is not ruled out.",
            cause=lines[0].reason,
            step=next_steps.after_inconclusive(report, words, group, lines[0]),
        )
    if any(line.verdict == "inconclusive" for line in lines):
        return _unsettled(report, words, base)
    reverse = _reverse(report, words, group)
    step = Step("Resolve the cautions before relying on this.") if warned else KEEP_WATCH
    again = Step(f"Audit again with {base.names[0]} as the reference group.")
    return replace(
        base,
        verdict="no_material_disparity",
        status=STATES["no_material_disparity"],
        meaning=_told(words, lines[0]),
        cause=reverse or "Every comparison is within its limit.",
        step=again if reverse else step,
        main=lines[0],
    )


def _with_losses(
    report: Report, words: Wording, group: str, found: list[Line], by_factors: str
) -> tuple[str, str]:
    """The cause of a disparity, and what follows it. Losses lead where they settle something, but
    excuse no gap between people with the same factors."""
    if found[0].measure == LOSS_GAP:
        return losses.overcharge(report, words, group), ""
    if found[0].measure != "raw_gap":
        return by_factors, ""
    by_losses, telling = losses.justification(report, words, group)
    like_for_like = any(line.measure == "adjusted_gap" for line in found)
    return (by_losses, by_factors) if telling and not like_for_like else (by_factors, by_losses)


def _why(report: Report, words: Wording, group: str, lines: dict[str, Line], main: Line) -> str:
    """The factors explain a gap in outcomes, and not one in errors."""
    if main.measure not in LEVEL_OF:
        return explanation(report, words, group, lines)
    if main.measure == "outcome_test":
        return "The group is held to a higher standard."
    ranked = main.measure != "auc_gap" and ranking(report, words, [group])
    return ranked or "The model may fit the group less well, or its risks may be spread otherwise."


def _told(words: Wording, line: Line) -> str:
    """A comparison as a sentence that can be quoted alone."""
    if not line.lead:
        return ""
    if line.measure == "pe_gap":
        return f"The group gets {line.statement}."
    subject = {
        "impact_ratio": f"good outcome ({words.favourable_decision}) comes",
        "adverse_rate_gap": f"bad outcome ({words.adverse_decision}) comes",
        LOSS_GAP: "loss ratio is",
        **{f"{rate}_gap": f"bad outcome comes to those {words.deserving}" for rate in ERROR_RATES},
        "auc_gap": "score’s AUC is",
        "outcome_test": "group gets the good outcome less often, yet its result is then good"
        if line.verdict == "disparity"
        else "real result after a good outcome is good",
    }.get(line.measure, f"{words.outcome} is")
    return f"The {subject} {'anywhere from ' * (line.lead == line.range)}{line.statement}."


def _against_results(report: Report, words: Wording, lines: list[Line]) -> str:
    """Whether real results warrant the decisions, if proportional equality has a verdict."""
    but = ", but real results have yet to confirm that" * (report.true_rates.basis != "observed")
    verdict = next((line.verdict for line in lines if line.measure == "pe_gap"), "")
    return {
        "disparity": f"Decisions are harsher than its {words.truth_rate} warrants.",
        "no_material_disparity": f"Decisions are within what its {words.truth_rate} warrants{but}.",
    }.get(verdict, "")


def _unsettled(report: Report, words: Wording, base: GroupSummary) -> GroupSummary:
    """A group with no disparity in this period, and at least one inconclusive comparison."""
    [group], lines = base.keys, base.lines
    inconclusive = [line for line in lines if line.verdict == "inconclusive"]
    base = replace(base, extent=f"in {_subjects(words, inconclusive)}, so not cleared")
    if together := pooled_disparities(lines):
        return replace(
            base,
            meaning=_told(words, together[0]),
            cause="This period alone cannot tell, but with earlier ones it shows a disparity in "
            f"{_subjects(words, together)}.",
            step=next_steps.after_disparity(report, words, group, {f.measure for f in together}),
            main=together[0],
        )
    reverse = _reverse(report, words, group)
    if not (still_open := [line for line in lines if line.is_open]):
        main = next(line for line in lines if line.pooled)
        cause = _ruled_out(words, lines)
        return replace(base, meaning=_told(words, main), cause=cause, further=reverse, main=main)
    main = min(
        still_open, key=lambda line: (line.code not in MENDABLE, line.measure != "adjusted_gap")
    )
    main = replace(main, range_first=main.measure != "pe_gap")
    guessed = main.size and main.measure == "pe_gap" and report.true_rates.basis == "estimated"
    cause = f"{words.truth} has not arrived, and can only be estimated." if guessed else main.reason
    if main.code == "failed_check":
        cause = "What the caution at the top names could be hiding a gap."
    elif main.code == "unsound_records":
        cause = "What the caution at the top names could make a gap, or hide one."
    elif next_steps.is_explained(report, words, group, main):
        cause = explanation(report, words, group, {line.measure: line for line in lines})
    shown = _told(words, main) if main.measure != "pe_gap" else ""
    return replace(
        base,
        meaning=shown or f"A disparity in {words.subject(main.measure)} is not ruled out.",
        further=joined(_ruled_out(words, lines), reverse),
        cause=cause,
        step=next_steps.after_inconclusive(report, words, group, main),
        main=main,
    )


def _ruled_out(words: Wording, lines: list[Line]) -> str:
    pooled = _subjects(words, [line for line in lines if line.pooled])
    return f"With earlier periods, a disparity in {pooled} is ruled out." * bool(pooled)


def _subjects(words: Wording, lines: list[Line]) -> str:
    return listed([words.subject(line.measure) for line in lines])


def pooled_disparities(lines: list[Line]) -> list[Line]:
    return [line for line in lines if line.pooled and line.pooled.finding.verdict == "disparity"]


def _hidden_in_segments(report: Report, words: Wording, group: str, found: set[str]) -> list[str]:
    """The segments with a disparity of a kind that the whole does not show, each with its size."""
    asked, told = questions(report), []
    for segment in report.segments:
        hidden = [
            f.measure
            for f in segment.findings
            if (f.group, f.verdict) == (group, "disparity")
            if (f.measure if f.measure in asked else "raw_gap") not in found
        ]
        row = headline_of(segment.estimates, hidden[0], group) if hidden else None
        if row and row.estimate is not None:
            size = f"{words.measure(row.measure).lower()}: {words.size(row.measure, row.estimate)}"
            told.append(f"{segment.column} is {segment.value} ({size})")
        elif hidden:
            told.append(f"{segment.column} is {segment.value}")
    return told


def _reverse(report: Report, words: Wording, group: str) -> str:
    """Verdicts look one way only, so a clear gap the other way needs saying."""
    sign = -words.against
    measure = "adjusted_gap" if report.settings.columns.features else "raw_gap"
    match report.finding(measure, group):
        case Finding(low=float(low), high=float(high), threshold=float(threshold)):
            if min(sign * low, sign * high) > 0 and abs(low + high) / 2 > abs(threshold):
                return f"The gap runs the other way: the {words.reference} group fares worse."
    return ""
