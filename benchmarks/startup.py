"""How long `disparity --help` and a run with nothing to do take, against importing torch."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.resilience import quick_home
from benchmarks.studies import print_table
from fairness_core.synthetic.insurance import write_insurance_book

DISPARITY = [sys.executable, "-m", "pipelines"]
REPEATS = 7


def seconds(command: list[str]) -> float:
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        # Six periods from names, as in the demo. Their size does not matter when nothing is read.
        book = write_insurance_book(Path(scratch), rows=2000)
        home = quick_home(Path(scratch) / "home")
        run = [*DISPARITY, "run", str(book.settings), "--home", str(home.root)]
        seconds(run)
        commands = [[sys.executable, "-c", "import torch"], [*DISPARITY, "--help"], run]
        rounds = [[seconds(command) for command in commands] for _ in range(REPEATS)]
    torch, usage, idle = map(statistics.median, zip(*rounds, strict=True))
    print_table(
        ["Work", f"Median of {REPEATS}", "Over importing torch", "Target"],
        [
            ["`import torch`", f"{torch:.2f} s", "", ""],
            ["`disparity --help`", f"{usage:.2f} s", f"{usage / torch:.2f}×", "under 0.2×"],
            ["`run` with nothing to do", f"{idle:.2f} s", f"{idle / torch:.2f}×", "under 1.5×"],
        ],
    )


if __name__ == "__main__":
    main()
