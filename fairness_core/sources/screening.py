"""Which rows each question audits, and the first reason for which it leaves out each other row."""

from collections.abc import Mapping
from functools import reduce

import numpy as np
import pyarrow as pa

from fairness_core.data.table import Array
from fairness_core.sources.file_records import OUT_OF_SCOPE
from fairness_core.sources.values.codes import is_listed
from fairness_core.spec import AuditSpec, Outcome
from fairness_core.spelling import fold

Cells = dict[str, pa.Array]
"""A batch's columns, by the names that the settings give them."""
Masks = dict[str, Array]
"""The rows of which each sentence is true."""


def filters(spec: AuditSpec, outcome: Outcome) -> list[tuple[str, tuple[str, ...]]]:
    """Each column that decides the outcome's scope, with the values that it lets in."""
    return [*spec.only.items(), *outcome.only.items()]


def in_scope(spec: AuditSpec, outcome: Outcome, cells: Cells) -> Array:
    """The rows that pass the filters. Blanks in the outcome do, or they would vanish uncounted."""
    scope = np.ones(len(cells[outcome.column]), dtype=bool)
    for name, values in filters(spec, outcome):
        blank = [""] if fold(name) == fold(outcome.column) else []
        scope &= is_listed(cells[name], [*values, *blank])
    return scope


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
    aside = (
        {k: mask & unused for k, mask in each.items() if k != OUT_OF_SCOPE} for each in reasons
    )
    return first_reasons(*aside, {OUT_OF_SCOPE: unused})
