"""The logistic regressions, against scikit-learn."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from fairness_core.membership.softmax import fit_logistic, fit_softmax, ridge_logit

ROWS, RIDGE = 1000, 0.25
RNG = np.random.default_rng(0)
X = np.column_stack([np.ones(ROWS), RNG.normal(size=(ROWS, 3))])
CHANCES = expit(3 * X[:, 1] - 1)
FLAGS, ONES = RNG.random(ROWS) < CHANCES, np.ones(ROWS)
CASES = {
    "plain": (X, FLAGS, ONES),
    "separated": (X, X[:, 1] > 0, ONES),
    "one class": (X, np.zeros(ROWS), ONES),
    "probabilities": (X, CHANCES, ONES),
    "collinear": (np.column_stack([X, X[:, 1], X[:, 1] + X[:, 2]]), FLAGS, ONES),
    "uneven weights": (X, FLAGS, RNG.lognormal(0, 4, ROWS)),
    "huge weights": (X, FLAGS, 1e9 * ONES),
}


@pytest.mark.parametrize(("design", "flags", "weights"), CASES.values(), ids=CASES)
def test_the_ridge_logit_is_scikit_learns(design, flags, weights):
    """There each row is entered as a 1 and as a 0, with its weight shared between them."""
    model = LogisticRegression(C=1 / RIDGE, fit_intercept=False, solver="newton-cholesky", tol=1e-9)
    shared = np.r_[weights * flags, weights * (1.0 - flags)]
    expected = model.fit(np.vstack([design, design]), np.r_[ONES, 0 * ONES], shared).coef_[0]
    ridge, p = np.full(design.shape[1], RIDGE), expit(design @ expected)
    coefficients, information = ridge_logit(design, flags, weights, ridge)
    np.testing.assert_allclose(coefficients, expected, atol=1e-5)
    hessian = (design.T * (weights * p * (1 - p))) @ design + np.diag(ridge)
    np.testing.assert_allclose(information, hessian, atol=1e-3 * hessian.max())


def test_the_logistic_fit_is_the_softmax_of_two_classes():
    targets = np.column_stack([~FLAGS, FLAGS]) * 1.0
    beta = fit_softmax(X, targets, np.zeros_like(targets), penalty=30)
    np.testing.assert_allclose(fit_logistic(X, FLAGS, 30), beta[:, 1] - beta[:, 0], atol=2e-3)
