"""Each period's rows in blocks of a fixed size, hashed column by column."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import feather

from fairness_core.data.columns import ROW
from fairness_core.data.table import BLOCK_ROWS, part_path
from fairness_core.sources.values.cells import raw_bytes

MAX_WAITING_BYTES = 400_000_000
"""Unsorted records fill all periods' blocks at once, and past this wait on disk. A judgement."""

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
        self._sink, self._scratch = sink, TemporaryDirectory(dir=scratch, prefix=".waiting-")
        self._in_memory: dict[str, list[pa.Table]] = defaultdict(list)
        self._on_disk: dict[str, list[Path]] = defaultdict(list)
        self._bytes, self._added, self._stored = Counter[str](), Counter[str](), Counter[str]()
        self._hashes: dict[str, dict[str, hashlib._Hash]] = defaultdict(
            lambda: defaultdict(hashlib.sha256)
        )

    def add(self, period: str, rows: pa.Table) -> None:
        self._in_memory[period].append(rows)
        self._bytes[period] += rows.nbytes
        self._added[period] += len(rows)
        while self._added[period] - self._stored[period] >= BLOCK_ROWS:
            self._emit(period)
        if self._bytes.total() > MAX_WAITING_BYTES:
            self._move_to_disk()

    def finish(self) -> dict[str, dict[str, str]]:
        """Store what is left, and give the hash of each column of each period."""
        for period in self._added - self._stored:
            self._emit(period)
        return {
            period: {column: digest.hexdigest() for column, digest in digests.items()}
            for period, digests in self._hashes.items()
        }

    def close(self) -> None:
        self._scratch.cleanup()

    def _emit(self, period: str) -> None:
        paths = self._on_disk.pop(period, [])
        rows = pa.concat_tables([*map(feather.read_table, paths), *self._in_memory[period]])
        for path in paths:
            path.unlink()
        self._in_memory[period], self._bytes[period] = [rest := rows[BLOCK_ROWS:]], rest.nbytes
        start, block = self._stored[period], rows[:BLOCK_ROWS].combine_chunks()
        block = block.add_column(0, ROW, pa.array(np.arange(start, start + len(block))))
        for name, column in zip(block.column_names, block.columns, strict=True):
            self._hashes[period][name].update(_content(column.chunk(0)))
        self._sink(period, start // BLOCK_ROWS, block)
        self._stored[period] += len(block)

    def _move_to_disk(self) -> None:
        for period in self._bytes:
            self._on_disk[period].append(path := Path(self._scratch.name, uuid4().hex))
            rows = pa.concat_tables(self._in_memory.pop(period)).combine_chunks()
            feather.write_feather(rows, path, compression="uncompressed")
        self._bytes.clear()


def _content(column: pa.Array) -> bytes:
    """Bytes that are equal just when the values are. Stored text is null, never empty."""
    if column.type != pa.string():
        return column.to_numpy().tobytes()
    text = column.fill_null("")
    return pc.binary_length(text).to_numpy().tobytes() + raw_bytes(text)
