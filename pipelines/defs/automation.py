"""What starts an audit when nobody is watching: its schedule and its sensors."""

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import dagster as dg

from fairness_core.errors import InputError
from pipelines.defs.instance import stay_alive, under_way
from pipelines.defs.names import PARTITION_TAG, asset_key, belongs, job_name, notify_job
from pipelines.defs.ticks import Requests, requests, watched
from pipelines.plan import QUIET_TAG
from pipelines.publish import delivery, webhook
from pipelines.store.audit import Audit
from pipelines.store.intake import intake

SENSOR_SECONDS = 15
"""A judgement: a tick costs little, and whoever drops a file is waiting to see it taken up."""
RETRY_SECONDS = (60, 300, 1500)
"""The sensor's pauses before it asks again for what a run has failed to make. A judgement: they
outlast the restart of a machine or a database. What fails for longer is left to the schedule."""

Tick = list[dg.RunRequest] | dg.SkipReason
Attempts = dict[str, tuple[int, float]]
"""The sensor's cursor: how often it has asked for each run, and when it last did."""


def automation(audit: Audit, deps: Sequence[dg.AssetKey] = ()) -> dg.Definitions:
    """The audit's schedule and sensors, all running from the start."""
    running = dg.Definitions(schedules=[schedule_of(audit)], sensors=[_file_sensor(audit, deps)])
    return dg.Definitions.merge(running, notifying(audit))


def schedule_of(audit: Audit) -> dg.ScheduleDefinition:
    def tick(context: dg.ScheduleEvaluationContext) -> Tick:
        def choose() -> list[dg.RunRequest]:
            return list(requests(audit, context.instance, "schedule")[0].values())

        return (
            choose() if _preview(context) else watched(audit, context.instance, "schedule", choose)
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
    """The UI can evaluate a future tick, whose requests it does not launch."""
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
            found, busy = requests(audit, context.instance, "sensor")
            if not busy:  # what is running is not found, and may yet fail
                attempts = {cause: attempts[cause] for cause in found if cause in attempts}
            chosen = _not_too_soon(found, attempts)
            context.update_cursor(json.dumps(attempts))
            return chosen

        return watched(audit, context.instance, "sensor", choose)

    return files


def _not_too_soon(found: Requests, attempts: Attempts) -> list[dg.RunRequest]:
    """The requests that are new, or due to be tried again. They are added to `attempts`."""
    chosen: list[dg.RunRequest] = []
    for cause, request in found.items():
        count, last = attempts.get(cause, (0, 0.0))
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
        attempts[cause] = count + 1, time.time()
    return chosen


def notifying(audit: Audit) -> dg.Definitions:
    """Ticks only fill the outbox. A run empties it, so that a slow webhook holds up no sensor."""
    if not audit.spec.notify.webhook:
        return dg.Definitions()
    name, running = audit.registration.identifier, dg.DefaultSensorStatus.RUNNING

    @dg.op(name=f"{name}_webhook")
    def send(context: dg.OpExecutionContext) -> None:
        stay_alive(audit.home, context.run.run_id)
        delivery.deliver(Audit.addressed(audit.home, audit.registration) or audit)

    @dg.job(name=notify_job(audit.registration), description="Sends the outbox to the webhook.")
    def notify() -> None:
        send()

    @dg.sensor(name=f"{name}_outbox", job=notify, default_status=running)
    def outbox(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Starts a run when a message is waiting for the webhook."""
        due = delivery.due(audit)
        if due and not any(r.job_name == notify.name for r in under_way(context.instance, audit)):
            return dg.RunRequest()
        return dg.SkipReason("No message is due.")

    @dg.run_failure_sensor(name=f"{name}_failures", default_status=running)
    def failures(context: dg.RunFailureSensorContext) -> None:
        """Puts a message in the outbox for each failed run."""
        run = context.dagster_run
        if belongs(run, audit.home, audit.registration) and QUIET_TAG not in run.tags:
            webhook.queue_failure(audit, run.run_id, run.tags.get(PARTITION_TAG))

    return dg.Definitions(jobs=[notify], sensors=[outbox, failures])
