"""A validator at the command line: the guide, `init`, the gate and the trend."""

import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks.synthetic.scores import RISK, CreditModel
from fairness_core.errors import InputError
from fairness_core.proxy import saved
from fairness_core.report import Report
from fairness_core.spec import load_spec
from pipelines.cli.gate import gate_status

GUIDE = (Path(__file__).parents[3] / "docs/guides/validator.md").read_text("utf-8")


@pytest.fixture
def holdout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loans = CreditModel().draw(8000, np.random.default_rng(0))
    shap = [f"shap_{feature}" for feature in RISK]
    kept = ["surname", "first_name", "zip", *RISK, *shap, "default_probability", "defaulted"]
    loans[kept].round(4).to_csv("holdout.csv", index=False)
    return loans


def test_the_guide_ends_in_the_page_to_sign(holdout, disparity, proxy_home, tmp_path, monkeypatch):
    home = shutil.copytree(proxy_home.root, tmp_path / "home", symlinks=True)
    monkeypatch.setenv("DISPARITY_HOME", str(home))
    [settings] = re.findall(r"```toml\n(.*?)```", GUIDE, re.DOTALL)
    Path("audit.toml").write_text(settings + "[model]\nmax_epochs = 2\ndraws = 5\n")
    commands = re.findall(r"^disparity (.*)", GUIDE, re.MULTILINE)
    _, ran, _, gated = runs = [disparity(*shlex.split(each, comments=True)) for each in commands]
    assert [each.status for each in runs] == [0, 0, 0, 3], [each.err for each in runs]
    assert "false_positive_rate_gap" in gated.err

    [path] = re.findall(r"`(reports/.*?)`", GUIDE)
    page, report = (home / path).read_text("utf-8"), Report.load((home / path).with_suffix(".json"))
    assert [each.cutoff for each in report.cutoffs] == [0.15, 0.2, 0.3]
    assert f"{report.headline('impact_ratio', 'black').estimate:.0%}" in ran.out
    for section in ("Errors", "AUC and calibration", "Cutoffs", "At equal risk", "Provenance"):
        assert section in GUIDE and f">{section}<" in page


def test_the_api_takes_the_proxy_that_a_home_has_trained(proxy_home, monkeypatch):
    monkeypatch.delattr(saved, "cached_proxy")
    assert saved.find_proxy(proxy_home.root).quality.held_out


def test_init_finds_the_score_its_direction_and_its_contributions(holdout, disparity):
    assert disparity("init", "holdout.csv").status == 0
    spec = load_spec("audit.toml")
    assert (spec.outcome.column, spec.outcome.favourable) == ("default_probability", "low")
    assert (spec.columns.truth, spec.columns.features) == ("defaulted", tuple(RISK))
    assert spec.columns.contributions == {feature: f"shap_{feature}" for feature in RISK}


def test_init_turns_the_truth_round_for_points_of_which_more_are_better(holdout, disparity):
    points = (700 - 300 * holdout["default_probability"]).round()
    holdout[["surname", *RISK, "defaulted"]].assign(score=points).to_csv("points.csv", index=False)
    assert disparity("init", "points.csv").status == 0
    outcome = load_spec("audit.toml").outcome
    assert (outcome.column, outcome.favourable, outcome.predicts) == ("score", "high", 0)


@pytest.mark.parametrize(
    ("measures", "status", "told"),
    [
        (["impact_ratio"], 3, "a disparity in impact_ratio"),
        (["auc"], 0, ""),
        (["auc", "raw_gap"], 3, "a disparity in raw_gap."),
        (["auc,impact-ratio"], 3, "a disparity in impact_ratio"),
        (["impact"], 2, "the measures that get a verdict are raw_gap"),
        (["false_negative_rate"], 2, "That error favours the person here."),
        (["loss_ratio_gap"], 2, "gets no verdict in this audit"),
    ],
)
def test_the_gate_closes_on_the_measures_that_it_names(audited, measures, status, told):
    ran = audited.run("--fail-on", *measures)
    assert (ran.status, told in " ".join(ran.err.split())) == (status, True), ran.err


@pytest.mark.parametrize("kept", [False, True])
def test_the_gate_names_each_period_that_it_could_not_test(audited, kept):
    """A measure that cannot be had has no finding, or one without a figure."""
    report = Report.load(audited.current("2026-01") / "report.json")
    blank = {"verdict": "inconclusive", "threshold": None}
    findings = [f.model_copy(update=blank) for f in report.findings if kept]
    later = [
        report.model_copy(update={"period": period, "findings": findings, "segments": []})
        for period in ("2026-02", "2026-03")
    ]
    with pytest.raises(InputError, match="auc_gap, which gets no verdict in 2026-02, 2026-03"):
        gate_status([report, *later], ["auc_gap"])
    other = replace(report.question, outcome="another")
    beside = later[0].model_copy(update={"period": report.period, "question": other})
    assert gate_status([report, beside], ["auc_gap"]) == 0


def test_a_gate_on_adverse_rates_closes_for_a_yes_or_no_outcome(audited):
    """There the raw gap is the gap in adverse rates, and no finding has that name."""
    report = Report.load(audited.current("2026-01") / "report.json")
    outcome = report.settings.outcome.model_copy(update={"kind": "binary", "threshold": None})
    binary = {
        "settings": report.settings.model_copy(update={"outcome": outcome}),
        "findings": [report.finding("raw_gap", "female")],
    }
    assert gate_status([report.model_copy(update=binary)], ["adverse_rate_gap"]) == 3


def test_a_cutoff_outside_the_scores_range_is_refused(project):
    project.edit("threshold = 550", "threshold = 550\ncutoffs = [500, 0.2]")
    ran = project.run()
    assert ran.status == 2
    assert 'outcome.cutoffs has 0.2, but "price" runs only from' in " ".join(ran.err.split())


def test_the_trend_has_each_periods_error_rates(audited):
    trend = (audited.home.reports / "prices/trend/current/trend.html").read_text("utf-8")
    assert "False positive rate gap" in trend
    for period in ("2026-01", "2026-02"):
        report = Report.load(audited.current(period) / "report.json")
        assert f"{report.headline('false_positive_rate', 'female').estimate:.1%}" in trend
