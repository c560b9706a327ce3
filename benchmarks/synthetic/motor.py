"""Motor books: a generated one with known loss costs, and the Belgian one with made-up people."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import PoissonRegressor

from benchmarks.synthetic.records import exact_likelihoods
from fairness_core.data import columns as c
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array, Table
from fairness_core.proxy.groups import GROUPS, share_vector
from fairness_core.spec import parse_spec
from fairness_core.synthetic.insurance import SHARES
from fairness_core.synthetic.people import draw_members, draw_people

TARGET_LOSS_RATIO = 0.63
BELGIAN_FACTORS = ("ageph", "bm", "power", "agec", "coverage", "fuel")
TRACKER = "occupation"
"""A made-up factor that tracks the Black group, and has no effect on losses of its own."""


@dataclass(frozen=True)
class Motor:
    """Compound Poisson claims. `territory` is a real risk that differs by group."""

    frequency: float = 0.12
    tail: float = 1.4
    """The standard deviation of a claim's logarithm. Belgian motor claims have about 1.5."""
    group_risk: float = 1.0
    """How many times as often the Black group claims, at the same factors."""
    group_severity: float = 1.0
    surcharge: float = 1.0
    """What its premium is multiplied by."""

    @property
    def factors(self) -> tuple[str, ...]:
        return "mileage", "territory", TRACKER

    def draw(self, rows: int, rng: np.random.Generator) -> pd.DataFrame:
        """Policies with `expected` losses per unit of exposure, priced at E[loss | factors]."""
        book = draw_people(rows, SHARES, rng)
        black = (book["group"] == "black").to_numpy()
        urban_odds, tracked_odds = np.array([0.3, 0.6]), np.array([0.1, 0.8])
        urban, tracked = (rng.random(rows) < odds[black * 1] for odds in (urban_odds, tracked_odds))
        mileage, exposure = rng.normal(size=rows), np.minimum(rng.uniform(0.05, 3, rows), 1)
        base = self.frequency * np.exp(0.3 * mileage + 0.4 * (urban - 0.4))
        frequency, severity = base * self.group_risk**black, 1300.0 * self.group_severity**black
        counts = rng.poisson(frequency * exposure * rng.gamma(2, 1 / 2, rows))
        claims = rng.lognormal(-(self.tail**2) / 2, self.tail, counts.sum())
        losses = severity * np.bincount(np.repeat(np.arange(rows), counts), claims, rows)
        chances = [
            share * np.where(urban, u, 1 - u) * np.where(tracked, t, 1 - t)
            for share, u, t in zip(
                (1 - SHARES["black"], SHARES["black"]), urban_odds, tracked_odds, strict=True
            )
        ]
        inferred = 1 + (self.group_risk * self.group_severity - 1) * chances[1] / sum(chances)
        unaware = 1300 * base * inferred / TARGET_LOSS_RATIO
        return book.assign(
            mileage=mileage,
            territory=np.where(urban, "urban", "rural"),
            **{TRACKER: np.where(tracked, "shift work", "other")},
            exposure=exposure,
            claims=counts,
            loss=losses,
            premium=unaware * self.surcharge**black,
            expected=frequency * severity,
            unaware=unaware,
            free=base * (unaware @ exposure) / (base @ exposure),
        )


def belgian_book(
    validation: Path, rng: np.random.Generator, *, group_risk: float = 1.0
) -> pd.DataFrame:
    """The real policies and claims, with made-up groups, names and a `TRACKER`, and no premium.

    The Black group has higher bonus-malus levels, which is a real risk. With `group_risk`, its
    members are also drawn that many times as often from the policies with a claim.
    """
    book = pd.read_parquet(validation / "books" / "belgian_motor_1997.parquet")
    odds = np.tile(share_vector(SHARES), (len(book), 1))
    odds[:, GROUPS.index("black")] *= np.exp(0.1 * (book["bm"] - 3)) * group_risk ** book["nclaims"]
    bounds = odds.cumsum(axis=1)
    people = draw_members((rng.random((len(book), 1)) * bounds[:, -1:] > bounds).sum(axis=1), rng)
    tracked = rng.random(len(book)) < np.where(people["group"] == "black", 0.8, 0.1)
    columns = {"expo": "exposure", "nclaims": "claims", "amount": "loss"}
    kept = book[[*BELGIAN_FACTORS, *columns]].rename(columns=columns)
    kept = kept.astype({"coverage": "str", "fuel": "str"})
    return people.join(kept).assign(**{TRACKER: np.where(tracked, "shift work", "other")})


def glm_premium(book: pd.DataFrame, factors: tuple[str, ...]) -> Array:
    """A Poisson GLM of claim frequency, times the mean severity, at `TARGET_LOSS_RATIO`."""
    design = pd.get_dummies(book[list(factors)], drop_first=True, dtype=float)
    design = (design - design.mean()) / design.std()
    model = PoissonRegressor(alpha=0, solver="newton-cholesky")
    model.fit(design, book["claims"] / book["exposure"], sample_weight=book["exposure"])
    return model.predict(design) * book["loss"].sum() / book["claims"].sum() / TARGET_LOSS_RATIO


def as_sample(
    book: pd.DataFrame, factors: tuple[str, ...], *, by_names: bool, **outcome: object
) -> Sample:
    """The book as the stored records of an audit, with reported groups or a perfect name proxy."""
    columns = {"loss": "loss", "claim_count": "claims", "weight": "exposure", "features": factors}
    groups = {"surname": "surname", "first_name": "first_name"}
    spec = parse_spec(
        {
            "name": "motor",
            "records": "-",
            "columns": columns | (groups if by_names else {"reported_group": "group"}),
            "outcome": {"column": "premium", "favourable": "low", "unit": "$", **outcome},
        }
    )
    stored = {"premium": c.OUTCOME, "loss": c.LOSS, "claims": c.CLAIMS, "exposure": c.WEIGHT}
    stored |= {name: c.FEATURE + name for name in factors}
    rows = book[list(stored)].rename(columns=stored)
    rows = rows.astype(dict.fromkeys(rows.select_dtypes("number"), float))
    people = exact_likelihoods(book) if by_names else book["group"].rename(c.REPORTED_GROUP)
    return Sample.asked(Table.of(rows.join(people)), spec.asking(spec.question))
