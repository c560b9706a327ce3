"""Tables that are read one block at a time, so that memory follows the block and not the file."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from fairness_core.data.columns import ROW
from fairness_core.data.memo import memoised
from fairness_core.threads import on_cores

BLOCK_ROWS = 131_072
"""A judgement: about 50 MB with fifty columns, so that each thread can hold several."""

MERGED_AT_ONCE = 16
"""Of the blocks' parts of a draw. Measured: each part that waits can pin 5 MB."""

T = TypeVar("T")
Array = NDArray[Any]
Sums = dict[str, Any]
Summand = Callable[[pd.DataFrame], Sums]
Runner = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""Like the built-in `map`, results in order. A cluster's runner must be able to pickle both."""

Piece: TypeAlias = Path | pd.DataFrame


def by_columns(rows: Array, matrix: Array) -> Array:
    """`rows @ matrix`, stored column by column as a block is. Short rows slow every later step."""
    return (matrix.T @ rows.T).T


def part_path(folder: Path, index: int) -> Path:
    """Where a stored table keeps one of its blocks."""
    return folder / f"part-{index:05d}.parquet"


def row_lottery(rows: Array, seed: int) -> Array:
    """A uniform hash in [0, 1) of each row number and the seed, the same in any block."""
    salt = pd.util.hash_array(np.array([seed], dtype=np.int64))[0]
    return (pd.util.hash_array(rows.astype(np.uint64) ^ salt) >> 11) / 2.0**53


def drawn_rows(share: float, seed: int, block: pd.DataFrame) -> pd.DataFrame:
    """About `share` of the rows. With one seed, a smaller draw is part of a larger one."""
    return block if share >= 1 else block[row_lottery(block[ROW].to_numpy(), seed) < share]


@dataclass(frozen=True, eq=False)
class Formula:
    """A function of stored columns, given by name, and of other formulas. It must pickle."""

    function: Callable[..., Any]
    arguments: Sequence["Formula | str"]


Column = Formula | str


@dataclass(frozen=True, eq=False)
class View:
    """A filter on a stored table, with columns that are computed as each block is read."""

    columns: Mapping[str, Column]
    conditions: Sequence[Column] = ()
    """A row is in the view if each of these is true of it."""

    def sources(self, wanted: Sequence[str]) -> list[str]:
        """The stored columns from which the `wanted` ones are made."""
        needed = [*(self.columns[name] for name in wanted), *self.conditions]
        return list(dict.fromkeys(source for column in needed for source in _sources(column)))

    def of(self, stored: pd.DataFrame, wanted: Sequence[str]) -> pd.DataFrame:
        for condition in self.conditions:
            if not (holds := _evaluate(condition, stored, {})).all():
                stored = stored[holds].reset_index(drop=True)
        known: dict[Formula, Any] = {}
        made = {name: _evaluate(self.columns[name], stored, known) for name in wanted}
        return pd.DataFrame(made, index=stored.index, copy=False)


def _sources(column: Column) -> list[str]:
    if isinstance(column, str):
        return [column]
    return [source for argument in column.arguments for source in _sources(argument)]


def _evaluate(column: Column, stored: pd.DataFrame, known: dict[Formula, Any]) -> Any:
    """A formula that several others share is worked out once, and kept in `known`."""
    if isinstance(column, str):
        return stored[column]
    if column not in known:
        arguments = (_evaluate(argument, stored, known) for argument in column.arguments)
        known[column] = column.function(*arguments)
    return known[column]


@dataclass(frozen=True, eq=False)
class Table:
    """Rows in blocks. A block is one or more pieces, side by side, with the same rows.

    A stage stores only the columns that it adds, in parts that line up with the records',
    and `Table.open(records, proxied)` sets them side by side again.
    """

    blocks: tuple[tuple[Piece, ...], ...]
    runner: Runner = map
    selection: tuple[tuple[str, object], ...] = ()
    """Columns, each with the value that a row must have."""
    view: View | None = None
    _deferred: list[tuple[Summand, list[str], Sums]] = field(default_factory=list, init=False)
    _passing: Lock = field(default_factory=Lock, init=False)

    @classmethod
    def open(cls, *folders: Path, runner: Runner = map) -> "Table":
        """The stored tables in `folders`, side by side."""
        parts = [sorted(folder.resolve().glob("part-*.parquet")) for folder in folders]
        return cls(tuple(zip(*parts, strict=True)), runner)

    @classmethod
    def of(cls, frame: pd.DataFrame, block_rows: int = BLOCK_ROWS) -> "Table":
        """A frame in memory. Its rows are numbered if they are not yet."""
        if ROW not in frame:
            frame = frame.assign(**{ROW: np.arange(len(frame))})
        starts = range(0, max(len(frame), 1), block_rows)
        return cls(tuple((frame.iloc[start : start + block_rows],) for start in starts), on_cores)

    @cached_property
    def columns(self) -> list[str]:
        stored = (column for piece in self.blocks[0] for column in _columns(piece))
        return list(self.view.columns if self.view else stored)

    @cached_property
    def rows(self) -> int:
        if self.selection or (self.view and self.view.conditions):
            return sum(self.map(len, [ROW]))
        pieces = (block[0] for block in self.blocks)
        return sum(pq.read_metadata(p).num_rows if isinstance(p, Path) else len(p) for p in pieces)

    def where(self, column: str, value: object) -> "Table":
        """The rows in which `column` has `value`."""
        return replace(self, selection=(*self.selection, (column, value)))

    def seen_as(self, view: View, rows: int | None = None) -> "Table":
        """The stored rows through `view`. Giving their number saves the pass that counts them."""
        table = replace(self, view=view)
        if rows is not None:
            vars(table)["rows"] = rows
        return table

    def map(
        self, function: Callable[[pd.DataFrame], T], columns: Sequence[str] | None = None
    ) -> Iterator[T]:
        """`function` of each block, in order. Blocks hold `columns`, or all, and may be empty."""
        read = self._reader(self.columns if columns is None else columns)
        return iter(self.runner(partial(_apply, function, read), self.blocks))

    def defer(self, function: Summand, columns: Sequence[str]) -> Callable[[], Sums]:
        """Ask for the sum of `function` over the blocks, and call the result to have it.

        That call makes one pass for every sum that has been asked for by then. Sums are added
        key by key in block order, so they are the same on any runner.
        """
        total: Sums = {}
        self._deferred.append((function, list(dict.fromkeys(columns)), total))
        return partial(self._summed, total)

    def sum(self, function: Summand, columns: Sequence[str]) -> Sums:
        return self.defer(function, columns)()

    def counts(self, column: str) -> pd.Series:
        """How many rows have each value of `column`, commonest first."""
        counts = pd.concat(self.map(partial(_count, column), [column])).groupby(level=0).sum()
        return counts.sort_values(ascending=False, kind="stable")

    def distinct(self, columns: Sequence[str]) -> pd.DataFrame:
        """Each combination of these columns' values, once."""
        found = None
        for some in _in_batches(self.map(pd.DataFrame.drop_duplicates, columns)):
            found = pd.concat([found, *some]).drop_duplicates()
        return found

    def derive(
        self, function: Callable[[pd.DataFrame], pd.DataFrame], columns: Sequence[str], out: Path
    ) -> Iterator[int]:
        """Store `function` of each block as a part in `out`, yielding each part's row count."""
        written = self.derive_and_sum(partial(_counted, function), columns, out)
        return (sums["rows"] for sums in written)

    def derive_and_sum(
        self,
        function: Callable[[pd.DataFrame], tuple[pd.DataFrame, Sums]],
        columns: Sequence[str],
        out: Path,
    ) -> Iterator[Sums]:
        """Like `derive`, for a function that also gives sums, which are yielded block by block."""
        write = partial(_write, function, self._reader(columns), out.resolve())
        return iter(self.runner(write, list(enumerate(self.blocks))))

    def frame(self) -> pd.DataFrame:
        """Every row, in memory."""
        return pd.concat(self.map(pd.DataFrame), ignore_index=True)

    def sample(self, size: int, seed: int, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """Every row if there are at most `size`, else about `size` of them at random."""
        keep = partial(drawn_rows, size / max(self.rows, 1), seed)
        wanted = None if columns is None else [ROW, *columns]
        return merged(self.map(keep, wanted))

    def _reader(self, columns: Sequence[str]) -> Callable[[tuple[Piece, ...]], pd.DataFrame]:
        return partial(_read_selected, list(dict.fromkeys(columns)), self.selection, self.view)

    def _summed(self, wanted: Sums) -> Sums:
        # A thread that waits here may find that another's pass has made its sums.
        with self._passing:
            if not wanted:
                asked = list(self._deferred)
                needed = [column for _, columns, _ in asked for column in columns]
                totals: list[Sums] = [{} for _ in asked]
                for found in self.map(partial(_each, [request[:2] for request in asked]), needed):
                    totals = list(map(added, totals, found))
                for (*_, sums), total in zip(asked, totals, strict=True):
                    sums |= total
                del self._deferred[: len(asked)]
        return wanted


def added(total: Sums, sums: Sums) -> Sums:
    """Key by key."""
    return total | {key: total[key] + part if key in total else part for key, part in sums.items()}


def merged(parts: Iterator[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate frames a few at a time, since many small ones would fragment the heap."""
    batches = [pd.concat(some, ignore_index=True) for some in _in_batches(parts)]
    return pd.concat(batches, ignore_index=True)


def _in_batches(parts: Iterator[pd.DataFrame]) -> Iterator[list[pd.DataFrame]]:
    while some := list(islice(parts, MERGED_AT_ONCE)):
        yield some
        if len(some) == MERGED_AT_ONCE:
            # What is kept of a batch leaves holes in the heap: 1 GB of them in 60 million rows.
            pa.default_memory_pool().release_unused()


def _columns(piece: Piece) -> list[str]:
    return list(pq.read_schema(piece).names if isinstance(piece, Path) else piece.columns)


def _read(block: tuple[Piece, ...], columns: list[str]) -> pd.DataFrame:
    frames = []
    for piece in block:
        if isinstance(piece, Path):
            with pq.ParquetFile(piece) as file:
                if present := [name for name in file.schema_arrow.names if name in columns]:
                    # Blocks are already read side by side, and no column needs copying.
                    stored = file.read(present, use_threads=False)
                    frames.append(stored.to_pandas(split_blocks=True, use_threads=False))
        elif present := [name for name in columns if name in piece.columns]:
            frames.append(piece[present].reset_index(drop=True))
    return pd.concat(frames, axis=1) if len(frames) > 1 else frames[0]


def _read_selected(
    columns: list[str],
    selection: tuple[tuple[str, object], ...],
    view: View | None,
    block: tuple[Piece, ...],
) -> pd.DataFrame:
    wanted = list(dict.fromkeys([*columns, *(column for column, _ in selection)]))
    frame = view.of(_read(block, view.sources(wanted)), wanted) if view else _read(block, wanted)
    for column, value in selection:
        frame = frame[frame[column] == value].reset_index(drop=True)
    return frame if list(frame) == columns else frame[columns]


def _apply(function: Callable[[pd.DataFrame], T], read: Callable, block: tuple[Piece, ...]) -> T:
    return function(read(block))


def _each(summands: list[tuple[Summand, list[str]]], block: pd.DataFrame) -> list[Sums]:
    memoised(block)
    return [function(memoised(block[columns], block)) for function, columns in summands]


def _count(column: str, block: pd.DataFrame) -> pd.Series:
    return block[column].value_counts()


def _counted(
    function: Callable[[pd.DataFrame], pd.DataFrame], block: pd.DataFrame
) -> tuple[pd.DataFrame, Sums]:
    return function(block), {"rows": len(block)}


def _write(
    function: Callable[[pd.DataFrame], tuple[pd.DataFrame, Sums]],
    read: Callable,
    out: Path,
    numbered: tuple[int, tuple[Piece, ...]],
) -> Sums:
    index, block = numbered
    frame, sums = function(read(block))
    # Columns of distinct floats gain little from a dictionary or compression, which are dear.
    text = [column for column in frame if frame[column].dtype.kind not in "fi"]
    options = {"compression": None, "use_dictionary": text, "write_statistics": False}
    frame.to_parquet(part_path(out, index), index=False, **options)
    return sums
