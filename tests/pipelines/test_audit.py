from fairness_core import sources as records
from pipelines.store import audit as audit_module
from pipelines.store.audit import Audit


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
    assert Audit.load(project.home, project.settings).summary.periods["2026-02"].audited == 600
    assert sum(waits) > 45  # the wait began again


def test_a_command_waits_only_briefly_unless_the_settings_say_otherwise(project, monkeypatch):
    project.edit("settle_seconds = 0", "")
    waits = []
    monkeypatch.setattr(audit_module.time, "sleep", waits.append)
    assert Audit.load(project.home, project.settings, attended=True).periods
    assert sum(waits) < audit_module.BRIEF_SECONDS + 0.1


def test_a_file_that_changes_while_it_is_read_is_read_again(project, monkeypatch):
    read = records.read_records

    def read_then_add(*arguments):
        summary = read(*arguments)
        if not project.month(3).exists():
            project.write(3)
        return summary

    monkeypatch.setattr(records, "read_records", read_then_add)
    assert project.work().audit.periods == ["2026-01", "2026-02", "2026-03"]
