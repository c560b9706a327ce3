"""The profile of a column: a sample of its values, and what they and its name say about it."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairness_core.data.table import Array
from fairness_core.sources.file_records import ABOVE, BELOW, NEARLY_ALL, SIGN, ColumnCounts, Kind
from fairness_core.sources.values.cells import as_text, by_distinct, is_true, to_flags
from fairness_core.sources.values.numbers import to_numbers
from fairness_core.spelling import listing

ID_NAME = re.compile(r"(?i:(^|[^a-z])(id|key|uuid|no|nbr|number|ssn|vin)\W*$|#$)|[a-z]I[dD]$")
_CODE_NAME = (
    r"territory|\b(code|class|type|zone|region|tier|segment|category|symbol|branch|zip\w*)\b"
)
_FEW_VALUES, _MANY_VALUES = 6, 32
"""Judgements: a column with so few values holds no names, and one with more holds no mere tiers."""
_WHOLE = [int(digit * length) for digit in "1789" for length in range(3, 13)]
_WHOLE += [int("9" * length + last) for length in range(2, 12) for last in "12345678"] + [99]
CODES = [*{float(f"{s}{n}.{part}") for s in "+-" for n in _WHOLE for part in (0, 9, 99, 999)}, -9]
"""The kind of number that systems write for no value: 1111, 9998, 99.99, -99."""
_CODES = np.array(CODES)
_USUAL_CODES = (1111, 7777, 8888, 9999, 99_999, 999_999)
"""HMDA's, and runs of nines. These are sought in the midst of a column too."""
_CODE_GAP, _PLAIN_GAP = 0.2, 0.5
"""How far a pile is from the rest, over their range. Beside credit scores from 300 to 850, 999 is
at 0.27 and 0 at 0.55. A value that does not look like a code must be the farther."""
_MASS_SHARE, _TIMES, _MAX_RUN = 0.002, 5, 9
"""Judgements: a pile has this share of the rows, and so many times the rows of its neighbours. A
bureau's codes for no score are a run of up to nine."""
_FAR, _DEVIATIONS = 7, 4
"""Far values lie this factor from the median, since a slip of units is tenfold at the least, and so
many robust deviations on the log scale. These and the gaps were set so that the outcomes of twelve
rosters and five real books raise no alarm, and simulated honest columns seldom do."""


@dataclass(frozen=True)
class Profile:
    """A sample of one column, as its distinct values that are not missing."""

    words: pa.Array
    counts: Array
    numbers: Array
    """Each word as a number under either decimal mark; not finite if it is none."""

    @classmethod
    def of(cls, cells: pa.Array) -> Self:
        words, counts = pc.value_counts(by_distinct(cells, as_text)).flatten()
        numbers = to_numbers(words)
        if np.isinf(numbers).any():
            numbers = np.where(np.isinf(numbers), to_numbers(words, ","), numbers)
        filled = ~np.isnan(numbers) | is_true(pc.equal(pc.utf8_lower(words), "none"))
        return cls(words.filter(filled), counts.to_numpy()[filled], numbers[filled])

    @classmethod
    def of_numbers(cls, values: Array) -> Self:
        """In ascending order, which `median`, `codes` and `anomalies` need."""
        numbers, counts = np.unique(values[np.isfinite(values)], return_counts=True)
        return cls(pa.array(numbers), counts, numbers)

    @property
    def filled(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def kind(self) -> Kind:
        return self.contents("").kind

    def contents(self, name: str) -> ColumnCounts:
        """The counts that are kept of the column called `name`."""
        numbers = np.sort(self.numbers[np.isfinite(self.numbers)])
        top = np.argsort(-self.counts)[:100]  # Yes and no have fewer spellings than this.
        few, whole = len(self.words) <= _FEW_VALUES, bool((numbers % 1 == 0).all())
        common = self.words.filter(self.counts > 1).to_pylist() if few else []
        counting = (np.diff(numbers) == 1).sum() > NEARLY_ALL * (len(numbers) - 1)
        unique = len(self.words) >= NEARLY_ALL * self.filled
        return ColumnCounts(
            filled=self.filled,
            numeric=self.counts[np.isfinite(self.numbers)].sum(),
            words=self.counts[np.isinf(self.numbers)].sum(),
            flags=self.counts[top][~np.isinf(to_flags(self.words.take(top)))].sum(),
            distinct=len(self.words),
            distinct_numbers=len(numbers),
            serial=self.filled * bool(whole and unique and (counting or ID_NAME.search(name))),
            like_codes=len(numbers) > 2 and whole and name_says(name, _CODE_NAME),
            percents=is_true(pc.ends_with(self.words, "%")).any(),
            examples=f" (such as {listing(common)})" if common else "",
        )

    @cached_property
    def median(self) -> float:
        """Of the values other than zero."""
        return _quantile(self.numbers, self.counts * (self.numbers != 0), 0.5)

    def anomalies(self) -> dict[float | str, Array]:
        """The values unlike the bulk: each code, those of the other sign, and those far off."""
        codes = self.codes()
        rest = (self.numbers != 0) & ~np.isin(self.numbers, codes)
        odd: dict[float | str, Array] = {code: np.array([code]) for code in codes}
        way = 1 if (np.sign(self.numbers[rest]) * self.counts[rest]).sum() >= 0 else -1
        if rest.any():
            values, counts = way * self.numbers[rest][::way], self.counts[rest][::way]
            odd[SIGN] = way * values[(values < 0) & _has_one_sign(values, counts)]
            logs, counts = np.log(values[values > 0]), counts[values > 0]
            # Honest values often run down to zero, where their logarithms lie far apart.
            for kind, side, widest in (ABOVE, 1, np.log(_FAR)), (BELOW, -1, np.inf):
                far = _beyond_a_gap(side * logs[::side], counts[::side], widest)[::side]
                if kind == ABOVE and not far.any():
                    far = _beyond_the_tail(logs, counts)
                odd[kind] = way * values[values > 0][far]
        return odd

    def codes(self) -> list[float]:
        """Likely sentinel codes for a missing value: point masses apart from the other values."""
        found = set[float](filter(self._is_spike, _USUAL_CODES))
        plain = ~np.isin(self.numbers, _CODES)
        rest, counts = self.numbers[plain], self.counts[plain]
        # Prices that all end in 99 are no codes.
        if len(rest) > 1 and not all(value % 100 == 99 or value % 1 > 0.985 for value in rest[-2:]):
            masses: list[float] = []
            for way in -1, 1, -1:  # Codes at one end stretch the range, and hide the other's.
                masses += list(self._isolated_point_masses(rest[::way], counts[::way]))
                rest, counts = (each[~np.isin(rest, masses)] for each in (rest, counts))
            for code, rows in zip(self.numbers[~plain], self.counts[~plain], strict=True):
                # A stray outlier beyond a pile does not hide it, but a tail that runs past it does.
                body = rest[within := (abs(rest) < abs(code)) | (rest * code < 0)]
                if len(body) > 1 and counts[~within].sum() < rows:
                    least = (_CODE_GAP if rows > 1 else 1 + _PLAIN_GAP) * np.ptp(body)
                    masses += [code] * bool(max(code - body[-1], body[0] - code) >= least)
            found.update(masses)
        return sorted(map(float, found))

    def _is_spike(self, code: float) -> bool:
        rows = self.counts[self.numbers == code].sum()
        if len(self.numbers) <= _MANY_VALUES or rows < _MASS_SHARE * self.filled:
            return False
        near = (abs(self.numbers - code) < code / 4) & (self.numbers != code)
        return bool(rows > _TIMES * self.counts[near].max(initial=1))

    def _isolated_point_masses(self, inwards: Array, counts: Array) -> Array:
        """The first few values, if they are frequent and a wide gap parts them from the rest."""
        for size in range(_MAX_RUN if len(inwards) >= _MANY_VALUES else 0, 0, -1):
            first, last, near, far = inwards[[0, size - 1, size, -2]].tolist()
            if abs(last - near) < max(_PLAIN_GAP * abs(near - far), 10 * abs(first - last)):
                continue
            many = max(_MASS_SHARE * self.filled, _TIMES * np.median(counts[size:][:3]), 3 * size)
            if counts[:size].sum() >= many:
                return inwards[:size]
        return inwards[:0]


def _quantile(ascending: Array, counts: Array, level: float) -> float:
    return float(ascending[np.searchsorted(counts.cumsum(), level * counts.sum())])


def _beyond_a_gap(logs: Array, counts: Array, widest: float) -> Array:
    """Which of these ascending logarithms are far above the bulk, with no tail up to them.

    Each value is tried as the first far one, against the rows below it, and the emptiest gap wins.
    """
    # At least half the rows are below a gap, so their centre is no lower than the first quartile.
    if logs[-1] - _quantile(logs, counts, 0.25) < np.log(_FAR):
        return np.zeros(len(logs), dtype=bool)
    total = counts.cumsum()
    below, beyond = total - counts, total[-1] - total + counts
    low, centre, high = (logs[total.searchsorted(below * part)] for part in (0.05, 0.5, 0.95))
    deviation, theirs = (high - low) / 3.29, logs[total.searchsorted(below + beyond / 2)]
    # A few rows are often far from the next by chance, so theirs must be the wider gap.
    gap = np.maximum(np.minimum(10 * deviation / beyond, widest), 1.5 * deviation).clip(np.log(2))
    within = below - below[logs.searchsorted(logs - gap)]
    far = theirs - centre >= np.maximum(np.log(_FAR), _DEVIATIONS * deviation)
    far &= (below >= np.maximum(beyond, _MANY_VALUES)) & (3 * within <= (beyond - 20).clip(0))
    return far.any() & (logs >= logs[np.where(far, (within + 1) / beyond, np.inf).argmin()])


def _beyond_the_tail(logs: Array, counts: Array) -> Array:
    """Which of these ascending logarithms are far above the median, if such rows are many times
    what a power law through the tail below them gives. A wide bulk leaves no gap before a slip."""
    edges = _quantile(logs, counts, 0.5) + np.log([_FAR / 4, _FAR / 2, _FAR])
    _, inner, outer, beyond = np.bincount(edges.searchsorted(logs, "right"), counts, minlength=4)
    heavy = 0 < 2 * outer < inner and beyond >= _TIMES * outer**2 / (inner - outer)
    return (logs >= edges[-1]) & bool(heavy and beyond >= _MANY_VALUES)


def _has_one_sign(values: Array, counts: Array) -> bool:
    """Whether the negative values are as large as the rest, and no tail that runs through zero."""
    if not ((negative := values < 0).any() and (~negative).any()):
        return False
    size = -_quantile(values[negative], counts[negative], 0.5)
    bulk, rows = values[~negative], counts[~negative]
    # Of values that run through zero, a tenth are under a fifth of the median, or within 3 steps.
    near = max(_quantile(bulk, rows, 0.5) / 5, 3 * np.median(np.diff(bulk, prepend=0)))
    apart = counts[abs(values) < near].sum() + 2 < 0.04 * counts.sum()
    sudden = rows[bulk < size].sum() > 2 * counts[negative].sum() + 10
    return size >= _quantile(bulk, rows, 0.2) and bool(apart or sudden)


def name_says(name: str, pattern: str) -> bool:
    """Search a column's name as lower-case words, however they were joined."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)
    return bool(re.search(pattern, " ".join(words).lower()))
