"""Reusing the connections to Dagster's SQLite files.

Dagster opens one for each statement. SQLite then reads the schema again, and on closing copies its
log into the file, which together were measured at half of Dagster's time between steps.
"""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Engine, event

MAX_IDLE = 4
"""One each for the runs, the index of events and the present run's events, and one to spare."""


class _Pooled(sqlite3.Connection):
    file: str
    pool: "_Pool"

    def close(self) -> None:
        self.pool.take_back(self)


class _Pool:
    def __init__(self, folder: Path) -> None:
        self._folder, self._most, self._lock = folder, MAX_IDLE, threading.RLock()
        self._idle: list[_Pooled] = []

    def connect(self, dialect: Any, record: Any, given: list[str], options: Any) -> _Pooled | None:
        """SQLAlchemy's `do_connect`. None leaves the connection to it."""
        if dialect.name != "sqlite" or not Path(file := given[0]).is_relative_to(self._folder):
            return None
        with self._lock:
            for connection in self._idle:
                if connection.file == file:
                    self._idle.remove(connection)
                    return connection
        new = not Path(file).exists()
        connection = sqlite3.connect(file, factory=_Pooled, **options)
        # The log then goes to disk at checkpoints. A power cut may lose events, and harms no file.
        connection.execute("PRAGMA synchronous = NORMAL")
        if new:
            connection.execute("PRAGMA journal_mode = WAL")  # Dagster does, but after its tables
        connection.file, connection.pool = file, self
        return connection

    def take_back(self, *connections: _Pooled) -> None:
        with self._lock:
            self._idle += connections
            while len(self._idle) > self._most:
                sqlite3.Connection.close(self._idle.pop(0))

    def close(self) -> None:
        self._most = 0
        self.take_back()


@contextmanager
def reused_connections(folder: Path) -> Iterator[None]:
    """Pool the connections that SQLAlchemy makes to SQLite files under `folder`."""
    pool = _Pool(folder)
    event.listen(Engine, "do_connect", pool.connect)
    try:
        yield
    finally:
        event.remove(Engine, "do_connect", pool.connect)
        pool.close()
