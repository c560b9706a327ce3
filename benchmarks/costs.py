"""What a new Python process costs: its time, its processor time and its peak memory."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parents[1]
# A child's peak memory counts its parent's at the fork, so a small process stands in between.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


class Cost(NamedTuple):
    seconds: float
    processor: float
    gigabytes: float

    @property
    def cells(self) -> list[str]:
        """For a table, under `HEADINGS`."""
        return [f"{self.seconds:.1f} s", f"{self.processor:.1f} s", f"{self.gigabytes:.2f} GB"]

    def against(self, other: "Cost") -> str:
        """The ratio of the times, and that of the processor times."""
        return f"{self.seconds / other.seconds:.2f}× ({self.processor / other.processor:.2f}×)"


HEADINGS = ["Time", "Processor time", "Peak memory"]


def environment(checkout: Path) -> dict[str, str]:
    """For a process on the code of `checkout`, which keeps its bytecode as an installation does."""
    paths = os.pathsep.join(map(str, (checkout, checkout / "data")))
    return os.environ | {"PYTHONPATH": paths, "PYTHONDONTWRITEBYTECODE": ""}


def cost(*arguments: str | Path, checkout: Path = HERE) -> Cost:
    """Of Python with these arguments, on the code of `checkout`."""
    os.sync()  # What was written before is not this process's to wait for.
    command = [sys.executable, "-c", _MEASURE, sys.executable, *arguments]
    variables, started = environment(checkout), time.perf_counter()
    processor, peak = subprocess.check_output(command, cwd=checkout, env=variables).split()
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(time.perf_counter() - started, float(processor), int(peak) * unit / 1e9)
