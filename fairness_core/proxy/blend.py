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

from fairness_core.proxy.groups import GROUPS, NEVER, normalise
from fairness_core.proxy.shares import posterior
from fairness_core.proxy.sources import NameList, Sources
from fairness_core.table import Array

POPULATIONS = ["nation", "listed_names", "southern_voters"]
"""`listed_names` is the nation less its rarest names, so records may have few of those."""

VOTER_MIX = np.array([0.6570, 0.2275, 0.0826, 0.0171, 0.0079, 0.0079])
VOTER_GROUPS = 4
"""The voter files tell apart only the first four groups."""
VOTERS_PER_BEARER, FEWEST_VOTERS = 0.1, 10
"""They give no counts, so a name's voters are reckoned from its bearers in the census."""


@dataclass(frozen=True)
class Lexicon:
    """What is known of the surnames, or of the first names. Every field is stored as it is."""

    keys: Array
    count: Array
    """Bearers in the census, or zero."""
    shares: Array
    """(names, 2, groups): in the nation, and among voters."""
    nation: Array
    """Each group's share of the nation."""
    coverage: Array
    """The share of each group whose name the census lists."""
    voter_reach: Array
    """A name's frequency among voters, over the nation's, is its national shares times this."""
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

    def listed(self, rows: Array) -> Array:
        """Likelihoods (names, populations, groups) of the names in `rows`."""
        return self._likelihoods(self.shares[rows].astype(float), self.count[rows] > 0)

    def unlisted(self, lstm: Array) -> Array:
        """The same for names that no list has, from the LSTM's shares."""
        return self._likelihoods(posterior(lstm, self.unlisted_shift), np.zeros(len(lstm), bool))

    def _likelihoods(self, shares: Array, in_census: Array) -> Array:
        nation = shares[:, 0] / self.nation
        reach = np.einsum("nk,k->n", shares[:, 0], self.voter_reach)
        voters = shares[:, 1] / self.voter_mix * reach[:, None]
        return np.stack([nation, nation / self.coverage * in_census[:, None], voters], axis=1)


def blend(sources: Sources, lstm: Array, held_out: Array) -> Lexicon:
    """Shrink each list's shares toward the other lists and the LSTM's shares (names, 2, groups)."""
    census, earlier, voters = sources.census, sources.earlier, sources.voters
    people = census.listed + census.unlisted
    nation = normalise(people)
    rare = [sources.rare, voters.has & (sources.rare | ~census.has)]
    unlisted = normalise(np.stack([census.unlisted, voters.unlisted]))
    shift = unlisted / np.stack([lstm[rows, head].mean(axis=0) for head, rows in enumerate(rare)])

    guess = np.where(census.has[:, None], lstm[:, 0], posterior(lstm[:, 0], shift[0]))
    rivals = np.stack(
        [
            guess,
            _rebased(earlier, normalise(census.listed) / (normalise(earlier.listed + NEVER))),
            _with_small_groups(_rebased(voters, nation / VOTER_MIX), guess) * voters.has[:, None],
        ]
    )
    counts = census.shares * census.count[:, None]
    pseudo_counts = _fit_pseudo_counts(counts[held_out], rivals[:, held_out])
    national = normalise(counts + np.tensordot(pseudo_counts, rivals, 1))

    # Where the voter files are silent, voters are the nation in another mix of groups.
    expected = posterior(national, VOTER_MIX / nation)
    prior = np.where(voters.has[:, None], (lstm[:, 1] + expected) / 2, expected)
    seen = voters.has * (FEWEST_VOTERS + VOTERS_PER_BEARER * census.count)
    southern = normalise(voters.shares * seen[:, None] + pseudo_counts[0] * prior)
    southern = _with_small_groups(southern, expected)

    # The unlisted names, as one more row, complete the population.
    frequency = np.append(census.count, census.unlisted.sum()) / people.sum()
    voter_reach, voter_mix = _rake(
        np.vstack([national, unlisted[0]]).T * frequency @ np.vstack([southern, unlisted[1]]),
        nation,
    )
    return Lexicon(
        keys=sources.keys,
        count=census.count.astype(np.float32),
        shares=np.stack([national, southern], axis=1).astype(np.float32),
        nation=nation,
        coverage=census.listed / people,
        voter_reach=voter_reach,
        voter_mix=voter_mix,
        unlisted_shift=shift,
        lstm_mix=normalise(census.count @ lstm[:, 0]),
        pseudo_counts=pseudo_counts,
    )


def _rebased(names: NameList, odds: Array) -> Array:
    """A list's shares in a population with another mix of groups."""
    return posterior(names.shares + NEVER, odds) * names.has[:, None]


def _with_small_groups(voters: Array, other: Array) -> Array:
    """Voters' shares, with those of the groups that they lump together taken from `other`."""
    small = other[:, VOTER_GROUPS:]
    large = normalise(voters[:, :VOTER_GROUPS] + NEVER) * (1 - small.sum(axis=1, keepdims=True))
    return np.hstack([large, small])


def _fit_pseudo_counts(counts: Array, rivals: Array) -> Array:
    """The weights under which the rivals best predict census counts: a Dirichlet-multinomial."""
    from scipy.optimize import minimize
    from scipy.special import gammaln

    def log_beta(alpha: Array) -> float:
        return float((gammaln(alpha).sum(axis=1) - gammaln(alpha.sum(axis=1))).mean())

    def loss(log_weights: Array) -> float:
        alpha = np.tensordot(np.exp(log_weights), rivals, 1)
        return log_beta(alpha) - log_beta(alpha + counts)

    fit = minimize(loss, np.ones(len(rivals)), method="L-BFGS-B", bounds=[(0, 7)] * len(rivals))
    return np.exp(fit.x) * rivals.any(axis=(1, 2))


def _rake(joint: Array, nation: Array) -> tuple[Array, Array]:
    """Name frequencies among voters that give their known mix of groups, and the mix they give.

    `joint[j, k]` is the sum over names of frequency · national share j · voters' share k.
    """
    reach = VOTER_MIX / nation
    for _ in range(10 * len(GROUPS)):
        reach[:VOTER_GROUPS] *= (VOTER_MIX / (reach @ joint))[:VOTER_GROUPS]
    reach /= (reach @ joint).sum()
    return reach, reach @ joint
