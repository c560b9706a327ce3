import numpy as np
import pytest

from fairness_core.inference.quantity import NameContrast, Quantity, Source, span

COVARIANCE = np.array([[0.04, 0.01], [0.01, 0.09]]) / 100


@pytest.mark.parametrize(
    "formula",
    [
        lambda a, b: a - 2 * b,
        lambda a, b: a * b + 1,
        lambda a, b: (1 - a) / b,
        lambda a, b: -a / (a + b),
    ],
)
def test_errors_match_simulation(formula):
    a, b = Source(COVARIANCE, COVARIANCE).quantities(np.array([3.0, 2.0]))
    simulated = formula(*np.random.default_rng(0).multivariate_normal([3, 2], COVARIANCE, 50_000).T)
    assert formula(a, b).value == pytest.approx(formula(3.0, 2.0))
    assert formula(a, b).error == pytest.approx(simulated.std(), rel=0.02)


def test_log_and_root_scale_the_error():
    four = Quantity.independent(4.0, 0.2)
    assert four.log().error == pytest.approx(0.05)
    assert (four.sqrt().value, four.sqrt().error) == pytest.approx((2, 0.05))


def test_errors_average_out_but_name_bias_does_not():
    periods = (Source(4 * np.eye(1), 9 * np.eye(1)).quantities(np.ones(1))[0] for _ in range(4))
    mean = (sum(periods) / 4).figure
    assert (mean.error, mean.name_bias) == pytest.approx((1, 3))


def test_the_allowance_is_the_larger_of_the_supposed_bias_and_a_move_beyond_chance():
    moves = [
        NameContrast(np.array([9.0, 2.0]), np.eye(2)),
        NameContrast(np.array([1.0, 1.0]), np.eye(2)),
    ]
    a, b = Source(np.eye(2), 400 * np.eye(2), moves).quantities(np.zeros(2))
    assert tuple(q.figure.disagreement for q in (a, b, a - b)) == pytest.approx(
        (9 + 2, 0, 7 + 2 * 2**0.5)
    )
    assert [span(a, rho)[1] - span(a)[1] for rho in (0, 0.2, 1)] == pytest.approx([0, 11, 20])


def test_impossible_arithmetic_is_undefined():
    zero = Quantity.independent(0, 1)
    assert not any(q.defined for q in (zero.log(), zero.sqrt(), zero / zero, zero.log() + 1))
