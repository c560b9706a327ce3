"""The one surname list that the CFPB's BISG recipe uses, as it was published."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fairness_core.data.columns import SURNAME
from fairness_core.data.table import Array
from fairness_core.proxy.census import EARLIER_CENSUS, OTHER_NAMES
from fairness_core.proxy.cleaning import name_keys
from fairness_core.proxy.groups import GROUPS, normalise


@dataclass(frozen=True)
class SurnameList:
    """Unsmoothed shares. With `nation` as the prior, their likelihoods give the recipe's result."""

    keys: Array
    shares: Array
    nation: Array

    @classmethod
    def of(cls, tables: pd.DataFrame) -> "SurnameList":
        table = tables[(tables["part"] == SURNAME) & (tables["source"] == EARLIER_CENSUS)]
        nation = normalise(table["count"].to_numpy() @ table[GROUPS].to_numpy())
        table = table[table["name"] != OTHER_NAMES]
        return cls(name_keys(table["name"].to_numpy()), table[GROUPS].to_numpy(), nation)

    @cached_property
    def index(self) -> pd.Index:
        return pd.Index(self.keys)

    def listed(self, rows: Array) -> Array:
        """Likelihoods (names, 1, groups) of the names in `rows`."""
        return (self.shares[rows] / self.nation)[:, np.newaxis]
