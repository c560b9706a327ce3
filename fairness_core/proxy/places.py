"""The adults of each ZIP code and tract, and what a place says about the group."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from fairness_core.checks import at_least
from fairness_core.data.columns import TRACT, ZIP
from fairness_core.data.table import Array
from fairness_core.proxy.groups import GROUPS, NEVER, normalise, spread
from fairness_core.proxy.settings import GEOGRAPHY_FILES
from fairness_core.results import Check

PUERTO_RICO = {ZIP: ("006", "007", "008", "009"), TRACT: ("72",)}
"""The name tables leave it out, so the nation's totals do too."""
AREA_DIGITS = {ZIP: 3, TRACT: 5}
"""The leading digits that give a postal area, or a county."""
NEWCOMERS = 10
"""People move, and the census adds noise: each place gets this many from its area, and each
area as many from the nation, so that no place rules a group out. Ten is a judgement."""

PLACE_KINDS = [TRACT, "nearby_tract", ZIP, "county", "nearby_zip", "unknown", "blank"]
"""From the sharpest. A `nearby_tract` is all the tracts with the same first nine digits."""
UNKNOWN, NO_PLACE = PLACE_KINDS.index("unknown"), PLACE_KINDS.index("blank")
MIN_KNOWN = 0.5
"""The share of records that must have one of the first three kinds: a majority."""

_LEVELS = {TRACT: (TRACT, 11), "nearby_tract": (TRACT, 9), ZIP: (ZIP, 5)}
_LEVELS |= {"county": (TRACT, AREA_DIGITS[TRACT]), "nearby_zip": (ZIP, AREA_DIGITS[ZIP])}
"""The column that gives each kind of place, and how many of its leading digits."""


def build_geography() -> pd.DataFrame:
    """One row per `kind` of place ("zip" or "tract") and `code`, with each group's adults."""
    return _geography().copy(deep=False)


@cache
def _geography() -> pd.DataFrame:
    """Read once, since several steps of an audit ask for it."""
    types = dict.fromkeys(["zcta5", "tract"], pa.string()) | dict.fromkeys(GROUPS, pa.float64())
    tables = []
    for kind, path in GEOGRAPHY_FILES.items():
        table = csv.read_csv(path, convert_options=csv.ConvertOptions(column_types=types))
        tables.append(table.select(GROUPS).add_column(0, "code", table[0]).to_pandas())
        tables[-1].insert(0, "kind", kind)
    return pd.concat(tables, ignore_index=True)


@dataclass(frozen=True)
class Places:
    """P(place | group), up to a factor per place, by kind of place."""

    likelihoods: dict[str, pd.DataFrame]

    @classmethod
    def of(
        cls,
        geography: pd.DataFrame,
        columns: Collection[str],
        *,
        smooth: bool = True,
        within_area: bool = False,
    ) -> "Places":
        """For the kinds of place in `columns`. `within_area` gives P(place | group, its area).

        Without `smooth`, the counts are as published, and no wider place stands in for a code.
        """
        tables = {}
        for column in (column for column in (TRACT, ZIP) if column in columns):
            adults = geography[geography["kind"] == column].set_index("code")[GROUPS]
            adults = adults[adults.to_numpy().any(axis=1)]
            nation = adults[~adults.index.str.startswith(PUERTO_RICO[column])].sum()
            area = adults.index.str[: AREA_DIGITS[column]]
            areas = adults.groupby(area).sum() + NEWCOMERS * nation / nation.sum()
            around = areas.loc[area].to_numpy()
            if smooth:
                adults += NEWCOMERS * normalise(around)
            if smooth and not within_area:
                tables["county" if column == TRACT else "nearby_zip"] = areas / nation
            ratios = adults / (around if within_area else nation)
            tables[column] = ratios.set_axis(_leading(adults.index, column))
            if smooth and column == TRACT:
                parents = _leading(adults.index, "nearby_tract")
                tables["nearby_tract"] = ratios.groupby(parents).sum()
        return cls({kind: tables[kind] for kind in _LEVELS if kind in tables})

    def look_up(self, frame: pd.DataFrame) -> tuple[Array, Array]:
        """Each row's likelihood (rows, groups), and its kind of place as a `PLACE_KINDS` index."""
        stacked, found = [np.ones((1, len(GROUPS)))], np.zeros(len(frame), dtype=np.intp)
        kinds = np.full(len(frame), NO_PLACE, dtype=np.int8)
        given = {_LEVELS[kind][0] for kind in self.likelihoods}
        coded = {column: frame[column].astype("str").factorize() for column in given}
        if TRACT in coded:
            coded[TRACT] = coded[TRACT][0], self._with_lost_zeros(coded[TRACT][1])
        for kind, table in self.likelihoods.items():
            codes, distinct = coded[_LEVELS[kind][0]]
            rows = np.flatnonzero((found == 0) & (codes >= 0))
            at = self._find(distinct, kind)[codes[rows]]
            kinds[rows] = np.where(at >= 0, PLACE_KINDS.index(kind), UNKNOWN)
            found[rows] = np.where(at >= 0, at + sum(map(len, stacked)), 0)
            stacked.append(normalise(table.to_numpy()) + NEVER)
        return spread(np.vstack(stacked), found), kinds

    def _find(self, codes: pd.Index, kind: str) -> Array:
        """Each code's row among the places of that kind, or -1. pandas would do it in Python."""
        listed = pa.array(self.likelihoods[kind].index)
        return pc.index_in(pa.array(_leading(codes, kind)), listed).fill_null(-1).to_numpy()

    def _with_lost_zeros(self, codes: pd.Index) -> pd.Index:
        """Restore the leading zero of block groups, which without it are as long as tracts."""
        restored = "0" + codes.str[:-1]
        kinds = [kind for kind in self.likelihoods if _LEVELS[kind][0] == TRACT]
        as_given, with_zero = (
            sum(self._find(each, kind) >= 0 for kind in kinds) for each in (codes, restored)
        )
        return codes.where(as_given >= with_zero, restored)


def places_check(counts: Mapping[str, int]) -> Check:
    """Whether the census lists most records' places, from the rows of each kind of place."""
    known = sum(counts.get(kind, 0) for kind in PLACE_KINDS[:3])
    return at_least("places_known", known / max(sum(counts.values()), 1), MIN_KNOWN)


def _leading(codes: pd.Index, kind: str) -> pd.Index:
    """The digits of each code that name a place of that kind."""
    column, digits = _LEVELS[kind]
    if column == TRACT and kind != "county":
        # In 2022 Connecticut's planning regions took its counties' place in the codes. Its tracts
        # kept their numbers, and no two that have people share one.
        codes = codes.str.replace(r"^09\d{3}", "09000", regex=True)
    return codes.str[:digits]
