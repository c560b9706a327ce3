"""An audit's files taken together: where each column is, and how each file writes its dates."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import pyarrow as pa

from fairness_core.sources.formats.header import locate
from fairness_core.sources.formats.source import Batch, Source
from fairness_core.sources.profiles import Profile
from fairness_core.sources.values.dates import Order, order_needed, shown_order
from fairness_core.spec import AuditSpec
from fairness_core.spelling import fold, listing

Cells = dict[str, pa.Array]
"""A batch's columns, by the names that the settings give them."""

_SAMPLE_ROWS = 50_000


def wanted_columns(spec: AuditSpec) -> dict[str, str]:
    """Every column that the settings name, with the first setting that does."""
    wanted = {spec.outcome.column: "outcome.column"}
    for key, value in spec.columns.model_dump(exclude={"categorical"}, exclude_none=True).items():
        names = (
            [value]
            if isinstance(value, str)
            else value.values()
            if isinstance(value, dict)
            else value
        )
        wanted |= {name: f"columns.{key}" for name in names if name not in wanted}
    return wanted | {name: "segments" for name in spec.segments if name not in wanted}


class Inputs:
    """The sources of one audit, all of which have the columns that it needs."""

    def __init__(self, sources: Sequence[Source], spec: AuditSpec) -> None:
        self.sources, self._spec = sources, spec
        wanted, truth = wanted_columns(spec), spec.columns.truth
        # The truth may not have arrived for the newest files, but some file must have it.
        late = [truth] if truth and any(fold(truth) in map(fold, s.header) for s in sources) else []
        self._positions = {s.name: locate(s.header, wanted, s.name, late) for s in sources}
        self._shown_order = cache(self._scan_order)

    def batches(
        self, source: Source, names: Sequence[str] | None = None
    ) -> Iterator[tuple[Batch, Cells]]:
        """A source's batches. Each also has the first column, where a sheet labels its totals."""
        positions = self._positions[source.name]
        names = list(wanted_columns(self._spec)) if names is None else names
        for batch in source.batches([0, *(positions[name] for name in names if name in positions)]):
            absent = pa.nulls(len(batch.lines), pa.string())
            yield (
                batch,
                {
                    name: batch.cells[positions[name]] if name in positions else absent
                    for name in names
                },
            )

    def profiles(self, names: Sequence[str]) -> dict[str, Profile]:
        """The columns' first values in every file, reading on while a column has shown none."""
        samples: dict[str, list[pa.Array]] = {name: [] for name in names}
        rows = max(_SAMPLE_ROWS // len(self.sources), 1000)
        for source in self.sources:
            waiting = set(names)
            for _, cells in self.batches(source, names):
                for name in list(waiting):
                    if len(filled := cells[name].drop_null()):
                        # Runs from all over the batch, in case the file is sorted by this column.
                        step = -(-len(filled) // rows)
                        samples[name].append(
                            filled.filter(np.arange(len(filled)) // 100 % step == 0)
                        )
                        waiting.remove(name)
                if not waiting:
                    break
        return {name: Profile.of(samples[name]) for name in names}

    def date_order(self, source: Source) -> Order:
        """The order that the file's own dates show, else the one on which the others agree."""
        if order := self._spec.files.date_order or self._shown_order(self.sources.index(source)):
            return order
        shown = {order for index in range(len(self.sources)) if (order := self._shown_order(index))}
        if len(shown) == 1:
            return shown.pop()
        raise order_needed(
            f'{source.name}: in "{self._spec.columns.date}", a date like 01/02/2026 could be in '
            "January or in February"
        )

    def _scan_order(self, index: int) -> Order | None:
        source, name = self.sources[index], str(self._spec.columns.date)
        dates = (cells[name] for _, cells in self.batches(source, [name]))
        return shown_order(dates, f'{source.name}: "{name}"')

    def differences(self) -> list[str]:
        """A notice for each way in which files' columns differ from the first file's."""
        first, *others = self.sources
        expected = {fold(cell): cell for cell in first.header if cell.strip()}
        files_by_difference: dict[str, list[str]] = {}
        for source in others:
            found = {fold(cell): cell for cell in source.header if cell.strip()}
            for word, these, those in ("lacking", expected, found), ("adding", found, expected):
                if names := [cell for key, cell in these.items() if key not in those]:
                    files_by_difference.setdefault(f"{word} {listing(names)}", []).append(
                        source.name
                    )
        return [
            f"The columns of {listing(files, 5)} differ from those of {first.name}, {difference}."
            for difference, files in files_by_difference.items()
        ]
