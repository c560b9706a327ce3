"""`disparity run`, as a user or a cron job sees it."""

import errno
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sqlalchemy

import fairness_core.report
from fairness_core.report import Report
from pipelines.defs.instance import open_instance
from pipelines.store.code import ROOT
from pipelines.store.entries import file_digest


def published(project):
    files = (path for path in project.home.reports.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files}


def test_the_report_matches_a_plain_group_by_and_says_what_it_was_made_from(audited):
    ran = audited.run("--json")
    reports = [Report.model_validate(each) for each in json.loads(ran.out)]
    assert (ran.status, [report.period for report in reports]) == (0, ["2026-01", "2026-02"])
    means = pd.read_csv(audited.month(2)).groupby("sex")["price"].mean()
    gap = reports[1].headline("raw_gap", "female")
    assert gap.estimate == pytest.approx(means["female"] - means["male"])
    assert reports[1] == Report.load(audited.current("2026-02") / "report.json")
    assert reports[1].provenance.inputs == {"records/2.csv": file_digest(audited.month(2))}
    assert reports[0].provenance.model != reports[1].provenance.model
    assert (audited.home.reports / "prices/trend/current/trend.html").exists()


def test_exit_statuses_and_options(audited, disparity):
    assert audited.run("--fail-on-disparity").status == 3
    ran = disparity("--home", audited.home.root, "run", audited.settings, "--period", "2026-01")
    assert ran.status == 0
    assert "2026-01/current/report.html" in ran.out
    assert "2026-02" not in ran.out
    ran = audited.run("--period", "2027-01")
    assert ran.status == 2
    assert "2026-01, 2026-02" in ran.err


@pytest.mark.parametrize("nothing_to_do", [False, True], ids=["help", "run"])
def test_start_up_imports_no_heavy_library(audited, nothing_to_do):
    arguments = ["run", audited.settings, "--home", audited.home.root] if nothing_to_do else ["-h"]
    command = [sys.executable, "-X", "importtime", "-m", "pipelines", *arguments]
    audited.run()
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in ran.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"dagster", "torch", "great_expectations", "sklearn"}


BAD_INPUT = {
    "missing column": (lambda p: p.edit('"risk"', '"risc"'), "risc"),
    "unknown setting": (lambda p: p.edit("draws", "drawz"), "drawz"),
    "no files": (lambda p: p.edit("*.csv", "*.tsv"), "tsv"),
    "no settings": (lambda p: p.settings.unlink(), "audit.toml"),
    "empty files": (lambda p: [p.month(n).write_text("") for n in (1, 2)], "1.csv"),
    "cron": (lambda p: p.add('cron = "61 25 * * *"'), "schedule.cron"),
    "home settings": (lambda p: p.home.settings_file.write_text("dask = 1"), "settings.toml"),
}


@pytest.mark.parametrize(("spoil", "named"), BAD_INPUT.values(), ids=BAD_INPUT)
def test_bad_input_gives_one_message_and_changes_no_result(audited, spoil, named):
    def results():
        """The index and the status may say that the reports could not be brought up to date."""
        kept = published(audited)
        return {path: kept[path] for path in kept if path.name not in ("index.html", "status.json")}

    before, current = results(), audited.current("2026-02").resolve()
    spoil(audited)
    ran = audited.run("--json")
    assert (ran.status, ran.out) == (2, "")
    assert named in ran.err
    assert ran.err.count("Error") == 1
    assert (results(), audited.current("2026-02").resolve()) == (before, current)


def test_a_re_audit_keeps_the_old_report_and_clears_the_old_work(audited):
    old = audited.current("2026-02").resolve()
    audited.write(2, gap=0)
    assert audited.run().status == 0
    new = audited.current("2026-02").resolve()
    verdicts = [
        Report.load(folder / "report.json").finding("adjusted_gap", "female").verdict
        for folder in (old, new)
    ]
    assert verdicts == ["disparity", "no_material_disparity"]
    assert old.name in audited.home.index.read_text()
    assert audited.dead_links() == []
    store = audited.work().audit.store
    assert len(list(store.rglob("weights.safetensors"))) == 2
    assert len(list(store.glob("files/*/manifest.json"))) == 2


def test_a_blocked_period_has_no_current_report_and_the_others_keep_theirs(audited):
    old = audited.current("2026-02").resolve()
    audited.spoil(2)
    for _ in range(2):
        ran = audited.run("--json", "--fail-on-disparity")
        assert ran.status == 1
        assert ran.err.count("few_rows_set_aside") == 1
        assert [report["period"] for report in json.loads(ran.out)] == ["2026-01"]
    assert not audited.current("2026-02").exists()
    assert (old / "report.html").exists()
    assert "Blocked" in audited.home.index.read_text()
    assert audited.dead_links() == []
    assert len(pd.read_parquet(audited.home.reports / "prices/set_aside.parquet")) == 120

    audited.write(2)
    assert audited.run().status == 0
    assert audited.current("2026-02").resolve() == old


def test_a_blocked_period_is_left_out_of_the_history_of_later_ones(project):
    project.spoil(1)
    ran = project.run("--json", "--period", "2026-02")
    assert ran.status == 0
    assert json.loads(ran.out)[0]["shift"]["baseline"] == []


def test_after_a_full_disk_the_next_run_finishes_without_training_again(audited, monkeypatch):
    def write_half(report, folder, **_):
        (folder / "report.json").write_text("{")
        raise OSError(errno.ENOSPC, "full")

    audited.write(3)
    with monkeypatch.context() as patch:
        patch.setattr(fairness_core.report, "write_report", write_half)
        ran = audited.run()
    assert ran.status == 1
    assert "No space left" in ran.err
    assert not list((audited.home.reports / "prices/2026-03").rglob("report.json"))
    assert audited.run().status == 0
    with open_instance(audited.home) as instance:
        keys = instance.get_runs(limit=2)[1].asset_selection
    assert [key.to_user_string() for key in keys] == ["prices/report"]


@pytest.mark.parametrize("call", ["local_temp", "add_dynamic_partitions"])
def test_a_disk_too_full_for_dagsters_own_database_is_named(audited, monkeypatch, call):
    def fill(*_):
        with sqlalchemy.create_engine("sqlite://").connect() as database:
            database.exec_driver_sql("pragma max_page_count = 1")
            database.exec_driver_sql("create table events (id)")

    audited.write(3)
    monkeypatch.setattr(f"dagster.DagsterInstance.{call}", fill)
    ran = audited.run()
    assert (ran.status, ran.err.count("No space left")) == (1, 1)


def test_asking_for_a_gpu_that_is_not_there_gets_a_plain_message(project, disparity, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    project.edit("[model]", '[model]\ndevice = "cuda"')
    for ran in (disparity("check", project.settings), project.run("--period", "2026-01")):
        assert ran.status == 2
        assert ran.err.count("finds no GPU") == 1


def test_an_intel_mac_is_told_why_nothing_can_be_installed(tmp_path):
    tools = tmp_path / ".venv/bin"
    tools.mkdir(parents=True)
    # A Python that has pip and no torch.
    for name, script in {"uname": "echo Darwin x86_64", "python": '[ "$1" = -m ]'}.items():
        (tools / name).write_text(f"#!/bin/sh\n{script}\n")
        (tools / name).chmod(0o700)
    for name in ("run", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    path = {"PATH": f"{tools}:{os.environ['PATH']}"}
    ran = subprocess.run([tmp_path / "run", "-h"], env=path, capture_output=True, text=True)
    assert (ran.returncode, "Intel Macs" in ran.stderr) == (1, True)


def test_an_interrupt_stops_the_whole_command(project, monkeypatch):
    import fairness_core.tarnet.fitting

    calls = []

    def interrupted(*_):
        calls.append(1)
        raise KeyboardInterrupt

    monkeypatch.setattr(fairness_core.tarnet.fitting, "fit_tarnet", interrupted)
    assert (project.run().status, calls) == (130, [1])


@pytest.mark.parametrize(("document", "field"), [("report", "findings"), ("settings", "outcome")])
def test_schemas_are_printed(disparity, document, field):
    assert field in json.loads(disparity("schema", document).out)["properties"]


def test_segments_are_audited_and_reported(project):
    project.month(2).unlink()
    project.write(1, state=lambda frame: np.where(frame.index % 2, "OH", "TX"))
    project.edit("records =", 'segments = ["state"]\nrecords =')
    [report] = map(Report.model_validate, json.loads(project.run("--json").out))
    assert {segment.value for segment in report.segments} == {"OH", "TX"}
    for segment in report.segments:
        [gap] = [e for e in segment.estimates if e.measure == "adjusted_gap" and e.headline]
        assert gap.estimate == pytest.approx(60, abs=8)
