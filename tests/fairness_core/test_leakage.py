"""Features that give the decision away, and strong honest ones that do not."""

import numpy as np
import pandas as pd
import pytest

from fairness_core.data.leakage import jumps_at, reproduces

ROWS = 3000
rng = np.random.default_rng(0)
SCORE = rng.normal(700, 50, ROWS).round()
DENIED = SCORE + rng.normal(0, 25, ROWS) < 655
TAKEN_UP = ~DENIED & (rng.random(ROWS) < 0.6)
AMOUNT = rng.lognormal(10, 0.5, ROWS).round()


def levels(letters):
    return rng.choice(list(letters), ROWS)


LEAKS = {
    "booked": TAKEN_UP,
    "booked, with overrides": rng.random(ROWS) < np.where(DENIED, 0.025, 0.95),
    "booked, for three in four": rng.random(ROWS) < np.where(DENIED, 0.02, 0.75),
    "funded, else 0": TAKEN_UP * AMOUNT,
    "funded, else blank": np.where(TAKEN_UP, AMOUNT, np.nan),
    "funded, else 0 or blank": np.where(TAKEN_UP, AMOUNT, rng.choice([0, np.nan], ROWS)),
    "a reason for most denials": np.where(DENIED, levels("ABC-"), "-"),
    "the score that decided": np.where(DENIED, -AMOUNT, AMOUNT),
    "statuses of each side": np.where(DENIED, levels("ABCDE"), levels("VWXYZ")),
}
HONEST = {
    "a strong score": SCORE,
    "its bands": (SCORE // 20).astype(str),
    "a rare knock-out rule": DENIED & (rng.random(ROWS) < 0.3),
    "many thin levels": rng.integers(0, ROWS, ROWS).astype(str),
    "nothing": np.full(ROWS, np.nan),
}


@pytest.mark.parametrize("name", LEAKS | HONEST)
def test_a_decision_is_reproduced_only_by_what_follows_from_it(name):
    feature = pd.Series((LEAKS | HONEST)[name])
    assert reproduces(feature, DENIED * 1.0) == reproduces(feature, 1.0 - DENIED) == (name in LEAKS)


@pytest.mark.parametrize(("denials", "found"), [(4, False), (27, True)])
def test_a_small_book_shows_it_unless_denials_are_very_few(denials, found):
    denied = np.arange(800) < denials
    assert reproduces(pd.Series(~denied & (np.arange(800) % 10 > 0)), denied * 1.0) == found


def test_chance_does_not_separate_a_few_denials():
    rng, denied = np.random.default_rng(0), 1.0 * (np.arange(800) < 6)
    features = [rng.integers(0, levels, 800) for levels in (2, 5, 30, 800) for _ in range(50)]
    assert not any(reproduces(pd.Series(each), denied) for each in features)


def test_a_threshold_is_reproduced_by_its_result_and_not_by_a_strong_factor():
    young = rng.random(ROWS) < 0.1
    premium = AMOUNT * np.where(young, 4, 1)
    assert reproduces(pd.Series(young), 1.0 * (premium >= 70_000))
    assert not jumps_at(pd.Series(young), premium, 70_000)
    assert jumps_at(pd.Series((premium < 70_000) & (rng.random(ROWS) < 0.8)), premium, 70_000)
    assert not jumps_at(pd.Series(young), premium, 0)


def test_a_threshold_between_two_tiers_is_reproduced_by_nothing():
    rate = np.where(SCORE < 680, 8, 6) + rng.normal(0, 0.15, ROWS)
    assert not jumps_at(pd.Series(SCORE), rate, 7)


def test_a_threshold_among_grades_is_reproduced_by_its_result():
    grade = rng.integers(1, 6, ROWS)
    assert jumps_at(pd.Series((grade >= 3) & (rng.random(ROWS) < 0.9)), 1.0 * grade, 3)


def test_a_tax_or_a_reason_for_some_denials_nearly_reproduces_the_outcome():
    tax = pd.Series(AMOUNT * rng.choice([0.02, 0.021, 0.0225], ROWS))
    reason = pd.Series(np.where(DENIED & (rng.random(ROWS) < 0.4), levels("AB"), None))
    for feature, outcome in (tax, AMOUNT), (reason, DENIED * 1.0):
        assert reproduces(feature, outcome, nearly=True) and not reproduces(feature, outcome)
    assert not reproduces(pd.Series(SCORE), DENIED * 1.0, nearly=True)


def test_an_amount_is_reproduced_by_a_copy_on_any_scale():
    monthly = pd.Series(AMOUNT / 12).round(2).mask(DENIED)
    assert reproduces(monthly, AMOUNT) and reproduces(-np.log(monthly), AMOUNT)
    assert not reproduces(monthly * rng.lognormal(0, 0.05, ROWS), AMOUNT)
    assert not reproduces(pd.Series(levels("AB")), AMOUNT)


def test_no_factor_of_the_first_panel_reproduces_an_outcome(validation_data):
    pairs = 0
    for path in sorted(validation_data.glob("panel/*.parquet")):
        roster = pd.read_parquet(path)
        for y in roster.filter(regex="^y_"):
            known = roster[roster[y].notna()]
            for x in roster.filter(regex="^x_"):
                pairs += 1
                assert not reproduces(known[x], known[y].to_numpy(float)), (path.name, x, y)
    assert pairs == 39
