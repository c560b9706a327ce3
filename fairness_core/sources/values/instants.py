"""Dates that need more than their own cell to be read: numbers, and instants in a time zone."""

import re
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa

from fairness_core.sources.values.cells import as_text, by_distinct, plain
from fairness_core.spec.records import DATE_COUNTS

_FORMATS = [*DATE_COUNTS, "%Y", "%Y%m", "%Y%m%d", "%Y%m%d%H%M%S", "%Y%j", "%y%j", "%y%m%d"]
_FORMATS += ["%m%d%y", "%m%d%Y", "%d%m%y", "%d%m%Y"]
_NUMBER = r"^(\d{4,15})(?:[.,]\d+)?$"
_ZONED = r"\d:\d\d.*(?:z|utc|[-+]\d\d(?::?\d\d)?)$"
_FIRST_YEAR, _YEARS_AHEAD = 1990, 2
"""A judgement of when a decision under audit may be dated, unless the number spells its year."""
_FITS, _SAMPLE = 0.8, 2000
"""A judgement: a reading fits so many of a sample's numbers. The rest may be codes for no date."""


def readings(cells: pa.Array) -> tuple[float, list[str]]:
    """The share of a column's dates that are bare numbers, and the formats that could be theirs."""
    filled = cells.drop_null()
    text = plain(as_text(filled[:: len(filled) // _SAMPLE + 1])).drop_null().to_pandas()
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
        seconds = digits.astype(float) * (pd.Timedelta(1, unit) / pd.Timedelta(1, "s"))
        times = pd.Timestamp(origin) + pd.to_timedelta(seconds.where(seconds < 7e9) // 1, "s")
        if form in ("unix", "unix_ms"):
            times = times.dt.tz_localize("UTC").dt.tz_convert(zone).dt.tz_localize(None)
        return times.dt.as_unit("s")
    # A number may have lost a leading zero, and strptime would take a shorter one as it came.
    width = len(f"{date(2026, 1, 1):{form}}")
    padded = digits.str.zfill(width).where(digits.str.len() >= width - 1)
    times = pd.to_datetime(padded.where(digits.notna(), text), format=form, errors="coerce")
    return times.dt.tz_localize(None).dt.as_unit("s")
