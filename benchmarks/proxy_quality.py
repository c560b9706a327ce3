"""The proxy against known truth: the CFPB's rows, COMPAS, census-drawn books, held-out names.

python -m benchmarks.proxy_quality [FOLDER]    keeps the trained proxy in FOLDER between runs
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.studies import add_validation_option, print_table
from fairness_core.data.columns import NAME_LIKELIHOOD, PROBABILITY, SEX_LIKELIHOOD, family
from fairness_core.data.table import Array
from fairness_core.proxy import (
    GROUPS,
    NameProxy,
    build_geography,
    build_name_tables,
    proxy_frame,
)
from fairness_core.proxy.census import EARLIER_CENSUS, read_census_names
from fairness_core.proxy.cfpb import SurnameList
from fairness_core.proxy.curves import group_calibration
from fairness_core.proxy.groups import normalise, share_vector
from fairness_core.proxy.sexes import SEXES
from fairness_core.proxy.shares import estimate_shares, posterior
from fairness_core.spec import Proxy
from fairness_core.synthetic.people import draw_people

P = family(PROBABILITY, GROUPS)
RACES = {"Caucasian": "white", "African-American": "black", "Hispanic": "hispanic"}
PAPER_F1 = ["0.82", "0.23", "0.52"]
BOOK = {
    "white": 0.6,
    "black": 0.15,
    "hispanic": 0.15,
    "api": 0.06,
    "aian": 0.01,
    "multiracial": 0.03,
}


def proxy_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, nargs="?", help="where the trained proxy is kept")
    return parser


def trained_proxy(folder: Path | None) -> NameProxy:
    """From `folder`, which is filled on first use."""
    if folder and folder.exists():
        return NameProxy.load(folder)
    proxy = NameProxy.train(build_name_tables())
    if folder:
        proxy.save(folder)
    return proxy


def cfpb_error(proxy: NameProxy, folder: Path) -> float:
    """The largest difference from the CFPB's 100 ZIP-level rows, given the CFPB's tables."""
    raw = pd.read_csv(folder / "zcta_2010_adults.csv.gz", dtype={"ZCTA5": str}, index_col="ZCTA5")
    races = {"white": "White", "black": "Black", "api": "API", "aian": "AIAN"}
    alone = pd.DataFrame({k: raw[f"NH_{x}_alone"] + raw[f"NH_{x}_Other"] for k, x in races.items()})
    alone["api"] += raw["NH_Asian_HPI"] + raw["NH_Asian_HPI_Other"]
    alone["multiracial"] = raw["Non_Hispanic_Total"] - raw["NH_Other_alone"] - alone.sum(axis=1)
    adults = alone + normalise(alone.to_numpy() + 1e-12) * raw[["NH_Other_alone"]].to_numpy()
    geography = adults.assign(hispanic=raw["Hispanic_Total"], kind="zip").reset_index(names="code")
    surnames = read_census_names(folder / "surnames_2000_subset.csv")
    listed = SurnameList.of(surnames.assign(part="surname", source=EARLIER_CENSUS))

    people = pd.read_csv(folder / "recovered_inputs.csv", dtype=str, keep_default_na=False)
    people = people.rename(columns={"zcta5": "zip"})
    ours = proxy_frame(people, replace(proxy, cfpb=listed), geography, Proxy(method="cfpb"))
    theirs = pd.read_csv(folder / "test_proxied_final.csv")
    theirs = theirs[family("zip18_pr_", [*GROUPS[:-1], "mult_other"])]
    return float(np.abs(ours[P].to_numpy() - theirs.to_numpy()).max())


def read_compas(folder: Path) -> pd.DataFrame:
    people = pd.read_csv(folder / "compas_shuffled.csv", keep_default_na=False)
    people = people.rename(columns={"last": "surname", "first": "first_name"})
    return people.assign(group=people["race"].map(RACES).fillna("other"))


def linear_gap(proxied: pd.DataFrame, outcome: Array, settings: Proxy) -> tuple[Array, Array]:
    """The shares, stated or implied by the names, and each group's gap to white by regression."""
    likelihood = proxied[family(NAME_LIKELIHOOD, GROUPS)].to_numpy()
    shares = share_vector(settings.shares) if settings.shares else estimate_shares(likelihood)
    means = np.linalg.lstsq(posterior(likelihood, shares), outcome)[0]
    return shares, means - means[0]


def compas_rows(proxy: NameProxy, geography: pd.DataFrame, validation: Path) -> Iterator[list[str]]:
    people = read_compas(validation)
    both = ["surname", "first_name"]
    for label, inputs, method in [
        ("Blend, both names", both, "blend"),
        ("Blend, surname only", ["surname"], "blend"),
        ("LSTM alone, both names", both, "lstm"),
        ("Surname lookup (`cfpb`)", ["surname"], "cfpb"),
    ]:
        settings = Proxy(method=method)
        proxied = proxy_frame(people[inputs], proxy, geography, settings)
        black = (people["group"] == "black").to_numpy(float)
        found = group_calibration("black", proxied["p_black"].to_numpy(), black)
        guess = np.array(GROUPS)[proxied[P].to_numpy().argmax(axis=1)]
        pairs = [(guess == group, people["group"] == group) for group in RACES.values()]
        yield [
            label,
            f"{found.auc:.4f}",
            f"{found.calibration_error:.3f}",
            *(f"{2 * (a & b).sum() / (a.sum() + b.sum()):.2f}" for a, b in pairs),
            f"{(proxied['proxy_source'] != 'shares').mean():.1%}",
            f"{linear_gap(proxied, people['decile_score'].to_numpy(), settings)[1][1]:.2f}",
        ]
    yield ["The paper's Table 4, on its own data", "", "", *PAPER_F1, "", ""]


def book_rows(proxy: NameProxy, geography: pd.DataFrame) -> Iterator[list[str]]:
    """An outcome of 1 for Black and Hispanic people and 0 for the rest, so each gap is 1."""
    people = draw_people(200_000, BOOK, np.random.default_rng(0))
    outcome = people["group"].isin(["black", "hispanic"]).to_numpy(float)
    yield ["Truth", *(f"{BOOK[group]:.3f}" for group in GROUPS[:4]), "1", "1", "0"]
    for label, settings in {
        "Blend": Proxy(),
        "Blend, shares stated": Proxy(shares=BOOK),
        "`cfpb`": Proxy(method="cfpb"),
        "`lstm`": Proxy(method="lstm"),
    }.items():
        proxied = proxy_frame(people, proxy, geography, settings)
        shares, gaps = linear_gap(proxied, outcome, settings)
        yield [label, *(f"{value:.3f}" for value in [*shares[:4], *gaps[1:4]])]


def sex_gaps(proxy: NameProxy, panel: Path) -> Iterator[tuple[str, str, float, float, float]]:
    """Roster, outcome, accuracy, and in deviations the true gap and the linear one's error."""
    for path in sorted(panel.glob("*.parquet")):
        people = pd.read_parquet(path)
        if "sex" not in people:
            continue
        people = people.assign(sex=people["sex"].str[0].str.upper()).query("sex in ['F', 'M']")
        names = people[["first"]].set_axis(["first_name"], axis=1)
        proxied = proxy_frame(names, proxy, pd.DataFrame(), Proxy(method="cfpb"), by_sex=True)
        likelihood = proxied[family(SEX_LIKELIHOOD, SEXES)].to_numpy()
        p, female = posterior(likelihood, estimate_shares(likelihood)), people["sex"] == "F"
        for outcome, y in people.filter(regex="^y_").astype(float).items():
            y = np.log(y) if "salary" in outcome else y
            rows = y.notna() & (np.ptp(likelihood, axis=1) > 0)
            means, truth = (
                np.linalg.lstsq(p[rows], y[rows])[0],
                y[female].mean() - y[~female].mean(),
            )
            right = ((p[:, 0] > 0.5) == female).mean()
            yield (
                path.stem,
                outcome,
                right,
                truth / y.std(),
                (means[0] - means[1] - truth) / y.std(),
            )


def main() -> None:
    parser = proxy_parser(__doc__)
    add_validation_option(parser)
    options = parser.parse_args()
    proxy, geography = trained_proxy(options.folder), build_geography()
    error = cfpb_error(proxy, options.validation / "cfpb_bisg")
    print_table(["CFPB rows", "Largest difference"], [[100, f"{error:.1e}"]])
    scores = ["AUC, Black", "Calibration error, Black", "F1 white", "F1 Black", "F1 Hispanic"]
    header = ["COMPAS, names only", *scores, "Rows scored by name", "Gap (true 1.63)"]
    print_table(header, compas_rows(proxy, geography, options.validation))
    header = ["Census-drawn book", *family("Share ", GROUPS[:4]), *family("Gap ", GROUPS[1:4])]
    print_table(header, book_rows(proxy, geography))
    gaps = list(sex_gaps(proxy, options.validation / "panel"))
    rows = [[*row[:2], f"{row[2]:.1%}", f"{row[3]:.3f}", f"{row[4]:.3f}"] for row in gaps]
    rows.append(["Mean error", "", "", "", f"{np.mean([abs(row[4]) for row in gaps]):.3f}"])
    print_table(["Sex from first names", "Outcome", "Right", "True gap", "Error"], rows)
    print_table(
        ["Held-out rare names", "Names", "Distance closed", "Worst calibration error", "Weights"],
        (
            [
                each.part,
                each.names,
                f"{each.distance_closed:.1%}",
                f"{max(group.calibration_error or 0 for group in each.groups):.3f}",
                ", ".join(f"{n:.0f}" for n in proxy.lexicons[each.part].pseudo_counts),
            ]
            for each in proxy.quality.held_out
        ),
    )


if __name__ == "__main__":
    main()
