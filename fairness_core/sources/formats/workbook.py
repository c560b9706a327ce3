"""Workbooks: choosing the sheet, finding the table on it, and refusing formulas without results."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain, compress, islice
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

import numpy as np
from openpyxl import load_workbook
from openpyxl.utils import column_index_from_string
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from fairness_core.errors import InputError
from fairness_core.sources.formats.header import HEAD_ROWS, find_header
from fairness_core.sources.formats.source import Source, filled_rows, in_batches
from fairness_core.sources.values.cells import from_values, spell
from fairness_core.spelling import fold, listing

# A formula's column, row and saved result. Only a formula of type "str" can rightly have none.
_FORMULA = re.compile(
    rb'<c (?![^>]*t="(?:str|inlineStr)")[^>]*?r="([A-Z]+)(\d+)"[^>]*>\s*'
    rb"<f(?:[^>]*/>|[^>]*>[^<]*</f>)\s*(?:<v>([^<]*))?"
)


class _Sheet(NamedTuple):
    title: str
    head: list[list[str]]
    rows: Iterator[Sequence[Any]]
    """From the sheet's first row, and from its column number `left`, counted from 0."""
    left: int
    cells: int


def open_workbook(
    path: Path, name: str, wanted: Collection[str], title: str | None, keep_blank: bool
) -> Source:
    """The table on the sheet `title`, or on the sheet that has the `wanted` columns."""
    try:
        sheet = _choose_sheet(path, name, wanted, title)
    except CalamineError:
        raise InputError(
            f"{name} cannot be opened as a workbook: it is damaged, has a password, or is of "
            "another format. Save it again as xlsx or CSV."
        ) from None
    top, _ = find_header(sheet.head, wanted)
    # A column with nothing in its first rows is no part of the table, whatever lies far below.
    used = sorted({index for row in sheet.head[top:] for index, cell in enumerate(row) if cell})
    header, right = [sheet.head[top][index] for index in used], max(used, default=0) + 1
    body = {
        line: [row[index] if index < len(row) else None for index in used]
        for line, row in islice(enumerate(sheet.rows, 1), top + 1, None)
        if row and {*row[:right]} - {"", None}
    }
    last, needed = max(body, default=0), set(map(fold, wanted or header))
    for column, line in _uncalculated(path, sheet.title):
        if line in body and column - sheet.left in used:
            index = used.index(column - sheet.left)
            body[line][index] = None
            # The last row's formulas are mostly totals, which the audit does not need.
            if line < last and fold(header[index]) in needed:
                raise InputError(
                    f'{name}, row {line:,}: "{header[index]}" has formulas that were never '
                    "calculated. Open the workbook in Excel and save it, so that it holds results."
                )
    keep_blank = keep_blank and len(header) <= len(wanted)
    lines = np.arange(top + 2, last + 1) if keep_blank else np.array(list(body), dtype=np.int64)
    rows = (body.get(line, [None] * len(used)) for line in lines)
    columns = [from_values(cells) for cells in zip(*rows, strict=True)]
    if columns and not keep_blank:
        filled = filled_rows(list(compress(columns, header)) or columns)
        columns, lines = [column.filter(filled) for column in columns], lines[filled]
    return Source(name, header, partial(in_batches, columns.__getitem__, lines))


def _choose_sheet(path: Path, name: str, wanted: Collection[str], title: str | None) -> _Sheet:
    """The sheet asked for, else the one with the wanted columns, else the one with most cells."""
    with CalamineWorkbook.from_path(path) as book:
        if title is not None:
            if found := [each for each in book.sheet_names if fold(each) == fold(title)]:
                return _load(book, path, found[0])
            raise InputError(f'{name} has no sheet "{title}". It has {listing(book.sheet_names)}.')
        shown = [meta for meta in book.sheets_metadata if meta.visible == SheetVisibleEnum.Visible]
        sheets = [_load(book, path, meta.name) for meta in shown]
    matches = [find_header(sheet.head, wanted)[1][0] for sheet in sheets]
    best = [sheet for sheet, count in zip(sheets, matches, strict=True) if count == max(matches)]
    complete = [s.title for s in best if len(s.head) > 1 and max(matches) >= max(len(wanted), 1)]
    if len(complete) > 1:
        raise InputError(
            f"{name} has these columns on several sheets: {listing(complete)}. Choose one with "
            "files.sheet (or --sheet), or save each as a file of its own."
        )
    return max(best, key=lambda sheet: sheet.cells)


def _load(book: CalamineWorkbook, path: Path, title: str) -> _Sheet:
    rows: Iterator[Sequence[Any]]
    try:
        sheet = book.get_sheet_by_name(title)
        rows, cells = sheet.iter_rows(), sheet.height * sheet.width
        left = sheet.start[1] if sheet.start else 0
    except CalamineError as error:
        # Calamine holds the rectangle around all of a sheet's cells. A far cell makes it too big.
        if "Cell limit" not in str(error) or path.suffix.lower() not in (".xlsx", ".xlsm"):
            raise
        sparse = list(_sparse_rows(path, title))
        rows, left, cells = iter(sparse), 0, sum(map(len, sparse))
    head = list(islice(rows, HEAD_ROWS))
    width = max(map(len, head), default=0)
    words = [[*map(spell, row), *[""] * (width - len(row))] for row in head]
    return _Sheet(title, words or [[]], chain(head, rows), left, cells)


def _sparse_rows(path: Path, title: str) -> Iterator[Sequence[Any]]:
    with closing(load_workbook(path, read_only=True, data_only=True)) as book:
        sheet = book[title]
        sheet.reset_dimensions()
        yield from sheet.values


def _uncalculated(path: Path, title: str) -> list[tuple[int, int]]:
    """The column (from 0) and row (from 1) of each formula whose result was never worked out.

    Programs that write xlsx cannot calculate. They leave a result out, or put 0 for every one
    and ask Excel to calculate on opening. No library that reads the values tells this.
    """
    if path.suffix.lower() not in (".xlsx", ".xlsm") or not is_zipfile(path):
        return []
    with ZipFile(path) as parts:
        book = ElementTree.fromstring(parts.read("xl/workbook.xml"))
        links = ElementTree.fromstring(parts.read("xl/_rels/workbook.xml.rels"))
        sheet = next(each for each in book.iterfind(".//{*}sheet") if each.get("name") == title)
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
        cells = parts.read(target[1:] if target.startswith("/") else f"xl/{target}")
    pending = any(c.get("fullCalcOnLoad") in ("1", "true") for c in book.iterfind("{*}calcPr"))
    results: dict[int, dict[int, bytes]] = defaultdict(dict)
    for letters, row, result in _FORMULA.findall(cells) if b"</f>" in cells else []:
        results[column_index_from_string(letters.decode()) - 1][int(row)] = result
    zeroed = {column for column, rows in results.items() if pending and {*rows.values()} == {b"0"}}
    return [
        (column, row)
        for column, rows in results.items()
        for row, result in rows.items()
        if not result or column in zeroed
    ]
