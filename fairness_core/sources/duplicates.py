"""Finding repeated ids in a stream, at eight bytes a record."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairness_core.data.table import Array
from fairness_core.sources.values.cells import NO_VALUE, among, as_text


def hash_ids(ids: pa.Array) -> Array:
    """A 64-bit hash of each id, and 0 where there is none."""
    text = as_text(ids).fill_null("")
    hashes = pd.util.hash_array(text.to_numpy(zero_copy_only=False), categorize=False)
    return np.where(among(pc.utf8_lower(text), NO_VALUE), 0, hashes.view(np.int64))


class SeenIds:
    """The hashes of the ids met so far."""

    def __init__(self) -> None:
        self._runs: list[Array] = []

    def repeats(self, ids: Array) -> Array:
        """Which of these hashes came before. A missing id repeats nothing."""
        hashes, first = np.unique(ids, return_index=True)
        new = np.ones(len(hashes), dtype=bool)
        for run in self._runs:
            new &= run[np.minimum(np.searchsorted(run, hashes), len(run) - 1)] != hashes
        self._remember(hashes[new])
        repeated = ids != 0
        repeated[first[new]] = False
        return repeated

    def _remember(self, run: Array) -> None:
        # Merging sorted runs of like size keeps both the merges and the look-ups logarithmic.
        while self._runs and len(self._runs[-1]) <= 2 * len(run):
            run = np.sort(np.concatenate([self._runs.pop(), run]), kind="stable")
        if len(run):
            self._runs.append(run)
