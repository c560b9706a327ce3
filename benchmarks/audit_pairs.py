"""What a wide feature or a busy neighbour add to an audit's cost.

python -m benchmarks.audit_pairs {levels,neighbour} [--work FOLDER]
"""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.costs import HEADINGS, HERE, Cost, cost
from benchmarks.studies import print_table
from benchmarks.whole_audit import audit, csv_book, trained_home
from fairness_core.limits import MAX_LEVELS


def levels(work: Path, rows: int) -> dict[str, Cost]:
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
    home, path, costs = trained_home(work, HERE), folder / "audit.toml", {}
    for name, settings in {"20 features": text, f"And {MAX_LEVELS:,} levels": wide}.items():
        path.write_text(settings)
        costs[name], steps = audit(path, home, HERE)
        print(name, *(f"{step} {seconds:.1f} s" for step, seconds in steps.items()), sep="; ")
    return costs


def neighbour(work: Path, _: int) -> dict[str, Cost]:
    """The demo in a new home, so with the training of the name proxy."""

    def demo() -> Cost:
        with TemporaryDirectory(dir=work) as home:
            return cost("-m", "pipelines", "demo", "--home", home)

    alone = demo()
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            return {"The demo alone": alone, "Beside one busy process": demo()}
        finally:
            busy.kill()


def main() -> None:
    pairs = {pair.__name__: pair for pair in (levels, neighbour)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pair", choices=pairs)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--work", type=Path, help="Keeps the books and the proxy for later runs.")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        (work := (options.work or Path(scratch)).resolve()).mkdir(exist_ok=True)
        (first, before), (second, after) = pairs[options.pair](work, options.rows).items()
    print_table(
        ["Work", *HEADINGS, "Against the row above (processor)"],
        [[first, *before.cells, ""], [second, *after.cells, after.against(before)]],
    )


if __name__ == "__main__":
    main()
