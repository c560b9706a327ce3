"""Reading all of an audit's records at once, from files or a data frame, and finding ids again."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from fairness_core.data.columns import ID, ROW
from fairness_core.data.table import Table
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
from fairness_core.spec import AuditSpec
from fairness_core.spelling import fold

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
    spec: AuditSpec, readers: Readers, out: Path, listed: str | None = None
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


def ids_of(
    spec: AuditSpec,
    base: Path,
    period: str,
    rows: Iterable[int],
    hashes: Mapping[str, str] | None = None,
    progress: Progress = silent,
) -> list[str]:
    """The id of each of a period's stored `rows`, as it is written, or "" if it has none.

    `base` is the folder of the settings file. Given the period's `hashes`, it refuses records
    that have changed since.
    """
    if not spec.columns.id:
        raise InputError("Set columns.id to the column that identifies a record, to list records.")
    with _readers(spec, base, progress) as readers:
        return _listed(spec, readers, spec.columns.id, period, list(rows), hashes)


def ids_in_frame(frame: pd.DataFrame, spec: AuditSpec, rows: Iterable[int]) -> list[Any]:
    """The same for the `rows` that `from_frame` gave. Without `columns.id`, the frame's labels."""
    spec, name = for_frame(frame, spec), spec.columns.id
    source = open_frame(frame.assign(**{_POSITION: np.arange(len(frame))}))
    readers = {source.name: partial(read_source, spec, source)}
    chosen = frame.iloc[list(map(int, _listed(spec, readers, _POSITION, WHOLE, list(rows), None)))]
    if not name:
        return chosen.index.tolist()
    return chosen.iloc[:, locate(source.header, {name: "columns.id"}, source.name)[name]].tolist()


def _listed(
    spec: AuditSpec, readers: Readers, column: str, period: str, rows: list[int], hashes: Any
) -> list[str]:
    """The cells of one of the user's columns in some stored rows. Ids are never kept."""
    with TemporaryDirectory() as scratch:
        periods = read_all(spec, readers, Path(scratch), column).periods
        if period not in periods or hashes not in (None, periods[period].hashes):
            raise InputError(f"The records of {period} have changed since their audit. Run again.")
        found = Table.open(Path(scratch, period)).map(lambda b: b[b[ROW].isin(rows)], [ROW, ID])
        return pd.concat(found).set_index(ROW)[ID].fillna("").loc[rows].tolist()
