"""The census and voter lists aligned by name, and the names held out to test the LSTM."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairness_core.data.table import Array
from fairness_core.errors import InputError
from fairness_core.proxy.census import CENSUS, EARLIER_CENSUS, OTHER_NAMES, VOTERS
from fairness_core.proxy.cleaning import name_keys
from fairness_core.proxy.curves import group_calibration
from fairness_core.proxy.diagnostics import HeldOutNames
from fairness_core.proxy.groups import GROUPS, normalise

RARE = 500
"""A judgement: names with fewer bearers resemble the unlisted ones, which have under 100."""
MIN_RARE_NAMES = 500
"""A tenth are held out, and fewer than 50 could not measure the LSTM."""


@dataclass(frozen=True)
class NameList:
    """One list, row for row with `NameLists.names`. Names that it lacks are all zero."""

    shares: Array
    count: Array
    unlisted: Array
    """The shares among people whose names it lacks, times their count if it gives one."""

    @property
    def has(self) -> Array:
        return self.shares.sum(axis=1) > 0

    @property
    def listed(self) -> Array:
        """How many people of each group bear a listed name."""
        return self.count @ self.shares


@dataclass(frozen=True)
class NameLists:
    """The lists of surnames, or of first names."""

    part: str
    names: Array
    keys: Array
    census: NameList
    earlier: NameList
    voters: NameList

    @classmethod
    def of(cls, tables: pd.DataFrame, part: str) -> "NameLists":
        table = tables[tables["part"] == part]
        other = table[table["name"] == OTHER_NAMES]
        table = table[table["name"].str.fullmatch("[A-Z]+")]
        rows, distinct = table["name"].factorize()

        def spread(source: str) -> NameList:
            own, rest = (table["source"] == source).to_numpy(), other[other["source"] == source]
            values = np.zeros((len(distinct), 1 + len(GROUPS)))
            values[rows[own]] = table.loc[own, ["count", *GROUPS]].fillna(0)
            unlisted = rest["count"].fillna(1).to_numpy() @ rest[GROUPS].to_numpy()
            return NameList(values[:, 1:], values[:, 0], unlisted)

        names = distinct.to_numpy()
        sources = cls(part, names, name_keys(names), *map(spread, (CENSUS, EARLIER_CENSUS, VOTERS)))
        if sources.rare.sum() < MIN_RARE_NAMES or not sources.census.unlisted.all():
            raise InputError(
                f"The census file of {part.replace('_', ' ')}s needs at least {MIN_RARE_NAMES} "
                f"names with under {RARE} bearers, and the closing row {OTHER_NAMES}. "
                "Use the Bureau's whole list, not an extract or its top 1,000."
            )
        return sources

    @property
    def held_out(self) -> Array:
        """A tenth of the names, chosen by spelling, so the same in every list and part."""
        return self.keys % 10 == 0

    @property
    def rare(self) -> Array:
        return self.census.has & (self.census.count < RARE)

    def targets(self) -> Array:
        """Soft labels (names, 2, groups) for the LSTM's two heads, weighted toward rare names."""
        census = np.where(self.census.has[:, None], self.census.shares, self.earlier.shares)
        rarity = (RARE / np.maximum(self.census.count, RARE)) ** 0.25
        return np.stack([census * rarity[:, None], self.voters.shares / 2], axis=1)

    def measure(self, predicted: Array, rows: Array) -> HeldOutNames:
        """The quality of the shares `predicted` for the held-out rare names in `rows`."""
        from scipy.special import xlogy

        truth = self.census.shares[rows]
        prior = normalise(self.census.shares[self.rare & ~self.held_out].sum(axis=0))
        worst, ours, best = (-xlogy(truth, shares).sum() for shares in (prior, predicted, truth))
        return HeldOutNames(
            part=self.part,
            names=len(truth),
            distance_closed=(worst - ours) / (worst - best),
            groups=list(map(group_calibration, GROUPS, predicted.T, truth.T)),
        )
