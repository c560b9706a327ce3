"""Redlining against peers: who is flagged in generated and real markets, and a state's file.

python -m benchmarks.redlining [--markets 20] [--rows 1000000]
"""

import argparse
import resource
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from benchmarks.studies import add_validation_option, print_table, timed
from fairness_core.data.table import Array
from fairness_core.measures.redlining import Volumes, census_shares, compare, peers_among
from fairness_core.redlining_results import SIGNIFICANCE, PeerEvidence
from fairness_core.spec import Policy, Redlining
from fairness_core.synthetic.markets import USUAL_SHARE, honest_shares
from fairness_core.verdicts.judge import judge_market

LENDERS, AVOIDERS = 200, 5
Shares = Callable[[int, np.random.Generator], Array]
SPREADS: dict[str, Shares] = {
    "None": lambda n, rng: np.full(n, USUAL_SHARE),
    "Normal, 0.3 in log-odds": honest_shares,
    "Normal, 0.5 in log-odds": lambda n, rng: honest_shares(n, rng, 0.5),
    "Beta(6, 14)": lambda n, rng: rng.beta(6, 14, n),
    "Student's t, 3 degrees": lambda n, rng: expit(logit(USUAL_SHARE) + rng.standard_t(3, n) / 4),
}


def verdicts_of(hits: Array, totals: Array, among: range | None = None) -> pd.DataFrame:
    """For each lender of one market, or each `among` them: what each test says of it."""
    settings, rows = Redlining(lender="-"), []
    lenders = pd.DataFrame({"hits": hits, "placed": totals, "unplaced": 0})
    about = {"market": "-", "period": "-", "basis": "applications", "tracts": settings.tracts}
    for lender in among or lenders.index:
        peers = lenders.loc[peers_among(lenders["placed"], cast(str, lender), settings)]
        row = compare(Volumes(about, lenders.loc[lender], peers), settings, 1)
        finding = judge_market(PeerEvidence(judged=row), Policy(), settings.min_peers)
        rows.append(
            {
                "assessed": finding.assessed,
                "flagged": finding.verdict == "disparity",
                "cleared": finding.verdict == "no_material_disparity",
                "binomial": (row.shortfall or 0) > 0 and (row.binomial_p_value or 0) < SIGNIFICANCE,
            }
        )
    return pd.DataFrame(rows)


def generated(markets: int) -> Iterator[list[str]]:
    for name, honest in SPREADS.items():
        fair, avoiding = [], {0.25: [], 0.5: []}  # type: ignore[var-annotated]
        for seed in range(markets):
            for reach, found in avoiding.items():
                rng = np.random.default_rng(seed)
                totals = rng.lognormal(6, 0.7, LENDERS).astype(int) + 50
                shares = np.r_[[reach * USUAL_SHARE] * AVOIDERS, honest(LENDERS - AVOIDERS, rng)]
                hits = rng.binomial(totals, shares)
                found.append(verdicts_of(hits, totals, range(AVOIDERS)))
            fair.append(verdicts_of(hits, totals, range(AVOIDERS, LENDERS)))
        every, worst = pd.concat(fair).mean(), max(each["flagged"].mean() for each in fair)
        quarter, half = (pd.concat(found) for found in avoiding.values())
        yield [
            name,
            *(f"{found['flagged'].sum()} of {len(found)}" for found in (quarter, half)),
            str(quarter["cleared"].sum() + half["cleared"].sum()),
            f"{every['flagged']:.1%} ({worst:.1%})",
            f"{every['binomial']:.0%}",
            f"{every['cleared']:.0%}",
        ]


def cook_county(folder: Path) -> list[object]:
    frame = pd.read_csv(folder / "books" / "hmda_2017_illinois.csv.gz")
    rows = frame.query("county_code == 31 and action_taken != 6 and minority_population >= 0")
    each = (rows["minority_population"] > 50).groupby(rows["respondent_id"])
    found = verdicts_of(each.sum().to_numpy(), each.size().to_numpy()).query("assessed")
    return [len(found), *found[["flagged", "binomial", "cleared"]].sum()]


def write_state(folder: Path, rows: int, sample: Path) -> Path:
    """A file in the public layout of 99 columns, with 900 lenders in California's real tracts."""
    rng, shares = np.random.default_rng(0), census_shares()["minority"]
    shares = shares[shares.index.str.startswith("06")]
    template = pd.read_csv(sample, dtype=str, keep_default_na=False)
    sizes = 1 / np.arange(10, 910)
    for start in range(0, rows, 100_000):
        size = min(100_000, rows - start)
        tracts = shares.iloc[rng.integers(len(shares), size=size)]
        part = template.sample(size, replace=True, random_state=rng).assign(
            lei=np.char.add("L", rng.choice(len(sizes), size, p=sizes / sizes.sum()).astype(str)),
            census_tract=tracts.index,
            county_code=tracts.index.str[:5],
            tract_minority_population_percent=(100 * tracts.to_numpy()).round(2),
        )
        part.to_csv(folder / "state.csv", mode="a", header=not start, index=False)
    (folder / "audit.toml").write_text(
        'name = "state"\nrecords = "state.csv"\ncolumns.reported_group = "derived_race"\n'
        'outcome = { column = "action_taken", positive = 3, favourable = "low" }\n'
        '[redlining]\nlender = "L5"\nmarket = "county_code"\n'
        'minority_share = "tract_minority_population_percent"\n'
    )
    return folder / "audit.toml"


def state_file(rows: int, validation: Path) -> list[object]:
    with TemporaryDirectory() as folder:
        path = write_state(Path(folder), rows, validation / "books" / "hmda_2024_credit_union.csv")
        command = [
            sys.executable,
            "-m",
            "pipelines",
            "redlining",
            str(path),
            "--home",
            f"{folder}/home",
        ]
        seconds, _ = timed(lambda: subprocess.run(command, check=True, capture_output=True))
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return [
        f"{rows:,}",
        f"{seconds:.0f}",
        f"{used.ru_utime + used.ru_stime:.0f}",
        used.ru_maxrss >> 10,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--markets", type=int, default=20, help="generated, for each spread")
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the state's file")
    add_validation_option(parser)
    options = parser.parse_args()
    if options.rows and options.validation.is_dir():
        heads = ["Rows", "Seconds", "CPU seconds", "Peak MB"]
        print_table(heads, [state_file(options.rows, options.validation)])
    if options.validation.is_dir():
        heads = ["Lenders assessed", "Flagged", "Flagged by a binomial test", "Cleared"]
        print_table(heads, [cook_county(options.validation)])
    heads = ["Spread of honest lenders", "Found at a quarter", "Found at half", "Avoiders cleared"]
    heads += ["Honest flagged (worst market)", "By a binomial test", "Honest cleared"]
    print_table(heads, generated(options.markets) if options.markets else [])


if __name__ == "__main__":
    main()
