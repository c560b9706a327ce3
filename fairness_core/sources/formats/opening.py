"""The choice of a file's reader, and the readers of Parquet, Delta Lake and data frames."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fairness_core.errors import InputError
from fairness_core.sources.formats.delimited import open_text
from fairness_core.sources.formats.source import READ_ROWS, Batch, Source, in_batches, readable
from fairness_core.sources.listing import DELTA_LOG, QUERY, WORKBOOK, is_parquet
from fairness_core.sources.values.cells import from_values, ordinary

_OTHER_FORMATS = {".sas7bdat": "SAS", ".xpt": "SAS", ".dta": "Stata", ".sav": "SPSS", ".rds": "R"}


def open_file(
    path: Path,
    name: str,
    wanted: Collection[str] = (),
    sheet: str | None = None,
    *,
    keep_blank: bool = False,
) -> Source:
    """Open a file of records. The `wanted` columns help to find its header and its sheet.

    Rows of empty cells are passed over. `keep_blank` keeps them in a file that has only the
    wanted columns, where such a row can be a person of whom nothing is known.
    """
    with readable(name):
        if path.stat().st_size == 0:
            raise InputError(f"{name} is empty. Export it again, or remove it.")
        if path.parent.name == DELTA_LOG:
            return _open_delta(path, name)
        if path.name.endswith(QUERY):
            from fairness_core.sources.formats.database import open_fetched

            return open_fetched(path, name)
        if program := _OTHER_FORMATS.get(Path(path.name.lower().removesuffix(".gz")).suffix):
            raise InputError(f"{name} is a {program} file. Export it as CSV or Parquet.")
        if is_parquet(path):
            return _open_parquet(path, name)
        if path.suffix.lower() in WORKBOOK:
            from fairness_core.sources.formats.workbook import open_workbook

            return open_workbook(path, name, wanted, sheet, keep_blank)
        return open_text(path, name, wanted, keep_blank)


def column_of(series: pd.Series) -> pa.Array:
    """A data frame's column, in one of the types that the parsers know."""
    try:
        return ordinary(pa.chunked_array(pa.array(series, from_pandas=True)).combine_chunks())
    except (pa.ArrowException, OverflowError):
        return from_values(series.astype(object).where(series.notna(), None))


def open_frame(frame: pd.DataFrame) -> Source:
    """A data frame, whose lines are its positions from 1."""

    def column(index: int) -> pa.Array:
        return column_of(frame.iloc[:, index])

    header, lines = [str(name) for name in frame.columns], np.arange(len(frame)) + 1
    return Source("the data frame", header, partial(in_batches, column, lines))


def _open_parquet(path: Path, name: str) -> Source:
    stored = pq.read_schema(path).names
    # Spark writes instants in an old type that is always in UTC, and does not say so.
    instants = [c.name for c in pq.read_metadata(path).schema if c.physical_type == "INT96"]
    # A partitioned folder keeps a column in its paths, such as state=TX/part-0.parquet.
    pairs = (part.split("=", 1) for part in path.parent.parts if "=" in part)
    partitions = {
        key: pa.scalar(None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value), "string")
        for key, value in pairs
        if key not in stored
    }
    header = [*(name for name in stored if not name.startswith("__index_level_")), *partitions]

    def with_partitions(part: pa.RecordBatch) -> pa.RecordBatch:
        for key in set(instants).intersection(part.schema.names):
            zoned = part[key].cast(pa.timestamp("ns", "UTC"))
            part = part.drop_columns([key]).append_column(key, zoned)
        for key, value in partitions.items():
            part = part.append_column(key, pa.repeat(value, len(part)))
        return part

    def batches(positions: Sequence[int]) -> Iterator[Batch]:
        names = {index: header[index] for index in positions}
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            columns = [column for column in names.values() if column in stored]
            parts = file.iter_batches(READ_ROWS, columns=columns, use_threads=False)
            yield from _numbered(map(with_partitions, parts), names, file.metadata.num_rows)

    return Source(name, header, batches)


def _open_delta(commit: Path, name: str) -> Source:
    """A Delta table as of one commit of its log, and so without the rows deleted by then."""
    with _delta_errors(name):
        from deltalake import DeltaTable, QueryBuilder

        table = DeltaTable(commit.parents[1], version=int(commit.stem))
        header = [field.name for field in table.schema().fields]
        # Only a scan in one partition gives the rows in the same order every time.
        settings = {"target_partitions": "1", "batch_size": str(READ_ROWS)}
        engine = QueryBuilder({f"datafusion.execution.{k}": v for k, v in settings.items()})
        run = engine.register("records", table).execute
        total = pa.table(run("select count(*) from records"))[0][0].as_py()

    def batches(positions: Sequence[int]) -> Iterator[Batch]:
        names = {index: header[index] for index in positions}
        quoted = ", ".join('"' + column.replace('"', '""') + '"' for column in names.values())
        with _delta_errors(name):
            parts = map(pa.record_batch, run(f"select {quoted} from records"))
            yield from _numbered(parts, names, total)

    return Source(name, header, batches)


@contextmanager
def _delta_errors(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise InputError(
            f"{name} is a Delta Lake table, which needs the package deltalake to tell its rows "
            "from those deleted. Run: pip install deltalake"
        ) from None
    except Exception:  # The library raises plain exceptions too, and their words may quote a row.
        raise InputError(
            f"{name} is a Delta Lake table that cannot be read: a file of it is missing or "
            "damaged, or it uses a feature that deltalake lacks. Export it as Parquet."
        ) from None


def _numbered(parts: Iterable[pa.RecordBatch], names: dict[int, str], rows: int) -> Iterator[Batch]:
    """A stream of so many `rows`, numbered from 1. `names` gives the column at each position."""
    line = 0
    for part in filter(len, parts):
        lines, line = np.arange(len(part)) + line + 1, line + len(part)
        yield Batch({i: ordinary(part[name]) for i, name in names.items()}, lines, line / rows)
