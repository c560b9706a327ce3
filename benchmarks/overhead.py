"""What the pipeline adds: a small audit against its imports, and eight questions against one.

Each is a new process. The name proxy is trained beforehand, as it is once per home.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.costs import HEADINGS, HERE, Cost, cost
from benchmarks.studies import print_table
from benchmarks.whole_audit import audit, trained_home
from fairness_core.synthetic.insurance import write_insurance_book
from fairness_core.synthetic.mortgages import write_mortgage_book

REPEATS = 3


def small(work: Path, home: Path, rows: int) -> None:
    book = write_insurance_book(work / f"small-{rows}", rows=rows, months=1, truth_lag=0)
    rounds = [
        (cost("-c", "import torch, dagster"), *audit(book.settings, home, HERE))
        for _ in range(REPEATS)
    ]
    rounds.sort(key=lambda each: each[1].processor / each[0].processor)
    imports, spent, steps = rounds[REPEATS // 2]
    name = f"An audit of {rows:,} rows"
    _show({"Importing torch and Dagster": imports, name: spent}, {name: steps})


def questions(work: Path, home: Path, rows: int) -> None:
    """The mortgage book's denials by race, and then both its outcomes by all four attributes."""
    given = write_mortgage_book(work / f"mortgages-{rows}", rows=rows).settings
    text, attributes = given.read_text(), '["race", "sex", "age"]'
    settings = {
        "One question": text[: text.rindex("[[outcomes]]")].replace(attributes, '["race"]'),
        "Eight questions": text.replace(attributes, '["race", "sex", "age", "race_sex"]'),
    }
    costs, steps = {}, {}
    for name, text in settings.items():
        (path := given.with_name(f"{name}.toml")).write_text(text)
        costs[name], steps[name] = audit(path, home, HERE)
    _show(costs, steps)


def _show(costs: dict[str, Cost], steps: dict[str, dict[str, float]]) -> None:
    first = next(iter(costs.values()))
    print_table(
        ["Work", *HEADINGS, "Against the first (processor)"],
        ([name, *spent.cells, spent.against(first)] for name, spent in costs.items()),
    )
    keys = dict.fromkeys(key for each in steps.values() for key in each)
    print_table(
        ["Step", *steps],
        ([key, *(f"{each.get(key, 0):.1f} s" for each in steps.values())] for key in keys),
    )


def main() -> None:
    trials = {"small": (small, 20_000), "questions": (questions, 1_000_000)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=trials)
    parser.add_argument("--rows", type=int)
    parser.add_argument("--work", type=Path, help="Keeps the books and the proxy for later runs.")
    options = parser.parse_args()
    trial, rows = trials[options.trial]
    with TemporaryDirectory() as scratch:
        work = (options.work or Path(scratch)).resolve()
        trial(work, trained_home(work, HERE), options.rows or rows)


if __name__ == "__main__":
    main()
