"""Made-up people, whose names and ZIP codes are drawn from the 2020 census by group."""

from collections.abc import Mapping
from functools import cache

import numpy as np
import pandas as pd

from fairness_core.data.columns import FIRST_NAME, SEX, SURNAME, ZIP
from fairness_core.data.table import Array
from fairness_core.proxy.census import OTHER_NAMES, read_census_names
from fairness_core.proxy.groups import GROUPS, share_vector
from fairness_core.proxy.places import PUERTO_RICO, build_geography
from fairness_core.proxy.settings import NameFiles


def draw_people(n: int, shares: Mapping[str, float], rng: np.random.Generator) -> pd.DataFrame:
    """`n` people with `group`, `surname`, `first_name`, `sex` ("F" or "M") and `zip`.

    Given the group, the two names and the ZIP code are independent. Sex follows the first name.
    """
    return draw_members(rng.choice(len(GROUPS), size=n, p=share_vector(shares)), rng)


def draw_members(group: Array, rng: np.random.Generator) -> pd.DataFrame:
    """Names, sex and ZIP code for people whose groups are given, as positions in `GROUPS`."""
    n = len(group)
    people = pd.DataFrame({"group": pd.Index(GROUPS).take(group)})
    for column, chances in frequencies_by_group().items():
        drawn = np.zeros(n, dtype=np.int64)
        for k in np.unique(group):
            members = group == k
            drawn[members] = rng.choice(len(chances), members.sum(), p=chances[GROUPS[k]])
        people[column] = chances.index.take(drawn)
    female = rng.random(n) < female_share().reindex(people[FIRST_NAME]).to_numpy()
    people.insert(3, SEX, pd.Index(["M", "F"]).take(female.astype(int)))
    return people


@cache
def frequencies_by_group() -> dict[str, pd.DataFrame]:
    """P(value | group) for surnames, first names and ZIP codes, from the census."""
    counts = {}
    for column, path in {SURNAME: NameFiles.surnames, FIRST_NAME: NameFiles.first_names}.items():
        names = read_census_names(path).set_index("name").drop(OTHER_NAMES)
        counts[column] = names[GROUPS].mul(names["count"], axis=0)
    zips = build_geography().query("kind == @ZIP").set_index("code")[GROUPS]
    counts[ZIP] = zips[~zips.index.str.startswith(PUERTO_RICO[ZIP])]
    return {column: table / table.sum() for column, table in counts.items()}


@cache
def female_share() -> pd.Series:
    """P(female | first name), from the census."""
    names = pd.read_csv(NameFiles.first_names, index_col="name", keep_default_na=False)
    return pd.to_numeric(names["pctfemale"]).fillna(50) / 100
