"""The user's ids for stored rows. Ids are never kept, so the records are read again."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from fairness_core.data.columns import ID, ROW
from fairness_core.data.table import Table
from fairness_core.errors import InputError
from fairness_core.progress import Progress, silent
from fairness_core.sources.formats.header import locate
from fairness_core.sources.formats.opening import open_frame
from fairness_core.sources.one_file import WHOLE, read_file, read_source
from fairness_core.sources.read import Readers, for_frame, read_all, record_files
from fairness_core.spec import AuditSpec

_POSITION = "position in the data frame"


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
    with record_files(spec, base, progress) as paths:
        read = partial(read_file, spec, progress=progress, keep=spec.columns.id)
        readers = {name: partial(read, path, name) for name, path in paths.items()}
        return _kept(spec, readers, period, list(rows), hashes)


def ids_in_frame(frame: pd.DataFrame, spec: AuditSpec, rows: Iterable[int]) -> list[Any]:
    """The same for the `rows` that `from_frame` gave. Without `columns.id`, the frame's labels."""
    spec, name = for_frame(frame, spec), spec.columns.id
    source = open_frame(frame.assign(**{_POSITION: np.arange(len(frame))}))
    reader = partial(read_source, spec, source, keep=_POSITION)
    chosen = frame.iloc[list(map(int, _kept(spec, {source.name: reader}, WHOLE, list(rows), None)))]
    if not name:
        return chosen.index.tolist()
    return chosen.iloc[:, locate(source.header, {name: "columns.id"}, source.name)[name]].tolist()


def _kept(
    spec: AuditSpec,
    readers: Readers,
    period: str,
    rows: list[int],
    hashes: Mapping[str, str] | None,
) -> list[str]:
    with TemporaryDirectory() as scratch:
        periods = read_all(spec, readers, Path(scratch)).periods
        if period not in periods or hashes not in (None, periods[period].hashes):
            raise InputError(
                f"The records of {period} have changed since their audit. Run it again."
            )
        found = Table.open(Path(scratch, period)).map(lambda b: b[b[ROW].isin(rows)], [ROW, ID])
        return pd.concat(found).set_index(ROW)[ID].fillna("").loc[rows].tolist()
