"""Gaps at quantiles, against NumPy's quantiles and against known truth."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from benchmarks.hard_books import PRICES
from benchmarks.studies import fitted
from benchmarks.synthetic.scenarios import FEATURE_SHIFTS, Scenario
from fairness_core.data import columns as c
from fairness_core.evidence import QUANTILES
from fairness_core.inference.assessor import Assessor
from fairness_core.measures.gaps import headline_gaps
from fairness_core.tarnet import fit_tarnet

LEVELS = np.array(QUANTILES) / 100


def gaps(book, spec=PRICES, prefix="quantile_gap", network=False):
    sample, membership = fitted(book, spec)
    model = fit_tarnet(sample, membership) if network else None
    rows = headline_gaps(sample, model, Assessor.of(membership, spec)).results.estimates
    return pd.DataFrame(
        row.model_dump() for row in rows if row.group == "black" and row.measure.startswith(prefix)
    )


def two_groups(rng, rows):
    """The Black group's outcomes are twice as spread out."""
    black = rng.random(rows) < 0.3
    book = pd.DataFrame({c.REPORTED_GROUP: np.where(black, "black", "white")})
    return book.assign(outcome=rng.normal(1000, np.where(black, 200, 100)))


@pytest.mark.parametrize("weighted", [False, True])
def test_with_reported_groups_they_are_numpys(weighted):
    rng = np.random.default_rng(0)
    book = two_groups(rng, 10_000)
    weights = pd.Series(rng.integers(1, 4, len(book)) if weighted else 1.0, book.index)
    own = {
        group: np.quantile(rows[c.OUTCOME].repeat(weights[rows.index]), LEVELS)
        for group, rows in book.groupby(c.REPORTED_GROUP)
    }
    found = gaps(book.assign(**{c.WEIGHT: weights * 1.0}) if weighted else book)
    assert found["estimate"].to_numpy() == pytest.approx(own["black"] - own["white"], abs=0.5)


def test_their_intervals_cover():
    found = pd.concat(gaps(two_groups(rng, 2000)) for rng in np.random.default_rng(0).spawn(100))
    true = np.tile(100 * norm.ppf(LEVELS), 100)
    assert 0.93 <= ((found["low"] < true) & (true < found["high"])).mean() <= 0.975


def test_a_spread_that_the_features_explain_is_not_in_the_adjusted_ones(make_spec):
    book = Scenario(feature_shifts=FEATURE_SHIFTS).draw(8000, np.random.default_rng(0))
    book[c.REPORTED_GROUP] = book["group"]
    spec = make_spec(model={"max_epochs": 8})
    found = gaps(book, spec, ("quantile_gap", "adjusted_quantile_gap"), network=True)
    raw, adjusted = np.split(found["estimate"].to_numpy(), 2)
    assert raw.min() > 50 and np.abs(adjusted).max() < 20


def test_a_small_group_has_only_the_inner_quantiles():
    measures = gaps(two_groups(np.random.default_rng(0), 200))["measure"]
    assert list(measures) == ["quantile_gap_25", "quantile_gap_50", "quantile_gap_75"]


def test_a_withheld_groups_value_plays_no_part():
    book = pd.DataFrame({c.REPORTED_GROUP: ["black", "white"] * 1000 + ["aian"]})
    usual = np.random.default_rng(0).choice([0.0, 1000.0], 2000, p=[0.8, 0.2])
    one, other = (gaps(book.assign(outcome=[*usual, own]))["estimate"] for own in (3.0, 437.0))
    assert list(one) == pytest.approx(list(other))


def test_a_median_between_two_products_is_not_sure_by_chance():
    covered = []
    for rng in np.random.default_rng(0).spawn(40):
        book = two_groups(rng, 20_000)
        book[c.OUTCOME] = rng.normal(rng.choice([500, 1000], len(book)), 30)
        [row] = gaps(book, prefix="quantile_gap_50").itertuples()
        covered.append(row.low < 0 < row.high)
    assert sum(covered) >= 36
