"""The team's own asset. It stands where a dbt model would."""

import os

import dagster as dg
import numpy as np
import pandas as pd
import sqlalchemy

ROWS = 2000


@dg.asset(key_prefix="marts")
def quotes() -> dg.MaterializeResult:
    """One row per made-up quote. At the same risk, women are quoted 60 more than men."""
    rng = np.random.default_rng(0)
    sex, risk = rng.choice(["female", "male"], ROWS), rng.normal(size=ROWS)
    price = 500 + 40 * risk + 60 * (sex == "female") + rng.normal(0, 20, ROWS)
    table = pd.DataFrame({"quoted_on": "2026-01-15", "sex": sex, "risk": risk, "price": price})
    with sqlalchemy.create_engine(os.environ["WAREHOUSE_URL"]).begin() as warehouse:
        table.round(2).to_sql("quotes", warehouse, if_exists="replace", index_label="quote_id")
    return dg.MaterializeResult(metadata={"dagster/row_count": ROWS})
