"""The name lists and the LSTM, combined into each name's likelihood in three populations.

The lists describe different people: the census counts everyone, and the voter files count adults
in six southern states. Any set of records is taken as a mixture of the `POPULATIONS`, whose
weights its names reveal without any labels. Every likelihood here is P(name | group) divided by
the name's frequency in the nation, so likelihoods of different populations can be added.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fairness_core.data.table import Array
from fairness_core.proxy.groups import GROUPS, NEVER, normalise
from fairness_core.proxy.name_lists import NameList, NameLists
from fairness_core.proxy.shares import posterior

POPULATIONS = ["nation", "listed_names", "southern_voters"]
"""`listed_names` is the nation less its rarest names, so records may have few of those."""

VOTER_MIX = np.array([0.6570, 0.2275, 0.0826, 0.0171, 0.0079, 0.0079])
"""Each group's share of those voters, as ethnicolr gives it, with "other" split in two."""
ENTRIES_PER_VOTER, FEWEST_VOTERS = 6, 5
"""Their counts add up to six times those states' voters, so each voter is in them many times.
A name whose count cannot be restored is taken to have five voters, which is a judgement."""
AIAN = GROUPS.index("aian")


@dataclass(frozen=True)
class Lexicon:
    """The smoothed table of surnames, or of first names. A saved proxy stores each field."""

    keys: Array
    count: Array
    """Bearers in the census, or zero."""
    shares: Array
    """(names, 2, groups): in the nation, and among voters."""
    nation: Array
    """Each group's share of the nation."""
    coverage: Array
    """The share of each group whose name the census lists."""
    voter_ratio: Array
    """Each name's frequency among voters, over its frequency in the nation."""
    voter_mix: Array
    unlisted_shift: Array
    """(2, groups): from the LSTM's odds for rare names to those for names that no list has."""
    lstm_mix: Array
    """The LSTM's mean prediction over the nation."""
    pseudo_counts: Array
    """How many people the LSTM, the earlier census and the voter files each count for."""

    @cached_property
    def index(self) -> pd.Index:
        return pd.Index(self.keys)

    def bearers(self, keys: Array | pd.Series) -> Array:
        """How many people in the census have each name, or zero."""
        rows = self.index.get_indexer(keys)
        return np.where(rows >= 0, self.count[rows], 0)

    def listed(self, rows: Array) -> Array:
        """Likelihoods (names, populations, groups) of the names in `rows`."""
        shares = self.shares.take(rows, axis=0)
        return self._likelihoods(shares, self.voter_ratio[rows], self.count[rows] > 0)

    def unlisted(self, lstm: Array) -> Array:
        """The same for names that no list has, from the LSTM's shares."""
        shares = posterior(lstm, self.unlisted_shift)
        ratio = _expected_ratio(shares[:, 0], self.nation)
        return self._likelihoods(shares, ratio, np.zeros(len(lstm), dtype=bool))

    def _likelihoods(self, shares: Array, voter_ratio: Array, in_census: Array) -> Array:
        scales = 1 / np.stack([self.nation, self.nation * self.coverage, self.voter_mix])
        factors = np.column_stack([np.ones(len(shares)), in_census, voter_ratio])
        return np.einsum("npk,pk,np->npk", shares.take([0, 0, 1], axis=1), scales, factors)


def blend(lists: NameLists, lstm: Array, held_out: Array) -> Lexicon:
    """Shrink each list's shares toward the other lists and the LSTM's shares (names, 2, groups)."""
    census, earlier, voters = lists.census, lists.earlier, lists.voters
    people = census.listed + census.unlisted
    nation = normalise(people)
    rare = [lists.rare, voters.has & (lists.rare | ~census.has)]
    unlisted = normalise(np.stack([census.unlisted, voters.unlisted]))
    shift = unlisted / np.stack([lstm[rows, head].mean(axis=0) for head, rows in enumerate(rare)])

    guess = np.where(census.has[:, None], lstm[:, 0], posterior(lstm[:, 0], shift[0]))
    seen = voters.has * np.maximum(voters.count / ENTRIES_PER_VOTER, FEWEST_VOTERS)
    older = _rebased(earlier, normalise(census.listed) / normalise(earlier.listed + NEVER))
    voted = _with_aian(_rebased(voters, nation / VOTER_MIX), guess)
    priors = [guess, older, voted * np.sqrt(seen / FEWEST_VOTERS)[:, None]]
    national, weights = _shrink(census.shares * census.count[:, None], priors, held_out & rare[0])

    priors = [lstm[:, 1], _rebased(census, VOTER_MIX / nation)]
    southern, _ = _shrink(voters.shares * seen[:, None], priors, held_out & rare[1])
    # Where the voter files are silent, voters are the nation in another mix of groups.
    expected = posterior(national, VOTER_MIX / nation)
    southern = np.where(voters.has[:, None], _with_aian(southern, expected), expected)

    ratio = _expected_ratio(national, nation)
    both = (voters.count > 0) & census.has
    scale = census.count[both] @ ratio[both] / voters.count[both].sum()
    ratio[both] = scale * voters.count[both] / census.count[both]
    rarest = census.unlisted.sum() * _expected_ratio(unlisted[0], nation) * unlisted[1]
    return Lexicon(
        keys=lists.keys,
        count=census.count.astype(np.float32),
        shares=np.stack([national, southern], axis=1).astype(np.float32),
        nation=nation,
        coverage=census.listed / people,
        voter_ratio=ratio.astype(np.float32),
        voter_mix=(census.count * ratio @ southern + rarest) / people.sum(),
        unlisted_shift=shift,
        lstm_mix=normalise(census.count @ lstm[:, 0]),
        pseudo_counts=weights,
    )


def _expected_ratio(national: Array, nation: Array) -> Array:
    """A name's `voter_ratio` if, within each group, voters had the nation's names."""
    return (national * (VOTER_MIX / nation)).sum(axis=-1)


def _rebased(names: NameList, odds: Array) -> Array:
    """A list's shares in a population with another mix of groups."""
    return posterior(names.shares + NEVER, odds) * names.has[:, None]


def _with_aian(voters: Array, other: Array) -> Array:
    """The voter files count American Indians as "other", so their share comes from elsewhere."""
    rest = voters + NEVER
    rest[:, AIAN] = 0
    shares = normalise(rest) * (1 - other[:, [AIAN]])
    shares[:, AIAN] = other[:, AIAN]
    return shares


def _shrink(counts: Array, priors: list[Array], held_out: Array) -> tuple[Array, Array]:
    """Empirical Bayes shrinkage: add pseudo-counts from each prior, tuned on held-out names."""
    weights = _fit_pseudo_counts(counts[held_out], np.stack([each[held_out] for each in priors]))
    return normalise(counts + sum(map(np.multiply, weights, priors))), weights


def _fit_pseudo_counts(counts: Array, priors: Array) -> Array:
    """Each prior's weight, by maximum likelihood under a Dirichlet-multinomial model."""
    from scipy.optimize import minimize
    from scipy.special import gammaln

    def log_beta(alpha: Array) -> float:
        return float((gammaln(alpha).sum(axis=1) - gammaln(alpha.sum(axis=1))).mean())

    def loss(log_weights: Array) -> float:
        alpha = np.tensordot(np.exp(log_weights), priors, 1)
        return log_beta(alpha) - log_beta(alpha + counts)

    fit = minimize(loss, np.ones(len(priors)), method="L-BFGS-B", bounds=[(-2, 7)] * len(priors))
    return np.exp(fit.x) * priors.any(axis=(1, 2))
