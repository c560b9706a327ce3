"""Which files are read, when, and what a bad one holds up."""

import json

import pytest

from fairness_core import sources
from fairness_core.report import Report
from pipelines.store import audit as audit_module
from pipelines.store.audit import Audit

NO_PRICE = "sex,risk,claim,day\nmale,1,0,2026-03-15\n"


@pytest.fixture
def opened(monkeypatch):
    """The names of the files that are read from now on."""
    names, read = [], sources.read_file

    def noting(spec, path, name, *rest):
        names.append(name)
        return read(spec, path, name, *rest)

    monkeypatch.setattr(sources, "read_file", noting)
    return names


def test_a_file_that_grows_during_the_wait_is_read_only_when_whole(project, monkeypatch):
    project.edit("settle_seconds = 0", "settle_seconds = 30")
    lines = project.month(2).read_text().splitlines(keepends=True)
    project.month(2).write_text("".join(lines[:300]))
    waits = []

    def sleep(seconds):
        if not waits:
            project.month(2).write_text("".join(lines))
        waits.append(seconds)

    monkeypatch.setattr(audit_module.time, "sleep", sleep)
    assert project.work().intake.summary.periods["2026-02"].audited == 600
    assert sum(waits) > 45  # the wait began again


def test_a_command_waits_only_briefly_unless_the_settings_say_otherwise(project, monkeypatch):
    project.edit("settle_seconds = 0", "")
    waits = []
    monkeypatch.setattr(audit_module.time, "sleep", waits.append)
    assert Audit.load(project.home, project.settings, wait="brief").stamps
    assert sum(waits) < audit_module.BRIEF_SECONDS + 0.1


def test_a_file_that_changes_while_it_is_read_is_read_again(project, monkeypatch):
    read = sources.read_file

    def read_then_add(*arguments):
        found = read(*arguments)
        if not project.month(3).exists():
            project.write(3)
            project.write(1, sex=lambda frame: frame["sex"].where(frame.index < 100))
        return found

    monkeypatch.setattr(sources, "read_file", read_then_add)
    periods = project.work().intake.summary.periods
    assert (list(periods), periods["2026-01"].reported) == (["2026-01", "2026-02", "2026-03"], 100)


def test_a_new_file_is_read_alone(audited, opened):
    audited.write(3)
    assert audited.work().intake.periods == ["2026-01", "2026-02", "2026-03"]
    assert opened == ["records/3.csv"]


def test_a_renamed_file_shows_in_the_provenance(audited):
    audited.month(2).rename(audited.month(2).with_name("february.csv"))
    january, february = json.loads(audited.run("--json").out)
    assert list(january["provenance"]["inputs"]) == ["records/1.csv"]
    assert list(february["provenance"]["inputs"]) == ["records/february.csv"]


def test_a_file_that_goes_bad_holds_up_its_own_periods_and_no_other(audited):
    february = audited.current("2026-02").resolve()
    # February is in two files, so that the good one alone would give a report.
    lines = audited.month(2).read_text().splitlines(keepends=True)
    audited.month(2).write_text("".join(lines[:301]))
    audited.month(9).write_text("".join(lines[:1] + lines[301:]))
    assert audited.work().intake.summary.periods["2026-02"].audited == 600
    audited.month(9).write_text(NO_PRICE)
    ran = audited.run("--json")
    assert (ran.status, [each["period"] for each in json.loads(ran.out)]) == (2, ["2026-01"])
    assert "9.csv" in ran.err
    assert not audited.current("2026-02").exists()

    audited.month(9).unlink()
    audited.write(2)
    assert audited.run().status == 0
    assert audited.current("2026-02").resolve() == february


def test_a_file_that_was_never_readable_is_named_in_the_index_and_in_new_reports(audited, opened):
    def failed(period):
        checks = Report.load(audited.current(period) / "report.json").checks
        return " ".join(check.message for check in checks if not check.passed)

    january = audited.current("2026-01").resolve()
    audited.write(3)
    audited.month(4).write_text(NO_PRICE)
    assert [audited.run().status, audited.run().status] == [2, 2]
    assert opened.count("records/4.csv") == 1
    assert audited.current("2026-01").resolve() == january
    assert "4.csv" in failed("2026-03")
    assert "4.csv" in audited.home.index.read_text()

    audited.month(4).unlink()
    assert audited.run().status == 0
    assert "4.csv" not in failed("2026-03") + audited.home.index.read_text()
