"""Great Expectations in a second process, which imports it while this one imports the rest."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

from pipelines.collector import import_uncollected

if TYPE_CHECKING:
    import pandas as pd

    from fairness_core.expectations import Suite, Validator


@contextmanager
def validator_in_background() -> Iterator["Validator | None"]:
    """The validator, or None where a second process would save nothing.

    A thread would not do, since importing holds the interpreter's lock.
    """
    if "great_expectations" in sys.modules or (os.cpu_count() or 1) < 2:
        yield None
        return
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs,))
    with theirs:
        process.start()
    try:
        yield partial(_ask, ours)
    finally:
        process.kill()
        process.join()
        ours.close()


def _ask(pipe: Connection, suite: "Suite", frame: "pd.DataFrame") -> dict[str, int]:
    """If the second process has ended, this one validates, and so meets any error itself."""
    with suppress(EOFError, OSError):
        pipe.send((suite, frame))
        return pipe.recv()
    from pipelines.defs.expectations import validate

    return validate(suite, frame)


def _serve(pipe: Connection) -> None:
    """Answer until the pipe closes. An error ends it in silence, as its text may quote a value."""
    # Ctrl-C is the parent's to handle, which then ends this process.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(Exception):
        import_uncollected("pipelines.defs.expectations")
        from tqdm import tqdm

        from pipelines.defs.expectations import validate

        # Its own lock is a semaphore, which Python reports as leaked once this process is killed.
        tqdm.set_lock(threading.RLock())
        while True:
            pipe.send(validate(*pipe.recv()))
