"""Files that were once read wrongly without a word, or refused for the wrong reason."""

from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fairness_core.errors import InputError
from fairness_core.sources import from_frame
from fairness_core.sources.formats.opening import open_file
from fairness_core.sources.roster import Roster
from fairness_core.sources.values.cells import as_text, from_values, to_tracts


@pytest.mark.parametrize("name", ["Muñoz", "O’Brien", "𠮷田"])
@pytest.mark.parametrize("before", range(5))
def test_an_accent_may_lie_across_a_boundary(tmp_path, name, before):
    start = (1 << 16) - before - next(i for i, letter in enumerate(name) if not letter.isascii())
    text = ("last\n" + "Smith\n" * 11_000)[: start - 1] + f"\n{name}\n" + "Smith\n" * 12_000
    (tmp_path / "a.csv").write_bytes(text.encode())
    (batch,) = open_file(tmp_path / "a.csv", "a.csv").batches()
    assert [word for word in batch.cells[0].to_pylist() if not word.isascii()] == [name]


def as_decimals(values):
    return pa.array([Decimal(str(value)) for value in values], pa.decimal128(38, 9))


@pytest.mark.parametrize(
    "outcome", [{}, {"column": "ok", "kind": "binary"}, {"column": "ok", "positive": "1"}]
)
def test_a_warehouses_decimals_serve_in_every_role(read, book, outcome):
    book = book.drop(columns="last_name").assign(
        quoted_on=book["quoted_on"].dt.strftime("%Y%m%d"),
        territory=[0, 10, 7.5] * 40,
        ok=[1, 0, 0, 0] * 30,
        tract="06037101110",
        race=[1, 2] * 60,
        age=range(120),
    )
    columns = {"surname": None, "tract": "tract", "reported_group": "race", "age": "age"}
    more = {
        "columns": columns | {"categorical": ["territory"]},
        "outcome": outcome,
        "segments": ["territory"],
        "group_names": {"1": "white", "2": "black"},
    }
    table = pa.table({name: as_decimals(book[name]) for name in book})
    result = read({"a.parquet": lambda path: pq.write_table(table, path)}, **more)
    assert result.hashes == read(book, **more).hashes
    assert set(result.rows["zip"]) == {"02134", "00601", "60629"}
    mean = 0.25 if outcome else book["premium"].mean()
    assert result.rows["outcome"].mean() == pytest.approx(mean)


def test_decimals_in_a_frame_or_written_out_as_text(read, book, settings):
    numbers = ["zip", "had_claim", "premium", "miles"]
    decimals = book.assign(**{name: as_decimals(book[name]).to_pylist() for name in numbers})
    assert read(decimals).hashes == read(book).hashes
    pd.testing.assert_frame_equal(*(from_frame(each, settings())[0] for each in (decimals, book)))


def test_a_decimal_keeps_every_digit_and_no_padding():
    exact = ["12345678901234567890123", "100", "0", "-0.25"]
    assert as_text(as_decimals(exact)).to_pylist() == exact
    assert from_values([Decimal("1.000"), Decimal("0E-9"), "n/a"]).to_pylist() == ["1", "0", "n/a"]


def test_a_block_group_without_its_zero_finds_its_tract():
    table = {
        "60371011101": "06037101110",
        "10010201001": "01001020100",  # Alabama, though Delaware's codes start with 10.
        "10001040100": "10001040100",  # Delaware.
        "91105014001": "09110501400",
        "36061999999": "36061999999",  # Unknown either way, so left for the proxy to count.
    }
    assert to_tracts(pa.array(list(table))).to_pylist() == list(table.values())
    assert to_tracts(pa.array(list(map(int, table)))).to_pylist() == list(table.values())


def sheet(book, change, **options):
    def write(path):
        with pd.ExcelWriter(path, engine="xlsxwriter") as writer:
            book.to_excel(writer, sheet_name="Quotes", index=False, **options)
            change(writer.sheets["Quotes"])

    return {"a.xlsx": write}


@pytest.mark.parametrize("cell", ["XFD1048576", "XFD9000", "Z5000", "AZ3"])
def test_a_far_cell_is_no_part_of_the_table(read, book, cell):
    result = read(sheet(book, lambda page: page.write(cell, "x")))
    assert result.hashes == read(book).hashes
    assert result.summary.read == 120


def test_a_far_cell_adds_no_people_to_a_list_of_names(tmp_path, book):
    (write,) = sheet(book[["last_name"]], lambda page: page.write("XFD9000", "x")).values()
    write(tmp_path / "a.xlsx")
    assert len(Roster([tmp_path / "a.xlsx"], {"surname": "last_name"}).people()) == 120


def test_formulas_saved_as_zero_are_refused(read, book):
    def some_formulas(page):
        for row in range(4, 100, 3):
            page.write_formula(f"J{row}", f"=G{row}/10")

    with pytest.raises(InputError, match=r'row 4: "premium".*never calculated.*Open.*save'):
        read(sheet(book, some_formulas, startcol=2))


def test_formulas_saved_without_results_are_refused(read, book):
    def write(path):
        book.to_excel(path, index=False)
        saved = openpyxl.load_workbook(path)
        saved.active["E9"] = "=H9*10"
        saved.save(path)

    with pytest.raises(InputError, match=r'row 9: "miles".*never calculated'):
        read({"a.xlsx": write})


def test_formulas_with_results_or_outside_the_audit_do_no_harm(read, book):
    def formulas(page):
        for row, claim in enumerate(book["had_claim"], 2):
            page.write_formula(f"G{row}", f"={claim}", value=claim)
            page.write_formula(f"I{row}", f"=H{row}*2")
        page.write_formula("H122", "=SUM(H2:H121)")

    assert read(sheet(book.assign(twice=0), formulas)).hashes == read(book).hashes
