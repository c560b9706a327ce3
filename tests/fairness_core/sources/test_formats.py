import gzip
from decimal import Decimal

import pandas as pd
import pytest

from fairness_core.errors import InputError
from fairness_core.sources import find_files, from_frame
from fairness_core.sources.formats import delimited


def csv(book, **options):
    return book.to_csv(index=False, lineterminator="\n", **options)


def dressed(book, column, form):
    return book.assign(**{column: book[column].map(form)})


def european(amount):
    return f"{amount:,.2f}".translate(str.maketrans(".,", ",."))


def workbook(book, sheets=("Quotes",)):
    def write(path):
        with pd.ExcelWriter(path) as writer:
            pd.DataFrame({"About": ["Internal"]}).to_excel(writer, sheet_name="Notes")
            for sheet in sheets:
                book.to_excel(writer, sheet_name=sheet, index=False, startrow=3, startcol=1)
                writer.sheets[sheet].write(0, 0, "Quotes, first quarter")

    return write


SAVED = {
    "tabs.tsv": lambda b: csv(b, sep="\t"),
    "pipes.txt": lambda b: csv(b, sep="|"),
    "european.csv": lambda b: csv(
        dressed(dressed(b, "premium", european), "miles", lambda m: f"{m:,}".replace(",", ".")),
        sep=";",
        date_format="%d.%m.%Y",
    ),
    "zipped.CSV.GZ": lambda b: gzip.compress(csv(b).encode()),
    "bom.csv": lambda b: csv(b).encode("utf-8-sig"),
    "windows.csv": lambda b: csv(b).replace("\n", "\r\n").encode("cp1252"),
    "unicode.txt": lambda b: csv(b, sep="\t").encode("utf-16"),
    "old_mac.csv": lambda b: csv(b).replace("\n", "\r").encode("mac-roman"),
    "titled.csv": lambda b: "sep=,\nQuotes, by day; final\n\nzip,all\n" + csv(b),
    "gaps.csv": lambda b: csv(b).replace("\n", "\n\n,,,,,,,\n  \n", 9).rstrip(),
    "trailing.csv": lambda b: csv(b).replace("\n", ",\n").replace(",\n", "\n", 1),
    "spaced.csv": lambda b: csv(b, quoting=1).replace('","', '", "'),
    "headers.csv": lambda b: b.rename(columns=lambda name: f" {name.replace('_', ' ').title()} "),
    "shuffled.csv": lambda b: b[b.columns[::-1]].assign(note='two\nlines, one 5" wide'),
    "dollars.csv": lambda b: dressed(
        dressed(b, "premium", "${:,.2f}".format), "miles", "{:,}".format
    ),
    "words.csv": lambda b: dressed(b, "had_claim", {0: "No", 1: "Y"}),
    "floats.csv": lambda b: b.astype({"zip": float, "had_claim": float, "policy_id": float}),
    "us_dates.csv": lambda b: csv(b, date_format="%m/%d/%y %H:%M"),
    "typed.parquet": lambda b: (
        b.astype({"zip": int, "territory": "category", "had_claim": bool}).to_parquet
    ),
    "odd_types.parquet": lambda b: (
        b.assign(
            quoted_on=b["quoted_on"].dt.to_period("M"),
            last_name=b["last_name"].map(str.encode),
            premium=b["premium"].map(lambda x: Decimal(f"{x:.3f}")),
        )
        .astype({"had_claim": "float16"})
        .to_parquet
    ),
    "sheet.xlsx": lambda b: workbook(b.astype({"zip": int})),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(read, book, name):
    result = read({name: SAVED[name](book)})
    assert result.hashes == read(book).hashes
    assert result.summary.read == 120 and not result.notices


def test_the_stored_values_are_the_files(read, book):
    rows = read(book).rows
    assert rows["row"].tolist() == [*range(64), *range(56)]
    rows, book = rows.sort_values("outcome"), book.sort_values("premium")
    sources = {"outcome": "premium", "surname": "last_name", "zip": "zip", "truth": "had_claim"}
    sources |= {"feature:miles": "miles", "feature:territory": "territory"}
    assert set(rows) == {"row", "region", *sources}
    for stored, column in sources.items():
        assert rows[stored].tolist() == book[column].tolist()
    assert rows["region"].tolist() == book["zip"].str[:2].tolist()


def test_a_frame_gives_what_its_file_gives(read, book, settings):
    odd = book.astype({"miles": "Int64", "zip": object}).set_index(book["territory"].rename(None))
    odd.iloc[0, 2] = int(odd.iloc[0, 2])
    frame, summary = from_frame(odd, settings())
    pd.testing.assert_frame_equal(frame, read(book, columns={"date": None}).rows)
    assert list(summary.periods) == ["all"]


def test_a_partitioned_folder_keeps_its_partition_column(read, book):
    result = read({"parts": lambda path: book.to_parquet(path, partition_cols=["territory"])})
    assert (
        result.rows["feature:territory"].value_counts().to_dict()
        == book["territory"].value_counts().to_dict()
    )


def test_the_first_accent_may_come_late(read, book):
    book = book.assign(last_name=["Smith"] * 119 + ["Muñoz"], note="x" * 1000)
    assert "Muñoz" in set(read(csv(book).encode("cp1252")).rows["surname"])


@pytest.mark.parametrize("size", [70, 1001])
def test_chunks_may_end_anywhere_even_inside_a_quoted_cell(read, book, monkeypatch, size):
    book = book.assign(note=["a\nb\nc", "", "d"] * 40)
    book.loc[119, "premium"] = None
    whole = read(book)
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", size)
    chunked = read(book)
    assert chunked.hashes == whole.hashes
    assert chunked.set_aside["line"].tolist() == [1 + 120 + 2 * 40]


@pytest.mark.parametrize("quotes", [1, 2])
def test_a_stray_quote_never_swallows_rows(read, book, quotes):
    text = csv(book.assign(last_name="Lee", note="ok")).replace(",ok", ',"ok', quotes)
    with pytest.raises(InputError, match="line 2: a quote is never closed"):
        read(text)


def test_two_sheets_with_the_columns_need_a_choice(read, book):
    files = {"a.xlsx": workbook(book, ["Jan", "Feb"])}
    with pytest.raises(InputError, match=r'"Jan", "Feb".*files\.sheet'):
        read(files)
    assert read(files, files={"sheet": "feb"}).summary.audited == 120


@pytest.mark.parametrize(
    ("name", "content", "says"),
    [
        ("a.csv", lambda b: "", "is empty"),
        ("a.csv", lambda b: "\n \n", "is empty"),
        ("a.csv", lambda b: b[:0], "empty below the header"),
        ("a.csv", lambda b: b.rename(columns={"miles": "mile"}), r'columns\.features.*mean "mile"'),
        ("a.csv", lambda b: csv(b, header=False), "a row of column names"),
        (
            "a.csv",
            lambda b: b.assign(Miles=1).rename(columns={"miles": "MILES"}),
            "2 columns called",
        ),
        ("a.csv", lambda b: b.assign(note="x" * 140_000)[:3], "limit of 131,072"),
        ("a.csv", lambda b: csv(b).replace("\n", "," * 2000 + "\n"), "limit is 2,000"),
        ("a.csv", lambda b: b.to_json(orient="records", date_format="iso")[:900], "no column"),
        ("a.csv", lambda b: b.to_parquet, "not text"),
        ("a.csv.gz", lambda b: gzip.compress(csv(b).encode())[:-200], "damaged"),
        ("a.parquet", lambda b: b.to_parquet()[:-20], "damaged"),
        ("a.txt", lambda b: b.to_string(index=False), "fixed width"),
        ("a.xlsx", csv, "cannot be opened as a workbook"),
    ],
)
def test_a_bad_file_is_named_and_no_person_is(read, book, name, content, says):
    with pytest.raises(InputError, match=f"(?s){name}.*{says}") as caught:
        read({name: content(book.assign(last_name="Zyzzyx"))})
    assert "Zyzzyx" not in str(caught.value) and "70000" not in str(caught.value)


def test_parts_without_an_extension_are_read_and_whatever_is_not_is_named(read, book):
    parts = {"m=1/20260201_3f1c": book[:50].to_parquet, "m=2/000000_0": book[50:]}
    others = {"late.sas7bdat": "x", "_old/b.csv": book, "b.csv.part": "x", "notes": "x"}
    result = read(parts | others | {"_SUCCESS": "", ".a.crc": "x"})
    assert result.hashes == read(book).hashes
    assert ': "in/_old", "in/b.csv.part", "in/late.sas7bdat", "in/notes".' in result.notices


def test_a_statistics_packages_own_file_is_refused_by_its_name(read, book):
    with pytest.raises(InputError, match=r"a\.dta is a Stata file\. Export it as CSV"):
        read({"a.dta": book[["premium"]].to_stata}, records="in/a.dta")


def test_files_are_found_without_their_litter(tmp_path, settings):
    folder = tmp_path / "in [2026]"
    for name in ["b.csv", "a.xlsx", "~$a.xlsx", "_SUCCESS", "README.txt", ".disparity/x.parquet"]:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()
    for records in (".", "*"):
        assert find_files(settings(records=records), folder) == [
            folder / "a.xlsx",
            folder / "b.csv",
        ]
    with pytest.raises(InputError, match="No file of records matches"):
        find_files(settings(records="*.tsv"), folder)
