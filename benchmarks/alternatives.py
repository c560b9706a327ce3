"""Does the search find an alternative that exists, keep quiet otherwise, and keep its word?

Every figure is judged by the hidden true groups, on a large fresh draw of the same book.

    python -m benchmarks.alternatives planted|none|belgian|speed [--runs N] [--rows N]
    python -m benchmarks.alternatives panel [--proxy FOLDER]
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.real_people.panel import REFERENCE, Case, cases, proxied, read_rosters
from benchmarks.studies import add_validation_option, fitted, print_table
from benchmarks.synthetic import motor
from benchmarks.synthetic.loans import BOOKS, BOOKS_WITHOUT_AN_ALTERNATIVE, GROUP, LoanBook
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array
from fairness_core.membership.fitting import fit_membership
from fairness_core.proxy import NameProxy, build_name_tables
from fairness_core.remedies.alternatives import evaluate_finalists, find_alternatives
from fairness_core.remedies.applicants import Applicants
from fairness_core.remedies.evaluation import Rows, performance
from fairness_core.remedies.problem import define_problem
from fairness_core.remedies.rule import Rule
from fairness_core.remedies.search import search
from fairness_core.remedies.search_and_survey_results import Alternative, Alternatives


@dataclass(frozen=True)
class Population:
    """A draw so large that its figures stand for the truth."""

    book: LoanBook
    size: int = 200_000

    @cached_property
    def loans(self) -> pd.DataFrame:
        return self.book.draw(self.size, np.random.default_rng(10**6))

    @cached_property
    def rows(self) -> Rows:
        loans, groups = self.loans, [GROUP, "white"]
        return Rows(
            Applicants(loans[self.book.features]),
            outcome=loans[self.book.spec.outcome.column].to_numpy(float),
            target=loans["defaulted"].to_numpy(float),
            weight=np.ones(len(loans)),
            cluster=np.arange(len(loans)),
            groups=groups,
            group_weights=(loans[["group"]].to_numpy() == groups).astype(float),
        )

    def effect(self, outcome: Array) -> tuple[float, float, float]:
        """The true change in the group's gap, the true loss, and the change in rate or total."""
        rows, priced = self.rows, self.book.priced
        new, today = (
            performance(each, rows, "deviance" if priced else "auc")
            for each in (outcome, rows.outcome)
        )
        change = rows.contrast(GROUP, "white") @ (outcome - rows.outcome)
        moved = (outcome - rows.outcome).mean() / (rows.outcome.mean() if priced else 1)
        return float(change), new.loss(today, rows)[0], float(moved)

    @cached_property
    def carried(self) -> float:
        """The change in the gap when the lender's own score goes without the proxy feature."""
        without = self.book.outcome(self.book.score(self.loans, stand_in=0))
        return self.effect(without * self.rows.outcome.mean() / without.mean())[0]


def first_of(result: Alternatives) -> tuple[Alternative, Rule]:
    """The recommended alternative, or else a finalist or the first shown, and its rule."""
    first = result.named(result.recommended) or max(result.alternatives, key=lambda a: a.finalist)
    assert first.rule
    return first, first.rule


def one_search(population: Population, rows: int, seed: int) -> dict[str, Any]:
    """A search from names alone. Coverage is of the first alternative that it reports."""
    book = population.book
    stored = book.stored(book.draw(rows, np.random.default_rng(seed)))
    result = find_alternatives(*fitted(stored, book.spec), "all")
    first, rule = first_of(result)
    change, loss, moved = population.effect(rule.decide(population.loans).to_numpy(float))
    interval = first.disparity_change[GROUP]
    return {
        "name": first.name,
        "recommended": result.recommended is not None,
        "blind": first.recipe.is_blind,
        "removed": change / population.carried if population.carried else np.nan,
        "loss": loss,
        "moved": abs(moved),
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
        yield [
            name,
            f"{len(chosen)} of {runs}",
            f"{chosen['blind'].sum()}",
            f"{(chosen['removed'] >= 0.8).sum()}",
            f"{chosen['removed'].median():.0%} (least {chosen['removed'].min():.0%})",
            f"{chosen['loss'].median():.2%} (most {chosen['loss'].max():.2%})",
            f"{chosen['moved'].max():.2%}",
            *_coverage(found),
        ]


def none(rows: int, runs: int) -> Iterator[list[str]]:
    for name, book in BOOKS_WITHOUT_AN_ALTERNATIVE.items():
        found = study(book, rows, runs)
        yield [name, f"{found['recommended'].sum()} of {runs}", *_coverage(found)]


def territory_book(validation: Path, seed: int, loading: float) -> pd.DataFrame:
    """The Belgian policies under a GLM tariff, with a `loading` on a made-up territory.

    Most of the Black group lives there, and it has no effect on losses.
    """
    book = motor.belgian_book(validation, np.random.default_rng([3, seed]))
    inside = book.pop(motor.TRACKER) != "other"
    premium = motor.glm_premium(book, motor.BELGIAN_FACTORS) * np.where(inside, loading, 1)
    return book.assign(territory=np.where(inside, "inner city", "elsewhere"), premium=premium)


def belgian(validation: Path, runs: int) -> Iterator[list[str]]:
    """From names. The total and the gap are those of the whole book, by its hidden groups."""
    for loading in 1.25, 1.1, 1.0:
        found = []
        for seed in range(runs):
            book = territory_book(validation, seed, loading)
            sample = motor.as_sample(book, (*motor.BELGIAN_FACTORS, "territory"), by_names=True)
            sample = replace(sample, spec=sample.spec.model_copy(update={"seed": seed}))
            result = find_alternatives(sample, fit_membership(sample), "all")
            if result.recommended:
                found.append(_on_the_book(book, *first_of(result), loading))
        table = pd.DataFrame(found, columns=["removed", "total", "dislocated"])
        figures = [
            f"{table['removed'].median():.0%} (least {table['removed'].min():.0%})" * (loading > 1),
            f"{table['total'].max():.2%}",
            f"{table['dislocated'].median():.0%}",
        ]
        yield [f"{loading - 1:.0%}", f"{len(table)} of {runs}", *(f * bool(found) for f in figures)]


def _on_the_book(book: pd.DataFrame, best: Alternative, rule: Rule, loading: float) -> list[float]:
    unloaded = book["premium"] / np.where(book["territory"] == "elsewhere", 1, loading)
    prices = {"today": book["premium"], "new": rule.decide(book), "unloaded": unloaded, "one": 1}
    sums = pd.DataFrame(prices).mul(book["exposure"], axis=0).groupby(book["group"]).sum()
    totals = sums.sum()
    sums["unloaded"] *= totals["today"] / totals["unloaded"]
    gaps = sums.loc[GROUP] / sums["one"][GROUP] - sums.loc["white"] / sums["one"]["white"]
    removed = (gaps["today"] - gaps["new"]) / (gaps["today"] - gaps["unloaded"] or np.nan)
    assert best.costs
    over_a_tenth = 1 - sum(best.costs.dislocation[2:-2])
    return [removed, abs(totals["new"] / totals["today"] - 1), over_a_tenth]


def on_real_people(case: Case) -> dict[str, Any]:
    """A search from names, judged on its held-out rows by the recorded groups."""
    problem = define_problem(*fitted(case.records(features=True), case.spec))
    result, rows = evaluate_finalists(problem, search(problem), "all"), problem.held_out
    first, rule = first_of(result)
    outcomes = pd.DataFrame({"new": rows.applicants.outcomes(rule), "old": rows.outcome})
    means = outcomes.groupby(problem.own.stored["group"]).mean()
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
    parser.add_argument("study", choices=["planted", "none", "belgian", "speed", "panel"])
    parser.add_argument("--proxy", type=Path, help="a saved name proxy; by default one is trained")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--rows", type=int)
    given = parser.parse_args()
    covered = ["Gap's change covered", "Loss covered"]
    if given.study == "planted":
        header = ["Book", "Recommended", "Without the groups", "80% removed", "Removed", "Loss"]
        header.append("Rate or total off by, at most")
        print_table(header + covered, planted(given.rows or 30_000, given.runs))
    elif given.study == "none":
        print_table(["Book", "Recommended", *covered], none(given.rows or 10_000, given.runs))
    elif given.study == "belgian":
        header = ["Loading", "Recommended", "Its gap removed", "Total off by", "Moved over 10%"]
        print_table(header, belgian(given.validation, given.runs))
    elif given.study == "panel":
        header = ["Searches", "Recommended", "Truly narrower", "In the interval", "In the range"]
        print_table(header, panel(given.proxy, given.validation))
    else:
        header = ["Rows", "Candidates", "One boosted fit", "The search", "Ratio"]
        print_table(header, speed(given.rows or 100_000))


if __name__ == "__main__":
    main()
