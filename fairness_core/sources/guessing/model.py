"""A column as `init` sees it, and the settings that a file suggests."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fairness_core.data.leakage import reproduces
from fairness_core.data.table import Array
from fairness_core.sources.profiles import Profile, name_says
from fairness_core.sources.values.cells import as_text, to_flags
from fairness_core.sources.values.dates import ORDERS, Span, as_dates, numeric_formats, to_periods
from fairness_core.sources.values.numbers import to_numbers
from fairness_core.spec import Policy


@dataclass(frozen=True, eq=False)
class Column:
    """A column's name and its first cells."""

    name: str
    cells: pa.Array
    profile: Profile

    def says(self, pattern: str) -> bool:
        return name_says(self.name, pattern)

    def mostly(self, parsed: pa.Array) -> bool:
        return len(parsed) - parsed.null_count > 0.8 * self.profile.filled > 0

    def reproduces(self, values: Array) -> bool:
        """Whether this column by itself gives `values`, in the rows where they are finite."""
        numeric, known = self.profile.kind == "number", np.isfinite(values)
        cells = to_numbers(self.cells) if numeric else as_text(self.cells).to_pandas()
        return reproduces(pd.Series(cells)[known], values[known])

    @property
    def distinct(self) -> int:
        return len(self.profile.words)

    @property
    def values(self) -> list[str]:
        """Most frequent first."""
        return self.profile.words.take(np.argsort(-self.profile.counts, kind="stable")).to_pylist()

    @property
    def common(self) -> list[str]:
        """The values that may be quoted. A rarer one may be a name."""
        return self.values[: (self.profile.counts >= Policy().min_cell).sum()]

    @property
    def is_flag(self) -> bool:
        return not np.isinf(to_flags(self.profile.words)).any()

    @property
    def is_date(self) -> bool:
        # Many numbers could be days since 1900, so a number needs a name that says so.
        named = self.says(r"date|\b(month|period|quarter|time|dt|on|at)\b|^(activity )?year$")
        if not named and self.profile.kind != "category":
            return False
        return any(self.mostly(to_periods(self.dates, "year", order)) for order in ORDERS)

    @cached_property
    def formats(self) -> list[str]:
        """Those in which its numbers could be dates."""
        return numeric_formats(self.cells)[1]

    @property
    def dates(self) -> pa.Array:
        return as_dates(self.cells, next(iter(self.formats), None), None)


@dataclass
class Guess:
    """Settings that a file suggests."""

    roles: dict[str, str] = field(default_factory=dict)
    outcomes: list[dict[str, Any]] = field(default_factory=list)
    """Each with the keys of [outcome]. A value is None where the file does not settle it."""
    proposed: list[tuple[dict[str, Any], str]] = field(default_factory=list)
    """Further outcomes that are written as comments, each with what a reader should know of it."""
    attributes: list[str] = field(default_factory=list)
    features: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """The columns that were given no use, and why."""
    contributions: dict[str, str] = field(default_factory=dict)
    cutoffs: list[float] = field(default_factory=list)
    """If the first outcome is a score, a few values of it to show as examples."""
    only: dict[str, list[Any]] = field(default_factory=dict)
    missing: dict[str, list[Any]] = field(default_factory=dict)
    recode: dict[str, dict[str, Any]] = field(default_factory=dict)
    """A code's meaning is "" where the user must give it."""
    notes: dict[str, str] = field(default_factory=dict)
    """By section, or by the name of an outcome: what a reader should know about these guesses."""
    has_blanks: bool = False
    """Whether the first outcome is blank in some rows, and no filter explains it."""
    lender: str | None = None
    """For redlining: the file's one lender, or "" if it has several. None if it has no tracts."""
    max_set_aside: float | None = None
    period: Span = "month"
    date_order_needed: bool = False
    date_formats: list[str] = field(default_factory=list)
    """Those that the dates could be in, if they are numbers."""
    reference_group: str = "white"
    unmapped: list[str] = field(default_factory=list)
