"""The set-up of a search for alternatives: its data split, its target and its goal."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairness_core.data import columns as c
from fairness_core.data.sample import Sample, row_weights, units
from fairness_core.data.table import Array
from fairness_core.errors import InputError
from fairness_core.inference.ranges import critical_value
from fairness_core.limits import MIN_ROWS_TO_SEARCH
from fairness_core.measures.limits import gap_limits
from fairness_core.measures.scores.results_known import count_results
from fairness_core.membership.model import Membership
from fairness_core.remedies.evaluation import Metric, RankMatcher, Rows, split_rows
from fairness_core.remedies.search_and_survey_results import Target
from fairness_core.spec import AuditSpec
from fairness_core.spelling import listing

MIN_PER_CLASS = 20
"""Of each value of a yes-or-no target, in each split: the usual floor for fitting or for an AUC."""
MAX_GROUP_R2, BINS = 2 / 3, 20
"""A feature whose R² for membership of a group is above this is barred, as the group by another
name. A judgement: a copy of the group explains about all of it, and "husband" or "wife" 0.4 of sex.
"""


@dataclass(frozen=True)
class Goal:
    """A search's objective and constraints: whose gaps to narrow, and what that may cost."""

    reference: str
    groups: list[str]
    """Those that today's decisions treat worse than the reference."""
    compared_groups: list[str]
    """Every group but the reference that has evidence enough to show a harm."""
    worse: int
    """1 if a higher outcome is worse for a person, else -1."""
    tolerance: float
    harm: float
    """The change in a group's mean outcome beyond which it is materially worse off."""


@dataclass(frozen=True, eq=False)
class Problem:
    train: Rows
    choose: Rows
    held_out: Rows
    stored: pd.DataFrame
    """The held-out rows with all their stored columns."""
    features: list[str]
    """Those that a candidate may read."""
    challengers: list[str]
    target: Target
    metric: Metric
    goal: Goal
    notes: list[str]


def define_problem(sample: Sample, membership: Membership) -> Problem:
    """Split the rows and fix the target and the goal, without using the held-out outcomes."""
    frame, spec = sample.pilot, sample.spec
    features, challengers = _features(sample), _challengers(frame)
    if withheld := membership.withheld(spec.reference_group):
        raise InputError(f"No group can be compared with the reference. {withheld.worded()}")
    weights = membership.headline
    if membership.kind == "assisted" and membership.names is not None:
        # A few reported groups make noisy weights to train on; the held-out rows still use them.
        weights = max(weights, membership.names, key=lambda each: each.effective_counts.sum())
    outcome = frame[c.OUTCOME].to_numpy()
    rows = Rows(
        frame[[*features, *challengers]],
        outcome=outcome,
        target=outcome,
        weight=row_weights(frame)[:, 0],
        cluster=units(frame),
        groups=weights.groups,
        group_weights=weights.of(frame),
    )
    masks = split_rows(rows.cluster, spec.seed)
    if (
        len(rows) < MIN_ROWS_TO_SEARCH
        or min(len(np.unique(rows.cluster[m])) for m in masks) < MIN_ROWS_TO_SEARCH / 10
    ):
        raise InputError(
            f"A search for alternatives needs at least {MIN_ROWS_TO_SEARCH:,} independent records, "
            f"to train, choose and test on; this period has {len(np.unique(rows.cluster)):,}. "
            "Set a longer period."
        )
    if not all(_varies(outcome[mask]) for mask in masks):
        raise InputError(
            f'"{spec.outcome.column}" is the same in nearly every record, so there are too few '
            "decisions to compare. Set a longer period."
        )
    truth, why_not = _usable_truth(sample, rows, masks, spec)
    rows = truth or rows
    notes = [f"{why_not} {_REPRODUCED}"] if why_not else []
    seen = rows.take(~masks[2])
    goal = _goal(seen, membership, sample)
    if revealing := [name for name in features if _reveals_group(name, seen, goal)]:
        features = [name for name in features if name not in revealing]
        barred = (
            f"No candidate may read {listing(c.members(c.FEATURE, revealing))}, which all but "
            "gives a person's group away."
        )
        if not features:
            raise InputError(f"{barred} List other factors as columns.features.")
        notes.append(f"{barred} If today's rule reads it, change that first.")
    if sample.pilot_share < 1:
        notes.append(f"The search used {len(rows):,} of the {sample.rows:,} records, at random.")
    train, choose, held_out = map(rows.take, masks)
    return Problem(
        train,
        choose,
        held_out,
        stored=frame[masks[2]].reset_index(drop=True),
        features=features,
        challengers=challengers,
        target="truth" if truth else "outcome",
        metric="auc" if truth or spec.outcome.kind == "binary" else "correlation",
        goal=goal,
        notes=notes,
    )


_REPRODUCED = (
    "So the candidates reproduce today's outcomes, and losses are measured from the closest such "
    "copy. That says how much would change, and nothing of how well risk would be predicted."
)


def _features(sample: Sample) -> list[str]:
    """The features that vary. `AuditSpec.asking` has taken out the protected attribute."""
    features = [name for name in sample.features if sample.pilot[name].nunique(dropna=False) > 1]
    if not features:
        raise InputError(
            "An alternative is a model of the legitimate factors, and the audit has none that "
            "varies. List them as columns.features."
        )
    return features


def _reveals_group(feature: str, seen: Rows, goal: Goal) -> bool:
    """Whether the feature all but determines a group, by one-way analysis of variance.

    The between-level sum of squares of the group's weights is first reduced by the most that chance
    could explain.
    """
    people = seen.take(~pd.Index(seen.cluster).duplicated())
    values = people.frame[feature]
    if pd.api.types.is_numeric_dtype(values):
        values = np.ceil(values.rank(pct=True) * BINS)
    level = pd.factorize(values, use_na_sentinel=False)[0]
    w = people.group_weights[
        :, [seen.groups.index(g) for g in (goal.reference, *goal.compared_groups)]
    ]
    sizes, share = np.bincount(level), w.mean(axis=0)
    means = np.column_stack([np.bincount(level, column) / sizes for column in w.T])
    within = ((w - means[level]) ** 2).sum(axis=0) / max(len(w) - len(sizes), 1)
    between = sizes @ (means - share) ** 2 - (len(sizes) + 3 * np.sqrt(2 * len(sizes))) * within
    repeated = len(w) > 1.2 * len(sizes)  # Otherwise it is an id, which tells nothing of others.
    return repeated and bool((between > MAX_GROUP_R2 * len(w) * share * (1 - share)).any())


def _challengers(frame: pd.DataFrame) -> list[str]:
    columns = [column for column in frame if column.startswith(c.CHALLENGER)]
    if blank := [column for column in columns if frame[column].isna().any()]:
        raise InputError(
            f"alternatives.challengers has {listing(c.members(c.CHALLENGER, blank))}, without a "
            "number in some records. A challenger must score every record that is audited."
        )
    return columns


def _varies(values: Array) -> bool:
    counts = np.unique(values[np.isfinite(values)], return_counts=True)[1]
    return len(counts) > 1 and counts.sum() - counts.max() >= MIN_PER_CLASS


def _usable_truth(
    sample: Sample, rows: Rows, masks: tuple[Array, ...], spec: AuditSpec
) -> tuple[Rows | None, str | None]:
    """The rows with the truth as their target, or else the reason that it cannot be used."""
    if withheld := count_results(sample).why:
        return None, withheld.worded()
    truth, predicts = sample.pilot[c.TRUTH].to_numpy(), spec.outcome.predicts
    rows = replace(rows, target=truth if predicts else 1 - truth)
    if not all(_varies(rows.target[mask]) for mask in masks):
        return None, "Too few records have each value of the truth to learn it."
    seen = rows.take(~masks[2])
    today = RankMatcher(seen, "auc", spec.seed).today()
    reach = critical_value() * seen.error(today.influence)
    if today.value < 0.5 - reach:
        # Otherwise turning every decision round would look like a splendid alternative.
        raise InputError(
            f'Higher values of "{spec.outcome.column}" go with truth {1 - predicts}, not '
            f"{predicts}. If they are meant to, set outcome.predicts = {1 - predicts}."
        )
    if today.value < 0.5 + reach:
        return None, "Today's outcomes do not predict the truth, so it is not what they are for."
    return rows, None


def _goal(seen: Rows, membership: Membership, sample: Sample) -> Goal:
    spec = sample.spec
    reference, worse = spec.reference_group, 1 if spec.outcome.favourable == "low" else -1
    others = [
        group
        for group in seen.groups
        if group != reference and not (membership.withheld(group) or membership.is_thin(group))
    ]
    gaps = {group: seen.gap(worse * seen.outcome, group, reference) for group in others}
    mean = seen.outcome @ seen.leverage[:, seen.groups.index(reference)]
    standard = gap_limits(sample, float(mean))
    return Goal(
        reference=reference,
        groups=[group for group, (gap, error) in gaps.items() if gap > critical_value() * error],
        compared_groups=others,
        worse=worse,
        tolerance=spec.alternatives.tolerance,
        harm=min(
            abs(standard.threshold), abs(standard.spread.small) if standard.spread else np.inf
        ),
    )
