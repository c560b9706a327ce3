"""What reading the records found: counts, hashes and notices, and never a person's values."""

from collections import Counter
from typing import Literal, Self

from fairness_core.checks import checked
from fairness_core.results import Check, Result
from fairness_core.sources.file_records import Mark
from fairness_core.spec import AuditSpec, Outcome, Question

SET_ASIDE_FILE = "set_aside.parquet"
"""Beside the periods' folders, with the columns file, line, period (null if unknown), reason."""


def question_key(question: Question) -> str:
    return f"{question.outcome} by {question.attribute}"


def questions_of(spec: AuditSpec) -> dict[str, AuditSpec]:
    """The settings of each question, by its key, or by "" if it is the only one."""
    return {question_key(q) * bool(spec.questions[1:]): spec.asking(q) for q in spec.questions}


def one_sided(outcome: Outcome, spread: tuple[float, float, float] | None) -> list[str]:
    """A notice if the lowest and the highest outcome are on one side of the threshold."""
    if outcome.threshold is None or not spread or spread[0] < outcome.threshold <= spread[2]:
        return []
    return [
        f"Every outcome is on the same side of outcome.threshold ({outcome.threshold:g}), so "
        "rates of decisions cannot differ."
    ]


class PeriodRecords(Result):
    """The rows of one period. Of several questions, a row is audited if any of them audits it."""

    audited: int
    out_of_scope: int = 0
    """Rows that fail a filter under `only`, are undecided, or weigh nothing."""
    reasons: dict[str, int] = {}
    """How many rows were set aside, by reason."""
    reported: int = 0
    """Audited rows with a reported group."""
    with_truth: int = 0
    """Audited rows whose truth has arrived."""
    outcome: tuple[float, float, float] | None = None
    """The lowest, mean and highest outcome, by which a user can see that it was read right."""
    groups: dict[str, int] = {}
    """Audited rows by reported group."""
    files: list[str] = []
    """The files that have rows in this period."""
    decimals: dict[str, list[Mark]] = {}
    """By column that shows one: its decimal mark, or both if those files differ."""
    hashes: dict[str, str] = {}
    """SHA-256 of each stored column. It depends on the values, not on how the files spell them."""
    notices: list[str] = []
    """What the user should know about these rows. It speaks of no other period's files."""
    checks: list[Check] = []
    """The checks that failed, once the period is assembled. A report shows them first."""
    questions: dict[str, "PeriodRecords"] = {}
    """The same rows as each question sees them, if there are several."""

    @property
    def set_aside(self) -> int:
        return sum(self.reasons.values())

    @property
    def read(self) -> int:
        return self.audited + self.out_of_scope + self.set_aside


class RecordsSummary(Result):
    """All periods of one audit."""

    format: Literal[1] = 1
    files: dict[str, str] = {}
    """SHA-256 of each file, by its path from the settings file."""
    periods: dict[str, PeriodRecords]
    """In order of time. A period whose rows were all set aside has `audited` 0."""
    undated: dict[str, int] = {}
    """Rows set aside that belong to no period, by reason."""
    undated_by_question: dict[str, dict[str, int]] = {}
    out_of_scope: int = 0
    """Rows out of scope that have no date, or in whose period no row is in scope."""
    categorical: list[str] = []
    """The features that were read as categories. The others are numbers."""
    notices: list[str] = []
    """What the user should know about all the files and periods, though it stops nothing."""

    @property
    def audited(self) -> int:
        return sum(period.audited for period in self.periods.values())

    @property
    def read(self) -> int:
        dated = sum(period.read for period in self.periods.values())
        return dated + sum(self.undated.values()) + self.out_of_scope

    def asked(self, question: Question) -> Self:
        """The summary as one question sees it: its own rows audited, out of scope and set aside."""
        key = question_key(question)
        if key not in self.undated_by_question:
            return self
        periods = {
            name: period.questions[key].model_copy(
                update={"files": period.files, "hashes": period.hashes}
            )
            for name, period in self.periods.items()
        }
        undated = self.undated_by_question[key]
        elsewhere = self.out_of_scope + sum(self.undated.values()) - sum(undated.values())
        update = {"periods": periods, "undated": undated, "out_of_scope": elsewhere}
        return self.model_copy(update=update | {"undated_by_question": {}})

    @property
    def groups(self) -> dict[str, int]:
        """Audited rows by reported group."""
        counts = sum((Counter(period.groups) for period in self.periods.values()), Counter[str]())
        return dict(sorted(counts.items()))

    @property
    def outcome(self) -> tuple[float, float, float]:
        """The lowest, mean and highest outcome of all periods: the first, of several."""
        each = [(p.outcome, p.audited) for p in self.periods.values() if p.outcome]
        mean = sum(outcome[1] * rows for outcome, rows in each) / sum(rows for _, rows in each)
        return min(outcome[0] for outcome, _ in each), mean, max(outcome[2] for outcome, _ in each)

    def with_period(self, period: str, records: PeriodRecords) -> Self:
        """The summary once `period` is assembled, which settles its repeated ids and hashes."""
        new = [notice for notice in records.notices if notice not in self.periods[period].notices]
        update = {"periods": self.periods | {period: records}, "notices": self.notices + new}
        return self.model_copy(update=update)

    def set_aside_share(self, period: str) -> float:
        """The share of the rows in scope to hold against `policy.max_set_aside`.

        Undated rows could belong to any period, so each bears them in proportion to its size.
        """
        scope = {name: each.audited + each.set_aside for name, each in self.periods.items()}
        if not scope[period]:
            return 0.0
        dated = sum(scope.values()) / (sum(scope.values()) + sum(self.undated.values()))
        return 1 - dated * self.periods[period].audited / scope[period]

    def check_set_aside(self, period: str, limit: float) -> Check:
        share = round(self.set_aside_share(period), 12)
        message = f"{share:.1%} of rows were set aside, and the audit allows {limit:.1%}."
        if reasons := self.periods[period].reasons | self.undated:
            message += f" Why: {'; '.join(f'{why} in {rows:,}' for why, rows in reasons.items())}."
        if share > limit:
            message += " Mend those rows, or raise that limit (policy.max_set_aside)."
        figures = {"value": share, "maximum": limit}
        return checked("few_rows_set_aside", share <= limit, figures, message)
