"""Preparing a home's name proxy in a second process, while this one does work that needs none."""

import multiprocessing
import signal
from collections.abc import Callable, Iterator, MutableSequence
from contextlib import contextmanager, suppress
from pathlib import Path

from fairness_core.progress import Progress
from pipelines.stages import SHARED
from pipelines.store.home import Home
from pipelines.store.work import SharedWork

POLL_SECONDS = 0.25
"""A judgement: often enough for a progress bar to move smoothly."""


@contextmanager
def proxy_in_background(home: Home) -> Iterator[Callable[[Progress], None]]:
    """Build the shared stages that the store lacks. The context's value waits for them.

    The second process only fills the store. The next run materializes what it finds there, and
    builds the rest, so it is also that run which reports any failure.
    """
    work = SharedWork(home)
    if all(work.entry(stage).whole for stage in SHARED):
        yield lambda progress: None
        return
    # A thread would share the interpreter's lock, and torch's random state, with the audit.
    context = multiprocessing.get_context("spawn")
    steps = context.RawArray("q", [0, 1])
    process = context.Process(target=_build, args=(home.root, steps))

    def wait(progress: Progress) -> None:
        while process.is_alive():
            progress("Preparing the name proxy", steps[0], steps[1])
            process.join(POLL_SECONDS)

    process.start()
    try:
        yield wait
    finally:
        process.terminate()
        process.join()


def _build(root: Path, steps: MutableSequence[int]) -> None:
    # Ctrl-C is the parent's to handle, which then ends this process. The store allows for a kill.
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def tell(label: str, done: int, total: int) -> None:
        steps[:] = [done, total]

    with suppress(Exception):
        work = SharedWork(Home.open(root), tell)
        for stage in SHARED:
            work.get(stage)
