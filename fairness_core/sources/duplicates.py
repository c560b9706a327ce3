"""Finding repeated ids in a stream, at eight bytes a record."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairness_core.data.table import Array
from fairness_core.sources.values.cells import NO_VALUE, among, as_text, by_distinct


class SeenIds:
    """The hashes of the ids met so far in each period. The ids themselves are not kept."""

    def __init__(self) -> None:
        self._runs: list[Array] = []

    def repeats(self, ids: pa.Array, periods: pa.Array, rows: Array) -> Array:
        """Those of `rows` whose id came before in the same period. A missing id repeats nothing."""
        text = as_text(ids).fill_null("")
        rows = rows & ~among(pc.utf8_lower(text), NO_VALUE)
        salts = by_distinct(periods.filter(rows), _hash).to_numpy()
        hashes, first = np.unique(_hash(text.filter(rows)) + 3 * salts, return_index=True)
        new = np.ones(len(hashes), dtype=bool)
        for run in self._runs:
            new &= run[np.minimum(np.searchsorted(run, hashes), len(run) - 1)] != hashes
        self._remember(hashes[new])
        repeated = rows.copy()
        repeated[np.flatnonzero(rows)[first[new]]] = False
        return repeated

    def _remember(self, run: Array) -> None:
        # Merging sorted runs of like size keeps both the merges and the look-ups logarithmic.
        while self._runs and len(self._runs[-1]) <= 2 * len(run):
            run = np.sort(np.concatenate([self._runs.pop(), run]), kind="stable")
        if len(run):
            self._runs.append(run)


def _hash(text: pa.Array) -> Array:
    return pd.util.hash_array(text.to_numpy(zero_copy_only=False), categorize=False)
