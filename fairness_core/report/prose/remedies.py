"""What a search for alternatives, or the plan of a survey, says in a report's own terms."""

from dataclasses import dataclass, field

from fairness_core.remedies.search_and_survey_results import (
    OBJECTIONS,
    Alternative,
    Alternatives,
    Baseline,
    SurveyPlan,
    Trial,
)
from fairness_core.report.charts import Axis, Mark, Plot, span_of
from fairness_core.report.figures import axis_of
from fairness_core.report.model import Report
from fairness_core.report.prose.text import NO_FIGURE, Unit, capital, joined, percent, some
from fairness_core.report.prose.wording import Wording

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
    notes: list[str]
    plots: list[Plot] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)
    """How each rule's stored name is shown."""


def tell(result: Remedy, report: Report) -> Told:
    """The period's `report` gives the units and the groups' names."""
    words = Wording(report)
    return _search(result, words) if isinstance(result, Alternatives) else _survey(result, words)


def remedies_of(report: Report) -> list[Told]:
    return [tell(each, report) for each in report.remedies]


def _search(result: Alternatives, words: Wording) -> Told:
    def name(rule: Alternative | Trial) -> str:
        steered = {"penalty_for": tuple(words.groups(rule.recipe.penalty_for))}
        return capital(rule.recipe.model_copy(update=steered).name)

    def row(each: Alternative) -> list[Cell]:
        gaps = (_gap(each, group, words) for group in result.groups)
        ends = f"{_accuracy(each.loss.high)} to {_accuracy(each.loss.low)}"
        accuracy = (_accuracy(each.loss.estimate), ends)
        return [(name(each), ""), *gaps, accuracy, _judgement(each, result)]

    ranked = sorted(result.alternatives, key=lambda each: each.name != result.recommended)
    today = [_gap(result.baseline, group, words) for group in result.groups]
    tested = [each for each in ranked if each.finalist or each.recipe.column]
    best = next((each for each in ranked if each.name == result.recommended), None)
    return Told(
        result,
        "alternatives",
        "Search for alternatives",
        f"{'A' if best else 'No'} less discriminatory alternative was found",
        f"Recommended: {name(best)}. {_effect(best, result, words)}" if best else result.conclusion,
        ["Rule", *(f"{words.group(g)} gap" for g in result.groups), "Accuracy", "Judgement"],
        [[(capital(result.baseline.name), ""), *today, (NO_FIGURE, ""), ("In use", "")]]
        + [row(each) for each in tested],
        [words.labelled(note) for note in result.notes],
        _trade_offs(result, words),
        {each.name: name(each) for rules in (result.searched, ranked) for each in rules},
    )


def _effect(best: Alternative, result: Alternatives, words: Wording) -> str:
    """What the recommended rule would do, and who would pay for it."""
    group = best.group or result.groups[0]
    before, after = (
        words.size("raw_gap", rule.disparity[group].estimate) for rule in (result.baseline, best)
    )
    worse_off = [
        f"{words.size('raw_gap', change.estimate)} for the {words.group(key)} group"
        for key, change in best.outcome_change.items()
        if min(words.against * change.low, words.against * change.high) > 0
    ]
    return joined(
        f"On test records, it takes the {words.group(group)} group’s gap from {before} to {after},",
        f"and its accuracy is {_accuracy(best.loss.estimate)}.",
        f"In return, the {words.outcome} is {some(worse_off)}." * bool(worse_off),
    )


def _accuracy(loss: float) -> str:
    return f"{percent(abs(loss))} {'worse' if loss > 0 else 'better'}"


def _gap(rule: Baseline, group: str, words: Wording) -> Cell:
    """With the paired interval of its change, on which a recommendation rests."""
    if not (gap := rule.disparity.get(group)):
        return NO_FIGURE, ""
    change = rule.disparity_change.get(group) if isinstance(rule, Alternative) else None
    moved = f"a change of {words.span('raw_gap', change.low, change.high)}" if change else ""
    return words.size("raw_gap", gap.estimate), moved


def _judgement(each: Alternative, result: Alternatives) -> Cell:
    if each.name == result.recommended:
        return "Recommended", ""
    if each.objections:
        return "Not recommended", joined(*(OBJECTIONS[code] for code in each.objections))
    return "Also qualifies" if each.finalist else "For comparison", ""


def _survey(plan: SurveyPlan, words: Wording) -> Told:
    def reach(half_width: float) -> Cell:
        return f"±{words.amount('raw_gap', half_width)}", ""

    return Told(
        plan,
        "survey",
        "Survey plan",
        f"Ask {plan.size:,} people for their group",
        f"They are drawn from the {plan.eligible:,} people without a reported group, favouring "
        "those whose answers would say most. With the answers, each raw gap should be known "
        "this closely, without relying on names alone.",
        ["Group", "If all answer", "If half answer", "As good as asking, at random"],
        [
            [
                (words.group(each.group), ""),
                reach(each.half_width),
                reach(each.half_width_if_half_answer),
                (f"{each.random_equivalent:,} people", ""),
            ]
            for each in plan.precision
        ],
        [words.labelled(note) for note in plan.notes],
    )


def _trade_offs(result: Alternatives, words: Wording) -> list[Plot]:
    """For each group, every alternative's gap against its accuracy, beside today's gap."""
    gains = [0.0, -result.tolerance, *(-each.loss.estimate for each in result.alternatives)]
    x = Axis.over(gains, percent=True, unit=Unit(after="%"))
    plots = []
    for group in result.groups:
        dots = [
            Mark(
                gap.estimate,
                (gap.low, gap.high),
                x=-each.loss.estimate,
                label=each.name,
                hollow=each.name != result.recommended,
            )
            for each in result.alternatives
            if (gap := each.disparity.get(group))
        ]
        if dots and (today := result.baseline.disparity.get(group)):
            y = axis_of(words, "raw_gap", span_of(dots, [0.0, today.estimate]))
            level = [(x.low, today.estimate), (x.high, today.estimate)]
            tolerance = [(-result.tolerance, y.low), (-result.tolerance, y.high)]
            plots.append(
                Plot(words.group(group), x, y, {"solid": level, "limit": tolerance}, dots, 0)
            )
    return plots
