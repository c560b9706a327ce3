import numpy as np
import pytest

from benchmarks import pe_table1, quantifiers
from fairness_core.inference.quantity import span
from fairness_core.monitoring.quantifier import METHODS, fit_quantifier


def numbered(frame):
    return frame.assign(row=np.arange(len(frame)))


@pytest.fixture(scope="module")
def fitted(settings, draw):
    quantifier = fit_quantifier(numbered(draw(0, rows=9000)), settings())
    return quantifier, quantifier.measure(numbered(draw(1, rates=(0.4, 0.6))))


def scores_of_b(moments):
    rows = moments.frame.query("reported_group == 'b'")
    return rows["score"], rows["truth"]


def test_the_scaled_average_is_the_papers_formula(fitted):
    quantifier, period = fitted
    old, truth = scores_of_b(quantifier.baseline)
    negative, positive = old.groupby(truth).mean()
    plain = (scores_of_b(period)[0].mean() - negative) / (positive - negative)
    found = quantifier.prevalence(period, "b", "scaled_average")
    assert found.value == pytest.approx(plain, abs=0.005)


def test_em_is_the_fixed_point_of_saerens_iteration(fitted):
    quantifier, period = fitted
    knots = quantifier.baseline.signals.knots

    def histogram(scores):
        return np.array([np.interp(scores, knots, hat).mean() for hat in np.eye(len(knots))])

    old, truth = scores_of_b(quantifier.baseline)
    negative, positive = histogram(old[truth == 0]), histogram(old[truth == 1])
    now, rate = histogram(scores_of_b(period)[0]), truth.mean()
    for _ in range(500):
        rate = now @ (rate * positive / (rate * positive + (1 - rate) * negative))
    found = truth.mean() + quantifier.change(period, "b", "em").value
    assert found == pytest.approx(rate, abs=0.002)


def test_intervals_count_a_small_training_set(settings, draw):
    covered = dict.fromkeys(METHODS, 0)
    for seed in range(30):
        quantifier = fit_quantifier(numbered(draw(seed, rows=500)), settings())
        period = quantifier.measure(numbered(draw(100 + seed, rates=(0.4, 0.6))))
        for method in METHODS:
            low, high = span(quantifier.prevalence(period, "b", method))
            covered[method] += low <= 0.6 <= high
    assert min(covered.values()) >= 26


def test_features_that_say_nothing_give_no_estimate(settings, draw):
    quantifier = fit_quantifier(numbered(draw(0, signal=0)), settings())
    period = quantifier.measure(numbered(draw(1, signal=0)))
    assert quantifier.withheld(period, "b").code == "weak_features"


def test_planted_shifts_on_adult_are_recovered():
    found = quantifiers.run(1, peers=False).groupby("method")[["error", "covered"]].mean()
    assert (found["error"] < 0.02).all() and (found["covered"] >= 0.85).all()


def test_no_split_of_german_credit_explodes():
    found = pe_table1.run("German, by age", 8)
    assert found["pe"].between(0.3, 1.6).all()
    assert found["pe"].to_numpy() == pytest.approx(found["quantifier"], abs=0.03)


def test_on_compas_the_pe_classifier_is_nearer_the_true_ratio_at_little_cost(validation_data):
    mean = pe_table1.run("COMPAS", 8).mean()
    assert abs(mean["pe"] - mean["true"]) < abs(mean["baseline"] - mean["true"])
    assert mean["baseline_accuracy"] - mean["pe_accuracy"] < 0.041
