"""Putting a period's rows in an order that follows from their contents, a piece at a time."""

from collections.abc import Callable, Generator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock

import numpy as np
import pyarrow as pa

from fairness_core.data import columns as c
from fairness_core.data.table import BLOCK_ROWS, Array
from fairness_core.sources.hashing import hash_rows
from fairness_core.sources.parts import Selection, taken
from fairness_core.spec import AuditSpec
from fairness_core.threads import streamed

Part = Callable[[], pa.Table]
"""Reads some of the rows."""

_SAMPLED = 512
"""Rows drawn for each piece. Its size is then right to 1 / sqrt(512), which is 4%."""
_MAX_PIECES = 256
"""Each part is cut into every piece, so the cuts grow as the square of the rows. With this many,
100 million rows make pieces of three blocks. A judgement."""
_LEAD = "leading hash"


def in_order(
    spec: AuditSpec, parts: Sequence[Part], rows: int, scratch: Path
) -> Generator[Selection, None, None]:
    """The so many `rows` of `parts`, sorted by hashes of their values, about a block at a time.

    This is an external sample sort: a sample of the keys divides them into ranges, each row goes
    to the file of its range, and each file is sorted alone. The files are under `scratch` until
    the generator is closed. Equal rows keep the order of their origins.
    """
    keys, pieces = _Keys(spec), min(-(-rows // BLOCK_ROWS), _MAX_PIECES)
    if pieces == 1:
        yield keys.sorted(keys.led(pa.concat_tables(read() for read in parts).combine_chunks()))
    elif pieces:
        splitters = _splitters(keys, parts, rows, pieces)
        with TemporaryDirectory(dir=scratch, prefix=".sorting-") as folder:
            files = [_Spill(Path(folder, str(number))) for number in range(pieces)]
            list(streamed(partial(_deal, keys, splitters, files), parts))
            yield from streamed(lambda file: keys.sorted(file.take()), filter(len, files))


class _Keys:
    """The key of a row: a hash for each tier of columns, and then its id and its origin.

    A tier only orders the rows that tie in those before it. So a truth that arrives late, or an
    outcome that is added, leaves the earlier columns and all that was made from them as they are.
    Few rows share their names and place, so the later tiers are hashed only for those that tie.
    """

    def __init__(self, spec: AuditSpec) -> None:
        self._tiers = [
            c.NAMES_AND_PLACES,
            (c.REPORTED_GROUP, c.SEX, c.AGE, c.REGION, c.CLUSTER, c.OFFICER),
            tuple(c.family(c.GIVEN, spec.columns.groups)),
        ]
        for outcome in spec.all_outcomes:
            own = (spec.stored(column, outcome) for column in c.OF_AN_OUTCOME)
            self._tiers.append((*own, *c.family(c.FEATURE, spec.features_of(outcome))))

    def led(self, rows: pa.Table) -> pa.Table:
        """The rows with the hash of their first tier, which the other methods need."""
        return rows.append_column(_LEAD, [hash_rows(rows, self._present(rows)[0], loosely=True)])

    def whole(self, rows: pa.Table) -> Array:
        """Each row's key as one string of bytes."""
        hashes = [rows[_LEAD].to_numpy()]
        hashes += [hash_rows(rows, names, loosely=True) for names in self._present(rows)[1:]]
        placed = {_LEAD, c.ORIGIN, c.ID_HASH, *(name for tier in self._tiers for name in tier)}
        rest = (f.name for f in rows.schema if f.name not in placed or f.type == pa.string())
        hashes.append(hash_rows(rows, [name for name in rest if not name.startswith(c.LISTED)]))
        last = (name for name in (c.ID_HASH, c.ORIGIN) if name in rows.column_names)
        hashes += [rows[name].to_numpy().view(np.uint64) for name in last]
        return np.stack(hashes, axis=1).astype(">u8").view(f"S{8 * len(hashes)}").ravel()

    def sorted(self, rows: pa.Table) -> Selection:
        """The rows by ascending key, and without the leading hash."""
        order = np.argsort(leads := rows[_LEAD].to_numpy())
        same = np.diff(leads[order]) == 0
        if same.any():
            tied = np.r_[same, False] | np.r_[False, same]
            order[tied] = order[tied][np.argsort(self.whole(taken(rows, order[tied])))]
        return Selection(rows.drop_columns(_LEAD), order)

    def ranges(self, rows: pa.Table, splitters: Array) -> Array:
        """For each row, how many of these ascending keys are below its own."""
        leads = rows[_LEAD].to_numpy()
        theirs = splitters.view(">u8").reshape(len(splitters), -1)[:, 0].astype(np.uint64)
        below = theirs.searchsorted(leads)
        if (tied := theirs.take(below, mode="clip") == leads).any():
            below[tied] = splitters.searchsorted(self.whole(rows.filter(tied)))
        return below

    def _present(self, rows: pa.Table) -> list[list[str]]:
        stored = set(rows.column_names)
        return list(filter(None, ([n for n in tier if n in stored] for tier in self._tiers)))


class _Spill:
    """Rows that wait in a file, to which any thread may add."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock, self._rows = path, Lock(), 0

    def __len__(self) -> int:
        return self._rows

    def add(self, rows: pa.RecordBatch) -> None:
        message = rows.serialize()
        # The file is not held open, since there may be more than a process is allowed.
        with self._lock, self._path.open("ab") as file:
            if not self._rows:
                file.write(rows.schema.serialize())
            file.write(message)
            self._rows += len(rows)

    def take(self) -> pa.Table:
        """All the rows. The file is deleted."""
        with pa.OSFile(str(self._path)) as file:
            rows = pa.ipc.open_stream(file.read_buffer()).read_all()
        self._path.unlink()
        return rows.combine_chunks()


def _splitters(keys: _Keys, parts: Sequence[Part], rows: int, pieces: int) -> Array:
    """The ascending keys that divide so many `rows` into about equal `pieces`."""

    def sample(number: int) -> Array:
        part = parts[number]()
        drawn = np.random.default_rng(number).random(len(part)) < _SAMPLED * pieces / rows
        return keys.whole(keys.led(part.filter(drawn)))

    sampled = np.sort(np.concatenate(list(streamed(sample, range(len(parts))))))
    return sampled[np.arange(1, pieces) * len(sampled) // pieces]


def _deal(keys: _Keys, splitters: Array, files: Sequence[_Spill], read: Part) -> None:
    """Add each row of a part to the file of its range."""
    part = keys.led(read())
    ranges = keys.ranges(part, splitters).astype(np.int16)  # NumPy sorts these in linear time.
    (rows,) = taken(part, np.argsort(ranges, kind="stable")).combine_chunks().to_batches()
    sizes = np.bincount(ranges)
    for file, size, stop in zip(files, sizes, sizes.cumsum(), strict=False):
        if size:
            file.add(rows[stop - size : stop])
