"""A file's own minority percentages: which of them are known, and on what scale."""

import numpy as np
import pandas as pd
import pyarrow as pa

from fairness_core.data.table import Array
from fairness_core.sources.values.words import is_listed


def known_percents(percents: Array, tracts: pa.Array | None) -> Array:
    """NaN for what is no number, and for the 0 that public HMDA files give a row with no tract."""
    unknown = np.isinf(percents)
    if tracts is not None:
        unknown |= (percents == 0) & is_listed(tracts, [""])
    return np.where(unknown, np.nan, percents)


def as_fractions(percents: pd.Series) -> pd.Series:
    """Shares from 0 to 1, from a column that is meant to run from 0 to 100.

    No market has only tracts of 1% or less, so a column with nothing above 1 holds fractions, as
    the cells of a sheet do when they are formatted as percentages.
    """
    return percents / 100 if percents.max() > 1 else percents
