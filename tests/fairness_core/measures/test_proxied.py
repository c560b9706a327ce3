"""From names alone, against a planted truth."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import wasserstein_distance

from benchmarks.studies import fitted
from benchmarks.synthetic.scenarios import Scenario
from fairness_core.data import columns as c
from fairness_core.measures.adjusted import adjusted_gap, residual_means
from fairness_core.measures.bounds import Band, pair_bounds
from fairness_core.measures.estimates import estimate_disparities
from fairness_core.measures.nuisances import MAX_RATIO, blends
from fairness_core.spec import Policy
from fairness_core.tarnet import fit_tarnet
from fairness_core.verdicts.judge import judged

DIRECT, CARRIED, THRESHOLD = 60, 90, 1050


@pytest.fixture(scope="module")
def book():
    """Black customers pay 60 more outright, and 90 more through a feature that stands in."""
    rng = np.random.default_rng(0)
    frame = Scenario(gaps={"black": DIRECT}).draw(20_000, rng).drop(columns=[c.SEX, c.REGION])
    stand_in = rng.normal(size=len(frame)) + (frame["group"] == "black")
    frame[c.FEATURE + "stand_in"] = stand_in
    return frame.assign(outcome=frame[c.OUTCOME] + CARRIED * stand_in, row=np.arange(len(frame)))


@pytest.fixture(scope="module")
def spec(make_spec):
    return make_spec({"threshold": THRESHOLD})


@pytest.fixture(scope="module")
def model(book, spec):
    return fit_tarnet(*fitted(book, spec))


@pytest.fixture(scope="module")
def found(book, model, spec):
    return estimate_disparities(*fitted(book, spec, block_rows=7000), model)


def black(found, measure, estimator=None):
    [row] = [
        row
        for row in found.estimates
        if (row.measure, row.group) == (measure, "black")
        and (row.estimator == estimator if estimator else row.headline)
    ]
    return row


def near(row, truth):
    """Within three standard errors, so that a dozen such checks do not fail by chance."""
    return abs(row.estimate - truth) < 3 * (row.high - row.low) / 3.92


def test_corrected_estimators_find_what_weighting_shrinks(found):
    for estimator in ("linear", "mixture"):
        assert near(black(found, "raw_gap", estimator), DIRECT + CARRIED)
    for estimator in ("weighting", "highest_probability"):
        assert black(found, "raw_gap", estimator).high < 0.9 * (DIRECT + CARRIED)


def test_the_adjusted_gap_and_the_regression_find_the_direct_part(found):
    assert near(black(found, "adjusted_gap"), DIRECT)
    assert near(black(found, "regression_coefficient"), DIRECT)
    assert [
        row.group for row in judged(found, Policy()).findings if row.verdict == "disparity"
    ] == ["black"] * 2


def test_the_adjusted_gap_is_its_formula(book, model, spec):
    sample, membership = fitted(book, spec)
    k, ref = model.groups.index("black"), model.groups.index("white")
    means, gate, w = model.predict(book), model.gate(book), membership.weights(book)
    score = (w[:, k] - w[:, ref] * gate[:, k] / gate[:, ref]) * (book[c.OUTCOME] - means[:, ref])
    gap = adjusted_gap(residual_means(sample, membership, model), "black", "white").quantity
    # The product also caps and normalises the gate's ratios.
    assert gap.value == pytest.approx(score.mean() / w[:, k].mean(), abs=gap.error / 2)


def test_the_gate_makes_up_for_a_useless_reference_head(book, model, spec, tmp_path):
    model.save(tmp_path)
    blind = type(model).load(tmp_path)
    for parameter in blind.network.heads.parameters():
        parameter.detach().zero_()
    means = residual_means(*fitted(book, spec), blind)
    assert adjusted_gap(means, "black", "white").quantity.value == pytest.approx(DIRECT, abs=25)


def test_drivers_rank_the_stand_in_first_and_recover_both_parts(found):
    first, *middle, rest = [part for part in found.drivers.parts if part.group == "black"]
    assert (first.feature, rest.feature) == ("stand_in", None)
    assert first.low < CARRIED < first.high
    assert rest.low < DIRECT < rest.high
    total = sum(part.estimate for part in (first, *middle, rest))
    assert total == pytest.approx(black(found, "raw_gap").estimate, abs=1e-9)
    best, second = found.drivers.features[:2]
    assert (best.feature, best.stand_in > 10 * second.stand_in) == ("stand_in", True)


def test_rate_measures_and_their_bounds_hold_the_truth(book, found):
    rates = (book[c.OUTCOME] < THRESHOLD).groupby(book["group"]).mean()
    odds = (1 - rates) / rates
    assert near(black(found, "marginal_effect"), rates["black"] - rates["white"])
    assert near(black(found, "denial_odds_ratio"), odds["black"] / odds["white"])
    bounds, gap = black(found, "rate_bounds"), black(found, "rate_gap_bounds")
    assert 0.05 < bounds.low < rates["black"] < bounds.high < 0.7
    assert gap.low < rates["black"] - rates["white"] < gap.high


def test_each_measure_has_one_headline_and_each_null_a_reason(found):
    rows = pd.DataFrame(row.model_dump() for row in found.estimates)
    assert (rows.groupby(["measure", "group"])["headline"].sum() == 1).all()
    assert rows["estimate"].isna().any()
    assert (rows["estimate"].isna() == rows["reason"].notna()).all()


def test_bounds_are_the_papers_equation():
    rng = np.random.default_rng(0)
    p, q, spread = rng.normal(100, 30, 500), rng.normal(0, 20, 500), rng.uniform(2, 9, (2, 500))
    bands = [Band.of(m.mean(), s.mean(), m, s) for m, s in zip((p, q), spread, strict=True)]
    pair = pair_bounds("p", "q", *bands)
    assert pair.low == pytest.approx(wasserstein_distance(p - spread[0], q + spread[1]))
    assert pair.high == pytest.approx(wasserstein_distance(q - spread[1], p + spread[0]))
    assert (pair.signed_low, pair.signed_high) == pytest.approx((pair.low, pair.high))


def test_features_that_say_nothing_of_the_group_leave_the_weights_alone(book, spec):
    sample, membership = fitted(book, spec)
    # A flat gate leaves ω at one, but for rounding, which people who share a name share.
    ratios = (
        1 - 1e-7 * membership.names.probabilities(sample.pilot)[:, [0] * len(membership.groups)]
    )
    assert blends(sample, membership, ratios, MAX_RATIO).max() < 1e-6
