"""A credit model's report from names, as a validator reads it in a notebook or on the page."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from benchmarks.scores import LEVELS, true_figures
from benchmarks.synthetic.scores import RISK, THRESHOLD, CreditModel
from fairness_core import Report, audit
from fairness_core.report import render_html
from fairness_core.report.prose.summary import summarize

SHAP = {feature: f"shap_{feature}" for feature in RISK}
QUICK = {"model": {"max_epochs": 2, "draws": 6}}


@pytest.fixture(scope="module")
def loans():
    return CreditModel().draw(15_000, np.random.default_rng(0))


@pytest.fixture(scope="module")
def report(loans, name_proxy):
    return audit(
        loans,
        outcome="default_probability",
        favourable="low",
        threshold=THRESHOLD,
        truth="defaulted",
        features=list(RISK),
        surname="surname",
        first_name="first_name",
        name_proxy=name_proxy,
        settings=QUICK | {"columns": {"contributions": SHAP}},
    )


@pytest.mark.parametrize("group", ["white", "black", "hispanic"])
def test_ranges_from_names_hold_the_groups_own_figures(loans, report, group):
    own = loans[loans["group"] == group]
    true = true_figures(*own[["default_probability", "defaulted"]].to_numpy().T, THRESHOLD)
    for measure in (*LEVELS, "calibration_gap"):
        row = report.headline(measure, group)
        assert row.range_low <= true[measure] <= row.range_high < row.range_low + 0.2


def test_the_planted_faults_are_found_for_their_group_alone(report):
    measures = ("false_positive_rate_gap", "auc_gap", "risk_adjusted_gap")
    found = {(f.measure, f.group) for f in report.findings if f.verdict == "disparity"}
    assert {key for key in found if key[0] in measures} == {(each, "black") for each in measures}


def test_the_first_screen_gives_both_groups_error_rates_and_aucs(report):
    told = " ".join(summarize(report).also.values())
    for group in ("black", "white"):
        assert f"{report.headline('false_positive_rate', group).estimate:.1%}" in told
        assert f"{report.headline('auc', group).estimate:.3f}" in told


def test_a_gap_in_errors_alone_is_put_down_to_the_score_and_not_to_a_factor(report):
    only = [f for f in report.findings if f.verdict != "disparity" or "false_" in f.measure]
    kept = {(f.measure, f.group) for f in only}
    cleared = [
        f if (f.measure, f.group) in kept else f.model_copy(update={"verdict": "inconclusive"})
        for f in report.findings
    ]
    black = summarize(report.model_copy(update={"findings": cleared})).groups[0]
    assert black.main.measure == "false_positive_rate_gap"
    assert black.cause.startswith("The score ranks risk less well")


def test_the_page_has_every_cutoff_and_the_stored_report_reads_back(report):
    page = render_html(report)
    assert len(report.cutoffs) == 9
    assert all(f"{each.cutoff:g}" in page for each in report.cutoffs)
    assert Report.model_validate_json(report.to_json()) == report


def test_a_report_shows_as_its_summary(report):
    headline = summarize(report).headline
    assert headline in repr(report) and len(repr(report)) < 2500
    assert headline in report._repr_html_() and "<style" not in report._repr_html_()


def test_a_lenders_decisions_get_the_outcome_test_and_a_word_on_what_is_missing(loans):
    denied = loans["default_probability"] >= THRESHOLD
    lent = loans.assign(denied=denied * 1, defaulted=loans["defaulted"].mask(denied)).head(3000)
    columns = {"outcome": "denied", "truth": "defaulted", "reported_group": "group"}
    report = audit(lent, kind="binary", favourable="low", settings=QUICK, **columns)
    lost = "Error rates and proportional equality cannot be had"
    assert lost in repr(report) and lost in render_html(report)
    tested = {f.verdict for f in report.findings if f.measure in ("outcome_test", "pe_gap")}
    assert tested == {"inconclusive"}


@pytest.mark.parametrize(
    ("outcome", "features", "fit"),
    [
        ("log_odds", list(RISK), "exact"),
        ("default_probability", list(RISK), "link"),
        ("log_odds", ["credit_history", "debt_ratio"], "partial"),
    ],
)
def test_a_gap_splits_by_the_models_own_contributions(loans, outcome, features, fit):
    loans = loans.head(3000).assign(log_odds=lambda x: x[list(SHAP.values())].sum(axis=1) - 1.8)
    settings = QUICK | {"columns": {"contributions": {each: SHAP[each] for each in features}}}
    report = audit(
        loans, outcome=outcome, favourable="low", reported_group="group", settings=settings
    )
    means = loans.groupby("group").mean(numeric_only=True)
    gaps = means.loc["black"] - means.loc["white"]
    parts = {p.feature: p.estimate for p in report.drivers.parts if p.group == "black"}
    assert report.drivers.contributions == fit
    assert sum(parts.values()) == pytest.approx(gaps[outcome])
    shares = {each: parts[each] / gaps[outcome] for each in features}
    assert shares == pytest.approx({each: gaps[SHAP[each]] / gaps["log_odds"] for each in features})


@pytest.mark.parametrize("tie", [-0.4, 0.4])
def test_a_part_of_the_contributions_is_never_rescaled_by_what_is_left_out(tie):
    rng = np.random.default_rng(0)
    member = rng.random(2000) < 0.5
    left_out = rng.normal(size=2000)
    listed = 10 * (tie * left_out + rng.normal(member))
    book = pd.DataFrame({"group": np.where(member, "black", "white"), "shap": listed})
    book = book.assign(premium=1000 + 100 * left_out + listed, rate=lambda x: x["premium"] / 2000)
    settings = QUICK | {"columns": {"contributions": {"age": "shap"}}}
    run = partial(audit, book, favourable="low", reported_group="group", settings=settings)
    part = run(outcome="premium").drivers.parts[0]
    assert part.estimate == pytest.approx(listed[member].mean() - listed[~member].mean())
    unknown = run(outcome="rate")
    assert [part.feature for part in unknown.drivers.parts if part.feature] == []
    assert "their scale cannot be told" in render_html(unknown)
