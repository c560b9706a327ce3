"""Storing a period's rows in blocks, which are counted, hashed and profiled on the way."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairness_core.data import columns as c
from fairness_core.data.people import PERSON_COLUMNS, person_hashes, sample_people
from fairness_core.data.table import BLOCK_ROWS, Array, part_path, row_lottery
from fairness_core.sources.file_records import Anomaly, Counts, FileRecords
from fairness_core.sources.hashing import with_singleton_clusters
from fairness_core.sources.parts import LINES, Selection, read_part, taken, with_column, write_part
from fairness_core.sources.profiles import Profile
from fairness_core.sources.tally import count_block
from fairness_core.sources.used_columns import amount_columns
from fairness_core.sources.values.cells import raw_bytes
from fairness_core.spec import AuditSpec
from fairness_core.threads import streamed


class _Described(NamedTuple):
    """What was found in one block."""

    counts: Counts
    anomalies: list[Anomaly]
    people: list[pd.DataFrame]


class Blocks:
    """One period's blocks in the folder `out`, and what was found in storing them."""

    def __init__(
        self, spec: AuditSpec, files: Sequence[FileRecords], period: str, out: Path
    ) -> None:
        self._spec, self._files, self._period, self._out = spec, files, period, out
        self.counts, self.anomalies = Counts(), list[Anomaly]()
        self.people: list[pd.DataFrame] = []
        """A sample of the names and places, unless the rows have clusters."""
        self.hashes: dict[str, Any] = defaultdict(hashlib.sha256)

    def store(self, pieces: Iterable[Selection]) -> None:
        """Store all the period's rows, which come in pieces of any size."""
        with closing(streamed(self._dealt, enumerate(_in_blocks(pieces)))) as blocks:
            pairs = pairwise(chain([None], map(self._hashed, blocks)))
            for found in streamed(self._write, enumerate(pairs)):
                self.counts = Counts.together([self.counts, found.counts])
                self.anomalies += found.anomalies
                self.people += found.people

    def cluster_by_person(self) -> None:
        """Add to the stored blocks a cluster for each name and place."""

        def add(index: int) -> Array:
            block = read_part(part_path(self._out, index))
            people = person_hashes(_people(block))
            hashes = with_singleton_clusters(people, block[c.ROW].to_numpy(), self._period)
            write_part(self._out, index, block.append_column(c.CLUSTER, [hashes]))
            return hashes

        for hashes in streamed(add, range(-(-self.counts.stored // BLOCK_ROWS))):
            self.hashes[c.CLUSTER].update(hashes)

    def _dealt(self, numbered: tuple[int, list[Selection]]) -> pa.Table:
        """A block's rows, numbered and shuffled."""
        index, pieces = numbered
        table, positions = Selection.joined(pieces)
        rows = np.arange(len(positions)) + index * BLOCK_ROWS
        # Sorting brought equal rows together, and folds are dealt out to neighbours.
        positions = positions[np.argsort(row_lottery(rows, -2))]
        kept = [name for name in table.column_names if name != c.ID_HASH]
        block = taken(table.select(kept), positions).add_column(0, c.ROW, [rows])
        if c.CLUSTER not in kept:
            return block
        clusters = with_singleton_clusters(block[c.CLUSTER].to_numpy(), rows, self._period)
        return with_column(block, c.CLUSTER, clusters)

    def _hashed(self, block: pa.Table) -> pa.Table:
        """The next block, once its columns are added to the hashes."""
        for name in block.column_names:
            if name != c.ORIGIN and not name.startswith(c.LISTED):
                self.hashes[name].update(_content(block[name]))
        return block

    def _write(self, numbered: tuple[int, tuple[pa.Table | None, pa.Table]]) -> _Described:
        """Store and describe a block, which comes with the one before it."""
        index, (previous, block) = numbered
        write_part(self._out, index, block.drop_columns(c.ORIGIN))
        amounts = amount_columns(self._spec, self._files[0].kinds)
        anomalies = [each for name in amounts for each in self._anomalies(name, block, previous)]
        people = []
        if self._spec.columns.has_names and c.CLUSTER not in block.column_names:
            stored = sum(file.periods[self._period].stored for file in self._files)
            people.append(sample_people(_people(block), stored))
        return _Described(count_block(self._spec, block), anomalies, people)

    def _anomalies(
        self, column: str, block: pa.Table, previous: pa.Table | None
    ) -> Iterator[Anomaly]:
        """A column's anomalies in a block. A short block is profiled with rows of the last."""
        values = sample = block[column].to_numpy()
        if previous is not None and len(previous) > len(block):
            sample = np.r_[values, previous[column].to_numpy()[len(block) :]]
        profile = Profile.of_numbers(sample)
        for kind, odd in profile.anomalies().items():
            if len(odd) and (rows := np.isin(values, odd)).any():
                number, line = divmod(int(block[c.ORIGIN].to_numpy()[rows].min()), LINES)
                distance = float(np.abs(values[rows] - profile.median).sum())
                first, usual = (self._files[number].name, line), profile.median
                yield Anomaly(column, kind, int(rows.sum()), first, distance, usual)


def _in_blocks(pieces: Iterable[Selection]) -> Iterator[list[Selection]]:
    """The same rows in full blocks, and then the rest."""
    block, room = list[Selection](), BLOCK_ROWS
    for piece in pieces:
        while len(piece.positions) >= room:
            yield [*block, piece.only(np.s_[:room])]
            piece, block, room = piece.only(np.s_[room:]), [], BLOCK_ROWS
        if len(piece.positions):
            block, room = [*block, piece], room - len(piece.positions)
    if block:
        yield block


def _people(block: pa.Table) -> pd.DataFrame:
    people = block.select([name for name in PERSON_COLUMNS if name in block.column_names])
    return people.to_pandas(use_threads=False)


def _content(column: pa.ChunkedArray) -> Any:
    """Bytes that are equal just when the values are. Stored text is null, never empty."""
    if column.type != pa.string():
        return column.to_numpy()
    text = column.fill_null("").combine_chunks()
    return pc.binary_length(text).to_numpy().tobytes() + raw_bytes(text)
