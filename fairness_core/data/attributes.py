"""Sex, age and race by sex, in the columns that the measures read for race.

A measure sees a reported group, likelihoods and probabilities, and never which attribute it is.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce

import numpy as np
import pandas as pd

from fairness_core.data import columns as c
from fairness_core.data.table import Column, Formula, Table
from fairness_core.spec import FEMALE, MALE, AuditSpec, age_groups

_FAMILIES = (
    c.GIVEN,
    c.NAME_LIKELIHOOD,
    c.SURNAME_LIKELIHOOD,
    c.FIRST_NAME_LIKELIHOOD,
    c.PROBABILITY,
)
_OF_RACE = (c.REPORTED_GROUP, c.ASKED_PROBABILITY, c.SURNAME_KEY, c.FIRST_NAME_KEY)
_RULED_OUT = 1e-12
"""In place of zero, since a likelihood is always above it."""
Family = dict[str, Column]
"""A column for each group."""


@dataclass(frozen=True)
class Evidence:
    """What the records hold about one attribute."""

    reported: Column | None = None
    families: dict[str, Family] = field(default_factory=dict)
    """Likelihoods and probabilities, by the prefix of their columns."""
    others: Sequence[str] = ()
    """Stored columns that go with them, such as the keys of the names that they came from."""

    @property
    def columns(self) -> dict[str, Column]:
        reported = {c.REPORTED_GROUP: self.reported} if self.reported else {}
        every = {p + g: made for p, family in self.families.items() for g, made in family.items()}
        return reported | every | {column: column for column in self.others}


def with_groups(columns: dict[str, Column], table: Table, spec: AuditSpec) -> dict[str, Column]:
    """`columns`, with those that tell the groups apart made for the question's attribute.

    `table` holds the question's rows under the stored columns.
    """
    if spec.attribute == "race":
        return {
            name: made for name, made in columns.items() if not name.startswith(c.SEX_LIKELIHOOD)
        }
    if spec.attribute == "age":
        older = Formula(partial(_by_age, spec.policy.age_cut), [c.AGE])
        evidence, itself = Evidence(older), c.AGE
    else:
        evidence = _sex(table) if spec.attribute == "sex" else _race_by_sex(table)
        itself = c.SEX
    rest = {
        name: made
        for name, made in columns.items()
        if name not in (*_OF_RACE, itself) and not name.startswith((*_FAMILIES, c.SEX_LIKELIHOOD))
    }
    return rest | evidence.columns


def _race(table: Table) -> Evidence:
    families: dict[str, Family] = {
        prefix: {group: prefix + group for group in groups}
        for prefix in _FAMILIES
        if (groups := c.members(prefix, table.columns))
    }
    reported = c.REPORTED_GROUP if c.REPORTED_GROUP in table.columns else None
    return Evidence(reported, families, [key for key in _OF_RACE[1:] if key in table.columns])


def _sex(table: Table) -> Evidence:
    reported = c.SEX if c.SEX in table.columns else None
    if not c.members(c.SEX_LIKELIHOOD, table.columns):
        return Evidence(reported)
    # Most first names leave no doubt, so a prior of one half serves for the probabilities.
    by_name: Family = {sex: c.SEX_LIKELIHOOD + sex for sex in (FEMALE, MALE)}
    shares: Family = {
        sex: Formula(_share, [own, *by_name.values()]) for sex, own in by_name.items()
    }
    keys = [c.FIRST_NAME_KEY] * (c.FIRST_NAME_KEY in table.columns)
    if c.ASKED_PROBABILITY in table.columns and c.REPORTED_GROUP not in table.columns:
        keys.append(c.ASKED_PROBABILITY)  # No race is reported, so the survey asked for sex.
    return Evidence(reported, {c.NAME_LIKELIHOOD: by_name, c.PROBABILITY: shares}, keys)


def _race_by_sex(table: Table) -> Evidence:
    """Multiply the likelihoods of race and of sex, which are taken to be independent.

    Where both are reported for some people only, the likelihoods come from names alone, since the
    AIPW estimator learns from those who report how biased the names are for everyone else.
    """
    race, sex = _race(table), _sex(table)
    both = (
        Formula(_joined, [race.reported, sex.reported]) if race.reported and sex.reported else None
    )
    races = table.counts(c.REPORTED_GROUP) if race.reported else pd.Series(dtype=int)
    all_races = races.sum() == table.rows
    all_sexes = sex.reported is not None and table.counts(c.SEX).sum() == table.rows
    if all_races and all_sexes:
        return Evidence(both)

    sexes = sex.families.get(c.PROBABILITY, {})
    if sex.reported and (all_sexes or not race.reported):
        sexes = {s: _known(c.SEX, s, sexes.get(s)) for s in (FEMALE, MALE)}
    if all_races:
        own: Family = {group: _known(c.REPORTED_GROUP, group, None) for group in races.index}
        race = replace(race, families={c.NAME_LIKELIHOOD: own, c.PROBABILITY: own})
        race = replace(race, others=sex.others)
    elif race.reported and not sex.reported:
        race = replace(race, others=[key for key in race.others if key != c.ASKED_PROBABILITY])
    sexes = {s: _if_named(of_sex, race) for s, of_sex in sexes.items()}
    families: dict[str, Family] = {
        prefix: {
            f"{group}_{s}": Formula(operator.mul, [of_race, of_sex])
            for group, of_race in family.items()
            for s, of_sex in sexes.items()
        }
        for prefix, family in race.families.items()
    }
    return Evidence(both, families, race.others)


def _known(column: str, value: str, otherwise: Column | None) -> Formula:
    """The indicator of a reported value, and `otherwise` where none is reported."""
    return Formula(partial(_indicator, value), [column, *filter(None, [otherwise])])


def _if_named(of_sex: Column, race: Evidence) -> Column:
    """The probability of a sex, set to one half in rows whose name says nothing of race."""
    by_name = race.families.get(c.NAME_LIKELIHOOD)
    return Formula(_unless_equal, [of_sex, *by_name.values()]) if by_name else of_sex


def _by_age(cut: int, ages: pd.Series) -> pd.Series:
    groups = pd.array(age_groups(cut), dtype="str")
    return pd.Series(groups.take((ages < cut).to_numpy(int)), ages.index).where(ages.notna())


def _share(own: pd.Series, *every: pd.Series) -> pd.Series:
    return own / reduce(operator.add, every)


def _joined(race: pd.Series, sex: pd.Series) -> pd.Series:
    return race + "_" + sex


def _indicator(value: str, reported: pd.Series, otherwise: pd.Series | float = 0.5) -> pd.Series:
    return ((reported == value) + _RULED_OUT).where(reported.notna(), otherwise)


def _unless_equal(values: pd.Series, *likelihoods: pd.Series) -> pd.Series:
    equal = np.logical_and.reduce([each == likelihoods[0] for each in likelihoods])
    return values.mask(equal & (len(likelihoods) > 1), 0.5)
