"""Books with more territories than the network has indicators, against their planted truth."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from benchmarks.studies import fitted
from fairness_core import audit
from fairness_core.data import columns as c
from fairness_core.measures.category_odds import fit_category_odds

ROWS, TERRITORIES = 20_000, 300


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def audited(black, territory, outcome, settings=None, **others):
    frame = pd.DataFrame(
        {"race": np.where(black, "black", "white"), "territory": [f"T{t}" for t in territory]}
    ).assign(y=outcome, **others)
    return audit(
        frame,
        outcome="y",
        favourable="low",
        reported_group="race",
        features=list(frame.columns.intersection(["territory", "x"])),
        settings={"model": {"max_epochs": 5, "draws": 4}} | (settings or {}),
    )


def segregated(rng, rows=ROWS, territories=TERRITORIES):
    """Each row's group and territory, and that territory's Black share."""
    territory = rng.integers(territories, size=rows)
    share = rng.beta(0.8, 2, territories)[territory]
    return rng.random(rows) < share, territory, share


def gap(report, measure="adjusted_gap"):
    return report.headline(measure, "black").estimate


@pytest.mark.parametrize(("city_price", "penalty"), [(200, 0), (-200, 70)])
def test_one_large_territory_neither_makes_a_gap_nor_hides_one(rng, city_price, penalty):
    territory = rng.integers(1, TERRITORIES, size=ROWS) * (rng.random(ROWS) < 0.7)
    black = rng.random(ROWS) < np.where(territory == 0, 0.6, 0.1)
    price = 1200 + city_price * (territory == 0) + penalty * black + rng.normal(0, 50, ROWS)
    assert gap(audited(black, territory, price)) == pytest.approx(penalty, abs=3)


def test_a_tariff_that_multiplies_its_factors_makes_no_gap(rng):
    black, territory, share = segregated(rng)
    x = rng.normal(size=ROWS) + 0.8 * black
    price = 1000 * np.exp(0.3 * x + 1.2 * (share - 0.3)) + rng.normal(0, 30, ROWS)
    report = audited(black, territory, price, x=x)
    assert gap(report) == pytest.approx(0, abs=5)
    for percent in (10, 90):
        assert gap(report, f"adjusted_quantile_gap_{percent}") == pytest.approx(0, abs=10)


def test_a_penalty_where_the_group_lives_counts_for_each_of_its_people(rng):
    territory = rng.integers(TERRITORIES, size=ROWS)
    inner = territory < TERRITORIES // 8
    black = rng.random(ROWS) < np.where(inner, 0.8, 0.1)
    price = rng.normal(1000, 30, TERRITORIES)[territory] + rng.normal(0, 50, ROWS)
    report = audited(black, territory, price + 60 * (black & inner))
    assert gap(report) == pytest.approx(60 * inner[black].mean(), abs=5)


def test_dealers_are_not_flagged_for_the_territories_that_they_serve(rng):
    black, territory, _ = segregated(rng)
    dealer = territory // 4
    price = rng.normal(1000, 100, TERRITORIES)[territory] + rng.normal(0, 50, ROWS)
    price += 60 * (black & (dealer < 3))
    settings = {"columns": {"officer": "dealer"}}
    report = audited(black, territory, price, settings, dealer=[f"D{d}" for d in dealer])
    assert {each.officer for each in report.officers.gaps if each.flagged} == {"D0", "D1", "D2"}


@pytest.mark.parametrize("book", ["plain", "renewals", "direct sales"])
def test_a_dealers_gap_is_not_drawn_toward_the_books_by_segregated_territories(rng, book):
    territory = rng.integers(TERRITORIES, size=ROWS)
    dealer = territory // 15
    black = rng.random(ROWS) < np.where(dealer % 4 == 0, np.where(territory % 2, 0.85, 0.05), 0.3)
    price = rng.normal(1000, 50, ROWS) + 100 * (black & (dealer < 5))
    columns, others = {"officer": "dealer"}, {"dealer": pd.Series(dealer.astype(str))}
    if book == "renewals":
        person = np.arange(ROWS) // 4
        black, territory, price = black[person], territory[person], price[person]
        columns["cluster"], others = (
            "person",
            {"dealer": dealer[person].astype(str), "person": person},
        )
    if book == "direct sales":
        direct = rng.random(ROWS) < 0.7
        price -= 100 * (black & (dealer < 5) & direct)
        others["dealer"] = others["dealer"].mask(direct)
    gaps = audited(black, territory, price, {"columns": columns}, **others).officers.gaps
    assert {each.officer for each in gaps if each.flagged} == set("01234")
    for each in gaps:
        middle, truth = (each.low + each.high) / 2, 100 * (int(each.officer) < 5)
        assert middle == pytest.approx(truth, abs=each.high - each.low)


@pytest.mark.parametrize(("territories", "slope", "penalty"), [(200, 2, 0), (3000, -2, 0.08)])
def test_the_risk_of_small_territories_is_allowed_for(rng, territories, slope, penalty):
    """Denials follow the risk, which follows the territory's Black share."""
    rows = 30_000
    black, territory, share = segregated(rng, rows, territories)
    x = rng.normal(size=rows)
    risk = expit(-1.2 + 0.6 * x + slope * (share - 0.25))
    denied, defaulted = (rng.random(rows) < p for p in (1.2 * risk + penalty * black, risk))
    settings = {"columns": {"truth": "defaulted"}}
    report = audited(black, territory, denied * 1, settings, x=x, defaulted=defaulted * 1)
    assert gap(report, "risk_adjusted_gap") == pytest.approx(penalty, abs=0.02)


def test_territories_with_no_other_cluster_leave_no_risk_adjusted_gap(rng):
    black, territory, _ = segregated(rng, 6000)
    x = rng.normal(size=6000)
    denied, defaulted = (rng.random((2, 6000)) < expit(x)) * 1
    settings = {"columns": {"truth": "defaulted", "cluster": "town"}}
    report = audited(black, territory, denied, settings, x=x, defaulted=defaulted, town=territory)
    finding = report.finding("risk_adjusted_gap", "black")
    assert (finding.verdict, finding.rules) == ("inconclusive", ["unknown_risks"])
    assert gap(report, "risk_adjusted_gap") is None


def test_a_weak_risk_model_does_not_clear_a_penalty(rng):
    black, territory, share = segregated(rng, 16_000, 1500)
    x = rng.normal(size=16_000)
    risk = expit(-1.2 + 0.1 * x - 2 * (share - 0.25))
    denied, defaulted = (rng.random(16_000) < p for p in (1.1 * risk + 0.08 * black, risk))
    settings = {"columns": {"truth": "defaulted"}}
    report = audited(black, territory, denied * 1, settings, x=x, defaulted=defaulted * 1)
    finding = report.finding("risk_adjusted_gap", "black")
    assert finding.low < 0.08 < finding.high


def test_one_cluster_for_every_record_gets_no_verdict(rng):
    black, territory, _ = segregated(rng, 2000, 10)
    denied, defaulted = rng.integers(2, size=(2, 2000))
    settings = {"columns": {"truth": "defaulted", "cluster": "firm"}}
    report = audited(black, territory, denied, settings, defaulted=defaulted, firm="A")
    assert {finding.verdict for finding in report.findings} <= {"inconclusive"}


@pytest.mark.parametrize("from_names", [False, True])
@pytest.mark.parametrize("alike", [False, True])
def test_each_territorys_odds_are_learnt_as_far_as_they_differ(rng, make_spec, from_names, alike):
    black, territory, share = segregated(rng)
    if alike:
        black, share = rng.random(ROWS) < 0.3, np.full(ROWS, 0.3)
    name = np.exp(2 * (rng.normal(size=ROWS) + 2 * black) - 2)  # a likelihood ratio
    likelihood = np.c_[np.ones(ROWS), name] if from_names else np.c_[~black, black] * 1.0
    column, levels = c.FEATURE + "territory", [str(t) for t in range(TERRITORIES)]
    frame = pd.DataFrame({column: territory.astype(str), c.OUTCOME: rng.normal(size=ROWS)})
    sample, _ = fitted(frame.assign(reported_group="white"), make_spec())
    gate = np.tile([0.5, 0.5], (ROWS, 1))
    odds = fit_category_odds(sample, {column: levels}, gate, likelihood)
    error = odds.applied(gate, sample.pilot)[:, 1] - share
    assert abs(error.mean()) < 0.01
    assert error.std() < (0.01 if alike else 0.085)
