"""What reading the records found: counts, hashes and notices, and never a person's values."""

from collections import Counter
from typing import Literal, Self

from fairness_core.results import Result

SET_ASIDE_FILE = "set_aside.parquet"
"""Beside the periods' folders, with the columns file, line, period (null if unknown), reason."""


class PeriodRecords(Result):
    """The rows of one period."""

    audited: int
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
    hashes: dict[str, str] = {}
    """SHA-256 of each stored column. It depends on the values, not on how the files spell them."""
    notices: list[str] = []
    """What the user should know about these rows. It speaks of no other period's files."""

    @property
    def set_aside(self) -> int:
        return sum(self.reasons.values())

    @property
    def read(self) -> int:
        return self.audited + self.set_aside


class RecordsSummary(Result):
    """All periods of one audit."""

    format: Literal[1] = 1
    files: dict[str, str] = {}
    """SHA-256 of each file, by its path from the settings file."""
    periods: dict[str, PeriodRecords]
    """In order of time. A period whose rows were all set aside has `audited` 0 and no blocks."""
    undated: dict[str, int] = {}
    """Rows set aside that belong to no period, by reason."""
    categorical: list[str] = []
    """The features that were read as categories. The others are numbers."""
    notices: list[str] = []
    """What the user should know about all the files and periods, though it stops nothing."""

    @property
    def audited(self) -> int:
        return sum(period.audited for period in self.periods.values())

    @property
    def read(self) -> int:
        return sum(period.read for period in self.periods.values()) + sum(self.undated.values())

    @property
    def groups(self) -> dict[str, int]:
        """Audited rows by reported group."""
        counts = sum((Counter(period.groups) for period in self.periods.values()), Counter[str]())
        return dict(sorted(counts.items()))

    @property
    def outcome(self) -> tuple[float, float, float]:
        """The lowest, mean and highest outcome of all periods."""
        each = [(p.outcome, p.audited) for p in self.periods.values() if p.outcome]
        mean = sum(outcome[1] * rows for outcome, rows in each) / self.audited
        return min(outcome[0] for outcome, _ in each), mean, max(outcome[2] for outcome, _ in each)

    def with_period(self, period: str, records: PeriodRecords) -> Self:
        """The summary once `period` is assembled, which settles its repeated ids and hashes."""
        new = [notice for notice in records.notices if notice not in self.periods[period].notices]
        update = {"periods": self.periods | {period: records}, "notices": self.notices + new}
        return self.model_copy(update=update)

    def set_aside_share(self, period: str) -> float:
        """The share to hold against `policy.max_set_aside`.

        Undated rows could belong to any period, so each bears them in proportion to its size.
        """
        dated = 1 - sum(self.undated.values()) / self.read
        return 1 - dated * self.periods[period].audited / self.periods[period].read
