"""The Statlog German Credit data. data/CREDITS.md, beside this file, says where it comes from."""

from pathlib import Path

import pandas as pd

FILE = Path(__file__).parent / "data" / "german.data"
_COLUMNS = (
    "account months history purpose amount savings employment instalment_rate personal_status "
    "guarantor residence_years property age other_plans housing credits job dependants telephone "
    "foreign_worker good_risk"
)


def load_german_credit() -> pd.DataFrame:
    """The 1,000 rows of Statlog German Credit, with `sex` read from the personal status."""
    german = pd.read_csv(FILE, sep=" ", names=_COLUMNS.split())
    female = german["personal_status"].isin(["A92", "A95"])
    return german.assign(
        sex=female.map({True: "female", False: "male"}),
        good_risk=(german["good_risk"] == 1).astype(int),
    )
