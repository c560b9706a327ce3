"""The callback through which a long computation reports its progress."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with a label, the steps done and the steps in all."""


def silent(label: str, done: int, total: int) -> None:
    """Report nothing."""
