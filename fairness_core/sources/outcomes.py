"""A batch's outcomes: the rows in scope for each, and the first reason to leave out any other."""

from collections import Counter
from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairness_core.data import columns as stored
from fairness_core.data.table import Array
from fairness_core.sources.file_records import OUT_OF_SCOPE
from fairness_core.sources.values.cells import UNREADABLE, as_text
from fairness_core.sources.values.numbers import DecimalMarks
from fairness_core.sources.values.words import is_blank, is_listed, to_decisions
from fairness_core.spec import AuditSpec, Outcome
from fairness_core.spelling import fold

FEW_VALUES = 12
"""A judgement: HMDA has 8 actions, and a column with more values than this holds no decision."""

Cells = dict[str, pa.Array]
"""A batch's columns, by the names that the settings give them."""
Masks = dict[str, Array]
"""The rows of which each sentence is true."""


class OutcomeValues(NamedTuple):
    """One outcome in one batch."""

    values: Array
    scope: Array
    faults: Masks
    sizes: dict[str, Array]
    """Its `PER`, `AMOUNT` and `WEIGHT`, if it has them."""


def filters(spec: AuditSpec, outcome: Outcome) -> list[tuple[str, tuple[str, ...]]]:
    """Each column that decides the outcome's scope, with the values that it lets in."""
    return [*spec.only.items(), *outcome.only.items()]


def in_scope(spec: AuditSpec, outcome: Outcome, cells: Cells, marks: DecimalMarks) -> Array:
    """The rows that pass the filters. Blanks in the outcome do, or they would vanish uncounted."""
    scope = np.ones(len(cells[outcome.column]), dtype=bool)
    for name, values in filters(spec, outcome):
        blank = [""] if fold(name) == fold(outcome.column) else []
        scope &= is_listed(cells[name], [*values, *blank])
    for cutoffs, passes in (outcome.at_least, np.greater_equal), (outcome.below, np.less):
        for name, cutoff in cutoffs.items():
            numbers = marks.read(name, cells[name])
            scope &= np.isfinite(numbers) & passes(numbers, cutoff)
    return scope


def read_outcome(
    spec: AuditSpec, outcome: Outcome, cells: Cells, marks: DecimalMarks
) -> OutcomeValues:
    name, scope = outcome.column, in_scope(spec, outcome, cells, marks)
    if outcome.kind == "continuous":
        values, due = marks.read(name, cells[name], outcome.one_percent), "a number"
    else:
        values, due = to_decisions(cells[name], outcome.positives), "yes or no"
    if outcome.blank == "undecided":
        scope &= ~np.isnan(values)
    faults = {
        f'the outcome "{name}" is missing': np.isnan(values),
        f'the outcome "{name}" is not {due}': values == UNREADABLE,
    }
    named = {stored.PER: outcome.per, stored.AMOUNT: outcome.amount}
    named |= {stored.WEIGHT: spec.weight_of(outcome)}
    sizes = {column: marks.read(size, cells[size]) for column, size in named.items() if size}
    # A row with a loss and no exposure is set aside and counted, or its loss would vanish.
    claimed = np.zeros_like(scope)
    if (loss := spec.columns.loss) and outcome.is_price:
        claimed = marks.read(loss, cells[loss]) > 0
    if outcome.per:
        per = sizes[stored.PER]
        scope &= (per != 0) | (values != 0) | claimed  # Nothing over nothing adds to neither sum.
        usable = np.isfinite(per) & (per > 0)
        faults[f'"{outcome.per}" (outcome.per) is not a number above zero'] = ~usable
        sizes[stored.PER] = np.where(usable, per, np.nan)
    if stored.WEIGHT in sizes:
        weights = sizes[stored.WEIGHT]
        scope &= (weights != 0) | claimed
        faults[f'"{loss}" has a loss, and {weight_named(spec, outcome)} is zero'] = weights == 0
        faults[f"{weight_named(spec, outcome)} is missing or not a number"] = ~np.isfinite(weights)
        sizes[stored.WEIGHT] = np.where(np.isfinite(weights) & (scope | (weights > 0)), weights, 0)
    return OutcomeValues(values, scope, faults, sizes)


def weight_named(spec: AuditSpec, outcome: Outcome) -> str:
    return f'"{spec.weight_of(outcome)}" ({"outcome" if outcome.weight else "columns"}.weight)'


def count_values(counts: Counter[str], cells: pa.Array, rows: Array) -> None:
    """Add the values in `rows` to `counts`, until there are too many for a list of codes."""
    if len(counts) <= FEW_VALUES:
        words, sizes = pc.value_counts(cells.filter(rows).drop_null()).flatten()
        top = np.argsort(-sizes.to_numpy(), kind="stable")[: 10 * FEW_VALUES]
        for word, size in zip(as_text(words.take(top)).to_pylist(), sizes.take(top), strict=True):
            if word and not is_blank(word):
                counts[word] += size.as_py()


def first_reasons(*faults: Mapping[str, Array]) -> Masks:
    """Each row under the first of its faults. Faults that no row has are left out."""
    reasons: Masks = {}
    taken = np.array(False)
    for reason, mask in (pair for each in faults for pair in each.items() if pair[1].any()):
        if (new := mask & ~taken).any():
            reasons[reason], taken = new | reasons.get(reason, False), taken | new
    return reasons


def any_of(masks: Mapping[str, Array], rows: int) -> Array:
    return reduce(np.logical_or, masks.values(), np.zeros(rows, dtype=bool))


def of_all_questions(reasons: list[Masks], rows: int) -> Masks:
    """The rows that no question audits: out of scope only if they are so for every question."""
    unused = reduce(np.logical_and, (any_of(each, rows) for each in reasons))
    aside = ({k: own[k] & unused for k in own if k != OUT_OF_SCOPE} for own in reasons)
    return first_reasons(*aside, {OUT_OF_SCOPE: unused})
