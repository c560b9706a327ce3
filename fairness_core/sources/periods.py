"""One period's table, from the rows that each file has in it."""

import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from fairness_core.data.columns import ROW
from fairness_core.data.table import Array
from fairness_core.sources.canonical import ID_HASH, LINE
from fairness_core.sources.duplicates import SeenIds
from fairness_core.sources.file_records import Counts, FileRecords
from fairness_core.sources.merging import describe_period
from fairness_core.sources.store import Store, write_part
from fairness_core.sources.summary import SET_ASIDE_FILE, PeriodRecords
from fairness_core.sources.tally import SET_ASIDE, count_rows
from fairness_core.spec import AuditSpec


def write_block(out: Path, period: str, index: int, block: pa.Table) -> None:
    """Store a block of one file. What only serves to find repeated ids goes in a folder apart."""
    if ID_HASH in block.column_names:
        (out / period).mkdir(exist_ok=True)
        write_part(out / period, "ids", index, block.select([ID_HASH, LINE]))
        block = block.drop_columns([ID_HASH, LINE])
    write_part(out, period, index, block)


def assemble_period(
    spec: AuditSpec, period: str, files: Iterable[tuple[FileRecords, Path]], out: Path
) -> PeriodRecords:
    """Store the period's blocks in `out`, without the rows that repeat an earlier id.

    `files` are what `read_file` gave, each with its folder, in the order of their names. The
    blocks depend only on the rows and their order, not on how the files divide them.
    """
    out.mkdir(parents=True, exist_ok=True)
    its = [(file, folder / period) for file, folder in files if period in file.periods]
    counts = Counts.together(file.periods[period] for file, _ in its)
    parts = [part for _, folder in its for part in sorted(folder.glob("part-*"))]
    repeats = _set_aside_repeats(spec, period, its, counts, out)
    if len(its) == 1 and not repeats:
        for part in parts:
            _link(part, out / part.name)
        hashes = its[0][0].hashes.get(period, {})
    else:
        kept = Counts(reasons=counts.reasons, remarks=counts.remarks, first_seen=counts.first_seen)
        with closing(Store(lambda _, *block: write_part(out, "", *block), scratch=out)) as store:
            for part in parts:
                rows = pq.ParquetFile(part).read().drop_columns(ROW)
                rows = rows.filter(~repeats[part]) if part in repeats else rows
                count_rows(kept, rows)
                store.add(period, rows)
            counts, hashes = kept, store.finish().get(period, {})
    hashes = {column: digest for column, digest in hashes.items() if column not in (ID_HASH, LINE)}
    records = describe_period(spec, [file for file, _ in its], counts)
    return records.model_copy(update={"hashes": hashes})


def _set_aside_repeats(
    spec: AuditSpec, period: str, files: list[tuple[FileRecords, Path]], counts: Counts, out: Path
) -> dict[Path, Array]:
    """Count and list the rows that repeat an id, and give them for each part that has any."""
    reason = f'a duplicate of an earlier "{spec.columns.id}" in the period'
    seen, repeats, listed = SeenIds(), {}, []
    for file, folder in files:
        for part in sorted(folder.glob("ids/part-*")):
            ids = pq.ParquetFile(part).read()
            repeated = seen.repeats(ids[ID_HASH].to_numpy())
            if len(lines := ids[LINE].to_numpy()[repeated]):
                repeats[folder / part.name] = repeated
                counts.reasons[reason] += len(lines)
                counts.first_seen.setdefault(reason, f"{file.name}, line {lines[0]}")
                name, *rest = (pa.repeat(text, len(lines)) for text in (file.name, period, reason))
                listed.append(pa.table([name, lines, *rest], schema=SET_ASIDE))
    if listed:
        pq.write_table(pa.concat_tables(listed), out / SET_ASIDE_FILE)
    return repeats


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
