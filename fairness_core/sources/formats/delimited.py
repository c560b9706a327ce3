"""Delimited text. Arrow parses regular stretches, and Python's csv module the irregular ones."""

import csv
import io
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from fairness_core.data.table import Array
from fairness_core.errors import InputError
from fairness_core.sources.formats.header import HEAD_ROWS, find_header
from fairness_core.sources.formats.source import Batch, Source, filled_rows
from fairness_core.sources.listing import COMPRESSED
from fairness_core.spelling import encoding_of

CHUNK_CHARACTERS = 8_000_000  # A judgement: about one batch of rows with 20 features.
MAX_CELL = csv.field_size_limit()
_HEAD_CHARACTERS = 1_000_000  # A judgement: several rows even of the widest file allowed.
_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"


def open_text(path: Path, name: str, wanted: Collection[str], keep_blank: bool) -> Source:
    """Find the separator and the header of a text file."""
    with _bytes(path) as (stream, _):
        # ASCII is the same in all the encodings, and the first accent may come late.
        pieces = iter(partial(stream.read, 1 << 16), b"")
        encoding = encoding_of(next((p for p in pieces if not p.isascii() or b"\0" in p), b""))
    with _bytes(path) as (stream, _):
        head = io.StringIO(io.TextIOWrapper(stream, encoding).read(_HEAD_CHARACTERS))
    lines = list(islice(head, HEAD_ROWS))
    candidates = []
    for separator in _SEPARATORS:
        rows, ends = _head_rows(lines, separator)
        index, fit = find_header(rows, wanted)
        candidates.append((fit, len(rows[index]), separator, rows[index], ends[index]))
    _, _, separator, header, skip = max(candidates, key=lambda candidate: candidate[:2])
    if len(header) == 1:
        separator = _NO_SEPARATOR
    keep_blank = keep_blank and len(header) <= len(wanted)
    reader = _Reader(path, name, encoding, separator, header, skip, keep_blank)
    return Source(name, header, reader.batches, separator)


def _head_rows(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the line on which each ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = [], []
    with suppress(csv.Error):
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    return rows or [[]], ends or [0]


@contextmanager
def _bytes(path: Path) -> Iterator[tuple[pa.NativeFile, pa.NativeFile]]:
    """The file's content, and the file itself, whose position tells the progress."""
    with pa.OSFile(str(path)) as raw:
        yield pa.input_stream(raw, compression=COMPRESSED.get(path.suffix.lower())), raw


@dataclass(frozen=True)
class _Reader:
    path: Path
    name: str
    encoding: str
    separator: str
    header: list[str]
    skip: int
    keep_blank: bool

    def batches(self, _: Sequence[int]) -> Iterator[Batch]:
        with _bytes(self.path) as (stream, raw):
            text = io.TextIOWrapper(stream, self.encoding)
            line = sum(1 for _ in islice(text, self.skip))
            while chunk := text.read(CHUNK_CHARACTERS):
                chunk += text.readline()
                chunk += "" if chunk.endswith("\n") else "\n"
                done = raw.tell() / raw.size()
                batch, line = self._regular(chunk, line, done) or self._irregular(
                    chunk, text, line, done
                )
                yield batch

    def _regular(self, chunk: str, line: int, done: float) -> tuple[Batch, int] | None:
        """The chunk's rows if each is one line, as wide as the header; and the last line read."""
        names = [str(index) for index in range(len(self.header))]
        if '"' in chunk and f'{self.separator} "' in chunk:
            return None
        # The added empty line is a row of its own only if no quote is still open.
        data = (chunk + "\n").encode()
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(data),
                arrow_csv.ReadOptions(column_names=names, block_size=len(data), use_threads=False),
                arrow_csv.ParseOptions(
                    delimiter=self.separator, newlines_in_values=True, ignore_empty_lines=False
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        count = chunk.count("\n")
        columns = [column.combine_chunks()[:count] for column in table.columns]
        longest = max(pc.max(pc.binary_length(column)).as_py() or 0 for column in columns)
        if len(table) != count + 1 or longest > MAX_CELL:
            return None
        if self.keep_blank and not filled_rows(columns).all():
            return None  # Arrow cannot tell an empty line from a row of empty cells.
        return self._batch(columns, np.arange(count) + line + 1, done), line + count

    def _irregular(self, chunk: str, rest: TextIO, line: int, done: float) -> tuple[Batch, int]:
        """The same for any chunk. A quoted cell may run on into the `rest` of the file."""
        last, width = line + chunk.count("\n"), len(self.header)
        spaced = f'{self.separator} "' in chunk
        rows, starts = [], []
        for start, line, row in self._rows(chain(io.StringIO(chunk), rest), line, spaced):  # noqa: B020
            if row:
                rows.append(row)
                starts.append(start)
            if line >= last:
                break
        lines, lengths = np.array(starts, dtype=np.int64), np.array([len(row) for row in rows])
        # An empty cell too many is a stray separator, unless rows of this file can end that way.
        ends_empty = any(len(row) == width and not row[-1] for row in rows)
        too_long = [
            len(row) > width and (ends_empty or any(map(str.strip, row[width:]))) for row in rows
        ]
        named = max(index for index, cell in enumerate(self.header, 1) if cell.strip())
        padded = (row if len(row) == width else (row + [""] * width)[:width] for row in rows)
        texts = [pa.array(cells, pa.string()) for cells in zip(*padded, strict=True)]
        if not texts:
            return Batch({}, lines, done), line
        columns = [pc.if_else(pc.equal(text, ""), None, text) for text in texts]
        return self._batch(columns, lines, done, lines[too_long], lines[lengths < named]), line

    def _rows(
        self, lines: Iterable[str], line: int, spaced: bool
    ) -> Iterator[tuple[int, int, list[str]]]:
        """Each row with its first and last line."""
        parse = partial(csv.reader, delimiter=self.separator, skipinitialspace=spaced)
        taken: list[str] = []

        def take(text: str) -> str:
            taken.append(text)
            return text

        try:
            for row in parse(map(take, lines)):
                if len(taken) > 1:
                    # A stray quote swallows rows without a word, unless the parser is strict.
                    next(parse(taken, strict=True))
                yield line + 1, line + len(taken), row
                line += len(taken)
                taken.clear()
        except csv.Error:
            raise InputError(
                f"{self.name}, line {line + 1:,}: a quote is never closed, or a cell is longer "
                f"than the limit of {MAX_CELL:,} characters. Mend that line."
            ) from None

    def _batch(self, columns: list[pa.Array], lines: Array, done: float, *ragged: Array) -> Batch:
        if not self.keep_blank and not (filled := filled_rows(columns)).all():
            columns, lines = [column.filter(filled) for column in columns], lines[filled]
        return Batch(
            dict(enumerate(columns)), lines, done, *(np.intersect1d(r, lines) for r in ragged)
        )
