"""Whether each rule that alters a range earns its place: the same evidence, judged without it."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks import all_clears, hard_books
from benchmarks.real_people import audits, panel
from benchmarks.studies import add_validation_option, fitted, print_table, proxy_from
from fairness_core.evidence import Evidence
from fairness_core.inference import ranges
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.ranges import PANEL, PANEL_RHO, WIDENINGS, Terms, Tuning, range_of
from fairness_core.measures.gaps import headline_gaps
from fairness_core.proxy import NameProxy
from fairness_core.results import Check
from fairness_core.spec import Policy
from fairness_core.verdicts.judge import judge


class Trial(NamedTuple):
    evidence: Evidence
    checks: list[Check]
    truth: float


Switch = tuple[Callable[[], AbstractContextManager], Tuning]
SWITCHES: dict[str, Switch] = {
    "Nothing": (nullcontext, PANEL),
    **{
        f"`{code}`": (partial(patch.dict, WIDENINGS, {code: lambda *_: ()}), PANEL)
        for code in WIDENINGS
    },
    "`SINGLE_NAME_BIAS`": (
        partial(patch.object, ranges, "SINGLE_NAME_BIAS", 0),
        PANEL,
    ),
}


def roster_trials(name_proxy: NameProxy, validation: Path) -> Iterator[Trial]:
    """Raw gaps on both panels: whole, in segments, in small draws, and from surnames only."""
    named = panel.read_rosters(*(validation / each for each in panel.PANELS))
    rosters = {name: panel.proxied(people, name_proxy) for name, people in named.items()}
    for whole in [*panel.cases(rosters), *panel.other_outcomes(rosters)]:
        parts = [*panel.segments(whole), *panel.small_draws(whole), panel.surnames_only(whole)]
        for figure in (f for case in (whole, *parts) for f in audits.raw_figures(case)):
            yield from (Trial(way.evidence, way.checks, figure.truth) for way in figure.ways)


def built_trials(runs: int) -> Iterator[Trial]:
    """The books whose gap is built to be missed, and one for each kind of missing value."""
    for seed, book in enumerate(all_clears.BOOKS.values()):
        for rng in np.random.default_rng(seed).spawn(runs):
            sample, membership = fitted(book(20_000, rng), all_clears.SPEC)
            found = headline_gaps(sample, None, Assessor.of(membership, sample.spec)).results
            [own] = [e for e in found.evidence if (e.measure, e.group) == ("raw_gap", "black")]
            yield Trial(own, found.checks, all_clears.GAP)
    for seed, measure in enumerate(hard_books.FOR_RULES):
        for rng in np.random.default_rng(seed).spawn(runs):
            yield Trial(*measure(rng))


def tally(trials: list[Trial], tuning: Tuning) -> pd.Series:
    rows = []
    for evidence, checks, truth in trials:
        verdict, standard = judge(evidence, checks, Policy(), tuning).verdict, evidence.standard
        terms = Terms(PANEL_RHO, tuning=tuning)
        low, high = range_of(evidence.figure, terms) if evidence.figure else (-np.inf, np.inf)
        cleared, material = verdict == "no_material_disparity", standard.material(truth)
        rows.append(
            {
                "missed": not low <= truth <= high,
                "false all-clears": cleared and material,
                "false disparities": verdict == "disparity" and standard.harm(truth) <= 0,
                "right verdicts": verdict == "disparity" if material else cleared,
            }
        )
    return pd.DataFrame(rows).sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_validation_option(parser)
    parser.add_argument("--runs", type=int, default=20, help="of each built book")
    parser.add_argument("--proxy", type=Path, help="a saved name proxy; without it one is trained")
    options = parser.parse_args()
    proxy = proxy_from(options.proxy)
    sets = {
        "Rosters": list(roster_trials(proxy, options.validation)),
        "Built books": list(built_trials(options.runs)),
    }
    for name, trials in sets.items():
        lines = {}
        for switched, (patched, tuning) in SWITCHES.items():
            with patched():
                lines[switched] = tally(trials, tuning)
        header = [f"{name}, {len(trials)} judged. Switched off", *lines["Nothing"].index]
        print_table(header, ([switched, *counts] for switched, counts in lines.items()))


if __name__ == "__main__":
    main()
