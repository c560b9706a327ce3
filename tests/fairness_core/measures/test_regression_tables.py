"""The regression tables and the sensitivity to an omitted factor, against other implementations."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.regression import coefficient_gaps
from benchmarks.studies import fitted
from fairness_core import audit
from fairness_core.data import encoding, sample
from fairness_core.measures.omitted_factors import bias_factor, omitted_factor_sensitivity
from fairness_core.measures.regression_tables import regression_tables
from fairness_core.report import render_html
from fairness_core.report.prose.summary import summarize
from fairness_core.report.sheets import sheets

FIGURES = ["estimate", "error", "p_value", "low", "high"]
FORMULA = "y ~ black + api + income + C(kind, Treatment('a'))"
NAMES = {"black": "black", "api": "api", "income": "income", "intercept": "Intercept"}
NAMES |= {f"kind = {kind}": f"C(kind, Treatment('a'))[T.{kind}]" for kind in "bc"}


@pytest.fixture(scope="module")
def book():
    rng, n = np.random.default_rng(0), 3000
    group = rng.choice(["white", "black", "api"], n, p=[0.6, 0.25, 0.15])
    black, kind = (group == "black") * 1, rng.choice(list("abc"), n, p=[0.5, 0.3, 0.2])
    income = rng.normal(80_000 - 9000 * black, 20_000)
    risk = 1 + 0.6 * black - income / 30_000 + 0.7 * (kind == "b")
    columns = {"group": group, "black": black, "api": (group == "api") * 1, "income": income}
    return pd.DataFrame(columns).assign(kind=kind, y=(rng.random(n) < expit(risk)) * 1.0)


@pytest.fixture
def regressed(make_spec):
    def run(book, features=("income", "kind"), kind="binary", **columns):
        frame = book[list(features)].add_prefix("feature:")
        frame = frame.assign(outcome=book["y"], reported_group=book["group"], **columns)
        rows, membership = fitted(frame, make_spec({"kind": kind}), block_rows=1100)
        assessor, gaps = coefficient_gaps(rows, membership)
        return regression_tables(rows, assessor)(gaps)

    return run


def terms(table):
    return pd.DataFrame(term.model_dump() for term in table.terms).set_index("term")


def assert_same(table, fit, names=NAMES):
    theirs = pd.concat([fit.params, fit.bse, fit.pvalues, fit.conf_int()], axis=1)
    ours = terms(table).loc[list(names), FIGURES].astype(float)
    np.testing.assert_allclose(ours, theirs.loc[list(names.values())], rtol=1e-4, atol=1e-12)
    assert table.rows == fit.nobs


def test_every_term_of_every_step_is_that_of_statsmodels(book, regressed):
    found = regressed(book).tables
    logit = smf.logit(FORMULA, book).fit(cov_type="HC0", disp=False)
    assert_same(found, logit)
    assert (found.r_squared, found.log_likelihood) == pytest.approx((logit.prsquared, logit.llf))
    assert terms(found).loc["black", "odds_ratio"] == pytest.approx(np.exp(logit.params["black"]))
    assert (found.penalty, terms(found).loc["kind = b", "baseline"]) == (None, "a")
    linear = smf.ols(FORMULA, book).fit(cov_type="HC0")
    assert_same(found.linear_probability, linear)
    assert found.linear_probability.r_squared == pytest.approx(linear.rsquared)
    alone = smf.logit("y ~ black + api", book).fit(cov_type="HC0", disp=False)
    assert_same(found.steps[0], alone, {"black": "black", "api": "api", "intercept": "Intercept"})


def test_a_table_larger_than_the_pilot_is_fitted_on_every_row(book, regressed, monkeypatch):
    monkeypatch.setattr(sample, "PILOT_ROWS", 800)
    found, logit = regressed(book).tables, smf.logit(FORMULA, book).fit(cov_type="HC0", disp=False)
    ours = terms(found).loc[list(NAMES), ["estimate", "error"]].to_numpy(float).T
    np.testing.assert_allclose(
        ours, [each[list(NAMES.values())] for each in (logit.params, logit.bse)], 1e-3
    )
    assert (found.rows, found.log_likelihood) == (len(book), pytest.approx(logit.llf))
    alone = smf.logit("y ~ black + api", book).fit(cov_type="HC0", disp=False)
    assert_same(found.steps[0], alone, {"black": "black", "api": "api", "intercept": "Intercept"})


def test_errors_are_clustered(book, regressed):
    found = regressed(book, kind="continuous", cluster=book.index // 2).tables
    options = {"groups": book.index // 2, "use_correction": False}
    linear = smf.ols(FORMULA, book).fit(cov_type="cluster", cov_kwds=options)
    errors = terms(found).loc[list(NAMES), "error"].astype(float)
    np.testing.assert_allclose(errors, linear.bse[list(NAMES.values())], rtol=1e-3)


def test_the_average_marginal_effect_is_that_of_statsmodels(book, regressed):
    two = book[book["api"] == 0].reset_index(drop=True)
    (row,) = (e for e in regressed(two).estimates if e.measure == "adjusted_marginal_effect")
    logit = smf.logit("y ~ black + income + C(kind)", two).fit(cov_type="HC0", disp=False)
    theirs = logit.get_margeff(dummy=True).summary_frame().loc["black"]
    assert (row.estimate, row.error) == pytest.approx(tuple(theirs.iloc[:2]), rel=1e-4)


def test_a_collinear_term_is_left_out_and_blanks_get_their_own(book, regressed):
    blank = book.index % 10 == 0
    book = book.assign(monthly=book["income"] / 12, blank=blank * 1, flat=1.0)
    gappy = book.assign(income=book["income"].mask(blank), monthly=book["monthly"].mask(blank))
    found = regressed(gappy, ["income", "monthly", "kind", "flat"]).tables
    filled = book.assign(income=gappy["income"].fillna(gappy["income"].mean()))
    logit = smf.logit(FORMULA + " + blank", filled).fit(cov_type="HC0", disp=False)
    assert_same(found, logit, NAMES | {"income = (blank)": "blank"})
    left_out = {term.term: term.why.code for term in found.terms if term.why}
    assert left_out == {
        "monthly": "collinear",
        "monthly = (blank)": "collinear",
        "flat": "constant",
    }


def test_a_logit_that_separates_takes_firths_penalty(book, regressed):
    book = book[:500].assign(y=lambda rows: rows["y"].mask(rows["kind"] == "c", 1.0))
    found = regressed(book).tables
    design = smf.logit(FORMULA, book.assign(income=book["income"] / 1e5))

    def penalised(theta):
        return -design.loglike(theta) - np.linalg.slogdet(-design.hessian(theta))[1] / 2

    best = pd.Series(minimize(penalised, np.zeros(6), tol=1e-9).x, design.exog_names)
    best["income"] /= 1e5
    ours = terms(found).loc[list(NAMES), "estimate"].astype(float)
    np.testing.assert_allclose(ours, best[list(NAMES.values())], rtol=1e-3)
    assert (found.penalty, found.separating) == ("firth", ["kind = c"])
    # With n outcomes all alike, the penalised information on their log odds is about a half.
    assert terms(found).loc["kind = c", "error"] == pytest.approx(2**0.5, rel=0.05)


def test_a_cutoff_that_decides_everything_is_named(book, regressed):
    found = regressed(book[:600].assign(y=lambda rows: (rows["income"] < 70_000) * 1.0)).tables
    black = terms(found).loc["black"]
    assert found.separating == ["income"] and black["low"] < 0 < black["high"]


def test_a_group_that_is_never_denied_still_has_a_coefficient(book, regressed):
    found = regressed(book.assign(y=book["y"] * (1 - book["api"]))).tables
    assert found.separating == found.steps[0].separating == ["api"]
    assert terms(found).loc["api", "high"] < 0 < terms(found).loc["black", "low"]


def test_a_rate_below_zero_from_names_costs_only_that_groups_term(make_spec):
    rng, n = np.random.default_rng(0), 6000
    p = rng.dirichlet([1.5, 0.5, 0.3], n)
    group = (rng.random((n, 1)) > p.cumsum(axis=1)).sum(axis=1)
    y = rng.random(n) < np.array([0.2, 0.4, 0.0])[group] * (p[:, 2] < 0.4)
    groups = ["white", "black", "api"]
    frame = pd.DataFrame(p, columns=[f"given:{each}" for each in groups])
    frame = frame.assign(outcome=y * 1.0, **{"feature:x": rng.normal(size=n)})
    spec = make_spec({"kind": "binary"}, columns={"probabilities": {g: g for g in groups}})
    rows, membership = fitted(frame, spec)
    assessor, gaps = coefficient_gaps(rows, membership)
    found = regression_tables(rows, assessor)(gaps).tables
    assert terms(found).loc["api", "why"]["code"] == "rate_at_bound"
    assert (
        terms(found).loc["black", "low"] < np.log(0.4 / 0.6 * 4) < terms(found).loc["black", "high"]
    )


def test_a_code_is_not_read_as_an_amount(book, regressed):
    unknown = book.index % 50 == 0
    coded, blank = (
        terms(regressed(book.assign(income=book["income"].mask(unknown, value))).tables)["estimate"]
        for value in (8888888, np.nan)
    )
    assert coded["black"] == pytest.approx(blank["black"])
    assert coded["income = 8888888"] == pytest.approx(blank["income = (blank)"])


def test_the_intercept_does_not_give_away_a_rare_baseline(book, regressed):
    book = book.assign(y=book["income"], active=1.0 * (book.index > 0))
    found = terms(regressed(book, ["active"], "continuous").tables)
    assert found.loc[["active", "intercept"], "estimate"].isna().all()


def test_fixed_effects_of_a_few_rows_each_get_no_logit(book, regressed):
    tables = regressed(book.assign(tract=(book.index // 4).astype(str)), ["tract"]).tables
    assert (tables.model, tables.why.code) == ("least_squares", "incidental_parameters")


def test_a_rare_value_is_never_named_or_given_a_figure(book, regressed):
    book = book.assign(
        kind=book["kind"].mask(book.index < 3, "Ann Lee"), vip=(book.index == 9) * 1.0
    )
    book.loc[:2, "y"] = 1
    found = regressed(book, ["income", "kind", "vip"]).tables
    assert "Ann Lee" not in found.model_dump_json()
    assert terms(found).loc[["kind (rare values)", "vip"], "estimate"].isna().all()
    assert found.separating == ["kind (rare values)", "vip"]


def partial_r_squared(book, target, kept, added):
    short, long = (
        smf.ols(f"{target} ~ {terms}", book).fit() for terms in (kept, f"{kept} + {added}")
    )
    return 1 - long.ssr / short.ssr, 1 - long.mse_resid / short.mse_resid


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
@pytest.mark.parametrize("design", ["plain", "collinear", "absorbed"])
def test_benchmarks_are_partial_r_squared(book, regressed, monkeypatch, design):
    if design == "absorbed":
        monkeypatch.setattr(encoding, "MAX_DENSE_LEVELS", 2)
    features = ["income", "kind"] + ["is_b"] * (design == "collinear")
    found = regressed(book.assign(is_b=(book["kind"] == "b") * 1.0), features, "continuous")
    gap = next(row for row in found.estimates if row.group == "black")
    (black,) = omitted_factor_sensitivity(found.least_squares, [gap])
    ours = {
        each.feature: (each.outcome_r_squared, each.group_r_squared) for each in black.benchmarks
    }
    rest = {"income": "C(kind)", "kind": "income" + " + I(kind == 'b')" * (design == "collinear")}
    for feature, others in rest.items():
        adjusted = design == "absorbed" and feature == "kind"
        theirs = [
            max(partial_r_squared(book, target, f"{kept} + {others}", feature)[adjusted], 0)
            for target, kept in (("y", "black + api"), ("black", "api"))
        ]
        assert ours[feature] == pytest.approx(theirs, rel=1e-3, abs=1e-6)


def test_a_factor_as_strong_as_the_robustness_value_erases_the_gap(book, regressed):
    found = regressed(book, kind="continuous")
    gap = next(row for row in found.estimates if row.group == "black")
    (black,) = omitted_factor_sensitivity(found.least_squares, [gap])
    value, controls = black.robustness_value, "api + income + C(kind)"
    rest = [smf.ols(f, book).fit().resid for f in (f"black ~ {controls}", FORMULA)]
    book = book.assign(noise=np.random.default_rng(1).normal(size=len(book)))
    rest.append(smf.ols(f"noise ~ y + black + {controls}", book).fit().resid)
    sizes = np.sqrt([value, (1 - value) * value, (1 - value) ** 2])
    book["unseen"] = sum(size * each / each.std() for size, each in zip(sizes, rest, strict=True))
    assert partial_r_squared(book, "black", controls, "unseen")[0] == pytest.approx(value)
    assert partial_r_squared(book, "y", f"black + {controls}", "unseen")[0] == pytest.approx(value)
    assert smf.ols(FORMULA + " + unseen", book).fit().params["black"] == pytest.approx(0, abs=1e-9)
    income = black.benchmarks[0]
    strengths = income.outcome_r_squared, income.group_r_squared
    at_multiple = income.bias * bias_factor(*strengths, income.multiple) / bias_factor(*strengths)
    assert (income.feature, at_multiple) == ("income", pytest.approx(gap.estimate))


def test_boston_gives_the_textbook_figures_and_says_what_it_lacks(validation_data):
    report = audit(
        pd.read_csv(validation_data / "books" / "boston_1990.csv"),
        outcome="deny",
        kind="binary",
        favourable="low",
        reported_group="afam",
        reference_group="no",
        features=["pirat"],
        settings={"model": {"max_epochs": 3, "draws": 6}, "outcome": {"unobserved": ["wealth"]}},
    )
    tables = report.regression, report.regression.linear_probability
    found = [terms(each).loc[["yes", "pirat"], "estimate"].round(3).tolist() for each in tables]
    assert found == [[1.273, 5.370], [0.177, 0.559]]
    # As PySensemakr gives them: `python -m benchmarks.regression libraries` compares the two.
    (found,) = report.sensitivity
    assert (found.robustness_value, found.benchmarks[0].bias) == pytest.approx(
        (0.1794586, 0.01331247)
    )
    summary, page = summarize(report), render_html(report)
    assert summary.cautions[0].startswith("The records lack wealth")
    assert "times as strong as “pirat”" in summary.groups[0].robustness
    assert (
        "compare their wealth" in summary.groups[0].action and "files" in summary.groups[0].command
    )
    assert all(text in page for text in ("1.273 (0.146)", "0.559 (0.089)", "odds ratio 3.57"))
    assert len(sheets(report)["Regression"]) == 8
