"""A test of the exclusion restriction: the variance component of residuals that is due to names."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import gammaincc, ndtri

from fairness_core.data.scatter import weighted_gram
from fairness_core.data.table import Array

EXPECTED_CORRELATION = 0.05
"""Weighting names for this within-name correlation keeps the commonest from deciding alone.
A judgement, which affects only the power of the test."""
MIN_PAIRS = 30
"""The textbook least for a normal approximation."""


@dataclass(frozen=True, eq=False)
class NameEffects:
    """The effects of one kind of name on V variables."""

    covariance: Array
    """(V, V): the covariance of the names' random effects. It is unbiased,
    and so as often negative as positive where there are none."""
    z: Array
    """(V,): standard normal where there are none."""
    relative_error: float
    """The standard error of a variance, as a share of the residuals' own variance."""


@dataclass(frozen=True, eq=False)
class SharedNames:
    """The pairs of rows that have one name."""

    bins: Array
    """(n,): a number for each row's name, or 0 if no other row has it."""
    sizes: Array
    """How many rows have each number, and none for 0."""

    @classmethod
    def of(cls, keys: pd.Series) -> "SharedNames | None":
        """A key that is 0 or missing is no name. None if too few rows share a name to tell."""
        codes = pd.factorize(keys)[0] + 1
        codes[(keys == 0).to_numpy()] = 0
        sizes = np.bincount(codes, minlength=1)
        shared = np.r_[False, sizes[1:] > 1]
        found = cls((shared.cumsum() * shared)[codes], np.r_[0, sizes[shared]])
        return found if found._pairs.sum() >= 2 * MIN_PAIRS else None

    def covariance(self, residuals: Array) -> Array:
        """A U-statistic: the mean product of the (n, V) `residuals` over the pairs."""
        totals = np.array([self._totals(each) for each in residuals.T]).T
        products = weighted_gram(totals, self._weight)
        products -= weighted_gram(residuals, self._weight[self.bins])
        return products / (self._weight @ self._pairs)

    def effects(self, residuals: Array) -> NameEffects:
        """The `covariance`, and its test."""
        covariance, total = self.covariance(residuals), self._weight @ self._pairs
        variance, third = np.array([self._null_moments(each) for each in residuals.T]).T
        error = np.sqrt(np.where(variance > 0, variance, np.inf))
        # The sum is skewed to the right, most of all for rare outcomes: match three moments of a
        # gamma distribution (Pearson's type III).
        shape = 4 / np.maximum(third / error**3, 1e-3) ** 2
        score = np.diag(covariance) * total / error
        tail = gammaincc(shape, np.maximum(shape + np.sqrt(shape) * score, 0))
        z = -ndtri(np.clip(tail, 1e-300, 0.999))
        return NameEffects(covariance, z, float(np.sqrt(2 * self._weight**2 @ self._pairs) / total))

    @cached_property
    def _pairs(self) -> Array:
        return self.sizes * (self.sizes - 1.0)

    @cached_property
    def _weight(self) -> Array:
        return (self.sizes > 1) / (1 + (self.sizes - 1) * EXPECTED_CORRELATION)

    def _totals(self, values: Array) -> Array:
        return np.bincount(self.bins, values, len(self.sizes))

    def _null_moments(self, u: Array) -> tuple[float, float]:
        """The variance and third moment of one variable's sum of products, without name effects."""
        squares, weight = u * u, self._weight
        fourths = squares * squares
        s2, s3, s4, s6 = map(self._totals, (squares, squares * u, fourths, fourths * squares))
        third = 8 * (s2 * (s2 * s2 - 3 * s4) + 2 * s6) + 4 * (s3 * s3 - s6)
        return 2 * weight**2 @ np.maximum(s2 * s2 - s4, 0), (weight**2 * weight) @ third
