"""Values that the settings list, as under [only] and [missing], found however cells spell them."""

from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairness_core.data.table import Array
from fairness_core.sources.values.cells import (
    MISSING,
    among,
    as_text,
    by_distinct,
    is_true,
    plain,
    to_flags,
)
from fairness_core.sources.values.numbers import to_numbers

_FLAGS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
"""Not the letters, since F may be a kind of loan and N a region."""


def is_listed(cells: pa.Array, values: Iterable[str]) -> Array:
    """Which cells hold one of `values`, in any letter case. 1 is 01 and 1.0, and "" is no value."""
    words = _tidy(pa.array(list(values), pa.string()))
    numbers, empty = _numbers(words), "" in words.to_pylist()
    flags = [_FLAGS[word] for word in words.to_pylist() if word in _FLAGS]

    def parse(text: pa.Array) -> Array:
        found = among(_tidy(text), {*words.to_pylist(), *(MISSING if empty else ())})
        found |= np.isin(_numbers(text), numbers[np.isfinite(numbers)])
        return found | np.isin(to_flags(text), flags) if flags else found

    return is_true(by_distinct(cells, parse).fill_null(empty))


def without(cells: pa.Array, codes: Iterable[str]) -> pa.Array:
    """The column, with empty cells in place of `codes`."""
    return pc.if_else(is_listed(cells, codes), None, cells)


def recoded(cells: pa.Array, meanings: Mapping[str, str]) -> pa.Array:
    """The column as text, with what each code stands for in its place."""

    def parse(text: pa.Array) -> pa.Array:
        words = text
        for code, meaning in meanings.items():
            words = pc.if_else(is_listed(text, [code]), meaning, words)
        return as_text(words)

    return by_distinct(as_text(cells).fill_null(""), parse)


def _tidy(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(plain(text), r"\s+", " ").fill_null("")


def _numbers(text: pa.Array) -> Array:
    numbers = to_numbers(text)
    return np.where(np.isinf(numbers), to_numbers(text, ","), numbers)
