"""A file of people to annotate: its names and places, and then its rows with columns added."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa

from fairness_core.data.columns import TRACT, ZIP
from fairness_core.errors import InputError
from fairness_core.sources.formats.header import locate
from fairness_core.sources.formats.opening import open_file
from fairness_core.sources.formats.source import Source, readable
from fairness_core.sources.values.cells import as_text, to_tracts, to_zips
from fairness_core.spelling import listing

_PARSERS = {ZIP: to_zips, TRACT: to_tracts}


class Roster:
    """Files with the same columns. `named` gives the user's column for each canonical one."""

    def __init__(self, paths: list[Path], named: dict[str, str], sheet: str | None = None) -> None:
        wanted = {name: "--" + column.replace("_", "-") for column, name in named.items()}
        self._sources = [
            open_file(path, str(path), wanted, sheet, keep_blank=True) for path in paths
        ]
        first = self._sources[0]
        for source in self._sources:
            if source.header != first.header:
                raise InputError(
                    f"The columns of {source.name} and {first.name} differ. Give one at a time."
                )
        positions = locate(first.header, wanted, first.name)
        self._positions = {column: positions[name] for column, name in named.items()}

    def people(self) -> pd.DataFrame:
        """The canonical names and places of every row, in order."""
        batches = [batch for source in self._sources for batch in self._people(source)]
        if not batches:
            raise InputError(f"{self._sources[0].name} is empty below its header.")
        return pa.concat_tables(batches).to_pandas()

    def _people(self, source: Source) -> Iterator[pa.Table]:
        for batch in source.batches(list(self._positions.values())):
            if len(batch.too_long):
                raise InputError(
                    f"{source.name}, line {batch.too_long[0]:,} has more cells than the header. "
                    "Put quotes around any cell that has the separator in it."
                )
            with readable(source.name):
                yield pa.table(
                    {
                        column: _PARSERS.get(column, as_text)(batch.cells[index])
                        for column, index in self._positions.items()
                    }
                )

    def refuse_clashes(self, added: list[str]) -> None:
        source = self._sources[0]
        if taken := [name for name in added if name in source.header]:
            raise InputError(f"{source.name} already has {listing(taken)}. Rename or remove them.")

    def beside(self, added: pd.DataFrame) -> Iterator[pa.RecordBatch]:
        """Every row as it was written, followed by its row of `added`."""
        start = 0
        for source in self._sources:
            for batch in source.batches():
                rows = added.iloc[start : start + len(batch.lines)]
                extra = pa.Table.from_pandas(rows, preserve_index=False)
                columns = [
                    *batch.cells.values(),
                    *(column.combine_chunks() for column in extra.columns),
                ]
                yield pa.RecordBatch.from_arrays(columns, [*source.header, *added.columns])
                start += len(rows)
