"""The test against peers, beside a plain implementation and a known truth."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from benchmarks.redlining import verdicts_of
from fairness_core.measures.peer_spread import OUTLIERS, PeerSpread, ratio_interval
from fairness_core.synthetic.markets import USUAL_SHARE, honest_shares


def on_a_fine_grid(hits, total, x, n, nodes=300):
    middles = (np.arange(nodes) + 0.5) / nodes
    mean, rho = np.meshgrid(stats.beta.ppf(middles, 0.5, 0.5), (0.95 * middles) ** 2)
    a, b = (each.reshape(-1, 1) * (1 / rho.reshape(-1, 1) - 1) for each in (mean, 1 - mean))
    density = np.log((1 - OUTLIERS) * stats.betabinom.pmf(x, n, a, b) + OUTLIERS / (n + 1)).sum(1)
    weights = np.exp(density - logsumexp(density))
    held = weights > 1e-12
    tails = stats.betabinom.pmf(np.arange(hits + 1), total, a[held], b[held]).sum(axis=1)
    return weights[held] @ tails


@pytest.mark.parametrize(("peers", "hits"), [(5, 0), (5, 20), (15, 12), (15, 35)])
def test_the_chance_equals_a_plain_sum_over_a_fine_grid(peers, hits):
    rng = np.random.default_rng(peers)
    n = rng.integers(60, 240, peers)
    x = rng.binomial(n, honest_shares(peers, rng))
    found = PeerSpread(x, n).chance_of_at_most(hits, 120)
    assert found == pytest.approx(on_a_fine_grid(hits, 120, x, n), rel=0.05)


def test_peers_that_are_all_alike_give_the_binomial_test():
    x, n = np.full(400, 30), np.full(400, 100)
    found = PeerSpread(x, n).chance_of_at_most(20, 100)
    assert found == pytest.approx(stats.binom.cdf(20, 100, 0.3), rel=0.05)


def test_a_specialist_and_another_avoider_do_not_hide_the_lender():
    x, n = np.r_[np.arange(260, 340, 5), 950, 50], np.full(18, 1000)
    assert PeerSpread(x, n).chance_of_at_most(100, 1000) < 1e-3


def test_the_interval_of_the_ratio_covers():
    rng, missed = np.random.default_rng(0), 0
    for _ in range(400):
        n = rng.integers(100, 400, 6)
        x = rng.binomial(n, rng.beta(9, 21, 6))
        low, high = ratio_interval(rng.binomial(200, 0.24), 200, x, n, 0.025)
        missed += not low <= 0.8 <= high
    assert 2 <= missed <= 24


def test_those_who_avoid_minority_tracts_are_found_and_few_others():
    rng = np.random.default_rng(0)
    totals = rng.lognormal(6, 0.6, 200).astype(int) + 100
    shares = np.r_[[0.3 * USUAL_SHARE] * 5, honest_shares(195, rng)]
    found = verdicts_of(rng.binomial(totals, shares), totals)
    assert found["flagged"][:5].all()
    assert found["flagged"][5:].mean() <= 0.05 < found["binomial"][5:].mean()
