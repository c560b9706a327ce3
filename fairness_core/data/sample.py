"""The records under audit: the outcome, features, weight and cluster that every measure reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fairness_core.data import columns as c
from fairness_core.data.question import asked_rows, asked_settings
from fairness_core.data.table import BLOCK_ROWS, Array, Summand, Sums, Table, drawn_rows
from fairness_core.spec import AuditSpec

PILOT_ROWS = 250_000
"""How many rows the side models learn from; the estimates themselves use every row.

A judgement: a group of 1% still has 2,500 rows, and the frame takes about 100 MB.
"""
_NEARLY = 1.25
"""A judgement: a draw that is larger than the pilot by less than this is not worth a pass."""
_NEARLY_WHOLE = 0.95
"""A judgement: so large a part of a book cannot differ from it in any share by over five points."""


@dataclass(frozen=True, eq=False)
class Sample:
    """One question's rows in a period or a segment, with the settings that they are under."""

    table: Table
    spec: AuditSpec
    set_aside: Table | None = None
    """The rows in scope whose outcome is unusable, if there are any."""
    mean_weight: float = 1.0
    """What the weights were divided by, so that they average one."""
    book: Table | None = None
    """All the period's records, where these rows were picked from them."""

    @classmethod
    def asked(cls, records: Table, spec: AuditSpec) -> "Sample":
        """The stored `records` as one question sees them. `spec` comes from `AuditSpec.asking`."""
        audited, set_aside, mean_weight, book = asked_rows(records, spec)
        return cls(audited, asked_settings(spec, audited), set_aside, mean_weight, book)

    @classmethod
    def of(cls, frame: pd.DataFrame, spec: AuditSpec, block_rows: int = BLOCK_ROWS) -> "Sample":
        """A frame in memory that has the stored columns."""
        return cls(Table.of(frame, block_rows), spec)

    def where(self, column: str, value: str) -> "Sample":
        """The rows in which `column` has `value`. Their weights keep the scale of the whole's."""
        set_aside = self.set_aside and self.set_aside.where(column, value)
        part = self.table.where(column, value)
        return replace(self, table=part, set_aside=set_aside, book=self.book or self.table)

    @property
    def rows(self) -> int:
        return self.table.rows

    @property
    def is_part(self) -> bool:
        """Whether the shares of the book, stated or behind given probabilities, may not be its."""
        return self.book is not None and self.rows < _NEARLY_WHOLE * self.book.rows

    @cached_property
    def columns(self) -> list[str]:
        """All but the names themselves, which no estimate reads."""
        return [column for column in self.table.columns if column not in (*c.NAMES, c.PROXY_SOURCE)]

    @property
    def features(self) -> list[str]:
        return [column for column in self.columns if column.startswith(c.FEATURE)]

    @property
    def design_columns(self) -> list[str]:
        return [column for column in (c.WEIGHT, c.CLUSTER) if column in self.columns]

    @cached_property
    def pilot(self) -> pd.DataFrame:
        """A seeded draw of the rows, in memory: all of them, unless there are very many."""
        return self.table.sample(PILOT_ROWS, self.spec.seed, self.columns)

    @property
    def pilot_share(self) -> float:
        return len(self.pilot) / max(self.rows, 1)

    def draw(self, size: int) -> pd.DataFrame:
        """About `size` rows at random, or all of them. Where it can, it reads only the pilot."""
        if size > _NEARLY * PILOT_ROWS and self.pilot_share < 1:
            return self.table.sample(size, self.spec.seed, self.columns)
        share = size / max(self.rows, 1)
        return drawn_rows(share, self.spec.seed, self.pilot).reset_index(drop=True)

    def defer(self, function: Summand, columns: Sequence[str]) -> Callable[[], Sums]:
        """As `Table.defer`. The blocks also hold each row's weight and cluster, if it has them."""
        return self.table.defer(function, [*columns, *self.design_columns])


def row_weights(block: pd.DataFrame) -> Array:
    """(n, 1): how much each row counts. The weights of a sample average one."""
    return block[[c.WEIGHT]].to_numpy() if c.WEIGHT in block else np.ones((len(block), 1))


def units(block: pd.DataFrame) -> Array:
    """A number for each independent unit: the row's cluster, or else the row itself."""
    return block[c.CLUSTER if c.CLUSTER in block else c.ROW].to_numpy()
