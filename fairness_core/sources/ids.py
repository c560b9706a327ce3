"""The user's ids for stored rows. Ids are never stored, so the records are read again."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from fairness_core.errors import InputError
from fairness_core.progress import Progress, silent
from fairness_core.sources.formats.header import locate
from fairness_core.sources.formats.opening import open_file, open_frame
from fairness_core.sources.formats.source import Source
from fairness_core.sources.one_file import WHOLE, read_source
from fairness_core.sources.read import Readers, file_readers, for_frame, read_all, record_files
from fairness_core.sources.values.cells import as_text
from fairness_core.sources.wanted import wanted_columns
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
    if not (name := spec.columns.id):
        raise InputError("Set columns.id to the column that identifies a record, to list records.")
    with record_files(spec, base, progress) as paths:
        origins = _origins(spec, file_readers(spec, paths, progress), period, rows, hashes)
        ids: dict[tuple[str, int], str] = {}
        for file in {file for file, _ in origins}:
            source = open_file(paths[file], file, wanted_columns(spec), spec.files.sheet)
            found = _cells_at(source, spec, name, [line for its, line in origins if its == file])
            ids |= {(file, line): text for line, text in found.items()}
    return [ids[origin] for origin in origins]


def ids_in_frame(frame: pd.DataFrame, spec: AuditSpec, rows: Iterable[int]) -> list[Any]:
    """The same for the `rows` that `from_frame` gave. Without `columns.id`, the frame's labels."""
    spec, numbered = for_frame(frame, spec), frame.assign(**{_POSITION: np.arange(len(frame))})
    source, name = open_frame(numbered), spec.columns.id
    columns = spec.columns.model_copy(update={"id": name or _POSITION})
    spec = spec.model_copy(update={"columns": columns})
    reader = partial(read_source, spec, source, progress=silent)
    lines = [line for _, line in _origins(spec, {source.name: reader}, WHOLE, rows, None)]
    positions = _cells_at(source, spec, _POSITION, lines)
    chosen = numbered.iloc[[int(positions[line]) for line in lines]]
    if not name:
        return chosen.index.tolist()
    header = [str(column) for column in chosen.columns]
    return chosen.iloc[:, locate(header, {name: "columns.id"}, source.name)[name]].tolist()


def _origins(
    spec: AuditSpec,
    readers: Readers,
    period: str,
    rows: Iterable[int],
    hashes: Mapping[str, str] | None,
) -> list[tuple[str, int]]:
    """The file and line of each row."""
    with TemporaryDirectory() as scratch:
        summary, blocks = read_all(spec, readers, Path(scratch), lines_in=period)
    if period not in summary.periods or hashes not in (None, summary.periods[period].hashes):
        raise InputError(f"The records of {period} have changed since their audit. Run it again.")
    starts = np.cumsum([0, *(len(lines) for _, lines in blocks)])
    found = ((int(np.searchsorted(starts, row, "right")) - 1, row) for row in rows)
    return [(blocks[i][0], int(blocks[i][1][row - starts[i]])) for i, row in found]


def _cells_at(source: Source, spec: AuditSpec, name: str, lines: list[int]) -> dict[int, str]:
    wanted = wanted_columns(spec) | {name: "columns.id"}
    positions = locate(source.header, wanted, source.name, optional=wanted)
    found: dict[int, str] = {}
    # With the audit's other columns too, or a row without an id would pass for an empty one.
    for batch in source.batches([0, *positions.values()]):
        chosen = np.isin(batch.lines, lines)
        text = as_text(batch.cells[positions[name]].filter(chosen)).fill_null("")
        found |= dict(zip(batch.lines[chosen].tolist(), text.to_pylist(), strict=True))
    return found
