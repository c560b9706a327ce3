from datetime import date

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairness_core.group_words import usual_group
from fairness_core.sources.values.cells import UNREADABLE, to_flags, to_tracts, to_zips
from fairness_core.sources.values.dates import to_periods
from fairness_core.sources.values.numbers import to_numbers
from fairness_core.sources.values.words import recoded


def parsed(parse, table, *arguments):
    return dict(
        zip(table, np.array(parse(pa.array(list(table)), *arguments)).tolist(), strict=True)
    )


def test_numbers_with_a_decimal_point():
    table = {
        "$1,234.50": 1234.5, " 12 ": 12, "(45.10)": -45.1, "-$3": -3, "$-3": -3, "7-": -7,
        "−2.5": -2.5, "1\u202f234": 1234, "1'234.5": 1234.5, "12.5%": 0.125, "1.5e1%": 0.15,
        "1E+3": 1000,
        ".5": 0.5, "5.": 5, "USD 9": 9, "$ -": 0, "１２": 12, '="42"': 42, "+1": 1,
    }  # fmt: skip
    assert parsed(to_numbers, table) == table


def test_numbers_with_a_decimal_comma():
    table = {"1.234,5 €": 1234.5, "1.234": 1234, "0,125": 0.125, "1 234,5": 1234.5, "12.5": 12.5}
    assert parsed(to_numbers, table, ",") == table


def test_what_is_no_number_is_never_read_as_one():
    words = [
        "1,5",
        "12,34.5",
        "1.2.3",
        "5+",
        "<5",
        "25-34",
        "12k",
        "inf",
        "1e99",
        "1 2",
        "$",
        "0x1F",
    ]
    assert (to_numbers(pa.array(words)) == UNREADABLE).all()
    assert np.isnan(to_numbers(pa.array(["", " ", "N/A", "NaN", "?", "#N/A", "-", None]))).all()


@given(st.integers(-(10**11), 10**11), st.sampled_from(["", ",", " "]), st.sampled_from(".,"))
def test_any_amount_comes_back(cents, thousands, mark):
    text = f"{cents / 100:,.2f}".replace(",", thousands)
    text = text.translate(str.maketrans(".,", ",.")) if mark == "," else text
    assert to_numbers(pa.array([text]), mark)[0] == cents / 100


@given(st.lists(st.text("0123456789.,-+$()%e' ٣x", max_size=9) | st.text(max_size=5), min_size=1))
def test_no_text_breaks_a_parser(words):
    cells = pa.array(words)
    results = [
        to_numbers(cells),
        to_numbers(cells, ","),
        to_flags(cells),
        to_zips(cells),
        to_tracts(cells),
        to_periods(cells, "month", "mdy"),
    ]
    assert {len(result) for result in results} == {len(words)}


def test_yes_and_no():
    table = {"Y": 1, " yes": 1, "TRUE": 1, "1.0": 1, "n": 0, "False": 0, "0,00": 0, "2": UNREADABLE}
    assert parsed(to_flags, table) == table


def test_zip_codes():
    same = ["02134", "2134", "2134.0", "02134-1234", "021341234", "21341234", "2134-1234", "2,134"]
    same += ["02134 1234", "'02134", '="02134"', "02134-", "21341234.0"]
    table = dict.fromkeys(same, "02134") | {"601": "00601", "6011234": "00601"}
    table |= dict.fromkeys(["K1A 0B1", "12", "123456", "00000", "99999", "2134.5", ""])
    assert parsed(to_zips, table) == table
    assert to_zips(pa.array([2134.0, None, float("nan")])).to_pylist() == ["02134", None, None]


def test_three_digits_are_an_area_unless_they_fit_puerto_rico():
    assert to_zips(pa.array([600, 601, 606, None])).to_pylist() == ["60000", "60100", "60600", None]
    assert to_zips(pa.array(["021", "606XX", "100"])).to_pylist() == ["02100", "60600", "10000"]
    island = [601, 602, 603, 606, 610, 612, 616, 617, 622, 623, 725, 926, 936]
    assert to_zips(pa.array(island)).to_pylist() == [f"00{code}" for code in island]


def test_tracts():
    same = ["06037101110", "6037101110", "6037101110.0", "1400000US06037101110", "060371011101"]
    same += ["060371011101004", "06-037-1011.10"]
    table = dict.fromkeys(same, "06037101110") | dict.fromkeys(["101110", "6.0371E+09"])
    assert parsed(to_tracts, table) == table
    assert to_tracts(pa.array([36061000100.0])).to_pylist() == ["36061000100"]


@given(st.dates(date(1975, 1, 1), date(2049, 12, 31)))
def test_any_date_in_any_usual_form(day):
    forms = ["%Y-%m-%d", "%Y/%m/%d", "%Y-%m", "%m/%Y", "%m/%d/%Y", "%m-%d-%y"]
    forms += ["%b %d, %Y", "%d %B %Y", "%d-%b-%y", "%d%b%Y", "%b-%y", "%A, %B %d, %Y", "%B %Y"]
    forms += [
        "%Y-%m-%dT23:59:59-08:00",
        "%m/%d/%Y 1:05 PM",
        "%d%b%Y:00:00:00",
        "%Y-%m-%d 00:00:00.0",
    ]
    words = [day.strftime(form) for form in forms]
    assert set(to_periods(pa.array(words), "month", "mdy").to_pylist()) == {f"{day:%Y-%m}"}
    assert to_periods(pa.array([f"{day:%d.%m.%Y}"]), "month", "dmy")[0].as_py() == f"{day:%Y-%m}"


def test_a_date_must_be_as_fine_as_the_period():
    words = pa.array(
        ["2026-05-02", "Q2 2026", "2026-Q2", "2026", "2026-02-30", "9999-12-31", "soon"]
    )
    periods = {
        span: to_periods(words, span, "mdy").drop_null().to_pylist()
        for span in ("month", "quarter", "year")
    }
    assert periods == {"month": ["2026-05"], "quarter": ["2026-Q2"] * 3, "year": ["2026"] * 4}


@pytest.mark.parametrize(
    ("word", "group"),
    [
        ("Black or African American", "black"),
        ("White, not Hispanic or Latino", "white"),
        ("NH White", "white"),
        ("Asian-Pac-Islander", "api"),
        ("Two or More Races", "multiracial"),
        ("Not Hispanic or Latino", None),
        ("White Hispanic", None),
        ("Indian", None),
        ("Other", None),
    ],
)
def test_only_plain_words_map_to_a_group(word, group):
    assert usual_group(word) == group


def test_a_typed_fraction_keeps_its_point_through_a_recode():
    meant = recoded(pa.array([1.234, 9.0, None]), {"9": "0"})
    assert list(to_numbers(meant, ",")[:2]) == [1.234, 0] and meant.null_count == 1
