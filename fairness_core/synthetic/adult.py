"""The demo's audit of real people: a classifier's decisions on UCI Adult, by sex."""

from pathlib import Path

import pandas as pd

from disparity_audit_data import FOLDER

_ADULT_COLUMNS = (
    "age workclass weight education education_years marital_status occupation relationship race "
    "sex capital_gain capital_loss weekly_hours country high_income"
)
_LEGITIMATE = [
    "age",
    "education_years",
    "workclass",
    "occupation",
    "weekly_hours",
    "capital_gain",
    "capital_loss",
]

_SETTINGS = """\
# UCI Adult (Becker and Kohavi, 1996; CC BY 4.0). `selected` is a model's guess at who earns over
# $50,000. The model never sees sex. It does see marital status, which this audit does not accept
# as a legitimate factor.
name = "adult-income"
records = "adult.csv"
reference_group = "male"

[columns]
reported_group = "sex"
features = [{features}]
truth = "high_income"

[missing]
capital_gain = []   # 99999 is the survey's top code, and stands for a real gain

[outcome]
column = "selected"
kind = "binary"
favourable = "high"
"""


def load_adult() -> pd.DataFrame:
    """All 48,842 rows of UCI Adult. `high_income` is 1 above $50,000."""
    parts = [
        pd.read_csv(
            FOLDER / "uci" / name,
            names=_ADULT_COLUMNS.split(),
            skipinitialspace=True,
            na_values="?",
            comment="|",
        )
        for name in ("adult.data.gz", "adult.test.gz")
    ]
    adult = pd.concat(parts, ignore_index=True).drop(columns="weight")
    return adult.assign(
        sex=adult["sex"].str.lower(),
        high_income=adult["high_income"].str.startswith(">").astype(int),
    )


def write_adult_audit(folder: Path) -> Path:
    """Write the records and their audit.toml, unless they are there already. Returns the latter."""
    settings, records = folder / "audit.toml", folder / "adult.csv"
    if not (settings.exists() and records.exists()):
        folder.mkdir(parents=True, exist_ok=True)
        adult = load_adult()
        adult.assign(selected=_select(adult))[
            ["sex", *_LEGITIMATE, "selected", "high_income"]
        ].to_csv(records, index=False)
        features = ", ".join(f'"{name}"' for name in _LEGITIMATE)
        settings.write_text(_SETTINGS.format(features=features), encoding="utf-8")
    return settings


def _select(adult: pd.DataFrame) -> pd.Series:
    """A logistic regression's decisions, each by a model that was not fitted on that person."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict
    from sklearn.preprocessing import scale

    inputs = scale(pd.get_dummies(adult[[*_LEGITIMATE, "marital_status"]], dtype=float))
    return pd.Series(cross_val_predict(LogisticRegression(), inputs, adult["high_income"]))
