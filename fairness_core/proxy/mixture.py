"""The mixture model of a set of records, fitted by maximum likelihood without any labels.

Its parameters are the groups' shares, the weights of the populations that the name lists describe,
and `matching`. A record's group is its first applicant's. With probability `matching` a
co-applicant is of that group, and otherwise is drawn from the groups' shares.
"""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from fairness_core.data.columns import CO_SURNAME
from fairness_core.data.table import Array
from fairness_core.proxy.applicants import CO_PARTS, PART_OF
from fairness_core.proxy.groups import GROUPS, NEVER, normalise, spread
from fairness_core.proxy.names import Names
from fairness_core.proxy.shares import estimate_shares, posterior

ROUNDS = 3
"""Turns between the shares and the populations. A judgement: each barely moves the other."""
PRIOR_RECORDS = 50
"""A file is fitted as if it had this many more records, drawn from the nation."""


MATCHING_RECORDS = np.array([16.0, 4.0])
"""Pseudo-records of matched and of chance couples. A judgement: most couples share a group, and a
few hundred joint applications should outweigh that belief."""


def co_applicant_likelihood(own: Array, shares: Array, matching: float) -> Array:
    """P(co-applicant's names | applicant's group), from P(those names | their `own` group)."""
    return matching * own + (1 - matching) * (own @ shares)[:, np.newaxis]


def fit_matching(applicant: Array, co_applicant: Array, shares: Array) -> float:
    """The `matching` under which the two people's names (rows, groups) are likeliest."""
    matched = (applicant * co_applicant) @ shares
    by_chance = (applicant @ shares) * (co_applicant @ shares)
    both = np.column_stack([matched, by_chance])
    return float(estimate_shares(both, pseudo=MATCHING_RECORDS)[0])


@dataclass(frozen=True)
class Mixture:
    """The fitted parameters. Given them, a row's probabilities depend on that row alone."""

    shares: Array
    prior: Array
    """What multiplies P(place | group). It is `shares`, unless the records are from one region."""
    populations: dict[str, Array]
    """For surnames and for first names, the weight of each population."""
    matching: float = 0.0
    """How often a co-applicant is of the applicant's group, beyond chance."""

    def likelihood(self, names: dict[str, Names], column: str) -> Array:
        """P(name | its bearer's group) as (rows, groups), summing to one in each row."""
        return name_likelihood(names[column], self.populations[PART_OF[column]])

    def of_co_applicants(self, names: dict[str, Names]) -> Array:
        """The same for both names of each co-applicant."""
        return reduce(np.multiply, (self.likelihood(names, each) for each in CO_PARTS.values()))


def name_likelihood(names: Names, populations: Array) -> Array:
    """P(name | group) as (rows, groups), mixed over `populations` and scaled to sum to one."""
    distinct = normalise(np.einsum("nsk,s->nk", names.likelihoods, populations)) + NEVER
    return spread(distinct, names.codes)


def fixed_mixture(names: dict[str, Names], shares: Array) -> Mixture:
    """Stated shares, and populations of equal weight."""
    size = next(iter(names.values())).likelihoods.shape[1]
    return Mixture(shares, shares, dict.fromkeys(CO_PARTS, np.full(size, 1 / size)))


def fit_mixture(names: dict[str, Names], place: Array, nation: Array) -> Mixture:
    """Maximise the applicants' names' likelihood over the shares and the populations, in turn."""
    usual = fixed_mixture(names, nation).populations
    populations, names = dict(usual), {part: names[part] for part in CO_PARTS if part in names}
    each = {part: name_likelihood(names[part], populations[part]) for part in names}
    if not any(column.informative.any() for column in names.values()):
        shares = posterior(place, nation).mean(axis=0) if len(place) else nation
        return Mixture(shares, nation, populations)
    by_row = {part: column.likelihoods.take(column.codes, axis=0) for part, column in names.items()}
    shares = estimate_shares(reduce(np.multiply, each.values()), nation, PRIOR_RECORDS * nation)
    for _ in range(ROUNDS):
        for part, column in names.items():
            rest = reduce(np.multiply, (each[other] for other in each if other != part), shares)
            evidence = np.einsum("...sk,...k->...s", by_row[part], rest)
            pseudo = PRIOR_RECORDS * usual[part]
            populations[part] = estimate_shares(evidence, populations[part], pseudo)
            each[part] = name_likelihood(column, populations[part])
        shares = estimate_shares(reduce(np.multiply, each.values()), shares, PRIOR_RECORDS * nation)
    return Mixture(shares, place_prior(place, shares), populations)


def with_matching(mixture: Mixture, names: dict[str, Names]) -> Mixture:
    """Add the fitted `matching`, even to stated shares: a wrong one attenuates every gap."""
    own = theirs = np.empty((0, len(GROUPS)))
    if CO_SURNAME in names:
        own = reduce(np.multiply, (mixture.likelihood(names, p) for p in CO_PARTS if p in names))
        theirs = mixture.of_co_applicants(names)
    return replace(mixture, matching=fit_matching(own, theirs, mixture.shares))


def place_prior(place: Array, shares: Array) -> Array:
    """The prior under which P(group | place) averages to `shares` over many such records.

    P(place | group) is national. In a book from Miami, every place is likelier for Hispanics
    and their share is high as well, so the shares themselves would count that twice. A few records
    move the shares little, and are corrected as little, or a lone one would lose its place.
    """
    prior = shares
    for _ in range(10 * len(GROUPS)):
        prior = normalise(shares / (1 / (place @ prior) @ place))
    return normalise(shares * (prior / shares) ** (len(place) / (len(place) + PRIOR_RECORDS)))
