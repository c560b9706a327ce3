"""What a search for alternatives, or the plan of a survey, says in a report's own terms."""

from dataclasses import dataclass, field

from fairness_core.remedies.results import OBJECTIONS, Alternative, Alternatives, SurveyPlan
from fairness_core.report.charts import Axis, Mark, Plot, span_of
from fairness_core.report.figures import axis_of
from fairness_core.report.model import Report
from fairness_core.report.text import NO_FIGURE, Unit, capital, joined, percent
from fairness_core.report.wording import Wording

Remedy = Alternatives | SurveyPlan
Cell = tuple[str, str]
"""A figure, and the note under it."""


@dataclass(frozen=True)
class Told:
    """What the page and the terminal both say."""

    result: Remedy
    name: str
    """Of its files, and of its section in a report."""
    title: str
    headline: str
    conclusion: str
    heads: list[str]
    rows: list[list[Cell]]
    plots: list[Plot] = field(default_factory=list)


def tell(result: Remedy, report: Report) -> Told:
    """The period's `report` gives the units and the groups' names."""
    words = Wording(report)
    return _search(result, words) if isinstance(result, Alternatives) else _survey(result, words)


def remedies_of(report: Report) -> list[Told]:
    return [tell(each, report) for each in (report.alternatives, report.survey) if each]


def _search(result: Alternatives, words: Wording) -> Told:
    ranked = sorted(result.alternatives, key=lambda each: each.name != result.recommended)
    today = [result.baseline.disparity.get(group) for group in result.groups]
    rows: list[list[Cell]] = [
        [
            (capital(result.baseline.name), ""),
            *((words.size("raw_gap", gap.estimate) if gap else NO_FIGURE, "") for gap in today),
            (NO_FIGURE, ""),
            ("In use", ""),
        ]
    ]
    for each in ranked:
        loss = f"{percent(each.loss.low)} to {percent(each.loss.high)}"
        rows.append(
            [
                (capital(each.name), ""),
                *(_gap(each, group, words) for group in result.groups),
                (percent(each.loss.estimate), loss),
                _judgement(each, result),
            ]
        )
    found = "A less discriminatory alternative was found"
    return Told(
        result,
        "alternatives",
        "Search for alternatives",
        found if result.recommended else "No less discriminatory alternative was found",
        result.conclusion,
        ["Rule", *(f"{words.group(g)} gap" for g in result.groups), "Accuracy lost", "Judgement"],
        rows,
        _trade_offs(result, words),
    )


def _gap(each: Alternative, group: str, words: Wording) -> Cell:
    gap, change = each.disparity.get(group), each.disparity_change.get(group)
    if not gap or not change:
        return NO_FIGURE, ""
    moved = words.span("raw_gap", change.low, change.high)
    return words.size("raw_gap", gap.estimate), f"change {moved}"


def _judgement(each: Alternative, result: Alternatives) -> Cell:
    if each.name == result.recommended:
        return "Recommended", ""
    if each.objections:
        return "Not recommended", joined(*(OBJECTIONS[code] for code in each.objections))
    if each.finalist:
        return "Also qualifies", ""
    return "For comparison", "It was not chosen before the test records were seen."


def _survey(plan: SurveyPlan, words: Wording) -> Told:
    def reach(half_width: float) -> Cell:
        return f"±{words.amount('raw_gap', half_width)}", ""

    return Told(
        plan,
        "survey",
        "Survey plan",
        f"Ask {plan.size:,} people for their group",
        f"They are drawn from the {plan.eligible:,} records without a reported group, favouring "
        "those whose answers would say most. With the answers, each overall gap should be known "
        "this closely, without relying on names alone.",
        ["Group", "If all answer", "If half answer", "If drawn at random", "Worth, at random"],
        [
            [
                (words.group(each.group), ""),
                reach(each.half_width),
                reach(each.half_width_if_half_answer),
                reach(each.half_width_at_random),
                (f"{each.random_equivalent:,} answers", ""),
            ]
            for each in plan.precision
        ],
    )


def _trade_offs(result: Alternatives, words: Wording) -> list[Plot]:
    """For each group, every alternative's gap against its loss, beside today's gap."""
    losses = [0.0, result.tolerance, *(each.loss.estimate for each in result.alternatives)]
    x = Axis.over(losses, percent=True, unit=Unit(after="%"))
    plots = []
    for group in result.groups:
        dots = [
            Mark(
                gap.estimate,
                (gap.low, gap.high),
                x=each.loss.estimate,
                label=each.name,
                hollow=each.name != result.recommended,
            )
            for each in result.alternatives
            if (gap := each.disparity.get(group))
        ]
        if dots and (today := result.baseline.disparity.get(group)):
            y = axis_of(words, "raw_gap", span_of(dots, [0.0, today.estimate]))
            level = [(x.low, today.estimate), (x.high, today.estimate)]
            tolerance = [(result.tolerance, y.low), (result.tolerance, y.high)]
            plots.append(
                Plot(words.group(group), x, y, {"solid": level, "limit": tolerance}, dots, 0)
            )
    return plots
