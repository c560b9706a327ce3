from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from fairness_core.membership import name_effects as module
from fairness_core.membership.name_effects import SharedNames


def name_effects(keys, residuals):
    return SharedNames.of(keys).effects(residuals)


def test_the_covariance_is_the_mean_product_over_pairs(monkeypatch):
    monkeypatch.setattr(module, "EXPECTED_CORRELATION", 0)
    rng = np.random.default_rng(0)
    keys, u = rng.integers(0, 9, 80), rng.normal(size=(80, 2))
    pairs = [np.outer(u[i], u[j]) for i, j in permutations(range(80), 2) if keys[i] == keys[j] != 0]
    np.testing.assert_allclose(name_effects(pd.Series(keys), u).covariance, np.mean(pairs, axis=0))


def test_a_planted_variance_is_recovered():
    rng = np.random.default_rng(0)
    keys = rng.integers(1, 3000, 30_000)
    found = name_effects(
        pd.Series(keys), 0.5 * rng.normal(size=(3000, 1))[keys] + rng.normal(size=(30_000, 1))
    )
    assert found.covariance.item() == pytest.approx(0.25, rel=0.1)
    assert found.z.item() > 10


@pytest.mark.parametrize("rate", [0.5, 0.03])
def test_without_effects_the_score_keeps_its_level(rate):
    rng = np.random.default_rng(0)
    keys = pd.Series(rng.zipf(1.3, 3000))
    z = name_effects(keys, (rng.random((3000, 1500)) < rate) - rate).z
    assert np.mean(z > 2.326) < 0.015
    assert np.mean(z > 1) == pytest.approx(0.159, abs=0.04)


def test_too_few_shared_names_give_no_answer():
    assert SharedNames.of(pd.Series(np.arange(500))) is None
