"""The Parquet files that hold rows: a user's file as it was read, and a period's blocks."""

from pathlib import Path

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
