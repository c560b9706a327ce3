"""Who decides, where, and at what cost, on books whose truth is known."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.multitest import multipletests

from fairness_core.inference.many_tests import discoveries, shrunk
from fairness_core.measures.places import minority_bands


def brokered(rng, rows=16_000, brokers=100):
    broker = rng.integers(brokers, size=rows)
    # Black applicants go more often to the dearer brokers.
    black = rng.random(rows) < 0.1 + 0.4 * broker / brokers
    frame = pd.DataFrame(
        {"broker": [f"B{b}" for b in broker], "number": broker, "black": black * 1}
    )
    return frame.assign(
        race=np.where(black, "black", "white"), y=broker / brokers + rng.normal(size=rows)
    )


def test_unfair_officers_are_flagged_and_dear_ones_are_not(review):
    book = brokered(np.random.default_rng(0))
    book["y"] += book["black"] * (0.2 + 1.5 * book["number"].isin([30, 50, 70]))
    report = review(book, {}, {"officer": "broker"})
    flagged = [gap for gap in report.officers.gaps if gap.flagged]
    assert {gap.officer for gap in flagged} == {"B30", "B50", "B70"}
    assert [gap.rank for gap in flagged] == [1, 2, 3]
    assert all(gap.low < 1.7 < gap.high for gap in flagged)
    (split,) = report.officers.splits
    other = smf.ols("y ~ black + C(broker)", book).fit(cov_type="HC0")
    assert split.within == pytest.approx(other.params["black"], abs=0.005)
    assert (split.within_high - split.within) / 1.96 == pytest.approx(other.bse["black"], rel=0.01)
    assert split.within + split.between == pytest.approx(
        report.headline("adjusted_gap", "black").estimate
    )
    assert split.between_low < 0.4 / 12 / (0.3 * 0.7) < split.between_high


def test_rare_denials_flag_nobody_and_small_cells_show_no_figure(review):
    rng = np.random.default_rng(1)
    book = brokered(rng, brokers=600).assign(y=lambda rows: rng.random(len(rows)) < 0.04)
    gaps = review(book, {"kind": "binary"}, {"officer": "broker"}).officers.gaps
    members = book.groupby("broker")["black"].sum()
    assert len(gaps) > 400
    assert not any(gap.flagged for gap in gaps)
    assert all(members[gap.officer] >= (3 if gap.estimate is None else 11) for gap in gaps)


def test_an_officers_gap_is_against_the_reference_and_not_against_all_others(review):
    rng, groups = np.random.default_rng(0), ["white", "black", "hispanic"]
    broker = rng.integers(20, size=8000)
    race = np.where(
        broker < 2, rng.choice(groups, 8000, p=[0.2, 0.2, 0.6]), rng.choice(groups, 8000)
    )
    planted = 100 * (broker == 0) * (race != "white") - 150 * (broker == 1) * (race == "hispanic")
    book = pd.DataFrame({"race": race, "y": rng.normal(planted, 100), "by": broker.astype(str)})
    gaps = review(book, {"limit": 50}, {"officer": "by"}).officers.gaps
    assert {(g.officer, g.group) for g in gaps if g.flagged} == {("0", "black"), ("0", "hispanic")}


def test_discoveries_and_shrinkage():
    rng = np.random.default_rng(0)
    p = rng.random(300) ** 3
    assert (discoveries(p, 0.05) == multipletests(p, 0.05, "fdr_bh")[0]).all()
    truth = 5.0 * (np.arange(1000) < 20)
    estimates = truth + rng.normal(size=1000)
    found = shrunk(estimates, np.ones(1000))
    assert np.mean((found - truth) ** 2) < 0.15
    assert found[:20].mean() > 4


def test_places_are_banded_by_the_census_and_adjusted(review):
    bands, rng = minority_bands("zip"), np.random.default_rng(0)
    assert (bands["05401"], bands["48238"]) == ("under_20", "over_80")
    zips = rng.choice(["05401", "48238", "00000"], 3000)
    x = rng.normal(zips == "48238")
    book = pd.DataFrame({"zip": zips, "x": x, "race": rng.choice(["white", "black"], 3000)})
    book["y"] = x + 0.5 * (zips == "48238") + rng.normal(0, 0.2, 3000)
    places = review(book, {}, {"zip": "zip", "features": ["x"]}).places
    found = {row.measure: row.estimate for row in places.estimates if row.group == "over_80"}
    means = book.groupby("zip")["y"].mean()
    assert places.unplaced == (zips == "00000").sum()
    assert found["raw_gap"] == pytest.approx(means["48238"] - means["05401"])
    assert found["adjusted_gap"] == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("attributes", [["race"], ["race", "sex"]])
def test_places_count_those_without_a_race_by_the_files_own_percentage(review, attributes):
    rng, rows = np.random.default_rng(0), 1200
    book = pd.DataFrame({"percent": rng.choice([5, 90], rows), "zip": "05401"})
    book["race"], book["sex"] = rng.choice(["white", "black", ""], rows), rng.choice([*"FM "], rows)
    # Only those who gave no race are charged for where they live.
    book["y"] = rng.normal(3 * (book["race"] == "") * (book["percent"] > 50))
    columns = {"zip": "zip", "minority_share": "percent", "sex": "sex"}
    report = review(book, {}, columns, attributes=attributes, policy={"max_set_aside": 0.5})
    gap = next(e for e in report.places.estimates if (e.measure, e.group) == ("raw_gap", "over_80"))
    assert gap.estimate == pytest.approx(book.groupby("percent")["y"].mean().diff()[90])
    assert (report.places.rows, report.places.column) == (rows, "percent")
    assert report.rows.audited == (book["race"] != "").sum() == rows - report.rows.set_aside


def test_harm_counts_a_gap_that_grows_with_the_loan(review):
    rng, rows = np.random.default_rng(0), 6000
    black, amount = rng.random(rows) < 0.3, rng.choice([1000.0, 5000.0], rows)
    extra = 0.4 * black * (amount > 2000)
    book = pd.DataFrame({"race": np.where(black, "black", "white"), "amount": amount})
    report = review(book.assign(y=extra + rng.normal(3, 0.2, rows)), {"amount": "amount"})
    harm = report.headline("harm", "black")
    assert harm.estimate == pytest.approx(extra @ amount, rel=0.05)
    assert harm.range_low < extra @ amount < harm.range_high
    assert report.headline("people_affected", "black").estimate == pytest.approx(black.sum())


def test_people_affected_by_a_decision_are_its_excess_refusals(review):
    approved = [1] * 900 + [0] * 100 + [1] * 140 + [0] * 60
    book = pd.DataFrame({"race": ["white"] * 1000 + ["black"] * 200, "y": approved})
    report = review(book, {"kind": "binary", "favourable": "high"})
    assert report.headline("people_affected", "black").estimate == pytest.approx(40)
    assert report.headline("harm", "black") is None


@pytest.mark.parametrize(
    ("outcome", "columns"), [({"per": "loan"}, {}), ({"column": "rate"}, {"weight": "loan"})]
)
def test_a_loan_that_is_both_weight_and_amount_counts_once(review, outcome, columns):
    loan, black = np.linspace(1e5, 3e5, 400), np.arange(400) % 4 == 0
    rate = 0.01 + 0.002 * black
    book = pd.DataFrame({"race": np.where(black, "black", "white"), "rate": rate, "loan": loan})
    report = review(book.assign(y=rate * loan), outcome | {"amount": "loan"}, columns)
    assert report.headline("harm", "black").estimate == pytest.approx(0.002 * loan[black].sum())
    assert report.headline("people_affected", "black").estimate == pytest.approx(100)
