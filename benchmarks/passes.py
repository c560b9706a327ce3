"""How often one period's stored rows are read from end to end, by stage.

A pass counts whether it reads one column or all, and the MC-dropout table counts as the period's.
"""

from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from benchmarks.resilience import quick_home
from benchmarks.studies import print_table
from fairness_core.data import table
from fairness_core.data.sample import PILOT_ROWS
from fairness_core.progress import silent
from fairness_core.synthetic.insurance import write_insurance_book
from pipelines.cli.runs import run_audit
from pipelines.store.entries import Entry

ROWS = 2 * PILOT_ROWS
"""A period that its pilot holds whole takes fewer passes."""
TARGET = 25


def count_passes(settings: Path, home: Path) -> Counter[str]:
    read, seal = table._read, Entry._seal
    passes = Counter[str]()

    def counted_read(block: tuple[table.Piece, ...], columns: list[str]) -> Any:
        if isinstance(first := block[0], Path) and first == table.part_path(first.parent, 0):
            passes[""] += 1
        return read(block, columns)

    def counted_seal(entry: Entry, *arguments: Any) -> None:
        passes[entry.folder.parents[1].name] += passes.pop("", 0)
        seal(entry, *arguments)

    with (
        patch.object(table, "_read", counted_read),
        patch.object(Entry, "_seal", counted_seal),
    ):
        if run_audit(quick_home(home), settings, silent).status:
            raise RuntimeError("The audit failed.")
    return +passes


def main() -> None:
    with TemporaryDirectory() as scratch:
        book = write_insurance_book(Path(scratch), rows=ROWS, months=1, truth_lag=0)
        passes = count_passes(book.settings, Path(scratch, "home"))
    print_table(
        [f"Stage, {ROWS:,} rows", "Passes"],
        [*passes.items(), (f"All (target: at most {TARGET})", passes.total())],
    )


if __name__ == "__main__":
    main()
