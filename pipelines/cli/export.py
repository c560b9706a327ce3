"""Writing rows out again, so that text which looks like a formula stays text."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fairness_core.errors import InputError
from fairness_core.sources.listing import COMPRESSED, PARQUET
from fairness_core.sources.values.cells import as_written, raw_bytes

SHEET_ROWS = 1_048_575  # Excel's limit, less the header.
_SHEET_CELL = 32_767  # Excel's limit on the characters in a cell.
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_SIGNED_NUMBER = r"^\s*[-+]+[$€£]?[\d.,' ]*([eE][-+]?\d+)? ?[%$€£]?\s*$"
# Leading zeros and long runs of digits mark codes, which a sheet's numbers would damage.
_SHEET_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,10})(\.[0-9]+)?")

Batches = Iterable[pa.RecordBatch]


def check_destination(path: Path, inputs: Iterable[Path], rows: int = 0) -> None:
    """Refuse a file that cannot be written, before any work is done for it."""
    if path.exists() and any(map(path.samefile, inputs)):
        raise InputError(f"{path} is the input, which is never overwritten. Name another file.")
    if _format(path) not in (".csv", ".tsv", ".xlsx", *PARQUET):
        raise InputError(f"{path}: the output must end in .csv, .csv.gz, .tsv, .parquet or .xlsx.")
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{path} cannot be written. Name a file in a folder that exists.")
    if _format(path) == ".xlsx" and rows > SHEET_ROWS:
        raise InputError(f"{path}: a sheet holds {SHEET_ROWS:,} rows. Write .csv or .parquet.")


def write_file(batches: Batches, path: Path) -> None:
    """Write the format that `path` names. The file appears whole or not at all."""
    with TemporaryDirectory(dir=path.parent, prefix=".draft-") as folder:
        draft = Path(folder) / path.name
        if _format(path) in PARQUET:
            _write_parquet(iter(batches), draft)
        elif _format(path) == ".xlsx":
            _write_workbook(batches, draft)
        else:
            with pa.output_stream(draft, compression=COMPRESSED.get(path.suffix.lower())) as stream:
                write_csv(batches, stream, "\t" if _format(path) == ".tsv" else ",")
        draft.replace(path)


def write_csv(batches: Batches, stream: BinaryIO, separator: str = ",") -> None:
    """UTF-8 text, with an apostrophe before whatever a spreadsheet would run as a formula."""
    for index, batch in enumerate(batches):
        header = [[pa.array([name]) for name in batch.schema.names]] if index == 0 else []
        for columns in [*header, batch.columns]:
            cells = [_csv_cells(column, separator) for column in columns]
            lines = pc.binary_join_element_wise(*cells, separator)
            stream.write(raw_bytes(pc.binary_join_element_wise(lines, "", "\n")))


def _csv_cells(column: pa.Array, separator: str) -> pa.Array:
    text = as_written(column).fill_null("")
    if pa.types.is_floating(column.type):
        return text
    formula = pc.match_substring_regex(text, _FORMULA)
    if pc.any(formula).as_py():
        formula = pc.and_not(formula, pc.match_substring_regex(text, _SIGNED_NUMBER))
        text = pc.if_else(formula, pc.binary_join_element_wise("'", text, ""), text)
    # A spreadsheet set to another language splits at semicolons and tabs too.
    special = pc.match_substring_regex(text, f'["\r\n\t;{separator}]')
    if not pc.any(special).as_py():
        return text
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(special, quoted, text)


def _write_parquet(batches: Iterator[pa.RecordBatch], path: Path) -> None:
    first = next(batches)
    # Measured: statistics, and dictionaries of floats that all differ, are two fifths of the time.
    repeating = [each.name for each in first.schema if not pa.types.is_floating(each.type)]
    options = {"use_dictionary": repeating, "write_statistics": False}
    with pq.ParquetWriter(path, first.schema, **options) as writer:
        for batch in chain([first], batches):
            if batch.schema != first.schema:
                raise InputError("The files differ in their columns' types. Write .csv instead.")
            writer.write_batch(batch)


def _write_workbook(batches: Batches, path: Path) -> None:
    from xlsxwriter import Workbook

    options = {"constant_memory": True, "tmpdir": path.parent, "remove_timezone": True}
    with Workbook(path, options | {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet, line = book.add_worksheet(), 0
        for batch in batches:
            rows = zip(*map(_sheet_cells, batch.columns), strict=True)
            for row in chain([] if line else [batch.schema.names], rows):
                for index, cell in enumerate(row):
                    # `write` would take "=1" and "{=1}" for formulas, and an address for a link.
                    write = sheet.write_string if isinstance(cell, str) else sheet.write
                    write(line, index, cell)
                line += 1


def _sheet_cells(column: pa.Array) -> list[Any]:
    kind = column.type
    if pa.types.is_boolean(kind) or pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        return column.to_pylist()
    text = as_written(column)
    if (pc.max(pc.utf8_length(text)).as_py() or 0) > _SHEET_CELL:
        raise InputError(
            f"A sheet's cell holds {_SHEET_CELL:,} characters. Write .csv or .parquet."
        )
    if pa.types.is_floating(kind):
        return pc.if_else(pc.is_finite(column), column, None).to_pylist()
    return [
        float(cell) if cell and _SHEET_NUMBER.fullmatch(cell) else cell for cell in text.to_pylist()
    ]


def _format(path: Path) -> str:
    suffix, inner = path.suffix.lower(), Path(path.stem).suffix.lower()
    return inner if suffix in COMPRESSED and inner in (".csv", ".tsv") else suffix
