"""Dates that are numbers, and instants near the turn of a month."""

from datetime import date

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fairness_core.errors import InputError


def since(origin, unit):
    return lambda days: (days - pd.Timestamp(origin)) // pd.Timedelta(1, unit)


def spelled(form):
    return lambda days: days.dt.strftime(form).astype(int)


COUNTS = {
    "excel": since("1899-12-30", "D"),
    "sas": since("1960-01-01", "D"),
    "sas_datetime": since("1960-01-01", "s"),
    "unix_days": since("1970-01-01", "D"),
    "unix": since("1970-01-01", "s"),
    "unix_ms": since("1970-01-01", "ms"),
    "unix_ns": since("1970-01-01", "ns"),
    "spss": lambda days: days.map(lambda day: (day.date() - date(1582, 10, 14)).total_seconds()),
    "julian_day": lambda days: pd.DatetimeIndex(days).to_julian_date(),
}
PATTERNS = ["%Y%m%d", "%Y%m", "%Y%j", "%y%j", "%y%m%d", "%m%d%y", "%m%d%Y", "%d%m%Y", "1%y%j"]
NUMBERS = COUNTS | {form: spelled(form) for form in PATTERNS}
NEED_NO_SETTING = ["excel", "unix_ms", "julian_day", "spss", "%Y%m%d", "%Y%m", "%Y%j"]


@pytest.mark.parametrize("form", NUMBERS)
@pytest.mark.parametrize("year", [2016, 2024])
def test_a_number_gives_the_right_month_or_asks_for_its_format(read, book, form, year):
    book["quoted_on"] -= pd.DateOffset(years=2026 - year)
    numbers, right = book.assign(quoted_on=NUMBERS[form](book["quoted_on"])), read(book).hashes
    try:
        assert read(numbers).hashes == right
    except InputError as refusal:
        assert "files.date_format" in str(refusal) and form not in NEED_NO_SETTING
    assert read(numbers, files={"date_format": form}).hashes == right


def test_a_refusal_names_the_readings(read, book):
    with pytest.raises(InputError, match=r'"quoted_on" are numbers .* "sas", "%y%j"'):
        read(book.assign(quoted_on=[24_010, 24_040] * 60))
    with pytest.raises(InputError, match="numbers that fit no format"):
        read(book.assign(quoted_on=7_777_777))


def test_a_pattern_also_reads_text_and_a_code_for_no_date_is_set_aside(read, book):
    odd = book.assign(quoted_on=book["quoted_on"].dt.strftime("%y-%m-%d"))
    assert read(odd, files={"date_format": "%y-%m-%d"}).hashes == read(book).hashes
    coded = book.assign(quoted_on=[0, 99999999, *spelled("%Y%m%d")(book["quoted_on"])[2:]])
    assert read(coded).summary.audited == 118


@pytest.mark.parametrize(("key", "value"), [("date_format", "julian"), ("timezone", "Chicago")])
def test_an_unknown_format_or_zone_is_refused(settings, key, value):
    with pytest.raises(InputError, match=f"files.{key}"):
        settings(files={key: value})


def test_an_instant_has_one_period_however_it_is_stored(read, book):
    late = pd.Timestamp("2026-01-31 20:00", tz="America/Los_Angeles")
    local, utc = (book.assign(quoted_on=each) for each in (late, late.tz_convert("UTC")))

    def as_spark_writes(path):
        table = pa.Table.from_pandas(utc)
        pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=False)

    typed = [{"a.parquet": write} for write in (local.to_parquet, utc.to_parquet, as_spark_writes)]
    for files in typed:
        assert list((result := read(files)).hashes) == ["2026-02"]
        assert "files.timezone: 120 rows" in result.notices
    texts = [local, utc, book.assign(quoted_on="2026-02-01T04:00:00Z")]
    for files in [*typed, *texts, book.assign(quoted_on=int(late.timestamp() * 1000))]:
        assert list(read(files, files={"timezone": "America/Los_Angeles"}).hashes) == ["2026-01"]
    assert list(read(local).hashes) == ["2026-01"]  # Text says which day its writer meant.
