"""Rows that are part of a sheet's layout, and no person's record."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairness_core.records.cells import as_text, is_true, raw_bytes
from fairness_core.records.source import Block
from fairness_core.table import Array

_TOTAL = r"(?i)^((grand |sub-? ?)?totals?|average)\b"


def labelled_totals(block: Block) -> Array:
    """Rows that the first column calls a total or an average."""
    first = block.cells[0]
    text = raw_bytes(first).lower() if first.type == pa.string() else b""
    if b"total" not in text and b"average" not in text:
        return np.zeros(len(first), dtype=bool)
    labelled = is_true(pc.match_substring_regex(as_text(first), _TOTAL))
    # "Total Auto LLC" is a customer and "Average" a credit band, but their rows are filled in.
    empty = np.mean([is_true(as_text(cells).is_null()) for cells in block.cells.values()], axis=0)
    closing = labelled.sum() == 1 and labelled[-1] and len(first[-1].as_py().split()) <= 2
    return labelled & ((empty >= 0.5) | closing)


def equals_sum_above(outcome: Array) -> Array:
    """Outcomes that are the sum of many above them, with or without a label."""
    values = np.where(np.isfinite(outcome), outcome, 0)
    above = np.cumsum(values) - values
    largest = np.maximum.accumulate(np.abs(np.r_[0, values[:-1]]))
    return (
        (np.abs(values - above) <= 1e-4 * np.abs(above))
        & (np.abs(values) > 5 * largest)
        & (largest > 0)
    )


def repeats_header(block: Block, header: list[str]) -> Array:
    """Rows that hold the columns' names, as when files are joined end to end."""
    same = np.ones(len(block.lines), dtype=bool)
    for index, cells in block.cells.items():
        if header[index].strip() and same.any():
            same &= is_true(pc.equal(as_text(cells), header[index].strip()))
    return same
