"""What reading one file found, in a form that can be added to other files' without their rows."""

import math
import sys
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, Field

from fairness_core.results import Result

Kind = Literal["number", "flag", "category"]
Order = Literal["mdy", "dmy"]
Mark = Literal[".", ","]

EVERY = ""
"""In place of a question's key: all the questions together, or the only one."""
OUT_OF_SCOPE = "out of scope"
"""Counted among the reasons to leave a row out, though it sets none aside."""

ABOVE, BELOW, SIGN = "far above the rest", "far below the rest", "of the other sign"

NEARLY_ALL, _ENOUGH_TO_TELL = 0.9, 50
"""Judgements: seldom are a tenth of ids duplicates, and in fewer rows a category may be unique."""
STRAY_SHARE = 0.1
"""A judgement: notes typed among numbers are rarer than this, and words among codes commoner."""
_MANY_NUMBERS = 20
"""A judgement: a list of codes that mixes numbers and words is shorter than this."""
_ADDED = ["stored", "audited", "with_truth", "groups", "total", "squares", "reasons", "remarks"]
_ADDED += ["ungrouped", "ungrouped_total", "with_loss", "with_claim"]


class ColumnCounts(Result):
    """What a sample of one column holds. Counts are of cells."""

    filled: int = 0
    numeric: int = 0
    words: int = 0
    flags: int = 0
    """Cells that say 0, 1, yes or no."""
    distinct: int = 0
    """Different values, counted anew in each file."""
    distinct_numbers: int = 0
    serial: int = 0
    """All the filled cells if they are serial numbers, or else none."""
    like_codes: bool = False
    """Whether they are whole numbers that, to judge by the column's name, only label something."""
    percents: bool = False
    examples: str = ""
    """The values, for a message, if they are so few and so frequent that none is a name."""

    @classmethod
    def together(cls, samples: Iterable[Self]) -> Self:
        """Of the same column in several files."""
        each = [vars(sample) for sample in samples]
        added = ("filled", "numeric", "words", "flags", "distinct", "serial")
        combine = {key: sum if key in added else max for key in cls.model_fields}
        return cls.model_validate({key: f(s[key] for s in each) for key, f in combine.items()})

    def is_unique(self, distinct: int) -> bool:
        """Whether so many values, among these cells, look like an id's."""
        return self.filled >= _ENOUGH_TO_TELL and distinct >= NEARLY_ALL * self.filled

    @property
    def kind(self) -> Kind:
        if not self.words:
            return "number"
        if self.flags == self.filled:
            return "flag"
        few_words = self.words <= max(1, STRAY_SHARE * self.filled)
        amounts = few_words or self.distinct_numbers > _MANY_NUMBERS
        return "number" if self.numeric > self.words and amounts else "category"


class Anomaly(NamedTuple):
    """The sentinel codes, outliers or values of the other sign in one column of amounts."""

    column: str
    kind: float | str
    """A code for no value, or `ABOVE`, `BELOW` or `SIGN`."""
    rows: int
    first: tuple[str, int]
    distance: float
    """The sum of their distances from the `usual` value, which is the median of those not zero."""
    usual: float

    @classmethod
    def together(cls, anomalies: Iterable["Anomaly"]) -> list["Anomaly"]:
        """One for each column and kind."""
        found: dict[tuple[str, float | str], Anomaly] = {}
        for new in anomalies:
            old = found.get(new[:2], new._replace(rows=0, distance=0))
            rows, distance = old.rows + new.rows, old.distance + new.distance
            first = min(old.first, new.first)
            found[new[:2]] = old._replace(rows=rows, distance=distance, first=first)
        return list(found.values())


class Counts(BaseModel):
    """Some rows: how many are audited, and what was said of the others."""

    stored: int = 0
    audited: int = 0
    with_truth: int = 0
    with_loss: int = 0
    with_claim: int = 0
    """The audited rows whose loss has arrived, and those in which it is above zero."""
    groups: Counter[str] = Field(default_factory=Counter)
    total: float = 0
    squares: float = 0
    """With `total`, the sum of the audited rows' outcomes, and of their squares."""
    ungrouped: int = 0
    ungrouped_total: float = 0
    """The rows that are set aside only because nothing tells their group, and their outcomes."""
    lowest: float = sys.float_info.max
    highest: float = -sys.float_info.max
    reasons: Counter[str] = Field(default_factory=Counter)
    remarks: Counter[str] = Field(default_factory=Counter)
    first_seen: dict[str, str] = Field(default_factory=dict)
    """The file and line where each reason or remark first applied."""
    questions: dict[str, "Counts"] = Field(default_factory=dict)
    """The same rows as each question sees them, if there are several."""

    def of(self, question: str) -> "Counts":
        return self if question == EVERY else self.questions.setdefault(question, Counts())

    @property
    def in_scope(self) -> int:
        return self.audited + self.reasons.total() - self.reasons[OUT_OF_SCOPE]

    @property
    def set_aside(self) -> dict[str, int]:
        return {text: rows for text, rows in sorted(self.reasons.items()) if text != OUT_OF_SCOPE}

    @property
    def deviation(self) -> float:
        return math.sqrt(max(self.squares / self.audited - (self.total / self.audited) ** 2, 0))

    @classmethod
    def together(cls, parts: Iterable["Counts"]) -> "Counts":
        whole = Counts()
        for part in parts:
            for key, own in part.questions.items():
                whole.questions[key] = cls.together([whole.of(key), own])
            for name in _ADDED:
                setattr(whole, name, getattr(whole, name) + getattr(part, name))
            whole.lowest = min(whole.lowest, part.lowest)
            whole.highest = max(whole.highest, part.highest)
            whole.first_seen = part.first_seen | whole.first_seen
        return whole

    def worded(self, counted: Counter[str]) -> list[str]:
        """Each reason or remark, most frequent first, with its count and the first line of it."""
        return [
            f"{text}: {'1 row,' if rows == 1 else f'{rows:,} rows, the first'} "
            f"in {self.first_seen[text]}"
            for text, rows in counted.most_common()
            if text != OUT_OF_SCOPE
        ]


class Conventions(Result):
    """Where the audit's other files overrule what one file would suggest alone."""

    kinds: dict[str, Kind] = {}
    date_order: Order | Literal["unsettled"] = "mdy"
    """For a file whose own dates do not show the order."""
    spellings: dict[str, list[str]] = {}
    """By stored column: how an earlier file spells words that this one spells otherwise."""
    listed: tuple[str, ...] | None = None
    """While records are being listed: the columns to store beside each row's file and line."""


class FileRecords(Result):
    """One file. It holds the words of its categories, so it belongs in the store alone."""

    name: str
    sha256: str = ""
    header: list[str]
    periods: dict[str, Counts]
    """Repeated ids still count as audited: they are found when a period is assembled."""
    undated: Counts
    contents: dict[str, ColumnCounts]
    """Of the outcomes, the features and the segments."""
    kinds: dict[str, Kind]
    """How each feature was read."""
    decimals: dict[str, Mark] = {}
    """The decimal mark that was settled for each column that shows a point or a comma."""
    vocabulary: dict[str, dict[str, str]]
    """By stored column: the commonest spelling of each meaning."""
    stored_as: dict[str, dict[str, str]] = {}
    """The same for the few that were stored under another spelling, which was met first."""
    date_order: Order | Literal["assumed"] | None = None
    """What its dates show, or "assumed" if they needed an order and showed none."""
    values: dict[str, Counter[str]] = {}
    """By outcome: the rows in scope with each value. Counting stops once there are many values."""
    matched: list[str] = []
    """The filters that some row passes, each as its outcome and its column on two lines."""

    @cached_property
    def counts(self) -> Counts:
        return Counts.together([*self.periods.values(), self.undated])
