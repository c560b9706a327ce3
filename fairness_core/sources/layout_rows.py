"""Rows that are part of a sheet's layout, and no person's record."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairness_core.data.table import Array
from fairness_core.sources.formats.source import Batch
from fairness_core.sources.values.cells import as_text, is_true, raw_bytes

_TOTAL = r"(?i)\b((sub)?totals?|average)\b"
_SURE_ROWS, _TRIES = 20, 20
"""Judgements: a count may be the sum of fewer rows than this by chance, and a file that has not
summed so many in this many subtotals is merely sorted."""
_ROUNDING = 1e-4  # A judgement: a sheet may show a total of thousands in whole dollars.


class Totals:
    """Finds totals and subtotals in the batches of one file."""

    def __init__(self) -> None:
        self._columns = defaultdict[int, _Subtotals](_Subtotals)

    def find(self, batch: Batch, amounts: Iterable[Array] = ()) -> Array:
        """Rows called totals that are half empty, and rows that sum any column of `amounts`."""
        labelled = sure = _labelled(batch.cells[0])
        if labelled.any():
            # "Total Auto LLC" is a customer and "Average" a credit band, but their rows are full.
            filled = np.sum([is_true(cells.is_valid()) for cells in batch.cells.values()], 0)
            sure = labelled & (filled <= np.median(filled) / 2)
            if labelled.sum() == 1 and labelled[-1] and batch.done == 1:
                sure[-1] |= len(batch.cells[0][-1].as_py().split()) <= 2
            labelled &= filled < np.median(filled)
        found = sure.copy()
        for index, values in enumerate(amounts):
            finite = values if (known := np.isfinite(values)).all() else np.where(known, values, 0)
            found[self._columns[index].find(finite, labelled, sure, batch.done == 1)] = True
        return found


class _Subtotals:
    """Follows one column from subtotal to subtotal: each is the sum of the rows since the last."""

    def __init__(self) -> None:
        self._open = np.zeros((3, 1))  # Since the last: the sum, the sum of sizes, and the rows.
        self._marks = [0.0]  # The sum of all the records above each subtotal.
        self._summed = 0

    def find(self, values: Array, labelled: Array, sure: Array, is_last: bool) -> list[int]:
        """The batch's subtotals, once they have summed too many rows for chance to explain."""
        sizes = abs(values)
        if self._open[1] > 2 * sizes.max() and not (labelled | sure).any():
            self._open += [[values.sum()], [sizes.sum()], [np.count_nonzero(values != 0)]]
            return []
        above = np.hstack([self._open, [values, sizes, values != 0]]).cumsum(axis=1)
        rest, slack, found = above[0, :-1] - values, _ROUNDING * sizes, list[int]()
        base, start = np.zeros(3), 0
        for stop in [*np.flatnonzero(sure[:-1]) + 1, len(values)]:
            rows, marks, summed = list[int](), self._marks[-100:], 0
            while start < stop and (self._summed + summed >= _SURE_ROWS or len(rows) < _TRIES):
                fits = start + np.flatnonzero(abs(rest[start:stop] - base[0]) < slack[start:stop])
                # Values of both signs meet their running sum by chance, so they need a label.
                fits = fits[labelled[fits] | (2 * sizes[fits] >= above[1, fits] - base[1])]
                # Right after a subtotal may come the total of several blocks.
                several = abs(marks[-1] - np.array([0, *marks[-100:]]) - values[start])
                nested = above[2, start] == base[2] and several.min() < slack[start]
                if not (nested or len(fits)):
                    break
                row = start if nested else fits[-1]
                # A counter that runs 1, 2, 3 over and over shows nothing after its first round.
                is_new = values[row] not in values[rows[-_TRIES:]]
                summed += is_new * max(above[2, row] - base[2] - 1, 0)
                rows.append(row)
                marks.append(marks[-1] + above[0, row] - base[0])
                base, start = above[:, row + 1], row + 1
            closed = start == stop and (is_last or sure[stop - 1]) and summed > 2 * len(rows)
            if closed or self._summed + summed >= _SURE_ROWS:
                self._marks, self._summed, found = marks, self._summed + summed, found + rows
            if sure[stop - 1]:
                base, start = above[:, stop], stop
        last = max([-1, *found[-1:], *np.flatnonzero(sure)[-1:]])
        self._open = above[:, -1:] - above[:, [last + 1]] * (last >= 0)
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
