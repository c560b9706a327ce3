"""Ids as hashes, and finding repeated ones in a stream at eight bytes a record."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairness_core.data.table import Array
from fairness_core.sources.values.cells import NO_VALUE, among, as_text

NO_CLUSTER = -1


def hash_ids(ids: pa.Array, key: str = "ids of records..") -> Array:
    """A 64-bit SipHash of each id under a key of 16 characters, and 0 where there is no id."""
    text = as_text(ids).fill_null("")
    hashes = pd.util.hash_array(text.to_numpy(zero_copy_only=False), "utf8", key, categorize=False)
    return np.where(among(pc.utf8_lower(text), NO_VALUE), 0, hashes.view(np.int64))


def hash_clusters(ids: pa.Array) -> Array:
    """A hash that is never negative and the same for 7, 007 and 7.0, or else `NO_CLUSTER`."""
    tidy = pc.replace_substring_regex(pc.utf8_lower(as_text(ids)), r"^0*(\d+?)(?:\.0+)?$", r"\1")
    hashes = hash_ids(tidy, "ids of clusters.")
    return np.where(hashes == 0, NO_CLUSTER, hashes & (2**63 - 1))


def numbered_apart(clusters: Array, rows: Array, period: str) -> Array:
    """Rows without a cluster get a negative number that no other row of any period has."""
    start = hash_ids(pa.array([period]))[0] & (2**62 - 1)
    return np.where(clusters < 0, -1 - start - rows, clusters)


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
