"""What a thirteenth monthly file costs: which files are read, and how long a sensor tick takes.

Times are processor seconds.
"""

import argparse
import tempfile
import time
from pathlib import Path

from benchmarks.studies import print_table
from fairness_core.synthetic.insurance import write_insurance_book
from pipelines.cli.launch import launcher
from pipelines.defs.automation import run_requests
from pipelines.plan import Task
from pipelines.store.audit import Audit
from pipelines.store.home import Home
from pipelines.store.intake import intake
from pipelines.store.work import Work


def trial(scratch: Path, rows: int) -> list[str]:
    book = write_insurance_book(scratch, rows=rows, months=13)
    with book.settings.open("a") as file:
        file.write("[schedule]\nsettle_seconds = 0\n")
    last = max(scratch.glob("records/*.csv"))
    held_back = last.rename(scratch / last.name)
    home, cells = Home.open(scratch / "home"), [f"{rows:,}"]
    for arrival in (None, held_back):
        if arrival:
            arrival.rename(last)
        work = Work.on(Audit.load(home, book.settings))
        home.register(work.audit.registration)
        with launcher(work) as dagster:
            times = [time.process_time()]
            run_requests(work.audit, dagster.instance, "sensor")
            times.append(time.process_time())
            dagster.run(Task([intake]))
            times.append(time.process_time())
            run_requests(work.audit, dagster.instance, "sensor")
            times.append(time.process_time())
        noticing, reading, planning = (times[n + 1] - times[n] for n in range(3))
        cells += [str(work.entry(intake).manifest.facts["files read now"]), f"{reading:.1f} s"]
    return [*cells, f"{noticing:.2f} s", f"{planning:.2f} s"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[2000, 200_000], help="A month's.")
    results = []
    for rows in parser.parse_args().rows:
        with tempfile.TemporaryDirectory() as scratch:
            results.append(trial(Path(scratch), rows))
    heads = ["Rows a month", "Files read at first", "In", "For the 13th", "In"]
    print_table([*heads, "Tick that sees the file", "Tick that plans 13 periods"], results)


if __name__ == "__main__":
    main()
