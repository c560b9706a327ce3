"""Workbooks, Parquet files and data frames as sources, and the choice of a file's reader."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from fairness_core.data.table import Array
from fairness_core.errors import InputError
from fairness_core.sources.formats.delimited import open_text
from fairness_core.sources.formats.header import HEAD_ROWS, find_header
from fairness_core.sources.formats.source import READ_ROWS, Batch, Source, filled_rows, readable
from fairness_core.sources.listing import PARQUET, WORKBOOK
from fairness_core.sources.values.cells import is_true, spell
from fairness_core.spelling import fold, listing


def open_file(
    path: Path,
    name: str,
    wanted: Collection[str] = (),
    sheet: str | None = None,
    *,
    keep_blank: bool = False,
) -> Source:
    """Open a file of records. The `wanted` columns help to find its header and its sheet.

    Rows of empty cells are passed over. `keep_blank` keeps them in a file that has only the
    wanted columns, where such a row can be a person of whom nothing is known.
    """
    with readable(name):
        if path.stat().st_size == 0:
            raise InputError(f"{name} is empty. Export it again, or remove it.")
        if path.suffix.lower() in PARQUET:
            return _open_parquet(path, name)
        if path.suffix.lower() in WORKBOOK:
            return _open_workbook(path, name, wanted, sheet, keep_blank)
        return open_text(path, name, wanted, keep_blank)


def open_frame(frame: pd.DataFrame) -> Source:
    """A data frame, whose lines are its positions from 1."""

    def batches(positions: Sequence[int]) -> Iterator[Batch]:
        columns = {index: _from_series(frame.iloc[:, index]) for index in positions}
        return _slices(columns, np.arange(len(frame)) + 1, positions)

    return Source("the data frame", [str(name) for name in frame.columns], batches)


def _from_series(series: pd.Series) -> pa.Array:
    try:
        return _ordinary(pa.chunked_array(pa.array(series, from_pandas=True)).combine_chunks())
    except (pa.ArrowException, OverflowError):
        return _typed(series.astype(object).where(series.notna(), "").tolist())


def _ordinary(cells: pa.Array) -> pa.Array:
    """A column as numbers, times or plain text, which are the types that the parsers know."""
    kind, types = cells.type, pa.types
    if types.is_dictionary(kind):
        return _ordinary(cells.dictionary_decode())
    if types.is_float16(kind):
        return cells.cast(pa.float32())
    if types.is_null(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        return cells.cast(pa.string())
    if types.is_primitive(kind) or types.is_decimal(kind) or types.is_string(kind):
        return cells
    # Bytes, lists and pandas' periods, by way of what Python would print.
    return _spelled(cells.to_pandas().astype(object).where(is_true(cells.is_valid()), None))


def _spelled(values: Iterable[Any]) -> pa.Array:
    return pa.array([None if value is None else spell(value) for value in values], pa.string())


def _slices(
    columns: dict[int, pa.Array], lines: Array, positions: Sequence[int]
) -> Iterator[Batch]:
    for start in range(0, len(lines), READ_ROWS):
        stop = min(start + READ_ROWS, len(lines))
        cells = {index: columns[index][start:stop] for index in positions}
        yield Batch(cells, lines[start:stop], stop / len(lines))


def _open_parquet(path: Path, name: str) -> Source:
    stored = pq.read_schema(path).names
    # A partitioned folder keeps a column in its paths, such as state=TX/part-0.parquet.
    pairs = (part.split("=", 1) for part in path.parent.parts if "=" in part)
    partitions = {
        key: None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, value in pairs
        if key not in stored
    }
    header = [column for column in stored if not column.startswith("__index_level_")]
    header += partitions

    def batches(positions: Sequence[int]) -> Iterator[Batch]:
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            columns = [header[index] for index in positions if header[index] in stored]
            line = 0
            for batch in file.iter_batches(READ_ROWS, columns=columns, use_threads=False):
                for key, value in partitions.items():
                    batch = batch.append_column(
                        key, pa.repeat(pa.scalar(value, pa.string()), len(batch))
                    )
                cells = {index: _ordinary(batch[header[index]]) for index in positions}
                lines, line = np.arange(len(batch)) + line + 1, line + len(batch)
                yield Batch(cells, lines, line / file.metadata.num_rows)

    return Source(name, header, batches)


def _open_workbook(
    path: Path, name: str, wanted: Collection[str], sheet: str | None, keep_blank: bool
) -> Source:
    try:
        with CalamineWorkbook.from_path(path) as book:
            rows = _choose_sheet(book, name, wanted, sheet).to_python(skip_empty_area=False)
    except CalamineError:
        raise InputError(
            f"{name} cannot be opened as a workbook: it is damaged, has a password, or is of "
            "another format. Save it again as xlsx or CSV."
        ) from None
    head = _as_words(rows[:HEAD_ROWS]) or [[]]
    index, _ = find_header(head, wanted)
    body = rows[index + 1 :]
    typed = [_typed([row[column] for row in body]) for column in range(len(head[index]))]
    used = [
        (cell, column)
        for cell, column in zip(head[index], typed, strict=True)
        if cell or column.null_count < len(column)
    ]
    header, columns = [cell for cell, _ in used], [column for _, column in used]
    lines = np.arange(len(body)) + index + 2
    if columns and not (keep_blank and len(header) <= len(wanted)):
        filled = filled_rows(columns)
        columns, lines = [column.filter(filled) for column in columns], lines[filled]
    return Source(name, header, partial(_slices, dict(enumerate(columns)), lines))


def _choose_sheet(
    book: CalamineWorkbook, name: str, wanted: Collection[str], sheet: str | None
) -> Any:
    """The sheet asked for, else the one with the wanted columns, else the one with most cells."""
    if sheet is not None:
        for title in book.sheet_names:
            if fold(title) == fold(sheet):
                return book.get_sheet_by_name(title)
        raise InputError(f'{name} has no sheet "{sheet}". It has {listing(book.sheet_names)}.')
    shown = [meta.name for meta in book.sheets_metadata if meta.visible == SheetVisibleEnum.Visible]
    sheets = [book.get_sheet_by_name(title) for title in shown]
    matches = [find_header(_as_words(s.to_python(nrows=HEAD_ROWS)), wanted)[1][0] for s in sheets]
    best = [s for s, count in zip(sheets, matches, strict=True) if count == max(matches)]
    complete = [s.name for s in best if s.height > 1 and max(matches) >= max(len(wanted), 1)]
    if len(complete) > 1:
        raise InputError(
            f"{name} has these columns on several sheets: {listing(complete)}. Choose one with "
            "files.sheet (or --sheet), or save each as a file of its own."
        )
    return max(best, key=lambda s: s.height * s.width)


def _as_words(rows: list[list[Any]]) -> list[list[str]]:
    return [[spell(cell) for cell in row] for row in rows]


def _typed(cells: list[Any]) -> pa.Array:
    """A column of a sheet: of its cells' type if they have just one, else text."""
    values = [None if cell == "" else cell for cell in cells]
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) == 1 or kinds == {int, float}:
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(values)
    return _spelled(values)
