"""The settings of a whole review: scope, several outcomes, weights, clusters and attributes."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from fairness_core.errors import InputError
from fairness_core.sources import from_frame, ids_in_frame, listing_in_frame, listing_of
from fairness_core.spec import Question, parse_spec

DENIAL = {"name": "denial", "column": "action", "positive": [3, 7], "favourable": "low"}
PRICE = {"name": "price", "column": "spread", "favourable": "low", "only": {"Action": 1}}


def review(**more):
    columns = {"reported_group": "race"} | more.pop("columns", {})
    outcomes = {} if "outcome" in more else {"outcomes": [DENIAL, PRICE]}
    given = {"name": "r", "records": "r", "only": {"action": [1, 3, 7]}, "columns": columns}
    return parse_spec(given | outcomes | more)


@pytest.fixture
def loans():
    return pd.DataFrame(
        {
            "loan": range(100),
            "action": [1] * 60 + [3] * 20 + [7] * 5 + [4] * 13 + [None] * 2,
            "spread": ["Exempt"] * 3 + list(np.arange(57) / 8) + ["NA"] * 40,
            "race": ["White", "Black"] * 50,
        }
    )


def account(summary, outcome, attribute="race"):
    rows = summary.asked(Question(outcome, attribute)).periods["all"]
    return rows.audited, rows.out_of_scope, rows.set_aside


def test_every_row_is_accounted_for_by_each_outcome(loans):
    rows, summary = from_frame(loans, review())
    assert account(summary, "denial") == (85, 13, 2)  # A blank decision is not out of scope.
    assert account(summary, "price") == (57, 40, 3)
    assert (summary.read, summary.audited, len(rows)) == (100, 85, 87)
    assert rows["outcome:denial"].sum() == 25 and rows["outcome:price"].sum() == 57 * 56 / 16
    aside = rows[rows["scope:price"] & rows["outcome:price"].isna()]
    assert sorted(aside["reported_group"]) == ["Black", "white", "white"]
    assert summary.asked(Question("price", "race")).set_aside_share("all") == pytest.approx(0.05)


def test_undecided_blanks_are_out_of_scope_but_unreadable_text_is_not(loans):
    loans.loc[10, "spread"] = "see note"
    outcomes = [each | {"blank": "undecided"} for each in (DENIAL, PRICE)]
    _, summary = from_frame(loans, review(outcomes=outcomes, missing={"spread": "Exempt"}))
    assert account(summary, "denial") == (85, 15, 0)
    assert account(summary, "price") == (56, 43, 1)


def test_a_repeated_id_counts_only_against_the_questions_that_had_it(loans):
    loans.loc[[3, 70], "loan"] = 5, 6
    rows, summary = from_frame(loans, review(columns={"id": "loan"}))
    assert (account(summary, "denial"), account(summary, "price")) == ((83, 13, 4), (56, 40, 4))
    assert rows["row"].tolist() == list(range(85))


def test_a_row_set_aside_gives_way_to_another_with_its_id(read, book):
    result = read(pd.concat([book[:1].assign(premium=None), book]))
    assert result.summary.audited == 120 and result.rows["outcome"].isna().sum() == 1


def test_filters_match_any_spelling_and_a_period_out_of_scope_is_none(read, book):
    book["line"] = ["01", "1.0", " Auto ", "", "2", "home"] * 20
    late = book.assign(line="2", quoted_on=["2026-05-01", None] * 60)
    summary = read({"a.csv": book, "b.csv": late}, only={"Line": [1, "AUTO", ""]}).summary
    assert (summary.audited, summary.read, summary.out_of_scope) == (80, 240, 120)
    assert list(summary.periods) == ["2026-01", "2026-02"] and not summary.undated


def test_missing_codes_and_recoded_ones(read, book):
    coded = book.assign(miles=["9999.0", "9,999", "Exempt", *book["miles"][3:]])
    coded["territory"] = coded["territory"].map({"urban": 1, "rural": 2})
    meant = {
        "missing": {"MILES": [9999, "exempt"]},
        "recode": {"territory": {"1": "urban", "2": "rural"}},
    }
    assert read(coded, **meant).hashes == read(book.assign(miles=book["miles"][3:])).hashes


def test_weights_and_ratios(loans):
    loans = loans.assign(w=[0, None] + [2] * 98, loss=[5, 5, 0, 9] + [1, 2] * 48)
    loans["earned"] = [1, 1, 0, 0] + [4] * 96
    ratio = {"column": "loss", "per": "earned", "amount": "loan", "favourable": "high"}
    rows, summary = from_frame(loans, review(outcome=ratio | {"weight": "w"}, only={}))
    assert account(summary, "loss") == (96, 2, 2)
    rows = rows.sort_values("amount")
    assert rows["amount"][:3].tolist() == [1, 3, 4] and rows["weight"][:3].tolist() == [0, 2, 2]
    audited = rows.dropna(subset="outcome")
    assert audited["outcome"].sum() / audited["per"].sum() == 1.5 / 4


def test_a_cluster_is_one_hash_in_every_file_and_period_and_blanks_are_apart(read, book):
    first = book.assign(who=["7", "A-1", None] * 40)
    second = first.assign(who=["007.0", "a-1", "n/a"] * 40)
    more = {"columns": {"cluster": "who", "id": None}}
    apart = read({"a.csv": first, "b.csv": second}, **more)
    sizes = apart.rows["cluster"].value_counts()
    assert sizes.tolist() == [80, 80] + [1] * 80 and 7 not in sizes.index
    together = read(pd.concat([first, second]), **more)
    assert together.hashes == apart.hashes
    assert together.rows["cluster"].tolist() == apart.rows["cluster"].tolist()


def test_each_attribute_sets_aside_its_own_unknowns(loans):
    loans = loans.assign(sex=["F", "male", "Female", "Sex Not Available"] * 25, age=61)
    loans.loc[:9, "age"] = 8888
    spec = review(attributes=["race", "sex", "age"], columns={"sex": "sex", "age": "age"})
    rows, summary = from_frame(loans, spec)
    assert rows["sex"].fillna("").value_counts().to_dict() == {"female": 44, "male": 21, "": 22}
    assert [account(summary, "denial", by)[0] for by in spec.attributes] == [85, 64, 75]
    assert rows["known:sex"].tolist() == rows["sex"].notna().tolist()


def test_the_other_roles_are_stored(read, book):
    roles = {"officer": "territory", "co_surname": "co", "asked_probability": "chance"}
    book = book.assign(co=" Lee ", chance=[0.25, None] * 60, race="white", score="1,234.5")
    columns = roles | {"reported_group": "race"}
    rows = read(book, columns=columns, alternatives={"challengers": "score"}).rows
    stored = ["officer", "co_surname", "asked_probability", "challenger:score"]
    (first,) = rows.index[rows["outcome"] == book["premium"][0]]
    assert rows.loc[first, stored].tolist() == [book["territory"][0], "Lee", 0.25, 1234.5]


@pytest.mark.parametrize(
    ("more", "says"),
    [
        ({"columns": {"weight": "odd"}}, r'line \d+: "odd" \(columns.weight\) .*not negative'),
        ({"columns": {"asked_probability": "odd"}}, "must be a probability"),
        ({"only": {"action": 9}}, r'\[only\] matches no row: "action" is never "9"'),
        ({"only": {"action": [3, 4]}}, "no row is in scope for price by race"),
        ({"only": {"acton": 1}}, r'no column "acton" \(\[only\]\)'),
        ({"attributes": "sex", "columns": {"sex": "odd"}}, r'\[recode\], such as odd = \{ 1 = "m'),
    ],
)
def test_bad_settings_are_refused_with_the_cause(loans, more, says):
    with pytest.raises(InputError, match=says):
        from_frame(loans.assign(odd=[2, -1] * 50), review(**more))


def test_ids_are_found_again_for_stored_rows(read, book, settings):
    book.loc[2, "quoted_on"], book.loc[5, "premium"] = None, None
    result = read({"a.csv": book[:40], "b.parquet": book[30:].to_parquet})
    stored = pd.read_parquet(result.out / "2026-02")
    again = partial(listing_of, settings(), result.out.parent, "2026-02", ["policy_id"])
    with again(result.hashes["2026-02"]) as listing:
        ids = listing.cells([50, 0, 9], ["policy_id"])["policy_id"]
    premiums = book.set_index("policy_id")["premium"]
    assert premiums[list(map(int, ids))].tolist() == stored["outcome"][[50, 0, 9]].tolist()
    with pytest.raises(InputError, match="have changed"), again(result.hashes["2026-01"]):
        pass


def test_a_frames_ids_are_its_id_column_or_else_its_index(loans):
    loans = loans[::-1].assign(loan=lambda frame: frame["loan"] + 500)
    spreads = from_frame(loans, review())[0]["outcome:price"].dropna()
    with listing_in_frame(loans, review()) as listing:
        labels = ids_in_frame(loans, review(), listing, spreads.index)
        ids = ids_in_frame(loans, review(columns={"id": "loan"}), listing, spreads.index)
    assert loans.loc[labels, "spread"].tolist() == spreads.tolist()
    assert ids == [label + 500 for label in labels]
