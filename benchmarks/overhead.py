"""What is added to a cost by the pipeline, more questions, a wide feature or a busy neighbour.

Each is a new process. The name proxy is trained beforehand, as it is once per machine.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.costs import HERE, Cost, cost, environment
from benchmarks.studies import print_table
from benchmarks.whole_audit import audit, csv_book, print_costs, trained_home
from fairness_core.limits import MAX_LEVELS
from fairness_core.synthetic.insurance import write_insurance_book
from fairness_core.synthetic.mortgages import write_mortgage_book

REPEATS = 3
SURGEO_TO_PARQUET = """
import sys, pandas, surgeo
records = pandas.read_csv(sys.argv[1], dtype={"zip": str})
names = (records[column] for column in ("first_name", "last_name", "zip"))
found = surgeo.BIFSGModel().get_probabilities(*names).select_dtypes("number")
records.join(found).to_parquet(sys.argv[2])
"""


def small(work: Path, rows: int = 20_000) -> None:
    home = trained_home(work, HERE)
    book = write_insurance_book(work / f"small-{rows}", rows=rows, months=1, truth_lag=0)
    rounds = [
        (cost("-c", "import torch, dagster"), *audit(book.settings, home, HERE))
        for _ in range(REPEATS)
    ]
    rounds.sort(key=lambda each: each[1].processor / each[0].processor)
    imports, spent, steps = rounds[REPEATS // 2]
    name = f"An audit of {rows:,} rows"
    print_costs({"Importing torch and Dagster": imports, name: spent}, {name: steps})


def questions(work: Path, rows: int = 1_000_000) -> None:
    """The mortgage book's denials by race, and then both its outcomes by all four attributes."""
    given = write_mortgage_book(work / f"mortgages-{rows}", rows=rows).settings
    text, attributes = given.read_text(), '["race", "sex", "age"]'
    settings = {
        "One question": text[: text.rindex("[[outcomes]]")].replace(attributes, '["race"]'),
        "Eight questions": text.replace(attributes, '["race", "sex", "age", "race_sex"]'),
    }
    _compare(work, given.parent, settings)


def levels(work: Path, rows: int = 1_000_000) -> None:
    """The book of `whole_audit` with a county, which only the second audit has as a feature."""
    original, folder = csv_book(work, rows), work / f"levels-{rows}"
    (folder / "records").mkdir(parents=True, exist_ok=True)
    for path in original.parent.glob("records/*.csv"):
        records = pd.read_csv(path, dtype=str, keep_default_na=False, engine="pyarrow")
        county = pd.Index(np.random.default_rng(0).integers(MAX_LEVELS, size=len(records)))
        records["county"] = "C" + county.astype(str)
        records.to_csv(folder / "records" / path.name, index=False)
    text = original.read_text()
    wide = text.replace("features = [", 'features = ["county", ')
    _compare(work, folder, {"20 features": text, f"And {MAX_LEVELS:,} levels": wide})


def proxy(work: Path, rows: int = 1_000_000) -> None:
    """The probabilities added to the book of `whole_audit`, from CSV to Parquet."""
    home, (records,) = trained_home(work, HERE), csv_book(work, rows).parent.glob("records/*.csv")
    names = ["--surname", "last_name", "--first-name", "first_name", "--zip", "zip"]
    with TemporaryDirectory(dir=work) as out:
        ours = ["proxy", str(records), *names, "--home", str(home), "-o", f"{out}/ours.parquet"]
        theirs = [SURGEO_TO_PARQUET, str(records), f"{out}/theirs.parquet"]
        rounds = [(cost("-m", "pipelines", *ours), cost("-c", *theirs)) for _ in range(REPEATS)]
    rounds.sort(key=lambda each: each[1].seconds / each[0].seconds)
    names = ["`disparity proxy`", "pandas and surgeo"]
    print_costs(dict(zip(names, rounds[REPEATS // 2], strict=True)), {})


def demo(work: Path, baseline: Path | None = None) -> None:
    """When the demo prints its first report, against the whole demo of `baseline` or its own."""
    checkouts = {"This checkout": HERE} | ({"Baseline": baseline.resolve()} if baseline else {})
    times = {label: _demo_seconds(work, checkout) for label, checkout in checkouts.items()}
    *_, (_, against) = times.values()
    print_table(
        ["Demo", "The first report", "The whole demo", "The first, over the last row's whole"],
        (
            [label, f"{first:.0f} s", f"{whole:.0f} s", f"{first / against:.2f}×"]
            for label, (first, whole) in times.items()
        ),
    )


def _demo_seconds(work: Path, checkout: Path) -> tuple[float, float]:
    """To its first report and to its end, in a new home and with an empty cache."""
    with TemporaryDirectory(dir=work) as home:
        command = [sys.executable, "-m", "pipelines", "demo", "--home", f"{home}/home"]
        own = {"DISPARITY_CACHE": f"{home}/cache", "PYTHONUNBUFFERED": "1"}
        variables, started = environment(checkout) | own, time.perf_counter()
        with subprocess.Popen(command, cwd=checkout, env=variables, stdout=subprocess.PIPE) as run:
            assert run.stdout
            shown = [time.perf_counter() for line in run.stdout if line.startswith(b"Report:")]
        whole = time.perf_counter() - started
    if run.returncode or not shown:
        raise RuntimeError(f"The demo of {checkout} failed.")
    return shown[0] - started, whole


def neighbour(work: Path) -> None:
    """The demo in a new home, so with the training of the name proxy."""

    def whole() -> Cost:
        with TemporaryDirectory(dir=work) as home:
            os.environ["DISPARITY_CACHE"] = f"{home}/cache"
            return cost("-m", "pipelines", "demo", "--home", f"{home}/home")

    alone = whole()
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            print_costs({"The demo alone": alone, "Beside one busy process": whole()}, {})
        finally:
            busy.kill()


def _compare(work: Path, folder: Path, settings: dict[str, str]) -> None:
    """An audit of the records in `folder` under each of these settings."""
    home, costs, steps = trained_home(work, HERE), {}, {}
    for name, text in settings.items():
        (path := folder / f"{name}.toml").write_text(text)
        costs[name], steps[name] = audit(path, home, HERE)
    print_costs(costs, steps)


def main() -> None:
    trials = {trial.__name__: trial for trial in (small, questions, levels, proxy, demo, neighbour)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=trials)
    parser.add_argument("--rows", type=int, nargs=1, default=[], help="Not for the demo.")
    parser.add_argument("--work", type=Path, help="Keeps the books and the proxy for later runs.")
    parser.add_argument("--baseline", type=Path, help="For the demo: another checkout to time.")
    options = parser.parse_args()
    if options.baseline and options.trial != "demo":
        parser.error("--baseline is for the demo only.")
    with TemporaryDirectory() as scratch:
        (work := (options.work or Path(scratch)).resolve()).mkdir(exist_ok=True)
        arguments = [options.baseline] if options.trial == "demo" else options.rows
        trials[options.trial](work, *arguments)


if __name__ == "__main__":
    main()
