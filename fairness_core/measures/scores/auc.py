"""Each group's AUC, as a group mean of its influence function (DeLong's placement values)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from fairness_core.data.columns import OUTCOME, TRUTH
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array, Sums
from fairness_core.evidence import Measured, Span, Standard
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.means import group_means
from fairness_core.inference.quantity import Quantity
from fairness_core.measures.scores.conditional import (
    OTHER,
    PREDICTED,
    Conditional,
    Level,
    as_rate,
    gap_evidence,
    gap_row,
    level_rows,
)
from fairness_core.measures.scores.results_known import ResultsKnown, results
from fairness_core.membership.model import Membership
from fairness_core.reasons import Reason
from fairness_core.spec import AuditSpec

_PARTS = (PREDICTED, OTHER)
MIN_RESULTS = 30
"""The fewest effective records of a group, with each result, that the pilot must have to rank it.
A judgement: the AUC's second-order error is then under its standard error in any usual book."""


@dataclass(frozen=True, eq=False)
class Ranking:
    """One group's distributions of the score, among those with each result."""

    predicted: Array
    """The share of them below each distinct score, and then 1."""
    other: Array

    @property
    def auc(self) -> float:
        """Mann and Whitney's: the chance that a pair is in the right order. A tie counts half."""
        return float(np.diff(self.predicted) @ (self.other[:-1] + self.other[1:]) / 2)

    def placements(self, below: Array, above: Array) -> tuple[Array, Array]:
        """The share of its pairs that a row has in order, if it has the one result or the other."""
        other, predicted = (
            (each[below] + each[above]) / 2 for each in (self.other, self.predicted)
        )
        return other, 1 - predicted


def auc_by_group(sample: Sample, assessor: Assessor, known: ResultsKnown) -> Callable[[], Measured]:
    """`auc`, and `auc_gap` with its evidence. Call the result to have them.

    The pilot gives each group's distributions, and every row then moves the AUC by its placement
    in them. That is exact if the pilot is the whole sample. Otherwise it errs by about one over
    the number of the group's rarer results in the pilot.
    """
    spec, membership = sample.spec, assessor.membership
    distinct = np.unique(sample.pilot[OUTCOME].to_numpy())
    rankings = _rankings(sample, membership, distinct)
    only_for = {f"{part} {group}": group for group in rankings for part in _PARTS}
    variables = partial(_variables, spec, distinct, rankings)
    found = group_means(sample, membership, variables, [OUTCOME, TRUTH], only_for=only_for)
    means = Conditional(found, assessor)

    def measured() -> Measured:
        groups = assessor.reference, *assessor.others
        levels = {group: _level(means, group, rankings.get(group), known) for group in groups}
        gaps = [gap_row("auc_gap", group, levels, assessor) for group in assessor.others]
        standard = Standard(-spec.policy.max_auc_gap, "below")
        return Measured(
            estimates=[*level_rows("auc", levels, assessor), *gaps],
            evidence=[gap_evidence(row, levels, assessor, standard) for row in gaps],
        )

    return measured


def _rankings(sample: Sample, membership: Membership, distinct: Array) -> dict[str, Ranking]:
    """From the pilot or, if it has few of a group's records with one result, from every row."""
    shown = {
        k: group for k, group in enumerate(membership.groups) if not membership.withheld(group)
    }
    by_score = partial(_by_score, sample.spec, membership, list(shown), distinct)
    sums = by_score(sample.pilot)
    few = sums["weights"].sum(axis=2) <= np.sqrt(MIN_RESULTS * sums["squares"])
    if sample.pilot_share < 1 and few.any():
        sums = sample.defer(by_score, [OUTCOME, TRUTH, *membership.headline.columns])()
    below = np.pad(sums["weights"].cumsum(axis=2), [(0, 0), (0, 0), (1, 0)])
    return {
        group: Ranking(*own / own[:, -1:])
        for group, own in zip(shown.values(), below, strict=True)
        if own[:, -1].min() > 0
    }


def _by_score(
    spec: AuditSpec, membership: Membership, shown: list[int], distinct: Array, block: pd.DataFrame
) -> Sums:
    """By group and result: the weight at each of the `distinct` scores, and its sum of squares."""
    codes = np.searchsorted(distinct[:-1], block[OUTCOME].to_numpy())
    weights, had = membership.weights(block).T[shown], np.array(results(spec, block))
    found = [np.bincount(codes, own * each, len(distinct)) for own in weights for each in had]
    by_score = np.reshape(found, (len(shown), len(had), len(distinct)))
    return {"weights": by_score, "squares": weights**2 @ had.T}


def _level(means: Conditional, group: str, ranking: Ranking | None, known: ResultsKnown) -> Level:
    if ranking is None or any(means.too_few(part, group) for part in _PARTS):
        return Level(why=Reason.of("few_with_result", group=group))
    moves = [means.mean(f"{part} {group}", part, group) for part in _PARTS]
    auc, sizes = moves[0] + moves[1] + ranking.auc, [means.linear(p, group).value for p in _PARTS]
    # A few records that happen to be in perfect order look certain. As for a rate, the rule of
    # three gives the least error.
    least = 1.5 / (min(sizes) * means.assessor.membership.effective_count(group))
    if auc.error < least:
        auc += Quantity.independent(0.0, np.sqrt(least**2 - auc.error**2))
    seen = known_pairs((sizes[0], sizes[1]))
    bounds = (auc * seen, 1 - (1 - auc) * seen) if known.has_gaps else ()
    return Level(as_rate(auc), bounds, share=min(sizes))


def known_pairs(sizes: Span) -> float:
    """The least share of a group's pairs that is seen, given its shares with each known result."""
    rarer = min(max(1 - max(sizes), min(sizes)), 1 / 2)
    return min(sizes[0] * sizes[1] / max(rarer * (1 - rarer), 1e-12), 1.0)


def _variables(
    spec: AuditSpec, distinct: Array, rankings: dict[str, Ranking], block: pd.DataFrame
) -> dict[str, Array]:
    scores, had = block[OUTCOME].to_numpy(), results(spec, block)
    below = np.searchsorted(distinct, scores)
    above = below + (distinct.take(below, mode="clip") == scores)
    variables = {OUTCOME: scores, **dict(zip(_PARTS, had, strict=True))}
    for group, ranking in rankings.items():
        auc = ranking.auc
        for part, rows, placed in zip(_PARTS, had, ranking.placements(below, above), strict=True):
            variables[f"{part} {group}"] = rows * (placed - auc)
    return variables
