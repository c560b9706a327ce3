"""What may be said about an error. A library's own words may quote a person's name."""

import os
import traceback
from pathlib import Path

from fairness_core.errors import InputError, UnreachableError

FAILED, BAD_INPUT, DISPARITY = 1, 2, 3


class StepError(Exception):
    """Work stopped, for a reason that is safe to print and to log."""


class BlockedError(StepError):
    """A blocking check failed on something that the work depends on."""


class UnsettledError(StepError):
    """A file may still be being written."""


def explain(error: BaseException) -> str:
    """Our own message, the system's, or else only the error's type and where it was raised."""
    if isinstance(error, InputError | StepError | UnreachableError):
        return str(error)
    if os.environ.get("DISPARITY_DEBUG"):
        return "".join(traceback.format_exception(error))
    if isinstance(error, OSError) and error.errno:
        where = f": {error.filename}" if error.filename else ""
        return f"{os.strerror(error.errno)}{where}. Stored results are safe; mend it and run again."
    frames = traceback.extract_tb(error.__traceback__)[-4:]
    trail = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    return (
        f"Unexpected {type(error).__name__} at {trail}. Its text is withheld, as it could quote "
        "a record; set DISPARITY_DEBUG=1 to see it."
    )


def exit_status(error: BaseException) -> int:
    return BAD_INPUT if isinstance(error, InputError) else FAILED
