"""Weights, ratios of sums and clusters, against statsmodels and against repeated rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from fairness_core import audit_all
from fairness_core.data import columns as c
from fairness_core.data.people import person_hashes
from fairness_core.data.sample import Sample
from fairness_core.evidence import Evidence, Figure, Standard
from fairness_core.monitoring.shift import _rows_of, shared_clusters
from fairness_core.monitoring.shift_and_trend_results import PeriodResults
from fairness_core.report.prose.terms import rows_told
from fairness_core.results import Estimate
from fairness_core.tarnet.model import folds_of
from fairness_core.verdicts.judge import judge
from fairness_core.verdicts.trend import build_trend


@pytest.fixture(scope="module")
def book():
    rng, people = np.random.default_rng(0), 700
    person = np.repeat(np.arange(people), rng.integers(1, 6, people))
    black, x = (rng.random(people) < 0.3)[person], rng.normal(size=len(person))
    return pd.DataFrame(
        {
            "person": person,
            "race": np.where(black, "black", "white"),
            "black": black * 1,
            "x": x,
            "w": rng.integers(1, 5, len(person)),
            "premium": rng.uniform(1, 3, len(person)),
            "y": 10 + 0.5 * black + x + rng.normal(size=people)[person],
        }
    )


@pytest.mark.parametrize("cluster", [None, "person"])
@pytest.mark.parametrize("per", [None, "premium"])
def test_figures_and_errors_are_those_of_statsmodels(book, review, cluster, per):
    report = review(book, {"per": per, "weight": "w"}, {"cluster": cluster, "features": ["x"]})
    divisor = book[per] if per else 1
    robust = {"cov_type": "HC0"}
    if cluster:
        robust = {"cov_type": "cluster", "cov_kwds": {"groups": book[cluster]}}
    for measure, formula in {
        "raw_gap": "y ~ black",
        "regression_coefficient": "y ~ black + x",
    }.items():
        data = book.assign(y=book["y"] / divisor)
        other = smf.wls(formula, data, weights=book["w"] * divisor).fit(**robust)
        row = report.headline(measure, "black")
        assert row.estimate == pytest.approx(other.params["black"], rel=1e-9)
        # With clusters, statsmodels also multiplies the variance by (n - 1) / (n - k).
        assert row.error == pytest.approx(other.bse["black"], rel=1e-3 if cluster else 1e-9)


def test_a_ratio_counts_exposure_once_beside_outcomes_that_have_weights():
    policies = {
        "race": ["white", "white", "black", "black"],
        "exposure": [1, 0.25, 1, 0.25],
        "cars": [1, 3, 1, 1],
        "earned": [1000, 250, 1000, 250],
        "loss": [650, 100, 500, 250],
    }
    outcomes = [
        {"name": "ratio", "column": "loss", "per": "earned", "favourable": "high"},
        {"name": "by exposure", "column": "loss", "favourable": "high"},
        {"name": "by cars", "column": "loss", "weight": "cars", "favourable": "high"},
    ]
    settings = {
        "columns": {"reported_group": "race", "weight": "exposure"},
        "outcomes": outcomes,
        "model": {"max_epochs": 1, "draws": 2, "sample_rows": 0},
    }
    reports = audit_all(pd.concat([pd.DataFrame(policies)] * 12), settings)
    means = [each.headline("mean", g).estimate for each in reports for g in ("white", "black")]
    assert means == pytest.approx([0.6, 0.6, 540, 450, 237.5, 375])
    told = [rows_told(each).removeprefix("48 records audited") for each in reports]
    assert told == [".", ", weighted by “exposure”.", ", weighted by “cars”."]


def test_integer_weights_give_the_estimates_of_repeated_rows(book, review):
    outcome, columns = {"threshold": 10.5, "unit": "$"}, {"features": ["x"]}
    weighted = review(book, outcome, columns | {"weight": "w"})
    repeated = review(book.loc[book.index.repeat(book["w"])], outcome, columns)
    exact = ("share", "mean", "raw_gap", "impact_ratio", "regression_coefficient")
    for measure, tolerance in (
        dict.fromkeys(exact, 1e-9) | {"adjusted_gap": 0.02, "harm": 0.02}
    ).items():
        ours, theirs = (each.headline(measure, "black").estimate for each in (weighted, repeated))
        assert ours == pytest.approx(theirs, rel=tolerance), measure


def test_a_few_people_with_many_renewals_are_withheld(book, review):
    few = book["person"].isin(book.loc[book["black"] == 1, "person"].unique()[:8])
    rows = book[few | (book["black"] == 0)]
    assert review(rows, {}).headline("raw_gap", "black").estimate is not None
    assert review(rows, {}, {"cluster": "person"}).headline("raw_gap", "black").estimate is None


def test_a_cluster_stays_in_one_fold(book):
    block = pd.DataFrame({c.CLUSTER: book["person"]})
    assert block.assign(fold=folds_of(block, 3, 0)).groupby(c.CLUSTER).nunique().eq(1).all().item()


@pytest.mark.parametrize(("step", "gain"), [(0, 1), (1000, 3), (500, 9 / 5)])
def test_pooling_gains_only_from_new_people(make_spec, step, gain):
    spec, samples, periods = make_spec(), [], []
    row = Estimate(measure="raw_gap", group="black", reference="white", estimator="reported")
    row = row.model_copy(update={"estimate": 1.0, "error": 3.0})
    labels = row.model_dump(include={"measure", "group", "reference", "estimator"})
    evidence = Evidence(**labels, figure=Figure(value=1, error=3), standard=Standard(2, "above"))
    found = {"estimates": [row], "evidence": [evidence]}
    found["findings"] = [judge(evidence, [], spec.policy)]
    for index, period in enumerate(["2026-01", "2026-02", "2026-03"]):
        sample = Sample.of(pd.DataFrame({c.CLUSTER: np.arange(1000) + index * step}), spec)
        shared = shared_clusters(sample, samples)
        samples.append((period, sample))
        periods.append((period, PeriodResults(**found, shared_clusters=shared)))
    (pooled,) = build_trend(periods, spec).pooled
    assert pooled.estimate.error == pytest.approx(3 / np.sqrt(gain))


def test_renewals_without_an_id_get_the_errors_that_the_id_would_give(book, review):
    sure = book.assign(p_black=0.1 + 0.8 * book["black"], p_white=0.9 - 0.8 * book["black"])
    named = sure.assign(last="N" + book["person"].astype(str), zip=60601 + book["person"] % 40)
    columns = {"surname": "last", "zip": "zip"}
    columns["probabilities"] = {"white": "p_white", "black": "p_black"}
    made, given = (review(named, {}, columns | {"cluster": by}) for by in (None, "person"))
    errors = [each.headline("raw_gap", "black").error for each in (made, given)]
    assert errors[0] == pytest.approx(errors[1])
    assert any("as one person" in check.message for check in made.checks)


def test_a_period_without_repeats_shares_its_people_with_one_that_has_them(make_spec):
    once = pd.DataFrame({c.SURNAME: [f"N{n}" for n in range(400)], c.ZIP: "60601"})
    twice = pd.concat([once[300:]] * 2)
    plain = Sample.of(once, make_spec())
    clustered = Sample.of(twice.assign(cluster=person_hashes(twice)), make_spec())
    assert shared_clusters(plain, [("a", clustered)]) == {"a": pytest.approx(0.5)}
    assert shared_clusters(clustered, [("a", plain)]) == {"a": pytest.approx(0.5)}
    assert shared_clusters(plain, [("a", plain)]) == {}
    assert _rows_of([plain, clustered, plain])[c.CLUSTER].nunique() == 900
