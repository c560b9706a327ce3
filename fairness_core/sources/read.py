"""Reading all of an audit's records at once, from files or from a data frame."""

import os
from collections.abc import Callable, Mapping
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
from fairness_core.sources.listing import QUERY, find_files
from fairness_core.sources.merging import summarise
from fairness_core.sources.one_file import WHOLE, read_file, read_source
from fairness_core.sources.periods import assemble_period, write_set_aside
from fairness_core.sources.summary import SET_ASIDE_FILE, RecordsSummary
from fairness_core.sources.tally import SET_ASIDE
from fairness_core.spec import AuditSpec
from fairness_core.spelling import fold


def read_records(
    spec: AuditSpec, base: Path, out: Path, progress: Progress = silent
) -> RecordsSummary:
    """Stream the audit's files into `out/<period>/part-*.parquet` and a table of rows set aside.

    `base` is the folder of the settings file, and `out` must be new or empty.
    """
    if spec.source:
        from fairness_core.sources.formats.database import fetch

        out.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=out) as scratch:
            fetch(spec, rows := Path(scratch, QUERY), progress)
            return _read(
                spec, {QUERY: partial(read_file, spec, rows, QUERY, progress=progress)}, out
            )
    paths = {Path(os.path.relpath(path, base)).as_posix(): path for path in find_files(spec, base)}
    readers = {
        name: partial(read_file, spec, path, name, progress=progress)
        for name, path in paths.items()
    }
    return _read(spec, readers, out)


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
    """The canonical columns of a data frame's usable rows, as one period whatever their dates."""
    codes = {fold(str(name)) for name, kind in frame.dtypes.items() if kind == "category"}
    columns = spec.columns
    categorical = (*columns.categorical, *(n for n in columns.features if fold(n) in codes))
    columns = columns.model_copy(update={"date": None, "categorical": categorical})
    spec, source = spec.model_copy(update={"columns": columns}), open_frame(frame)
    with TemporaryDirectory() as scratch:
        reader = partial(read_source, spec, source, progress=silent)
        summary = _read(spec, {source.name: reader}, Path(scratch))
        rows = pq.read_table(sorted(Path(scratch, WHOLE).glob("part-*")), partitioning=None)
    return rows.to_pandas(), summary.model_copy(update={"files": {}})


def _read(
    spec: AuditSpec, readers: Mapping[str, Callable[[Path, Conventions], FileRecords]], out: Path
) -> RecordsSummary:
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
