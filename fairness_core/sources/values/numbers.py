"""Numbers as people write them, such as $1,234.50 or (1.234,5), and which mark is the decimal."""

from collections import Counter
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairness_core.data.table import Array
from fairness_core.errors import InputError
from fairness_core.sources.file_records import Mark
from fairness_core.sources.values.cells import (
    NO_VALUE,
    UNREADABLE,
    among,
    as_text,
    by_distinct,
    is_true,
    plain,
    raw_bytes,
)

LARGEST = 1e15
"""A float holds 15 digits. A larger value is a placeholder or an error, and swamps every sum."""
_EVIDENCE_ROWS = 5000  # A judgement: if so many values leave the decimal mark open, more will too.
_PARTS = (
    r"^(?P<before>[-+($€£¥ ]*)(?P<digits>[\d.,' ’]*\d\.?)"
    r"(?P<exponent>(?:e[-+]?\d{1,3})?)(?P<after>[-)%$€£¥ ]*)$"
)
_GRAMMAR = {
    ".": r"^(\d*|[1-9]\d{0,2}([,' ’]\d{3})+)(\.\d*)?$",
    ",": r"^(\d*|[1-9]\d{0,2}([.' ’]\d{3})+)(,\d*)?$",
}
_BARE = r"^-?\d{1,15}(\.\d+)?$"


def to_numbers(cells: pa.Array, mark: Mark = ".", percent: int = -2) -> Array:
    """Floats: NaN for missing, and UNREADABLE for what is no number. 1% is 10 ** `percent`."""
    values = _cast(cells, mark)
    if values is None:
        values = np.asarray(by_distinct(cells, lambda text: _parse(text, mark, percent)))
    # Adding zero turns -0.0 into 0.0, so that equal columns have equal hashes.
    values = values + 0.0
    values[np.abs(values) > LARGEST] = UNREADABLE
    return values


def _cast(cells: pa.Array, mark: Mark) -> Array | None:
    """The quick way, for a typed column or clean text."""
    if pa.types.is_primitive(cells.type) and not pa.types.is_temporal(cells.type):
        return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if pa.types.is_decimal(cells.type):
        return _cast(cells.cast(pa.string()), ".")
    if mark == "." and cells.type == pa.string():
        with suppress(pa.ArrowInvalid):
            cells[:100].cast(pa.float64())  # Failing on every cell of a column is slow.
            return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return None


def _parse(text: pa.Array, mark: Mark, percent: int) -> Array:
    values = np.full(len(text), np.nan)
    bare = _matches(text, _BARE) if mark == "." else np.zeros(len(text), dtype=bool)
    values[bare] = text.filter(bare).cast(pa.float64())
    values[~bare] = _parse_formatted(plain(text.filter(~bare)).fill_null(""), mark, percent)
    return values


def _parse_formatted(text: pa.Array, mark: Mark, percent: int) -> Array:
    digits, exponent, signs = _split(text)
    valid = _matches(digits, _GRAMMAR[mark])
    number = pc.replace_substring(pc.replace_substring_regex(digits, rf"[^\d{mark}]", ""), ",", ".")
    if mark == ",":
        # A sheet's true numbers come with a point, even beside text with decimal commas.
        pointed = ~valid & _matches(digits, _BARE)
        number, valid = pc.if_else(pointed, digits, number), valid | pointed
    power = pc.replace_substring_regex(exponent.fill_null(""), r"^$|e\+?(-?)", r"\10")
    power = pc.add(power.cast(pa.int64()), percent * _matches(signs, "%")).cast(pa.string())
    number = pc.if_else(valid, pc.binary_join_element_wise(number, power, "e"), None)
    values = number.cast(pa.float64()).to_numpy(zero_copy_only=False)
    values = np.where(_matches(signs, r"-|\(.*\)"), -values, values)
    accounting_zero = _matches(text, r"^[$€£] *-$|^- *[$€£]$")
    return np.select(
        [valid, accounting_zero, among(text, NO_VALUE)], [values, 0, np.nan], UNREADABLE
    )


def _split(text: pa.Array) -> tuple[pa.Array, pa.Array, pa.Array]:
    """Each number's digits, its exponent, and the signs before and after it."""
    for word, sign in (r"usd|us\$", "$"), ("eur|gbp", "€"), ("cr$", "-"), ("dr$", ""):
        text = pc.replace_substring_regex(text, word, sign)
    before, digits, exponent, after = pc.extract_regex(text, _PARTS).flatten()
    return digits, exponent, pc.binary_join_element_wise(before, after, "")


def _matches(text: pa.Array, pattern: str) -> Array:
    return is_true(pc.match_substring_regex(text, pattern))


class DecimalMarks:
    """The decimal mark of each column of one file, learned as the file is read.

    1,5 and 1,234.5 show the mark. 1,234 does not: it follows the rest of its column, else the
    file's other columns, and if nothing settles it the user is asked.
    """

    def __init__(self, file: str, separator: str, setting: Mark | None) -> None:
        self._file, self._separator, self._setting = file, separator, setting
        self.settled: dict[str, Mark] = {}

    def read(self, name: str, cells: pa.Array, percent: int = -2) -> Array:
        return to_numbers(cells, self._setting or self.settled.get(name, "."), percent)

    def learn(self, columns: dict[str, pa.Array]) -> None:
        """Settle the mark of those columns that show a point or a comma for the first time."""
        doubts = {}
        for name, cells in columns.items():
            if self._setting or name in self.settled or not _may_have_marks(cells):
                continue
            mark, doubt = _evidence(as_text(cells.unique()))
            if mark:
                self.settled[name] = mark
            elif doubt:
                doubts[name] = doubt
        elsewhere = set(self.settled.values())
        for name, (seen, like_thousands) in doubts.items():
            if len(elsewhere) == 1:
                self.settled[name] = next(iter(elsewhere))
            elif self._separator != ";" and like_thousands == (seen == ","):
                self.settled[name] = "."
            else:
                raise InputError(
                    f'{self._file}: in "{name}", a number like 1{seen}234 could be about one or '
                    'about a thousand. Under [files], set decimal = "." or decimal = ",".'
                )


def _may_have_marks(cells: pa.Array) -> bool:
    data = raw_bytes(cells) if cells.type == pa.string() else b""
    return b"." in data or b"," in data


def _evidence(text: pa.Array) -> tuple[Mark | None, tuple[str, bool] | None]:
    """The decimal mark that most cells prove. Failing that, the doubt: the mark that was seen,
    and whether the column looks as if that mark separates thousands."""
    marked = _matches(text, r"[.,]\d")
    digits, _, signs = _split(plain(text.filter(marked).unique()[:_EVIDENCE_ROWS]))
    point, comma = _matches(digits, _GRAMMAR["."]), _matches(digits, _GRAMMAR[","])
    dollars = _matches(signs, r"\$")
    votes = Counter[Mark]({".": (point & (~comma | dollars)).sum(), ",": (comma & ~point).sum()})
    if votes.total():
        return votes.most_common(1)[0][0], None
    unsure = digits.filter(point & comma)
    if not len(unsure):
        return None, None
    # No way of writing decimals gives both 950 and 1,250.
    like_thousands = _matches(unsure, "0$").any() and _matches(text, r"^\D*[1-9]\d\d\D*$").any()
    return None, ("," if _matches(unsure, ",").any() else ".", bool(like_thousands))
