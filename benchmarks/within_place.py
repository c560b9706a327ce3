"""Generated books whose price follows the territory, the group or both, audited within place."""

import argparse
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
import pandas as pd

from benchmarks import hard_books
from benchmarks.studies import fitted, print_table
from benchmarks.synthetic.scenarios import USUAL_SHARES, Scenario
from fairness_core.data import columns as c
from fairness_core.data.table import Array
from fairness_core.inference.quantity import Quantity, span
from fairness_core.measures import raw
from fairness_core.proxy.groups import GROUPS, share_vector
from fairness_core.proxy.shares import posterior
from fairness_core.synthetic.people import frequencies_by_group

Rng = np.random.Generator
GROUP, REFERENCE, POPULATION = "black", "white", 400_000
PRICES = {"territory": (60, 0), "group": (0, 60), "both, opposed": (-40, 100)}
"""What a deviation of the place's minority share adds to the price, and what the group does."""


def census_places(rng: Rng) -> pd.DataFrame:
    """P(place | group) for the nation's ZIP codes, few of which have two records in a book."""
    return frequencies_by_group()[c.ZIP]


def invented_places(count: int) -> Callable[[Rng], pd.DataFrame]:
    """The same for `count` segregated places that the census does not list."""

    def places(rng: Rng) -> pd.DataFrame:
        mix = rng.dirichlet(3 * share_vector(USUAL_SHARES), count) + 1e-3
        return pd.DataFrame(mix / mix.sum(axis=0), [f"x{n}" for n in range(count)], GROUPS)

    return places


LAYOUTS = {
    "the nation's ZIP codes": census_places,
    "25 invented places": invented_places(25),
    "2,000 invented places": invented_places(2000),
}


def population(places: pd.DataFrame, size: int, rng: Rng) -> pd.DataFrame:
    """People with exact name likelihoods, exact BISG, and their place's `minority` score."""
    people = Scenario().draw(size, rng).drop(columns=[c.SEX, c.REGION])
    at = np.zeros(size, dtype=int)
    for group, rows in people.groupby("group").indices.items():
        at[rows] = rng.choice(len(places), len(rows), p=places[group])
    prior = posterior(places.to_numpy()[at], share_vector(USUAL_SHARES))
    likelihood = people[c.family(c.NAME_LIKELIHOOD, GROUPS)].to_numpy()
    people[c.family(c.PROBABILITY, GROUPS)] = posterior(likelihood, prior)
    minority = 1 - prior[:, GROUPS.index(REFERENCE)]
    people = people.drop(columns=people.filter(like=c.FEATURE).columns)
    return people.assign(
        zip=places.index[at], minority=(minority - minority.mean()) / minority.std()
    )


def priced(people: pd.DataFrame, by_place: float, by_group: float, rng: Rng) -> pd.DataFrame:
    price = 1000 + by_place * people["minority"] + by_group * (people["group"] == GROUP)
    return people.assign(**{c.OUTCOME: price + rng.normal(0, 100, len(people))})


def true_gap(book: pd.DataFrame) -> float:
    means = book.groupby("group")[c.OUTCOME].mean()
    return float(means[GROUP] - means[REFERENCE])


def supplied(book: pd.DataFrame, probabilities: Array) -> pd.DataFrame:
    """The book with another tool's probabilities, and no names."""
    given = dict(zip(c.family(c.GIVEN, GROUPS), probabilities.T, strict=True))
    return book[["group", c.OUTCOME, c.ZIP]].assign(**given)


def with_bisg(book: pd.DataFrame) -> pd.DataFrame:
    return supplied(book, book[c.family(c.PROBABILITY, GROUPS)].to_numpy())


def with_name_only(book: pd.DataFrame) -> pd.DataFrame:
    likelihood = book[c.family(c.NAME_LIKELIHOOD, GROUPS)].to_numpy()
    return supplied(book, posterior(likelihood, share_vector(USUAL_SHARES)))


SOURCES: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {
    "names": pd.DataFrame.copy,
    "supplied BISG": with_bisg,
    "supplied, from names": with_name_only,
}


def raw_gap(book: pd.DataFrame, **blocks: int) -> Quantity:
    means = raw.outcome_means(*fitted(book, hard_books.PRICES, **blocks))
    return raw.gap(means, GROUP, REFERENCE)


def _lines(rows: int, runs: int) -> Iterator[list[str]]:
    for seed, (layout, places) in enumerate(LAYOUTS.items()):
        rng = np.random.default_rng(seed)
        people = population(places(rng), POPULATION, rng)
        for (source, prepare), (price, sizes) in product(SOURCES.items(), PRICES.items()):
            everyone = priced(people, *sizes, rng)
            books = (
                everyone.sample(rows, random_state=rng, ignore_index=True) for _ in range(runs)
            )
            gaps, truth = [raw_gap(prepare(book)) for book in books], true_gap(everyone)
            held = np.mean([low <= truth <= high for low, high in map(span, gaps)])
            values, error = [gap.value for gap in gaps], np.mean([gap.error for gap in gaps])
            figures = (f"{each:.1f}" for each in (truth, np.mean(values), np.std(values), error))
            yield [layout, source, price, *figures, f"{held:.0%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=100)
    options = parser.parse_args()
    header = ["Places", "Groups from", "Price by", "True gap", "Mean estimate", "Its deviation"]
    print_table([*header, "Standard error", "Interval holds"], _lines(options.rows, options.runs))


if __name__ == "__main__":
    main()
