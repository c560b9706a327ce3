"""How long work tells its caller how far it has come."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with a label, the steps done and the steps in all."""


def silent(label: str, done: int, total: int) -> None:
    """Report nothing."""
