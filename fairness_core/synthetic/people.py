"""Made-up people, whose names and ZIP codes are drawn from the 2020 census by group."""

from collections.abc import Mapping
from functools import cache

import numpy as np
import pandas as pd

from fairness_core.data import columns
from fairness_core.data.columns import FIRST_NAME, SEX, SURNAME, ZIP
from fairness_core.data.table import Array
from fairness_core.proxy.census import OTHER_NAMES, read_census_names
from fairness_core.proxy.cleaning import name_keys
from fairness_core.proxy.groups import GROUPS, NEVER, share_vector
from fairness_core.proxy.places import PUERTO_RICO, build_geography
from fairness_core.proxy.settings import NameFiles
from fairness_core.proxy.shares import posterior


def draw_people(n: int, shares: Mapping[str, float], rng: np.random.Generator) -> pd.DataFrame:
    """`n` people with `group`, `surname`, `first_name`, `sex` ("F" or "M") and `zip`.

    Given the group, the two names and the ZIP code are independent. Sex follows the first name.
    """
    return _draw_members(rng.choice(len(GROUPS), size=n, p=share_vector(shares)), rng)


def draw_couples(
    n: int, shares: Mapping[str, float], matching: float, rng: np.random.Generator
) -> pd.DataFrame:
    """The same, each with a co-applicant's `co_group`, `co_surname` and `co_first_name`.

    With chance `matching` the two are of one group, and otherwise independent. Half of all
    couples bear the applicant's surname.
    """
    own, other = rng.choice(len(GROUPS), size=(2, n), p=share_vector(shares))
    people = _draw_members(own, rng)
    partners = _draw_members(np.where(rng.random(n) < matching, own, other), rng)
    partners[SURNAME] = partners[SURNAME].where(rng.random(n) < 0.5, people[SURNAME])
    return people.join(partners[["group", SURNAME, FIRST_NAME]].add_prefix("co_"))


def _draw_members(group: Array, rng: np.random.Generator) -> pd.DataFrame:
    n = len(group)
    people = pd.DataFrame({"group": pd.Index(GROUPS).take(group)})
    for column, chances in _chances().items():
        drawn = np.zeros(n, dtype=np.int64)
        for k in np.unique(group):
            members = group == k
            drawn[members] = rng.choice(len(chances), members.sum(), p=chances[GROUPS[k]])
        people[column] = chances.index.take(drawn)
    female = rng.random(n) < _female_share().reindex(people[FIRST_NAME]).to_numpy()
    people.insert(3, SEX, pd.Index(["M", "F"]).take(female.astype(int)))
    return people


def exact_likelihoods(people: pd.DataFrame, *, by_sex: bool = False) -> pd.DataFrame:
    """The proxied columns that a perfect proxy would give for the people of `draw_people`."""
    surname, first_name, place = (_chance_of(people[each]) for each in (SURNAME, FIRST_NAME, ZIP))
    shares = people["group"].value_counts(normalize=True).reindex(GROUPS, fill_value=0).to_numpy()
    families = {
        columns.NAME_LIKELIHOOD: posterior(surname, first_name),
        columns.SURNAME_LIKELIHOOD: surname,
        columns.FIRST_NAME_LIKELIHOOD: first_name,
        columns.PROBABILITY: posterior(surname * first_name * place, shares),
    }
    proxied = pd.DataFrame(
        np.hstack(list(families.values())),
        index=people.index,
        columns=[name for prefix in families for name in columns.family(prefix, GROUPS)],
    )
    proxied[columns.SURNAME_KEY] = name_keys(people[SURNAME].to_numpy())
    proxied[columns.FIRST_NAME_KEY] = name_keys(people[FIRST_NAME].to_numpy())
    proxied[columns.PROXY_SOURCE] = "surname+first_name+zip"
    if by_sex:
        female = _female_share().reindex(people[FIRST_NAME]).to_numpy().clip(NEVER, 1 - NEVER)
        proxied[columns.family(columns.SEX_LIKELIHOOD, ["female", "male"])] = np.c_[
            female, 1 - female
        ]
    return proxied


def _chance_of(values: pd.Series) -> Array:
    chances = _chances()[values.name].reindex(values).to_numpy() + NEVER
    return chances / chances.max(axis=1, keepdims=True)


@cache
def _chances() -> dict[str, pd.DataFrame]:
    """P(value | group) for each drawn column."""
    counts = {}
    for column, path in {SURNAME: NameFiles.surnames, FIRST_NAME: NameFiles.first_names}.items():
        names = read_census_names(path).set_index("name").drop(OTHER_NAMES)
        counts[column] = names[GROUPS].mul(names["count"], axis=0)
    zips = build_geography().query("kind == @ZIP").set_index("code")[GROUPS]
    counts[ZIP] = zips[~zips.index.str.startswith(PUERTO_RICO[ZIP])]
    return {column: table / table.sum() for column, table in counts.items()}


@cache
def _female_share() -> pd.Series:
    names = pd.read_csv(NameFiles.first_names, index_col="name", keep_default_na=False)
    return pd.to_numeric(names["pctfemale"]).fillna(50) / 100
