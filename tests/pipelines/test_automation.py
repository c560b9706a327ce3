import json
import sqlite3
import traceback
from contextlib import closing
from datetime import UTC, datetime, timedelta

import dagster as dg
import pandas as pd
import pytest

from fairness_core import sources
from pipelines.definitions import load_definitions
from pipelines.defs import automation
from pipelines.defs.instance import open_instance
from pipelines.failures import StepError
from pipelines.plan import QUIET_TAG, Task
from pipelines.publish import archive, delivery
from pipelines.stages.people import records
from pipelines.store.home import Registration

NOTIFY = '[notify]\nwebhook = "http://127.0.0.1/never-called"'
STARTED = dg.DagsterRunStatus.STARTED


def tick(project, kind="files", cursor=None, loaded=None):
    """`loaded` has the definitions, if the daemon is to have had them from before."""
    if loaded is None:
        project.register()
    repository = (loaded or load_definitions(project.home)).get_repository_def()
    with open_instance(project.home) as instance:
        if kind == "schedule":
            with dg.build_schedule_context(instance, repository_def=repository) as context:
                return repository.get_schedule_def("prices_schedule").evaluate_tick(context)
        options = {"instance_ref": instance.get_ref(), "repository_def": repository}
        with dg.build_sensor_context(cursor=cursor, **options) as context:
            return repository.get_sensor_def(f"prices_{kind}").evaluate_tick(context)


def launch(project, result, job="audit_prices"):
    """Make the runs that a tick asked for, as the daemon would."""
    definition = load_definitions(project.home).resolve_job_def(job)
    with open_instance(project.home) as instance:
        return [
            definition.execute_in_process(
                instance=instance,
                partition_key=request.partition_key,
                asset_selection=request.asset_selection,
                tags=request.tags,
                raise_on_error=False,
            )
            for request in result.run_requests
        ]


def asked(result):
    requests = result.run_requests
    return {r.partition_key: {key.path[-1] for key in r.asset_selection} for r in requests}


def test_a_tick_reads_no_file_and_asks_once_for_a_new_month(audited, monkeypatch):
    assert asked(tick(audited)) == {}
    audited.write(3)
    with monkeypatch.context() as patch:
        patch.setattr(sources, "read_file", None)
        first = tick(audited)
    assert asked(first) == {None: {"intake"}}
    launch(audited, first)
    second = tick(audited, cursor=first.cursor)
    assert list(asked(second)) == ["2026-03"]
    assert asked(tick(audited, cursor=second.cursor)) == {}


def test_late_truth_asks_for_a_re_audit_without_training(audited):
    audited.write(1, claim=lambda frame: frame["claim"].where(frame.index > 10))
    first = tick(audited)
    assert audited.current("2026-01").exists(), "a tick publishes nothing"
    launch(audited, first)
    second = tick(audited)
    assert not audited.current("2026-01").exists()
    assert asked(second) == {"2026-01": {"records"}}
    launch(audited, second)
    later = {"prevalence_shift", "proportional_equality", "report"}
    assert asked(tick(audited)) == {"2026-01": {"score_validation", *later}, "2026-02": later}


def test_settings_that_change_and_change_back_remake_the_trend(audited):
    audited.month(2).unlink()
    cursor, trends = None, []
    for old, new in [("draws = 5", "draws = 5"), ("= 550", "= 560"), ("= 560", "= 550")]:
        audited.edit(old, new)
        while (result := tick(audited, cursor=cursor)).run_requests:
            launch(audited, result)
            cursor = result.cursor
        cursor = result.cursor
        trends.append(audited.current("trend").resolve(strict=True))
    assert trends[0] == trends[2] != trends[1]


def test_a_fresh_file_is_left_alone(audited):
    audited.edit("settle_seconds = 0", "settle_seconds = 3600")
    audited.write(3)
    assert "being written" in tick(audited).skip_message


def test_a_period_with_a_run_under_way_is_not_asked_for_again(audited):
    audited.write(3)
    launch(audited, tick(audited))
    job = load_definitions(audited.home).resolve_job_def("audit_prices")
    with open_instance(audited.home) as instance:
        instance.add_dynamic_partitions("prices_periods", ["2026-03"])
        tags = {"dagster/partition": "2026-03"}
        instance.create_run_for_job(job, status=STARTED, tags=tags)
    assert asked(tick(audited)) == {}


def test_a_schedule_tick_audits_what_is_stale_or_else_checks_the_records(audited):
    assert asked(tick(audited, "schedule")) == {"2026-02": {"records"}}
    audited.write(3)
    launch(audited, tick(audited, "schedule"))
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


def test_a_bad_file_fails_a_run_and_another_run_tells_the_webhook(audited, webhook):
    audited.add(f'[notify]\nwebhook = "{webhook.url}"')
    audited.month(3).write_text("other,columns\n1,2\n")
    watching = tick(audited, "failures")
    [run] = launch(audited, tick(audited))
    [failure] = run.get_step_failure_events()
    [seen] = run.asset_observations_for_node(failure.step_key)
    assert seen.asset_key.path == ["prices", "intake"]
    assert "3.csv" in seen.metadata["why it failed"].value
    [check] = run.get_asset_check_evaluations()
    assert (check.passed, "has no column" in check.description) == (False, True)
    assert asked(tick(audited)) == {}
    assert "3.csv" in audited.home.index.read_text()

    tick(audited, "failures", watching.cursor)
    waiting = tick(audited, "outbox")
    assert webhook.messages == []
    launch(audited, waiting, "notify_prices")
    assert [(m["event"], m["run_id"]) for m in webhook.messages] == [("run_failed", run.run_id)]

    audited.month(3).unlink()
    launch(audited, tick(audited))
    assert "3.csv" not in audited.home.index.read_text()


def test_missing_files_fail_the_tick_and_show_on_the_index(audited):
    audited.edit("*.csv", "*.tsv")
    with pytest.raises(StepError, match="tsv"):
        tick(audited)
    assert "tsv" in audited.home.index.read_text()
    audited.edit("*.tsv", "*.csv")
    launch(audited, tick(audited))
    assert "tsv" not in audited.home.index.read_text()


def told(project):
    return [json.loads(path.read_text()) for path in delivery.waiting(project.work().audit)]


@pytest.mark.parametrize("kind", ["schedule", "files"])
def test_any_error_in_a_tick_reaches_the_index_and_the_outbox(audited, kind, monkeypatch):
    audited.add(NOTIFY)
    monkeypatch.setattr(dg.DagsterInstance, "add_dynamic_partitions", lambda *_: {}["Zzyzxwicz"])
    with pytest.raises((StepError, dg.DagsterUserCodeExecutionError)) as raised:
        tick(audited, kind)
    assert "may be out of date" in audited.home.index.read_text()
    assert [message["event"] for message in told(audited)] == ["run_failed"]
    logged = "".join(traceback.format_exception(raised.value))
    assert "KeyError" in logged and "Zzyzxwicz" not in logged + audited.home.index.read_text()


def test_a_tick_whose_requests_dagster_refuses_is_told_by_a_later_one(audited, monkeypatch):
    audited.add(NOTIFY)
    launch(audited, tick(audited, "schedule"))
    monkeypatch.setattr(automation, "LOST_SECONDS", 0)
    tick(audited)
    assert told(audited) == []

    with open_instance(audited.home) as instance:
        instance.delete_run(instance.get_runs(limit=1)[0].run_id)  # so that it is not taken for new
    with monkeypatch.context() as patch, pytest.raises(Exception, match="run_key"):
        patch.setattr(
            automation, "_stale", lambda *_: [Task([records], f"2026-0{n}") for n in (1, 2)]
        )
        patch.setattr(automation, "_request", lambda *_: dg.RunRequest())
        tick(audited, "schedule")
    recovery = tick(audited)
    assert "A tick of its schedule started no run" in audited.home.index.read_text()
    assert [message["event"] for message in told(audited)] == ["run_failed"]
    launch(audited, recovery)
    assert "started no run" not in audited.home.index.read_text()


def test_settings_that_cannot_be_loaded_still_reach_the_webhook(audited, webhook):
    audited.add(f'[notify]\nwebhook = "{webhook.url}"')
    audited.edit("draws", "drawz")
    launch(audited, tick(audited, "outbox", loaded=load_definitions(audited.home)), "notify_prices")
    assert [message["event"] for message in webhook.messages] == ["run_failed"]
    assert "drawz" in audited.home.index.read_text()


def test_a_schedule_tick_asks_for_two_stale_periods_and_a_preview_is_not_watched(audited):
    audited.write(3)
    audited.write(4)
    launch(audited, tick(audited))
    schedule = load_definitions(audited.home).get_repository_def()
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    with (
        open_instance(audited.home) as instance,
        dg.build_schedule_context(instance, tomorrow, repository_def=schedule) as context,
    ):
        assert schedule.get_schedule_def("prices_schedule").evaluate_tick(context).run_requests
    assert not list(audited.home.locks.glob("*.schedule-tick"))
    assert list(asked(tick(audited, "schedule"))) == ["2026-03", "2026-04"]


def test_the_sensor_tries_failed_work_again_after_pauses_and_then_leaves_it(audited):
    audited.write(3)
    launch(audited, tick(audited))
    result, quiet = tick(audited), []
    while result.run_requests:
        [request] = result.run_requests
        quiet.append(QUIET_TAG in request.tags)
        # Its run is under way for a tick, and then fails.
        job = load_definitions(audited.home).resolve_job_def("audit_prices")
        with open_instance(audited.home) as instance:
            run = instance.create_run_for_job(job, tags=request.tags, status=STARTED)
            cursor = tick(audited, cursor=result.cursor).cursor
            instance.report_run_failed(run)
        assert not tick(audited, cursor=cursor).run_requests
        long_ago = {cause: [count, 0] for cause, (count, _) in json.loads(cursor).items()}
        result = tick(audited, cursor=json.dumps(long_ago))
    assert quiet == [False, True, True, True]
    assert list(asked(tick(audited, "schedule"))) == ["2026-03"]


def test_a_long_run_does_not_put_back_a_report_that_has_become_stale(audited):
    long_run = audited.work()
    assert long_run.periods()
    audited.write(2, gap=0)
    launch(audited, tick(audited))
    archive.publish(long_run)
    assert not audited.current("2026-02").exists()


def test_runs_sweep_the_store_and_ticks_do_not(audited):
    files = audited.work().audit.store / "files"
    before = set(files.glob("*/manifest.json"))
    scheduled = tick(audited, "schedule")
    tick(audited)
    assert len(before) == 4, "the copies of the two files were read again"
    assert set(files.glob("*/manifest.json")) == before
    launch(audited, scheduled)
    assert len(list(files.glob("*/manifest.json"))) == 2


def test_a_daemon_that_has_not_reloaded_leaves_a_forgotten_audit_alone(audited, disparity):
    loaded = load_definitions(audited.home)
    assert disparity("forget", "prices", "--yes", "--home", audited.home.root).status == 0
    for kind in ("files", "schedule"):
        assert "no longer registered" in tick(audited, kind, loaded=loaded).skip_message
    with open_instance(audited.home) as instance:
        queued = loaded.resolve_job_def("audit_prices").execute_in_process(
            instance=instance, partition_key="2026-01", raise_on_error=False
        )
    assert not queued.success
    assert not audited.work().audit.store.exists()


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


@pytest.fixture
def warehouse(project, monkeypatch):
    """The project's records in SQLite. Calling it with a month adds that month's."""
    path = project.folder / "secret-warehouse.db"
    monkeypatch.setenv("WAREHOUSE_URL", f"sqlite:///{path}")
    project.edit('records = "records/*.csv"', "")
    project.add('[source]\nurl_variable = "WAREHOUSE_URL"\nquery = "select * from quotes"')

    def load(month):
        with closing(sqlite3.connect(path)) as database:
            pd.read_csv(project.month(month)).to_sql("quotes", database, if_exists="append")

    return load


def test_a_query_is_run_by_the_command_and_the_schedule_and_after_a_failure_by_the_sensor(
    project, warehouse, monkeypatch
):
    warehouse(1)
    ran = project.run("--json")
    assert ran.status == 0, ran.err
    january = project.current("2026-01").resolve()
    launch(project, tick(project, "schedule"))
    warehouse(2)
    assert asked(tick(project)) == {}
    scheduled = tick(project, "schedule")
    assert asked(scheduled) == {None: {"intake"}}
    launch(project, scheduled)
    launch(project, tick(project))
    assert "bayesian_tarnet" not in asked(tick(project)).get("2026-01", ())
    assert "2026-02" in asked(tick(project))
    assert asked(tick(project, "schedule")).keys() == {None, "2026-02"}

    monkeypatch.setenv("WAREHOUSE_URL", f"sqlite:///{project.folder}/secret-warehouse/gone.db")
    failed = project.run()
    assert failed.status in (1, 2)
    assert (january / "report.json").exists()
    assert "may be out of date" in project.home.index.read_text()
    archive.publish(project.work())
    assert "may be out of date" in project.home.index.read_text()
    assert asked(tick(project)) == {None: {"intake"}}
    kept = [path.read_bytes() for path in project.home.root.rglob("*") if path.is_file()]
    assert not any(b"secret-warehouse" in text for text in [*kept, failed.err.encode()])


def test_a_scheduled_query_cannot_change_the_database(project, warehouse):
    warehouse(1)
    before = (project.folder / "secret-warehouse.db").read_bytes()
    project.edit("select * from quotes", "with old as (select 1) delete from quotes returning *")
    [refused] = launch(project, tick(project, "schedule"))
    assert not refused.success
    assert (project.folder / "secret-warehouse.db").read_bytes() == before


def test_a_query_whose_rows_are_refused_is_run_again(project, warehouse):
    def execute(statement):
        with closing(sqlite3.connect(project.folder / "secret-warehouse.db")) as database:
            database.executescript(statement)

    warehouse(1)
    execute("update quotes set price = 'x'")
    [refused] = launch(project, tick(project, "schedule"))
    assert not refused.success
    assert "may be out of date" in project.home.index.read_text()

    # The sensor pauses between queries, even if each gives other rows.
    retry = tick(project)
    execute("update quotes set price = 'y'")
    launch(project, retry)
    assert asked(tick(project, cursor=retry.cursor)) == {}

    execute("delete from quotes")
    warehouse(1)
    [mended] = launch(project, tick(project, "schedule"))
    assert mended.success
    assert "may be out of date" not in project.home.index.read_text()
    assert list(asked(tick(project))) == ["2026-01"]
