"""Reading all of an audit's records at once, from files or from a data frame."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fairness_core.progress import Progress, silent
from fairness_core.sources.conventions import read_together
from fairness_core.sources.file_records import Conventions, FileRecords
from fairness_core.sources.formats.export import check_destination, write_file
from fairness_core.sources.formats.opening import open_frame
from fairness_core.sources.listing import QUERY, find_files, passed_over
from fairness_core.sources.merging import summarise
from fairness_core.sources.one_file import WHOLE, read_file, read_source
from fairness_core.sources.periods import assemble_period, write_set_aside
from fairness_core.sources.summary import SET_ASIDE_FILE, RecordsSummary
from fairness_core.sources.tally import SET_ASIDE
from fairness_core.spec import AuditSpec
from fairness_core.spelling import fold

Readers = Mapping[str, Callable[[Path, Conventions], FileRecords]]
"""By the name of a file: what reads it into a folder."""


def read_records(
    spec: AuditSpec, base: Path, out: Path, progress: Progress = silent
) -> RecordsSummary:
    """Stream the audit's files into `out/<period>/part-*.parquet` and a table of rows set aside.

    `base` is the folder of the settings file, and `out` must be new or empty.
    """
    with record_files(spec, base, progress) as paths:
        read = partial(read_file, spec, progress=progress)
        summary = read_all(spec, {name: partial(read, p, name) for name, p in paths.items()}, out)
    return summary.model_copy(update={"notices": passed_over(spec.records, base) + summary.notices})


@contextmanager
def record_files(spec: AuditSpec, base: Path, progress: Progress) -> Iterator[dict[str, Path]]:
    """The audit's files by name. A query's rows are fetched into a temporary one."""
    if not spec.source:
        yield {Path(os.path.relpath(p, base)).as_posix(): p for p in find_files(spec, base)}
        return
    from fairness_core.sources.formats.database import fetch

    with TemporaryDirectory() as scratch:
        fetch(spec, Path(scratch, QUERY), progress)
        yield {QUERY: Path(scratch, QUERY)}


def check_records(
    spec: AuditSpec, base: Path, set_aside: Path | None = None, progress: Progress = silent
) -> RecordsSummary:
    """Read as `read_records` does, but keep nothing, except a file of the rows set aside."""
    inputs = find_files(spec, base)
    if set_aside:
        check_destination(set_aside, inputs)
    with TemporaryDirectory() as scratch:
        summary = read_records(spec, base, Path(scratch), progress)
        if set_aside:
            rows = pq.read_table(Path(scratch, SET_ASIDE_FILE))
            check_destination(set_aside, inputs, len(rows))
            write_file(rows.to_batches() or [pa.RecordBatch.from_pylist([], SET_ASIDE)], set_aside)
    return summary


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


def read_all(spec: AuditSpec, readers: Readers, out: Path) -> RecordsSummary:
    out.mkdir(parents=True, exist_ok=True)
    folders: dict[str, Path] = {}
    with TemporaryDirectory(dir=out) as scratch:

        def read(name: str, conventions: Conventions) -> FileRecords:
            folders[name] = Path(mkdtemp(dir=scratch))
            return readers[name](folders[name], conventions)

        files = read_together(spec, readers, read)
        summary = summarise(spec, list(files.values()))
        for period, listed in summary.periods.items():
            its = [(files[name], folders[name]) for name in listed.files]
            summary = summary.with_period(period, assemble_period(spec, period, its, out / period))
        written = [*folders.values(), *(out / period for period in summary.periods)]
        write_set_aside(written, out / SET_ASIDE_FILE)
    return summary
