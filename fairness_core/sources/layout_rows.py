"""Rows that are part of a sheet's layout, and no person's record."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairness_core.data.table import Array
from fairness_core.sources.formats.source import Batch
from fairness_core.sources.values.cells import as_text, is_true, raw_bytes

_TOTAL = r"(?i)\b((sub)?totals?|average)\b"
_BLOCK = 6  # A judgement: a small count may be the sum of fewer rows than this by chance.


class Totals:
    """Finds totals and subtotals in the batches of one file."""

    def __init__(self) -> None:
        self._starts = [0.0]  # The sum of the records at the start of each block.
        self._sum, self._rows = 0.0, 0  # Of all the records, and those with an amount in the block.

    def find(self, batch: Batch, amounts: Array | None = None) -> Array:
        """Rows whose amount sums the block above, and rows called totals that are half empty."""
        labelled = _labelled(batch.cells[0])
        # "Total Auto LLC" is a customer and "Average" a credit band, but their rows are filled in.
        sparse = np.mean([is_true(cells.is_null()) for cells in batch.cells.values()], 0) >= 0.5
        found = labelled & sparse
        if labelled.sum() == 1 and labelled[-1] and batch.done == 1:
            found[-1] |= len(batch.cells[0][-1].as_py().split()) <= 2
        values = np.zeros(len(found)) if amounts is None else np.nan_to_num(amounts, posinf=0)
        filled, marked = values != 0, labelled | sparse
        above, rows = self._sum + values.cumsum() - values, self._rows + filled.cumsum()
        large = abs(values) >= 0.999 * abs(np.r_[0, 0, values[1:] + values[:-1]][: len(values)])
        tried = np.flatnonzero(found | (filled & (marked | large | np.roll(large & filled, 1))))
        totals, last = 0.0, 0  # The sum of the batch's totals so far, and the rows up to the last.
        for i, value, before, through in zip(
            *(each.tolist() for each in (tried, values[tried], above[tried], rows[tried])),
            strict=True,
        ):
            size, start = through - bool(value) - last, before - totals - value
            # Right after a subtotal may come the total of several blocks.
            nearest = min(abs(start - each) for each in self._starts) if size == 0 else abs(start)
            summed = min(nearest, abs(start - self._starts[-1])) < 1e-4 * abs(value)
            likely = size >= _BLOCK or (len(self._starts) > 1 and size != 1)
            if found[i] or (summed and (likely or marked[i])):
                self._starts.append(before - totals)
                found[i], totals, last = True, totals + value, through
        self._sum, self._rows = self._sum + values.sum() - totals, rows[-1] - last
        return found


def _labelled(cells: pa.Array) -> Array:
    text = raw_bytes(cells).lower() if cells.type == pa.string() else b""
    if b"total" not in text and b"average" not in text:
        return np.zeros(len(cells), dtype=bool)
    return is_true(pc.match_substring_regex(cells, _TOTAL))


def repeats_header(batch: Batch, header: list[str]) -> Array:
    """Rows that hold the columns' names, as when files are joined end to end."""
    same = np.ones(len(batch.lines), dtype=bool)
    for index, cells in batch.cells.items():
        if header[index].strip() and same.any():
            same &= is_true(pc.equal(as_text(cells), header[index].strip()))
    return same
