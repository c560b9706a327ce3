"""Gathering each period's rows into blocks of a fixed size, and writing them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import feather

from fairness_core.data.table import BLOCK_ROWS, part_path

MAX_WAITING_BYTES = 400_000_000
"""Unsorted records fill all periods' blocks at once, and past this wait on disk. A judgement."""
_CELL_BYTES = 10  # A float takes 8, and a short word with its offset about 12.
_WRITERS = min(pa.cpu_count(), 4)  # A judgement: each holds a block, and more wait for the disk.

Sink = Callable[[str, int, pa.Table], None]
"""Takes a period, the number of a block, and the block."""


def write_part(folder: Path, index: int, block: pa.Table) -> None:
    folder.mkdir(exist_ok=True)
    text = [field.name for field in block.schema if field.type == pa.string()]
    # Measured: LZ4 makes a block as small as Snappy does, and is read in half the time.
    path = part_path(folder, index)
    pq.write_table(block, path, compression="lz4", use_dictionary=text, write_statistics=False)


class Store:
    """Blocks go to the sink on other threads, but those of one period go one by one, in order."""

    def __init__(self, sink: Sink, scratch: Path) -> None:
        self._sink, self._scratch = sink, TemporaryDirectory(dir=scratch, prefix=".waiting-")
        self._in_memory: dict[str, list[pa.Table]] = defaultdict(list)
        self._on_disk: dict[str, list[Path]] = defaultdict(list)
        self._added, self._bytes = Counter[str](), 0
        self._threads = ThreadPoolExecutor(_WRITERS)
        self._writing: Iterable[None] = []

    def add(self, period: str, rows: pa.Table) -> None:
        # A slice keeps its whole batch in memory, so rows count until all have moved to disk.
        self._bytes += len(rows) * rows.num_columns * _CELL_BYTES
        while len(rows):
            room = BLOCK_ROWS - self._added[period] % BLOCK_ROWS
            self._in_memory[period].append(rows[:room])
            self._added[period] += min(room, len(rows))
            if len(rows) >= room:
                self._start_writing([period])
            rows = rows[room:]
        if self._bytes > MAX_WAITING_BYTES:
            self._move_to_disk()

    def finish(self) -> None:
        self._start_writing([period for period, rows in self._added.items() if rows % BLOCK_ROWS])
        list(self._writing)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self._scratch.cleanup()

    def _start_writing(self, periods: list[str]) -> None:
        list(self._writing)  # Waits for the last blocks, and raises their errors.
        blocks = [
            (name, self._added[name], self._on_disk.pop(name, []), self._in_memory.pop(name, []))
            for name in periods
        ]
        self._writing = self._threads.map(lambda block: self._write(*block), blocks)

    def _write(self, period: str, stop: int, paths: list[Path], tables: list[pa.Table]) -> None:
        block = pa.concat_tables([*map(feather.read_table, paths), *tables]).combine_chunks()
        for path in paths:
            path.unlink()
        self._sink(period, (stop - 1) // BLOCK_ROWS, block)

    def _move_to_disk(self) -> None:
        for period, tables in self._in_memory.items():
            self._on_disk[period].append(path := Path(self._scratch.name, uuid4().hex))
            feather.write_feather(pa.concat_tables(tables).combine_chunks(), path, "uncompressed")
        self._in_memory, self._bytes = defaultdict(list), 0
