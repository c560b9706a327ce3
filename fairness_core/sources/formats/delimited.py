"""Delimited text. Arrow parses it, and Python's csv module the stretches whose rows are uneven."""

import csv
import io
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, dropwhile, islice, tee
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from fairness_core.errors import InputError
from fairness_core.sources.formats.header import HEAD_ROWS, find_header, hmda_header
from fairness_core.sources.formats.source import Batch, Source, filled_rows
from fairness_core.sources.listing import COMPRESSED
from fairness_core.spelling import encoding_of, fold

CHUNK_CHARACTERS = 12_000_000  # A judgement: about one batch of rows with 20 features.
_PIECES = 8  # Measured: pieces of a chunk that stay in the processor's cache parse a third sooner.
MAX_CELL = csv.field_size_limit()
_HEAD_CHARACTERS = 1_000_000  # A judgement: several rows even of the widest file allowed.
_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"


def open_text(path: Path, name: str, wanted: Collection[str], keep_blank: bool) -> Source:
    """A text file, split at whichever separator best brings out the `wanted` columns."""
    compression = COMPRESSED.get(path.suffix.lower())
    with pa.input_stream(path, compression) as stream:
        # The first accent may come late. The piece after it holds the rest of its bytes.
        raw = iter(partial(stream.read, 1 << 16), b"")
        telling = dropwhile(lambda piece: piece.isascii() and b"\0" not in piece, raw)
        encoding = encoding_of(b"".join(islice(telling, 2)))
    with io.TextIOWrapper(pa.input_stream(path, compression), encoding) as text:
        lines = list(islice(io.StringIO(text.read(_HEAD_CHARACTERS)), HEAD_ROWS))
    candidates = (_header_with(separator, lines, wanted) for separator in _SEPARATORS)
    _, separator, header, skip = max(candidates, key=lambda candidate: candidate[0])
    lone = len(header) == 1 and fold(header[0]) not in map(fold, wanted)
    if layout := hmda_header(lines):
        separator, (header, skip) = "|", layout
    elif lone and "  " in header[0].strip():
        raise InputError(f"{name} seems to have columns of fixed width. Export it as CSV.")
    separator = separator if len(header) > 1 else _NO_SEPARATOR
    parser = _Parser(name, separator, header, keep_blank and len(header) <= len(wanted))

    def pieces(only: Sequence[int]) -> Iterator[Batch]:
        with pa.OSFile(str(path)) as file:
            text = io.TextIOWrapper(pa.input_stream(file, compression), encoding)
            line = len(list(islice(text, skip)))
            while chunk := text.read(CHUNK_CHARACTERS // _PIECES + 1):
                chunk = (chunk + text.readline()).removesuffix("\n") + "\n"
                done = file.tell() / file.size()
                even = parser.even(chunk, line, done, only) if only else None
                even = even or parser.even(chunk, line, done)
                batch, line = even or parser.uneven(chunk, text, line, done)
                yield batch

    def batches(positions: Sequence[int]) -> Iterator[Batch]:
        # A reader that skips rows tells a total by all of its cells. One that keeps them needs few.
        only = positions if keep_blank and len(positions) < len(header) else ()
        parts = (batch for batch in pieces(only) if len(batch.lines))
        while some := list(islice(parts, _PIECES)):
            yield Batch.joined(some)

    return Source(name, header, batches, separator)


def _header_with(
    separator: str, lines: list[str], wanted: Collection[str]
) -> tuple[tuple[int, ...], str, list[str], int]:
    """How well a separator fits, then itself, the header that it gives, and that header's line."""
    reader, rows = csv.reader(lines, delimiter=separator, skipinitialspace=True), {}
    with suppress(csv.Error):
        for row in reader:
            rows[reader.line_num] = row
    index, fit = find_header(list(rows.values()), wanted)
    line, header = list(rows.items())[index] if rows else (0, [])
    return (*fit, len(header)), separator, header, line


def _has_long_line(data: bytes) -> bool:
    """Whether any of these whole lines may hold a cell that is longer than the limit."""
    end = 0
    while end < len(data) - 1:
        if (end := data.rfind(b"\n", end + 1, end + 1 + MAX_CELL)) < 0:
            return True
    return False


@dataclass(frozen=True)
class _Parser:
    """Turns a chunk of whole lines, which follows line `line`, into a batch and its last line."""

    name: str
    separator: str
    header: list[str]
    keep_blank: bool

    def even(
        self, chunk: str, line: int, done: float, only: Sequence[int] = ()
    ) -> tuple[Batch, int] | None:
        """The quick way, if each row is one line and as wide as the header.

        It is quicker still with `only` some columns, if every row has something in those.
        """
        # The added empty line is a row of its own only if no quote is still open.
        data, names = (chunk + "\n").encode(), list(map(str, range(len(self.header))))
        codes = np.frombuffer(data, np.uint8)
        # Arrow takes a quote after a space for text. Each test is quicker by far than the next.
        quoted = b'"' in data and ((codes[:-1] == ord(" ")) & (codes[1:] == ord('"'))).any()
        if (quoted and self._spaced in chunk) or _has_long_line(data):
            return None
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(data),
                arrow_csv.ReadOptions(column_names=names, block_size=len(data), use_threads=False),
                arrow_csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    include_columns=[names[index] for index in only],
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = table.to_batches()[0][:-1].columns
        count = int(np.count_nonzero(codes == ord("\n"))) - 1
        # Arrow cannot tell an empty line, which is no person, from a row of empty cells.
        unsure = self.keep_blank or bool(only)
        if len(columns[0]) != count or (unsure and not filled_rows(columns).all()):
            return None
        cells = dict(zip(only or range(len(names)), columns, strict=True))
        batch = Batch(cells, np.arange(count) + line + 1, done)
        return batch.without_blanks(), line + count

    def uneven(self, chunk: str, rest: Iterable[str], line: int, done: float) -> tuple[Batch, int]:
        """The way for any chunk. A quoted cell may run on into the `rest` of the file."""
        last, width, rows = line + chunk.count("\n"), len(self.header), {}
        spaced = self._spaced in chunk
        parse = partial(csv.reader, delimiter=self.separator, skipinitialspace=spaced)
        ahead, behind = tee(chain(io.StringIO(chunk), rest))
        reader, first = parse(ahead), line
        try:
            while line < last:
                row, taken = next(reader), list(islice(behind, first + reader.line_num - line))
                if len(taken) > 1:
                    # A stray quote swallows rows without a word, unless the parser is strict.
                    next(parse(taken, strict=True))
                # A line of spaces is as empty as any, unless the file has one column.
                if row and (width == 1 or row[1:] or row[0].strip()):
                    rows[line + 1] = row
                line += len(taken)
        except csv.Error:
            raise InputError(
                f"{self.name}, line {line + 1:,}: a quote is never closed, or a cell is longer "
                f"than the limit of {MAX_CELL:,} characters. Mend that line."
            ) from None
        # An empty cell too many is a stray separator, unless rows of this file can end that way.
        ends_empty = any(len(row) == width and not row[-1] for row in rows.values())
        extra = {start: row[width:] for start, row in rows.items() if len(row) > width}
        named = max(index for index, cell in enumerate(self.header, 1) if cell.strip())
        padded = zip(*((row + [""] * width)[:width] for row in rows.values()), strict=True)
        columns = (pa.array([cell or None for cell in cells], pa.string()) for cells in padded)
        batch = Batch(
            dict(enumerate(columns)),
            np.array(list(rows), dtype=np.int64),
            done,
            np.array([start for start in extra if ends_empty or "".join(extra[start]).strip()]),
            np.array([start for start, row in rows.items() if len(row) < named]),
        )
        return batch if self.keep_blank or not rows else batch.without_blanks(), line

    @property
    def _spaced(self) -> str:
        return f'{self.separator} "'
