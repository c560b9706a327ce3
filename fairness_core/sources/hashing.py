"""Hashes of rows: to put them in an order that follows from their contents, and to find repeats."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import feather

from fairness_core.data import columns as c
from fairness_core.data.people import NO_CLUSTER
from fairness_core.data.table import BLOCK_ROWS, Array
from fairness_core.sources.values.cells import NO_VALUE, among, as_text, is_true
from fairness_core.spec import AuditSpec

_STEP = 128
"""One key in so many is sampled. A merged piece exceeds a block by at most this much per part."""
_DIGITS = 18  # So many always fit in 64 bits.


def in_order(spec: AuditSpec, parts: Iterable[pa.Table], scratch: Path) -> Iterator[pa.Table]:
    """The rows of `parts`, sorted by hashes of their values, about a block at a time.

    This is an external sort by regular sampling: each part is sorted and kept on disk, and the
    same range of keys is then taken from all of them. Equal rows keep the order of their origins.
    """
    with TemporaryDirectory(dir=scratch, prefix=".sorting-") as folder:
        runs, samples = [], []
        for index, part in enumerate(parts):
            order = np.argsort(keys := _keys(spec, part))
            runs.append(Path(folder, str(index)))
            samples.append(keys[order[::_STEP]])
            np.save(f"{runs[-1]}.npy", keys[order])
            feather.write_feather(part.take(order), runs[-1], "uncompressed", chunksize=len(part))
        sampled = np.sort(np.concatenate(samples or [np.empty(0)]))
        splitters = sampled[:: BLOCK_ROWS // _STEP]
        for low, high in zip(splitters, [*splitters[1:], None], strict=False):
            pieces, piece_keys = zip(*(_between(run, low, high) for run in runs), strict=True)
            order = np.argsort(np.concatenate(piece_keys), kind="stable")
            yield pa.concat_tables(pieces).take(order)


def _between(run: Path, low: bytes, high: bytes | None) -> tuple[pa.Table, Array]:
    keys = np.load(f"{run}.npy", mmap_mode="r")
    rows = slice(keys.searchsorted(low), None if high is None else keys.searchsorted(high))
    # A mapped file stays open, and there may be more runs than a process may hold files.
    part = feather.read_table(run, memory_map=True)[rows]
    return part.take(np.arange(len(part))), keys[rows].copy()


def _keys(spec: AuditSpec, part: pa.Table) -> Array:
    """A hash for each tier of columns, and then the origin, as one string of bytes.

    A tier only orders the rows that tie in those before it. So a truth that arrives late, or an
    outcome that is added, leaves the earlier columns and all that was made from them as they are.
    """
    tiers = [c.NAMES_AND_PLACES, (c.REPORTED_GROUP, c.SEX, c.AGE, c.REGION, c.CLUSTER, c.OFFICER)]
    tiers += [tuple(c.family(c.GIVEN, spec.columns.groups))]
    for outcome in spec.all_outcomes:
        own = (spec.stored(column, outcome) for column in c.OF_AN_OUTCOME)
        tiers.append((*own, *c.family(c.FEATURE, spec.features_of(outcome))))
    present = ([name for name in tier if name in part.column_names] for tier in tiers)
    hashes = [_hash(part, names, loosely=True) for names in present if names]
    placed = {c.ORIGIN, c.ID_HASH, *(name for tier in tiers for name in tier)}
    rest = [f.name for f in part.schema if f.name not in placed or f.type == pa.string()]
    hashes += [_hash(part, [name for name in rest if not name.startswith(c.LISTED)], loosely=False)]
    last = (name for name in (c.ID_HASH, c.ORIGIN) if name in part.column_names)
    hashes += [part[name].to_numpy().view(np.uint64) for name in last]
    return np.stack(hashes, axis=1).astype(">u8").view(f"S{8 * len(hashes)}").ravel()


def _hash(part: pa.Table, names: Sequence[str], *, loosely: bool) -> Array:
    total = np.zeros(len(part), np.uint64)
    for cells in (part[name].combine_chunks() for name in names):
        if cells.type == pa.string():
            coded = cells.fill_null("").dictionary_encode()
            words = coded.dictionary
            if loosely:  # Case, accents and punctuation must not move a row.
                words = pc.utf8_upper(pc.utf8_normalize(words, "NFKD"))
                words = pc.replace_substring_regex(words, "[^0-9A-Z]", "")
            values = pd.util.hash_array(np.asarray(words), categorize=False)[coded.indices]
        else:  # A missing number has many patterns of bits, and this makes them one.
            values = np.fmin(np.asarray(cells), np.inf, dtype=float).view(np.uint64)
        total = pd.util.hash_array(total ^ values)
    return total


def hash_ids(ids: pa.Array) -> Array:
    """A 64-bit hash of each id, and 0 where there is none."""
    text = as_text(ids).fill_null("")
    # Most ids are whole numbers, which can be hashed without a Python string for each.
    whole = is_true(pc.and_not(pc.ascii_is_decimal(text), pc.starts_with(text, "0")))
    whole = whole & (pc.binary_length(text).to_numpy() <= _DIGITS)
    numbers, hashes = text.filter(whole).cast(pa.uint64()).to_numpy(), np.empty(len(text), np.int64)
    # Each of the two can be undone alone, and their sum cannot.
    hashes[whole] = (pd.util.hash_array(numbers) + pd.util.hash_array(~numbers)).view(np.int64)
    hashes[~whole] = _sip_hash(text.filter(~whole), "ids of records..")
    return hashes


def hash_clusters(ids: pa.Array) -> Array:
    """A hash that is never negative and the same for 7, 007 and 7.0, or else `NO_CLUSTER`."""
    tidy = pc.replace_substring_regex(pc.utf8_lower(as_text(ids)), r"^0*(\d+?)(?:\.0+)?$", r"\1")
    hashes = _sip_hash(tidy.fill_null(""), "ids of clusters.")
    return np.where(hashes == 0, NO_CLUSTER, hashes & (2**63 - 1))


def _sip_hash(text: pa.Array, key: str) -> Array:
    hashes = pd.util.hash_array(text.to_numpy(zero_copy_only=False), "utf8", key, categorize=False)
    return np.where(among(pc.utf8_lower(text), NO_VALUE), 0, hashes.view(np.int64))


def with_singleton_clusters(clusters: Array, rows: Array, period: str) -> Array:
    """Give each row without a cluster a negative number that no row of any period shares."""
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
            run = np.concatenate([self._runs.pop(), run])
            run.sort(kind="stable")
        if len(run):
            self._runs.append(run)
