"""What reading the records found: counts, hashes and notices, and never a person's values."""

from typing import Literal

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
    files: list[str] = []
    """The files that have rows in this period."""
    hashes: dict[str, str] = {}
    """SHA-256 of each stored column. It depends on the values, not on how the files spell them."""
    notices: list[str] = []
    """What the user should know about these rows. No other period's rows change it."""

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
    """In order of time. A period whose rows were all set aside has `audited` 0 and no folder."""
    undated: dict[str, int] = {}
    """Rows set aside that belong to no period, by reason."""
    outcome: tuple[float, float, float] = (0, 0, 0)
    """The lowest, mean and highest outcome, by which a user can see that it was read right."""
    categorical: list[str] = []
    """The features that were read as categories. The others are numbers."""
    groups: dict[str, int] = {}
    """Audited rows by reported group."""
    notices: list[str] = []
    """What the user should know about all the files and periods, though it stops nothing."""

    @property
    def audited(self) -> int:
        return sum(period.audited for period in self.periods.values())

    @property
    def read(self) -> int:
        return sum(period.read for period in self.periods.values()) + sum(self.undated.values())

    def set_aside_share(self, period: str) -> float:
        """The share to hold against `policy.max_set_aside`.

        Undated rows could belong to any period, so each bears them in proportion to its size.
        """
        dated = 1 - sum(self.undated.values()) / self.read
        return 1 - dated * self.periods[period].audited / self.periods[period].read
