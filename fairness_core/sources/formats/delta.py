"""Delta Lake tables, through the optional package deltalake."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from fairness_core.errors import InputError
from fairness_core.sources.formats.source import READ_ROWS, Batch, Source, numbered


def open_delta(commit: Path, name: str) -> Source:
    """A Delta table as of one commit of its log, and so without the rows deleted by then."""
    with _faults(name):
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
        with _faults(name):
            parts = map(pa.record_batch, run(f"select {quoted} from records"))
            yield from numbered(parts, names, total)

    return Source(name, header, batches)


@contextmanager
def _faults(name: str) -> Iterator[None]:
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
