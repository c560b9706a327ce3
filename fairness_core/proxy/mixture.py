"""The shares of groups and of populations in a set of records, fitted without any labels."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from fairness_core.data.table import Array
from fairness_core.proxy.groups import GROUPS, NEVER, normalise
from fairness_core.proxy.names import Names
from fairness_core.proxy.shares import estimate_shares, posterior

ROUNDS = 3
"""Turns between the shares and the populations. A judgement: each barely moves the other."""


@dataclass(frozen=True)
class Mixture:
    """Given these, each row's result depends on that row alone."""

    shares: Array
    prior: Array
    """What multiplies P(place | group). It is `shares`, unless the records are from one region."""
    populations: dict[str, Array]
    """For surnames and for first names, the weight of each population."""


def name_likelihood(names: Names, populations: Array) -> Array:
    """(rows, groups), summing to one in each row."""
    distinct = normalise(np.einsum("nsk,s->nk", names.likelihoods, populations)) + NEVER
    return distinct.take(names.codes, axis=0)


def fixed_mixture(names: dict[str, Names], shares: Array) -> Mixture:
    """Stated shares, and populations of equal weight."""
    sizes = {part: each.likelihoods.shape[1] for part, each in names.items()}
    return Mixture(shares, shares, {part: np.full(n, 1 / n) for part, n in sizes.items()})


def fit_mixture(names: dict[str, Names], place: Array, nation: Array) -> Mixture:
    """Maximise the names' likelihood over the shares and each part's populations, in turn."""
    populations = fixed_mixture(names, nation).populations
    each = {part: name_likelihood(names[part], populations[part]) for part in names}
    if not any(column.scored[column.codes].any() for column in names.values()):
        return Mixture(
            posterior(place, nation).mean(axis=0) if len(place) else nation, nation, populations
        )
    by_row = {part: column.likelihoods[column.codes] for part, column in names.items()}
    shares = estimate_shares(reduce(np.multiply, each.values()))
    for _ in range(ROUNDS):
        for part, column in names.items():
            rest = reduce(np.multiply, (each[other] for other in each if other != part), shares)
            evidence = np.einsum("...sk,...k->...s", by_row[part], rest)
            populations[part] = estimate_shares(evidence, populations[part])
            each[part] = name_likelihood(column, populations[part])
        shares = estimate_shares(reduce(np.multiply, each.values()), shares)
    return Mixture(shares, place_prior(place, shares), populations)


def place_prior(place: Array, shares: Array) -> Array:
    """The prior under which P(group | place) averages to `shares` over these records.

    P(place | group) is national. In a book from Miami, every place is likelier for Hispanics
    and their share is high as well, so the shares themselves would count that twice.
    """
    prior = shares
    for _ in range(10 * len(GROUPS)):
        prior = normalise(shares / (1 / (place @ prior) @ place))
    return prior
