"""What is added to a cost by the pipeline, more questions, a wide feature or a busy neighbour.

Each is a new process. The name proxy is trained beforehand, as it is once per machine.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.costs import HERE, Cost, cost
from benchmarks.whole_audit import audit, csv_book, print_costs, trained_home
from fairness_core.limits import MAX_LEVELS
from fairness_core.synthetic.insurance import write_insurance_book
from fairness_core.synthetic.mortgages import write_mortgage_book

REPEATS = 3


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


def neighbour(work: Path) -> None:
    """The demo in a new home, so with the training of the name proxy."""

    def demo() -> Cost:
        with TemporaryDirectory(dir=work) as home:
            os.environ["DISPARITY_CACHE"] = f"{home}/cache"
            return cost("-m", "pipelines", "demo", "--home", f"{home}/home")

    alone = demo()
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            print_costs({"The demo alone": alone, "Beside one busy process": demo()}, {})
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
    trials = {trial.__name__: trial for trial in (small, questions, levels, neighbour)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=trials)
    parser.add_argument("--rows", type=int, nargs=1, default=[], help="Not for the neighbour.")
    parser.add_argument("--work", type=Path, help="Keeps the books and the proxy for later runs.")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        (work := (options.work or Path(scratch)).resolve()).mkdir(exist_ok=True)
        trials[options.trial](work, *options.rows)


if __name__ == "__main__":
    main()
