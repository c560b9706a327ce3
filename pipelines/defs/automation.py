"""What starts an audit when nobody is watching: its schedule and its sensors."""

import dagster as dg

from fairness_core.errors import InputError
from pipelines.defs.assets import add_periods, asset_key, job_name
from pipelines.defs.instance import close_killed_runs
from pipelines.failures import StepError, explain
from pipelines.plan import Task, period_task, trend_task
from pipelines.publish import archive, webhook
from pipelines.stages.people import records
from pipelines.stages.reports import report, trend
from pipelines.store.audit import Audit, age
from pipelines.store.home import Home, Registration
from pipelines.store.work import Work

SENSOR_SECONDS = 15
_PARTITION_TAG = "dagster/partition"
_UNFINISHED = [
    dg.DagsterRunStatus.QUEUED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
]

Requests = list[dg.RunRequest] | dg.SkipReason


def automation(audit: Audit) -> dg.Definitions:
    """The audit's schedule and sensors, all running from the start."""
    sensors = [
        _file_sensor(audit),
        *([_failure_sensor(audit)] if audit.spec.notify.webhook else []),
    ]
    return dg.Definitions(schedules=[schedule_of(audit)], sensors=sensors)


def schedule_of(audit: Audit) -> dg.ScheduleDefinition:
    def tick(context: dg.ScheduleEvaluationContext) -> Requests:
        return requests(audit.home, audit.registration, context.instance, scheduled=True)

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
    def files(context: dg.SensorEvaluationContext) -> Requests:
        return requests(audit.home, audit.registration, context.instance, scheduled=False)

    return files


def _failure_sensor(audit: Audit) -> dg.SensorDefinition:
    @dg.run_failure_sensor(
        name=f"{audit.registration.identifier}_failures",
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Tells the audit's webhook about failed runs.",
    )
    def failures(context: dg.RunFailureSensorContext) -> None:
        run = context.dagster_run
        if _belongs(run, audit.registration):
            webhook.queue_failure(audit, run.run_id, run.tags.get(_PARTITION_TAG))
            webhook.deliver(audit)

    return failures


def _belongs(run: dg.DagsterRun, audit: Registration) -> bool:
    """Assets chosen in the UI run under a job of Dagster's own."""
    prefixes = {key.path[0] for key in run.asset_selection or ()}
    return run.job_name == job_name(audit) or audit.slug in prefixes


def requests(
    home: Home, registration: Registration, instance: dg.DagsterInstance, *, scheduled: bool
) -> Requests:
    """A run for each stale period. The sensor asks once per input; the schedule asks again."""
    audit = None
    try:
        audit = Audit.registered(Home(home.root), registration)
        stamps = audit.stamps()
        if not audit.intake_of(stamps).whole and age(stamps) < audit.spec.schedule.settle_seconds:
            return dg.SkipReason("A file may still be being written.")
        close_killed_runs(home, instance)
        work = Work.on(audit)
        with audit.in_use():
            found = _stale(work, instance, scheduled)
        archive.sweep(work)
        webhook.deliver(audit)
        return found or dg.SkipReason("There is nothing new to audit.")
    except Exception as error:
        problem = explain(error)
    archive.flag(home, registration, problem)
    if audit:
        webhook.queue_refusal(audit, problem)
        webhook.deliver(audit)
    raise StepError(problem)


def _stale(work: Work, instance: dg.DagsterInstance, scheduled: bool) -> list[dg.RunRequest]:
    audit = work.audit
    add_periods(instance, audit)
    archive.publish(work)
    runs = instance.get_runs(dg.RunsFilter(statuses=_UNFINISHED))
    busy = {run.tags.get(_PARTITION_TAG) for run in runs if _belongs(run, audit.registration)}
    tasks = [period_task(each) for each in work.periods() if each.period not in busy]
    if not busy:
        tasks.append(trend_task(work))
    if scheduled and not busy and not any(tasks):
        # The tick leaves a run in the history, but no new report to fool the freshness policy.
        tasks = [Task([records], audit.periods[-1])]
    return [_request(work, task) for task in tasks if task]


def _request(work: Work, task: Task) -> dg.RunRequest:
    goal = work.at(task.period).entry(report if task.period else trend)
    cause = f"{task.period}:{goal.key}:{work.audit.intake.key}"
    return dg.RunRequest(
        run_key=cause,  # a sensor never repeats a key; a schedule does, at each tick
        partition_key=task.partition,
        asset_selection=[asset_key(stage, work.audit.registration) for stage in task.stages],
    )
