"""Keeping the numerical libraries to one thread each."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits


@contextmanager
def one_thread() -> Iterator[None]:
    """For the libraries imported so far. It also serves as a decorator.

    Their threads spin while they wait for each other, so on a busy machine two are many times
    slower than one. They also round differently by their number. Cores are used by taking a
    block on each.
    """
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        stack.enter_context(threadpool_limits(1))
        yield
