"""Estimates within place, against known truth and a regression with fixed effects."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from benchmarks import hard_books
from benchmarks import within_place as books
from benchmarks.studies import fitted
from fairness_core import audit
from fairness_core.data import columns as c
from fairness_core.data import sample
from fairness_core.evidence import BiasTerms
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.correction import correction
from fairness_core.inference.means import group_means
from fairness_core.inference.ranges import PANEL
from fairness_core.measures.gaps import headline_gaps
from fairness_core.membership.model import Membership
from fairness_core.proxy.groups import GROUPS
from fairness_core.verdicts.judge import judged

ROWS, CLEARED = 20_000, "no_material_disparity"
NATION, FEW, MANY = books.LAYOUTS


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    return {
        layout: books.priced(books.population(places(rng), ROWS, rng), rng)
        for layout, places in books.LAYOUTS.items()
    }


def outcome(block):
    return {"y": block[c.OUTCOME].to_numpy()}


def finding(book, price, made_from="unknown", limit=50):
    spec = hard_books.settings({"limit": limit}, proxy={"made_from": made_from})
    rows, membership = fitted(book.assign(**{c.OUTCOME: price}), spec)
    found = judged(headline_gaps(rows, None, Assessor.of(membership, spec)).results, spec.policy)
    return next(f for f in found.findings if (f.measure, f.group) == ("raw_gap", "black"))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("source", ["names", "supplied BISG"])
def test_the_means_are_a_fixed_effects_regression_and_weighting(people, source, weighted):
    book = books.SOURCES[source](people[FEW])
    weight = np.random.default_rng(0).choice([0.5, 1.5], ROWS) if weighted else np.ones(ROWS)
    book = book.assign(
        **{c.OUTCOME: book["both, opposed"]}, **{c.WEIGHT: weight} if weighted else {}
    )
    rows, membership = fitted(book.drop(columns="group"), hard_books.PRICES, block_rows=6000)
    assert membership.within_place.own_effect[:-1].all()
    p, y = membership.headline.probabilities(book), book[c.OUTCOME].to_numpy()
    design = np.column_stack([p[:, 1:], pd.get_dummies(book[c.ZIP])]).astype(float)
    beta = np.r_[0, sm.WLS(y, design, weight).fit().params[: p.shape[1] - 1]]
    expected = beta + (weight * (y - p @ beta)) @ p / (weight @ p)
    means = group_means(rows, membership, outcome, [c.OUTCOME])
    np.testing.assert_allclose([means["y", g].linear for g in membership.groups], expected, 1e-6)


@pytest.mark.parametrize("source", books.SOURCES)
@pytest.mark.parametrize("layout", books.LAYOUTS)
def test_gaps_by_place_by_race_and_by_both_are_found(people, layout, source):
    book = people[layout]
    gaps = books.raw_gaps(books.SOURCES[source](book))
    for gap, truth in list(zip(gaps, books.true_gaps(book), strict=True))[:3]:
        assert abs(gap.value - truth) < 3 * gap.error < 12


def test_the_standard_error_is_that_of_repeated_draws(people):
    rng, book = np.random.default_rng(0), books.with_bisg(people[FEW])
    draws = (
        book.sample(1500, replace=True, random_state=rng, ignore_index=True) for _ in range(80)
    )
    values, errors = np.array([(g.value, g.error) for g in (books.raw_gaps(d)[2] for d in draws)]).T
    assert errors.mean() == pytest.approx(values.std(), rel=0.2)


def test_blocks_sampling_and_storage_do_not_change_the_estimate(people, monkeypatch):
    book = people[NATION].assign(zip=lambda rows: rows[c.ZIP].mask(rows.index < 3000))
    whole, split = (books.raw_gaps(book, block_rows=n)[0] for n in (ROWS, 3000))
    assert (split.value, split.error) == pytest.approx((whole.value, whole.error), rel=1e-9)
    membership = fitted(book, hard_books.PRICES)[1]
    stored = Membership.model_validate_json(membership.model_dump_json())
    np.testing.assert_allclose(stored.weights(book), membership.weights(book))
    np.testing.assert_allclose(stored.weights(book).sum(axis=1), 1)
    monkeypatch.setattr(sample, "PILOT_ROWS", 8000)
    sampled = books.raw_gaps(book)[0]
    assert sampled.linear == pytest.approx(whole.linear, abs=whole.error)
    assert sampled.error == pytest.approx(whole.error, rel=0.05)


def test_every_measure_of_an_audit_is_within_place(people):
    """A price by territory, which regression on BISG would more than double, and would blame on
    the group even with the territory as a feature."""
    book = books.with_bisg(people[NATION]).assign(territory=people[NATION]["minority"])
    report = audit(
        book,
        outcome="place",
        favourable="low",
        threshold=1050,
        features=["territory"],
        probabilities={group: c.GIVEN + group for group in GROUPS},
        settings={"columns": {"zip": c.ZIP}, "model": {"max_epochs": 3, "draws": 6}},
    )
    rates = (book["place"] < 1050).groupby(book["group"]).mean()
    truths = {"raw_gap": books.true_gaps(book)[0], "impact_ratio": rates["black"] / rates["white"]}
    for measure, truth in (truths | {"adjusted_gap": 0}).items():
        row = report.headline(measure, "black")
        assert abs(row.estimate - truth) < 3 * row.error
    assert report.finding("raw_gap", "black").verdict == "disparity"
    assert report.finding("adjusted_gap", "black").verdict != "disparity"


def test_with_the_place_a_fair_price_is_cleared_if_the_user_vouches(people):
    book = books.with_bisg(people[NATION])
    fair = book["race"] - 60 * (book["group"] == "black")
    assert finding(book, fair).why.code == "unvouched_probabilities"
    assert finding(book, fair, "names_and_place").verdict == CLEARED


@pytest.mark.parametrize("made_from", ["unknown", "names_and_place"])
def test_without_the_place_nothing_is_cleared_and_the_column_is_named(people, made_from):
    """The discount by territory hides the surcharge from the regression."""
    book = books.with_bisg(people[NATION]).drop(columns=c.ZIP)
    price = book["race"] + 80 * (book["group"] == "black") - 55 * people[NATION]["minority"]
    means = price.groupby(book["group"]).mean()
    assert means["black"] - means["white"] > 60
    found = finding(book, price, made_from)
    assert found.verdict == "inconclusive"
    assert "`columns.zip`" in found.reason


@pytest.mark.parametrize(("limit", "verdict"), [(30, "disparity"), (100, "inconclusive")])
def test_without_the_place_a_disparity_needs_both_estimators(people, limit, verdict):
    book = books.with_bisg(people[NATION]).drop(columns=c.ZIP)
    found, truth = finding(book, book["place"], limit=limit), books.true_gaps(book)[0]
    assert found.verdict == verdict
    assert found.low < truth < 1.5 * truth < found.high


def test_a_place_that_the_probabilities_did_not_use_is_no_control(people):
    book = books.with_bisg(people[NATION])
    book[c.ZIP] = np.random.default_rng(0).permutation(book[c.ZIP])
    assert finding(book, book["place"], limit=100).why.code == "place_in_probabilities"


def test_records_that_show_the_place_overrule_a_user_who_denies_it(people):
    book = books.with_bisg(people[NATION])
    found = finding(book, book["place"], "names", limit=100)
    assert found.low < books.true_gaps(book)[0] < found.high < 100
    assert found.rules[-1] == "diluted"


def test_probabilities_from_place_alone_leave_nothing_to_compare(people):
    book = books.with_bisg(people[FEW])
    given = c.family(c.GIVEN, GROUPS)
    book[given] = book.groupby(c.ZIP)[given].transform("mean")
    membership = fitted(book, hard_books.PRICES)[1]
    assert membership.within_place is None and membership.lacks_place


def test_the_census_undoes_names_that_overstate_the_black_share(people):
    """As in the South, where white people bear names that the nation's tables call Black."""
    book = people[NATION].copy()
    book[c.NAME_LIKELIHOOD + "black"] *= 1.8
    gap, truth = books.raw_gaps(book)[1], books.true_gaps(book)[1]
    assert abs(gap.linear + gap.bias_terms.to_census - truth) < abs(gap.linear - truth) / 2


@pytest.mark.parametrize("source", ["names", "names without places", "BISG"])
def test_a_surcharge_is_not_cleared_where_the_black_share_is_overstated(people, source):
    """Two in five of those who seem Black are white people with the same names and places, so a
    surcharge of 55 reads about 33."""
    book, rng = people[NATION], np.random.default_rng(0).spawn(1)[0]
    black = (book["group"] == "black") & (rng.random(ROWS) < 0.6)
    book = books.with_bisg(book) if source == "BISG" else book
    book = book.drop(columns=c.ZIP) if source == "names without places" else book
    fair = rng.normal(1000, 100, ROWS)
    found = finding(book, fair + 55 * black, "names_and_place")
    assert (found.verdict, found.rules[-1]) == ("inconclusive", "diluted")
    assert finding(book, fair, "names_and_place").verdict == CLEARED


def test_the_dilution_is_the_inverse_of_the_reliability_whatever_the_rows_weigh(people):
    book = people[NATION].assign(**{c.OUTCOME: people[NATION]["race"]})
    membership = fitted(book, hard_books.PRICES)[1]
    weights = membership.headline
    expected = (weights.counts / weights.effective_counts)[weights.groups.index("black")]
    assert membership.dilutions["black"] == pytest.approx(expected, rel=0.02)
    assert membership.dilutions["hispanic"] < membership.dilution("hispanic", "white") == 2.5
    assert membership.dilution("white", "black") == membership.dilution("black", "white") > 1.5
    weighted = book.assign(**{c.WEIGHT: np.tile([0.1, 1.9], ROWS // 2)})
    found = fitted(weighted, hard_books.PRICES)[1].dilutions["black"]
    assert found == pytest.approx(expected, rel=0.1)
    reported = book.assign(**{c.REPORTED_GROUP: book["group"]})
    assert fitted(reported, hard_books.PRICES)[1].dilution("black", "white") == 1


@pytest.mark.parametrize(("to_census", "expected"), [(0.2, 0.2), (-0.05, -0.05), (-0.4, -0.09)])
def test_the_census_shrinks_a_gap_by_no_more_than_the_usual_bias(to_census, expected):
    terms = BiasTerms(-0.5, 0.0, 0.18 / PANEL.usual_bias, 1.0, (), to_census)
    assert correction(terms, PANEL) == pytest.approx(expected)
