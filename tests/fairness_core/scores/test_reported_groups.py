"""With reported groups, a score's figures equal fairlearn's, scikit-learn's or statsmodels'."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from fairlearn.metrics import MetricFrame, false_negative_rate, false_positive_rate, selection_rate
from scipy.special import expit
from scipy.stats import rankdata
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score

from benchmarks.proxy_quality import read_compas
from benchmarks.studies import fitted
from benchmarks.synthetic.scores import CALIBRATED, RISK, STAND_IN, THRESHOLD, CreditModel
from fairness_core.data import columns as c
from fairness_core.data import sample as samples
from fairness_core.data.table import row_lottery
from fairness_core.measures.scores.risk_adjusted import KNOTS, AtEqualRisk
from fairness_core.measures.scores.validation import validate_score
from fairness_core.report.model import headline_of
from fairness_core.verdicts.judge import judged

CUTOFFS = [0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5]
RATES = {"false_positive_rate": false_positive_rate, "false_negative_rate": false_negative_rate}
GROUPS = ("white", "black")


def book(model, rows, *, features=False):
    loans = model.draw(rows, np.random.default_rng(0))
    own = {
        c.ROW: np.arange(rows),
        c.REPORTED_GROUP: loans["group"],
        c.OUTCOME: loans["default_probability"],
        c.TRUTH: loans["defaulted"].astype(float),
    }
    return loans[list(RISK) * features].add_prefix(c.FEATURE).assign(**own)


@pytest.fixture(scope="module")
def validate(make_spec):
    def run(frame, block_rows=2500, **outcome):
        columns = {"reported_group": "group", "truth": "defaulted"}
        spec = make_spec({"threshold": THRESHOLD, "cutoffs": [0.5]} | outcome, columns=columns)
        found = validate_score(*fitted(frame, spec, block_rows=block_rows))
        findings = judged(found, spec.policy).findings
        return found, {(f.measure, f.group): f.verdict for f in findings}

    return run


@pytest.fixture(scope="module")
def loans():
    """Scores are rounded, so that many are tied and some fall on a cutoff."""
    return book(CreditModel(), 8000).round({c.OUTCOME: 2})


@pytest.fixture(scope="module")
def found(loans, validate):
    return validate(loans, cutoffs=CUTOFFS)[0]


def figure(result, measure, group="black"):
    return headline_of(result.estimates, measure, group).estimate


def by_fairlearn(loans, cutoff):
    return MetricFrame(
        metrics=RATES | {"declined": selection_rate},
        y_true=loans[c.TRUTH],
        y_pred=(loans[c.OUTCOME] >= cutoff).astype(float),
        sensitive_features=loans[c.REPORTED_GROUP],
    ).by_group


def of(loans, group):
    return loans[loans[c.REPORTED_GROUP] == group]


def test_error_rates_equal_fairlearns(loans, found):
    for measure, expected in by_fairlearn(loans, THRESHOLD)[list(RATES)].items():
        assert [figure(found, measure, g) for g in expected.index] == pytest.approx(list(expected))
        gap = expected["black"] - expected["white"]
        assert figure(found, f"{measure}_gap") == pytest.approx(gap)


@pytest.mark.parametrize("index", [0, 4, 6])
def test_each_cutoff_equals_fairlearns(loans, found, index):
    assert [each.cutoff for each in found.cutoffs] == CUTOFFS
    at, expected = found.cutoffs[index], by_fairlearn(loans, CUTOFFS[index])
    approved = 1 - expected["declined"]
    assert figure(at, "favourable_rate") == pytest.approx(approved["black"])
    assert figure(at, "impact_ratio") == pytest.approx(approved["black"] / approved["white"])
    assert [figure(at, m) for m in RATES] == pytest.approx(list(expected.loc["black", list(RATES)]))


def test_the_default_cutoffs_are_the_deciles(validate):
    loans = book(CreditModel(), 3000)
    cutoffs = [each.cutoff for each in validate(loans, cutoffs=[])[0].cutoffs]
    below = [(loans[c.OUTCOME] < cutoff).mean() for cutoff in cutoffs]
    assert below == pytest.approx(np.arange(1, 10) / 10, abs=0.0015)


def test_the_error_of_a_gap_in_rates_allows_for_clusters_as_statsmodels_does(loans, validate):
    loans = loans.assign(**{c.CLUSTER: loans[c.OUTCOME].rank(method="first").astype(int) // 4})
    good = loans[(loans[c.TRUTH] == 0) & loans[c.REPORTED_GROUP].isin(GROUPS)]
    design = sm.add_constant((good[c.REPORTED_GROUP] == "black").to_numpy(float))
    options = {"groups": good[c.CLUSTER], "use_correction": False}
    fit = sm.OLS((good[c.OUTCOME] >= THRESHOLD).to_numpy(float), design).fit(
        cov_type="cluster", cov_kwds=options
    )
    row = headline_of(validate(loans, 8000)[0].estimates, "false_positive_rate_gap", "black")
    assert (row.estimate, row.error) == pytest.approx((fit.params[1], fit.bse[1]), rel=1e-3)


@pytest.mark.parametrize("group", GROUPS)
def test_auc_equals_scikit_learns_and_its_error_delongs(loans, found, group):
    own = of(loans, group)
    score, bad = own[c.OUTCOME].to_numpy(), own[c.TRUTH].to_numpy() == 1
    placed = [(rankdata(score)[p] - rankdata(score[p])) / (~p).sum() for p in (bad, ~bad)]
    row = headline_of(found.estimates, "auc", group)
    assert row.estimate == pytest.approx(roc_auc_score(bad, score))
    assert row.error == pytest.approx(np.sqrt(sum(p.var() / len(p) for p in placed)))


def test_auc_from_a_pilot_is_far_nearer_than_its_error(loans, validate, monkeypatch):
    monkeypatch.setattr(samples, "PILOT_ROWS", 3000)
    row, own = headline_of(validate(loans)[0].estimates, "auc", "black"), of(loans, "black")
    assert 0 < abs(row.estimate - roc_auc_score(own[c.TRUTH], own[c.OUTCOME])) < row.error / 5


def test_auc_is_kept_where_the_pilot_has_none_of_a_groups_defaults(loans, validate, monkeypatch):
    monkeypatch.setattr(samples, "PILOT_ROWS", 3000)
    in_pilot = row_lottery(loans[c.ROW].to_numpy(), 0) < 3000 / len(loans)
    spared = in_pilot & (loans[c.REPORTED_GROUP] == "black")
    loans = loans.assign(**{c.TRUTH: loans[c.TRUTH].mask(spared, 0)})
    row, own = headline_of(validate(loans)[0].estimates, "auc", "black"), of(loans, "black")
    assert row.estimate == pytest.approx(roc_auc_score(own[c.TRUTH], own[c.OUTCOME]), abs=1e-3)


def test_weights_count_as_in_scikit_learn(loans, validate):
    loans = loans.assign(**{c.WEIGHT: np.random.default_rng(1).gamma(2, size=len(loans))})
    result, own = validate(loans)[0], of(loans, "black")
    truth, score, weight = own[c.TRUTH], own[c.OUTCOME], {"sample_weight": own[c.WEIGHT]}
    assert figure(result, "auc") == pytest.approx(roc_auc_score(truth, score, **weight))
    expected = false_positive_rate(truth, (score >= THRESHOLD).astype(float), **weight)
    assert figure(result, "false_positive_rate") == pytest.approx(expected)


def test_the_calibration_gap_is_predicted_less_observed(loans, found):
    own = of(loans, "black")
    fit = sm.OLS((own[c.OUTCOME] - own[c.TRUTH]).to_numpy(), np.ones(len(own))).fit(cov_type="HC0")
    row = headline_of(found.estimates, "calibration_gap", "black")
    assert row.estimate == pytest.approx(fit.params[0])
    # The share with a truth is a rate too, and the rule of three gives it a little error.
    assert row.error == pytest.approx(fit.bse[0], rel=1e-4)


def test_the_calibration_curve_equals_scikit_learns(validate):
    """Every group has the same scores here, so the deciles of all records are each group's."""
    rng = np.random.default_rng(0)
    score = np.tile(np.repeat(np.arange(10) / 10 + 0.05, 100), 2)
    frame = pd.DataFrame({c.REPORTED_GROUP: np.repeat(GROUPS, 1000), c.OUTCOME: score})
    frame = frame.assign(**{c.ROW: frame.index, c.TRUTH: 1.0 * (rng.random(2000) < score)})
    observed, predicted = calibration_curve(frame[c.TRUTH][1000:], score[1000:], n_bins=10)
    curve = [point for point in validate(frame)[0].notes.curve if point.group == "black"]
    assert [point.score for point in curve] == pytest.approx(predicted)
    assert [point.observed for point in curve] == pytest.approx(observed)


def test_a_score_that_runs_the_other_way_gives_the_same_findings(validate):
    """As points, of which more are better, the harmful error is the false negative."""
    loans = book(CreditModel(), 8000)
    odds = np.log(loans[c.OUTCOME] / (1 - loans[c.OUTCOME]))
    points = loans.assign(**{c.OUTCOME: 600 - 40 * odds})
    settings = {"favourable": "high", "predicts": 0, "threshold": 600 + 40 * np.log(3)}
    (usual, _), (turned, verdicts) = validate(loans), validate(points, cutoffs=[600], **settings)
    assert figure(turned, "false_negative_rate") == pytest.approx(
        figure(usual, "false_positive_rate")
    )
    assert figure(turned, "auc") == pytest.approx(figure(usual, "auc"))
    assert verdicts["false_negative_rate_gap", "black"] == "disparity"
    # The group repays more often than others with its points.
    assert not turned.notes.is_probability
    assert headline_of(turned.estimates, "calibration_gap", "black").high < 0


def test_a_probability_that_ranks_a_group_badly_needs_no_threshold_for_a_verdict(loans, validate):
    assert validate(loans, threshold=None, cutoffs=[])[1]["auc_gap", "black"] == "disparity"
    premiums = loans.assign(**{c.OUTCOME: 500 + 2000 * loans[c.OUTCOME]})
    assert validate(premiums, threshold=1000, cutoffs=[], unit="$")[1] == {}


def test_a_truth_that_runs_against_the_score_gives_no_figures(loans, validate):
    result, verdicts = validate(loans, predicts=0)
    assert (result.notes.why.code, verdicts) == ("truth_reversed", {})
    assert figure(result, "auc") is None


def test_missing_truth_widens_the_range_to_hold_what_it_hides(loans, validate, found):
    wronged = (loans[c.OUTCOME] >= THRESHOLD) & (loans[c.TRUTH] == 0)
    hidden = wronged & (loans[c.REPORTED_GROUP] == "black") & (loans.index % 3 > 0)
    result, verdicts = validate(loans.assign(**{c.TRUTH: loans[c.TRUTH].mask(hidden)}))
    for measure in ("false_positive_rate_gap", "auc_gap"):
        row = headline_of(result.estimates, measure, "black")
        assert not row.low <= figure(found, measure) <= row.high
        assert row.range_low <= figure(found, measure) <= row.range_high
        assert verdicts[measure, "black"] != "no_material_disparity"


def test_a_cell_of_a_few_people_is_withheld(loans, validate):
    few = loans[(loans[c.REPORTED_GROUP] == "api") & (loans[c.TRUTH] == 1)].index[5:]
    result = validate(loans.drop(few))[0]
    for measure in ("false_negative_rate", "auc"):
        row = headline_of(result.estimates, measure, "api")
        assert (row.estimate, row.why.code) == (None, "few_with_result")
    assert figure(result, "false_positive_rate", "api") > 0


@pytest.mark.parametrize("declined", [np.nan, 0.0])
def test_with_the_truth_of_the_approved_the_outcome_test_finds_a_higher_bar(validate, declined):
    """A lender's file has a blank or a zero for those whom it declined."""
    loans = book(CreditModel(thin_files=0, stand_in_use=0, history_shift=0), 12_000)
    loans[c.OUTCOME] += 0.15 * (loans[c.REPORTED_GROUP] == "black")
    approved = loans[c.OUTCOME] < THRESHOLD
    result, verdicts = validate(loans.assign(**{c.TRUTH: loans[c.TRUTH].where(approved, declined)}))
    repaid = 1 - loans[approved].groupby(c.REPORTED_GROUP)[c.TRUTH].mean()
    assert figure(result, "outcome_test") == pytest.approx(repaid["black"] - repaid["white"])
    assert verdicts == {("outcome_test", g): "inconclusive" for g in ("hispanic", "api")} | {
        ("outcome_test", "black"): "disparity"
    }
    assert [figure(result, m) for m in (*RATES, "auc", "calibration_gap")] == [None] * 4
    assert {row.measure for row in result.cutoffs[0].estimates}.isdisjoint(RATES)


def test_the_outcome_test_does_not_take_a_higher_risk_for_a_higher_bar(validate):
    loans = book(CALIBRATED, 12_000)
    lent = loans.assign(**{c.TRUTH: loans[c.TRUTH].where(loans[c.OUTCOME] < THRESHOLD)})
    assert set(validate(lent)[1].values()) == {"inconclusive"}


def test_the_fit_at_equal_risk_equals_statsmodels():
    rng = np.random.default_rng(0)
    member = rng.random(2000) < 0.3
    risk = rng.beta(2 + member, 6)
    outcome, groups = (
        risk**2 + 0.1 * member + rng.normal(0, 0.1, 2000),
        1.0 * np.c_[~member, member],
    )
    fit = AtEqualRisk.fit(risk, outcome, groups, 0, KNOTS[:-2])
    design = np.c_[np.ones(2000), risk, np.maximum(risk[:, None] - fit.knots, 0)]
    ols = sm.OLS(outcome[~member], design[~member]).fit(cov_type="HC0")
    assert [fit.intercepts[0], *fit.slopes] == pytest.approx(ols.params)
    assert np.diff(fit.intercepts) == pytest.approx((outcome - ols.predict(design))[member].mean())
    apart = design[member].mean(axis=0) - design[~member].mean(axis=0)
    assert [-1, 1] @ fit.slope_errors @ [-1, 1] == pytest.approx(apart @ ols.cov_params() @ apart)


@pytest.mark.parametrize(("shift", "verdict"), [(1, "disparity"), (2, "inconclusive")])
def test_a_penalty_at_risks_that_the_reference_seldom_has_is_not_excused(validate, shift, verdict):
    rng = np.random.default_rng(0)
    member = rng.random(20_000) < 0.35
    z = rng.normal(shift * member)
    penalty = 0.2 * member * (z > shift + 0.35)
    own = {
        c.REPORTED_GROUP: np.where(member, "black", "white"),
        c.FEATURE + "z": z,
        c.OUTCOME: 0.15 + 0.4 * expit(z - 1) + penalty,
        c.TRUTH: 1.0 * rng.binomial(1, expit(z - 2.5)),
    }
    result, verdicts = validate(pd.DataFrame(own).reset_index(names=c.ROW), 20_000)
    assert figure(result, "risk_adjusted_gap") == pytest.approx(penalty[member].mean(), abs=0.01)
    assert verdicts["risk_adjusted_gap", "black"] == verdict


def test_the_risk_adjusted_gap_excuses_risk_and_nothing_else(validate):
    gap = CALIBRATED.populations[True].mean() - CALIBRATED.populations[False].mean()
    assert gap["default_probability"] > 0.08
    result = validate(book(CALIBRATED, 20_000, features=True))[0]
    row = headline_of(result.estimates, "risk_adjusted_gap", "black")
    assert -0.02 < row.low < 0 < row.high < 0.02

    loans = book(STAND_IN, 20_000, features=True)
    result, verdicts = validate(loans)
    raw = of(loans, "black")[c.OUTCOME].mean() - of(loans, "white")[c.OUTCOME].mean()
    assert figure(result, "risk_adjusted_gap") == pytest.approx(raw, rel=0.15)
    assert verdicts["risk_adjusted_gap", "black"] == "disparity"


def test_compas_gives_propublicas_error_rates(validation_data, validate):
    people = read_compas(validation_data)
    own = {c.OUTCOME: "decile_score", c.TRUTH: "two_year_recid"}
    frame = pd.DataFrame({name: people[column].astype(float) for name, column in own.items()})
    frame = frame.assign(**{c.ROW: frame.index, c.REPORTED_GROUP: people["group"]})
    result, verdicts = validate(frame, threshold=5, cutoffs=[])
    rates = [figure(result, measure, group) for measure in RATES for group in GROUPS]
    assert rates == pytest.approx([0.2345, 0.4485, 0.4772, 0.2799], abs=5e-5)
    assert verdicts["false_positive_rate_gap", "black"] == "disparity"
    assert [each.cutoff for each in result.cutoffs] == list(range(2, 11))
