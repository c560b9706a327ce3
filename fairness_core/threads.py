"""Parallelism: one task to a core, with the numerical libraries limited to one thread each."""

import operator
import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

MAX_THREADS = 4
"""A judgement: each thread holds a block in memory, so this bounds a run's peak."""

T = TypeVar("T")


def on_cores(function: Callable[[Any], T], tasks: Iterable[Any]) -> Iterator[T]:
    """Like `map`, with a task on each core, which is quicker than every core on one task."""
    tasks, threads = list(tasks), min(os.cpu_count() or 1, MAX_THREADS)
    if min(len(tasks), threads) < 2:
        yield from map(function, tasks)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(function, tasks)


def streamed(function: Callable[[Any], T], tasks: Iterable[Any]) -> Generator[T, None, None]:
    """Like `on_cores`, for tasks or results that are too large to hold all at once.

    The caller's thread makes the next task while the cores work on those before it.
    """
    threads, running = min(os.cpu_count() or 1, MAX_THREADS), deque[Future[T]]()
    with ThreadPoolExecutor(threads) as pool:
        for task in tasks:
            running.append(pool.submit(function, task))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def together(*tasks: Callable[[], Any]) -> list[Any]:
    """The results of calling each of `tasks`, which are shared among the cores."""
    return list(on_cores(operator.call, tasks))


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS, OpenMP and torch, if already imported, to one thread. Also a decorator.

    Their threads spin while they wait for each other, so on a busy machine two are many times
    slower than one. They also round differently by their number.
    """
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        stack.enter_context(_libraries(len(sys.modules)).limit(limits=1))
        yield


@lru_cache(maxsize=1)
def _libraries(modules: int) -> ThreadpoolController:
    """The loaded thread pools. Finding them takes 5 ms, so it is cached until the next import."""
    return ThreadpoolController()
