"""Books that a plain analysis judges wrongly, and fair ones beside them, with default settings."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import all_clears, hard_books
from benchmarks.hard_books import DENIALS, PRICES, denials, hawaii, with_blanks
from benchmarks.studies import fitted
from benchmarks.synthetic.scenarios import USUAL_SHARES, Scenario
from fairness_core import audit_all
from fairness_core.data import columns as c
from fairness_core.inference.assessor import Assessor
from fairness_core.measures.gaps import headline_gaps
from fairness_core.report import render_html
from fairness_core.report.prose.summary import summarize
from fairness_core.synthetic.people import draw_people
from fairness_core.verdicts.judge import judged

QUICK = {"max_epochs": 2, "draws": 2, "sample_rows": 0}
CLEARED = "no_material_disparity"
NAMES = {"surname": "surname", "first_name": "first_name"}


def audited(frame, outcome=None, columns=None, name_proxy=None, **settings):
    given = {
        "columns": columns or {"reported_group": c.REPORTED_GROUP},
        "outcome": {"column": c.OUTCOME, "favourable": "low"} | (outcome or {}),
        "model": QUICK,
    }
    return audit_all(frame, given | settings, name_proxy=name_proxy)[0]


def raw_gaps(book, spec):
    """The findings by group, without the steps that a raw gap does not need."""
    sample, membership = fitted(book, spec)
    found = judged(headline_gaps(sample, None, Assessor.of(membership, spec)).results, spec.policy)
    return {each.group: each for each in found.findings if each.measure == "raw_gap"}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_rare_denials_at_nearly_three_times_the_rate_are_a_disparity(rng):
    book = denials(30_000, (0.022, 0.008), 0.14, rng)
    report = audited(book, {"kind": "binary"})
    finding, usual = report.finding("raw_gap", "black"), report.headline("mean", "white").estimate
    assert (finding.verdict, finding.threshold) == ("disparity", pytest.approx(usual / 2))
    assert "1.5 times as common" in summarize(report).terms[next(iter(summarize(report).terms))]
    loose = audited(book, {"kind": "binary"}, policy={"max_adverse_ratio": 10})
    assert loose.finding("raw_gap", "black").verdict == CLEARED
    assert "times the odds" in summarize(loose).cautions[0]


def test_the_same_holds_where_the_column_is_of_approvals(rng):
    book = denials(30_000, (0.978, 0.992), 0.14, rng)
    spec = hard_books.settings({"kind": "binary", "favourable": "high"})
    assert raw_gaps(book, spec)["black"].verdict == "disparity"


def test_rare_denials_are_not_cleared_from_names(rng):
    book = Scenario().draw(30_000, rng)
    book[c.OUTCOME] = 1.0 * (rng.random(len(book)) < np.where(book.group == "black", 0.022, 0.008))
    assert raw_gaps(book, DENIALS)["black"].verdict == "disparity"


@pytest.mark.parametrize(("rows", "verdict"), [(30_000, "disparity"), (500, "inconclusive")])
def test_a_score_with_a_cutoff_is_held_to_the_same_ratio(rng, rows, verdict):
    book = denials(rows, (0.022, 0.008), 0.3, rng)
    decided = audited(book, {"kind": "binary"}).finding("raw_gap", "black")
    book[c.OUTCOME] = rng.uniform(0, 100, len(book)) + 100 * book[c.OUTCOME]
    report = audited(book, {"threshold": 100})
    finding = report.finding("adverse_rate_gap", "black")
    assert report.finding("impact_ratio", "black").verdict == CLEARED
    assert finding.verdict == decided.verdict == summarize(report).verdict == verdict
    assert finding.threshold == pytest.approx(decided.threshold)


def test_a_fair_book_with_a_fifth_denied_is_cleared_from_names(rng, name_proxy):
    book = draw_people(30_000, USUAL_SHARES, rng)
    book[c.OUTCOME] = 1.0 * (rng.random(len(book)) < 0.2)
    report = audited(book, {"kind": "binary"}, NAMES, name_proxy)
    assert {f.verdict for f in report.findings if f.group in ("black", "hispanic") and f.high} == {
        CLEARED
    }
    assert "disparity" not in {finding.verdict for finding in report.findings}


@pytest.mark.parametrize("leak", ["booked", "funded_amount", "action_code"])
def test_a_feature_that_reproduces_the_decision_is_named_and_clears_nothing(rng, leak):
    book = denials(8000, (0.28, 0.2), 0.3, rng)
    booked = (book[c.OUTCOME] == 0) & (rng.random(len(book)) < 0.9)
    book["booked"], book["funded_amount"] = booked * 1, booked * rng.lognormal(9, 1, len(book))
    book["action_code"] = np.where(book[c.OUTCOME], rng.choice(list("ABC"), len(book)), "none")
    columns = {"reported_group": c.REPORTED_GROUP, "features": [leak]}
    report = audited(book, {"kind": "binary"}, columns)
    assert report.finding("adjusted_gap", "black").verdict != CLEARED
    assert leak in summarize(report).cautions[0]


def test_nor_does_one_that_reproduces_the_side_of_a_cutoff(rng):
    book = denials(8000, (0.2, 0.2), 0.3, rng)
    book[c.OUTCOME] = rng.normal(650, 50, len(book))
    book["booked"] = 1 * ((book[c.OUTCOME] >= 620) & (rng.random(len(book)) < 0.9))
    columns = {"reported_group": c.REPORTED_GROUP, "features": ["booked"]}
    report = audited(book, {"threshold": 620, "favourable": "high"}, columns)
    assert "target_leakage" in report.finding("adjusted_gap", "black").rules
    columns["known_before"] = ["Booked"]
    report = audited(book, {"threshold": 620, "favourable": "high"}, columns)
    assert "target_leakage" not in report.finding("adjusted_gap", "black").rules


def test_a_segment_too_small_to_show_the_leak_is_not_cleared_either(rng):
    book = denials(8000, (0.28, 0.2), 0.3, rng)
    book["booked"] = 1 * ((book[c.OUTCOME] == 0) & (rng.random(len(book)) < 0.9))
    white_denial = (book[c.OUTCOME] == 1) & (book[c.REPORTED_GROUP] == "white")
    few = np.where(
        book[c.OUTCOME], white_denial & (white_denial.cumsum() <= 4), book.index % 8 == 0
    )
    book["branch"] = np.where(few, "small", "large")
    columns = {"reported_group": c.REPORTED_GROUP, "features": ["booked"]}
    report = audited(book, {"kind": "binary"}, columns, segments=["branch"])
    [small] = [segment for segment in report.segments if segment.value == "small"]
    [finding] = [f for f in small.findings if (f.measure, f.group) == ("adjusted_gap", "black")]
    assert "target_leakage" in finding.rules
    assert "out of the features" in summarize(report).groups[0].action


def test_even_blanks_that_hide_a_gap_are_cleared_only_if_they_are_undecided(rng):
    book = with_blanks(denials(60_000, (0.265, 0.2), 0.3, rng), (0.045, 0.045), rng)
    report = audited(book, {"kind": "binary"})
    finding = report.finding("raw_gap", "black")
    assert report.headline("raw_gap", "black").range_high < 0.05 < 0.065 < finding.high
    assert finding.why.code == "blank_outcomes"
    assert "outcome.blank" in summarize(report).groups[0].action
    undecided = audited(book, {"kind": "binary", "blank": "undecided"})
    assert undecided.finding("raw_gap", "black").verdict == CLEARED


def test_a_few_blanks_do_not_cost_a_fair_book_its_all_clear(rng):
    book = denials(60_000, (0.2, 0.2), 0.3, rng)
    book[c.OUTCOME] = book[c.OUTCOME].mask(rng.random(len(book)) < 0.025)
    assert {f.verdict for f in audited(book, {"kind": "binary"}).findings if f.high} == {CLEARED}


def test_surnames_alone_clear_nothing_unless_the_user_trusts_them(rng):
    book = all_clears.discounted_in_step(100_000, rng)
    finding = raw_gaps(book, PRICES)["black"]
    assert finding.verdict == "inconclusive" and "scarce_name" in finding.rules
    trusting = hard_books.settings({"limit": 50}, policy={"name_correlation": 0})
    assert raw_gaps(book, trusting)["black"].verdict == CLEARED


def test_surnames_alone_can_still_show_a_disparity(rng):
    book = all_clears.hidden_by_surnames(0, 1.0, 30_000, rng)
    book[c.OUTCOME] += 100 * (book["group"] == "black")
    assert raw_gaps(book, PRICES)["black"].verdict == "disparity"


@pytest.mark.parametrize(
    ("made_from", "verdict"), [("unknown", "inconclusive"), ("names", CLEARED)]
)
def test_supplied_probabilities_clear_only_if_the_user_vouches_for_them(rng, made_from, verdict):
    book = hard_books.as_supplied(Scenario().draw(30_000, rng), c.NAME_LIKELIHOOD)
    spec = hard_books.settings({"limit": 50}, proxy={"made_from": made_from})
    assert raw_gaps(book, spec)["black"].verdict == verdict


@pytest.mark.parametrize("recorded_as", ["white", None])
@pytest.mark.parametrize("reporting", [0.4, 1.0])
def test_groups_that_are_wrong_or_withheld_by_outcome_clear_nothing(rng, recorded_as, reporting):
    book = Scenario(binary=True).draw(40_000, rng).drop(columns=[c.SEX, c.REGION])
    reports = book["group"].where(rng.random(len(book)) < reporting)
    assert raw_gaps(book.assign(reported_group=reports), DENIALS)["black"].verdict == CLEARED
    wronged = (book["group"] == "black") & (book[c.OUTCOME] == 0) & (rng.random(len(book)) < 0.1)
    book = book.assign(outcome=book[c.OUTCOME] + wronged)
    finding = raw_gaps(book.assign(reported_group=reports.mask(wronged, recorded_as)), DENIALS)
    assert finding["black"].verdict != CLEARED


SHAPES = {
    "half pay more and half less": lambda luck: np.where(luck < 0.5, 200, -200),
    "most pay more and a few far less": lambda luck: np.where(luck < 0.9, 100, -900),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("groups", ["reported", "from names"])
def test_a_gap_that_the_mean_hides_is_shown_and_not_cleared(rng, shape, groups, name_proxy):
    book = draw_people(20_000, USUAL_SHARES, rng).rename(columns={"group": c.REPORTED_GROUP})
    black = book[c.REPORTED_GROUP] == "black"
    book[c.OUTCOME] = rng.normal(2000, 100, len(book)) + black * SHAPES[shape](rng.random(20_000))
    report = audited(book, {"limit": 50}, NAMES if groups == "from names" else None, name_proxy)
    finding = report.finding("raw_gap", "black")
    assert finding.why.code == "quantile_gap"
    assert "quantile_gap" not in report.finding("raw_gap", "hispanic").rules
    percent = finding.why.values["percent"]
    true = book.groupby(c.REPORTED_GROUP)[c.OUTCOME].quantile(percent / 100)
    row = report.headline(f"quantile_gap_{percent}", "black")
    assert row.range_low < true["black"] - true["white"] < row.range_high
    assert f"{percent}th percentile" in render_html(report).partition('id="quantiles"')[2]


@pytest.mark.parametrize(("mean", "members", "limit"), [(2, 10_000, None), (1000, 105, 50)])
def test_it_is_not_cleared_around_zero_or_in_a_small_group(rng, mean, members, limit):
    black = np.arange(30_000) < members
    book = pd.DataFrame({c.REPORTED_GROUP: np.where(black, "black", "white")})
    book[c.OUTCOME] = rng.normal(mean, 100, len(book)) + black * np.resize([200, -200], len(book))
    finding = raw_gaps(book, hard_books.settings({"limit": limit}))["black"]
    assert "quantile_gap" in finding.rules


@pytest.mark.parametrize("fair", [True, False])
def test_a_surcharge_that_begins_at_a_percentile_is_judged_by_who_pays_it(rng, fair):
    black = np.arange(10_000) < 2000
    book = pd.DataFrame({c.REPORTED_GROUP: np.where(black, "black", "white")})
    for _ in range(10):
        surcharge = np.where(rng.random(len(book)) < 0.103, 300, -35) * (black | fair)
        book[c.OUTCOME] = rng.normal(1000, 30, len(book)) + surcharge
        assert (raw_gaps(book, PRICES)["black"].verdict == CLEARED) == fair


def test_a_gap_in_rates_is_not_excused_by_the_adjusted_average(rng):
    book = denials(30_000, (0.022, 0.008), 0.3, rng)
    book[c.OUTCOME] = rng.uniform(1000, 1100, len(book)) + 100 * book[c.OUTCOME]
    book["age"] = rng.normal(size=len(book))
    columns = {"reported_group": c.REPORTED_GROUP, "features": ["age"]}
    [black] = summarize(audited(book, {"threshold": 1100}, columns)).groups[:1]
    assert "does not allow for the listed factors" in black.cause


@pytest.mark.parametrize("first_names", [("white",), ("white", "api")])
def test_no_group_is_blamed_on_surnames_that_first_names_contradict(rng, first_names, name_proxy):
    report = audited(hawaii(20_000, first_names, rng), {"limit": 50}, NAMES, name_proxy)
    finding = report.finding("raw_gap", "hispanic")
    assert (finding.verdict, finding.why.code) == ("inconclusive", "names_contradicted")
    assert report.finding("raw_gap", "api").verdict != CLEARED


def test_an_interval_of_eleven_clusters_against_two_hundred_covers(rng):
    cluster = np.repeat(np.arange(211), 20)
    book = pd.DataFrame({c.CLUSTER: cluster.astype(np.uint64)})
    book[c.REPORTED_GROUP] = np.where(cluster < 11, "black", "white")
    covered = []
    for _ in range(300):
        book[c.OUTCOME] = rng.normal(size=211)[cluster] + rng.normal(0, 0.3, len(book))
        sample, membership = fitted(book, PRICES)
        rows = headline_gaps(sample, None, Assessor.of(membership, PRICES)).results.estimates
        covered += [row.low < 0 < row.high for row in rows if row.measure == "raw_gap"]
    assert 0.93 <= np.mean(covered) <= 0.98


def test_the_people_affected_have_the_range_behind_the_verdict(rng):
    book = denials(3000, (0.24, 0.2), 0.1, rng)
    third = (book[c.REPORTED_GROUP] == "white") & (rng.random(len(book)) < 0.3)
    book[c.REPORTED_GROUP] = book[c.REPORTED_GROUP].mask(third, "hispanic")
    book["score"] = rng.normal(size=len(book))
    columns = {"reported_group": c.REPORTED_GROUP, "features": ["score"]}
    report = audited(book, {"kind": "binary"}, columns)
    finding, people = (
        report.finding("adjusted_gap", "black"),
        report.headline("people_affected", "black"),
    )
    members = (book[c.REPORTED_GROUP] == "black").sum()
    expected = finding.low * members, finding.high * members
    assert (people.range_low, people.range_high) == pytest.approx(expected, rel=0.01)
    assert people.range_low < people.low
