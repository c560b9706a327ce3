"""The weights and the group means, against plain formulas and known truth."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from benchmarks.studies import fitted
from benchmarks.synthetic import paper
from benchmarks.synthetic.scenarios import GAPS, Scenario
from fairness_core.data import columns as c
from fairness_core.data import sample
from fairness_core.inference.means import group_means
from fairness_core.proxy.shares import PSEUDO_RECORDS, estimate_shares, posterior


def outcome(block):
    return {"y": block[c.OUTCOME].to_numpy()}


def black_gap(frame, spec, **blocks):
    means = group_means(*fitted(frame, spec, **blocks), outcome, [c.OUTCOME])
    return means["y", "black"] - means["y", "white"]


@pytest.fixture(scope="module")
def book():
    return Scenario(gaps=GAPS).draw(20_000, np.random.default_rng(0))


def test_shares_are_the_fixed_point_of_em():
    likelihood = np.random.default_rng(0).dirichlet([0.3, 0.6, 1], size=2000)
    shares = np.full(3, 1 / 3)
    for _ in range(2000):
        shares = posterior(likelihood, shares).sum(axis=0) + PSEUDO_RECORDS
        shares /= shares.sum()
    np.testing.assert_allclose(estimate_shares(likelihood), shares, atol=1e-8)


def test_linear_means_are_a_regression_on_the_probabilities(make_spec):
    frame = paper.with_synthetic_proxy(paper.SITUATIONS[6], 5000, np.random.default_rng(0))
    means = group_means(*fitted(frame, make_spec(), block_rows=700), outcome, [c.OUTCOME])
    fit = sm.OLS(frame[c.OUTCOME], frame[c.family(c.GIVEN, "abc")]).fit(cov_type="HC0")
    np.testing.assert_allclose([means["y", g].linear for g in "abc"], fit.params, rtol=1e-7)
    np.testing.assert_allclose([means["y", g].error for g in "abc"], fit.bse, rtol=1e-7)


def test_weights_average_one_in_their_group_and_zero_outside(make_spec):
    groups = ["white", "black", "hispanic", "api"]
    book = Scenario(shares=dict.fromkeys(groups, 0.25)).draw(20_000, np.random.default_rng(0))
    membership = fitted(book, make_spec())[1]
    weights = pd.DataFrame(membership.weights(book), columns=membership.groups)
    averages = weights.groupby(book["group"]).mean().loc[groups, groups]
    np.testing.assert_allclose(averages, np.eye(4), atol=0.04)


def test_the_error_counts_the_estimated_shares(make_spec):
    """With an outcome that is the group itself, the shares' error is much of the whole."""
    rng, chances = np.random.default_rng(0), np.array([[0.6, 0.3, 0.1], [0.1, 0.3, 0.6]])
    groups, gaps = ["white", "black"], []
    for _ in range(300):
        black = rng.random(2000) < 0.3
        name = (rng.random((2000, 1)) > chances.cumsum(axis=1)[black.astype(int)]).sum(axis=1)
        frame = pd.DataFrame(chances.T[name], columns=c.family(c.NAME_LIKELIHOOD, groups))
        gaps.append(black_gap(frame.assign(outcome=1.0 + 5 * black), make_spec()))
    values, errors = np.array([(gap.value, gap.error) for gap in gaps]).T
    assert values.mean() == pytest.approx(5, abs=0.05)
    assert errors.mean() == pytest.approx(values.std(), rel=0.12)


def test_blocks_and_sampling_do_not_change_the_estimate(book, make_spec, monkeypatch):
    """Without places, whose priors rest on the sample: test_within_place.py has those."""
    book = book.drop(columns=[c.SEX, c.REGION, c.ZIP])
    whole = black_gap(book, make_spec())
    split = black_gap(book, make_spec(), block_rows=3000)
    assert (split.value, split.error) == pytest.approx((whole.value, whole.error), rel=1e-9)
    monkeypatch.setattr(sample, "PILOT_ROWS", 5000)
    sampled = black_gap(book, make_spec(), block_rows=3000)
    assert sampled.linear == pytest.approx(whole.linear, abs=0.05 * whole.error)
    assert sampled.error == pytest.approx(whole.error, rel=0.01)


def test_a_group_that_names_cannot_see_gets_a_reason(book, make_spec):
    membership = fitted(book, make_spec())[1]
    assert membership.withheld("multiracial").code == "not_told_apart"
    assert membership.withheld("black", "white") is None


def test_names_that_say_nothing_give_no_figures(book, make_spec):
    blank = book.assign(**{column: 1.0 for column in book if "likelihood" in column})
    membership = fitted(blank, make_spec())[1]
    assert all(membership.withheld(group) for group in membership.all_groups)


def test_reporting_by_approved_applicants_alone_is_not_trusted(book, make_spec):
    approved = book[c.OUTCOME] < 1000
    frame = book.assign(outcome=approved * 1.0, reported_group=book["group"].where(approved))
    membership = fitted(frame, make_spec())[1]
    assert membership.kind == "proxied"
    assert [check.name for check in membership.checks if not check.passed] == ["response_overlap"]


def test_a_rate_of_zero_is_not_certain(make_spec):
    frame = pd.DataFrame({c.REPORTED_GROUP: ["white", "black"] * 40, c.OUTCOME: 0.0})
    assert 1.96 * black_gap(frame, make_spec()).error > 3 / 40
