"""Candidates that stay close to today's rule: one factor changed, or the cutoff moved."""

from collections.abc import Iterator

import numpy as np

from fairness_core.data.table import Array
from fairness_core.remedies.candidates import Candidate, Glm
from fairness_core.remedies.levelling import tabulated
from fairness_core.remedies.search_and_survey_results import Change

MAX_CHANGED = 4
"""How many factors are changed in turn, of those that carry the most gap. A judgement."""
SHRINKS = (0.25, 0.5, 0.75)
CAP = 0.5
"""A cap lies this part of the way from a factor's average to its worst entry. A judgement."""
MOVES = (0.02, 0.05)
"""The rises in the rate of favourable decisions that a moved cutoff is set to. A judgement."""


def small_changes(refit: Candidate, glm: Glm, contrast: Array, worse: int) -> Iterator[Candidate]:
    """Variants of the `refit` of today's rule, which `glm` fitted, for the gap c · outcome."""
    tables, inputs = glm.tables(glm.fit()), glm.inputs
    carried = {
        name: contrast @ inputs.train.applicants.look_up(inputs.layouts[name].factor, entries)
        for name, entries in tables.items()
    }
    for name in sorted(carried, key=lambda name: -carried[name])[:MAX_CHANGED]:
        if carried[name] <= 0:
            break
        for change, entries in _changes(name, worse * tables[name], inputs.layouts[name].shares):
            changed = tables | {name: worse * entries}
            if change.kind == "drop":
                del changed[name]
            if changed:
                recipe = refit.recipe.model_copy(update={"change": change})
                yield Candidate(recipe, tabulated(refit.rule, inputs, changed))
    for move in MOVES if refit.rule.gives == "decision" else ():
        yield Candidate(refit.recipe.model_copy(update={"moved": move}), refit.rule)


def _changes(name: str, entries: Array, shares: Array) -> Iterator[tuple[Change, Array]]:
    """A higher entry is worse for a person."""
    mean, used = shares @ entries, shares > 0
    yield Change(kind="drop", feature=name), entries
    for share in SHRINKS:
        yield Change(kind="shrink", feature=name, share=share), entries - share * (entries - mean)
    if used.sum() > 2:  # With two levels, a cap is a shrinking and a merger a drop.
        cap = mean + CAP * (entries[used].max() - mean)
        yield Change(kind="cap", feature=name), np.minimum(entries, cap)
        ranked = np.sort(entries[used])
        upper = entries >= ranked[(len(ranked) - 1) // 2]
        merged = np.average(entries[upper], weights=shares[upper])
        yield Change(kind="merge", feature=name), np.where(upper, merged, entries)
