"""Each period's rows in blocks of a fixed size, hashed column by column."""

import hashlib
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fairness_core.data.columns import ROW
from fairness_core.data.table import BLOCK_ROWS, part_path
from fairness_core.sources.values.cells import raw_bytes

MAX_WAITING_BYTES = 400_000_000
"""Unsorted records fill every period's block at once. Past this, they wait on disk."""

Sink = Callable[[str, int, pa.Table], None]
"""Takes a period, the number of a block, and the block."""


def write_part(out: Path, period: str, index: int, block: pa.Table) -> None:
    (out / period).mkdir(exist_ok=True)
    text = [field.name for field in block.schema if field.type == pa.string()]
    pq.write_table(
        block, part_path(out / period, index), use_dictionary=text, write_statistics=False
    )


class Store:
    """Gathers rows by period. Blocks and hashes depend only on a period's rows and their order."""

    def __init__(self, sink: Sink, scratch: Path | None = None) -> None:
        self._sink, self._scratch = sink, scratch
        self._waiting: dict[str, list[pa.Table]] = defaultdict(list)
        self._waiting_bytes = 0
        self._spill: IO[bytes] | None = None
        self._spilled: dict[str, list[tuple[int, int]]] = defaultdict(list)
        self._added: dict[str, int] = defaultdict(int)
        self._stored: dict[str, int] = defaultdict(int)
        self._hashes: dict[str, dict[str, hashlib._Hash]] = defaultdict(
            lambda: defaultdict(hashlib.sha256)
        )

    def add(self, period: str, rows: pa.Table) -> None:
        self._waiting[period].append(rows)
        self._waiting_bytes += rows.nbytes
        self._added[period] += len(rows)
        while self._added[period] - self._stored[period] >= BLOCK_ROWS:
            self._emit(period)
        if self._waiting_bytes > MAX_WAITING_BYTES:
            self._move_to_disk()

    def finish(self) -> dict[str, dict[str, str]]:
        """Store what is left, and give the hash of each column of each period."""
        for period, added in self._added.items():
            if added > self._stored[period]:
                self._emit(period)
        return {
            period: {column: digest.hexdigest() for column, digest in digests.items()}
            for period, digests in self._hashes.items()
        }

    def close(self) -> None:
        if self._spill:
            self._spill.close()

    def _emit(self, period: str) -> None:
        waiting = self._waiting.pop(period, [])
        self._waiting_bytes -= sum(rows.nbytes for rows in waiting)
        rows = pa.concat_tables([*map(self._recall, self._spilled.pop(period, [])), *waiting])
        if len(rest := rows[BLOCK_ROWS:]):
            self._waiting[period].append(rest)
            self._waiting_bytes += rest.nbytes
        start, block = self._stored[period], rows[:BLOCK_ROWS].combine_chunks()
        block = block.add_column(0, ROW, pa.array(np.arange(start, start + len(block))))
        for name, column in zip(block.column_names, block.columns, strict=True):
            self._hashes[period][name].update(_content(column.chunk(0)))
        self._sink(period, start // BLOCK_ROWS, block)
        self._stored[period] += len(block)

    def _move_to_disk(self) -> None:
        self._spill = self._spill or TemporaryFile(dir=self._scratch)  # noqa: SIM115
        for period, waiting in self._waiting.items():
            data = pa.BufferOutputStream()
            with pa.ipc.new_stream(data, waiting[0].schema) as writer:
                writer.write_table(pa.concat_tables(waiting).combine_chunks())
            self._spilled[period].append(
                (self._spill.seek(0, 2), self._spill.write(data.getvalue()))
            )
        self._waiting.clear()
        self._waiting_bytes = 0

    def _recall(self, place: tuple[int, int]) -> pa.Table:
        assert self._spill
        self._spill.seek(place[0])
        return pa.ipc.open_stream(self._spill.read(place[1])).read_all()


def _content(column: pa.Array) -> bytes:
    """Bytes that are equal just when the values are. Stored text is null, never empty."""
    if column.type != pa.string():
        return column.to_numpy().tobytes()
    text = column.fill_null("")
    return pc.binary_length(text).to_numpy().tobytes() + raw_bytes(text)
