from datetime import timedelta

import dagster as dg
import pytest

from pipelines.defs.catalogue import load_definitions
from pipelines.defs.instance import open_instance
from pipelines.failures import StepError
from pipelines.store.home import Registration


def tick(project, kind="files"):
    project.register()
    repository = load_definitions(project.home).get_repository_def()
    with open_instance(project.home) as instance:
        if kind == "schedule":
            with dg.build_schedule_context(instance, repository_def=repository) as context:
                return repository.get_schedule_def("prices_schedule").evaluate_tick(context)
        ref = instance.get_ref()
        with dg.build_sensor_context(instance_ref=ref, repository_def=repository) as context:
            return repository.get_sensor_def("prices_files").evaluate_tick(context)


def asked(result):
    requests = result.run_requests
    return {r.partition_key: {key.path[-1] for key in r.asset_selection} for r in requests}


def test_the_sensor_asks_once_for_a_new_month_and_for_no_other(audited):
    assert asked(tick(audited)) == {}
    audited.write(3)
    first, second = tick(audited), tick(audited)
    assert list(asked(first)) == ["2026-03"]
    assert first.run_requests[0].run_key == second.run_requests[0].run_key


def test_late_truth_asks_for_a_re_audit_without_training(audited):
    audited.write(1, claim=lambda frame: frame["claim"].where(frame.index > 10))
    later = {"prevalence_shift", "proportional_equality", "report"}
    assert asked(tick(audited)) == {"2026-01": {"records", *later}, "2026-02": later}
    assert not audited.current("2026-01").exists()


def test_a_fresh_file_is_left_alone(audited):
    audited.edit("settle_seconds = 0", "settle_seconds = 3600")
    audited.write(3)
    assert "being written" in tick(audited).skip_message


def test_a_period_with_a_run_under_way_is_not_asked_for_again(audited):
    audited.write(3)
    job = load_definitions(audited.home).resolve_job_def("audit_prices")
    with open_instance(audited.home) as instance:
        instance.add_dynamic_partitions("prices_periods", ["2026-03"])
        tags = {"dagster/partition": "2026-03"}
        instance.create_run_for_job(job, status=dg.DagsterRunStatus.STARTED, tags=tags)
    assert asked(tick(audited)) == {}


def test_a_schedule_tick_audits_what_is_stale_or_else_checks_the_records(audited):
    assert asked(tick(audited, "schedule")) == {"2026-02": {"records"}}
    audited.write(3)
    assert "report" in asked(tick(audited, "schedule"))["2026-03"]


def test_the_settings_reach_the_schedule_and_the_freshness_policy(project):
    project.add('cron = "30 7 2 * *"\ntimezone = "America/Chicago"\nstale_after_days = 40')
    project.register()
    definitions = load_definitions(project.home)
    schedule = definitions.resolve_schedule_def("prices_schedule")
    assert (schedule.cron_schedule, schedule.execution_timezone) == (
        "30 7 2 * *",
        "America/Chicago",
    )
    assert schedule.default_status == dg.DefaultScheduleStatus.RUNNING
    [report] = [s for s in definitions.resolve_all_asset_specs() if s.key.path[-1] == "report"]
    assert report.freshness_policy.fail_window.to_timedelta() == timedelta(days=40)


def test_unreadable_files_are_told_once_and_shown_on_the_index(audited, webhook):
    audited.add(f'[notify]\nwebhook = "{webhook.url}"')
    audited.month(3).write_text("other,columns\n1,2\n")
    for _ in range(2):
        with pytest.raises(StepError, match=r"3\.csv"):
            tick(audited)
    assert [message["event"] for message in webhook.messages] == ["run_failed"]
    assert "3.csv" in audited.home.index.read_text()
    audited.month(3).unlink()
    tick(audited)
    assert "3.csv" not in audited.home.index.read_text()


def test_one_broken_audit_leaves_the_others_loaded(project):
    project.register()
    broken = project.folder / "broken.toml"
    broken.write_text("name = ")
    project.home.register(Registration(name="broken", settings=broken, cron="@daily"))
    definitions = load_definitions(project.home)
    dg.Definitions.validate_loadable(definitions)
    specs = {spec.key.to_user_string(): spec for spec in definitions.resolve_all_asset_specs()}
    assert "broken" in specs["broken/broken_settings"].description
    assert specs["prices/report"].code_version
    assert all(spec.description for spec in specs.values())
