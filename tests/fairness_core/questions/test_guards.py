"""What must never be cleared: a shifted outcome, blanks that lean, a failed check."""

import numpy as np
import pandas as pd
import pytest

from fairness_core.measures.suppression import complementary_cells


def loans(gap, rows=8000, seed=0):
    rng = np.random.default_rng(seed)
    black = rng.random(rows) < 0.3
    spread = rng.normal(0.5 + gap * black, 0.5)
    return pd.DataFrame({"race": np.where(black, "black", "white"), "y": spread})


def verdict(report, measure="raw_gap"):
    finding = report.finding(measure, "black")
    return finding.why.code if finding.why else finding.verdict


@pytest.mark.parametrize(
    ("shift", "limit", "expected"),
    [(0, None, "disparity"), (6.5, None, "no_limit"), (6.5, 0.05, "disparity")],
)
def test_a_spread_and_an_apr_do_not_disagree(review, shift, limit, expected):
    book = loans(0.115).assign(y=lambda rows: rows["y"] + shift)
    report = review(book, {"limit": limit})
    assert verdict(report) == verdict(report, "adjusted_gap") == expected


def test_an_outcome_centred_on_zero_has_a_limit_of_some_size(review):
    book = loans(0, rows=30_000)
    book["y"] -= book.loc[book["race"] == "white", "y"].mean()
    report = review(book, {})
    assert report.finding("raw_gap", "black").threshold == pytest.approx(0.05, rel=0.02)
    assert verdict(report) == "no_material_disparity"


def test_a_skewed_loss_keeps_the_users_share_of_the_mean(review):
    rng = np.random.default_rng(0)
    book = loans(0).assign(y=rng.exponential(1000, 8000) * (rng.random(8000) < 0.1))
    mean = book.loc[book["race"] == "white", "y"].mean()
    assert review(book, {}).finding("raw_gap", "black").threshold == pytest.approx(0.05 * mean)


def test_a_few_refunds_do_not_raise_the_limit_on_losses(review):
    rng = np.random.default_rng(0)
    losses = rng.exponential(1000, 8000) * (rng.random(8000) < 0.1)
    book = loans(0).assign(y=np.r_[-3000, -900, losses[2:]])
    mean = book.loc[book["race"] == "white", "y"].mean()
    assert review(book, {}).finding("raw_gap", "black").threshold == pytest.approx(0.05 * mean)


@pytest.fixture(scope="module")
def approvals():
    rng = np.random.default_rng(1)
    book = loans(0, rows=20_000)
    black = book["race"] == "black"
    return book.assign(y=(rng.random(len(book)) > 0.14 + 0.063 * black).astype(float)), black, rng


def test_blanks_that_lean_widen_the_range_to_their_worst_case(review, approvals):
    book, black, rng = approvals
    truth = book["y"][black].mean() - book["y"][~black].mean()
    hidden = black & (book["y"] == 0) & (rng.random(len(book)) < 1 / 3)
    report = review(book.assign(y=book["y"].mask(hidden)), {"kind": "binary", "favourable": "high"})
    row = report.headline("raw_gap", "black")
    assert row.low > truth
    assert row.range_low - (row.low - row.estimate) == pytest.approx(truth)
    assert verdict(report) == verdict(report, "adjusted_gap") == "set_aside_lean"
    assert [check.name for check in report.checks if not check.passed] == ["set_aside_balance"]


@pytest.mark.parametrize("leaning", [True, False])
def test_rows_without_a_group_bar_an_all_clear_only_if_they_fare_otherwise(
    review, approvals, leaning
):
    book, black, _ = approvals
    lot = np.random.default_rng(2).random(len(book))
    blank = black & (book["y"] == 0) & (lot < 1 / 3) if leaning else lot < 0.02
    outcome = {"kind": "binary", "favourable": "high", "limit": 0.1}
    report = review(book.assign(race=book["race"].mask(blank)), outcome)
    assert verdict(report) == ("failed_check" if leaning else "no_material_disparity")


def test_blanks_without_a_report_are_compared_by_the_proxy(review, approvals):
    book, black, _ = approvals
    blank = black & (book["y"] == 0) & (np.random.default_rng(2).random(len(book)) < 1 / 3)
    book = book.mask(blank, axis=0).assign(p=black * 1.0, q=~black * 1.0)
    given = {"probabilities": {"black": "p", "white": "q"}}
    report = review(book, {"kind": "binary", "favourable": "high"}, given)
    assert verdict(report) == "set_aside_lean"


def test_blanks_at_random_change_nothing(review, approvals):
    book, _, rng = approvals
    blank = book["y"].mask(rng.random(len(book)) < 0.02)
    report = review(book.assign(y=blank), {"kind": "binary", "favourable": "high"})
    row = report.headline("raw_gap", "black")
    assert (row.range_low, verdict(report)) == (row.low, "disparity")
    assert all(check.passed for check in report.checks)


def test_a_state_cannot_be_recovered_from_its_region():
    """Each region has a small state. Together those are enough, so the whole gives nothing away."""
    people = {
        ("E", "a"): 7,
        ("E", "b"): 30,
        ("E", "c"): 90,
        ("W", "d"): 8,
        ("W", "e"): 50,
        ("W", "f"): 60,
    }
    counts = pd.Series(people).rename_axis(["segment:region", "segment:state"])
    shown = [("region", "E"), ("region", "W"), *(("state", state) for state in "bcef")]
    assert complementary_cells(counts, shown, least=11) == {("state", "b"), ("state", "e")}
    assert complementary_cells(counts, shown, least=7) == set()


def test_one_woman_cannot_be_recovered_from_her_race(review):
    book = loans(0, rows=600).assign(sex=["F", "M"] * 300)
    book.loc[:40, ["race", "sex"]] = "asian", "M"
    book.loc[0, "sex"] = "F"
    report = review(book, {}, {"sex": "sex"}, attributes=["race_sex"])
    reasons = {row.group: row.why and row.why.code for row in report.headlines(["mean"])}
    withheld = sorted(filter(None, reasons.values()))
    assert withheld == ["few_records", "revealing"] and not reasons["black_female"]


def test_one_persons_renewals_make_no_segment_and_no_officers_gap(review):
    book = loans(0, rows=1200).assign(who=range(1200), product="car", agent=["A", "B"] * 600)
    two = book.groupby("race").head(1).assign(agent="C", product="Pat Doe")
    columns = {"cluster": "who", "officer": "agent"}
    report = review(pd.concat([book, *[two] * 12]), {}, columns, segments=["product"])
    assert "Pat Doe" not in report.model_dump_json()
    assert {gap.officer for gap in report.officers.gaps} == {"A", "B"}
