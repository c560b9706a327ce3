"""Telling from a name and a place which rows are one person's, where no id does."""

import numpy as np
import pandas as pd

from fairness_core.data import columns as c
from fairness_core.data.table import Array

NO_CLUSTER = -1
PERSON_COLUMNS = (c.SURNAME, c.FULL_NAME, c.FIRST_NAME, c.TRACT, c.ZIP)


def person_hashes(block: pd.DataFrame) -> Array:
    """A hash of each row's name and place that is never negative, or `NO_CLUSTER` without a name.

    It is the same in every period, whatever the letter case and the spacing.
    """
    hashes, named = np.zeros(len(block), np.uint64), np.zeros(len(block), bool)
    for column in filter(block.__contains__, PERSON_COLUMNS):
        codes, words = pd.factorize(block[column].fillna(""))
        letters = words.str.upper().str.replace(r"[\s.,'’-]", "", regex=True).to_numpy(object)
        hashes = pd.util.hash_array(hashes) ^ pd.util.hash_array(letters, categorize=False)[codes]
        named |= (letters != "")[codes] & (column in (c.SURNAME, c.FULL_NAME))
    return np.where(named, (hashes >> 1).astype(np.int64), NO_CLUSTER)
