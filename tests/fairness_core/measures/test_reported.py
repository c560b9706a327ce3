"""With reported groups, every measure equals statsmodels', scipy's or fairlearn's."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from fairlearn.metrics import MetricFrame, selection_rate
from scipy.stats import norm, t
from statsmodels.stats.contingency_tables import Table2x2
from statsmodels.stats.meta_analysis import effectsize_smd

from fairness_core import audit, estimates

GROUP = "C(race, Treatment('white'))"
BLACK = f"{GROUP}[T.black]"
QUICK = {"model": {"max_epochs": 2, "draws": 6}}


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(0), 3000
    race = rng.choice(["white", "black", "api"], n, p=[0.6, 0.3, 0.1])
    score = rng.normal(size=n) - 0.5 * (race == "black")
    kind = rng.choice(list("xyz"), n)
    price = 1000 - 80 * score + 30 * (kind == "y") + 50 * (race == "black") + rng.gamma(2, 50, n)
    columns = {"race": race, "score": score, "kind": kind, "price": price}
    return pd.DataFrame(columns).assign(denied=(price >= 1150).astype(int))


def black_rows(frame, **arguments):
    common = {"favourable": "low", "reported_group": "race", "features": ["score", "kind"]}
    report = audit(frame, settings=QUICK, **common, **arguments)
    return estimates(report).query("group == 'black' and headline").set_index("measure")


@pytest.fixture(scope="module")
def rows(frame):
    return black_rows(frame, outcome="price", threshold=1150)[["estimate", "low", "high"]]


def coefficient(fit):
    return [fit.params[BLACK], *fit.conf_int().loc[BLACK]]


def test_raw_gap(frame, rows):
    fit = smf.ols(f"price ~ {GROUP}", frame).fit(cov_type="HC0")
    np.testing.assert_allclose(rows.loc["raw_gap"], coefficient(fit))
    assert rows.loc["share", "estimate"] == pytest.approx((frame["race"] == "black").mean())


def test_linear_regression(frame, rows):
    fit = smf.ols(f"price ~ {GROUP} + score + kind", frame).fit(cov_type="HC0")
    np.testing.assert_allclose(rows.loc["regression_coefficient"], coefficient(fit))


def test_logistic_regression(frame):
    row = black_rows(frame, outcome="denied", kind="binary").loc["regression_coefficient"]
    fit = smf.logit(f"denied ~ {GROUP} + score + kind", frame).fit(cov_type="HC0", disp=False)
    assert list(row[["estimate", "low", "high"]]) == pytest.approx(coefficient(fit), rel=1e-4)


def test_denial_odds_ratio(frame, rows):
    counts = pd.crosstab(frame["race"], frame["denied"]).loc[["black", "white"], [1, 0]]
    table = Table2x2(counts.to_numpy())
    expected = [table.oddsratio, *table.oddsratio_confint()]
    np.testing.assert_allclose(rows.loc["denial_odds_ratio"], expected)


def test_p_values_are_those_of_wald_tests(frame):
    few = frame.head(400)
    found = black_rows(few, outcome="price", threshold=1150)["p_value"]
    fit = smf.ols(f"price ~ {GROUP}", few).fit(cov_type="HC0")
    counts = pd.crosstab(few["race"], few["denied"]).loc[["black", "white"], [1, 0]]
    scores = [fit.tvalues[BLACK], norm.isf(Table2x2(counts.to_numpy()).oddsratio_pvalue() / 2)]
    # Student's t, with about as many degrees of freedom as the two groups have records.
    for measure, score in zip(("raw_gap", "denial_odds_ratio"), scores, strict=True):
        assert 2 * norm.sf(score) <= found[measure] <= 2 * t.sf(score, counts.sum(axis=1).min() - 1)


def test_marginal_effect_and_impact_ratio(frame, rows):
    approved = 1 - frame["denied"]
    rates = MetricFrame(
        metrics=selection_rate, y_true=approved, y_pred=approved, sensitive_features=frame["race"]
    ).by_group
    found = rows["estimate"]
    assert found["marginal_effect"] == pytest.approx(rates["black"] - rates["white"])
    assert found["impact_ratio"] == pytest.approx(rates["black"] / rates["white"])


def test_standardized_mean_difference(frame, rows):
    summary = frame.groupby("race")["price"].agg(["mean", "std", "count"])
    hedges, variance = effectsize_smd(*summary.loc["black"], *summary.loc["white"])
    correction = 1 - 3 / (4 * summary.loc[["black", "white"], "count"].sum() - 9)
    estimate, low, high = rows.loc["standardized_mean_difference"]
    assert estimate == pytest.approx(hedges / correction)
    assert (high - low) / 3.92 == pytest.approx(np.sqrt(variance), rel=0.05)


def test_a_feature_that_is_the_group_gives_no_adjusted_verdict(frame):
    twin = frame[frame["race"] != "api"].assign(kind=lambda f: f["race"].str[0])
    report = audit(
        twin, outcome="price", favourable="low", reported_group="race", features=["score", "kind"]
    )
    found = estimates(report).query("group == 'black'").set_index("measure")
    assert found.loc["adjusted_gap", "verdict"] == "inconclusive"
    assert "no comparable records" in found.loc["adjusted_gap", "reason"]
    assert found.loc[["adjusted_gap", "regression_coefficient"], "estimate"].isna().all()
    assert not next(check for check in report.checks if check.name == "overlap").passed
