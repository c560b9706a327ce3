"""Cells as text, yes or no, and places. Each distinct spelling is parsed once."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from disparity_audit_data import FOLDER
from fairness_core.data.table import Array

UNREADABLE = np.inf
"""Among numbers, a cell that holds something else. An empty cell is NaN."""

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "n.a", "#n/a", "<na>", "nan", "nat", "null", "(null)", "\\n"}
    | {"missing", "(blank)", "?", ".", "-", "--", "–", "—"}
    | {"#value!", "#div/0!", "#ref!", "#num!", "#name?"}
)
"""What people, pandas, R, SAS, databases and Excel write for no value, in lower case."""
NO_VALUE = MISSING | {"none", "unknown", "unk", "not available", "not applicable"}
"""Missing where a number or a date is due. Among categories these words mean something."""

YES = ("1", "yes", "y", "true", "t")
NO = ("0", "no", "n", "false", "f")
_TRAILING_ZEROS = r"(?:\.|(\.\d*[1-9]))0*$"
_ONE_TYPE = [{int, float}, *({kind} for kind in (int, float, Decimal, str, bool, date, datetime))]
_FEW_ZIPS, _LISTED = 10, 0.8
"""A third of the areas from 601 to 988 are also ZIP codes of Puerto Rico, so ten seldom all are."""
_SPACE = " \t\r\n\xa0\u2009\u202f\u3000\u200b\ufeff\x00\x1a"


def is_true(mask: pa.Array) -> Array:
    """A NumPy mask, false where Arrow's is null."""
    return mask.fill_null(False).to_numpy(zero_copy_only=False)


def raw_bytes(text: pa.Array) -> bytes:
    """All of a string column's text end to end, which is quick to search or hash."""
    _, offsets, data = text.buffers()
    if not len(text) or data is None:
        return b""
    start, stop = np.frombuffer(offsets, np.int32)[[text.offset, text.offset + len(text)]]
    return data[start:stop].to_pybytes()


def spell(cell: Any) -> str:
    """One typed cell as text that no choice of decimal mark can misread."""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float | Decimal):
        text = repr(float(cell)) if isinstance(cell, float) else f"{cell:f}"
        text = re.sub(_TRAILING_ZEROS, r"\1", text)
        return text + "0" if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else text
    return "" if cell is None else str(cell)


def from_values(cells: Iterable[Any]) -> pa.Array:
    """Python's values as a column: of their type if they have just one, else text."""
    values = [None if cell == "" else cell for cell in cells]
    if (kinds := set(map(type, values)) - {type(None)}) & {bytes, memoryview}:
        return from_values(_decoded(values))
    if kinds in _ONE_TYPE:
        with suppress(pa.ArrowException, OverflowError, TypeError):
            return pa.array(values)
    return pa.array([spell(value) or None for value in values], pa.string())


def _decoded(values: list[Any]) -> list[Any]:
    """Bytes without loss: as text if all are, as yes and no if they are bits, else in hex."""
    raw = {bytes(value) for value in values if isinstance(value, bytes | memoryview)}
    words: dict[bytes, Any] = {each: each.decode(errors="surrogateescape") for each in raw}
    if raw <= {b"\0", b"\1"}:
        words = {b"\0": False, b"\1": True}
    elif not all(word.isprintable() for word in words.values()):
        words = {each: "0x" + each.hex() for each in raw}
    return [words[bytes(v)] if isinstance(v, bytes | memoryview) else v for v in values]


def ordinary(cells: pa.Array) -> pa.Array:
    """A column as numbers, times or plain text, which are the types that the parsers know."""
    kind, types = cells.type, pa.types
    if types.is_dictionary(kind):
        return ordinary(cells.dictionary_decode())
    if types.is_float16(kind):
        return cells.cast(pa.float32())
    if types.is_null(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        return cells.cast(pa.string())
    if types.is_primitive(kind) or types.is_decimal(kind) or types.is_string(kind):
        return cells
    # Bytes, lists and pandas' periods, by way of what Python would print.
    return pc.if_else(cells.is_valid(), from_values(cells.to_pandas()), None)


def as_written(cells: pa.Array) -> pa.Array:
    """A column of any type as text. Whole numbers have no point and no exponent."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_decimal(cells.type):
        text = pc.replace_substring_regex(cells.cast(pa.string()), r"^0E-\d+$", "0")
        return pc.replace_substring_regex(text, _TRAILING_ZEROS, r"\1")
    if not pa.types.is_floating(cells.type):
        return cells.cast(pa.string())
    values = cells.to_numpy(zero_copy_only=False)
    whole = (np.abs(values) < 2.0**63) & (values == np.floor(values))
    integers = pa.array(np.where(whole, values, 0).astype(np.int64), mask=~whole)
    others = pa.array(values, mask=whole | np.isnan(values))
    return pc.coalesce(integers.cast(pa.string()), others.cast(pa.string()))


def as_text(cells: pa.Array) -> pa.Array:
    """Text without the spaces around it, and null where nothing is left."""
    text = pc.utf8_trim(as_written(cells), _SPACE)
    empty = pc.equal(pc.binary_length(text), 0)
    return pc.if_else(empty, None, text) if pc.any(empty).as_py() else text


def by_distinct(cells: pa.Array, parse: Callable[[pa.Array], Any]) -> pa.Array:
    """Parse each distinct spelling in a column once, and give every row its result."""
    encoded = cells if pa.types.is_dictionary(cells.type) else cells.dictionary_encode()
    return pa.array(parse(as_text(encoded.dictionary))).take(encoded.indices)


def by_word(cells: pa.Array, parse: Callable[[str], Any], kind: pa.DataType) -> pa.Array:
    """Like `by_distinct`, for a Python function of one word. Only for columns of few words."""
    return by_distinct(
        cells, lambda words: pa.array([word and parse(word) for word in words.to_pylist()], kind)
    )


def plain(text: pa.Array) -> pa.Array:
    """Lower case, with ordinary digits and spaces, and without Excel's ="..." or ' wrapping."""
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = pc.replace_substring_regex(pc.utf8_normalize(text, "NFKC"), "[−–‐]", "-")
    return pc.utf8_trim(pc.utf8_lower(text), "='\" ")


def among(text: pa.Array, words: Any) -> Array:
    """Which cells are one of `words`."""
    return is_true(pc.is_in(text, pa.array(list(words), pa.string())))


def to_flags(cells: pa.Array) -> Array:
    """1 for yes, 0 for no, NaN for missing, and otherwise UNREADABLE."""

    def parse(text: pa.Array) -> Array:
        words = plain(text).fill_null("")
        words = pc.replace_substring_regex(words, r"^([01])[.,]0+$|^(0)e-\d+$", r"\1\2")
        found = [among(words, YES), among(words, NO), among(words, NO_VALUE)]
        return np.select(found, [1.0, 0.0, np.nan], UNREADABLE)

    return by_distinct(cells, parse).to_numpy(zero_copy_only=False)


def to_zips(cells: pa.Array) -> pa.Array:
    """Five digits, from codes that lost leading zeros, became floats or carry four more digits.

    A three-digit area becomes its code that ends in 00, which the census gives to no one place.
    """
    text = as_written(cells)
    lengths = pc.binary_length(text).fill_null(5).to_numpy()
    if pc.all(pc.ascii_is_decimal(text)).as_py() and ((lengths >= 4) & (lengths <= 5)).all():
        return _padded(text, 5)
    digits = by_distinct(text, _digits)
    area = r"^(\d{2,3})(?:[x*]{2})?$" if _are_areas(digits) else r"^(\d{3})[x*]{2}$"
    pattern = r"^(?P<code>\d{3,5}?)(?:(?:[- +]+\d{0,4})|\d{4})?$"
    return by_distinct(
        digits, lambda words: _code(pc.replace_substring_regex(words, area, r"\100"), pattern, 5)
    )


def _are_areas(digits: pa.Array) -> bool:
    """Whether codes of three digits are areas, and not Puerto Rico's ZIP codes less their zeros."""
    lengths = pc.binary_length(digits).fill_null(0).to_numpy()
    short = pc.ascii_lpad(digits.filter(lengths == 3), 5, "0")
    island = (
        len(short.unique()) > _FEW_ZIPS
        and is_true(pc.is_in(short, _census("zcta"))).mean() > _LISTED
    )
    return len(short) > (lengths > 3).sum() and not island


def to_tracts(cells: pa.Array) -> pa.Array:
    """Eleven digits, also from the codes of block groups and blocks, and the Bureau's GEO_ID."""

    def parse(text: pa.Array) -> pa.Array:
        digits = pc.replace_substring_regex(_digits(text), r"^\d+us|[-. ]", "")
        # Thirteen digits are no code, and ten or fourteen have lost a zero.
        lost = pc.replace_substring_regex(digits, r"^(\d{10}|\d{14})$", r"0\1")
        code = _code(lost, r"^(?P<code>\d{11})(?:\d|\d{4})?$", 11)
        # Eleven digits may be a block group that lost its zero. No tract is also such a block
        # group, and no state's code starts with 9, as Connecticut's does without its zero.
        shifted = _code(pc.utf8_lpad(lost, 12, "0"), r"^(?P<code>0\d{10})\d$", 11)
        is_group = pc.or_(pc.is_in(shifted, _census("tract")), pc.starts_with(shifted, "09"))
        return pc.if_else(is_true(is_group), shifted, code)

    return by_distinct(cells, parse)


@cache
def _census(kind: str) -> pa.Array:
    """The codes of the census's places: "zcta" or "tract"."""
    codes = csv.ConvertOptions(column_types=dict.fromkeys(["zcta5", "tract"], pa.string()))
    table = csv.read_csv(FOLDER / f"census_2020_{kind}_adults.csv.gz", convert_options=codes)
    return table[0].combine_chunks()


def _digits(text: pa.Array) -> pa.Array:
    """A code without what a spreadsheet adds to a number: 2,134.00 is 2134."""
    whole = pc.replace_substring_regex(plain(text), r"^(\d{3,5}|\d{7,}|\d+,\d{3})[.,]0+$", r"\1")
    return pc.replace_substring_regex(whole, r"^(\d\d?)[., ](\d{3})$|,", r"\1\2")


def _code(digits: pa.Array, pattern: str, width: int) -> pa.Array:
    return _padded(pc.struct_field(pc.extract_regex(digits, pattern), "code"), width)


def _padded(digits: pa.Array, width: int) -> pa.Array:
    """Codes with their leading zeros. All zeros and all nines stand for no place."""
    code = pc.ascii_lpad(digits, width, "0")
    return pc.if_else(among(code, ["0" * width, "9" * width]), None, code)
