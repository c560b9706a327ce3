"""The groups' odds in rare categories, which the network's propensity model cannot see.

Fixed effects compare like with like only where a category adds the same to everyone's outcome.
Where it multiplies the outcome, or the gap differs from one to another, the reference group must
also be reweighted to the group's own mix of categories.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import pandas as pd

from fairness_core.data.encoding import positions
from fairness_core.data.sample import Sample, row_weights, unit_folds
from fairness_core.data.table import Array

FOLDS = 5
"""The usual five, so that a record's odds come from most of the others in its category."""
PSEUDO_RECORDS = (1.0, 4.0, 16.0, 64.0, 1024.0)
"""The prior strengths that are tried: from categories that are nearly segregated to ones that are
all alike. The best is chosen by the held-out likelihood."""
HELD_OUT_ROWS = 20_000
"""A judgement: once so many records have judged the priors, no more folds are fitted for that."""
MIN_NAMED = 20
"""From names, a level with fewer records gets no odds of its own. The same names enter its fixed
effect, and the two errors meet. Measured: that shrinks a gap by 7% at 4 records, and 2% at 25."""
STEPS = 15
"""Of expectation maximisation. Names leave about half of the information missing, so each step
takes a large part of the way that is left."""
_SALT = 13
"""Added to the seed, whose own lottery chooses the pilot."""


@dataclass(frozen=True, eq=False)
class CategoryOdds:
    """P(k | x, level) ∝ gateₖ(x) θₖ(level), with θ cross-fitted and shrunk by empirical Bayes."""

    levels: dict[str, list[str]] = field(default_factory=dict)
    factors: dict[str, Array] = field(default_factory=dict)
    """By feature, (K, FOLDS, levels + 1): θ without each fold. The last is for other levels."""
    seed: int = 0

    def applied(self, gate: Array, block: pd.DataFrame) -> Array:
        """The (n, K) `gate` of these rows, with their levels' odds."""
        if not self.levels:
            return gate
        fold, odds = _folds(block, self.seed), gate.T
        for column, levels in self.levels.items():
            odds = odds * self.factors[column][:, fold, positions(block[column], levels)]
        return _normalised(odds).T


def fit_category_odds(
    sample: Sample, levels: dict[str, list[str]], gate: Array, likelihood: Array
) -> CategoryOdds:
    """From the pilot's (n, K) `gate`, which is blind to the `levels`, and `likelihood`."""
    pilot, seed = sample.pilot, sample.spec.seed
    codes = np.array([positions(pilot[column], rare) for column, rare in levels.items()])
    used = (codes.max(axis=0) >= 0) & (likelihood.sum(axis=1) > 0)
    records = _Records(gate.T, likelihood.T, row_weights(pilot)[:, 0], codes).where(used)
    fold, sizes = _folds(pilot, seed)[used], [len(rare) for rare in levels.values()]

    # What a feature's rare levels have in common is the centre of each one's prior.
    pools = replace(records, codes=np.minimum(records.codes, 0))
    common = pools.fit([1] * len(sizes), PSEUDO_RECORDS[0])
    least = MIN_NAMED if (np.count_nonzero(likelihood, axis=1) > 1).any() else 1
    own = [np.where(np.bincount(code + 1)[code + 1] >= least, code, -1) for code in records.codes]
    records = replace(records, gate=pools.prior(common), codes=np.array(own))

    @cache
    def without(index: int, strength: float) -> list[Array]:
        return records.where(fold != index).fit(sizes, strength)

    def held_out(strength: float) -> float:
        folds = range(min(math.ceil(FOLDS * HELD_OUT_ROWS / max(len(fold), 1)), FOLDS))
        return sum(records.where(fold == f).score(without(f, strength)) for f in folds)

    best = max(reversed(PSEUDO_RECORDS), key=held_out)
    fits = [without(index, best) for index in range(FOLDS)]
    factors = {}
    for j, column in enumerate(levels):
        factors[column] = np.stack([fit[j] for fit in fits], axis=1)
        factors[column][..., :-1] *= common[j][:, :1, None]
    return CategoryOdds(levels, factors, seed)


@dataclass(frozen=True, eq=False)
class _Records:
    """Rows along the last axis. A code of -1 is a level that is not rare."""

    gate: Array
    likelihood: Array
    mass: Array
    codes: Array

    def where(self, kept: Array) -> "_Records":
        parts = self.gate, self.likelihood, self.mass, self.codes
        return _Records(*(np.compress(kept, part, axis=-1) for part in parts))

    def prior(self, factors: list[Array]) -> Array:
        odds = self.gate
        for table, code in zip(factors, self.codes, strict=True):
            odds = odds * table.take(code, axis=1)
        return _normalised(odds)

    def score(self, factors: list[Array]) -> float:
        """The log likelihood of the names, or of the reported groups."""
        return float(np.log((self.prior(factors) * self.likelihood).sum(axis=0)) @ self.mass)

    def fit(self, sizes: list[int], strength: float) -> list[Array]:
        """Each feature's (K, levels + 1) θ, by iterative proportional fitting within EM.

        Each level is given `strength` more records, whose groups are in the usual mix.
        """
        factors = [np.ones((len(self.gate), size + 1)) for size in sizes]
        usual = _normalised((self.gate @ self.mass)[:, None] + 1e-9)
        for _ in range(STEPS):
            for table, code in zip(factors, self.codes, strict=True):
                prior = self.prior(factors)
                seen, expected = (
                    np.array([np.bincount(code + 1, row, table.shape[1])[1:] for row in each])
                    for each in (
                        _normalised(prior * self.likelihood) * self.mass,
                        prior * self.mass,
                    )
                )
                own = table[:, :-1]
                own *= (seen + strength * usual) / (expected + strength * _normalised(usual * own))
        return factors


def _folds(block: pd.DataFrame, seed: int) -> Array:
    return unit_folds(block, FOLDS, seed + _SALT)


def _normalised(odds: Array) -> Array:
    return odds / odds.sum(axis=0)
