"""A made-up book of mortgage applications, with known unfairness by race, by sex and by broker."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from fairness_core.synthetic.insurance import SHARES
from fairness_core.synthetic.markets import draw_markets
from fairness_core.synthetic.people import draw_people

# The book is invented, so its numbers are choices: each planted gap is about twice its limit, and
# an unfair broker adds a markup of the size that has drawn enforcement actions.
DENIED_GROUP, DENIAL_GAP = "black", 0.08
PRICED_SEX, PRICE_GAP = "female", 0.10
MARKED_UP_GROUP, MARKUP = "hispanic", 0.50
ROWS, BROKERS, UNFAIR_BROKERS = 50_000, 400, 8
ORIGINATED, NOT_ACCEPTED, DENIED, WITHDRAWN = 1, 2, 3, 4
PLANTED = {
    ("denial", DENIED_GROUP): DENIAL_GAP,
    ("price", PRICED_SEX): PRICE_GAP,
    ("price", MARKED_UP_GROUP): MARKUP * UNFAIR_BROKERS / BROKERS,
}
"""The adjusted gap, by outcome and group. Every other is zero."""
LENDER, REDLINED = "EXAMPLEBANK", "Riverton"
REACH = {REDLINED: 0.3, "Lakeview": 1.05, "Fairmont": 1.15}
"""By market, the lender's share of minority tracts over that of an honest lender."""

_SETTINGS = """\
# Made-up applications. The names are drawn from the census, and belong to nobody.
name = "mortgages"
records = "applications.csv"
attributes = ["race", "sex", "age"]

[columns]
id = "application_id"
surname = "last_name"
first_name = "first_name"
zip = "zip"
age = "age"
officer = "broker"
features = ["credit_score", "ltv", "dti"]

[only]
action_taken = [1, 2, 3]   # 4 is withdrawn

[missing]
age = [8888]

[[outcomes]]
name = "denial"
column = "action_taken"
positive = [3]
favourable = "low"

[[outcomes]]
name = "price"
column = "rate_spread"
favourable = "low"
unit = "percentage points"
limit = 0.05
only = { action_taken = [1] }
amount = "dollars_per_point"

[redlining]   # three of its markets, in made-up cities
lender = "EXAMPLEBANK"
minority_share = "tract_minority_population_percent"
peers = "market.csv"
shapes = "tracts.geojson"
"""


@dataclass(frozen=True)
class Mortgages:
    """Where the book was written, and what is true of it."""

    settings: Path
    unfair_brokers: list[str]
    harm: float
    """What the planted price gap costs the women with a loan, in dollars a year."""

    @property
    def story(self) -> list[str]:
        return [
            f"Of 100 applications in group {DENIED_GROUP}, {100 * DENIAL_GAP:.0f} more are denied "
            "than their credit explains.",
            f"Women's rates are {PRICE_GAP:.2f} percentage points higher.",
            f"{UNFAIR_BROKERS} of {BROKERS} brokers charge group {MARKED_UP_GROUP} "
            f"{MARKUP:.2f} percentage points more.",
            "Age makes no difference.",
            f"In {REDLINED}, the lender's share of minority tracts is {REACH[REDLINED]:.0%} of "
            f"an honest lender's. It avoids none in {len(REACH) - 1} other markets.",
        ]


def write_mortgage_book(folder: Path, *, rows: int = ROWS, seed: int = 0) -> Mortgages:
    """Write the applications as CSV, without race or sex, and the audit.toml of their review."""
    book = draw_applications(rows, np.random.default_rng(seed))
    women = book[(book["sex"] == PRICED_SEX) & (book["action_taken"] == ORIGINATED)]
    market, shapes = draw_markets(LENDER, REACH, np.random.default_rng([seed, 1]))
    files = {
        "market.csv": market.to_csv(index=False),
        "tracts.geojson": shapes,
        "applications.csv": book.drop(columns=["group", "sex", "unfair"]).to_csv(index=False),
        "audit.toml": _SETTINGS,
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        # A file that is written again looks new, and a run would wait for it to settle.
        if not (folder / name).exists() or (folder / name).read_bytes() != text.encode():
            (folder / name).write_bytes(text.encode())
    unfair = sorted(book.loc[book["unfair"], "broker"].unique())
    return Mortgages(folder / "audit.toml", unfair, PRICE_GAP * women["dollars_per_point"].sum())


def draw_applications(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Applications with the hidden `group` and `sex`, and whether the broker is `unfair`."""
    book = draw_people(rows, SHARES, rng).rename(columns={"surname": "last_name"})
    book["sex"] = book["sex"].map({"F": "female", "M": "male"})
    denied_group, marked_up = (book["group"] == g for g in (DENIED_GROUP, MARKED_UP_GROUP))
    score = rng.normal(730 - 12 * denied_group, 45).clip(500, 850).round()
    ltv, dti = rng.normal(78, 10, rows).clip(30, 100).round(), rng.normal(36, 7, rows).round()
    risk = (730 - score) / 60 + (ltv - 78) / 30 + (dti - 36) / 15
    denied = rng.random(rows) < 0.8 * expit(risk - 2.2) + DENIAL_GAP * denied_group
    action = np.where(denied, DENIED, rng.choice([ORIGINATED, NOT_ACCEPTED], rows, p=[0.96, 0.04]))
    action[rng.random(rows) < 0.05] = WITHDRAWN

    broker = rng.integers(BROKERS, size=rows)
    unfair = np.isin(broker, rng.choice(BROKERS, UNFAIR_BROKERS, replace=False))
    # Some brokers are dear to everyone, which is no disparity.
    spread = 0.6 + 0.2 * risk + rng.normal(0, 0.08, BROKERS)[broker] + rng.normal(0, 0.2, rows)
    spread += PRICE_GAP * (book["sex"] == PRICED_SEX) + MARKUP * (unfair & marked_up)
    book.insert(0, "application_id", "A" + pd.RangeIndex(1, rows + 1).astype(str))
    return book.assign(
        age=np.where(rng.random(rows) < 0.01, 8888, rng.integers(23, 80, rows)),
        broker="B" + pd.Index(broker + 1).astype(str).str.zfill(3),
        unfair=unfair,
        credit_score=score.astype(int),
        ltv=ltv.astype(int),
        dti=dti.astype(int),
        action_taken=action,
        rate_spread=spread.round(3).where(action == ORIGINATED),
        dollars_per_point=rng.lognormal(8, 0.4, rows).round(),
    )
