"""Dates, however they are spelled, to periods such as 2026-01, 2026-Q1 and 2026."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairness_core.errors import InputError
from fairness_core.sources.file_records import Order
from fairness_core.sources.values.cells import as_text, by_distinct, by_word, plain
from fairness_core.spec.records import DATE_COUNTS

Span = Literal["month", "quarter", "year"]

ORDERS: tuple[Order, ...] = ("mdy", "dmy")
_ENOUGH_DAYS = 10  # A judgement: so many telling dates settle the order despite one slip.
# 1900-01-01 and 9999-12-31 are what databases write for "no date".
_YEARS = range(1950, 2100)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_TIME = r"(\d)(?:(?:[t:_, ]+|\s+at\s+)\d\d?:\d\d|t\d{4,6}).*$"
_NOISE = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\bof\b")
_FORMATS = [form for form in DATE_COUNTS if form not in ("excel_1904", "stata_ms")]  # Both rare.
_FORMATS += ["%Y", "%Y%m", "%Y%m%d", "%Y%m%d%H%M%S", "%Y%j", "%y%j", "%y%m%d"]
_FORMATS += ["%m%d%y", "%m%d%Y", "%d%m%y", "%d%m%Y"]
_NUMBER = r"^(\d{4,19})(?:[.,]\d+)?$"
_ZONED = r"\d:\d\d.*(?:z|utc|[-+]\d\d(?::?\d\d)?)$"
_FIRST_YEAR, _YEARS_AHEAD = 1990, 2
"""A judgement of when a decision under audit may be dated, unless the number spells its year."""
_FITS, _SAMPLE = 0.8, 2000
"""A judgement: a reading fits so many of a sample's numbers. The rest may be codes for no date."""


def to_periods(cells: pa.Array, span: Span, order: Order) -> pa.Array:
    """Each date's period, or null. The day is as written; `as_dates` reads numbers and zones."""

    def parse(text: pa.Array) -> pa.Array:
        return by_word(_days(text), lambda day: _period(day, span, order), pa.string())

    return by_distinct(_coarse(cells), parse)


def is_ambiguous(cells: pa.Array, span: Span) -> bool:
    """Whether any period depends on which comes first, the day or the month."""
    return any(_period(day, span, "mdy") != _period(day, span, "dmy") for day in _distinct(cells))


def shown_order(batches: Iterable[pa.Array], where: str) -> Order | None:
    """The order that days above 12 reveal in a column, if there are any."""
    votes = Counter[Order]()
    for cells in batches:
        for day in _distinct(cells):
            fits = [order for order in ORDERS if _period(day, "month", order)]
            votes.update(fits if len(fits) == 1 else [])
        if votes.total() >= _ENOUGH_DAYS:
            break
    if not votes:
        return None
    order, count = votes.most_common(1)[0]
    # One slip of the hand is set aside; more suggest that some ambiguous dates are swapped too.
    if votes.total() - count > min(1, count // 10):
        raise order_needed(f"{where} has dates with the month first and dates with the day first")
    return order


def order_needed(cause: str) -> InputError:
    return InputError(f'{cause}. Under [files], set date_order = "mdy" or date_order = "dmy".')


def _coarse(cells: pa.Array) -> pa.Array:
    """Typed or ISO dates as the first of their month, which leaves few spellings to parse."""
    if cells.type == pa.string():
        with suppress(pa.ArrowInvalid):
            cells[:100].cast(pa.date32())  # Failing on every cell of a column is slow.
            cells = cells.cast(pa.date32())
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return pc.floor_temporal(cells.cast(pa.date32(), safe=False), unit="month")
    return cells


def _days(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(plain(text), _TIME, r"\1")


def _distinct(cells: pa.Array) -> list[str]:
    return _days(as_text(_coarse(cells).unique())).unique().drop_null().to_pylist()


@lru_cache(maxsize=100_000)
def _period(text: str, span: Span, order: Order) -> str | None:
    try:
        day, precision = _parse(text, order)
    except (ValueError, OverflowError):
        return None
    labels = {
        "month": f"{day:%Y-%m}",
        "quarter": f"{day.year}-Q{(day.month + 2) // 3}",
        "year": str(day.year),
    }
    too_coarse = list(labels).index(precision) > list(labels).index(span)
    return None if too_coarse or day.year not in _YEARS else labels[span]


def _parse(text: str, order: Order) -> tuple[date, Span]:
    """A day of the span that `text` names, and the shortest period that it can be put in."""
    if re.fullmatch(r"\d{4}", text):
        return date(int(text), 1, 1), "year"
    tokens = re.findall(r"[a-z]+|\d+", _NOISE.sub(" ", text))
    if "q" in tokens[:-1] and len(tokens) == 3:
        quarter = tokens.pop(tokens.index("q") + 1)
        tokens.remove("q")
        return date(_year(tokens[0]), 3 * int(quarter), 1), "quarter"
    numbers = [token for token in tokens if token.isdigit()]
    match [token for token in tokens if not token.isdigit()], numbers:
        case [name], [year]:
            return date(_year(year), _MONTHS.index(name[:3]) + 1, 1), "month"
        case [name], [first, last]:
            year, day = (first, last) if len(first) == 4 else (last, first)
            return date(_year(year), _MONTHS.index(name[:3]) + 1, int(day)), "month"
        case [], [first, last] if 4 in (len(first), len(last)):
            year, month = (first, last) if len(first) == 4 else (last, first)
            return date(int(year), int(month), 1), "month"
        case [], [year, month, day] if len(year) == 4:
            return date(int(year), int(month), int(day)), "month"
        case [], [first, second, year]:
            month, day = (first, second) if order == "mdy" else (second, first)
            return date(_year(year), int(month), int(day)), "month"
    raise ValueError(text)


def _year(digits: str) -> int:
    if len(digits) not in (2, 4):
        raise ValueError(digits)
    return int(digits) if len(digits) == 4 else _YEARS.start + (int(digits) - _YEARS.start) % 100


def numeric_formats(cells: pa.Array) -> tuple[float, list[str]]:
    """The share of a column's dates that are bare numbers, and the formats that could be theirs."""
    filled = cells.drop_null()
    sample = plain(as_text(filled[:: len(filled) // _SAMPLE + 1])).drop_null()
    if pc.all(pc.match_substring_regex(sample, "[-/a-z]"), min_count=0).as_py():
        return 0.0, []
    text = sample.to_pandas()
    numbers = text[text.str.match(_NUMBER) & ~text.str.match(r"(0+|9+|1900010?1?|99991231)$")]

    def fits(form: str) -> bool:
        span = (1950, 2099) if "%Y" in form else (_FIRST_YEAR, date.today().year + _YEARS_AHEAD)
        return _read(numbers, form, "UTC").dt.year.between(*span).mean() >= _FITS

    found = list(filter(fits, _FORMATS if len(numbers) else []))
    return len(numbers) / max(len(text), 1), ["%Y"] if "%Y" in found else found


def as_dates(cells: pa.Array, form: str | None, zone: str | None) -> pa.Array:
    """The column with months such as 2026-01 in place of what is in the format `form`.

    Instants move to `zone`. Without one, typed instants are in UTC, and text is as written.
    """
    if pa.types.is_timestamp(cells.type) and cells.type.tz:
        return cells.cast(pa.timestamp(cells.type.unit, zone or "UTC"))
    if pa.types.is_temporal(cells.type) or not (form or zone):
        return cells

    def parse(words: pa.Array) -> pa.Array:
        text = plain(words).fill_null("").to_pandas()
        zoned = text.where(text.str.contains(_ZONED) & bool(zone)).str.replace(" utc", "z")
        times = pd.to_datetime(zoned.str.upper(), format="ISO8601", errors="coerce", utc=True)
        times = times.dt.tz_convert(zone or "UTC").dt.tz_localize(None).dt.as_unit("s")
        times = times.fillna(_read(text, form, zone or "UTC")) if form else times
        yearly = re.findall("%(.)", form or "") in (["Y"], ["y"])
        labels = np.datetime_as_string(times.to_numpy(), "Y" if yearly else "M")
        return pa.array(np.where(times.isna(), text, labels), pa.string())

    return by_distinct(cells, parse)


def _read(text: pd.Series, form: str, zone: str) -> pd.Series:
    digits = text.str.extract(_NUMBER)[0]
    if form in DATE_COUNTS:
        unit, origin = DATE_COUNTS[form]
        counts = text.where(digits.notna()).str.replace(",", ".").astype(float)
        seconds = ((counts - origin) * unit).round(3) // 1
        times = pd.to_datetime(seconds.where(seconds.abs() < 7e9), unit="s")
        if form.startswith("unix") and form != "unix_days":
            times = times.dt.tz_localize("UTC").dt.tz_convert(zone).dt.tz_localize(None)
        return times.dt.as_unit("s")
    # A number may have lost a leading zero, and strptime would take a shorter one as it came.
    width = len(f"{date(2026, 1, 1):{form}}")
    padded = digits.str.zfill(width).where(digits.str.len() >= width - 1)
    times = pd.to_datetime(padded.where(digits.notna(), text), format=form, errors="coerce")
    return times.dt.tz_localize(None).dt.as_unit("s")
