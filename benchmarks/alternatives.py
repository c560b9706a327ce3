"""Does the search find an alternative that exists, keep quiet otherwise, and keep its word?

Every figure is judged by the hidden true groups, on a large fresh draw of the same book.

    python -m benchmarks.alternatives planted|none|speed [--runs N] [--rows N]
    python -m benchmarks.alternatives panel [--proxy FOLDER]
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.real_people.panel import REFERENCE, Case, cases, proxied, read_rosters
from benchmarks.studies import add_validation_option, fitted, print_table
from benchmarks.synthetic.loans import BOOKS, BOOKS_WITHOUT_AN_ALTERNATIVE, GROUP, LoanBook
from fairness_core.data import columns as c
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array
from fairness_core.membership.fitting import fit_membership
from fairness_core.proxy import NameProxy, build_name_tables
from fairness_core.remedies.alternatives import evaluate_finalists, find_alternatives
from fairness_core.remedies.evaluation import RankMatcher, Rows
from fairness_core.remedies.problem import define_problem
from fairness_core.remedies.search import search


@dataclass(frozen=True)
class Population:
    """A draw so large that its figures stand for the truth."""

    book: LoanBook
    size: int = 200_000

    @cached_property
    def loans(self) -> pd.DataFrame:
        return self.book.draw(self.size, np.random.default_rng(10**6))

    @cached_property
    def matcher(self) -> RankMatcher:
        loans, groups = self.loans, [GROUP, "white"]
        rows = Rows(
            loans[self.book.features].add_prefix(c.FEATURE),
            outcome=loans[self.book.spec.outcome.column].to_numpy(float),
            target=loans["defaulted"].to_numpy(float),
            weight=np.ones(len(loans)),
            cluster=np.arange(len(loans)),
            groups=groups,
            group_weights=(loans[["group"]].to_numpy() == groups).astype(float),
        )
        return RankMatcher(rows, "auc", seed=0)

    def effect(self, scores: Array) -> tuple[float, float]:
        """The true change in the group's gap, and the true loss."""
        outcome, performance = self.matcher.assign(scores)
        rows = self.matcher.rows
        change = rows.contrast(GROUP, "white") @ (outcome - rows.outcome)
        return float(change), 1 - performance.value / self.matcher.today().value

    @cached_property
    def carried(self) -> float:
        """The change in the gap when the lender's own score goes without the stand-in."""
        return self.effect(self.book.score(self.loans, stand_in=0))[0]


def one_search(population: Population, rows: int, seed: int) -> dict[str, Any]:
    """A search from names alone. Coverage is of the first alternative that it reports."""
    book = population.book
    sample = Sample.of(book.stored(book.draw(rows, np.random.default_rng(seed))), book.spec)
    problem = define_problem(sample, fit_membership(sample))
    found = search(problem, seed)
    result = evaluate_finalists(problem, found, book.spec, "all")
    shown = {each.name: each for each in result.alternatives}
    first = shown[result.recommended or result.alternatives[0].name]
    tried = [each for each in found.tried if each.name == first.name]
    change, loss = population.effect(found.scores(tried, population.matcher.rows.frame)[0])
    interval = first.disparity_change[GROUP]
    return {
        "name": first.name,
        "recommended": result.recommended is not None,
        "removed": change / population.carried if population.carried else np.nan,
        "loss": loss,
        "gap_covered": interval.low <= change <= interval.high,
        "loss_covered": first.loss.low <= loss <= first.loss.high,
    }


def study(book: LoanBook, rows: int, runs: int) -> pd.DataFrame:
    population = Population(book)
    return pd.DataFrame(one_search(population, rows, seed) for seed in range(runs))


def _coverage(found: pd.DataFrame) -> list[str]:
    return [f"{found[each].sum()} of {len(found)}" for each in ("gap_covered", "loss_covered")]


def planted(rows: int, runs: int) -> Iterator[list[str]]:
    for name, book in BOOKS.items():
        found = study(book, rows, runs)
        chosen = found[found["recommended"]]
        met = (chosen["removed"] >= 0.8) & (chosen["loss"] < 0.01)
        yield [
            name,
            f"{len(chosen)} of {runs}",
            f"{met.sum()} of {runs}",
            f"{chosen['removed'].median():.0%} (least {chosen['removed'].min():.0%})",
            f"{chosen['loss'].median():.2%} (most {chosen['loss'].max():.2%})",
            *_coverage(found),
        ]


def none(rows: int, runs: int) -> Iterator[list[str]]:
    for name, book in BOOKS_WITHOUT_AN_ALTERNATIVE.items():
        found = study(book, rows, runs)
        yield [name, f"{found['recommended'].sum()} of {runs}", *_coverage(found)]


def on_real_people(case: Case) -> dict[str, Any]:
    """A search from names, judged on its held-out rows by the recorded groups."""
    problem = define_problem(*fitted(case.records(features=True), case.spec))
    found, rows = search(problem, seed=0), problem.held_out
    result = evaluate_finalists(problem, found, case.spec, "all")
    shown = {each.name: each for each in result.alternatives}
    first = shown[result.recommended or result.alternatives[0].name]
    scores = found.scores([each for each in found.tried if each.name == first.name], rows.frame)[0]
    new = RankMatcher(rows, problem.metric, seed=0).assign(scores)[0]
    means = pd.DataFrame({"new": new, "old": rows.outcome}).groupby(problem.stored["group"]).mean()
    gaps = means - means.loc[REFERENCE]
    changes = [
        (first.disparity_change[group], gaps["new"][group] - gaps["old"][group])
        for group in case.groups
        if group in first.disparity_change
    ]
    own = gaps.abs().loc[first.group or REFERENCE]
    return {
        "recommended": result.recommended is not None,
        "narrower": result.recommended is not None and own["new"] < own["old"],
        "changes": len(changes),
        "interval": sum(each.low <= true <= each.high for each, true in changes),
        "range": sum(each.range_low <= true <= each.range_high for each, true in changes),
    }


def name_proxy(saved: Path | None) -> NameProxy:
    return NameProxy.load(saved) if saved else NameProxy.train(build_name_tables())


def panel_cases(saved: Path | None, validation: Path) -> list[Case]:
    rosters, proxy = read_rosters(validation / "panel"), name_proxy(saved)
    return cases({name: proxied(people, proxy) for name, people in rosters.items()})


def panel(saved: Path | None, validation: Path) -> Iterator[list[str]]:
    searched = [
        case for case in panel_cases(saved, validation) if case.people.filter(regex="^x_").size
    ]
    total = pd.DataFrame(map(on_real_people, searched)).sum()
    covered = [f"{total[each]} of {total['changes']}" for each in ("interval", "range")]
    yield [str(len(searched)), str(total["recommended"]), str(total["narrower"]), *covered]


def speed(rows: int) -> Iterator[list[str]]:
    """In processor time, against scikit-learn's default boosted classifier on the same rows."""
    book = LoanBook(spare_features=16)
    loans = book.draw(rows, np.random.default_rng(0))
    sample = Sample.of(book.stored(loans), book.spec)
    membership, start = fit_membership(sample), time.process_time()
    HistGradientBoostingClassifier(random_state=0).fit(loans[book.features], loans["defaulted"])
    one_fit, start = time.process_time() - start, time.process_time()
    tried = len(find_alternatives(sample, membership, "all").searched)
    whole = time.process_time() - start
    yield [f"{rows:,}", str(tried), f"{one_fit:.2f} s", f"{whole:.1f} s", f"{whole / one_fit:.1f}×"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_validation_option(parser)
    parser.add_argument("study", choices=["planted", "none", "speed", "panel"])
    parser.add_argument("--proxy", type=Path, help="a saved name proxy; by default one is trained")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--rows", type=int)
    given = parser.parse_args()
    covered = ["Gap's change covered", "Loss covered"]
    if given.study == "planted":
        header = ["Book", "Recommended", "80% removed at under 1% loss", "Removed", "Loss"]
        print_table(header + covered, planted(given.rows or 30_000, given.runs))
    elif given.study == "none":
        print_table(["Book", "Recommended", *covered], none(given.rows or 10_000, given.runs))
    elif given.study == "panel":
        header = ["Searches", "Recommended", "Truly narrower", "In the interval", "In the range"]
        print_table(header, panel(given.proxy, given.validation))
    else:
        header = ["Rows", "Candidates", "One boosted fit", "The search", "Ratio"]
        print_table(header, speed(given.rows or 100_000))


if __name__ == "__main__":
    main()
