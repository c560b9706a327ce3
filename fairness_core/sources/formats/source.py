"""One file as a header and batches of cells, whatever its format."""

import csv
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
import pyarrow as pa

from fairness_core.data.table import Array
from fairness_core.errors import InputError
from fairness_core.limits import MAX_COLUMNS
from fairness_core.sources.values.cells import as_text, is_true

READ_ROWS = 65_536  # Arrow's own default for a batch of Parquet.

# Arrow imports its bridge to pandas on first use, which must not fall to a worker thread.
pa.table({"": [""]}).to_pandas()


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a file, as they were written."""

    cells: dict[int, pa.Array]
    """By position in the header. An empty cell is null."""
    lines: Array
    done: float
    """The share of the file read so far."""
    too_long: Array = field(default_factory=lambda: np.empty(0))
    """The lines with more cells than the header, so that some are in the wrong column."""
    too_short: Array = field(default_factory=lambda: np.empty(0))

    @staticmethod
    def joined(parts: Sequence["Batch"]) -> "Batch":
        """The rows of all, in the columns of the narrowest."""
        shared = min((part.cells for part in parts), key=len)
        cells = {i: pa.concat_arrays([part.cells[i] for part in parts]) for i in shared}
        each = zip(*((part.lines, part.too_long, part.too_short) for part in parts), strict=True)
        lines, too_long, too_short = map(np.concatenate, each)
        return Batch(cells, lines, parts[-1].done, too_long, too_short)

    def without_blanks(self) -> "Batch":
        """The rows that have anything in them."""
        if (filled := filled_rows(list(self.cells.values()))).all():
            return self
        cells = {index: column.filter(filled) for index, column in self.cells.items()}
        lines = self.lines[filled]
        uneven = (np.intersect1d(these, lines) for these in (self.too_long, self.too_short))
        return Batch(cells, lines, self.done, *uneven)


@dataclass(frozen=True)
class Source:
    """A file that can be read as often as need be."""

    name: str
    header: list[str]
    reader: Callable[[Sequence[int]], Iterator[Batch]]
    separator: str = ""

    def __post_init__(self) -> None:
        if not any(cell.strip() for cell in self.header):
            raise InputError(f"{self.name} is empty. It needs column names, then the records.")
        if len(self.header) > MAX_COLUMNS:
            raise InputError(
                f"{self.name} has {len(self.header):,} columns, and the limit is {MAX_COLUMNS:,}. "
                "Export only those that the audit uses."
            )

    def batches(self, positions: Sequence[int] | None = None) -> Iterator[Batch]:
        """The rows in batches, with at least the columns at `positions` (by default, all)."""
        wanted = range(len(self.header)) if positions is None else sorted(set(positions))
        # Arrow parses the next batch on another core while the caller works on this one.
        with readable(self.name), ThreadPoolExecutor(1) as thread:
            read = partial(next, self.reader(wanted), None)
            coming = thread.submit(read)
            while batch := coming.result():
                coming = thread.submit(read)
                yield batch


def in_batches(
    column: Callable[[int], pa.Array], lines: Array, positions: Sequence[int]
) -> Iterator[Batch]:
    """The rows of a table that is held in memory, given its `column` at each position."""
    whole = cache(column)
    for start in range(0, len(lines), READ_ROWS):
        stop = min(start + READ_ROWS, len(lines))
        cells = {index: whole(index)[start:stop] for index in positions}
        yield Batch(cells, lines[start:stop], stop / len(lines))


def filled_rows(columns: Sequence[pa.Array]) -> Array:
    """Which rows have anything in them."""
    filled = np.zeros(len(columns[0]), dtype=bool)
    for column in columns:
        filled |= is_true(as_text(column).is_valid())
        if filled.all():
            break
    return filled


@contextmanager
def readable(name: str) -> Iterator[None]:
    """Report a damaged file as the user's to mend. A library's own words might quote a row."""
    try:
        yield
    except PermissionError:
        raise InputError(f"{name} cannot be read: permission is denied.") from None
    except UnicodeError:
        raise InputError(
            f"{name} is not text in one encoding. Save it as CSV (UTF-8), Parquet or xlsx, "
            "under a name that ends accordingly."
        ) from None
    except (OSError, csv.Error, pa.ArrowException):
        raise InputError(
            f"{name} is damaged, unfinished, or not what its name says. Export it again."
        ) from None
