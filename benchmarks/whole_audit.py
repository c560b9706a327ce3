"""A whole audit with 20 features at 1M and 10M rows, against reading the file and running surgeo.

Each is a new process. The name proxy is trained beforehand, as it is once per home.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.studies import print_table
from fairness_core.progress import silent
from fairness_core.synthetic.insurance import write_insurance_book
from pipelines.cli.runs import trained_proxy
from pipelines.defs.instance import open_instance
from pipelines.store.home import Home

SURGEO = """
import sys, pandas, surgeo
records = pandas.read_csv(sys.argv[1], dtype={"zip": str})
surgeo.BIFSGModel().get_probabilities(records["first_name"], records["last_name"], records["zip"])
"""
# A child's peak memory counts its parent's at the fork, so a small process stands in between.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def cost(*arguments: str | Path) -> Cost:
    started = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-c", MEASURE, sys.executable, *arguments])
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(time.perf_counter() - started, int(peak) * unit / 1e9)


def step_seconds(home: Home) -> dict[str, float]:
    """Of the latest period's run. The run after it drew the trend."""
    with open_instance(home) as instance:
        steps = instance.get_run_step_stats(instance.get_run_ids(limit=2)[1])
    return {s.step_key.split("__")[-1]: (s.end_time or 0) - (s.start_time or 0) for s in steps}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--home", type=Path, help="A home whose trained proxy is borrowed.")
    options = parser.parse_args()
    audits, steps, peer = {}, {}, None
    with tempfile.TemporaryDirectory() as scratch:
        home = Home.open(Path(scratch) / "home")
        if options.home:
            shutil.copytree(Home.open(options.home).store / "shared", home.store / "shared")
        trained_proxy(home.root, silent)
        for rows in options.rows:
            folder = Path(scratch) / str(rows)
            book = write_insurance_book(folder, rows=rows, months=1, features=20, truth_lag=0)
            os.sync()
            peer = peer or cost("-c", SURGEO, *folder.glob("records/*.csv"))
            audits[rows] = cost("-m", "pipelines", "run", book.settings, "--home", home.root)
            steps[rows] = step_seconds(home)
            shutil.rmtree(folder)
    assert peer
    first = options.rows[0]
    table = [(f"Reading {first:,} rows and surgeo", peer, "", "")]
    for rows, audit in audits.items():
        against, name = (peer, "surgeo") if rows == first else (audits[first], f"{first:,} rows")
        target = "at most 12×" if rows == first else "at most 11× and 4 GB"
        ratio = f"{audit.seconds / against.seconds:.1f}× {name}"
        table.append((f"Audit of {rows:,} rows", audit, ratio, target))
    print_table(
        ["Work", "Time", "Peak memory", "Ratio", "Target"],
        ([n, f"{c.seconds:.0f} s", f"{c.gigabytes:.1f} GB", r, t] for n, c, r, t in table),
    )
    for rows, audit in audits.items():
        steps[rows]["reading the file, and start-up"] = audit.seconds - sum(steps[rows].values())
    print_table(
        ["Step", *(f"{rows:,} rows" for rows in steps)],
        ([name, *(f"{each[name]:.1f} s" for each in steps.values())] for name in steps[first]),
    )


if __name__ == "__main__":
    main()
