"""Small worlds in which each gap is known exactly, for testing the estimators."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr, ndtri

from benchmarks.synthetic.records import exact_likelihoods
from fairness_core.data import columns as c
from fairness_core.data.table import Array, row_lottery
from fairness_core.proxy.groups import GROUPS, share_vector
from fairness_core.proxy.places import build_geography
from fairness_core.proxy.shares import posterior
from fairness_core.spec import AuditSpec, parse_spec
from fairness_core.synthetic.people import draw_people

REFERENCE = "white"
# The worlds are invented, so their numbers are choices: shares near the nation's, gaps on either
# side of the default limit (5% of the premium), and features that differ by under one deviation.
USUAL_SHARES = dict(zip(GROUPS, [0.58, 0.14, 0.18, 0.06, 0.01, 0.03], strict=True))
GAPS = {"black": 80.0, "hispanic": 40.0}
FEATURE_SHIFTS = {"black": 0.6, "hispanic": 0.3, "api": -0.4}
CLUSTERS = 12  # of surnames: few enough to serve as regions
POPULATION = 1_000_000  # so that the truth's own error is small beside any audit's


@dataclass(frozen=True)
class Scenario:
    """A premium of about 1000 ± 150, from four features and whatever is switched on here."""

    shares: Mapping[str, float] = field(default_factory=lambda: USUAL_SHARES)
    gaps: Mapping[str, float] = field(default_factory=dict)
    """What each group pays more than the reference group with the same features."""
    feature_shifts: Mapping[str, float] = field(default_factory=dict)
    place_effect: float = 0.0
    """Per standard deviation of how unlikely the ZIP code's residents are to be white."""
    sex_effect: float = 0.0
    surname_effect: float = 0.0
    """The deviation of a surcharge that each cluster of surnames shares; `region` names it."""
    surname_tilt: float = 0.0
    """The correlation of a surname's cluster with how unlikely its bearers are to be white."""
    lumpy: bool = False
    """Skewed, with a surcharge on one record in six, and rounded to 50."""
    binary: bool = False

    @property
    def spec(self) -> AuditSpec:
        kind = "binary" if self.binary else "continuous"
        return parse_spec(
            {
                "name": "scenario",
                "records": "-",
                "columns": {"surname": c.SURNAME},
                "outcome": {"column": c.OUTCOME, "kind": kind, "favourable": "low"},
            }
        )

    def draw(self, rows: int, rng: np.random.Generator) -> pd.DataFrame:
        """Canonical records with a perfect name proxy's columns, and each row's `group`."""
        people = draw_people(rows, self.shares, rng)
        frame = pd.concat([people, exact_likelihoods(people)], axis=1)
        shift = people["group"].map(self.feature_shifts).fillna(0).to_numpy(float)
        x = rng.normal(size=(3, rows)) + np.outer([1, 0.5, 0], shift)
        tier = np.digitize(rng.normal(size=rows) + shift, [-0.5, 0.7])
        price = 1000 + 70 * x[0] + 20 * (x[1] ** 2 - 1) + 25 * x[0] * (x[2] > 0) + 45 * (tier - 1)
        price += self.place_effect * _place_score(frame) + self.sex_effect * (people[c.SEX] == "M")
        cluster = self._cluster(frame)
        price += self.surname_effect * (cluster - (CLUSTERS - 1) / 2) / np.arange(CLUSTERS).std()
        gap = people["group"].map(self.gaps).fillna(0).to_numpy(float)
        noise = rng.normal(size=rows)
        lump = rng.random(rows) < 1 / 6
        frame[c.OUTCOME] = self._outcome(np.asarray(price + gap), noise, lump)
        frame["without_gap"] = self._outcome(np.asarray(price), noise, lump)
        frame[c.family(c.FEATURE, "abc")] = x.T
        frame[c.FEATURE + "tier"] = pd.Index(["low", "middle", "high"]).take(tier)
        frame[c.REGION] = cluster.astype(str) if self.surname_effect else frame[c.ZIP].str[:2]
        return frame

    def truth(self, rows: int = POPULATION) -> dict[tuple[str, str], float]:
        """Each group's `raw_gap` and `adjusted_gap`, by brute force on a large population."""
        rng, chunk = np.random.default_rng(2**31), min(rows, 250_000)
        kept = ["group", c.OUTCOME, "without_gap"]
        people = pd.concat(self.draw(chunk, rng)[kept] for _ in range(rows // chunk))
        means = people.groupby("group").mean()
        raw = means[c.OUTCOME] - means.loc[REFERENCE, c.OUTCOME]
        direct = means[c.OUTCOME] - means["without_gap"]
        if not self.feature_shifts:
            # Then adjusting changes nothing, and what place or names add is part of both gaps.
            carried = self.place_effect or self.sex_effect or self.surname_effect
            raw = direct = raw if carried else direct
        gaps = {"raw_gap": raw, "adjusted_gap": direct}
        return {(name, g): float(gap[g]) for name, gap in gaps.items() for g in gap.index}

    def _cluster(self, frame: pd.DataFrame) -> Array:
        luck = ndtri(row_lottery(frame[c.SURNAME_KEY].to_numpy(), 0))
        score = self.surname_tilt * _surname_score(frame) + np.sqrt(1 - self.surname_tilt**2) * luck
        return (ndtr(score) * CLUSTERS).astype(int)

    def _outcome(self, price: Array, noise: Array, lump: Array) -> Array:
        if self.binary:
            return (expit(1.7 * noise) < expit((price - 1080) / 90)).astype(float)
        if self.lumpy:
            return 50 * np.round(price * np.exp(0.2 * noise) * np.where(lump, 1.7, 1) / 50)
        return price + 100 * noise


def _surname_score(frame: pd.DataFrame) -> Array:
    """Of mean about 0 and deviation about 1, and a function of the surname alone."""
    likelihoods = frame[c.family(c.SURNAME_LIKELIHOOD, GROUPS)].to_numpy()
    white = posterior(likelihoods, share_vector(USUAL_SHARES))[:, GROUPS.index(REFERENCE)]
    return (USUAL_SHARES[REFERENCE] - white) / 0.33


def _place_score(frame: pd.DataFrame) -> Array:
    """About standard normal, and a function of the ZIP code alone."""
    return (0.6 - frame[c.ZIP].map(_white_share()).to_numpy(float)) / 0.25


@cache
def _white_share() -> pd.Series:
    zips = build_geography().query("kind == 'zip'").set_index("code")[GROUPS]
    return zips[REFERENCE] / zips.sum(axis=1)


SCENARIOS = {
    "no gap": Scenario(),
    "a gap": Scenario(gaps=GAPS),
    "features differ by group": Scenario(gaps=GAPS, feature_shifts=FEATURE_SHIFTS),
    "driven by place": Scenario(place_effect=60),
    "3% minority": Scenario(
        shares={"white": 0.72, "black": 0.03, "hispanic": 0.18, "api": 0.07}, gaps=GAPS
    ),
    "shares far from the nation's": Scenario(
        shares={"white": 0.2, "black": 0.5, "hispanic": 0.1, "api": 0.2}, gaps=GAPS
    ),
    "skewed, lumpy premium": Scenario(feature_shifts=FEATURE_SHIFTS, lumpy=True),
    "binary outcome": Scenario(gaps=GAPS, feature_shifts=FEATURE_SHIFTS, binary=True),
}
