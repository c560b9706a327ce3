"""The adults of each ZIP code and tract, and what a place says about the group."""

import pandas as pd

from disparity_audit_data import FOLDER
from fairness_core.columns import TRACT, ZIP
from fairness_core.proxy.groups import GROUPS

GEOGRAPHY_FILES = {
    ZIP: FOLDER / "census_2020_zcta_adults.csv.gz",
    TRACT: FOLDER / "census_2020_tract_adults.csv.gz",
}
PUERTO_RICO = {ZIP: ("006", "007", "008", "009"), TRACT: ("72",)}


def build_geography() -> pd.DataFrame:
    """One row per `kind` of place ("zip" or "tract") and `code`, with each group's adults."""
    tables = {
        kind: pd.read_csv(path, dtype={0: str}, index_col=0)[GROUPS].astype(float)
        for kind, path in GEOGRAPHY_FILES.items()
    }
    return pd.concat(tables, names=["kind", "code"]).reset_index()
