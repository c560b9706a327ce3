"""A SQL query's rows, kept in a file. No error from here holds the URL or the database's words."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import sqlalchemy

from fairness_core.errors import InputError, UnreachableError
from fairness_core.progress import Progress, silent
from fairness_core.sources.formats.header import locate
from fairness_core.sources.formats.source import READ_ROWS, Batch, Source
from fairness_core.sources.listing import QUERY
from fairness_core.sources.used_columns import late_columns, market_columns, wanted_columns
from fairness_core.sources.values.cells import from_values, ordinary
from fairness_core.spec import AuditSpec

T = TypeVar("T")
BEGIN_READ_ONLY = dict.fromkeys(["postgresql", "mysql", "mariadb"], "START TRANSACTION READ ONLY")
BEGIN_READ_ONLY |= {"oracle": "SET TRANSACTION READ ONLY", "sqlite": "PRAGMA query_only = ON"}
_TESTED = ("postgresql", "sqlite")
"""Where the tests show that the database itself refuses a select that writes."""
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|--[^\r\n]*|/\*.*?\*/""", re.DOTALL)
_QUOTED_OTHERWISE = re.compile(
    r"""[\\#\[`]|\$\w*\$|\bq'|'''|\"\"\"|//|--\S|/\*!|/\*((?!\*/)[\s\S])*/\*"""
)
"""What starts a string or a comment in some dialects only, so that its end cannot be told."""
_WRITES = re.compile(
    r"\b(insert|update|delete|merge|into|create|alter|drop|truncate|grant|revoke|exec(ute)?|call"
    r"|commit)\b"
)


def fetch(spec: AuditSpec, path: Path, progress: Progress = silent) -> None:
    """Run the audit's query, and keep the columns that it needs at `path`, for `read_file`.

    The file's name must end in `QUERY`. It appears only when the last row has come, so no part
    of a result passes for the whole. The same rows give the same bytes.
    """
    options, total = pa.ipc.IpcWriteOptions(compression="zstd"), 0
    with TemporaryDirectory(dir=path.parent, prefix=".fetching-") as scratch:
        with pa.OSFile(str(Path(scratch, QUERY)), "wb") as file:
            # An Arrow stream to a batch, since SQLite's types, and those of nulls, vary among them.
            for batch in _batches(spec):
                with pa.ipc.new_stream(file, batch.schema, options=options) as stream:
                    stream.write_batch(batch)
                total += len(batch)
                progress(f"Fetching records ({total:,})", 0, 1)
        if not total:
            raise InputError(f"{QUERY} gives no rows. Check its conditions.")
        Path(scratch, QUERY).replace(path)


def open_fetched(path: Path, name: str) -> Source:
    """What `fetch` kept of a query: one Arrow stream after another."""

    def batches(positions: Sequence[int]) -> Iterator[Batch]:
        with pa.OSFile(str(path)) as file:
            line = 0
            while file.tell() < file.size():
                (part,) = pa.ipc.open_stream(file)
                lines, line = np.arange(len(part)) + line + 1, line + len(part)
                cells = {index: ordinary(part[index]) for index in positions}
                yield Batch(cells, lines, file.tell() / file.size())

    with pa.OSFile(str(path)) as file:
        return Source(name, pa.ipc.open_stream(file).schema.names, batches)


def _batches(spec: AuditSpec) -> Iterator[pa.RecordBatch]:
    assert spec.source
    variable = spec.source.url_variable
    if not (url := os.environ.get(variable, "").strip()):
        raise InputError(
            f"The environment variable {variable} (source.url_variable) is not set. Set it to "
            "the database's SQLAlchemy URL."
        )
    with ExitStack() as stack:
        engine = _safely(partial(_engine, url), partial(_bad_url, variable))
        require_one_select(spec.source.query, engine.name)
        connection = _safely(engine.connect, partial(_no_connection, variable))
        stack.callback(_safely, connection.close, _failed_query)
        if begin := BEGIN_READ_ONLY.get(engine.name):
            _safely(partial(connection.exec_driver_sql, begin), _failed_query)
        # As text for the driver, so that a colon or a percent sign in it is no parameter.
        connection.execution_options(stream_results=True, no_parameters=True)
        result = _safely(partial(connection.exec_driver_sql, spec.source.query), _failed_query)
        header, wanted = list(_safely(result.keys, _failed_query)), wanted_columns(spec)
        late = late_columns(spec)
        if spec.redlining and not spec.redlining.peers:
            more = [n for names in market_columns(spec).values() for n in names if n not in wanted]
            wanted, late = wanted | dict.fromkeys(more, ""), late + more
        # The first column is where a row of totals is labelled.
        kept = sorted({0, *locate(header, wanted, QUERY, late).values()})
        while rows := _safely(partial(result.fetchmany, READ_ROWS), _failed_query):
            columns = list(zip(*rows, strict=True))
            cells = [from_values(columns[index]) for index in kept]
            yield pa.record_batch(cells, [header[index] for index in kept])


def _engine(url: str) -> sqlalchemy.Engine:
    return sqlalchemy.create_engine(read_only_url(url), poolclass=sqlalchemy.NullPool)


def _safely(call: Callable[[], T], explain: Callable[[Exception], Exception]) -> T:
    try:
        return call()
    except Exception as error:
        fault = explain(error)
    # Raised out here, it is not chained to the driver's error, which may quote the URL or a row.
    raise fault


def _bad_url(variable: str, error: Exception) -> Exception:
    if isinstance(error, ModuleNotFoundError):
        return InputError(f'The URL in {variable} needs the driver "{error.name}". Install it.')
    return InputError(
        f"{variable} holds no SQLAlchemy URL, or one whose dialect is not installed. It should "
        "look like postgresql+psycopg2://user:password@host/database."
    )


def _no_connection(variable: str, error: Exception) -> Exception:
    return UnreachableError(
        f"The database in {variable} cannot be reached, or refused the login ({_code(error)}). "
        "Check that it is running, and the host or path, user and password in the URL."
    )


def _failed_query(error: Exception) -> Exception:
    if getattr(error, "connection_invalidated", False):
        return UnreachableError(
            "The connection to the database was lost before the last row, so none was stored. "
            "Run again."
        )
    return InputError(
        f"The database refused {QUERY} ({_code(error)}), which may only read. Its message is left "
        "out, since it may quote a record: a SQL client will show it."
    )


def _code(error: Exception) -> str:
    """The kind of the driver's error, such as UndefinedTable."""
    cause: Any = getattr(error, "orig", None) or error
    return type(cause).__name__


def require_one_select(query: str, dialect: str) -> None:
    """Refuse, before it is sent, a query that could write or could end its transaction."""
    query = query.lower()
    bare = _QUOTED.sub(" ", query)
    unquoted = query if _QUOTED_OTHERWISE.search(query) else bare
    if re.search(r";[\s;]*[^\s;]", unquoted) or not re.match(r"[\s(]*(select|with)\b", bare):
        raise InputError(
            f"{QUERY} was not sent: it must be one select statement, with no semicolon but at its "
            "end. An audit never changes a database."
        )
    if dialect not in _TESTED and (word := _WRITES.search(unquoted)):
        raise InputError(
            f'{QUERY} was not sent: it has the word "{word[0]}", and no read-only transaction can '
            f"be relied on in {dialect}. Use a plain select, and quote any column of that name."
        )


def read_only_url(given: str) -> sqlalchemy.URL:
    """SQLite is told to open its file for reading, or a mistyped path would make a new one."""
    url = sqlalchemy.make_url(given)
    if url.get_backend_name() != "sqlite" or not url.database:
        return url
    uri = url.database if "uri" in url.query else f"file:{quote(url.database)}"
    return url.set(database=uri).update_query_dict({"mode": "ro", "uri": "true"})
