"""The set-up of a search for alternatives: its data split, its target and its goal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairness_core.data import columns as c
from fairness_core.data.sample import Sample, row_weights, units
from fairness_core.data.table import Array, Table
from fairness_core.errors import InputError
from fairness_core.limits import MIN_ROWS_TO_SEARCH
from fairness_core.measures.scores.results_known import count_results
from fairness_core.membership.fitting import fit_membership
from fairness_core.membership.model import Membership
from fairness_core.remedies.applicants import Applicants
from fairness_core.remedies.evaluation import Rows, split_rows
from fairness_core.remedies.goal import Goal, revealing_features, set_goal
from fairness_core.remedies.rule import Gives, Reading, Rule
from fairness_core.remedies.search_and_survey_results import Metric, Target
from fairness_core.remedies.target import approved_results, usable_losses, usable_truth, varies
from fairness_core.sources.file_records import Mark
from fairness_core.spec import AuditSpec, Question
from fairness_core.spelling import fold, listing


class Comparison(NamedTuple):
    """The search's validation and held-out rows, in the groups of one attribute."""

    spec: AuditSpec
    goal: Goal
    choose: Rows
    stored: pd.DataFrame
    """The held-out rows with all their stored columns."""
    revealing: Sequence[str] = ()
    """The features that all but determine one of these groups."""
    in_choose: Array | slice = slice(None)
    """Their positions among the search's own, since some rows may have no group here."""
    in_held_out: Array | slice = slice(None)


@dataclass(frozen=True, eq=False)
class Problem:
    train: Rows
    choose: Rows
    held_out: Rows
    seen: Rows
    """The training and validation rows together."""
    own: Comparison
    others: list[Comparison]
    features: list[str]
    """Those that a candidate may read."""
    challengers: list[str]
    blank: Rule
    """What every rule of this search has in common."""
    target: Target
    loss_cap: float | None
    approved_results: Rows | None
    """If only those with a favourable decision have a truth: the seen ones, with it as target."""
    notes: list[str]

    @property
    def goal(self) -> Goal:
        return self.own.goal

    @property
    def spec(self) -> AuditSpec:
        return self.own.spec

    @property
    def metric(self) -> Metric:
        if self.blank.gives == "price":
            return "deviance"
        copies_score = self.blank.gives == "score" and self.target == "outcome"
        return "correlation" if copies_score else "auc"


def other_questions(whole: AuditSpec, own: AuditSpec) -> list[AuditSpec]:
    """The settings for the same outcome, by each of the `whole` audit's other attributes."""
    others = (each for each in whole.attributes if each != own.attribute)
    return [whole.asking(Question(own.outcome.label, each)) for each in others]


def define_problem(
    sample: Sample,
    membership: Membership,
    records: Table | None = None,
    others: Sequence[AuditSpec] = (),
    decimals: Mapping[str, list[Mark]] | None = None,
) -> Problem:
    """Split the rows and fix the target and the goal, without using the held-out outcomes.

    `others` are the `other_questions` that are asked of the stored `records`, and `decimals`
    the marks with which the period's columns were read.
    """
    frame, spec = sample.pilot, sample.spec
    features, challengers = _features(sample), _challengers(frame)
    if withheld := membership.withheld(spec.reference_group):
        raise InputError(f"No group can be compared with the reference. {withheld.worded()}")
    read = {name: frame[c.CHALLENGER + name] for name in challengers}
    rows = _rows(frame, membership, read | {name: frame[c.FEATURE + name] for name in features})
    masks = split_rows(rows.cluster, spec.seed)
    _require_enough(rows, masks, spec)
    blank = _blank_rule(rows.outcome[~masks[2]], spec, decimals or {})
    values, loss_cap, why_not = None, None, None
    if blank.gives == "price" and spec.tests_losses:
        values, loss_cap, why_not = usable_losses(sample, rows, masks)
    if values is None and (c.TRUTH in frame or not why_not):
        values, why_not = usable_truth(sample, rows, masks)
    only_approved = blank.gives == "decision" and count_results(sample).of == "approved"
    rows = rows if values is None else replace(rows, target=values)
    notes = [f"{why_not} {_REPRODUCED}"] if why_not else []
    seen = rows.take(~masks[2])
    goal = set_goal(seen, membership, sample)
    train, choose, held_out = map(rows.take, masks)
    stored = frame[masks[2]].reset_index(drop=True)
    own = Comparison(spec, goal, choose, stored, revealing_features(features, seen, goal, spec))
    numbers, compared = [frame[c.ROW][mask] for mask in masks[1:]], []
    for other in others:
        try:
            compared.append(_comparison(Sample.asked(records or sample.table, other), *numbers))
        except InputError as error:
            notes.append(f"No rule could be checked by {other.attribute}. {error}")
    if revealing := [f for f in features if any(f in by.revealing for by in (own, *compared))]:
        features = [name for name in features if name not in revealing]
        barred = (
            f"No candidate may read {listing(revealing)}, which all but gives a person's group "
            "away."
        )
        if not features:
            raise InputError(f"{barred} List other factors as columns.features.")
        notes.append(f"{barred} If today's rule reads it, change that first.")
    if sample.pilot_share < 1:
        notes.append(f"The search used {len(rows):,} of the {sample.rows:,} records, at random.")
    return Problem(
        train,
        choose,
        held_out,
        seen,
        own=own,
        others=compared,
        features=features,
        challengers=challengers,
        blank=blank,
        target="outcome" if values is None else "truth" if loss_cap is None else "loss",
        loss_cap=loss_cap,
        approved_results=approved_results(sample, rows, ~masks[2]) if only_approved else None,
        notes=notes,
    )


_REPRODUCED = (
    "So the candidates reproduce today's outcomes, and losses are measured from the closest such "
    "copy. That says how much would change, and nothing of how well risk would be predicted."
)


def _rows(frame: pd.DataFrame, membership: Membership, read: dict[str, pd.Series]) -> Rows:
    weights = membership.headline
    if membership.kind == "assisted" and membership.names is not None:
        # A few reported groups make noisy weights to train on; the held-out rows still use them.
        weights = max(weights, membership.names, key=lambda each: each.effective_counts.sum())
    outcome = frame[c.OUTCOME].to_numpy()
    return Rows(
        Applicants(pd.DataFrame(read, index=frame.index)),
        outcome=outcome,
        target=outcome,
        weight=row_weights(frame)[:, 0],
        cluster=units(frame),
        groups=weights.groups,
        group_weights=weights.of(frame),
    )


def _comparison(sample: Sample, choose: pd.Series, held_out: pd.Series) -> Comparison:
    """Another attribute's `sample`, at the search's rows with these numbers.

    The attribute's declared column is none of its features, and so is never barred.
    """
    frame, membership = sample.pilot, fit_membership(sample)
    at = [pd.Index(numbers).get_indexer(frame[c.ROW]) for numbers in (choose, held_out)]
    few = min((each >= 0).sum() for each in at) < MIN_ROWS_TO_SEARCH / 10
    if few or membership.withheld(sample.spec.reference_group):
        raise InputError("Too few records have a group to compare.")
    features = c.members(c.FEATURE, sample.features)
    rows = _rows(frame, membership, {name: frame[c.FEATURE + name] for name in features})
    seen, stored = rows.take(at[1] < 0), frame[at[1] >= 0].reset_index(drop=True)
    goal, positions = set_goal(seen, membership, sample), (each[each >= 0] for each in at)
    revealing = revealing_features(features, seen, goal, sample.spec)
    return Comparison(sample.spec, goal, rows.take(at[0] >= 0), stored, revealing, *positions)


def _require_enough(rows: Rows, masks: tuple[Array, ...], spec: AuditSpec) -> None:
    if (
        len(rows) < MIN_ROWS_TO_SEARCH
        or min(len(np.unique(rows.cluster[m])) for m in masks) < MIN_ROWS_TO_SEARCH / 10
    ):
        raise InputError(
            f"A search for alternatives needs at least {MIN_ROWS_TO_SEARCH:,} independent records, "
            f"to train, choose and test on; this period has {len(np.unique(rows.cluster)):,}. "
            "Set a longer period."
        )
    if not all(varies(rows.outcome[mask]) for mask in masks):
        raise InputError(
            f'"{spec.outcome.column}" is the same in nearly every record, so there are too few '
            "decisions to compare. Set a longer period."
        )


def _blank_rule(outcomes: Array, spec: AuditSpec, decimals: Mapping[str, list[Mark]]) -> Rule:
    """A price is an amount that is never negative and best low, and no probability or cut score."""
    outcome = spec.outcome
    is_money = outcome.is_money or spec.tests_losses
    is_price = is_money or (outcome.threshold is None and outcomes.max() > 1)
    gives: Gives = "price" if outcome.is_price and is_price and outcomes.min() >= 0 else "score"
    reading = {
        name: Reading(
            missing=next((v for key, v in spec.missing.items() if fold(key) == fold(name)), ()),
            recode=next((v for key, v in spec.recode.items() if fold(key) == fold(name)), {}),
            decimals=_decimals(name, spec, decimals),
        )
        for name in (*spec.columns.features, *spec.alternatives.challengers)
    }
    return Rule(
        outcome=outcome.column,
        gives="decision" if outcome.kind == "binary" else gives,
        positive=outcome.positives,
        per=outcome.per,
        terms=[],
        reading={name: each for name, each in reading.items() if each != Reading()},
    )


def _decimals(name: str, spec: AuditSpec, settled: Mapping[str, list[Mark]]) -> tuple[Mark, ...]:
    """A column's decimal marks. As in `DecimalMarks`, one that showed none follows the others."""
    if spec.files.decimal:
        return (spec.files.decimal,)
    own = [marks for column, marks in settled.items() if fold(column) == fold(name)]
    return tuple(sorted({mark for marks in own or settled.values() for mark in marks})) or (".",)


def _features(sample: Sample) -> list[str]:
    """The features that vary. `AuditSpec.asking` has taken out the protected attribute."""
    features = [name for name in sample.features if sample.pilot[name].nunique(dropna=False) > 1]
    if not features:
        raise InputError(
            "An alternative is a model of the legitimate factors, and the audit has none that "
            "varies. List them as columns.features."
        )
    return c.members(c.FEATURE, features)


def _challengers(frame: pd.DataFrame) -> list[str]:
    columns = [column for column in frame if column.startswith(c.CHALLENGER)]
    if blank := [column for column in columns if frame[column].isna().any()]:
        raise InputError(
            f"alternatives.challengers has {listing(c.members(c.CHALLENGER, blank))}, without a "
            "number in some records. A challenger must score every record that is audited."
        )
    return c.members(c.CHALLENGER, columns)
