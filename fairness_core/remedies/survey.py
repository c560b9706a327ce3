"""Drawing a survey of people's groups, with its expected precision and its disclosure risk."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import logit

from fairness_core.data import columns as c
from fairness_core.data.sample import Sample, units
from fairness_core.data.table import Array, row_lottery
from fairness_core.errors import InputError
from fairness_core.evidence import MIN_FOR_VERDICT
from fairness_core.group_words import match_group
from fairness_core.inference.ranges import critical_value
from fairness_core.membership.fitting import MIN_REPORTED
from fairness_core.membership.model import Membership
from fairness_core.membership.softmax import fit_logistic
from fairness_core.remedies.evaluation import auc
from fairness_core.remedies.search_and_survey_results import Disclosure, Precision, SurveyPlan
from fairness_core.remedies.survey_design import (
    RAW,
    UNIFORM_SHARE,
    AllocationScorer,
    Design,
    fit_influence_model,
    plan_design,
    totals,
)
from fairness_core.spec.methods import Survey
from fairness_core.spelling import listing

PLANNING_ROWS = 40_000
"""A judgement: they give a half-width to within a few percent."""
SAFETY_FACTOR = 1.5
"""A plan exceeds each minimum count by this factor, since one draw may fall short. A judgement."""
PROBABILITY = "probability"


@dataclass(frozen=True, eq=False)
class Drawn:
    """A survey's plan, which may be stored, and its list of people, which never is."""

    plan: SurveyPlan
    listed: pd.DataFrame
    """Each listed record's `row` and `probability`, in the order of the records."""


def plan_survey(sample: Sample, membership: Membership, period: str, asked: Survey) -> Drawn:
    """Draw a stratified sample of `asked.size` people, designed for the gaps of `asked.groups`."""
    size, wanted = asked.size, asked.groups
    if membership.kind == "reported" or membership.names is None:
        raise InputError("Every record already has a reported group, so there is nobody to ask.")
    if size > sample.rows:
        raise InputError(
            f"A survey of {size:,} people was asked for, but this period has only {sample.rows:,} "
            "records. Ask fewer, or set a longer period."
        )
    if withheld := membership.withheld(sample.spec.reference_group):
        raise InputError(f"There are too few records to plan a survey. {withheld.worded()}")
    able = surveyable(sample, membership)
    if not able:
        raise InputError("There are too few records of any group but the reference to plan for.")
    groups = [match_group(word, tuple(able)) or word for word in wanted] or able
    if unknown := [group for group in groups if group not in able]:
        raise InputError(f"A survey can be planned for {listing(able)}, not {listing(unknown)}.")
    if not (planned := design_survey(sample, membership, groups)):
        raise InputError("Nearly every record has a reported group, so a survey would add nothing.")
    design, rows = planned
    listed, sizes = _draw(sample, design, size)
    chances = design.chances(size, sizes)
    plan = SurveyPlan(
        period=period,
        outcome=sample.spec.outcome.column,
        reference=sample.spec.reference_group,
        size=size,
        eligible=int(sizes.sum()),
        uniform_share=UNIFORM_SHARE,
        lowest_probability=listed[PROBABILITY].min(),
        highest_probability=listed[PROBABILITY].max(),
        precision=[_precision(design, group, chances) for group in groups],
        disclosure=[
            _disclosure(design, rows, group, chances)
            for group in [sample.spec.reference_group, *able]
        ],
        notes=_notes(sample, size, len(listed)),
    )
    return Drawn(plan, listed)


def surveyable(sample: Sample, membership: Membership) -> list[str]:
    """The groups that names can find, but the reference and any too small ever to get a verdict."""
    found = membership.names.groups if membership.names and membership.kind != "reported" else []
    others = [group for group in found if group != sample.spec.reference_group]
    large = [
        group for group in others if membership.count(group) >= SAFETY_FACTOR * MIN_FOR_VERDICT
    ]
    return [group for group in large if not membership.withheld(group)]


def design_survey(
    sample: Sample, membership: Membership, groups: list[str]
) -> tuple[Design, pd.DataFrame] | None:
    """The design and the rows that it was made from, if any of those can be asked."""
    assert membership.names
    rows = sample.pilot if c.CLUSTER in sample.columns else sample.draw(PLANNING_ROWS)
    model = fit_influence_model(sample, membership.names.names, rows)
    if model.reported(rows).all():
        return None
    return plan_design(model, rows, len(rows) / sample.rows, groups), rows


def _draw(sample: Sample, design: Design, size: int) -> tuple[pd.DataFrame, Array]:
    """Exactly `size` people, by systematic sampling over the strata; and each stratum's size."""
    wanted = design.scorer.model.columns
    wanted += [column for column in (c.WEIGHT, c.CLUSTER) if column in sample.columns]
    rows = pd.concat(sample.table.map(partial(_scored, design.scorer), wanted), ignore_index=True)
    person, unit = pd.factorize(rows["unit"].to_numpy())
    if size > len(unit):
        raise InputError(
            f"A survey of {size:,} people was asked for, but only {len(unit):,} in this period "
            "have no reported group. Ask fewer, or set a longer period."
        )
    stratum = np.searchsorted(design.edges, np.bincount(person, rows["score"]))
    sizes = np.bincount(stratum, minlength=len(design.relative_rates))
    chance, seed = design.chances(size, sizes)[stratum], sample.spec.seed + 21
    order = np.lexsort([row_lottery(unit, seed), stratum])
    reach = np.cumsum(chance[order])
    marks = (np.arange(size) + np.random.default_rng(seed).random()) * reach[-1] / size
    drawn = np.isin(person, order[np.searchsorted(reach, marks)])
    return pd.DataFrame({c.ROW: rows[c.ROW][drawn], PROBABILITY: chance[person][drawn]}), sizes


def _scored(scorer: AllocationScorer, block: pd.DataFrame) -> pd.DataFrame:
    """The rows that can be asked. A person's score is shared among their rows."""
    block = block[~scorer.model.reported(block)]
    people = scorer.model.people(block)
    score = (scorer(people) / np.bincount(people.person))[people.person]
    return pd.DataFrame({c.ROW: block[c.ROW].to_numpy(), "unit": units(block), "score": score})


def _precision(design: Design, group: str, chances: Array) -> Precision:
    expected, eligible = design.gap(RAW, group), design.sizes.sum()
    variance, spread = expected.variance(chances), expected.spreads.sum()
    return Precision(
        group=group,
        half_width=critical_value() * variance**0.5,
        half_width_if_half_answer=critical_value() * expected.variance(chances / 2) ** 0.5,
        random_equivalent=round(eligible * spread / (variance - expected.known + spread or 1)),
    )


def _disclosure(design: Design, rows: pd.DataFrame, group: str, chances: Array) -> Disclosure:
    """Disclosure risk: how well the inclusion probability predicts a listed person's group.

    It is an AUC, in which each person belongs to the group with their posterior probability.
    """
    model, people, stratum = design.scorer.model, design.people, design.stratum
    k, listed = model.names.groups.index(group), chances[stratum]
    member = people.q[people.unknown, k]
    by_name = totals(people.person, model.names(rows))[:, k] / np.bincount(people.person)
    shares = design.by_stratum(people.q[:, k]) / np.bincount(stratum)
    names, both = membership_scores(by_name[people.unknown], stratum, member)
    return Disclosure(
        group=group,
        from_probability=ranking_auc(shares[stratum], member, listed),
        from_names=ranking_auc(names, member, listed),
        from_both=ranking_auc(both, member, listed),
        share=np.average(member, weights=listed),
        largest_share=shares.max(),
    )


def membership_scores(by_name: Array, stratum: Array, member: Array) -> tuple[Array, Array]:
    """Logistic scores for being a `member`: from the names alone, and with the stratum."""
    odds = logit(np.clip(by_name, 1e-6, 1 - 1e-6)) / 3
    design = np.column_stack([np.ones(len(odds)), odds, np.eye(stratum.max() + 1)[stratum]])
    return odds, design @ fit_logistic(design, member)


def ranking_auc(scores: Array, member: Array, weight: Array) -> float:
    return auc(np.unique(scores, return_inverse=True)[1], member, weight).value


def _notes(sample: Sample, size: int, records: int) -> list[str]:
    notes = []
    if size < 2 * MIN_REPORTED:
        notes.append(f"Fewer than {MIN_REPORTED} answers are not used at all. Ask more people.")
    if records > size:
        notes.append(
            f"The {size:,} people have {records:,} records, which are all listed. Put each answer "
            "in all of that person's records."
        )
    if c.ASKED_PROBABILITY in sample.columns and sample.pilot[c.ASKED_PROBABILITY].notna().any():
        notes.append(
            "Some people were asked before. Keep their answers, but clear their probabilities: "
            "columns.asked_probability must hold this list's alone."
        )
    return notes
