"""One column in several scales or signs: named, and given no verdict that hinges on them."""

import numpy as np
import pandas as pd
import pytest

from fairness_core import audit_all
from fairness_core.errors import InputError
from fairness_core.sources import from_frame
from fairness_core.sources.profiles import Profile
from fairness_core.spec import parse_spec

ROWS = 3000
POINTS = {"unit": "percentage points", "limit": 0.05}


@pytest.fixture
def loans():
    """Black borrowers pay a quarter point more."""
    rng = np.random.default_rng(0)
    black, ratio = rng.random(ROWS) < 0.35, rng.uniform(20, 45, ROWS).round(1)
    rate = (5.5 + ratio / 30 + 0.25 * black + rng.normal(0, 0.2, ROWS)).round(3)
    return pd.DataFrame({"race": np.where(black, "black", "white"), "ratio": ratio, "y": rate})


def settings(outcome, **columns):
    return {
        "name": "t",
        "records": "t",
        "columns": {"reported_group": "race", "features": ["ratio"], **columns},
        "outcome": {"column": "y", "favourable": "low", **outcome},
        "model": {"max_epochs": 1, "draws": 2, "sample_rows": 0},
    }


def read(frame, outcome=POINTS, **columns):
    return from_frame(frame, parse_spec(settings(outcome, **columns)))[1].periods["all"]


def verdicts(frame, outcome=POINTS):
    (report,) = audit_all(frame, settings(outcome))
    return {f.measure: f.why.code if f.why else f.verdict for f in report.findings}


def times(frame, factor, rows, column="y"):
    chosen = frame.index[frame["race"] == "black"][:rows]
    return frame.assign(
        **{column: frame[column].mask(frame.index.isin(chosen), frame[column] * factor)}
    )


@pytest.mark.parametrize(
    ("factor", "kind"),
    [(0.01, "far below the rest"), (10, "far above the rest"), (-1, "of the other sign")],
)
def test_odd_values_are_named_with_their_count_and_first_line(loans, factor, kind):
    (check,) = read(times(loans, factor, 89)).checks
    first = loans.index[loans["race"] == "black"][0] + 1
    assert (
        f'"y" has values {kind} in 89 rows, the first in the data frame, line {first}.'
        in check.message
    )
    assert not read(times(loans, factor, 89), real_extremes=["y"]).checks


@pytest.mark.parametrize("slips", [0, 60, 150])
def test_tenfold_slips_are_named_though_a_wide_bulk_leaves_no_gap(slips):
    amounts = np.random.default_rng(0).lognormal(7, 0.5, 10_000)
    amounts[:slips] *= 10
    assert slips / 2 <= sum(map(len, Profile.of_numbers(amounts).anomalies().values())) <= slips


def test_only_a_verdict_that_hinges_on_them_is_withheld(loans):
    gaps = ("raw_gap", "adjusted_gap")
    for frame, right in (
        (times(loans, 0.01, 2), ["disparity"] * 2),
        (times(loans, 0.01, 89), ["doubtful_values"] * 2),  # As read, the gap is negative.
        (
            loans.assign(ratio=loans["ratio"] / np.tile([1, 1, 100], 1000)),
            ["disparity", "doubtful_values"],
        ),
    ):
        assert list(map(verdicts(frame).get, gaps)) == right


def test_hourly_rates_among_salaries_make_no_disparity(loans):
    pay = loans.assign(y=np.random.default_rng(1).lognormal(11, 0.3, ROWS).round())
    outcome = {"favourable": "high", "threshold": 60_000}
    found = verdicts(times(pay, 1 / 2080, 400), outcome)
    assert found["raw_gap"] == found["impact_ratio"] == "doubtful_values"
    assert verdicts(times(pay, 1 / 2080, 5), outcome)["impact_ratio"] == "no_material_disparity"


@pytest.mark.parametrize(("unit", "size"), [("percentage points", 1), ("%", 1), ("bps", 100)])
def test_percent_signs_follow_the_stated_unit_on_some_cells_or_all(loans, unit, size):
    signed, plain = loans["y"].astype(str) + "%", (loans["y"] * size).astype(str)
    for cells in signed, signed.where(loans["race"] == "black", plain):
        found = read(loans.assign(y=cells), {"unit": unit})
        assert found.outcome[1] == pytest.approx(size * loans["y"].mean()) and not found.checks


def test_a_whole_outcome_against_its_settings_gets_no_verdict(loans):
    for y, outcome, says in (
        (loans["y"] / 100, POINTS, "read as fractions"),
        (loans["y"].astype(str) + "%", {"limit": 0.05}, 'outcome.unit = "percentage points"'),
        (-100 * loans["y"], {"unit": "$"}, "negative throughout"),
    ):
        (check,) = read(loans.assign(y=y), outcome).checks
        assert says in check.message and check.bears_on_verdicts
    assert not read(loans.assign(y=loans["y"].astype(str) + "%"), {"limit": 0.0005}).checks


@pytest.mark.parametrize("outcome", [{}, {"limit": 0.02}, {"kind": "binary"}])
@pytest.mark.parametrize("yes", [1500, 90])
def test_yes_as_minus_one_is_refused_until_it_is_named(loans, outcome, yes):
    loans["y"] = np.where(loans.index < yes, -1, 0)
    with pytest.raises(InputError, match=r"-1.*outcome\.positive"):
        read(loans, outcome)
    assert read(loans, {"positive": -1}).outcome[1] == pytest.approx(yes / ROWS)


def odd(values):
    found = Profile.of_numbers(np.asarray(values, float)).anomalies()
    return [kind for kind, values in found.items() if len(values)]


def test_honest_columns_raise_no_alarm():
    rng = np.random.default_rng(0)
    for values in (
        rng.lognormal(11, 1, ROWS).round(),
        rng.lognormal(11, 0.25, ROWS) * np.minimum(rng.uniform(0.05, 5, ROWS), 1),
        rng.lognormal(8, 2, ROWS) * (rng.random(ROWS) < 0.1),
        (0.4 + 0.4 * rng.standard_t(3, ROWS)).round(3),
        rng.choice([-0.5, -0.25, 0, 0.25, 0.5, 2], ROWS),
        rng.negative_binomial(0.5, 0.2, ROWS),
        rng.normal(size=ROWS).round(2),
    ):
        assert not odd(values)


def test_real_salaries_and_claims_raise_no_alarm(validation_data):
    rosters = [pd.read_parquet(path) for path in validation_data.glob("panel*/*.parquet")]
    columns = [each[name] for each in rosters for name in each.select_dtypes("number")]
    motor = pd.read_parquet(validation_data / "books" / "belgian_motor_1997.parquet")
    columns += [motor[name] for name in ("amount", "average", "nclaims", "expo", "power")]
    assert len(rosters) == 12 and not [each.name for each in columns if odd(each)]


def test_yes_as_minus_one_is_refused_beside_a_stray_word(loans):
    loans["y"] = ["pending", *np.resize(["-1", "0"], ROWS - 1)]
    with pytest.raises(InputError, match=r"outcome\.positive = -1"):
        read(loans, {"limit": 0.02})


def test_yes_as_both_one_and_minus_one_is_never_averaged_unasked(loans):
    loans["y"] = np.resize([-1, 0, 1, 0], ROWS)
    with pytest.raises(InputError, match=r"outcome\.positive = \[1, -1\]"):
        read(loans, {"limit": 0.02})
    assert read(loans, {"positive": [1, -1]}).outcome[1] == pytest.approx(0.5)
    assert read(loans, {"kind": "continuous"}).outcome[1] == pytest.approx(0)


def test_credits_are_reversals(loans):
    loans["y"] = loans["y"].astype(str) + np.resize([" CR", *[""] * 29], ROWS)
    (check,) = read(loans).checks
    assert "of the other sign in 100 rows" in check.message


@pytest.mark.parametrize("codes", [[0, 9001, 9003], [991, 992, 993, 994], [-3, -2, -1]])
def test_several_codes_are_all_named(codes):
    scores = np.random.default_rng(0).normal(700, 50, ROWS).clip(300, 850).round()
    assert Profile.of_numbers(np.r_[scores, codes * 40]).codes() == codes
