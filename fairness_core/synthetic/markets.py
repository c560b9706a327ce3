"""Made-up mortgage markets: tracts with shapes, and lenders that differ in where they lend."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from fairness_core.data.table import Array

SIDE = 14
"""A city is this many tracts wide and high."""
USUAL_SHARE, SPREAD = 0.3, 0.3
"""An honest lender's share of minority tracts, and its standard deviation in log-odds. Choices."""
_ACTIONS = {1: 0.62, 2: 0.03, 3: 0.15, 4: 0.1, 6: 0.1}
"""HMDA's codes, in about their national proportions."""
_STATE = "03"  # No state has this code, so no made-up tract is taken for a real one.


@dataclass(frozen=True)
class City:
    """One market's tracts."""

    name: str
    tracts: pd.Index
    minority: Array
    """Each tract's percentage."""
    corners: Array
    """(tracts, 5, 2): each one's outline, in degrees."""

    @classmethod
    def draw(cls, name: str, number: int, rng: np.random.Generator) -> "City":
        """Tracts that are smaller near the centre, with two minority neighbourhoods."""
        steps = np.linspace(-1, 1, SIDE + 1)
        grid = np.stack(np.meshgrid(steps, steps), axis=-1)
        grid += rng.normal(0, 0.3 / SIDE, grid.shape)
        grid *= 0.55 + 0.45 * np.abs(grid).max(axis=-1, keepdims=True)
        ring = [grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1], grid[:-1, :-1]]
        corners = np.stack(ring, axis=2).reshape(-1, 5, 2)
        centres = rng.uniform(-0.45, 0.45, (2, 1, 2))
        distance = np.linalg.norm(corners[:, :4].mean(axis=1) - centres, axis=-1).min(axis=0)
        distance += rng.normal(0, 0.04, len(distance))
        minority = 100 * expit(6 * (np.quantile(distance, USUAL_SHARE) - distance))
        codes = pd.Index(f"{_STATE}{number:03}{100 * n:06}" for n in range(1, SIDE**2 + 1))
        return cls(name, codes, minority.round(2), corners * (0.26, 0.2) + (number - 95, 40))

    def applications(
        self, volumes: pd.Series, shares: Array, rng: np.random.Generator
    ) -> pd.DataFrame:
        """In HMDA's columns. Each lender in `volumes` has its chance of a minority tract."""
        inside, size = rng.random(volumes.sum()) < shares.repeat(volumes), volumes.sum()
        choices = (np.flatnonzero((self.minority > 50) == side) for side in (True, False))
        tract = np.where(inside, *(rng.choice(each, size) for each in choices))
        return pd.DataFrame(
            {
                "lei": volumes.index.repeat(volumes),
                "derived_msa-md": self.name,
                "census_tract": self.tracts[tract],
                "tract_minority_population_percent": self.minority[tract],
                "action_taken": rng.choice(list(_ACTIONS), size, p=list(_ACTIONS.values())),
            }
        )


def honest_shares(count: int, rng: np.random.Generator, spread: float = SPREAD) -> Array:
    return expit(logit(USUAL_SHARE) + rng.normal(0, spread, count))


def draw_markets(
    lender: str, ratios: Mapping[str, float], rng: np.random.Generator, others: int = 24
) -> tuple[pd.DataFrame, str]:
    """All lenders' applications, and the tracts as GeoJSON.

    `ratios` has, by city, the `lender`'s share of minority tracts over an honest lender's.
    """
    cities = [City.draw(name, number, rng) for number, name in enumerate(ratios, start=1)]
    names = [lender, *(f"LENDER{n:03}" for n in range(1, others + 1))]
    books = []
    for city in cities:
        volumes = pd.Series(np.r_[900, rng.lognormal(np.log(700), 0.5, others)].astype(int), names)
        shares = np.r_[USUAL_SHARE * ratios[city.name], honest_shares(others, rng)]
        books.append(city.applications(volumes, shares, rng))
    features = [
        {
            "type": "Feature",
            "properties": {"GEOID": code},
            "geometry": {"type": "Polygon", "coordinates": [ring.round(5).tolist()]},
        }
        for city in cities
        for code, ring in zip(city.tracts, city.corners, strict=True)
    ]
    shapes = json.dumps({"type": "FeatureCollection", "features": features})
    return pd.concat(books, ignore_index=True), shapes
