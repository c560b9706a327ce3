"""A review: the reports of one period's questions, as a grid of questions by groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fairness_core.monitoring.shift_and_trend_results import Trend
from fairness_core.redlining_results import RedliningResult
from fairness_core.report.model import Report
from fairness_core.report.prose.groups import GroupSummary
from fairness_core.report.prose.next_steps import Shell
from fairness_core.report.prose.reach import officers_told
from fairness_core.report.prose.redlining import with_redlining
from fairness_core.report.prose.summary import Summary, named, summarize
from fairness_core.report.prose.text import MAX_NAMED, capital, counted, joined, listed, some
from fairness_core.report.prose.wording import (
    NOT_ASSESSED,
    Wording,
    attribute_name,
    question_title,
    worst,
)
from fairness_core.spec import Question

_URGENCY = ("disparity", "no_material_disparity", "inconclusive")
"""A cleared group calls for a step only if something was seen, such as an unfair officer."""


@dataclass(frozen=True)
class Answer:
    """One question's report, or why there is none."""

    question: Question
    link: str | None = None
    report: Report | None = None
    summary: Summary | None = None
    problem: str = ""

    @property
    def title(self) -> str:
        return question_title(self.question)

    @property
    def verdict(self) -> str:
        return self.summary.of_groups if self.summary else "inconclusive"

    @property
    def reference(self) -> str:
        return Wording(self.report).reference if self.report else ""

    @property
    def groups(self) -> list[GroupSummary]:
        return self.summary.groups if self.summary else []

    def cell(self, group: str) -> GroupSummary | None:
        return next((each for each in self.groups if group in each.keys), None)

    def note(self, group: str) -> str:
        """What the grid says under the group's verdict."""
        cell, figure = self.cell(group), ""
        if cell and cell.verdict == "disparity" and cell.main and cell.main.lead:
            figure = f"{cell.main.question}: {cell.main.lead}."
        return joined(figure, officers_told(self.report, group) if self.report else None)

    def anchor(self, group: str) -> str:
        """Where the group's row is on the report's page."""
        cell = self.cell(group)
        return f"group-{self.groups.index(cell) + 1}" if cell else ""


@dataclass(frozen=True)
class Review:
    answers: list[Answer]

    @property
    def redlining(self) -> RedliningResult | None:
        return next(
            (a.report.redlining for a in self.answers if a.report and a.report.redlining), None
        )

    @property
    def verdict(self) -> str:
        of_tracts = self.redlining.verdict if self.redlining else None
        return worst(filter(None, [self._of_groups, of_tracts]))

    @property
    def headline(self) -> str:
        return self._opening[0]

    @property
    def qualifier(self) -> str:
        return self._opening[1]

    @property
    def _opening(self) -> tuple[str, str]:
        markets = self.redlining.verdict if self.redlining else None
        return with_redlining(self._headline, self._qualifier, self._of_groups, markets)

    @property
    def _of_groups(self) -> str:
        return worst(answer.verdict for answer in self.answers)

    @property
    def _headline(self) -> str:
        verdict = self._of_groups
        total, same = len(self.answers), len(self._with(verdict))
        extent = f"{same} of {counted(total, 'question')}"
        if verdict == "disparity":
            return f"Disparity found in {extent}"
        if verdict == "inconclusive":
            return f"Inconclusive in {extent}"
        also = any(answer.summary.also for answer in self.answers if answer.summary)
        warned = ", but read the cautions" if self.cautions else ", but read the notes" * also
        return f"No material disparity found in {counted(total, 'question')}{warned}"

    @property
    def _qualifier(self) -> str:
        absent, unsettled = len(self.absent), self._whom("inconclusive")
        # Where no group at all has a verdict, it is the question that is open.
        blank = [
            each.title
            for each in self._with("inconclusive")
            if each.summary and all(group.verdict == NOT_ASSESSED for group in each.groups)
        ]
        unseen = [name for names in self._by_outcome(NOT_ASSESSED).values() for name in names]
        still_open = "; ".join([*(f"on {on}, {whom}" for on, whom in unsettled.items()), *blank])
        return joined(
            *(f"On {on}: {named(names)}." for on, names in self._by_outcome("disparity").items()),
            f"Inconclusive, so not cleared: {still_open}." * bool(still_open),
            f"No report for {counted(absent, 'question')}." * bool(absent),
            f"Not assessed: {some(list(dict.fromkeys(unseen)))}." * bool(unseen),
        )

    @property
    def absent(self) -> list[Answer]:
        return [answer for answer in self.answers if not answer.summary]

    @property
    def cautions(self) -> dict[str, list[str]]:
        """Each caution once, with the questions that it bears on."""
        found: dict[str, list[str]] = {}
        for answer in self.answers:
            for caution in answer.summary.cautions if answer.summary else []:
                found.setdefault(caution, []).append(answer.title)
        return found

    @property
    def steps(self) -> list[tuple[Answer, GroupSummary]]:
        """Each assessed group that calls for a step, disparities first."""
        due = [
            (answer, group) for answer in self.answers for group in answer.groups if group.is_due
        ]
        return sorted(due, key=lambda pair: _URGENCY.index(pair[1].verdict))

    @property
    def by_attribute(self) -> dict[str, list[Answer]]:
        found: dict[str, list[Answer]] = {}
        for answer in self.answers:
            found.setdefault(attribute_name(answer.question), []).append(answer)
        return found

    @staticmethod
    def groups(answers: list[Answer]) -> dict[str, str]:
        """The label of each group that any of these questions compares."""
        reports = [answer.report for answer in answers if answer.report]
        return {key: Wording(each).group(key) for each in reports for key in each.compared}

    def questions(self, titles: list[str]) -> str:
        """These questions, with an outcome's name standing for all of that outcome's."""
        left = {each.question.outcome for each in self.answers if each.title not in titles}
        names = (
            each.title if each.question.outcome in left else capital(each.question.outcome)
            for each in self.answers
            if each.title in titles
        )
        return listed(list(dict.fromkeys(names))) if left else "every question"

    def _whom(self, verdict: str) -> dict[str, str]:
        """The groups with this verdict, by outcome. Outcomes with the same groups share a key."""
        others = [self._by_outcome(each) for each in _URGENCY if each != verdict]
        outcomes: dict[str, list[str]] = {}
        for outcome, names in self._by_outcome(verdict).items():
            every = len(names) > MAX_NAMED and not any(outcome in each for each in others)
            outcomes.setdefault("every group assessed" if every else named(names), []).append(
                outcome
            )
        asked = {answer.question.outcome for answer in self.answers}
        return {
            "every outcome" if len(on) == len(asked) > 1 else listed(on): whom
            for whom, on in outcomes.items()
        }

    def _by_outcome(self, verdict: str) -> dict[str, list[str]]:
        """The names of the groups that have this verdict."""
        found: dict[str, list[str]] = {}
        for answer in self.answers:
            for group in answer.groups:
                if group.verdict == verdict:
                    found.setdefault(answer.question.outcome, []).extend(group.names)
        return found

    def _with(self, verdict: str) -> list[Answer]:
        return [answer for answer in self.answers if answer.verdict == verdict]


def review_of(
    reports: Sequence[Report],
    links: Mapping[Question, str] | None = None,
    missing: Mapping[Question, str] | None = None,
    trends: Mapping[Question, Trend] | None = None,
    shells: Mapping[Question, Shell] | None = None,
) -> Review:
    links, trends, shells = links or {}, trends or {}, shells or {}
    answers = [
        Answer(q, links.get(q), report, summarize(report, trends.get(q), shells.get(q)))
        for report in reports
        for q in [report.question]
    ]
    return Review(answers + [Answer(each, problem=why) for each, why in (missing or {}).items()])
