"""One period's table, from the rows that each file has in it."""

import hashlib
import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fairness_core.data.columns import CLUSTER, REPORTED_GROUP, ROW
from fairness_core.data.people import NO_CLUSTER, PERSON_COLUMNS, person_hashes
from fairness_core.data.table import Array, Table
from fairness_core.sources.canonical import ID_HASH, LINE
from fairness_core.sources.duplicates import SeenIds, numbered_apart
from fairness_core.sources.file_records import EVERY, Counts, FileRecords, Kind
from fairness_core.sources.merging import describe_period
from fairness_core.sources.rare_words import RARE, rare_words
from fairness_core.sources.repetition import check_repetition
from fairness_core.sources.store import Store, write_part
from fairness_core.sources.summary import SET_ASIDE_FILE, PeriodRecords
from fairness_core.sources.tally import SET_ASIDE, count_block
from fairness_core.sources.values.cells import among
from fairness_core.spec import AuditSpec


class Blocks:
    """Stores and counts blocks: in `out`, or in a folder in it for each period if `apart`."""

    def __init__(
        self, spec: AuditSpec, kinds: dict[str, Kind], out: Path, apart: bool = True
    ) -> None:
        self._spec, self._kinds, self._out, self._apart = spec, kinds, out, apart
        self.counts: dict[str, list[Counts]] = defaultdict(list)

    def write(self, period: str, index: int, block: pa.Table) -> None:
        self.counts[period].append(count_block(self._spec, self._kinds, block))
        if CLUSTER in block.column_names:
            clusters = numbered_apart(block[CLUSTER].to_numpy(), block[ROW].to_numpy(), period)
            block = _with(block, CLUSTER, clusters)
        if ID_HASH in block.column_names:  # These only serve to find repeated ids.
            (self._out / period).mkdir(exist_ok=True)
            write_part(self._out / period, "ids", index, block.select([ID_HASH, LINE]))
            block = block.drop_columns([ID_HASH, LINE])
        write_part(self._out, period if self._apart else "", index, block)


def assemble_period(
    spec: AuditSpec, period: str, files: Iterable[tuple[FileRecords, Path]], out: Path
) -> PeriodRecords:
    """Store the period's blocks in `out`, without the rows that repeat an earlier id.

    `files` are what `read_file` gave, each with its folder, in the order of their names. The
    blocks depend only on the rows and their order, not on how the files divide them.
    """
    out.mkdir(parents=True, exist_ok=True)
    its = [(file, folder / period) for file, folder in files if period in file.periods]
    records = [file for file, _ in its]
    counts = Counts.together(file.periods[period] for file in records)
    parts = [part for _, folder in its for part in sorted(folder.glob("part-*"))]
    repeats, listed = _find_repeats(spec, period, its)
    rare = rare_words(spec, records)
    if len(its) == 1 and not repeats and not rare:
        for part in parts:
            _link(part, out / part.name)
        hashes = records[0].hashes.get(period, {})
    else:
        blocks = Blocks(spec, records[0].kinds, out, apart=False)
        with closing(Store(blocks.write, scratch=out)) as store:
            for part in parts:
                store.add(period, _read_again(part, repeats.get(part), rare))
            hashes = store.finish().get(period, {})
        counts = _without_repeats(counts, Counts.together(blocks.counts[period]), listed)
    if len(listed):
        pq.write_table(listed, out / SET_ASIDE_FILE)
    hashes = {column: digest for column, digest in hashes.items() if column not in (ID_HASH, LINE)}
    if repetition := check_repetition(Table.open(out)):
        hashes[CLUSTER] = _cluster_by_person(period, out)
    return describe_period(spec, records, counts, repetition).model_copy(update={"hashes": hashes})


def _cluster_by_person(period: str, out: Path) -> str:
    """Add to the stored blocks a cluster for each name and place, and give that column's hash."""
    digest = hashlib.sha256()
    for index, part in enumerate(sorted(out.glob("part-*"))):
        block = pq.ParquetFile(part).read()
        people = block.select([name for name in PERSON_COLUMNS if name in block.column_names])
        clusters = numbered_apart(person_hashes(people.to_pandas()), block[ROW].to_numpy(), period)
        digest.update(clusters.tobytes())
        part.unlink()  # It may be a link to the file's own block.
        write_part(out, "", index, block.append_column(CLUSTER, [clusters]))
    return digest.hexdigest()


def _read_again(part: Path, repeated: Array | None, rare: set[str]) -> pa.Table:
    """A file's block as it was before it was stored, less repeated ids and rare words."""
    rows = pq.ParquetFile(part).read().drop_columns(ROW)
    if CLUSTER in rows.column_names:
        rows = _with(rows, CLUSTER, np.maximum(rows[CLUSTER].to_numpy(), NO_CLUSTER))
    if rare:
        words = rows[REPORTED_GROUP].combine_chunks()
        rows = _with(rows, REPORTED_GROUP, pc.if_else(among(words, rare), RARE, words))
    return rows if repeated is None else rows.filter(~repeated)


def _with(rows: pa.Table, column: str, values: Array | pa.Array) -> pa.Table:
    return rows.set_column(rows.column_names.index(column), column, [values])


def _find_repeats(
    spec: AuditSpec, period: str, files: list[tuple[FileRecords, Path]]
) -> tuple[dict[Path, Array], pa.Table]:
    """The rows that repeat an id: for each part that has any, and as a table of rows set aside."""
    reason = f'a duplicate of an earlier "{spec.columns.id}" in the period'
    repeats, listed = {}, [SET_ASIDE.empty_table()]
    for file, part, lines, repeated in read_ids((file.name, folder) for file, folder in files):
        if len(lines := lines[repeated]):
            repeats[part] = repeated
            name, *rest = (pa.repeat(text, len(lines)) for text in (file, period, reason))
            listed.append(pa.table([name, lines, *rest], schema=SET_ASIDE))
    return repeats, pa.concat_tables(listed)


def read_ids(folders: Iterable[tuple[str, Path]]) -> Iterator[tuple[str, Path, Array, Array]]:
    """Each block of a period's files: its file, its path, its lines, and which repeat an id."""
    seen = SeenIds()
    for file, folder in folders:
        for part in sorted(folder.glob("ids/part-*")):
            ids = pq.ParquetFile(part).read()
            repeated = seen.repeats(ids[ID_HASH].to_numpy())
            yield file, folder / part.name, ids[LINE].to_numpy(), repeated


def _without_repeats(before: Counts, after: Counts, listed: pa.Table) -> Counts:
    """The new counts with what was said before. A question sets aside the rows that it lost."""
    for key in EVERY, *before.questions:
        old, new = before.of(key), after.of(key)
        new.reasons, new.remarks, new.first_seen = old.reasons, old.remarks, old.first_seen
        new.ungrouped, new.ungrouped_total = old.ungrouped, old.ungrouped_total
        if lost := old.audited - new.audited:
            (first,) = listed[:1].to_pylist()
            new.reasons[first["reason"]] = lost
            new.first_seen[first["reason"]] = f"{first['file']}, line {first['line']}"
    return after


def _link(part: Path, copy: Path) -> None:
    try:
        os.link(part, copy)
    except OSError:  # Some network and removable drives have no hard links.
        shutil.copyfile(part, copy)


def rows_set_aside(folders: Sequence[Path]) -> pa.Table:
    """The rows set aside by `read_file` and `assemble_period` in `folders`, by file and line."""
    paths = [folder / SET_ASIDE_FILE for folder in folders]
    tables = [pq.ParquetFile(path).read() for path in paths if path.exists()]
    rows = pa.concat_tables([SET_ASIDE.empty_table(), *tables])
    return rows.sort_by([("file", "ascending"), ("line", "ascending")])


def write_set_aside(folders: Sequence[Path], path: Path) -> None:
    """Store `rows_set_aside` as one Parquet file."""
    pq.write_table(rows_set_aside(folders), path)
