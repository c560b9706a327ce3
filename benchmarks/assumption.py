"""What happens when names carry more than the group, and when some groups are reported."""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.coverage import audit_once, scored
from benchmarks.studies import print_table
from benchmarks.synthetic.scenarios import GAPS, Scenario
from fairness_core.data import columns as c

BY_SEX = Scenario(gaps=GAPS, sex_effect=100)
BY_SURNAME = Scenario(gaps=GAPS, surname_effect=60)
BY_BOTH = Scenario(gaps=GAPS, sex_effect=100, surname_effect=60)
LEANING = replace(BY_SURNAME, surname_tilt=0.4)
REPORTED_SHARE = 0.1


@dataclass(frozen=True)
class Case:
    scenario: Scenario
    hidden: tuple[str, ...] = (c.SEX, c.REGION)
    reporting: float | None = None
    """The change in the log odds of reporting per standard deviation of the outcome."""

    def draw(self, rows: int, rng: np.random.Generator) -> pd.DataFrame:
        frame = self.scenario.draw(rows, rng).drop(columns=list(self.hidden))
        if self.reporting is not None:
            outcome = frame[c.OUTCOME]
            chance = expit(self.reporting * (outcome - outcome.mean()) / outcome.std() - 2.2)
            reports = rng.random(rows) < chance * REPORTED_SHARE / chance.mean()
            frame[c.REPORTED_GROUP] = frame["group"].where(reports)
        return frame


CASES = {
    "names carry nothing": Case(Scenario(gaps=GAPS)),
    "names carry nothing; lumpy": Case(Scenario(lumpy=True)),
    "names carry nothing; binary": Case(Scenario(binary=True)),
    "first names carry sex": Case(BY_SEX),
    "the same, sex column given": Case(BY_SEX, hidden=(c.REGION,)),
    "surname clusters": Case(BY_SURNAME),
    "the same, region column given": Case(BY_SURNAME, hidden=(c.SEX,)),
    "both": Case(BY_BOTH),
    "both, 10% reported at random": Case(BY_BOTH, reporting=0.0),
    "both, 10% reported by outcome": Case(BY_BOTH, reporting=0.8),
    "clusters lean with the surname's group": Case(LEANING),
    "the same, region column given too": Case(LEANING, hidden=(c.SEX,)),
    "the same, 10% reported by outcome": Case(LEANING, reporting=0.8),
    "clusters lean hard": Case(replace(LEANING, surname_tilt=0.9)),
}


def study(case: Case, rows: int, runs: int, seed: int) -> list[pd.DataFrame]:
    spec, rngs = case.scenario.spec, np.random.default_rng(seed).spawn(runs)
    return [audit_once(case.draw(rows, rng), spec) for rng in rngs]


def _lines(rows: int, runs: int) -> Iterator[list[str]]:
    truths: dict[int, dict[tuple[str, str], float]] = {}
    for seed, (name, case) in enumerate(CASES.items()):
        if id(case.scenario) not in truths:
            truths[id(case.scenario)] = case.scenario.truth()
        found = scored(study(case, rows, runs, seed), truths[id(case.scenario)])
        mean = found[["fired", "covered", "in_range", "half_width", "half_range"]].mean()
        fired = f"{mean['fired']:.1%}" if case.reporting is None else "not needed"
        covers = (f"{mean[share]:.1%}" for share in ("covered", "in_range"))
        widths = (f"±{mean[half]:.3g}" for half in ("half_width", "half_range"))
        yield [name, fired, *covers, *widths]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=200)
    options = parser.parse_args()
    header = ["Case", "Check fires", "Interval covers", "Range covers", "Interval", "Range"]
    print_table(header, _lines(options.rows, options.runs))


if __name__ == "__main__":
    main()
