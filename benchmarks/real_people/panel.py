"""The rosters as stored records, with each person's recorded `group` beside them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from fairness_core import proxy
from fairness_core.data import columns as c
from fairness_core.spec import AuditSpec, parse_spec

REFERENCE, COMPARED = "white", ("black", "hispanic", "api")
PANELS = ("panel", "panel_2")
"""The folders of the validation data that hold rosters."""
MIN_PEOPLE = 200
"""A group is scored where it and the reference each have this many people."""
MIN_SEGMENT, SMALL = 1200, 4000
PLANTED, PLANTED_ROWS = 0.25, 15_000
"""In deviations of the outcome, and the size of the draw."""
SURCHARGED, SURCHARGE, LIMIT = "y_surcharged", 60, 50
SEGMENT_COLUMNS = ("sex", "x_district", "x_agency", "x_department", "x_hold")
OTHER_OUTCOMES = ("age", "x_tenure", "x_seniority", "x_hold")


@dataclass(frozen=True, eq=False)
class Case:
    """One outcome of one roster, or of a part of it."""

    roster: str
    outcome: str
    people: pd.DataFrame
    part: str = ""
    made_from: str = "unknown"
    """What the user says of supplied probabilities."""

    @property
    def values(self) -> pd.Series:
        """The outcome, with salary on the log scale."""
        values = self.people[self.outcome].astype(float)
        return np.log(values) if self.outcome == "y_salary" else values

    @property
    def groups(self) -> list[str]:
        """The groups that are scored."""
        large = self.people["group"].value_counts().loc[lambda n: n >= MIN_PEOPLE].index
        # This court records most Hispanic people as white.
        compared = ("black",) if self.roster == "county_court" else COMPARED
        return [group for group in compared if group in large and REFERENCE in large]

    @property
    def spec(self) -> AuditSpec:
        """More is taken to be better, which only names the ends of each range."""
        kind = "binary" if self.values.isin([0, 1]).all() else "continuous"
        outcome: dict[str, object] = {"column": c.OUTCOME, "kind": kind, "favourable": "high"}
        if self.outcome == "y_salary":
            outcome["limit"] = 0.05  # the default 5%, on the log scale
        if self.outcome == SURCHARGED:
            outcome["limit"] = LIMIT
        settings = {"name": "panel", "records": "-", "columns": {"surname": c.SURNAME}}
        return parse_spec(settings | {"outcome": outcome, "proxy": {"made_from": self.made_from}})

    def records(self, *, features: bool = False, traits: bool = False) -> pd.DataFrame:
        """What the audit sees. `traits` are the columns for sex and age."""
        people = self.people
        hidden = [name for name in people if name.startswith(("x_", "y_"))]
        frame = people.drop(columns=[*hidden, *([] if traits else [c.SEX, c.AGE])], errors="ignore")
        for name in hidden if features else []:
            if name.startswith("x_"):
                numeric = pd.api.types.is_numeric_dtype(people[name])
                frame[c.FEATURE + name] = people[name].astype(float) if numeric else people[name]
        return frame.assign(**{c.OUTCOME: self.values}).reset_index(drop=True)


def read_rosters(*folders: Path) -> dict[str, pd.DataFrame]:
    """Each roster with its names."""
    rosters: dict[str, pd.DataFrame] = {}
    for folder in folders:
        if not (paths := sorted(folder.glob("*.parquet"))):
            raise SystemExit(f"The rosters, which are not distributed, are not in {folder}.")
        rosters |= {path.stem: pd.read_parquet(path) for path in paths}
    return rosters


def proxied(roster: pd.DataFrame, name_proxy: proxy.NameProxy) -> pd.DataFrame:
    """The roster with the proxy's columns in place of its names. It keeps any ZIP codes."""
    renamed = roster.rename(columns={"last": c.SURNAME, "first": c.FIRST_NAME})
    inputs = renamed.filter([c.SURNAME, c.FIRST_NAME, c.ZIP])
    scores = proxy.proxy_frame(inputs, name_proxy, proxy.build_geography())
    return pd.concat([roster.drop(columns=["last", "first"]), scores], axis=1)


def cases(rosters: dict[str, pd.DataFrame]) -> list[Case]:
    """Every outcome of every roster: the panel itself."""
    return [
        Case(roster, outcome, people.dropna(subset=outcome))
        for roster, people in rosters.items()
        for outcome in people
        if outcome.startswith("y_")
    ]


def segments(case: Case) -> Iterator[Case]:
    """Each sex, employer or department that is large enough, and is not nearly the whole."""
    for column in case.people.columns.intersection(SEGMENT_COLUMNS):
        counts = case.people[column].value_counts().head(4)
        for value in counts.index[counts.between(MIN_SEGMENT, 0.9 * len(case.people))]:
            rows = case.people[case.people[column] == value]
            yield replace(case, people=rows, part=f"{column} = {value}")


def small_draws(case: Case) -> Iterator[Case]:
    for seed in range(2 if len(case.people) > 2 * SMALL else 0):
        yield replace(case, people=case.people.sample(SMALL, random_state=seed), part=str(seed))


def planted(case: Case) -> Iterator[Case]:
    """A draw with an amount cut for the compared groups, as few real adjusted gaps are large."""
    if case.spec.outcome.kind == "continuous":
        drawn = replace(case, people=case.people.sample(frac=1, random_state=0).head(PLANTED_ROWS))
        values = drawn.values - PLANTED * drawn.values.std() * drawn.people["group"].isin(COMPARED)
        cut = np.exp(values) if case.outcome == "y_salary" else values
        yield replace(drawn, people=drawn.people.assign(**{case.outcome: cut}))


def thinned(case: Case, keep: float, draws: int = 3) -> Iterator[Case]:
    """A lender that under-serves Black people. It has the share `keep` of the roster's, and
    charges them `SURCHARGE` more on a price of 1000 ± 100, where the limit is `LIMIT`."""
    for rng in np.random.default_rng(0).spawn(draws):
        kept = (case.people["group"] != "black") | (rng.random(len(case.people)) < keep)
        people = case.people[kept]
        price = rng.normal(1000, 100, len(people)) + SURCHARGE * (people["group"] == "black")
        yield replace(case, outcome=SURCHARGED, people=people.assign(**{SURCHARGED: price}))


def without_zip(case: Case) -> Case:
    return replace(case, people=case.people.drop(columns=c.ZIP), made_from="unknown")


def surnames_only(case: Case) -> Case:
    people, groups = case.people, proxy.GROUPS
    lone = people.drop(columns=[c.FIRST_NAME_KEY, *c.family(c.FIRST_NAME_LIKELIHOOD, groups)])
    likelihood = people[c.family(c.SURNAME_LIKELIHOOD, groups)].to_numpy()
    lone[c.family(c.NAME_LIKELIHOOD, groups)] = likelihood
    joint = likelihood * proxy.shares.estimate_shares(likelihood)
    lone[c.family(c.PROBABILITY, groups)] = joint / joint.sum(axis=1, keepdims=True)
    return replace(case, people=lone)


def other_outcomes(rosters: dict[str, pd.DataFrame]) -> list[Case]:
    """Age and length of service above all, which first names carry more than anything else."""
    return [
        Case(roster, outcome, people.dropna(subset=outcome))
        for roster, people in rosters.items()
        for outcome in people.columns.intersection(OTHER_OUTCOMES)
    ]
