"""A sample of a column, and what its values and its name say about it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairness_core.sources.file_records import Contents, Kind
from fairness_core.sources.refusals import NEARLY_ALL, is_unique_enough
from fairness_core.sources.values.cells import as_text, by_distinct, to_flags
from fairness_core.sources.values.numbers import to_numbers
from fairness_core.spelling import listing

ID_NAME = re.compile(r"(?i:(^|[^a-z])(id|key|uuid|no|nbr|number|ssn|vin)\W*$|#$)|[a-z]I[dD]$")
_CODES = r"territory|\b(code|class|type|zone|region|tier|segment|category|symbol|branch|zip\w*)\b"
_FEW_VALUES = 6
"""A judgement: a column with no more values than this holds no names, and may be quoted."""


@dataclass(frozen=True)
class Profile:
    """A sample of one column, as its distinct values that are not missing."""

    words: pa.Array
    counts: np.ndarray
    numbers: np.ndarray
    """Each word as a number under either decimal mark; not finite if it is none."""

    @classmethod
    def of(cls, samples: Iterable[pa.Array]) -> Self:
        text = pa.chunked_array([by_distinct(cells, as_text) for cells in samples], pa.string())
        words, counts = pc.value_counts(text).flatten()
        numbers = to_numbers(words)
        if np.isinf(numbers).any():
            numbers = np.where(np.isinf(numbers), to_numbers(words, ","), numbers)
        filled = ~np.isnan(numbers) | (
            pc.utf8_lower(words).to_numpy(zero_copy_only=False) == "none"
        )
        return cls(words.filter(filled), counts.to_numpy()[filled], numbers[filled])

    @property
    def filled(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def kind(self) -> Kind:
        return self.contents("").kind

    def contents(self, name: str) -> Contents:
        """The counts that are kept of the column called `name`."""
        numbers = self.numbers[np.isfinite(self.numbers)]
        top = np.argsort(-self.counts)[:100]  # Yes and no have fewer spellings than this.
        few = len(self.words) <= _FEW_VALUES
        common = self.words.filter(self.counts > 1).to_pylist() if few else []
        return Contents(
            filled=self.filled,
            numeric=self.counts[np.isfinite(self.numbers)].sum(),
            words=self.counts[np.isinf(self.numbers)].sum(),
            flags=self.counts[top][~np.isinf(to_flags(self.words.take(top)))].sum(),
            distinct=len(self.words),
            distinct_numbers=len(numbers),
            serial=self.filled * self._is_serial(name),
            like_codes=len(numbers) > 2 and self._is_whole and name_says(name, _CODES),
            examples=f" (such as {listing(common)})" if common else "",
        )

    def is_id_like(self, name: str, kind: Kind) -> bool:
        """Whether nearly every row has its own value, and that value is no amount."""
        own_values = is_unique_enough(len(self.words), self.filled)
        return own_values and (kind == "category" or self._is_serial(name))

    @property
    def _is_whole(self) -> bool:
        return bool((self.numbers[np.isfinite(self.numbers)] % 1 == 0).all())

    def _is_serial(self, name: str) -> bool:
        steps = np.diff(np.sort(self.numbers[np.isfinite(self.numbers)]))
        counting = (steps == 1).sum() > NEARLY_ALL * len(steps) or bool(ID_NAME.search(name))
        return bool(self._is_whole and counting and len(self.words) >= NEARLY_ALL * self.filled)


def name_says(name: str, pattern: str) -> bool:
    """Search a column's name as lower-case words, however they were joined."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)
    return bool(re.search(pattern, " ".join(words).lower()))
