"""Audit the rosters from names alone, and score each with constants chosen on the others."""

import argparse
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.real_people import attributes, audits, compas, panel, scoring, supplied
from benchmarks.real_people.audits import Figure
from benchmarks.studies import add_validation_option, print_table
from fairness_core.data.columns import ZIP
from fairness_core.inference.ranges import PANEL
from fairness_core.proxy import NameProxy, build_name_tables

ESTIMATORS = ["leaned", "linear", "mixture", "weighting", "highest_probability"]
COUNTS = [
    "disparities",
    "found",
    "within the limit",
    "cleared",
    "false all-clears",
    "false disparities",
]
GAP_PARTS = ("raw", "adjusted", "planted", "supplied", "thinned")
PARTS = (*GAP_PARTS, "shares", "reported", "attributes", "compas")
KEPT = {"a half": 1 / 2, "a third": 1 / 3, "a tenth": 1 / 10}
REPORTED_SHARE = 0.1
LARGE = 0.4
"""In standard deviations of the outcome."""


def raw_sets(rosters: dict[str, pd.DataFrame]) -> dict[str, list[Figure]]:
    """The panel's raw gaps and ratios, and the harder cases that can be made of the same people."""
    cases = panel.cases(rosters)
    whole = [figure for case in cases for figure in audits.raw_figures(case, compare=True)]

    def gaps(parts: Iterable[panel.Case], traits: bool = False) -> list[Figure]:
        return [figure for part in parts for figure in audits.raw_figures(part, traits=traits)]

    raw = [figure for figure in whole if figure.measure == "raw_gap"]
    placed = (case for case in cases if ZIP in case.people)
    return {
        "Raw gaps": raw,
        f"Those above {LARGE}": [each for each in raw if abs(each.truth) > LARGE * each.unit],
        "Those with ZIP codes": [each for each in raw if ZIP in each.case.people],
        "The same without them": gaps(map(panel.without_zip, placed)),
        "Impact ratios": [figure for figure in whole if figure.measure == "impact_ratio"],
        "Segments": gaps(part for case in cases for part in panel.segments(case)),
        "Small draws": gaps(part for case in cases for part in panel.small_draws(case)),
        "Age and service": gaps(panel.other_outcomes(rosters)),
        "Surnames only": gaps(map(panel.surnames_only, cases)),
        "Sex and age given": gaps(cases, traits=True),
    }


def supplied_sets(rosters: dict[str, pd.DataFrame]) -> dict[str, list[Figure]]:
    """Raw gaps from another tool's probabilities, with the ZIP code and without it."""
    sets: dict[str, list[Figure]] = {}
    for name in (name for name, people in rosters.items() if ZIP in people):
        for case in supplied.with_probabilities(name, rosters[name]):
            outcome = f"a price by {case.part}" if case.part else "real outcomes"
            for title, own in ("Supplied", case), ("Supplied, no ZIP", panel.without_zip(case)):
                sets.setdefault(f"{title}: {outcome}", []).extend(audits.raw_figures(own))
    return dict(sorted(sets.items()))


def thinned_sets(rosters: dict[str, pd.DataFrame]) -> dict[str, list[Figure]]:
    """A surcharge on Black people, in books that have only a part of each roster's."""
    sets: dict[str, list[Figure]] = {}
    for name, people in rosters.items():
        books = [("names", panel.Case(name, panel.SURCHARGED, people))]
        if ZIP in people:
            books.append(("names", panel.without_zip(books[0][1])))
            given = supplied.with_probabilities(name, people)
            books += [("supplied", case) for case in given if case.part == "race"]
        for (source, book), (part, keep) in product(books, KEPT.items()):
            drawn = (case for case in panel.thinned(book, keep) if "black" in case.groups)
            found = (f for case in drawn for f in audits.raw_figures(case) if f.group == "black")
            sets.setdefault(f"Thinned to {part}: {source}", []).extend(found)
    return sets


def print_gaps(sets: dict[str, list[Figure]]) -> None:
    harder = [*sets["Segments"], *sets["Small draws"], *sets["Age and service"]]
    chosen = scoring.choose(sets["Raw gaps"], harder)
    constants = [*scoring.CORRECTIONS, *scoring.RANGES]
    print_table(
        ["Left out", *constants],
        ([r or "none", *(getattr(t, name) for name in constants)] for r, t in chosen.items()),
    )
    scored = {name: scoring.score(figures, chosen) for name, figures in sets.items()}
    _print_scores("Roster left out", scored.items())
    shipped = dict.fromkeys(chosen, PANEL)
    as_shipped = {name: scoring.score(figures, shipped) for name, figures in sets.items()}
    _print_scores("As shipped", as_shipped.items())
    _print_scores("Raw gaps, as shipped", as_shipped["Raw gaps"].groupby("roster"))
    for name in ("Raw gaps", "Adjusted gaps", "Planted gaps", "Impact ratios"):
        if name in scored:
            _print_scores(name, scored[name].groupby("roster"))


def print_shares(cases: Sequence[panel.Case]) -> None:
    rows, bias = scoring.score_shares(cases)
    parts = [*rows.groupby("group"), *rows.groupby("roster"), ("all", rows)]
    print_table(["Shares", "Error", "Range holds", "Half-width"], map(_held_line, parts))
    print(f"\nWith no roster left out, the bias is {bias}.")


def print_reported(cases: Sequence[panel.Case], draws: int) -> None:
    rows = pd.DataFrame(
        row
        for index, case in enumerate(cases)
        for rng in np.random.default_rng(index).spawn(draws)
        for row in audits.partly_reported(case, REPORTED_SHARE, rng)
    )
    header = [f"{REPORTED_SHARE:.0%} reported", "Error", "Interval holds", "Half-width"]
    print_table(header, map(_held_line, [*rows.groupby("roster"), ("all", rows)]))


def print_attributes(named: dict[str, pd.DataFrame], name_proxy: NameProxy) -> None:
    found: list[dict] = []
    barring = {}
    for roster, people in named.items():
        spec, records = attributes.read(roster, people, name_proxy)
        found += attributes.gaps(roster, people, spec, records)
        barring[roster] = ", ".join(attributes.barring_checks(records)) or "none"
    wrong = ["false all-clears", "false disparities"]
    for attribute, rows in pd.DataFrame(found).groupby("attribute"):
        parts = [*rows.groupby("roster"), *rows.groupby("group"), ("all", rows)]
        print_table(
            [attribute, "Error", "Range holds", "Half-width", "Linear's error", *wrong],
            ([*_held_line((n, p)), f"{p['linear'].mean():.3f}", *p[wrong].sum()] for n, p in parts),
        )
    print_table(["Roster", "Failed checks that forbid an all-clear"], barring.items())


def _held_line(part: tuple[str, pd.DataFrame]) -> list[str]:
    name, rows = part
    error, half_width = (f"{rows[column].mean():.3f}" for column in ("error", "half_width"))
    return [name, error, f"{rows['held'].sum()} of {len(rows)}", half_width]


def _print_scores(title: str, parts: Iterable[tuple[str, pd.DataFrame]]) -> None:
    held = ["interval holds", "range holds"]
    print_table(
        [title, *ESTIMATORS, *held, "half-width", *COUNTS],
        (
            [
                name,
                *(f"{rows[each].mean():.3f}" if each in rows else "" for each in ESTIMATORS),
                *(f"{rows[each].sum()} of {len(rows)}" for each in held),
                f"{rows['half-width'].mean():.3f}",
                *rows[COUNTS].sum(),
            ]
            for name, rows in parts
        ),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_validation_option(parser)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--draws", type=int, default=20, help="of who reports their group")
    parser.add_argument("--panel", nargs="+", default=panel.PANELS, help="folders in --validation")
    parser.add_argument("--proxy", type=Path, help="a saved name proxy; without it one is trained")
    options = parser.parse_args()
    named = panel.read_rosters(*(options.validation / each for each in options.panel))
    name_proxy = (
        NameProxy.load(options.proxy) if options.proxy else NameProxy.train(build_name_tables())
    )
    rosters = {name: panel.proxied(people, name_proxy) for name, people in named.items()}
    cases = panel.cases(rosters)
    if set(GAP_PARTS) & set(options.parts):
        sets = raw_sets(rosters)
        if "adjusted" in options.parts:
            sets["Adjusted gaps"] = [f for case in cases for f in audits.adjusted_figures(case)]
        if "planted" in options.parts:
            parts = (part for case in cases for part in panel.planted(case))
            sets["Planted gaps"] = [f for part in parts for f in audits.adjusted_figures(part)]
        if "supplied" in options.parts:
            sets |= supplied_sets(rosters)
        if "thinned" in options.parts:
            sets |= thinned_sets(rosters)
        print_gaps(sets)
    if "shares" in options.parts:
        print_shares(cases)
    if "reported" in options.parts:
        print_reported(cases, options.draws)
    if "attributes" in options.parts:
        print_attributes(named, name_proxy)
    if "compas" in options.parts:
        print_table(
            ["COMPAS", "From names", "Range", "From recorded race"],
            compas.lines(name_proxy, options.validation),
        )


if __name__ == "__main__":
    main()
