"""Where functions of a block of rows run: on local threads, or on a Dask cluster."""

import pickle
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from fairness_core.errors import InputError
from fairness_core.steps import STEPS
from fairness_core.threads import on_cores
from pipelines.failures import StepError, explain
from pipelines.store.code import source_digest

if TYPE_CHECKING:
    from distributed import Client, Future

    from fairness_core.data.table import Runner

CONNECT_SECONDS = 4
"""A judgement: a scheduler that is up answers at once, and a wrong address should fail fast."""
WORKERLESS_SECONDS = 30
"""A judgement: long enough for Dask to restart a worker that has died."""
BLOCKS_IN_FLIGHT = 64
"""A judgement: it keeps dozens of workers busy, and bounds the results that wait in memory."""


@contextmanager
def connect(scheduler: str | None) -> Iterator["Runner"]:
    """A runner on the scheduler's workers, or on local threads if there is no scheduler."""
    if not scheduler:
        yield on_cores
        return
    try:
        import dask
        from distributed import Client
    except ImportError:
        raise InputError(
            'dask_scheduler is set, but Dask is not installed. Install the "dask" extra.'
        ) from None
    # Python 3.11 cannot parse in two threads at once. Pydantic parses as a result's class is made,
    # and Dask's thread as it logs the traceback of a lost worker.
    for module in (module for step in STEPS.values() for module in step.modules):
        import_module(module)
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {scheduler}. Start one there, "
            "or remove dask_scheduler to run in one process."
        ) from None
    # A function that carries the name tables is large by design, and is sent only once.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
        _require_same_version(client)
        yield partial(_map, client)


def _require_same_version(client: "Client") -> None:
    def version() -> str | None:
        """Nested, so that its code is sent: another version may have none of our functions."""
        from importlib import import_module

        try:
            return import_module("pipelines.store.code").source_digest()
        except (ImportError, AttributeError):
            return None

    for worker, found in client.run(version).items():
        if found != source_digest():
            raise _version_error(f"The Dask worker at {worker}")


def _version_error(worker: str) -> InputError:
    return InputError(
        f"{worker} does not have this version of disparity-audit, and could give other figures. "
        "Install the same version on every worker, and restart them."
    )


def _map(client: "Client", function: Callable[[Any], Any], blocks: Iterable[Any]) -> Iterator[Any]:
    # A task, unlike scattered data, can be redone when the worker that holds it dies.
    shared = client.submit(pickle.loads, pickle.dumps(function), pure=False)
    pending: deque[Future] = deque()
    for block in blocks:
        pending.append(client.submit(_call, source_digest(), shared, [block], pure=False))
        if len(pending) == BLOCKS_IN_FLIGHT:
            yield _wait(client, pending.popleft())
    while pending:
        yield _wait(client, pending.popleft())


def _call(wanted: str, function: Callable[[Any], Any], arguments: list[Any]) -> Any:
    """Errors come back as values, since a worker would write their text to its log."""
    if wanted != source_digest():  # it has joined since the run began
        return _version_error("A Dask worker")
    try:
        return function(*arguments)
    except InputError as error:
        return error
    except Exception as error:
        return StepError(f"On a Dask worker: {explain(error)}")


def _wait(client: "Client", future: "Future") -> Any:
    staffed_at = time.monotonic()
    while time.monotonic() - staffed_at < WORKERLESS_SECONDS:
        try:
            result = future.result(timeout=2)
        except TimeoutError:
            if client.nthreads():
                staffed_at = time.monotonic()
            continue
        if isinstance(result, Exception):
            raise result
        return result
    raise StepError(
        f"The Dask scheduler has had no worker for {WORKERLESS_SECONDS} seconds. "
        "Start one and run again."
    )
