"""The adults of each ZIP code and tract, and what a place says about the group."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairness_core.data.columns import TRACT, ZIP
from fairness_core.data.table import Array
from fairness_core.proxy.groups import GROUPS, NEVER, normalise
from fairness_core.proxy.settings import GEOGRAPHY_FILES

PUERTO_RICO = {ZIP: ("006", "007", "008", "009"), TRACT: ("72",)}
"""The name tables leave it out, so the nation's totals do too."""
AREA_DIGITS = {ZIP: 3, TRACT: 5}
"""The leading digits that give a postal area, or a county."""
NEWCOMERS = 10
"""People move, and the census adds noise: each place gets this many from its area, and each
area as many from the nation, so that no place rules a group out. Ten is a judgement."""

PLACE_KINDS = [TRACT, ZIP, "nearby_zip", "unknown", "blank"]
NEARBY, UNKNOWN, NO_PLACE = 2, 3, 4


def build_geography() -> pd.DataFrame:
    """One row per `kind` of place ("zip" or "tract") and `code`, with each group's adults."""
    tables = {
        kind: pd.read_csv(path, dtype={0: str}, index_col=0)[GROUPS].astype(float)
        for kind, path in GEOGRAPHY_FILES.items()
    }
    return pd.concat(tables, names=["kind", "code"]).reset_index()


@dataclass(frozen=True)
class Places:
    """P(place | group), up to a factor per place, by kind of place. Better kinds come first."""

    likelihoods: dict[int, pd.DataFrame]

    @classmethod
    def of(
        cls,
        geography: pd.DataFrame,
        columns: Collection[str],
        *,
        smooth: bool = True,
        within_area: bool = False,
    ) -> "Places":
        """For the kinds of place in `columns`. `within_area` gives P(place | group, its area)."""
        likelihoods = {}
        for kind in (kind for kind in (TRACT, ZIP) if kind in columns):
            adults = geography[geography["kind"] == kind].set_index("code")[GROUPS]
            adults = adults[adults.to_numpy().any(axis=1)]
            nation = adults[~adults.index.str.startswith(PUERTO_RICO[kind])].sum()
            area = adults.index.str[: AREA_DIGITS[kind]]
            areas = adults.groupby(area).sum() + NEWCOMERS * nation / nation.sum()
            around = areas.loc[area].to_numpy()
            if smooth:
                adults += NEWCOMERS * normalise(around)
            likelihoods[PLACE_KINDS.index(kind)] = adults / (around if within_area else nation)
            if kind == ZIP and smooth and not within_area:
                likelihoods[NEARBY] = areas / nation
        return cls(likelihoods)

    def look_up(self, frame: pd.DataFrame) -> tuple[Array, Array]:
        """Each row's likelihood (rows, groups), and its kind of place as a `PLACE_KINDS` index."""
        stacked, found = [np.ones((1, len(GROUPS)))], np.zeros(len(frame), dtype=np.intp)
        kinds = np.full(len(frame), NO_PLACE, dtype=np.int8)
        for kind, table in self.likelihoods.items():
            rows = np.flatnonzero(found == 0)
            text = frame[ZIP if kind == NEARBY else PLACE_KINDS[kind]].astype("str")
            codes, distinct = (text if len(rows) == len(text) else text.iloc[rows]).factorize()
            wanted = distinct.str[: AREA_DIGITS[ZIP]] if kind == NEARBY else distinct
            at = np.append(table.index.get_indexer(wanted), -1)[codes]
            kinds[rows[codes >= 0]] = UNKNOWN
            kinds[rows[at >= 0]] = kind
            found[rows[at >= 0]] = at[at >= 0] + sum(map(len, stacked))
            stacked.append(normalise(table.to_numpy()) + NEVER)
        return np.vstack(stacked).take(found, axis=0), kinds
