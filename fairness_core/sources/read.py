"""Reading an audit's records, from files or from a data frame."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fairness_core.progress import Progress, silent
from fairness_core.sources.canonical import Converter
from fairness_core.sources.formats.export import check_destination, write_file
from fairness_core.sources.formats.opening import open_file, open_frame
from fairness_core.sources.formats.source import Source, readable
from fairness_core.sources.inputs import Inputs, wanted_columns
from fairness_core.sources.listing import find_files
from fairness_core.sources.profiles import survey
from fairness_core.sources.refusals import refuse_the_unusable
from fairness_core.sources.store import Store, write_part
from fairness_core.sources.summary import SET_ASIDE_FILE, RecordsSummary
from fairness_core.sources.tally import SET_ASIDE, Tally
from fairness_core.spec import AuditSpec
from fairness_core.spelling import fold, listing

_STEPS_PER_FILE = 100

TableSink = Callable[[pa.Table], None]


def read_records(
    spec: AuditSpec, base: Path, out: Path, progress: Progress = silent
) -> RecordsSummary:
    """Stream the audit's files into `out/<period>/part-*.parquet` and a table of rows set aside.

    `base` is the folder of the settings file, and `out` must be new or empty.
    """
    out.mkdir(parents=True, exist_ok=True)
    with (
        closing(Store(partial(write_part, out), scratch=out)) as store,
        pq.ParquetWriter(out / SET_ASIDE_FILE, SET_ASIDE) as set_aside,
    ):
        return _read_files(spec, base, store, set_aside.write_table, progress)


def check_records(
    spec: AuditSpec, base: Path, set_aside: Path | None = None, progress: Progress = silent
) -> RecordsSummary:
    """Read as `read_records` does, but keep nothing, except a file of the rows set aside."""
    inputs = find_files(spec, base)
    tables: list[pa.Table] = []
    if set_aside:
        check_destination(set_aside, inputs)
    with closing(Store(_discard)) as store:
        summary = _read_files(spec, base, store, tables.append if set_aside else _discard, progress)
    if set_aside:
        check_destination(set_aside, inputs, summary.read - summary.audited)
        batches = [batch for table in tables for batch in table.to_batches()]
        write_file(batches or [pa.RecordBatch.from_pylist([], SET_ASIDE)], set_aside)
    return summary


def from_frame(frame: pd.DataFrame, spec: AuditSpec) -> tuple[pd.DataFrame, RecordsSummary]:
    """The canonical columns of a data frame's usable rows, as one period whatever their dates."""
    codes = {fold(str(name)) for name, kind in frame.dtypes.items() if kind == "category"}
    columns = spec.columns
    categorical = (
        *columns.categorical,
        *(name for name in columns.features if fold(name) in codes),
    )
    columns = columns.model_copy(update={"date": None, "categorical": categorical})
    blocks: list[pa.Table] = []
    with closing(Store(lambda _period, _index, block: blocks.append(block))) as store:
        summary = _read(
            [open_frame(frame)],
            spec.model_copy(update={"columns": columns}),
            store,
            _discard,
            silent,
        )
    return pa.concat_tables(blocks).to_pandas(), summary


def _read_files(
    spec: AuditSpec, base: Path, store: Store, set_aside: TableSink, progress: Progress
) -> RecordsSummary:
    paths = {Path(os.path.relpath(path, base)).as_posix(): path for path in find_files(spec, base)}
    wanted = wanted_columns(spec)
    sources = [open_file(path, name, wanted, spec.files.sheet) for name, path in paths.items()]
    summary = _read(sources, spec, store, set_aside, progress)
    hashes = {name: _file_hash(name, path) for name, path in paths.items()}
    notices = _copies(hashes) + summary.notices
    return summary.model_copy(update={"files": hashes, "notices": notices})


def _read(
    sources: Sequence[Source],
    spec: AuditSpec,
    store: Store,
    set_aside: TableSink,
    progress: Progress,
) -> RecordsSummary:
    inputs = Inputs(sources, spec)
    profiles = inputs.profiles([spec.outcome.column, *spec.columns.features, *spec.segments])
    files = sources[0].name if len(sources) == 1 else spec.records
    kinds, notices = survey(profiles, spec, files)
    converter, tally = Converter(spec, inputs, kinds), Tally(spec)
    steps = _STEPS_PER_FILE * len(sources)
    for index, source in enumerate(sources):
        empty = True
        for batch, cells in inputs.batches(source):
            with readable(source.name):
                converted = converter.convert(source, batch, cells)
            by_period, left_out = tally.add(source.name, converted)
            for period, rows in by_period.items():
                store.add(period, rows)
            if len(left_out):
                set_aside(left_out)
            progress("Reading records", int(_STEPS_PER_FILE * (index + batch.done)), steps)
            empty = False
        notices += [f"{source.name} is empty below its header."] if empty else []
    refuse_the_unusable(tally, spec, files)
    periods = tally.periods(store.finish())
    progress("Reading records", steps, steps)
    return RecordsSummary(
        periods=periods,
        undated=tally.undated,
        outcome=(tally.whole.lowest, tally.whole.total / tally.whole.audited, tally.whole.highest),
        categorical=[name for name, kind in kinds.items() if kind == "category"],
        groups=dict(sorted(tally.whole.groups.items())),
        notices=[
            *inputs.differences(),
            *notices,
            *(f"Set aside, {reason}." for reason in tally.whole.set_aside()),
            *tally.whole.notices(spec),
        ],
    )


def _discard(*_: object) -> None:
    """Keep nothing."""


def _file_hash(name: str, path: Path) -> str:
    with readable(name), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _copies(hashes: dict[str, str]) -> list[str]:
    names: dict[str, list[str]] = {}
    for name, digest in hashes.items():
        names.setdefault(digest, []).append(name)
    return [
        f"{listing(same, 5)} are duplicates of one file. Remove all but one."
        for same in names.values()
        if len(same) > 1
    ]
