"""Categories with many levels are absorbed, and give what a dense fit gives."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from fairness_core.data import encoding
from fairness_core.data.sample import Sample
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.quantity import Quantity
from fairness_core.measures import raw
from fairness_core.measures.drivers import find_drivers
from fairness_core.measures.regression import regress
from fairness_core.membership.fitting import fit_membership

LIKE = Quantity.independent(0, 1)


@pytest.fixture(scope="module")
def book():
    rng, n = np.random.default_rng(0), 3000
    place, dealer = rng.integers(30, size=n), rng.integers(12, size=n)
    black, x = rng.random(n) < 0.1 + place / 50, rng.normal(size=n)
    y = 0.3 * black + x + place / 20 + dealer % 3 / 2 + rng.normal(size=n)
    group = np.where(black, "black", "white")
    return pd.DataFrame({"y": y, "g": group, "place": place, "dealer": dealer, "x": x})


def sample_of(book, spec):
    features = book[["place", "dealer", "x"]].astype({"place": "str", "dealer": "str"})
    frame = features.add_prefix("feature:").assign(outcome=book["y"], reported_group=book["g"])
    sample = Sample.of(frame, spec, block_rows=1100)
    return sample, fit_membership(sample)


@pytest.mark.parametrize("logistic", [False, True])
@pytest.mark.parametrize("wide_from", [10, 20])
def test_the_coefficient_is_that_of_statsmodels(book, make_spec, monkeypatch, logistic, wide_from):
    monkeypatch.setattr(encoding, "MAX_DENSE_LEVELS", wide_from)
    book = book.assign(y=(book["y"] > 1.3).astype(float)) if logistic else book
    fit = regress(*sample_of(book, make_spec()), "plain", logistic=logistic)()
    formula = "y ~ I((g == 'black') * 1) + C(place) + C(dealer) + x"
    model = smf.logit(formula, book) if logistic else smf.ols(formula, book)
    other = model.fit(cov_type="HC0", **({"disp": 0} if logistic else {}))
    found, tolerance = fit.difference("black", "white", like=LIKE), 5e-3 if logistic else 1e-6
    assert len(fit.reduced) < 20
    assert found.value == pytest.approx(other.params.iloc[-2], rel=tolerance)
    assert found.error == pytest.approx(other.bse.iloc[-2], rel=tolerance)


def test_the_drivers_are_those_of_a_dense_fit(book, make_spec, monkeypatch):
    def drivers():
        sample, membership = sample_of(book, make_spec())
        means = raw.outcome_means(sample, membership)
        return find_drivers(sample, Assessor.of(membership, sample.spec))(means)

    dense = drivers()
    monkeypatch.setattr(encoding, "MAX_DENSE_LEVELS", 20)
    absorbed = drivers()
    for ours, theirs in zip(absorbed.parts, dense.parts, strict=True):
        assert (ours.feature, ours.estimate) == (theirs.feature, pytest.approx(theirs.estimate))
        assert ours.high - ours.low == pytest.approx(theirs.high - theirs.low, rel=0.05)
    for ours, theirs in zip(absorbed.features, dense.features, strict=True):
        assert ours.model_dump() == pytest.approx(theirs.model_dump())


def test_a_wide_category_that_is_the_group_leaves_no_coefficient(book, make_spec, monkeypatch):
    monkeypatch.setattr(encoding, "MAX_DENSE_LEVELS", 20)
    apart = book.assign(g=np.where(book["place"] < 10, "black", "white"))
    fit = regress(*sample_of(apart, make_spec()), "spline")()
    assert not fit.difference("black", "white", like=LIKE).defined
