"""The regression tables: against reference libraries, their coverage from names, and their cost.

The comparison needs statsmodels, and `pip install --no-deps PySensemakr firthmodels`.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.studies import add_validation_option, fitted, print_table
from benchmarks.synthetic.scenarios import FEATURE_SHIFTS, SCENARIOS, Scenario
from fairness_core import audit
from fairness_core.data import columns as c
from fairness_core.data.sample import Sample
from fairness_core.inference.assessor import Assessor
from fairness_core.measures.gaps import Gaps, headline_gaps
from fairness_core.measures.omitted_factors import omitted_factor_sensitivity
from fairness_core.measures.regression_tables import regression_tables
from fairness_core.membership.model import Membership
from fairness_core.regression_results import RegressionTable
from fairness_core.tarnet import fit_tarnet

TRUE = {"black": 0.6, "hispanic": 0.3, "api": 0.0}
"""Each group's coefficient: in log odds, or in standard deviations of a price's noise."""
BOOKS = {
    "denials": {},
    "prices": {"binary": False},
    "denials, one level always denied": {"separated": True},
    "denials, 3% Black": {"world": "3% minority"},
}


def coefficient_gaps(
    sample: Sample, membership: Membership, *, network: bool = False
) -> tuple[Assessor, Gaps]:
    """What `regression_tables` takes. Without the network, the raw gap stands for the adjusted."""
    assessor = Assessor.of(membership, sample.spec)
    model = fit_tarnet(sample, membership) if network else None
    return assessor, headline_gaps(sample, model, assessor)


def audit_once(
    rows: int,
    seed: list[int],
    network: bool,
    world: str = "no gap",
    binary: bool = True,
    separated: bool = False,
) -> Iterator[dict[str, object]]:
    """One book from names, in which the table's own model is true."""
    rng = np.random.default_rng(seed)
    scenario = Scenario(
        shares=SCENARIOS[world].shares, feature_shifts=FEATURE_SHIFTS, binary=binary
    )
    book = scenario.draw(rows, rng).drop(columns=[c.ZIP] * (seed[-1] % 2))
    a, b, tier = (book[c.FEATURE + name] for name in ("a", "b", "tier"))
    features = -1.8 + 0.8 * a + 0.3 * b + 0.5 * (tier == "high")
    rare = separated & (rng.random(rows) < 0.01)
    book[c.FEATURE + "tier"], features = tier.mask(rare, "rare"), features.mask(rare, 50)
    index = features + book["group"].map(TRUE).fillna(0).astype(float)
    book[c.OUTCOME] = 1.0 * (rng.random(rows) < expit(index)) if binary else rng.normal(index)
    sample, membership = fitted(book, scenario.spec)
    assessor, gaps = coefficient_gaps(sample, membership, network=network)
    found = regression_tables(sample, assessor)(gaps)
    for row in (row for row in found.estimates if row.group in TRUE):
        true = TRUE[row.group]
        if row.measure == "adjusted_marginal_effect":
            true = (expit(features + true) - expit(features)).mean()
        covered = row.low is not None and row.high is not None and row.low <= true <= row.high
        yield {"measure": row.measure, "group": row.group, "covered": covered}


def coverage(rows: int, runs: int, network: bool) -> Iterator[list[str]]:
    """Every other book has no ZIP codes. A missing estimate does not cover."""
    for number, (name, options) in enumerate(BOOKS.items()):
        audits = (audit_once(rows, [number, run], network, **options) for run in range(runs))  # type: ignore[arg-type]
        found = pd.DataFrame(row for each in audits for row in each)
        own = found.query("measure == 'regression_coefficient'").groupby("group")["covered"].mean()
        effect = found.query("measure == 'adjusted_marginal_effect'")["covered"].mean()
        shares = [*own[list(TRUE)], own.mean(), effect]
        yield [name, *("" if np.isnan(share) else f"{share:.1%}" for share in shares)]


def speed(rows: int) -> Iterator[list[str]]:
    """Processor time for all of a question's tables from names, with 20 features, beside one fit
    by statsmodels that is told the groups."""
    import statsmodels.api as sm

    rng = np.random.default_rng(0)
    book = Scenario(feature_shifts=FEATURE_SHIFTS).draw(rows, rng)
    book[c.family(c.FEATURE, map(str, range(16)))] = rng.normal(size=(rows, 16))
    price, tier = book[c.OUTCOME], book[c.FEATURE + "tier"]
    denied, rare = price > price.quantile(0.8), rng.random(rows) < 0.001
    for name, outcome, tiers in (
        ("Prices", price, tier),
        ("Denials", 1.0 * denied, tier),
        ("Denials, one level always denied", 1.0 * (denied | rare), tier.mask(rare, "rare")),
    ):
        book[c.OUTCOME], book[c.FEATURE + "tier"], binary = outcome, tiers, name != "Prices"
        sample, membership = fitted(book, Scenario(binary=binary).spec)
        assessor, gaps = coefficient_gaps(sample, membership)
        start = time.process_time()
        found = regression_tables(sample, assessor)(gaps)
        coefficients = [row for row in found.estimates if row.measure == "regression_coefficient"]
        omitted_factor_sensitivity(found.least_squares, coefficients)
        ours, start = time.process_time() - start, time.process_time()
        if found.tables.penalty:  # statsmodels has no answer here.
            yield [name, f"{ours:.1f} s", "", ""]
            continue
        x = pd.get_dummies(book[["group", *sample.features]], drop_first=True, dtype=float)
        model = (sm.Logit if binary else sm.OLS)(outcome, x.assign(intercept=1.0))
        model.fit(cov_type="HC0", **({"disp": False} if binary else {}))
        theirs = time.process_time() - start
        yield [name, f"{ours:.1f} s", f"{theirs:.1f} s", f"{ours / theirs:.2f}"]


def _worst(ours: object, theirs: object) -> str:
    return f"{np.abs(np.array(ours, float) / np.array(theirs, float) - 1).max():.0e}"


def _column(table: RegressionTable, field: str, names: pd.Index) -> list[float]:
    found = {term.term: getattr(term, field) for term in table.terms}
    return [found[name] for name in names]


def against_libraries(validation: Path) -> Iterator[list[str]]:
    """The Boston Fed's file with all twelve factors, and a part of it that separates."""
    import sensemakr
    import statsmodels.api as sm
    from firthmodels import FirthLogisticRegression

    whole = pd.read_csv(validation / "books" / "boston_1990.csv")
    whole = whole.replace({"yes": 1, "no": 0}).astype(float)
    features = list(whole.columns.drop(["deny", "afam"]))
    for book in whole, whole[:600].query("insurance == 0 or deny == 1"):
        report = audit(
            book.assign(race=np.where(book["afam"], "black", "white")),
            outcome="deny",
            kind="binary",
            favourable="low",
            reported_group="race",
            features=features,
            settings={"policy": {"min_cell": 1}},
        )
        table = report.regression
        assert table and table.linear_probability
        x = book[features].assign(black=book["afam"], intercept=1.0)
        if table.penalty:
            firth = FirthLogisticRegression(fit_intercept=False).fit(x, book["deny"])
            penalised = _column(table, "estimate", x.columns)
            yield ["Firth's logit, coefficients", "firthmodels", _worst(penalised, firth.coef_)]
            continue
        logit = sm.Logit(book["deny"], x).fit(cov_type="HC0", disp=False)
        linear = sm.OLS(book["deny"], x)
        fits = {
            "Logit": (table, logit),
            "Least squares": (table.linear_probability, linear.fit(cov_type="HC0")),
        }
        for name, (own, fit) in fits.items():
            ours = [_column(own, field, x.columns) for field in ("estimate", "error", "p_value")]
            theirs = [fit.params, fit.bse, fit.pvalues]
            yield [f"{name}: coefficients, errors, p-values", "statsmodels", _worst(ours, theirs)]
        effect = report.headline("adjusted_marginal_effect", "black")
        assert effect
        theirs = logit.get_margeff(dummy=True).summary_frame().loc["black"].iloc[:2]
        yield [
            "Average marginal effect, and its error",
            "statsmodels",
            _worst([effect.estimate, effect.error], theirs),
        ]
        (found,), model = report.sensitivity, linear.fit()
        theirs = sensemakr.robustness_value(model, "black").iloc[0]
        yield ["Robustness value", "PySensemakr", _worst(found.robustness_value, theirs)]
        names = [each.feature for each in found.benchmarks]
        # Its own ovb_bounds does these steps, and fails under pandas 3.
        outcome, group = (
            [sensemakr.partial_r2(t_statistic=fit.tvalues[n], dof=fit.df_resid) for n in names]
            for fit in (model, sm.OLS(x["black"], x.drop(columns="black")).fit())
        )
        bounds = sensemakr.ovb_partial_r2_bound(
            r2dxj_x=group, r2yxj_dx=outcome, benchmark_covariates=names, kd=1
        )
        strengths = bounds["r2dz_x"], bounds["r2yz_dx"]
        theirs = sensemakr.bias(*strengths, se=float(model.bse["black"]), dof=int(model.df_resid))
        yield [
            "Each benchmark's bias",
            "PySensemakr",
            _worst([each.bias for each in found.benchmarks], theirs),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["libraries", "coverage", "speed"])
    parser.add_argument("--rows", type=int, help="10,000 for coverage, and a million for speed")
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--network", action="store_true", help="train the Tarnet in every audit")
    add_validation_option(parser)
    options = parser.parse_args()
    if options.study == "libraries":
        header = ["Figures", "Against", "Largest relative difference"]
        print_table(header, against_libraries(options.validation))
    elif options.study == "speed":
        header = ["Book", "All tables", "One fit by statsmodels", "Ratio"]
        print_table(header, speed(options.rows or 1_000_000))
    else:
        header = ["Book", *TRUE, "All three", "Marginal effects"]
        print_table(header, coverage(options.rows or 10_000, options.runs, options.network))


if __name__ == "__main__":
    main()
