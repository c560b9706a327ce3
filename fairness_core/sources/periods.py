"""One period's table, from the rows that each file has in it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fairness_core.data import columns as c
from fairness_core.data.people import PERSON_COLUMNS, check_repetition, person_hashes
from fairness_core.data.table import BLOCK_ROWS, Array, Table, row_lottery
from fairness_core.sources.conventions import RARE, rare_words
from fairness_core.sources.file_records import EVERY, Anomaly, Counts, FileRecords
from fairness_core.sources.hashing import SeenIds, in_order, with_singleton_clusters
from fairness_core.sources.merging import describe_period
from fairness_core.sources.profiles import Profile
from fairness_core.sources.summary import SET_ASIDE_FILE, PeriodRecords
from fairness_core.sources.tally import SET_ASIDE, count_block, write_part
from fairness_core.sources.used_columns import amount_columns
from fairness_core.sources.values.cells import among, raw_bytes
from fairness_core.spec import AuditSpec

_LINES = 2**40  # An origin is the number of a file times this, plus a line.


def assemble_period(
    spec: AuditSpec, period: str, files: Iterable[tuple[FileRecords, Path]], out: Path
) -> PeriodRecords:
    """Store the period's blocks in `out`, with one row for each id.

    `files` are what `read_file` gave, each with its folder, in the order of their names. The
    blocks depend only on the rows: not on their order, nor on how the files divide them.
    """
    out.mkdir(parents=True, exist_ok=True)
    its = [(file, folder / period) for file, folder in files if period in file.periods]
    records = [file for file, _ in its]
    blocks, seen, repeats = _Blocks(spec, records, period, out), SeenIds(), [np.empty(0, np.int64)]
    for rows in in_order(spec, _parts(its, rare_words(spec, records)), out):
        if spec.columns.id:
            repeated = seen.repeats(rows[c.ID_HASH].to_numpy())
            repeats.append(rows[c.ORIGIN].to_numpy()[repeated])
            rows = rows.drop_columns(c.ID_HASH).filter(~repeated)
        blocks.add(rows, BLOCK_ROWS)
    blocks.add(None, 1)
    if repetition := check_repetition(Table.open(out)):
        blocks.cluster_by_person()
    numbers, lines = np.divmod(np.sort(np.concatenate(repeats)), _LINES)
    reason = f'a duplicate of another row\'s "{spec.columns.id}" in the period'
    if len(lines):
        names = pa.array(file.name for file in records).take(numbers)
        rest = (pa.repeat(text, len(lines)) for text in (period, reason))
        pq.write_table(pa.table([names, lines, *rest], schema=SET_ASIDE), out / SET_ASIDE_FILE)
    before, counts = Counts.together(f.periods[period] for f in records), blocks.counts
    for key in EVERY, *before.questions:  # A question sets aside the rows that it lost.
        old, new = before.of(key), counts.of(key)
        new.reasons, new.remarks, new.first_seen = old.reasons, old.remarks, old.first_seen
        new.ungrouped, new.ungrouped_total = old.ungrouped, old.ungrouped_total
        if lost := old.audited - new.audited:
            new.reasons[reason] = lost
            new.first_seen[reason] = f"{records[numbers[0]].name}, line {lines[0]}"
    described = describe_period(spec, records, counts, blocks.anomalies)
    for each in described, *described.questions.values():
        each.checks.extend(repetition)
    hashes = {column: digest.hexdigest() for column, digest in blocks.hashes.items()}
    return described.model_copy(update={"hashes": hashes})


def _parts(files: Sequence[tuple[FileRecords, Path]], rare: set[str]) -> Iterator[pa.Table]:
    for number, (_, folder) in enumerate(files):
        for part in sorted(folder.glob("part-*")):
            rows = pq.ParquetFile(part).read()
            if rare:
                words = rows[c.REPORTED_GROUP].combine_chunks()
                rows = _with(rows, c.REPORTED_GROUP, pc.if_else(among(words, rare), RARE, words))
            yield _with(rows, c.ORIGIN, rows[c.ORIGIN].to_numpy() + number * _LINES)


class _Blocks:
    """Stores a period's blocks, and counts, hashes and profiles them on the way."""

    def __init__(
        self, spec: AuditSpec, files: Sequence[FileRecords], period: str, out: Path
    ) -> None:
        self._spec, self._files, self._period, self._out = spec, files, period, out
        self._waiting: list[pa.Table] = []
        self._earlier: dict[str, Array] = defaultdict(lambda: np.empty(0))
        self.counts, self.anomalies = Counts(), list[Anomaly]()
        self.hashes: dict[str, Any] = defaultdict(hashlib.sha256)

    def add(self, rows: pa.Table | None, least: int) -> None:
        """Store blocks for as long as `least` rows are waiting."""
        self._waiting += [] if rows is None else [rows]
        while sum(map(len, self._waiting)) >= least:
            waiting = pa.concat_tables(self._waiting)
            self._write(self.counts.stored // BLOCK_ROWS, waiting[:BLOCK_ROWS])
            self._waiting = [waiting[BLOCK_ROWS:]]

    def _write(self, index: int, block: pa.Table) -> None:
        # Sorting brought equal rows together, and folds are dealt out to neighbours.
        rows = np.arange(len(block)) + self.counts.stored
        block = block.take(np.argsort(row_lottery(rows, -2))).add_column(0, c.ROW, [rows])
        if c.CLUSTER in block.column_names:
            clusters = with_singleton_clusters(block[c.CLUSTER].to_numpy(), rows, self._period)
            block = _with(block, c.CLUSTER, clusters)
        self.counts = Counts.together([self.counts, count_block(self._spec, block)])
        for column in amount_columns(self._spec, self._files[0].kinds):
            self.anomalies += self._anomalies(column, block)
        block = block.drop_columns(c.ORIGIN)
        for name in (name for name in block.column_names if not name.startswith(c.LISTED)):
            self.hashes[name].update(_content(block[name].combine_chunks()))
        write_part(self._out, index, block)

    def _anomalies(self, column: str, block: pa.Table) -> Iterator[Anomaly]:
        """A column's anomalies in a block. A short block is profiled with rows of the last."""
        values, origins = block[column].to_numpy(), block[c.ORIGIN].to_numpy()
        sample = np.r_[values, self._earlier[column][len(values) :]]
        self._earlier[column], profile = sample, Profile.of_numbers(sample)
        for kind, odd in profile.anomalies().items():
            if (rows := np.isin(values, odd)).any():
                number, line = divmod(int(origins[rows].min()), _LINES)
                distance = float(np.abs(values[rows] - profile.median).sum())
                first, usual = (self._files[number].name, line), profile.median
                yield Anomaly(column, kind, int(rows.sum()), first, distance, usual)

    def cluster_by_person(self) -> None:
        """Add to the stored blocks a cluster for each name and place."""
        for index, part in enumerate(sorted(self._out.glob("part-*"))):
            block = pq.read_table(part, partitioning=None)
            people = block.select(
                [n for n in PERSON_COLUMNS if n in block.column_names]
            ).to_pandas()
            hashes = with_singleton_clusters(
                person_hashes(people), block[c.ROW].to_numpy(), self._period
            )
            self.hashes[c.CLUSTER].update(hashes)
            write_part(self._out, index, block.append_column(c.CLUSTER, [hashes]))


def _content(column: pa.Array) -> Any:
    """Bytes that are equal just when the values are. Stored text is null, never empty."""
    if column.type != pa.string():
        return column.to_numpy(zero_copy_only=False)
    text = column.fill_null("")
    return pc.binary_length(text).to_numpy().tobytes() + raw_bytes(text)


def _with(rows: pa.Table, column: str, values: Array | pa.Array) -> pa.Table:
    return rows.set_column(rows.column_names.index(column), column, [values])


def write_set_aside(folders: Sequence[Path], path: Path) -> None:
    """Store as one file the rows that `read_file` and `assemble_period` set aside in `folders`."""
    paths = [folder / SET_ASIDE_FILE for folder in folders]
    tables = [pq.ParquetFile(each).read() for each in paths if each.exists()]
    rows = pa.concat_tables([SET_ASIDE.empty_table(), *tables])
    pq.write_table(rows.sort_by([("file", "ascending"), ("line", "ascending")]), path)
