"""What starts an audit when nobody is watching: its schedule and its sensors."""

import json

import dagster as dg

from fairness_core.errors import InputError
from pipelines.defs.assets import add_periods, asset_key, job_name
from pipelines.defs.instance import PARTITION_TAG, belongs, close_killed_runs
from pipelines.failures import StepError, UnsettledError, explain
from pipelines.plan import WITHDRAWS_TAG, Task, awaits_records, intake_task, period_task, trend_task
from pipelines.publish import archive, delivery, webhook
from pipelines.stages import stages_of
from pipelines.stages.people import records
from pipelines.store.audit import Audit
from pipelines.store.entries import digest
from pipelines.store.home import Home
from pipelines.store.sweep import sweep
from pipelines.store.work import Work

SENSOR_SECONDS = 15
"""A judgement: a tick costs little, and whoever drops a file is waiting to see it taken up."""
_UNFINISHED = [
    dg.DagsterRunStatus.QUEUED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
]

Requests = dict[str, dg.RunRequest]
"""By a digest of what the run is to make."""


def automation(audit: Audit) -> dg.Definitions:
    """The audit's schedule and sensors, all running from the start."""
    running = dg.Definitions(schedules=[schedule_of(audit)], sensors=[_file_sensor(audit)])
    return (
        dg.Definitions.merge(running, _notifying(audit)) if audit.spec.notify.webhook else running
    )


def schedule_of(audit: Audit) -> dg.ScheduleDefinition:
    def tick(context: dg.ScheduleEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        try:
            found = requests(audit, context.instance, scheduled=True)
        except UnsettledError as wait:
            return dg.SkipReason(str(wait))
        return list(found.values()) or dg.SkipReason("The audit is already running.")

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


def _file_sensor(audit: Audit) -> dg.SensorDefinition:
    @dg.sensor(
        name=f"{audit.registration.identifier}_files",
        job_name=job_name(audit.registration),
        minimum_interval_seconds=SENSOR_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Audits what new files, late truth or changed settings have made stale.",
    )
    def files(context: dg.SensorEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        try:
            found = requests(audit, context.instance, scheduled=False)
        except UnsettledError as wait:
            return dg.SkipReason(str(wait))
        # A run that failed is left to the schedule. Run keys would do that too, but are spent for
        # good, so that inputs which change and change back would never be audited again.
        asked = json.loads(context.cursor or "[]")
        context.update_cursor(json.dumps(list(found)))
        new = [request for cause, request in found.items() if cause not in asked]
        return new or dg.SkipReason("There is nothing new to audit.")

    return files


def _notifying(audit: Audit) -> dg.Definitions:
    """Ticks only fill the outbox. A run empties it, so that a slow webhook holds up no sensor."""
    name, running = audit.registration.identifier, dg.DefaultSensorStatus.RUNNING

    @dg.op(name=f"{name}_webhook")
    def send() -> None:
        delivery.deliver(Audit.registered(audit.home, audit.registration))

    @dg.job(name=f"notify_{name}", description="Sends the outbox to the audit's webhook.")
    def notify() -> None:
        send()

    @dg.sensor(name=f"{name}_outbox", job=notify, default_status=running)
    def outbox(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Starts a run when a message is waiting for the webhook."""
        sending = dg.RunsFilter(job_name=notify.name, statuses=_UNFINISHED)
        due = delivery.due(audit) and not context.instance.get_runs(sending, limit=1)
        return dg.RunRequest() if due else dg.SkipReason("No message is due.")

    @dg.run_failure_sensor(name=f"{name}_failures", default_status=running)
    def failures(context: dg.RunFailureSensorContext) -> None:
        """Puts a message in the outbox for each failed run."""
        run = context.dagster_run
        if belongs(run, audit.registration) and WITHDRAWS_TAG not in run.tags:
            webhook.queue_failure(audit, run.run_id, run.tags.get(PARTITION_TAG))

    return dg.Definitions(jobs=[notify], sensors=[outbox, failures])


def requests(loaded: Audit, instance: dg.DagsterInstance, *, scheduled: bool) -> Requests:
    """A run for whatever is stale, found from the listing of the files and the store alone."""
    home, audit = Home(loaded.home.root), loaded
    try:
        audit = Audit.registered(home, loaded.registration, wait="never")
        close_killed_runs(home, instance)
        runs = instance.get_runs(dg.RunsFilter(statuses=_UNFINISHED))
        busy = {run.tags.get(PARTITION_TAG) for run in runs if belongs(run, audit.registration)}
        work = Work.on(audit)
        with audit.in_use():
            if task := intake_task(work):
                return _requests(work, [task] if None not in busy else [])
            add_periods(instance, work)
            archive.publish(work)
            found = _requests(work, _stale(work, busy, scheduled))
        sweep(work, stages_of(work.spec, on_demand=True))
        return found
    except UnsettledError:
        raise
    except Exception as error:
        problem = explain(error)
    archive.flag(home, audit.registration, problem)
    webhook.queue_refusal(audit, problem)
    raise StepError(problem)


def _stale(work: Work, busy: set[str | None], scheduled: bool) -> list[Task]:
    tasks: list[Task | None] = []
    for each in work.periods():
        tasks.append(None if each.period in busy else period_task(each))
        if awaits_records(each):
            break  # the later periods look back at it, and may not be stale at all
    if not busy:
        tasks.append(trend_task(work))
    if scheduled and None not in busy:
        tasks.append(intake_task(work, fetch=True))
    if scheduled and not busy and not any(tasks):
        # The tick leaves a run in the history, but no new report to fool the freshness policy.
        tasks = [Task([records], work.intake.periods[-1])]
    return [task for task in tasks if task]


def _aims(work: Work, task: Task) -> list[dict[str, str]]:
    """What the run is to end with, which is the same after it has failed half way."""
    ends = [stage for stage in task.stages if stage.published] or task.stages[-1:]
    return [work.keys(stage) for stage in ends]


def _requests(work: Work, tasks: list[Task]) -> Requests:
    return {
        digest([task.period, _aims(work.at(task.period), task)]): dg.RunRequest(
            partition_key=task.partition,
            asset_selection=[asset_key(stage, work.audit.registration) for stage in task.stages],
            tags=task.tags,
        )
        for task in tasks
    }
