from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fairness_core.errors import InputError
from fairness_core.sources import blocks, ordering, tally, used_columns
from fairness_core.sources.formats import delimited
from fairness_core.sources.formats.source import Batch
from fairness_core.sources.layout_rows import Totals

NO_NAMES = {"surname": None, "reported_group": "group"}


def spoil(book, column, values):
    book = book.astype({column: object})
    for row, value in values.items():
        book.loc[row, column] = value
    return book


def test_unusable_rows_are_listed_with_line_and_reason(read, book):
    book = spoil(book, "premium", {0: None, 1: "Zyzzyx"})
    book = spoil(book, "quoted_on", {2: "soon"})
    book.loc[4] = book.loc[3]
    book = spoil(book, "territory", {5: "a@b"})
    result = read(book.to_csv(index=False).replace("a@b", "a,b"))
    assert result.set_aside.fillna("").to_numpy().tolist() == [
        ["in/a.csv", 2, "2026-01", 'the outcome "premium" is missing'],
        ["in/a.csv", 3, "2026-01", 'the outcome "premium" is not a number'],
        ["in/a.csv", 4, "", '"quoted_on" is missing or no date in a month'],
        ["in/a.csv", 6, "2026-01", 'a duplicate of another row\'s "policy_id" in the period'],
        ["in/a.csv", 7, "2026-01", "more cells than the header"],
    ]
    summary = result.summary
    assert (summary.read, summary.audited, summary.periods["2026-01"].set_aside) == (120, 115, 4)
    assert summary.set_aside_share("2026-02") == pytest.approx(1 / 120)
    assert "Zyzzyx" not in summary.model_dump_json() and "70003" not in summary.model_dump_json()


@pytest.mark.parametrize("label", ["Total", ""])
def test_a_sheets_total_is_no_record(read, book, label):
    text = book.to_csv(index=False) + f"{label},,,,,,,{book['premium'].sum():.2f}\n"
    result = read(text, columns={"date": None})
    assert result.summary.periods["all"].reasons == {"a row of totals": 1}


@pytest.mark.parametrize("size", [10**6, 300])
@pytest.mark.parametrize("filled", [[], ["last_name", "zip", "territory", "miles", "had_claim"]])
def test_a_row_that_sums_the_block_above_is_no_record(read, book, monkeypatch, size, filled):
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", size)

    def closed(rows, *blocks):
        total = {"policy_id": "Nord", "premium": round(rows["premium"].sum(), 2)}
        return pd.concat([*(blocks or [rows]), pd.DataFrame([dict(book.loc[0, filled]) | total])])

    branches = [closed(book[a:b]) for a, b in pairwise([0, 30, 32, 60, 90, 120])]
    regions = closed(book[:60], *branches[:3]), closed(book[60:], *branches[3:])
    result = read(closed(book, *regions), columns={"date": None})
    assert result.summary.periods["all"].reasons == {"a row of totals": 8}
    assert result.rows["outcome"].sum() == pytest.approx(book["premium"].sum())


def test_counts_that_happen_to_add_up_are_records(read, book):
    counts = book.assign(premium=[1, 1, 2, 0, 4, 8] * 20)
    assert read(counts, outcome={"kind": "continuous"}).summary.audited == 120


def test_a_category_called_average_is_a_record(read, book):
    book.insert(0, "credit", ["Good", "Average"] * 60)
    assert read(book).summary.audited == 120


def test_a_repeated_header_is_no_decision(read, book):
    book = book.assign(premium=["Approved", "Denied"] * 60)
    text = book[:60].to_csv(index=False) + book[60:].to_csv(index=False)
    result = read(text, outcome={"positive": "approved"}, columns={"date": None})
    assert sorted(result.rows["outcome"]) == [0] * 60 + [1] * 60


def test_ids_may_repeat_across_periods_but_not_across_files(read, book):
    renewed = book.assign(quoted_on="2027-01-01")
    result = read({"a.csv": book, "b.csv": renewed, "copy.csv": book})
    assert result.summary.audited == 240 and set(result.set_aside["file"]) == {"in/copy.csv"}
    assert "duplicates of one file" in result.notices


def test_without_ids_a_copy_of_a_file_fails_a_check(read, book):
    summary = read({"a.csv": book, "copy.csv": book}, columns={"id": None}).summary
    assert "files_are_distinct" in [check.name for check in summary.periods["2026-01"].checks]


def test_missing_ids_are_no_duplicates(read, book):
    assert read(book.assign(policy_id=["", "N/A"] * 60)).summary.audited == 120


def test_a_new_month_and_late_truth_leave_other_hashes_alone(read, book):
    march = book.assign(quoted_on="2026-03-09")
    before = read({"a.csv": book})
    waiting = read({"a.csv": book, "b.csv": march.drop(columns="had_claim")})
    arrived = read({"a.csv": book, "b.csv": march})
    assert waiting.summary.periods["2026-01"] == before.summary.periods["2026-01"]
    assert 'lacking "had_claim"' in waiting.notices
    assert [r.summary.periods["2026-03"].with_truth for r in (waiting, arrived)] == [0, 120]
    changed = waiting.hashes["2026-03"].items() ^ arrived.hashes["2026-03"].items()
    assert {column for column, _ in changed} == {"truth"}


def test_blocks_do_not_depend_on_order_files_chunks_or_waiting_on_disk(read, book, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 28)
    book = pd.concat([book, book[::7].assign(miles=1)])
    whole = read(book)
    monkeypatch.setattr(ordering, "BLOCK_ROWS", 28)
    monkeypatch.setattr(tally, "MAX_WAITING_BYTES", 1500)
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 900)
    shuffled = book.sample(frac=1, random_state=0)
    pieces = read({"a.csv": shuffled[:45], "b.csv": shuffled[45:]})
    assert pieces.hashes == whole.hashes
    pd.testing.assert_frame_equal(pieces.rows, whole.rows)
    assert [len(pd.read_parquet(part)) for part in sorted(pieces.out.glob("*/part-*"))] == [
        28,
        28,
        8,
        28,
        28,
    ]


def test_order_decides_neither_which_duplicate_stays_nor_how_a_word_is_spelled(
    read, book, monkeypatch
):
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 900)
    book.loc[:39, "territory"] = book["territory"].str.upper()
    book = pd.concat([book, book[:5].assign(premium=1.5 * book["premium"])])
    forward, backward = read(book), read(book[::-1])
    assert forward.hashes == backward.hashes and forward.summary.audited == 120
    assert set(forward.rows["feature:territory"]) == {"urban", "rural"}


def test_the_spelling_of_names_and_words_moves_no_row(read, book):
    shouted = book.assign(territory=book["territory"].str.upper())
    shouted.loc[::2, "last_name"] = book["last_name"].str.normalize("NFD").str.upper()
    assert read(shouted).rows["outcome"].equals(read(book).rows["outcome"])


def test_equal_rows_are_sorted_a_block_at_a_time(settings, tmp_path, monkeypatch):
    monkeypatch.setattr(ordering, "BLOCK_ROWS", 1024)
    origins = np.arange(8000).reshape(8, -1)[::-1]
    parts = [partial(pa.table, {"outcome": np.ones(1000), "origin": each}) for each in origins]
    pieces = list(ordering.in_order(settings(), parts, 8000, tmp_path))
    assert [line for piece in pieces for line in piece.column("origin")] == list(range(8000))
    assert max(len(piece.table) for piece in pieces) <= 2048 and not list(tmp_path.iterdir())


def test_a_failure_leaves_no_names_waiting_on_disk(read, book, tmp_path, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(blocks, "BLOCK_ROWS", 4)
    monkeypatch.setattr(blocks, "write_part", full)
    monkeypatch.setattr(ordering, "BLOCK_ROWS", 4)
    with pytest.raises(OSError, match="No space") as failure:
        read(book)
    # The traceback is still held, so nothing was left to the garbage collector.
    assert failure.tb and not list(tmp_path.rglob(".sorting-*"))


def test_a_stray_word_leaves_a_feature_numeric(read, book):
    result = read(
        {"a.csv": book, "b.csv": spoil(book[:2], "miles", {0: "lots", 1: "n/a"})},
        columns={"id": None},
    )
    assert result.summary.categorical == ["territory"]
    assert result.rows["feature:miles"].isna().sum() == 2
    assert (
        '"miles" is not a number, and is taken as missing: 1 row, in in/b.csv, line 2'
        in result.notices
    )


def test_codes_are_categories_in_every_file(read, book):
    files = {
        "a.csv": book[:60].assign(territory=[1.0, 2.0] * 30),
        "b.csv": book[60:].assign(territory=["01", "A", "a ", "A"] * 15),
    }
    result = read(files)
    assert set(result.rows["feature:territory"]) == {"1", "2", "A"}
    assert "mixes numbers and words" in result.notices


def test_codes_that_are_read_as_amounts_get_a_notice(read, book):
    notices = read(book.assign(territory=[11, 52, 73] * 40)).notices
    assert '"territory" is read as an amount' in notices
    assert '"miles"' not in notices


def test_a_feature_is_judged_by_its_first_values_however_late(read, book, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 900)
    book["territory"] = book["territory"].where(book.index > 100)
    assert read(book).rows["feature:territory"].count() == 19


def test_yes_and_no_in_a_feature_equal_one_and_zero(read, book):
    words, digits = (book.assign(territory=values * 60) for values in (["Yes", "no"], [1, 0]))
    assert read(words).hashes == read(digits).hashes


@pytest.mark.parametrize(
    ("change", "more", "says"),
    [
        ({"premium": 5}, {}, "never varies"),
        ({"premium": ["Approved", "Denied"] * 60}, {}, r'not numeric.*"Denied".*"binary"'),
        ({"premium": ["A", "D"] * 60}, {"outcome": {"kind": "binary"}}, "Set outcome.positive"),
        ({"premium": ["A", "D"] * 60}, {"outcome": {"positive": "yes"}}, "Check outcome.positive"),
        ({"premium": None}, {}, "every row was set aside.*missing: 120 rows"),
        ({"had_claim": [0, 1, 2] * 40}, {}, "must be 0, 1"),
        ({"miles": range(120)}, {}, "like an id"),
        ({"territory": [f"P{n}" for n in range(120)]}, {}, "like an id"),
        ({"who": [f"P{n}" for n in range(120)]}, {"segments": ["who"]}, "out of segments"),
        ({"group": [f"P{n}" for n in range(120)]}, {"columns": NO_NAMES}, "more than 50"),
        ({"group": ["F", "M"] * 60}, {"columns": NO_NAMES}, 'reference_group.*are "F", "M"'),
        ({"group": "white"}, {"columns": NO_NAMES}, "holds one group"),
    ],
)
def test_what_cannot_be_audited_is_refused(read, book, change, more, says):
    with pytest.raises(InputError, match=says):
        read(book.assign(**change), **more)


def test_too_many_levels_are_refused(read, book, monkeypatch):
    monkeypatch.setattr(used_columns, "MAX_LEVELS", 1)
    with pytest.raises(InputError, match=r"limit for columns\.features"):
        read(book)


def test_day_and_month_are_never_guessed(read, book):
    unsure = book.assign(quoted_on="01/02/2026")
    with pytest.raises(InputError, match="date_order"):
        read(unsure)
    assert list(read(unsure, files={"date_order": "dmy"}).hashes) == ["2026-02"]
    assert list(read(unsure, period="year").hashes) == ["2026"]
    beside = read({"a.csv": unsure, "b.csv": book.assign(quoted_on="25/03/2026")})
    assert list(beside.hashes) == ["2026-02", "2026-03"]
    with pytest.raises(InputError, match="month first and dates with the day first"):
        read(book.assign(quoted_on=["01/02/2026", "25/03/2026", "03/25/2026"] * 40))


@pytest.mark.parametrize(
    ("separator", "amounts"),
    [(";", ["1.234", "2.345"]), (",", ["1,234", "2,345"]), (",", ["1.250", "950"])],
)
def test_a_thousands_mark_is_never_guessed(read, book, separator, amounts):
    text = book.assign(premium=amounts * 60).to_csv(index=False, sep=separator)
    with pytest.raises(InputError, match=r'"premium".*decimal = "\."'):
        read(text)
    small, large = (float(amounts[0].replace(amounts[0][1], by)) for by in (".", ""))
    for mark in ".,":
        read_as = small if mark == amounts[0][1] else large
        assert read_as in set(read(text, files={"decimal": mark}).rows["outcome"])


@pytest.mark.parametrize(
    ("amounts", "first"),
    [(["1.234", "2.345"], 1.234), (["1,250", "950"], 1250), (["$1,234", "$2,345"], 1234)],
)
def test_ordinary_amounts_need_no_setting(read, book, amounts, first):
    assert first in set(read(book.assign(premium=amounts * 60)).rows["outcome"])


def test_a_sheets_true_numbers_ignore_the_decimal_setting(read, book):
    book = spoil(book, "premium", {0: "1.234,5", 1: 1.234})
    result = read({"a.xlsx": book.to_excel}, files={"decimal": ","})
    assert {1234.5, 1.234} <= set(result.rows["outcome"])


def test_reported_words_become_the_proxys_groups(read, book):
    words = ["CAUCASIAN", "b", "Asian", "Declined to state", ""] * 23 + ["Martian"] * 5
    result = read(
        book.assign(group=words),
        columns={"reported_group": "group"},
        group_names={"B": "Black"},
        policy={"min_cell": 5},
    )
    assert result.summary.groups == {"Martian": 5, "api": 23, "black": 23, "white": 23}
    assert result.summary.audited == 120 and '"Martian" maps to no group' in result.notices


def test_many_unmapped_words_stop_only_a_partly_reported_audit(read, book):
    columns = {"reported_group": "group"}
    assert (
        read(book.assign(group=["white", "Other"] * 60), columns=columns).summary.groups["Other"]
        == 60
    )
    partly = book.assign(group=["white", "Other", ""] * 40)
    with pytest.raises(InputError, match=r'"Other".*group_names'):
        read(partly, columns=columns)
    assert read(partly, columns=columns, group_names={"other": ""}).summary.groups == {"white": 40}


def test_without_names_any_attribute_is_a_group_and_every_row_needs_one(read, book):
    book = book.assign(group=["Male", "Female", "FEMALE", "Female", "unknown"] * 24)
    summary = read(book, columns=NO_NAMES, reference_group="male").summary
    assert summary.groups == {"Female": 72, "male": 24} and summary.read - summary.audited == 24


def test_given_probabilities_are_scaled_and_unfit_ones_set_aside(read, book):
    book = book.assign(
        w=[0.6, 75, None, -0.1, 0.9] + [1] * 115, b=[0.2, 25, None, 1.1, 0.9] + [None] * 115
    )
    result = read(book, columns={"surname": None, "probabilities": {"White": "w", "Black": "b"}})
    assert np.allclose(
        result.rows[["given:White", "given:Black"]].sort_values("given:White")[:3],
        [[0.75, 0.25], [0.75, 0.25], [1, 0]],
    )
    assert result.set_aside["line"].tolist() == [4, 5, 6]


def test_unusable_places_are_counted(read, book):
    result = read(spoil(book, "zip", {0: "K1A 0B1", 1: "n/a"}))
    assert result.rows["zip"].isna().sum() == 2
    assert '"zip" is no ZIP code, and is taken as missing: 1 row' in result.notices


@pytest.mark.parametrize("sizes", [[1, 59, 60], [3, 57, 1, 59], [3] * 40])
@pytest.mark.parametrize("summed", ["premium", "miles"])
def test_subtotals_of_short_blocks_and_of_any_column_are_found(read, book, sizes, summed):
    blocks = [book[a:b] for a, b in pairwise(np.cumsum([0, *sizes]))]
    totals = [rows[:1].assign(**{summed: round(rows[summed].sum(), 2)}) for rows in blocks]
    sheet = pd.concat(each for pair in zip(blocks, totals, strict=True) for each in pair)
    result = read(sheet, columns={"date": None, "id": None})
    assert result.summary.periods["all"].reasons == {"a row of totals": len(sizes)}
    assert result.rows["outcome"].sum() == pytest.approx(book["premium"].sum())


def test_no_order_of_honest_amounts_makes_a_subtotal():
    rng, rows = np.random.default_rng(0), 1000
    for _ in range(100):
        bands = pa.array(rng.choice(["Good", "Average"], rows))
        empty = dict.fromkeys(range(1, 9), pa.nulls(rows))
        amounts = [
            rng.choice([-0.25, 0, 0.25, 0.5], rows),
            rng.choice([5.5, 6, 6.5], rows),
            np.resize([1, 2, 3], rows),
            rng.integers(2, size=rows),
            rng.negative_binomial(1, 0.3, rows),
            rng.normal(size=rows).round(2),
            rng.lognormal(8, 2, rows).round(),
        ]
        batch = Batch({0: bands} | empty, np.arange(rows), 1)
        assert not Totals().find(batch, [*amounts, *map(np.sort, amounts)]).any()


def test_a_column_of_names_may_be_empty(read, book):
    assert read(book.assign(last_name=None)).summary.audited == 120


def test_areas_that_lost_a_zero_are_read_and_named(read, book):
    result = read(book.assign(zip=[21, 606] * 60))
    assert set(result.rows["zip"]) == {"02100", "60600"} and "three-digit area" in result.notices


def test_text_saved_for_dos_keeps_its_accents(read, book):
    book["last_name"] = ["Núñez", "Peña", "García"] * 40
    assert read(book.to_csv(index=False).encode("cp850")).hashes == read(book).hashes
