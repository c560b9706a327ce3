"""A whole audit with 20 features, against reading the file and running surgeo, or another checkout.

Each is a new process. The name proxy is trained beforehand, as it is once per machine.
"""

import argparse
import shutil
import time
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from benchmarks.costs import HEADINGS, HERE, Cost, cost
from benchmarks.studies import print_table
from fairness_core.synthetic.insurance import write_insurance_book
from pipelines.defs.instance import open_instance
from pipelines.store.home import Home

SURGEO = """
import sys, pandas, surgeo
records = pandas.read_csv(sys.argv[1], dtype={"zip": str})
surgeo.BIFSGModel().get_probabilities(records["first_name"], records["last_name"], records["zip"])
"""


def csv_book(work: Path, rows: int) -> Path:
    """The settings of one month of `rows` policies."""
    folder = work / f"csv-{rows}"
    settings = write_insurance_book(folder, rows=rows, months=1, features=20, truth_lag=0).settings
    settings.write_text(settings.read_text().replace('unit = "$"\n', ""))  # A baseline may lack it.
    return settings


def parquet_book(work: Path, rows: int, drawn: int) -> Path:
    """The same as one Parquet file, which repeats `drawn` policies under new ids."""
    settings = work / f"parquet-{rows}-of-{drawn}" / "audit.toml"
    if settings.exists():
        return settings
    original = csv_book(work, drawn)
    (records,) = original.parent.glob("records/*.csv")
    table = csv.read_csv(
        records, convert_options=csv.ConvertOptions(column_types={"zip": "string"})
    )
    settings.parent.mkdir(exist_ok=True)
    with pq.ParquetWriter(settings.with_name("records.parquet"), table.schema) as writer:
        for start in range(0, rows, drawn):
            copy = table[: rows - start]
            numbers = pa.array(np.arange(len(copy)) + start).cast(pa.string())
            ids = pc.binary_join_element_wise("P2601", numbers, "-")
            writer.write_table(copy.set_column(0, "policy_id", ids))
    settings.write_text(original.read_text().replace("records/*.csv", "records.parquet"))
    return settings


def trained_home(work: Path, checkout: Path) -> Path:
    """A home in which a small audit has made what all audits share."""
    home = work / ("home" if checkout == HERE else "baseline-home")
    given = csv_book(work, 5000)
    # A home refuses a second settings file under one name.
    own = given.with_name("warm-up.toml")
    own.write_text(given.read_text().replace('"auto-pricing"', '"warm-up"'))
    cost("-m", "pipelines", "run", own, "--home", home, checkout=checkout)
    return home


def audit(settings: Path, trained: Path, checkout: Path) -> tuple[Cost, dict[str, float]]:
    """The cost of an audit in a copy of the `trained` home, and the seconds of each step."""
    with TemporaryDirectory(dir=trained.parent) as scratch:
        home = shutil.copytree(trained, Path(scratch, "home"), symlinks=True)
        started = time.time()
        spent = cost("-m", "pipelines", "run", settings, "--home", home, checkout=checkout)
        steps: dict[str, float] = defaultdict(float)
        with open_instance(Home.open(home)) as instance:
            for run in reversed(instance.get_run_ids()):
                for step in instance.get_run_step_stats(run):
                    if step.start_time and step.end_time and step.start_time > started:
                        steps[step.step_key.split("__")[-1]] += step.end_time - step.start_time
    steps["outside the steps"] = spent.seconds - sum(steps.values())
    return spent, steps


def measure(work: Path, sizes: list[int], parquet: bool, baseline: Path | None) -> None:
    checkouts = {"Audit": HERE} | ({"Baseline": baseline.resolve()} if baseline else {})
    homes = {label: trained_home(work, checkout) for label, checkout in checkouts.items()}
    costs, steps = {}, {}
    if not (parquet or baseline):
        records = csv_book(work, sizes[0]).parent.glob("records/*.csv")
        costs[f"Reading and surgeo, {sizes[0]:,} rows"] = cost("-c", SURGEO, *records)
    for rows in sizes:
        settings = parquet_book(work, rows, sizes[0]) if parquet else csv_book(work, rows)
        for label, checkout in checkouts.items():
            name = f"{label}, {rows:,} rows"
            costs[name], steps[name] = audit(settings, homes[label], checkout)
            print(name, *costs[name].cells, sep="; ", flush=True)
    print_costs(costs, steps)


def print_costs(costs: dict[str, Cost], steps: dict[str, dict[str, float]]) -> None:
    ratios = ["", *(after.against(before) for before, after in pairwise(costs.values()))]
    print_table(
        ["Work", *HEADINGS, "Against the row above (processor)"],
        ([name, *costs[name].cells, ratio] for name, ratio in zip(costs, ratios, strict=True)),
    )
    if keys := dict.fromkeys(key for each in steps.values() for key in each):
        print_table(
            ["Step", *steps],
            ([key, *(f"{each.get(key, 0):.1f} s" for each in steps.values())] for key in keys),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000])
    parser.add_argument("--parquet", action="store_true", help="Later sizes repeat the first.")
    parser.add_argument("--baseline", type=Path, help="Another checkout, in place of surgeo.")
    parser.add_argument("--work", type=Path, help="Keeps the books and proxies for later runs.")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        work = (options.work or Path(scratch)).resolve()
        measure(work, options.rows, options.parquet, options.baseline)


if __name__ == "__main__":
    main()
