"""Hashes of rows, of ids and of clusters, and the search for repeated ids."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairness_core.data.people import NO_CLUSTER
from fairness_core.data.table import Array
from fairness_core.sources.values.cells import NO_VALUE, among, as_text, is_true

_DIGITS = 18  # So many always fit in 64 bits.
_ID_KEY = "ids of records.."


def hash_rows(rows: pa.Table, names: Sequence[str], *, loosely: bool = False) -> Array:
    """A hash of each row's values in these columns; `loosely`, of text's letters and digits."""
    total = np.zeros(len(rows), np.uint64)
    for cells in (rows[name] for name in names):
        if cells.type == pa.string():
            coded = cells.combine_chunks().fill_null("").dictionary_encode()
            words = coded.dictionary
            if loosely:  # Case, accents and punctuation must not move a row.
                words = pc.utf8_upper(pc.utf8_normalize(words, "NFKD"))
                words = pc.replace_substring_regex(words, "[^0-9A-Z]", "")
            values = pd.util.hash_array(_encoded(words), categorize=False)[coded.indices]
        else:  # A missing number has many patterns of bits, and this makes them one.
            values = np.fmin(cells.to_numpy(), np.inf, dtype=float).view(np.uint64)
        total = pd.util.hash_array(total ^ values)
    return total


def _encoded(text: pa.Array) -> Array:
    """The text as Python's bytes. They hash as its strings do, in a third of the time."""
    return text.cast(pa.binary()).to_numpy(zero_copy_only=False)


def hash_ids(ids: pa.Array) -> Array:
    """A 64-bit hash of each id, and 0 where there is none."""
    text = as_text(ids).fill_null("")
    # Most ids are whole numbers, which can be hashed without a Python string for each.
    whole = is_true(pc.and_not(pc.ascii_is_decimal(text), pc.starts_with(text, "0")))
    whole = whole & (pc.binary_length(text).to_numpy() <= _DIGITS)
    if not whole.any():
        return _sip_hash(text, _ID_KEY)
    numbers, hashes = text.filter(whole).cast(pa.uint64()).to_numpy(), np.empty(len(text), np.int64)
    # Each of the two can be undone alone, and their sum cannot.
    hashes[whole] = (pd.util.hash_array(numbers) + pd.util.hash_array(~numbers)).view(np.int64)
    hashes[~whole] = _sip_hash(text.filter(~whole), _ID_KEY)
    return hashes


def hash_clusters(ids: pa.Array) -> Array:
    """A hash that is never negative and the same for 7, 007 and 7.0, or else `NO_CLUSTER`."""
    tidy = pc.replace_substring_regex(pc.utf8_lower(as_text(ids)), r"^0*(\d+?)(?:\.0+)?$", r"\1")
    hashes = _sip_hash(tidy.fill_null(""), "ids of clusters.")
    return np.where(hashes == 0, NO_CLUSTER, hashes & (2**63 - 1))


def _sip_hash(text: pa.Array, key: str) -> Array:
    hashes = pd.util.hash_array(_encoded(text), "utf8", key, categorize=False)
    return np.where(among(pc.utf8_lower(text), NO_VALUE), 0, hashes.view(np.int64))


def with_singleton_clusters(clusters: Array, rows: Array, period: str) -> Array:
    """Give each row without a cluster a negative number that no row of any period shares."""
    start = hash_ids(pa.array([period]))[0] & (2**62 - 1)
    return np.where(clusters < 0, -1 - start - rows, clusters)


def repeated_ids(parts: Iterable[Array], rows: int) -> Array:
    """The hashes that occur more than once among so many `rows`, in ascending order."""
    hashes, filled = np.empty(rows, np.int64), 0
    for part in parts:
        known = part[part != 0]
        hashes[filled : filled + len(known)] = known
        filled += len(known)
    hashes = hashes[:filled]
    hashes.sort()
    again = hashes[1:] == hashes[:-1]
    again[1:] &= ~again[:-1]
    return hashes[1:][again]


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
            run = np.concatenate([self._runs.pop(), run])
            run.sort(kind="stable")
        if len(run):
            self._runs.append(run)
