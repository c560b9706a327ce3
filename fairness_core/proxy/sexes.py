"""What a first name says about sex, from the 2020 census."""

from functools import cache

import numpy as np
import pandas as pd

from fairness_core.data.table import Array
from fairness_core.proxy.census import OTHER_NAMES
from fairness_core.proxy.name_lists import RARE
from fairness_core.proxy.settings import NameFiles
from fairness_core.spec.questions import FEMALE, MALE

SEXES = [FEMALE, MALE]
ENDING_LETTERS = (1, 2, 3)
ENDING_NAMES = 5
"""An ending is judged as if this many more names had it, like those of its shorter ending.
A judgement: one odd name then cannot decide it."""


def sex_likelihood(whole: Array, head: Array) -> Array:
    """P(first name | sex) as (names, 2), up to a factor per name, and equal for no name.

    An unlisted name is judged by its first word, `head`, or else by how it ends.
    """
    by_name, by_ending, nation = _female_shares()
    female = by_name.reindex(whole).to_numpy(copy=True)
    rest = np.isnan(female)
    female[rest] = by_name.reindex(head[rest])
    for letters in reversed(ENDING_LETTERS):
        rest = np.isnan(female)
        female[rest] = by_ending.reindex([name[-letters:] for name in whole[rest]])
    odds = female / (1 - female) * (1 - nation) / nation
    odds[np.isnan(odds)] = 1
    return np.column_stack([odds, np.ones(len(odds))]) / (1 + odds[:, np.newaxis])


@cache
def _female_shares() -> tuple[pd.Series, pd.Series, float]:
    """Among the bearers of each name, among rare names with each ending, and in the nation."""
    wanted = ["name", "count", "pctfemale"]
    table = pd.read_csv(NameFiles.first_names, usecols=wanted, index_col="name", na_filter=False)
    table["pctfemale"] = pd.to_numeric(table["pctfemale"])
    count, female = table.dropna()["count"], table["pctfemale"].dropna() / 100
    # Half a person of each sex, so that no name rules one out.
    by_name = ((count * female + 0.5) / (count + 1)).drop(OTHER_NAMES)
    rare = by_name[count < RARE]
    endings = [pd.Series({"": female[OTHER_NAMES]})]
    for letters in ENDING_LETTERS:
        long = rare[rare.index.str.len() >= letters]
        names = long.groupby(long.index.str[-letters:]).agg(["sum", "size"])
        shorter = endings[-1].reindex(names.index.str[1:]).to_numpy()
        endings.append((names["sum"] + ENDING_NAMES * shorter) / (names["size"] + ENDING_NAMES))
    return by_name, pd.concat(endings[1:]), float(count @ female / count.sum())
