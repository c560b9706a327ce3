"""On real people: do planned answers give honest intervals, how many random ones are they worth,
and what does the list give away?

    python -m benchmarks.survey [--runs N] [--aimed] [--response all|by_outcome|by_group]
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.studies import fitted, print_table
from fairness_core.data import columns as c
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array
from fairness_core.inference.quantity import Quantity
from fairness_core.inference.verdicts import critical_value
from fairness_core.measures import raw
from fairness_core.membership.answers import asked_rows
from fairness_core.membership.assisted import fit_assisted
from fairness_core.membership.model import Membership
from fairness_core.remedies.survey import PROBABILITY, plan_survey, ranking_auc, with_names
from fairness_core.spec import parse_spec

SIZE, RIVAL_SIZE, REFERENCE = 500, 900, "white"
LEAST_MEMBERS = 200


def cases(folder: Path) -> Iterator[tuple[Sample, Membership, list[str]]]:
    for path in sorted(folder.glob("*.parquet")):
        f = pd.read_parquet(path)
        for y in [x for x in f if x.startswith("y_")]:
            v = np.log(f[y]) if y == "y_salary" else f[y].astype(float)
            g = f.rename(columns={x: "feature:" + x for x in f if x.startswith("x_")})
            g = g.assign(outcome=v).dropna(subset="outcome").reset_index(drop=True)
            kind = "binary" if v.nunique() == 2 else "continuous"
            outcome = {"column": y, "favourable": "low", "kind": kind}
            given = {"name": path.stem, "records": "-", "columns": {"surname": "s"}}
            spec = parse_spec(given | {"outcome": outcome})
            sizes = g["group"].value_counts()
            groups = [k for k in ("black", "hispanic", "api") if sizes.get(k, 0) >= LEAST_MEMBERS]
            yield *fitted(g.drop(columns=["sex", "age"], errors="ignore"), spec), groups


def answering(people: pd.DataFrame, response: str) -> Array:
    """Each person's chance to answer if asked."""
    if response == "by_outcome":
        return np.where(people[c.OUTCOME] > people[c.OUTCOME].mean(), 0.4, 0.7)
    if response == "by_group":
        return np.where(people["group"] == REFERENCE, 0.7, 0.45)
    return np.ones(len(people))


def gaps_after(
    sample: Sample, membership: Membership, chance: Array, answers: Array
) -> dict[str, Quantity]:
    """The raw gaps, once the people flagged in `answers` have given their recorded group."""
    assert membership.names
    names, people = membership.names.names, sample.pilot
    group = people["group"].replace("other", "multiracial").where(answers)
    frame = people.assign(**{c.REPORTED_GROUP: group, c.ASKED_PROBABILITY: chance})
    after = Sample.of(frame, sample.spec)
    weights = fit_assisted(after, names, asked_rows(after, names.groups, 1)).summed(after)()
    means = raw.outcome_means(after, membership, weights)
    return {group: raw.gap(means, group, REFERENCE) for group in names.groups}


def one_survey(
    sample: Sample, membership: Membership, aim: list[str], response: str, seed: int
) -> tuple[dict[str, Quantity], dict[str, float], pd.DataFrame]:
    """The gaps that it gives, the half-widths that it promised, and its list."""
    spec = sample.spec.model_copy(update={"seed": seed})
    survey = plan_survey(
        replace(sample, spec=spec), membership, "all", spec.survey.unless(SIZE, aim)
    )
    people, rng = sample.pilot, np.random.default_rng(seed)
    chance = survey.listed.set_index(c.ROW)[PROBABILITY].reindex(people[c.ROW]).to_numpy()
    answers = ~np.isnan(chance) & (rng.random(len(people)) < answering(people, response))
    promised = {each.group: each.half_width for each in survey.plan.precision}
    listed = people.assign(**{PROBABILITY: chance}).dropna(subset=PROBABILITY)
    return gaps_after(sample, membership, chance, answers), promised, listed


def at_random(sample: Sample, membership: Membership, seed: int) -> dict[str, Quantity]:
    """With the same estimator, and the probabilities known."""
    asked = np.random.default_rng(seed).permutation(sample.rows) < RIVAL_SIZE
    return gaps_after(sample, membership, np.where(asked, RIVAL_SIZE / sample.rows, np.nan), asked)


def leak(listed: pd.DataFrame, membership: Membership, group: str) -> dict[str, float]:
    """How well the lists tell the recorded group, by a reader who knows each tier's true mix."""
    assert membership.names
    names, member = membership.names.names, (listed["group"] == group).to_numpy(float)
    tier = np.unique(listed[PROBABILITY].round(4), return_inverse=True)[1]
    scores = with_names(names(listed)[:, names.groups.index(group)], tier, member)
    mix = (np.bincount(tier, member) / np.bincount(tier))[tier]
    found = (ranking_auc(each, member, np.ones(len(tier))) for each in (mix, *scores))
    return dict(zip(("alone", "names", "both"), found, strict=True))


def study(
    sample: Sample, membership: Membership, groups: list[str], given: argparse.Namespace
) -> Iterator[dict[str, Any]]:
    outcome, seeds = sample.pilot[c.OUTCOME], range(given.runs)
    means, z = outcome.groupby(sample.pilot["group"]).mean(), critical_value()
    rivals = [at_random(sample, membership, s) for s in seeds if given.response == "all"]
    for aim in [[group] for group in groups] if given.aimed else [[]]:
        surveys = [one_survey(sample, membership, aim, given.response, seed) for seed in seeds]
        listed = pd.concat([each[2] for each in surveys])
        for group in aim or groups:
            misses = np.array([each[0][group].value for each in surveys])
            misses -= means[group] - means[REFERENCE]
            widths = z * np.array([each[0][group].error for each in surveys])
            rival = z * np.mean([each[group].error for each in rivals] or np.nan)
            yield {
                "case": f"{sample.spec.name} {sample.spec.outcome.column} {group}",
                "covered": np.mean(np.abs(misses) <= widths),
                "half_width": widths.mean() / outcome.std(),
                "rmse": np.sqrt(np.mean(misses**2)) / outcome.std() * 1.96,
                "worth": RIVAL_SIZE * (rival / widths.mean()) ** 2,
                "promise": widths.mean() / surveys[0][1][group],
                **leak(listed, membership, group),
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--panel", type=Path, default=Path("/tmp/team/panel"))
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--aimed", action="store_true", help="a list for each group")
    parser.add_argument("--response", choices=["all", "by_outcome", "by_group"], default="all")
    given = parser.parse_args()
    found = pd.DataFrame(row for case in cases(given.panel) for row in study(*case, given))
    print(found.round(2).to_string())
    middle, gain = found.median(numeric_only=True), found["both"] - found["names"]
    rows = {
        "Gaps × surveys": f"{len(found)} × {given.runs}",
        "Intervals that cover": f"{found['covered'].mean():.1%}",
        "Median half-width, in standard deviations": f"{middle['half_width']:.3f}",
        "Random answers with the same width, median": f"{middle['worth']:.0f}",
        "Half-width over the promised one, median": f"{middle['promise']:.2f}",
        "AUC of the probability alone, median": f"{middle['alone']:.2f}",
        "AUC of the names, median": f"{middle['names']:.2f}",
        "AUC that it adds to the names": f"{gain.median():.3f} (most {gain.max():.3f})",
    }
    print_table(["On the panel", "Measured"], rows.items())


if __name__ == "__main__":
    main()
