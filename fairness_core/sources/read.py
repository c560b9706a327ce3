"""Reading all of an audit's records at once, from files or a data frame, and again for a list."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from fairness_core.data.columns import FILE, LINE, LISTED, ROW, family
from fairness_core.data.table import Array, Table
from fairness_core.errors import InputError
from fairness_core.progress import Progress, silent
from fairness_core.sources.conventions import read_together
from fairness_core.sources.file_records import Conventions, FileRecords
from fairness_core.sources.formats.header import locate
from fairness_core.sources.formats.opening import open_frame
from fairness_core.sources.listing import QUERY, find_files, passed_over
from fairness_core.sources.one_file import WHOLE, read_file, read_source
from fairness_core.sources.periods import assemble_period, summarise, write_set_aside
from fairness_core.sources.summary import SET_ASIDE_FILE, RecordsSummary
from fairness_core.sources.values.cells import MISSING
from fairness_core.spec import AuditSpec
from fairness_core.spelling import fold, sense

Readers = Mapping[str, Callable[[Path, Conventions], FileRecords]]
"""By the name of a file: what reads it into a folder."""
_POSITION = "position in the data frame"


def read_records(
    spec: AuditSpec, base: Path, out: Path, progress: Progress = silent
) -> RecordsSummary:
    """Stream the audit's files into `out/<period>/part-*.parquet` and a table of rows set aside.

    `base` is the folder of the settings file, and `out` must be new or empty.
    """
    with _readers(spec, base, progress) as readers:
        summary = read_all(spec, readers, out)
    return summary.model_copy(update={"notices": passed_over(spec.records, base) + summary.notices})


@contextmanager
def _readers(spec: AuditSpec, base: Path, progress: Progress) -> Iterator[Readers]:
    """A reader for each of the audit's files. A query's rows go into a temporary file."""
    paths = {Path(os.path.relpath(p, base)).as_posix(): p for p in find_files(spec, base)}
    with TemporaryDirectory() as scratch:
        if spec.source:
            from fairness_core.sources.formats.database import fetch

            fetch(spec, paths.setdefault(QUERY, Path(scratch, QUERY)), progress)
        read = partial(read_file, spec, progress=progress)
        yield {name: partial(read, path, name) for name, path in paths.items()}


def from_frame(frame: pd.DataFrame, spec: AuditSpec) -> tuple[pd.DataFrame, RecordsSummary]:
    """The canonical columns of a data frame, as one period whatever the dates of its rows."""
    spec, source = for_frame(frame, spec), open_frame(frame)
    with TemporaryDirectory() as scratch:
        reader = partial(read_source, spec, source)
        summary = read_all(spec, {source.name: reader}, Path(scratch))
        rows = pq.read_table(sorted(Path(scratch, WHOLE).glob("part-*")), partitioning=None)
    return rows.to_pandas(), summary.model_copy(update={"files": {}})


def for_frame(frame: pd.DataFrame, spec: AuditSpec) -> AuditSpec:
    """The settings without a date, and with pandas' categorical columns as categorical features."""
    codes = {fold(str(name)) for name, kind in frame.dtypes.items() if kind == "category"}
    categorical = (*spec.columns.categorical, *(n for n in spec.all_features if fold(n) in codes))
    columns = spec.columns.model_copy(update={"date": None, "categorical": categorical})
    return spec.model_copy(update={"columns": columns})


def read_all(
    spec: AuditSpec, readers: Readers, out: Path, listed: tuple[str, ...] | None = None
) -> RecordsSummary:
    out.mkdir(parents=True, exist_ok=True)
    folders: dict[str, Path] = {}
    with TemporaryDirectory(dir=out) as scratch:

        def read(name: str, conventions: Conventions) -> FileRecords:
            folders[name] = Path(mkdtemp(dir=scratch))
            return readers[name](folders[name], conventions.model_copy(update={"listed": listed}))

        files = read_together(spec, readers, read)
        summary = summarise(spec, list(files.values()))
        for period, records in summary.periods.items():
            its = [(files[name], folders[name]) for name in records.files]
            summary = summary.with_period(period, assemble_period(spec, period, its, out / period))
        written = [*folders.values(), *(out / period for period in summary.periods)]
        write_set_aside(written, out / SET_ASIDE_FILE)
    return summary


@dataclass(frozen=True)
class Listing:
    """A period's rows, read again for cells that are never stored, such as ids."""

    table: Table

    def cells(self, rows: Sequence[int], names: Sequence[str]) -> pd.DataFrame:
        """For some stored `rows`, the text of the user's columns, and the `FILE` and `LINE`."""
        own = {LISTED + name: name for name in names}
        found = self.table.map(lambda block: block[block[ROW].isin(rows)], [ROW, FILE, LINE, *own])
        chosen = pd.concat(found).set_index(ROW).loc[list(rows)].reset_index(drop=True)
        return chosen.fillna("").rename(columns=own)

    def strata(self, names: Sequence[str]) -> Array | None:
        """A number for each stored row, equal where all these columns mean the same."""
        columns = family(LISTED, dict.fromkeys(names))
        return np.concatenate(list(self.table.map(_hash_meanings, columns))) if names else None


def _hash_meanings(block: pd.DataFrame) -> Array:
    total = np.zeros(len(block), np.uint64)
    for _, cells in block.items():
        codes, words = pd.factorize(cells.fillna(""))
        meanings = np.array(["" if sense(w) in MISSING else sense(w) for w in words], object)
        total = pd.util.hash_array(total ^ pd.util.hash_array(meanings)[codes])
    return total


@contextmanager
def listing_of(
    spec: AuditSpec,
    base: Path,
    period: str,
    names: Sequence[str],
    hashes: Mapping[str, str] | None = None,
    progress: Progress = silent,
) -> Iterator[Listing]:
    """Read a period again, with the columns in `names`. What is read is deleted afterwards.

    `base` is the folder of the settings file. Given the period's `hashes`, it refuses records
    that have changed since.
    """
    with _readers(spec, base, progress) as readers, TemporaryDirectory() as scratch:
        periods = read_all(spec, readers, Path(scratch), tuple(names)).periods
        if period not in periods or hashes not in (None, periods[period].hashes):
            raise InputError(f"The records of {period} have changed since their audit. Run again.")
        yield Listing(Table.open(Path(scratch, period)))


@contextmanager
def listing_in_frame(
    frame: pd.DataFrame, spec: AuditSpec, names: Sequence[str] = ()
) -> Iterator[Listing]:
    """The same for the rows that `from_frame` gave."""
    spec = for_frame(frame, spec)
    source = open_frame(frame.assign(**{_POSITION: np.arange(len(frame))}))
    with TemporaryDirectory() as scratch:
        readers = {source.name: partial(read_source, spec, source)}
        read_all(spec, readers, Path(scratch), (_POSITION, *names))
        yield Listing(Table.open(Path(scratch, WHOLE)))


def ids_in_frame(
    frame: pd.DataFrame, spec: AuditSpec, listing: Listing, rows: Sequence[int]
) -> list[Any]:
    """The id of each stored row as the frame holds it or, without `columns.id`, its label."""
    chosen = frame.iloc[listing.cells(rows, [_POSITION])[_POSITION].astype(int)]
    if not (name := spec.columns.id):
        return chosen.index.tolist()
    source = open_frame(chosen)
    return chosen.iloc[:, locate(source.header, {name: "columns.id"}, source.name)[name]].tolist()
