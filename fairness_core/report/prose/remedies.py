"""What a search for alternatives, or the plan of a survey, says in a report's own terms."""

from dataclasses import dataclass

from fairness_core.remedies.search_and_survey_results import (
    Alternatives,
    SurveyPlan,
)
from fairness_core.report.model import Report
from fairness_core.report.prose.alternatives import Cell, SearchWords
from fairness_core.report.prose.text import joined
from fairness_core.report.prose.wording import Wording

Remedy = Alternatives | SurveyPlan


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
    search: SearchWords | None = None
    """The rest of what a page says of a search."""


def tell(result: Remedy, report: Report) -> Told:
    """The period's `report` gives the units and the groups' names."""
    if isinstance(result, Alternatives):
        return _search(SearchWords(result, report))
    return _survey(result, Wording(report))


def remedies_of(report: Report) -> list[Told]:
    return [tell(each, report) for each in report.remedies]


def _search(search: SearchWords) -> Told:
    return Told(
        search.result,
        "alternatives",
        "Search for alternatives",
        f"{'A' if search.best else 'No'} less discriminatory alternative was found",
        joined(search.conclusion, search.choice),
        *search.comparison(),
        [search.words.labelled(note) for note in search.result.notes],
        search,
    )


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
