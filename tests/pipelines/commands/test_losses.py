"""An actuary at the command line: the guide, `init`, and losses that arrive late."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.synthetic.motor import TRACKER, Motor
from fairness_core.report import Report
from fairness_core.spec import load_spec
from pipelines.defs.instance import open_instance

GUIDE = (Path(__file__).parents[3] / "docs/guides/actuary.md").read_text("utf-8")
BOOK = Motor(frequency=3, tail=0.5, group_risk=1.5)


@pytest.fixture
def policies(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    book = BOOK.draw(8000, np.random.default_rng(0)).rename(columns={"loss": "incurred_loss"})
    book["earned_premium"] = book["premium"] * book["exposure"]
    amounts = ["exposure", "earned_premium", "claims", "incurred_loss"]
    book = book[["surname", "first_name", "zip", *BOOK.factors, *amounts]].round(4)
    book.to_csv("policies.csv", index=False)
    return book


def test_the_guide_ends_in_the_page_to_sign(policies, disparity, proxy_home, tmp_path, monkeypatch):
    home = shutil.copytree(proxy_home.root, tmp_path / "home", symlinks=True)
    monkeypatch.setenv("DISPARITY_HOME", str(home))
    settings = "".join(re.findall(r"```toml\n(.*?)```", GUIDE, re.DOTALL))
    Path("audit.toml").write_text(settings + "[model]\nmax_epochs = 2\ndraws = 5\n")
    commands = re.findall(r"^disparity (.*)", GUIDE, re.MULTILINE)
    runs = [disparity(*shlex.split(each, comments=True)) for each in commands]
    assert {each.status for each in runs} == {0}, [each.err for each in runs]

    path = home / re.findall(r"`(reports/.*?)`", GUIDE)[-1]
    page, report = path.read_text("utf-8"), Report.load(path.with_suffix(".json"))
    assert [(each.feature, each.status) for each in report.losses.flagged] == [(TRACKER, "proxy")]
    assert report.finding("raw_gap", "black").verdict == "disparity"
    assert re.search(f"Losses justify [^<]* But some of it comes through “{TRACKER}”", page)
    for row in re.findall(r"^\| .*\? \| (.*) \|$", GUIDE, re.MULTILINE):
        assert all(f">{section}<" in page for section in row.split("; ")), row
    sheets = pd.ExcelFile(path.with_suffix(".xlsx")).sheet_names
    assert {"Loss deciles", "Rating factors"} <= set(sheets)


def test_init_finds_the_losses_and_that_the_premium_is_earned(policies, disparity):
    assert disparity("init", "policies.csv").status == 0
    spec = load_spec("audit.toml")
    assert (spec.outcome.column, spec.outcome.per) == ("earned_premium", "exposure")
    assert (spec.columns.loss, spec.columns.claim_count) == ("incurred_loss", "claims")
    assert spec.columns.features == BOOK.factors


def test_losses_that_are_all_zero_exit_with_2(project, disparity):
    project.edit('truth = "claim"', 'loss = "incurred"')
    project.write(1, incurred=0)
    project.write(2, incurred=0)
    ran = disparity("check", project.settings, "--home", project.home.root)
    assert ran.status == 2
    assert "all zero" in ran.out + ran.err


def test_late_losses_remake_their_own_asset_and_reach_the_trend(project):
    def losses(frame):
        return 0.6 * (500 + 40 * frame["risk"]) * np.random.default_rng(0).gamma(9, 1 / 9, 600)

    def finding():
        report = Report.load(project.current("2026-02") / "report.json")
        return report.finding("loss_ratio_gap", "female")

    def made(instance):
        events = (entry for run in instance.get_run_ids() for entry in instance.all_logs(run))
        return {
            (each.run_id, made.asset_key.path[-1], made.partition)
            for each in events
            if (made := each.asset_materialization)
        }

    project.edit('truth = "claim"', 'loss = "incurred"')
    project.write(1, incurred=losses)
    assert project.run("--period", "2026-02").status == 0
    assert finding().why.code == "losses_not_arrived"
    with open_instance(project.home) as instance:
        before = made(instance)

    project.write(2, incurred=losses)
    assert project.run("--period", "2026-02", "--fail-on", "loss_ratio_gap").status == 3
    assert finding().verdict == "disparity"
    with open_instance(project.home) as instance:
        remade = {name for _, name, period in made(instance) - before if period == "2026-02"}
    assert remade == {"records", "loss_ratios", "report"}
    [trend] = project.current("trend").glob("*.html")
    assert "Loss ratio gap" in trend.read_text("utf-8")
