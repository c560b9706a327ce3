"""Telling from a name and a place which rows are one person's, where no id does."""

from functools import partial

import numpy as np
import pandas as pd

from fairness_core.checks import at_most
from fairness_core.data import columns as c
from fairness_core.data.table import Array, Table, merged, row_lottery
from fairness_core.results import Check

NO_CLUSTER = -1
PERSON_COLUMNS = (c.SURNAME, c.FULL_NAME, c.FIRST_NAME, c.TRACT, c.ZIP)
_PROBED_ROWS = 20_000
"""About so many rows are compared: all those of some surnames. They give the share to a point."""
_MAX_REPEATS = 0.2
"""With a fifth of the rows repeats, alike in outcome, a 95% interval covers about 90%."""
_ENOUGH = 100  # A judgement: in fewer rows, a fifth may repeat by chance.
_IGNORED = "[\t-\r\x1c- \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000.,'’-]"
"""Punctuation and white space. Given the class \\s, pandas would search in Python, not in Arrow."""


def person_hashes(block: pd.DataFrame) -> Array:
    """A hash of each row's name and place that is never negative, or `NO_CLUSTER` without a name.

    It is the same in every period, whatever the letter case and the spacing.
    """
    hashes, named = np.zeros(len(block), np.uint64), np.zeros(len(block), bool)
    for column in filter(block.__contains__, PERSON_COLUMNS):
        codes, words = pd.factorize(block[column].fillna(""))
        letters = words.str.upper().str.replace(_IGNORED, "", regex=True).to_numpy(object)
        hashes = pd.util.hash_array(hashes) ^ pd.util.hash_array(letters, categorize=False)[codes]
        named |= (letters != "")[codes] & (column in (c.SURNAME, c.FULL_NAME))
    return np.where(named, (hashes >> 1).astype(np.int64), NO_CLUSTER)


def check_repetition(table: Table) -> list[Check]:
    """A failed check if names and places repeat far more than chance would have them, or none."""
    keys = [key for key in PERSON_COLUMNS if table.blocks and key in table.columns]
    if not {c.SURNAME, c.FULL_NAME} & set(keys) or c.CLUSTER in table.columns:
        return []
    people = merged(table.map(partial(sample_people, rows=table.rows), keys))
    if len(people) < _ENOUGH:
        return []
    if c.FULL_NAME in people:
        words = people[c.FULL_NAME].str.partition(" ")
        people = people.assign(**{c.FULL_NAME: words[0], c.FIRST_NAME: words[2]})
    # Common names meet by chance. Permuting each column shows how often.
    shuffled = people.apply(np.random.default_rng(0).permutation)
    distinct, by_chance = (len(np.unique(person_hashes(each))) for each in (people, shuffled))
    share = 1 - distinct / by_chance
    return [at_most("rows_are_independent", share, _MAX_REPEATS)] if share > _MAX_REPEATS else []


def sample_people(block: pd.DataFrame, rows: int) -> pd.DataFrame:
    """The block's rows whose surname, its first column, is in a sample from a table of `rows`."""
    share = _PROBED_ROWS / max(rows, 1)
    codes, names = pd.factorize(block.iloc[:, 0].str.upper())
    drawn = row_lottery(pd.util.hash_array(names.to_numpy(object), categorize=False), 0) < share
    return block[np.append(drawn, False)[codes]]
