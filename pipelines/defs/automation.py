"""An audit's schedule and sensors. A tick looks only at file listings and the store."""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, get_args

import dagster as dg

from fairness_core.errors import InputError
from pipelines.defs.instance import active_runs, add_periods, fail_killed_runs, hold_run_lock
from pipelines.defs.names import PARTITION_TAG, asset_key, belongs, job_name, notify_job
from pipelines.failures import RetiredError, StepError, UnsettledError, explain
from pipelines.plan import QUIET_TAG, Task, intake_task, period_task, records_changed, trend_task
from pipelines.publish import archive, delivery, webhook
from pipelines.publish.status import Status
from pipelines.stages.people import records
from pipelines.store.audit import Audit
from pipelines.store.entries import digest
from pipelines.store.intake import intake
from pipelines.store.work import Work

SENSOR_SECONDS = 15
"""A judgement: a tick costs little, and whoever drops a file is waiting to see it taken up."""
RETRY_SECONDS = (60, 300, 1500)
"""The sensor's pauses before it asks again for what a run has failed to make. A judgement: they
outlast the restart of a machine or a database. What fails for longer is left to the schedule."""

Tick = list[dg.RunRequest] | dg.SkipReason
Attempts = dict[str, tuple[int, float]]
"""The sensor's cursor: how often it has asked for each run, and when it last did."""
Instigator = Literal["schedule", "sensor"]
INSTIGATOR_TAG = "disparity/instigator"
LOST_SECONDS = 180
"""A tick's runs should exist by then. Three times the 60 s that Dagster gives a tick."""

Requests = dict[str, dg.RunRequest]
"""Run requests, by `_target_digest`."""


def automation(audit: Audit, deps: Sequence[dg.AssetKey] = ()) -> dg.Definitions:
    """The audit's schedule and sensors, all running from the start."""
    running = dg.Definitions(schedules=[audit_schedule(audit)], sensors=[_file_sensor(audit, deps)])
    return dg.Definitions.merge(running, notifications(audit))


def audit_schedule(audit: Audit) -> dg.ScheduleDefinition:
    def tick(context: dg.ScheduleEvaluationContext) -> Tick:
        def choose() -> list[dg.RunRequest]:
            return list(run_requests(audit, context.instance, "schedule")[0].values())

        return (
            choose()
            if _preview(context)
            else _monitored_tick(audit, context.instance, "schedule", choose)
        )

    try:
        return dg.schedule(
            audit.spec.schedule.cron,
            execution_timezone=audit.spec.schedule.timezone,
            name=f"{audit.registration.identifier}_schedule",
            job_name=job_name(audit.registration),
            default_status=dg.DefaultScheduleStatus.RUNNING,
            description="Audits what is stale, tries failed runs again, and checks the records.",
        )(tick)
    except dg.DagsterInvalidDefinitionError:
        raise InputError(
            f'{audit.registration.settings}: schedule.cron "{audit.spec.schedule.cron}" names no '
            'time. Give minute, hour, day, month and weekday, such as "0 6 * * *".'
        ) from None


def _preview(context: dg.ScheduleEvaluationContext) -> bool:
    """Whether the UI is evaluating a future tick, whose requests it does not launch."""
    with suppress(Exception):  # a context that was built by hand may have no time
        return context.scheduled_execution_time > datetime.now(UTC)
    return False


def _file_sensor(audit: Audit, deps: Sequence[dg.AssetKey]) -> dg.SensorDefinition:
    sources = [asset_key(intake, audit.home, audit.registration), *deps]

    @dg.sensor(
        name=f"{audit.registration.identifier}_files",
        job_name=job_name(audit.registration),
        minimum_interval_seconds=SENSOR_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Audits what new records, late truth or changed settings have made stale.",
    )
    def files(context: dg.SensorEvaluationContext) -> Tick:
        if deps and not any(map(context.instance.get_latest_materialization_event, sources)):
            return dg.SkipReason("No upstream asset has been materialized yet.")

        def choose() -> list[dg.RunRequest]:
            cursor = json.loads(context.cursor or "{}")
            attempts: Attempts = cursor if isinstance(cursor, dict) else {}
            found, busy = run_requests(audit, context.instance, "sensor")
            if not busy:  # what is running is not found, and may yet fail
                attempts = {target: attempts[target] for target in found if target in attempts}
            chosen = _apply_backoff(found, attempts)
            context.update_cursor(json.dumps(attempts))
            return chosen

        return _monitored_tick(audit, context.instance, "sensor", choose)

    return files


def _apply_backoff(found: Requests, attempts: Attempts) -> list[dg.RunRequest]:
    """The requests that are new, or due to be tried again. They are added to `attempts`."""
    chosen: list[dg.RunRequest] = []
    for target, request in found.items():
        count, last = attempts.get(target, (0, 0.0))
        if count > len(RETRY_SECONDS) or (count and time.time() < last + RETRY_SECONDS[count - 1]):
            continue
        if QUIET_TAG not in request.tags and count:
            request = dg.RunRequest(
                partition_key=request.partition_key,
                asset_selection=request.asset_selection,
                tags={**request.tags, QUIET_TAG: "true"},
            )
        reading = any(key.path[-1] == intake.name for key in request.asset_selection or ())
        if not request.partition_key and not reading and any(r.partition_key for r in chosen):
            continue  # the trend waits for the reports that are asked for now
        chosen.append(request)
        attempts[target] = count + 1, time.time()
    return chosen


def notifications(audit: Audit) -> dg.Definitions:
    """The job that sends the webhook's messages, and the sensors that feed and start it.

    Ticks only write to the outbox. A run sends it, so that a slow webhook holds up no sensor.
    """
    if not audit.spec.notify.webhook:
        return dg.Definitions()
    name, running = audit.registration.identifier, dg.DefaultSensorStatus.RUNNING

    @dg.op(name=f"{name}_webhook")
    def send(context: dg.OpExecutionContext) -> None:
        hold_run_lock(audit.home, context.run.run_id)
        delivery.deliver(Audit.webhook_only(audit.home, audit.registration) or audit)

    @dg.job(name=notify_job(audit.registration), description="Sends the outbox to the webhook.")
    def notify() -> None:
        send()

    @dg.sensor(name=f"{name}_outbox", job=notify, default_status=running)
    def outbox(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Starts a run when a message is waiting for the webhook."""
        due = delivery.due(audit)
        if due and not any(r.job_name == notify.name for r in active_runs(context.instance, audit)):
            return dg.RunRequest()
        return dg.SkipReason("No message is due.")

    @dg.run_failure_sensor(name=f"{name}_failures", default_status=running)
    def failures(context: dg.RunFailureSensorContext) -> None:
        """Puts a message in the outbox for each failed run."""
        run = context.dagster_run
        if belongs(run, audit.home, audit.registration) and QUIET_TAG not in run.tags:
            webhook.queue_failure(audit, run.run_id, run.tags.get(PARTITION_TAG))

    return dg.Definitions(jobs=[notify], sensors=[outbox, failures])


def run_requests(
    loaded: Audit, instance: dg.DagsterInstance, instigator: Instigator
) -> tuple[Requests, bool]:
    """A run for whatever is stale, and whether any of the audit's runs is under way."""
    home = loaded.home.reopened()
    audit = Audit.registered(home, loaded.registration, wait="never")
    fail_killed_runs(home, instance)
    runs = [run for run in active_runs(instance, audit) if belongs(run, home, audit.registration)]
    reading = asset_key(intake, home, audit.registration)
    busy = {
        run.tags.get(PARTITION_TAG) or ("intake" if reading in (run.asset_selection or ()) else "")
        for run in runs
    }
    work, scheduled = Work.on(audit), instigator == "schedule"
    with audit.in_use():
        audit.require_registered()
        # Looking at the records again is what lifts the flag. The webhook has had its target.
        flagged = Status.load(home, audit.registration).flagged
        again = Task([intake], quiet=flagged and not scheduled)
        if task := intake_task(work):
            retry = audit.spec.source or work.entry(intake).whole
            tasks = [again if retry else task]
        else:
            add_periods(instance, work)
            tasks = _stale(work, busy)
            if flagged or (scheduled and audit.spec.source):
                tasks.insert(0, again)
            elif not tasks and not busy and (scheduled or archive.outdated(work)):
                # Any run publishes. This one makes no report, which would fool a freshness policy.
                tasks = [Task([records], work.intake.periods[-1], quiet=not scheduled)]
        tasks = [task for task in tasks if task.stages != [intake] or "intake" not in busy]
        return {
            _target_digest(work, task): _request(work, task, instigator) for task in tasks
        }, bool(busy)


def _stale(work: Work, busy: set[str]) -> list[Task]:
    """The runs for stale periods and the trend.

    `busy` has the periods that are being run, and "" if the trend is.
    """
    tasks: list[Task | None] = []
    unsettled = False
    for each in work.periods():
        waits = records_changed(each)
        # The later periods look back at one whose records have changed, and may not be stale.
        if each.period not in busy and (waits or not unsettled):
            tasks.append(period_task(each))
        unsettled |= waits
    if busy <= {"intake"}:
        tasks.append(trend_task(work))
    return [task for task in tasks if task]


def _target_digest(work: Work, task: Task) -> str:
    """Identifies a run by the results that it is to produce, so a retry has the same digest."""
    ends = [stage for stage in task.stages if stage.published] or task.stages[-1:]
    return digest([task.period, [work.at(task.period).keys(stage) for stage in ends]])[:20]


def _request(work: Work, task: Task, instigator: Instigator) -> dg.RunRequest:
    # Reading is brief, and withdraws the reports that are stale, so it goes first in the queue.
    first = {"dagster/priority": "1"} if task.stages == [intake] else {}
    return dg.RunRequest(
        # Dagster wants one on each of a schedule's requests, and keeps it for that tick only. A
        # sensor's is spent for good: inputs that changed and changed back would not be audited.
        run_key=_target_digest(work, task) if instigator == "schedule" else None,
        partition_key=task.partition,
        asset_selection=[asset_key(s, work.home, work.audit.registration) for s in task.stages],
        tags={**task.tags, **first, INSTIGATOR_TAG: instigator},
    )


def _monitored_tick(
    audit: Audit,
    instance: dg.DagsterInstance,
    instigator: Instigator,
    choose: Callable[[], list[dg.RunRequest]],
) -> list[dg.RunRequest] | dg.SkipReason:
    """Evaluate a tick, and report any failure of it to the index and the webhook.

    A tick can also fail where its own code cannot see it: Dagster may time it out, or refuse its
    requests. So each tick leaves a marker file until its runs exist, and later ticks report a
    marker that has grown old.
    """
    audit = replace(audit, home=audit.home.reopened())
    marker, asked = _tick_marker(audit, instigator), []
    try:
        audit.require_registered()
        _find_lost_ticks(audit, instance)
        if not marker.exists():
            marker.touch()
        asked = choose()
        return asked or dg.SkipReason("There is nothing to audit that is not being run already.")
    except (RetiredError, UnsettledError) as reason:
        return dg.SkipReason(str(reason))
    except Exception as error:
        problem = explain(error)
    finally:
        # An empty marker says that a tick began, and one with text that it asked for runs.
        with suppress(FileNotFoundError):
            if not marker.read_text():
                marker.write_text("asked") if asked else marker.unlink()
    _report_tick_failure(audit, problem)
    raise StepError(problem)  # out here, so that Dagster does not log the original as its context


def _tick_marker(audit: Audit, instigator: str) -> Path:
    return audit.home.locks / f"{audit.registration.slug}.{instigator}-tick"


def _find_lost_ticks(audit: Audit, instance: dg.DagsterInstance) -> None:
    """Clear the markers of ticks whose runs exist, and report those that started none in time."""
    for instigator in get_args(Instigator):
        marker = _tick_marker(audit, instigator)
        try:
            began = marker.stat().st_mtime
        except FileNotFoundError:
            continue
        # Dagster's databases may keep whole seconds.
        since = datetime.fromtimestamp(began - 1, UTC)
        found = instance.get_run_records(
            dg.RunsFilter(tags={INSTIGATOR_TAG: instigator}, created_after=since)
        )
        if not any(belongs(each.dagster_run, audit.home, audit.registration) for each in found):
            if time.time() - began < LOST_SECONDS:
                continue
            problem = (
                f"A tick of its {instigator} started no run. The tick's page in Dagster says why."
            )
            _report_tick_failure(audit, problem)
        marker.unlink(missing_ok=True)


def _report_tick_failure(audit: Audit, problem: str) -> None:
    """No run may be able to start, so this is the one thing that a tick writes to the index."""
    webhook.queue_refusal(audit, problem)
    archive.flag(audit.home, audit.registration, problem)
