"""Reading records with 20 features into stored periods, against pandas.read_csv on the clean file.

Dates are spread at random over `--months`. With many, all periods fill at once, the worst case.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as csv
import pyarrow.parquet as pq

from benchmarks.costs import HEADINGS, Cost, cost
from benchmarks.studies import print_table

PIECE = 250_000
FEATURES = [f"x{index}" for index in range(20)]
SETTINGS = f"""
name = "reading"
records = "{{}}"
outcome = {{{{column = "premium", favourable = "low"}}}}
[columns]
id = "id"
surname = "last"
first_name = "first"
zip = "zip"
date = "day"
truth = "claim"
features = {FEATURES}
"""
READ = """
import sys, tempfile, pathlib
from fairness_core.sources import read_records
from fairness_core.spec import load_spec
path = pathlib.Path(sys.argv[1])
with tempfile.TemporaryDirectory(dir=path.parent) as out:
    assert read_records(load_spec(path), path.parent, pathlib.Path(out)).audited == int(sys.argv[2])
"""
PANDAS = "import sys, pandas; pandas.read_csv(sys.argv[1])"


def piece(start: int, rows: int, dressed: bool, months: int) -> pa.Table:
    rng = np.random.default_rng(start)

    def among(words: list[str]) -> pa.Array:
        return pa.array(words).take(rng.integers(len(words), size=rows))

    days = pd.date_range("2021-01-01", (pd.Period("2021-01") + months - 1).end_time)
    premium = rng.gamma(9, 130, rows).round(2)
    columns = {
        "id": np.arange(start, start + rows),
        "last": among([f"Surname{index}" for index in range(50_000)]),
        "first": among([f"Given{index}" for index in range(5000)]),
        "zip": among([f"{index:05}" for index in range(1000, 99_000, 4)]),
        "day": among(list(days.strftime("%m/%d/%Y" if dressed else "%F"))),
        "claim": among(["Yes", "No"] if dressed else ["1", "0"]),
        "premium": [f"${value:,.2f}" for value in premium] if dressed else premium,
    }
    for index, name in enumerate(FEATURES):
        if index < 4:
            columns[name] = among([f"class {letter}" for letter in "ABCDEFGH"])
        elif dressed and index < 8:
            columns[name] = among(["n/a", *map(str, range(30))])
        else:
            columns[name] = rng.poisson(5, rows) if index < 12 else rng.normal(size=rows).round(3)
    return pa.table(columns)


def write(path: Path, rows: int, months: int) -> None:
    dressed = path.stem == "dressed"
    kind = pq.ParquetWriter if path.suffix == ".parquet" else csv.CSVWriter
    with kind(path, piece(0, 1, dressed, months).schema) as writer:
        for start in range(0, rows, PIECE):
            writer.write_table(piece(start, min(PIECE, rows - start), dressed, months))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    files = ["clean.csv", "dressed.csv", "clean.parquet"]
    parser.add_argument("--files", nargs="+", choices=files, default=files)
    parser.add_argument("--months", type=int, default=60)
    parser.add_argument("--repeats", type=int, default=3, help="The median in time is shown.")
    options = parser.parse_args()

    def median(*arguments: str | Path) -> Cost:
        return sorted(cost("-c", *arguments) for _ in range(options.repeats))[options.repeats // 2]

    table = []
    with tempfile.TemporaryDirectory() as scratch:
        settings, first = Path(scratch) / "audit.toml", options.rows[0]
        write(settings.with_name("peer.csv"), first, options.months)
        peer = median(PANDAS, settings.with_name("peer.csv"))
        table.append(("pandas.read_csv", first, peer))
        for rows in options.rows:
            for name in options.files:
                write(settings.with_name(name), rows, options.months)
                settings.write_text(SETTINGS.format(name), encoding="utf-8")
                table.append((name, rows, median(READ, settings, str(rows))))
                settings.with_name(name).unlink()
    print_table(
        ["Work", "Rows", *HEADINGS, "Per row, against pandas (processor)"],
        (
            [
                name,
                f"{rows:,}",
                *spent.cells,
                spent.against(Cost(*(x * rows / first for x in peer))),
            ]
            for name, rows, spent in table
        ),
    )


if __name__ == "__main__":
    main()
