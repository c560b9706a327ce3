"""Another tool's BISG on the rosters that have ZIP codes, with real outcomes and planted prices."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.real_people.panel import REFERENCE, Case, cases
from fairness_core.data import columns as c
from fairness_core.proxy import GROUPS, build_geography
from fairness_core.proxy.places import Places
from fairness_core.proxy.shares import posterior

RECIPES = {"BISG": c.SURNAME_LIKELIHOOD, "BIFSG": c.NAME_LIKELIHOOD}
PRICES = {"territory": (60, 0), "race": (0, 80), "both": (40, 60), "both, opposed": (-50, 120)}
"""What a standard deviation of the ZIP code's minority share adds to a price of 1000 ± 100, and
what being Black does."""


def with_probabilities(name: str, roster: pd.DataFrame) -> Iterator[Case]:
    """The roster without names, under each recipe with the census's shares, which the user vouches
    for. A planted price has its key in `PRICES` as the case's `part`."""
    geography = build_geography()
    nation = geography.loc[geography["kind"] == c.ZIP, GROUPS].sum().to_numpy()
    census = posterior(Places.of(geography, [c.ZIP]).look_up(roster)[0], nation)
    minority = 1 - census[:, GROUPS.index(REFERENCE)]
    minority = (minority - minority.mean()) / minority.std()
    noise = np.random.default_rng(0).normal(1000, 100, len(roster))
    for prefix in RECIPES.values():
        given = posterior(roster[c.family(prefix, GROUPS)].to_numpy(np.float64), census)
        people = roster.filter(regex=f"^(group|{c.ZIP}|y_.*)$")
        people = people.assign(**dict(zip(c.family(c.GIVEN, GROUPS), given.T, strict=True)))
        yield from (replace(case, made_from="names_and_place") for case in cases({name: people}))
        for part, (by_place, by_race) in PRICES.items():
            price = noise + by_place * minority + by_race * (people["group"] == "black")
            yield Case(name, "y_price", people.assign(y_price=price), part, "names_and_place")
