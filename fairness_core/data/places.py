"""A file's own minority percentages, on one scale."""

import pandas as pd


def as_fractions(percents: pd.Series) -> pd.Series:
    """Shares from 0 to 1, from a column that is meant to run from 0 to 100.

    No market has only tracts of 1% or less, so a column with nothing above 1 holds fractions, as
    the cells of a sheet do when they are formatted as percentages.
    """
    return percents / 100 if percents.max() > 1 else percents
