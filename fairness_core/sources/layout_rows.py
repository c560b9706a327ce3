"""Rows that are part of a sheet's layout, and no person's record."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairness_core.data.table import Array
from fairness_core.sources.formats.source import Batch
from fairness_core.sources.values.cells import as_text, is_true, raw_bytes

_TOTAL = r"(?i)^((grand |sub-? ?)?totals?|average)\b"


def totals(batch: Batch, outcome: Array | None = None) -> Array:
    """Rows that the first column calls a total or an average, or whose outcome sums those above."""
    labelled = _labelled(batch.cells[0])
    summed = np.zeros_like(labelled) if outcome is None else _sums_those_above(outcome)
    if not (labelled | summed).any():
        return labelled
    # "Total Auto LLC" is a customer and "Average" a credit band, but their rows are filled in.
    empty = np.mean([is_true(as_text(cells).is_null()) for cells in batch.cells.values()], axis=0)
    last_only = labelled.sum() == 1 and labelled[-1]
    closing = last_only and len(batch.cells[0][-1].as_py().split()) <= 2
    return (labelled & ((empty >= 0.5) | summed | closing)) | (summed & (empty > 0))


def _labelled(cells: pa.Array) -> Array:
    text = raw_bytes(cells).lower() if cells.type == pa.string() else b""
    if b"total" not in text and b"average" not in text:
        return np.zeros(len(cells), dtype=bool)
    return is_true(pc.match_substring_regex(as_text(cells), _TOTAL))


def _sums_those_above(outcome: Array) -> Array:
    values = np.where(np.isfinite(outcome), outcome, 0)
    above = np.cumsum(values) - values
    largest = np.maximum.accumulate(np.abs(np.r_[0, values[:-1]]))
    return np.isclose(values, above, rtol=1e-4) & (np.abs(values) > 5 * largest) & (largest > 0)


def repeats_header(batch: Batch, header: list[str]) -> Array:
    """Rows that hold the columns' names, as when files are joined end to end."""
    same = np.ones(len(batch.lines), dtype=bool)
    for index, cells in batch.cells.items():
        if header[index].strip() and same.any():
            same &= is_true(pc.equal(as_text(cells), header[index].strip()))
    return same
