"""Generated books whose price follows the territory, the group or both, audited within place."""

import argparse
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from benchmarks import hard_books
from benchmarks.studies import fitted, print_table
from benchmarks.synthetic.scenarios import USUAL_SHARES, Scenario
from fairness_core.data import columns as c
from fairness_core.data.table import Array
from fairness_core.inference.means import group_means
from fairness_core.inference.quantity import Quantity, span
from fairness_core.measures import raw
from fairness_core.proxy.groups import GROUPS, share_vector
from fairness_core.proxy.shares import posterior
from fairness_core.synthetic.people import frequencies_by_group

Rng = np.random.Generator
GROUP, REFERENCE, POPULATION = "black", "white", 400_000
PRICES = ["place", "race", "both, opposed", "race, in whiter places", "race, elsewhere"]
"""What the price follows. In the last two, half of the group pays a surcharge."""


def census_places(rng: Rng) -> pd.DataFrame:
    """P(place | group) for the nation's ZIP codes, few of which have two records in a book."""
    return frequencies_by_group()[c.ZIP]


def invented_places(count: int) -> Callable[[Rng], pd.DataFrame]:
    """The same for `count` segregated places that the census does not list."""

    def places(rng: Rng) -> pd.DataFrame:
        mix = rng.dirichlet(3 * share_vector(USUAL_SHARES), count) + 1e-3
        return pd.DataFrame(mix / mix.sum(axis=0), [f"{n:08d}" for n in range(count)], GROUPS)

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


def priced(people: pd.DataFrame, rng: Rng) -> pd.DataFrame:
    """With a column for each of `PRICES`. The first is the outcome too."""
    member, minority = people["group"] == GROUP, people["minority"]
    lower = minority < minority[member].median()
    effects = 60 * minority, 60 * member, 100 * member - 40 * minority
    noise = rng.normal(1000, 100, len(people))
    prices = [noise + each for each in (*effects, 120 * member * lower, 120 * member * ~lower)]
    return people.assign(**dict(zip([c.OUTCOME, *PRICES], [prices[0], *prices], strict=True)))


def true_gaps(book: pd.DataFrame) -> Array:
    means = book.groupby("group")[PRICES].mean()
    return (means.loc[GROUP] - means.loc[REFERENCE]).to_numpy()


def supplied(book: pd.DataFrame, probabilities: Array) -> pd.DataFrame:
    """The book with another tool's probabilities, and no names."""
    given = dict(zip(c.family(c.GIVEN, GROUPS), probabilities.T, strict=True))
    return book[["group", c.OUTCOME, c.ZIP, *PRICES]].assign(**given)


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


def _prices(block: pd.DataFrame) -> dict[str, Array]:
    return {price: block[price].to_numpy() for price in PRICES}


def raw_gaps(book: pd.DataFrame, **blocks: int) -> list[Quantity]:
    """The gap in each of `PRICES`."""
    means = group_means(*fitted(book, hard_books.PRICES, **blocks), _prices, PRICES, ranges=False)
    return [raw.gap(means, GROUP, REFERENCE, price) for price in PRICES]


def _lines(rows: int, runs: int) -> Iterator[list[str]]:
    for seed, (layout, places) in enumerate(LAYOUTS.items()):
        rng = np.random.default_rng(seed)
        people = priced(population(places(rng), POPULATION, rng), rng)
        for source, prepare in SOURCES.items():
            books = (people.sample(rows, random_state=rng, ignore_index=True) for _ in range(runs))
            by_price = zip(*(raw_gaps(prepare(book)) for book in books), strict=True)
            for price, truth, gaps in zip(PRICES, true_gaps(people), by_price, strict=True):
                held = np.mean([low <= truth <= high for low, high in map(span, gaps)])
                values, error = [gap.value for gap in gaps], np.mean([gap.error for gap in gaps])
                figures = (truth, np.mean(values), np.std(values), error)
                yield [layout, source, price, *(f"{each:.1f}" for each in figures), f"{held:.0%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=100)
    options = parser.parse_args()
    header = ["Places", "Groups from", "Price by", "True gap", "Mean estimate", "Its deviation"]
    print_table([*header, "Standard error", "Interval holds"], _lines(options.rows, options.runs))


if __name__ == "__main__":
    main()
