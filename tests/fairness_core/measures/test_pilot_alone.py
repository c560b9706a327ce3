"""The figures that are fitted on the pilot, in a table four times its size."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from benchmarks.studies import fitted
from fairness_core.data import columns as c
from fairness_core.data import sample as samples
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.quantity import UNDEFINED
from fairness_core.measures import adjusted, raw
from fairness_core.measures.drivers import find_drivers
from fairness_core.measures.other_estimators import comparison_means
from fairness_core.measures.regression import regress
from fairness_core.tarnet import fit_tarnet

ROWS, DIRECT, CARRIED = 24_000, 60, 90
STAND_IN = c.FEATURE + "stand_in"


@pytest.fixture(scope="module")
def book():
    rng = np.random.default_rng(0)
    p = rng.beta(0.3, 0.7, ROWS)
    black = rng.random(ROWS) < p
    stand_in = rng.normal(size=ROWS) + black
    frame = pd.DataFrame(np.c_[1 - p, p], columns=c.family(c.GIVEN, ["white", "black"]))
    frame[STAND_IN], frame[c.FEATURE + "noise"] = stand_in, rng.normal(size=ROWS)
    outcome = DIRECT * black + CARRIED * stand_in + rng.normal(1000, 100, ROWS)
    return frame.assign(outcome=outcome, group=np.where(black, "black", "white"))


@pytest.fixture
def fit(make_spec, monkeypatch):
    def fit(frame, pilot_rows):
        monkeypatch.setattr(samples, "PILOT_ROWS", pilot_rows)
        return fitted(frame, make_spec(model={"max_epochs": 3}), block_rows=10_000)

    return fit


def drivers(sample, membership):
    means = raw.outcome_means(sample, membership)
    return find_drivers(sample, Assessor.of(membership, sample.spec))(means), means


@pytest.mark.parametrize("reported", [False, True])
def test_drivers_add_up_to_the_whole_gap_and_hold_the_truth(book, fit, reported):
    book = book.assign(reported_group=book["group"]) if reported else book
    whole, _ = drivers(*fit(book, ROWS))
    sample, membership = fit(book, ROWS // 4)
    found, means = drivers(sample, membership)
    assert (whole.sampled_rows, found.sampled_rows) == (None, len(sample.pilot))
    assert [part.feature for part in found.parts] == ["stand_in", "noise", None]
    for part, truth in zip(found.parts, (CARRIED, 0, DIRECT), strict=True):
        assert part.estimate == pytest.approx(truth, abs=3 * (part.high - part.low) / 3.92)
    total = sum(part.estimate for part in found.parts)
    assert total == pytest.approx(raw.gap(means, "black", "white").value)
    for ours, theirs in zip(found.features, whole.features, strict=True):
        assert ours.stand_in == pytest.approx(theirs.stand_in, abs=0.02)
        assert ours.importance == pytest.approx(theirs.importance, abs=0.03)


def test_a_group_that_is_scarce_in_the_pilot_gets_drivers_from_every_row(book, fit):
    book = book.assign(reported_group=book["group"].mask(book.index < 30, "aian"))
    found, whole = (drivers(*fit(book, rows))[0] for rows in (ROWS // 40, ROWS))
    assert found.sampled_rows is None
    ours, theirs = ([p for p in each.parts if p.group == "aian"][-1] for each in (found, whole))
    assert (ours.low, ours.high) == pytest.approx((theirs.low, theirs.high), abs=1)


def test_the_rest_has_the_error_of_the_pilots_regression(book, fit):
    sample, membership = fit(book.assign(reported_group=book["group"]), ROWS // 4)
    rest, pilot = drivers(sample, membership)[0].parts[-1], sample.pilot
    design = sm.add_constant(np.c_[pilot["group"] == "black", pilot[STAND_IN]])
    error = sm.OLS(pilot[c.OUTCOME].to_numpy(), design).fit(cov_type="HC0").bse[1]
    assert rest.high - rest.low == pytest.approx(2 * 1.96 * error, rel=0.05)


def test_the_mixture_is_that_of_the_pilot_and_the_others_use_every_row(book, fit):
    def gaps(sample, membership):
        found = comparison_means(sample, membership)
        return [raw.gap(found[name], "black", "white") for name in ("mixture", "weighting")]

    sample, membership = fit(book, ROWS // 4)
    mixture, weighting = gaps(sample, membership)
    alone, _ = gaps(*fit(sample.pilot, ROWS))
    whole, whole_weighting = gaps(*fit(book, ROWS))
    assert mixture.value == pytest.approx(DIRECT + CARRIED, abs=3 * mixture.error)
    # The likelihoods still have the whole table's shares.
    assert mixture.value == pytest.approx(alone.value, abs=alone.error / 3)
    assert mixture.error == pytest.approx(alone.error, rel=0.02)
    assert mixture.error == pytest.approx(2 * whole.error, rel=0.1)
    assert weighting.value == pytest.approx(whole_weighting.value)


def test_categories_that_the_pilot_lacks_are_not_taken_for_the_baseline(book, fit):
    """They are dear, and hold many of the group, who pay what their neighbours do."""
    rng, black = np.random.default_rng(1), book["group"] == "black"
    remote = rng.random(ROWS) < np.where(black, 0.1, 0.02)
    tract = np.where(remote, rng.integers(1, 200, ROWS), 0)
    book = book[["group"]].assign(outcome=rng.normal(1000, 10, ROWS) + 500 * remote)
    book[c.REPORTED_GROUP], book[c.FEATURE + "tract"] = book["group"], tract.astype(str)
    sample, membership = fit(book, ROWS // 4)
    assert len(sample.unseen_levels[c.FEATURE + "tract"]) > 20

    within = black - black.groupby(tract).transform("mean")
    exact = within @ book[c.OUTCOME] / (within @ within)
    found = regress(sample, membership, "plain")().difference("black", "white", like=UNDEFINED)
    assert found.value == pytest.approx(exact, abs=1e-6)
    assert drivers(sample, membership)[0].parts[-1].estimate == pytest.approx(exact, abs=1e-6)
    residuals = adjusted.residual_means(sample, membership, fit_tarnet(sample, membership))
    gap = adjusted.adjusted_gap(residuals, "black", "white")
    assert gap.quantity.value == pytest.approx(0, abs=0.5)
    assert 0.01 < gap.incomparable < 0.1


def test_a_withheld_group_that_the_pilot_lacks_leaves_the_errors_alone(book, fit):
    book = book.assign(reported_group=book["group"], outcome=book[c.OUTCOME] + 100_000)
    unseen = book.index.difference(fit(book, ROWS // 4)[0].pilot[c.ROW])
    book.loc[unseen[:5], c.REPORTED_GROUP] = "aian"
    ours, exact = (regress(*fit(book, rows), "plain")().covariance for rows in (ROWS // 4, ROWS))
    assert ours[-1, -1] == pytest.approx(exact[-1, -1], rel=0.01)


def test_a_rate_that_only_the_pilot_puts_below_zero_gets_its_coefficient(book, fit):
    black, rng = book["group"] == "black", np.random.default_rng(1)
    in_pilot = book.index.isin(fit(book, ROWS // 4)[0].pilot[c.ROW])
    unlikely = book[c.GIVEN + "black"] < 0.2
    rate = np.where(in_pilot, 0.2 * unlikely, 0.2 + 0.1 * black)
    book = book.assign(outcome=(rng.random(ROWS) < rate) * 1.0)
    alone = regress(*fit(book[in_pilot], ROWS), "plain", logistic=True)()
    assert alone.held.any()
    ours, exact = (
        regress(*fit(book, rows), "plain", logistic=True)().difference(
            "black", "white", like=UNDEFINED
        )
        for rows in (ROWS // 4, ROWS)
    )
    assert ours.value == pytest.approx(exact.value, abs=exact.error / 10)
