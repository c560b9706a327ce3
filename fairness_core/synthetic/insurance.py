"""A made-up book of auto insurance, with a planted premium gap and a planted prior shift."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from pydantic import TypeAdapter

from fairness_core.proxy.groups import GROUPS
from fairness_core.synthetic.people import draw_people

# The book is invented, so its numbers are choices: shares near the nation's, a gap of a tenth of
# the premium, a threshold a little above the usual premium, and a shift that one month can show.
SHARES = dict(zip(GROUPS, [0.53, 0.17, 0.19, 0.08, 0.01, 0.02], strict=True))
REFERENCE, GAP_GROUP, CLEAN_GROUP, SHIFT_GROUP = "white", "black", "api", "hispanic"
PREMIUM_GAP = 100.0
THRESHOLD = 1100
CLAIM_RATE, SHIFTED_CLAIM_RATE = 0.25, 0.60
FACTORS = ("prior_claims", "credit_score", "annual_miles", "vehicle_age", "territory", "product")
_CHUNK_ROWS = 250_000  # drawn at a time, so that memory does not grow with the book

_SETTINGS = """\
# Made-up policies. The names are drawn from the census, and belong to nobody.
name = "auto-pricing"
records = "records/*.csv"
period = "month"
reference_group = "{reference}"

[columns]
id = "policy_id"
surname = "last_name"
first_name = "first_name"
zip = "zip"
date = "quoted_on"
features = [{features}]
truth = "had_claim"

[outcome]
column = "premium"
kind = "continuous"
favourable = "low"
threshold = {threshold}
unit = "$"
"""


@dataclass(frozen=True)
class Planted:
    """The true value of one of a report's estimates, from the groups that the audit never sees."""

    period: str
    measure: str
    group: str
    value: float


@dataclass(frozen=True)
class Book:
    """Where a book was written, and what is true of it."""

    settings: Path
    planted: list[Planted]
    shift_period: str
    newest_with_truth: str
    """The last month whose claims have arrived, or the first if none has."""
    gap_group: str = GAP_GROUP
    clean_group: str = CLEAN_GROUP
    shift_group: str = SHIFT_GROUP

    @property
    def story(self) -> list[str]:
        return [
            f"Group {self.gap_group} pays {PREMIUM_GAP:.0f} more than its rating factors explain.",
            f"Group {self.clean_group} has different rating factors, and pays nothing extra.",
            f"In {self.shift_period} the claim rate of group {self.shift_group} rises from "
            f"{CLAIM_RATE:.0%} to {SHIFTED_CLAIM_RATE:.0%}. Its premiums follow, so it fails the "
            "four-fifths rule while proportional equality finds nothing against it.",
        ]


_Stored = TypeAdapter(tuple[list[int], list[Planted]])


def write_insurance_book(
    folder: Path,
    *,
    rows: int = 20_000,
    months: int = 6,
    seed: int = 0,
    features: int | None = None,
    truth_lag: int = 2,
) -> Book:
    """Write `rows` policies a month as CSV, with an audit.toml, unless they are there already.

    The last month holds the prior shift, unless it is the only one. The last `truth_lag` months
    have no claims data yet: call again with a smaller lag to let it arrive. `features` above six
    adds factors that mean nothing.
    """
    spare = max((features or 0) - len(FACTORS), 0)
    periods = pd.period_range("2026-01", periods=months, freq="M")
    files = [folder / "records" / f"{period}.csv" for period in periods]
    settings, stored = folder / "audit.toml", folder / "planted.json"
    newest_with_truth = str(periods[max(months - truth_lag - 1, 0)])
    recipe = [rows, months, seed, spare, truth_lag]

    if all(path.exists() for path in (stored, settings, *files)):
        stored_recipe, planted = _Stored.validate_json(stored.read_bytes())
        if stored_recipe == recipe:
            return Book(settings, planted, str(periods[-1]), newest_with_truth)

    stored.unlink(missing_ok=True)
    files[0].parent.mkdir(parents=True, exist_ok=True)
    planted = []
    for month, (period, path) in enumerate(zip(periods, files, strict=True)):
        rng = np.random.default_rng([seed, month])
        chunks = _draw_month(period, rows, spare, rng, shifted=0 < month == months - 1)
        sums = _write_month(path, chunks, has_truth=month < months - truth_lag)
        planted += _true_figures(str(period), sums)
    names = ", ".join(f'"{name}"' for name in (*FACTORS, *_spare_factors(spare)))
    text = _SETTINGS.format(reference=REFERENCE, features=names, threshold=THRESHOLD)
    settings.write_text(text, encoding="utf-8")
    stored.write_bytes(_Stored.dump_json((recipe, planted)))
    return Book(settings, planted, str(periods[-1]), newest_with_truth)


def draw_policies(rows: int, rng: np.random.Generator, *, shifted: bool = False) -> pd.DataFrame:
    """People, their claims, rating factors and premiums.

    Claims are drawn first and all else given the claim and the group, so that `shifted` changes
    P(claim | group) alone: a prior shift, exactly.
    """
    people = draw_people(rows, SHARES, rng)
    black, hispanic, api = (
        (people["group"] == group).to_numpy() for group in (GAP_GROUP, SHIFT_GROUP, CLEAN_GROUP)
    )
    claim = rng.random(rows) < np.where(shifted & hispanic, SHIFTED_CLAIM_RATE, CLAIM_RATE)
    urban = rng.random(rows) < 0.25 + 0.1 * claim + 0.25 * black + 0.1 * hispanic + 0.2 * api
    factors = pd.DataFrame(
        {
            "prior_claims": rng.poisson(0.25 + 1.0 * claim),
            "credit_score": rng.normal(715 - 55 * claim - 25 * black + 20 * api, 50).round(),
            "annual_miles": (11_000 * np.exp(rng.normal(0.25 * claim, 0.3))).round(-2),
            "vehicle_age": rng.poisson(7 + 2 * hispanic - api),
            "territory": np.where(urban, "urban", rng.choice(["suburban", "rural"], rows)),
            "product": rng.choice(["liability", "full cover"], rows, p=[0.4, 0.6]),
        }
    ).astype({"credit_score": int, "annual_miles": int})
    premium = _tariff(factors) * rng.lognormal(0, 0.05, rows) + PREMIUM_GAP * black
    return people.join(factors).assign(premium=premium.round(2), had_claim=claim.astype(int))


def _tariff(factors: pd.DataFrame) -> pd.Series:
    """The premium that the rating factors justify."""
    return 960 * np.exp(
        0.08 * factors["prior_claims"]
        - 0.0012 * (factors["credit_score"] - 700)
        + 0.17 * np.log(factors["annual_miles"] / 11_000)
        - 0.005 * (factors["vehicle_age"] - 7)
        + 0.06 * (factors["territory"] == "urban")
        + 0.07 * (factors["product"] == "full cover")
    )


def _spare_factors(count: int) -> list[str]:
    return [f"factor_{len(FACTORS) + number + 1}" for number in range(count)]


def _draw_month(
    period: pd.Period, rows: int, spare: int, rng: np.random.Generator, *, shifted: bool
) -> Iterator[pd.DataFrame]:
    days = pd.date_range(period.start_time, periods=period.days_in_month).strftime("%Y-%m-%d")
    for start in range(0, rows, _CHUNK_ROWS):
        size = min(_CHUNK_ROWS, rows - start)
        chunk = draw_policies(size, rng, shifted=shifted).rename(columns={"surname": "last_name"})
        numbers = pd.RangeIndex(start + 1, start + size + 1).astype(str)
        chunk.insert(0, "policy_id", period.strftime("P%y%m-") + numbers)
        chunk.insert(1, "quoted_on", days.take(rng.integers(len(days), size=size)))
        chunk[_spare_factors(spare)] = rng.normal(size=(size, spare)).round(2)
        yield chunk


def _write_month(path: Path, chunks: Iterator[pd.DataFrame], *, has_truth: bool) -> pd.DataFrame:
    """Write the policies without their groups, and return each group's sums."""
    sums = []
    with path.open("wb") as file:
        for index, chunk in enumerate(chunks):
            chunk["positive"], chunk["rows"] = chunk["premium"] >= THRESHOLD, 1
            sums.append(chunk.groupby("group")[["rows", "premium", "positive", "had_claim"]].sum())
            records = chunk.drop(columns=["group", "sex", "positive", "rows"])
            if not has_truth:
                records["had_claim"] = None
            options = pyarrow.csv.WriteOptions(include_header=index == 0, quoting_style="none")
            pyarrow.csv.write_csv(pa.Table.from_pandas(records), file, options)
    return pd.concat(sums).groupby("group").sum()


def _true_figures(period: str, sums: pd.DataFrame) -> list[Planted]:
    means = sums.div(sums["rows"], axis=0)
    reference, others = means.loc[REFERENCE], means.drop(REFERENCE)
    ratios = others / reference
    figures = {
        "share": sums["rows"] / sums["rows"].sum(),
        "raw_gap": others["premium"] - reference["premium"],
        "adjusted_gap": PREMIUM_GAP * (others.index.to_series() == GAP_GROUP),
        "impact_ratio": (1 - others["positive"]) / (1 - reference["positive"]),
        "prevalence": means["had_claim"],
        "pe_gap": ratios["positive"] - ratios["had_claim"],
    }
    return [
        Planted(period, measure, str(group), float(value))
        for measure, values in figures.items()
        for group, value in values.items()
    ]
