"""On real people: do planned answers give honest intervals, and what does the list give away?

python -m benchmarks.survey widths [--proxy FOLDER] [--runs N] [--aimed] [--response R]
python -m benchmarks.survey settling [--proxy FOLDER] [--runs N]
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.alternatives import panel_cases
from benchmarks.real_people.panel import REFERENCE, Case
from benchmarks.studies import add_validation_option, fitted, print_table
from fairness_core.data import columns as c
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array
from fairness_core.evidence import Measured
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.quantity import Quantity
from fairness_core.inference.ranges import critical_value
from fairness_core.measures import raw
from fairness_core.measures.gaps import headline_gaps
from fairness_core.membership.answers import asked_rows
from fairness_core.membership.assisted import fit_assisted
from fairness_core.membership.fitting import fit_membership
from fairness_core.membership.model import Membership
from fairness_core.remedies.sample_size import count_people_to_ask
from fairness_core.remedies.search_and_survey_results import SurveyPlan
from fairness_core.remedies.survey import PROBABILITY, membership_scores, plan_survey, ranking_auc
from fairness_core.spec.methods import Survey
from fairness_core.verdicts.judge import judged

SIZE, RIVAL_SIZE = 500, 900


def answering(people: pd.DataFrame, response: str) -> Array:
    """Each person's chance to answer if asked."""
    if response == "by_outcome":
        return np.where(people[c.OUTCOME] > people[c.OUTCOME].mean(), 0.4, 0.7)
    if response == "by_group":
        return np.where(people["group"] == REFERENCE, 0.7, 0.45)
    return np.ones(len(people))


def surveyed(sample: Sample, chance: Array, answers: Array) -> Sample:
    """Once the people flagged in `answers` have given their recorded group."""
    group = sample.pilot["group"].replace("other", "multiracial").where(answers)
    frame = sample.pilot.assign(**{c.REPORTED_GROUP: group, c.ASKED_PROBABILITY: chance})
    return Sample.of(frame, sample.spec)


def planned(
    sample: Sample, membership: Membership, asked: Survey, response: str, seed: int
) -> tuple[Sample, SurveyPlan]:
    seeded = replace(sample, spec=sample.spec.model_copy(update={"seed": seed}))
    drawn, people = plan_survey(seeded, membership, "all", asked), sample.pilot
    chance = drawn.listed.set_index(c.ROW)[PROBABILITY].reindex(people[c.ROW]).to_numpy()
    replies = np.random.default_rng(seed).random(len(people)) < answering(people, response)
    return surveyed(sample, chance, ~np.isnan(chance) & replies), drawn.plan


def at_random(sample: Sample, seed: int) -> Sample:
    """For the same estimator, with the probabilities known."""
    asked = np.random.default_rng(seed).permutation(sample.rows) < RIVAL_SIZE
    return surveyed(sample, np.where(asked, RIVAL_SIZE / sample.rows, np.nan), asked)


def gaps(after: Sample, before: Membership) -> dict[str, Quantity]:
    """The raw gaps. The names' own fit is reused, since answers do not change it."""
    assert before.names
    names = before.names.names
    weights = fit_assisted(after, names, asked_rows(after, names.groups, 1)).summed(after)()
    means = raw.outcome_means(after, before, weights)
    return {group: raw.gap(means, group, REFERENCE) for group in names.groups}


def leak(listed: pd.DataFrame, membership: Membership, group: str) -> dict[str, float]:
    """How well the lists tell the recorded group, by a reader who knows each tier's true mix."""
    assert membership.names
    names, member = membership.names.names, (listed["group"] == group).to_numpy(float)
    tier = np.unique(listed[c.ASKED_PROBABILITY].round(4), return_inverse=True)[1]
    scores = membership_scores(names(listed)[:, names.groups.index(group)], tier, member)
    mix = (np.bincount(tier, member) / np.bincount(tier))[tier]
    found = (ranking_auc(each, member, np.ones(len(tier))) for each in (mix, *scores))
    return dict(zip(("alone", "names", "both"), found, strict=True))


def widths(case: Case, given: argparse.Namespace) -> Iterator[dict[str, Any]]:
    sample, membership = fitted(case.records(features=True), case.spec)
    means, z = case.values.groupby(case.people["group"]).mean(), critical_value()
    seeds = range(given.runs)
    rivals = [gaps(at_random(sample, s), membership) for s in seeds if given.response == "all"]
    for aim in [(group,) for group in case.groups] if given.aimed else [()]:
        found, lists = [], []
        for seed in seeds:
            asked = Survey(size=SIZE, groups=aim)
            after, plan = planned(sample, membership, asked, given.response, seed)
            found.append(gaps(after, membership))
            lists.append(after.pilot.dropna(subset=c.ASKED_PROBABILITY))
        promised = {each.group: each.half_width for each in plan.precision}
        for group in aim or case.groups:
            misses = np.array([each[group].value for each in found]) - means[group]
            reach = z * np.array([each[group].error for each in found])
            rival = z * np.mean([each[group].error for each in rivals] or np.nan)
            yield {
                "covered": np.mean(np.abs(misses + means[REFERENCE]) <= reach),
                "half_width": reach.mean() / case.values.std(),
                "worth": RIVAL_SIZE * (rival / reach.mean()) ** 2,
                "promise": reach.mean() / promised[group],
                **leak(pd.concat(lists), membership, group),
            }


def summary(found: pd.DataFrame) -> dict[str, str]:
    middle, added = found.median(), found["both"] - found["names"]
    return {
        "Intervals that cover": f"{found['covered'].mean():.1%}",
        "Half-width in standard deviations, median": f"{middle['half_width']:.3f}",
        "Random answers with the same width, median": f"{middle['worth']:.0f}",
        "Half-width over the promised one, median": f"{middle['promise']:.2f}",
        "AUC of the probability alone": f"{middle['alone']:.2f} (most {found['alone'].max():.2f})",
        "AUC of the names": f"{middle['names']:.2f}",
        "AUC that it adds to the names": f"{added.median():.3f} (most {added.max():.3f})",
    }


def settling(case: Case, runs: int) -> Iterator[dict[str, Any]]:
    """Each raw gap that names leave open, after asking as many people as its finding says."""

    def measured(sample: Sample, membership: Membership) -> Measured:
        return headline_gaps(sample, None, Assessor.of(membership, case.spec)).results

    sample, membership = fitted(case.records(), case.spec)
    counted = count_people_to_ask(sample, membership, measured(sample, membership))
    for each in judged(counted, case.spec.policy).findings:
        if each.measure == "raw_gap" and each.people_to_ask and each.group in case.groups:
            for seed in range(runs):
                after, _ = planned(sample, membership, Survey(size=each.people_to_ask), "all", seed)
                now = judged(measured(after, fit_membership(after)), case.spec.policy).findings
                verdict = next(found.verdict for found in now if found.group == each.group)
                yield {"asked": each.people_to_ask, "settled": verdict != "inconclusive"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_validation_option(parser)
    parser.add_argument("study", choices=["widths", "settling"])
    parser.add_argument("--proxy", type=Path, help="a saved name proxy; by default one is trained")
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--aimed", action="store_true", help="a list for each group")
    parser.add_argument("--response", choices=["all", "by_outcome", "by_group"], default="all")
    given = parser.parse_args()
    panel = panel_cases(given.proxy, given.validation)
    if given.study == "widths":
        found = pd.DataFrame(row for case in panel for row in widths(case, given))
        print_table([f"{len(found)} gaps × {given.runs}", "Measured"], summary(found).items())
    else:
        found = pd.DataFrame(row for case in panel for row in settling(case, given.runs))
        row = [len(found), f"{found['asked'].median():,.0f}", f"{found['settled'].mean():.0%}"]
        print_table(["Surveys", "People asked, median", "Settled"], [row])


if __name__ == "__main__":
    main()
