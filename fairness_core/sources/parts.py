"""The Parquet files that hold rows: a user's file as it was read, and a period's blocks."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fairness_core.data.table import Array, part_path

LINES = 2**40
"""In a period, a row's origin is the number of its file times this, plus its line."""
_DICTIONARY_BYTES = 2**17
"""Past this, a column's values are stored as they are. Measured on 20 features: against LZ4, parts
are a fifth smaller, and take 70% of the time to write and 45% to read. 1 MB is as slow to write."""


class Selection(NamedTuple):
    """Some rows of a table in some order. They are copied only once their last order is known."""

    table: pa.Table
    positions: Array

    @staticmethod
    def joined(parts: Sequence["Selection"]) -> "Selection":
        starts = accumulate((len(part.table) for part in parts), initial=0)
        positions = [part.positions + start for part, start in zip(parts, starts, strict=False)]
        return Selection(pa.concat_tables(part.table for part in parts), np.concatenate(positions))

    def column(self, name: str) -> Array:
        return self.table[name].to_numpy()[self.positions]

    def only(self, rows: Array | slice) -> "Selection":
        return Selection(self.table, self.positions[rows])

    def copied(self) -> "Selection":
        """The same rows in a table of their own, which keeps no others in memory."""
        return Selection(taken(self.table, self.positions), np.arange(len(self.positions)))


def write_part(folder: Path, index: int, rows: pa.Table) -> None:
    folder.mkdir(exist_ok=True)
    pq.write_table(
        rows,
        part_path(folder, index),
        compression=None,
        dictionary_pagesize_limit=_DICTIONARY_BYTES,
        write_statistics=False,
    )


def read_part(path: Path, columns: list[str] | None = None) -> pa.Table:
    """A part's `columns`, or all. It takes one core, since parts are read side by side."""
    with pq.ParquetFile(path) as file:
        return file.read(columns, use_threads=False)


def with_column(rows: pa.Table, column: str, values: Array | pa.Array) -> pa.Table:
    """The rows with other `values` in one of their columns."""
    return rows.set_column(rows.column_names.index(column), column, [values])


def taken(rows: pa.Table, positions: Array) -> pa.Table:
    """The rows at `positions`, which must exist. This is a third quicker than `take`."""
    return pc.take(rows, positions.astype(np.int32), boundscheck=False)
