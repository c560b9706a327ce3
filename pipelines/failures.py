"""Error types, and messages for them that are safe to log: a library's text may quote a name."""

import errno
import os
import sqlite3
import traceback
from pathlib import Path

from fairness_core.errors import InputError, UnreachableError

FAILED, BAD_INPUT, DISPARITY = 1, 2, 3


class StepError(Exception):
    """A step failed, with a message that is safe to print and to log."""


class BlockedError(StepError):
    """A blocking check failed on something that the work depends on."""


class UnsettledError(StepError):
    """A file may still be being written."""


class RetiredError(StepError):
    """Dagster still has the definitions of an audit that is no longer registered."""


def explain(error: BaseException) -> str:
    """A message that quotes no record.

    It is the error's own text if this package or the system wrote it. Otherwise it gives only the
    error's type and where it was raised.
    """
    if isinstance(error, InputError | StepError | UnreachableError):
        return str(error)
    if os.environ.get("DISPARITY_DEBUG"):
        return "".join(traceback.format_exception(error))
    if cannot_write(error):
        return (
            "No space left on the home's disk, or it has failed. Stored results are safe; "
            "make room and run again."
        )
    if isinstance(error, OSError) and error.errno:
        where = f": {error.filename}" if error.filename else ""
        return f"{os.strerror(error.errno)}{where}. Stored results are safe; mend it and run again."
    frames = traceback.extract_tb(error.__traceback__)[-4:]
    trail = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    return (
        f"Unexpected {type(error).__name__} at {trail}. Its text is withheld, as it could quote "
        "a record; set DISPARITY_DEBUG=1 to see it."
    )


def cannot_write(error: BaseException | None) -> bool:
    """Whether a full disk is behind it. SQLite takes one for an I/O error when it opens a file."""
    if error is None:
        return False
    if isinstance(error, sqlite3.Error):
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        return code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
    return os.strerror(errno.ENOSPC) in str(error) or cannot_write(error.__context__)


def exit_status(error: BaseException) -> int:
    return BAD_INPUT if isinstance(error, InputError) else FAILED
