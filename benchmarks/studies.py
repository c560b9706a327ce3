"""What the benchmarks share: printing a table, and where the validation data lies."""

from collections.abc import Iterable, Sequence
from pathlib import Path

VALIDATION = Path(__file__).resolve().parents[2] / "shared" / "data" / "validation"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, each row as soon as it is ready."""
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header), flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
