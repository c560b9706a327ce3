"""Reading one file, whatever the other files are, into a folder for each period in it."""

import hashlib
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import chain, islice
from pathlib import Path
from threading import Event
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fairness_core.errors import InputError
from fairness_core.progress import Progress, silent
from fairness_core.sources import used_columns as used
from fairness_core.sources.canonical import Converter
from fairness_core.sources.conventions import feature_kinds
from fairness_core.sources.file_records import (
    STRAY_SHARE,
    ColumnCounts,
    Conventions,
    FileRecords,
    Kind,
    Order,
)
from fairness_core.sources.formats.header import locate
from fairness_core.sources.formats.opening import open_file
from fairness_core.sources.formats.source import Batch, Source, readable
from fairness_core.sources.outcomes import Cells, Masks, filters, in_scope
from fairness_core.sources.parts import write_part
from fairness_core.sources.profiles import Profile
from fairness_core.sources.summary import SET_ASIDE_FILE
from fairness_core.sources.tally import SET_ASIDE, Tally
from fairness_core.sources.values import dates
from fairness_core.sources.values.cells import is_true
from fairness_core.sources.values.numbers import DecimalMarks
from fairness_core.sources.values.words import recoded, without
from fairness_core.spec import AuditSpec
from fairness_core.spelling import fold, listing
from fairness_core.threads import streamed

WHOLE = "all"
"""The one period of an audit without dates."""
_SAMPLE_ROWS = 20_000
"""A judgement: enough to see a word that one cell in a thousand holds, and quick to profile."""
_HASHED_BYTES = 2**22  # A judgement: so large that the hashing thread seldom needs the GIL.


def read_file(
    spec: AuditSpec,
    path: Path,
    name: str,
    out: Path,
    conventions: Conventions | None = None,
    progress: Progress = silent,
) -> FileRecords:
    """Store a file's rows under `out/<period>/`, beside a table of those set aside.

    Messages call the file `name`. `out` must be new or empty.
    """
    with _hashing(path, name) as sha256:
        source = open_file(path, name, used.wanted_columns(spec), spec.files.sheet)
        records = read_source(spec, source, out, conventions or Conventions(), progress)
        return records.model_copy(update={"sha256": sha256.result()})


@contextmanager
def _hashing(path: Path, name: str) -> Iterator[Future[str]]:
    """The file's SHA-256, from another thread, which gives up when the context ends."""
    ended = Event()

    def hexdigest() -> str:
        digest = hashlib.sha256()
        with readable(name), path.open("rb") as file:
            while not ended.is_set() and (piece := file.read(_HASHED_BYTES)):
                digest.update(piece)
        return digest.hexdigest()

    with ThreadPoolExecutor(1) as thread:
        try:
            yield thread.submit(hexdigest)
        finally:
            ended.set()


def read_source(
    spec: AuditSpec,
    source: Source,
    out: Path,
    conventions: Conventions,
    progress: Progress = silent,
) -> FileRecords:
    """The same for a source that is already open, such as a data frame."""
    file = _File(spec, source, conventions)
    tally = Tally(spec, source.name)
    with closing(file.batches(list(file.wanted))) as batches:
        first = list(islice(batches, 1))
        contents = {name: profile.contents(name) for name, profile in file.profiles(first).items()}
        kinds = feature_kinds(spec, contents) | conventions.kinds
        _refuse_ids(spec, contents, kinds)
        converter = Converter(spec, source, kinds, conventions)

        def parts(set_aside: pq.ParquetWriter) -> Iterator[tuple[Path, int, pa.Table]]:
            for batch, cells in chain(first, batches):
                with readable(source.name):
                    converted = converter.convert(batch, cells, *file.periods(cells))
                if len(left_out := tally.add(converted)):
                    set_aside.write_table(left_out)
                yield from tally.parts(out)
                progress("Reading records", int(100 * batch.done), 100)
            yield from tally.parts(out, last=True)

        out.mkdir(parents=True, exist_ok=True)
        with pq.ParquetWriter(out / SET_ASIDE_FILE, SET_ASIDE) as set_aside:
            list(streamed(lambda part: write_part(*part), parts(set_aside)))
    progress("Reading records", 100, 100)
    return FileRecords(
        name=source.name,
        header=source.header,
        periods={period: counts for period, counts in tally.by_period.items() if period},
        undated=tally.by_period[None],
        contents=contents,
        kinds=kinds,
        decimals=converter.marks.settled,
        vocabulary={column: words.usual for column, words in converter.words.items()},
        stored_as={
            c: dict(w.by_sense.items() - w.usual.items()) for c, w in converter.words.items()
        },
        date_order=file.date_order,
        values=converter.values,
        matched=sorted(converter.matched),
    )


def _refuse_ids(spec: AuditSpec, contents: dict[str, ColumnCounts], kinds: dict[str, Kind]) -> None:
    """Raise if a column of words has too many of them, and a new one in nearly every row."""
    for name, setting, limit in used.word_columns(spec, kinds).values():
        if (held := contents.get(name)) and held.distinct > limit and held.is_unique(held.distinct):
            raise InputError(used.like_an_id(name, setting))


class _File:
    """A source's columns by the names that the settings give them, and its dates as periods."""

    def __init__(self, spec: AuditSpec, source: Source, conventions: Conventions) -> None:
        self._spec, self._source, self._conventions = spec, source, conventions
        self.wanted = dict.fromkeys(conventions.listed or (), "") | used.wanted_columns(spec)
        optional = used.optional_columns(spec)
        self._positions = locate(source.header, self.wanted, source.name, optional)
        self._format = spec.files.date_format
        self.date_order: Order | Literal["assumed"] | None = None

    def batches(self, names: Sequence[str]) -> Generator[tuple[Batch, Cells], None, None]:
        """Each batch also has the first column, where a sheet labels its totals."""
        found = {name: self._positions[name] for name in names if name in self._positions}
        for batch in self._source.batches([0, *found.values()]):
            absent = dict.fromkeys(names, pa.nulls(len(batch.lines), pa.string()))
            yield batch, absent | {n: self._decoded(n, batch.cells[i]) for n, i in found.items()}

    def _decoded(self, name: str, cells: pa.Array) -> pa.Array:
        """The column after [missing] and [recode]."""
        for column, codes in self._spec.missing.items():
            cells = without(cells, codes) if codes and fold(column) == fold(name) else cells
        for column, meanings in self._spec.recode.items():
            cells = recoded(cells, meanings) if fold(column) == fold(name) else cells
        return cells

    def profiles(self, first: list[tuple[Batch, Cells]]) -> dict[str, Profile]:
        """The first values in scope of the outcomes and factors, reading on while one has none.

        The `first` batch is given, since few files need more.
        """
        spec, users = self._spec, defaultdict(list)
        for outcome in spec.all_outcomes:
            for name in outcome.column, *spec.features_of(outcome), *spec.segments:
                users[name].append(outcome.label)
        for name in spec.columns.contributions.values():
            users[name].append(spec.outcome.label)
        filtered = [name for each in spec.all_outcomes for name, _ in filters(spec, each)]
        filtered += [name for each in spec.all_outcomes for name in each.cut_by]
        marks = DecimalMarks(self._source.name, self._source.separator, spec.files.decimal)
        samples: dict[str, pa.Array] = {}
        for _, cells in chain(first, islice(self.batches([*users, *filtered]), 1, None)):
            scopes = {each.label: in_scope(spec, each, cells, marks) for each in spec.all_outcomes}
            for name in users.keys() - samples.keys():
                scope = np.any([scopes[label] for label in users[name]], axis=0)
                if len(filled := cells[name].filter(scope).drop_null()):
                    # Runs from all over the batch, in case the file is sorted by this column.
                    step = -(-len(filled) // _SAMPLE_ROWS)
                    samples[name] = filled.filter(np.arange(len(filled)) // 100 % step == 0)
            if samples.keys() == users.keys():
                break
        return {name: Profile.of(samples.get(name, pa.nulls(0, pa.string()))) for name in users}

    def periods(self, cells: Cells) -> tuple[pa.Array, Masks]:
        """Each row's period, and what is to be said of its date."""
        name, span, zone = self._spec.columns.date, self._spec.period, self._spec.files.timezone
        if not name:
            return pa.repeat(WHOLE, len(cells[self._spec.outcome.column])), {}
        self._format = self._format or self._sole_format(name, cells[name])
        coded = cells[name].dictionary_encode()
        days = dates.as_dates(coded.dictionary, self._format, zone)
        order = self._order(name) if dates.is_ambiguous(days, span) else "mdy"
        periods, remarks = dates.to_periods(days, span, order), {}
        if not zone and getattr(days.type, "tz", None):
            western = dates.to_periods(dates.as_dates(days, None, "Pacific/Honolulu"), span, "mdy")
            text = f'"{name}" is near the turn of a period, and taken in UTC without files.timezone'
            remarks[text] = is_true(pc.not_equal(periods, western).take(coded.indices))
        return periods.take(coded.indices), remarks

    def _sole_format(self, name: str, cells: pa.Array) -> str | None:
        """The format of dates that are numbers. A few without a sure one are set aside."""
        share, formats = dates.numeric_formats(cells)
        if len(formats) != 1 and share > STRAY_SHARE:
            cause = f"could be in the formats {listing(formats)}" if formats else "fit no format"
            mend = "the right one" if formats else 'theirs, such as "excel_1904" or "1%y%m%d"'
            raise InputError(
                f'{self._source.name}: the dates in "{name}" are numbers that {cause}. Set '
                f"files.date_format to {mend}."
            )
        return formats[0] if len(formats) == 1 else None

    def _order(self, name: str) -> Order:
        """The order that is set, else that which the file's dates show, else the other files'."""
        if self._spec.files.date_order:
            return self._spec.files.date_order
        if self.date_order is None:
            days = (cells[name] for _, cells in self.batches([name]))
            self.date_order = dates.shown_order(days, f'{self._source.name}: "{name}"') or "assumed"
        order = self._conventions.date_order if self.date_order == "assumed" else self.date_order
        if order == "unsettled":
            raise dates.order_needed(
                f'{self._source.name}: in "{name}", a date like 01/02/2026 could be in January or '
                "in February"
            )
        return order
