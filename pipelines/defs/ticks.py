"""What a tick of the schedule or the sensor asks for, found from listings and the store alone."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, get_args

import dagster as dg

from pipelines.defs.instance import close_killed_runs, under_way
from pipelines.defs.names import PARTITION_TAG, asset_key, belongs
from pipelines.defs.partitions import add_periods
from pipelines.failures import RetiredError, StepError, UnsettledError, explain
from pipelines.plan import Task, awaits_records, intake_task, period_task, trend_task
from pipelines.publish import archive, webhook
from pipelines.publish.status import Status
from pipelines.stages.people import records
from pipelines.store.audit import Audit
from pipelines.store.entries import digest
from pipelines.store.intake import intake
from pipelines.store.work import Work

Asker = Literal["schedule", "sensor"]
ASKER_TAG = "disparity/asked_by"
LOST_SECONDS = 180
"""A tick's runs should exist by then. Three times the 60 s that Dagster gives a tick."""

Requests = dict[str, dg.RunRequest]
"""By a digest of what the run is to make."""


def requests(loaded: Audit, instance: dg.DagsterInstance, asker: Asker) -> tuple[Requests, bool]:
    """A run for whatever is stale, and whether any of the audit's runs is under way."""
    home = loaded.home.reopened()
    audit = Audit.registered(home, loaded.registration, wait="never")
    close_killed_runs(home, instance)
    runs = [run for run in under_way(instance, audit) if belongs(run, home, audit.registration)]
    reading = asset_key(intake, home, audit.registration)
    busy = {
        run.tags.get(PARTITION_TAG) or ("intake" if reading in (run.asset_selection or ()) else "")
        for run in runs
    }
    work, scheduled = Work.on(audit), asker == "schedule"
    with audit.in_use():
        audit.require_known()
        # Looking at the records again is what lifts the flag. The webhook has had its cause.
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
        return {_cause(work, task): _request(work, task, asker) for task in tasks}, bool(busy)


def _stale(work: Work, busy: set[str]) -> list[Task]:
    """`busy` has the periods that are being run, and "" if the trend is."""
    tasks: list[Task | None] = []
    unsettled = False
    for each in work.periods():
        waits = awaits_records(each)
        # The later periods look back at one whose records have changed, and may not be stale.
        if each.period not in busy and (waits or not unsettled):
            tasks.append(period_task(each))
        unsettled |= waits
    if busy <= {"intake"}:
        tasks.append(trend_task(work))
    return [task for task in tasks if task]


def _cause(work: Work, task: Task) -> str:
    """What the run is to end with, which is the same after it has failed half way."""
    ends = [stage for stage in task.stages if stage.published] or task.stages[-1:]
    return digest([task.period, [work.at(task.period).keys(stage) for stage in ends]])[:20]


def _request(work: Work, task: Task, asker: Asker) -> dg.RunRequest:
    # Reading is brief, and withdraws the reports that are stale, so it goes first in the queue.
    first = {"dagster/priority": "1"} if task.stages == [intake] else {}
    return dg.RunRequest(
        # Dagster wants one on each of a schedule's requests, and keeps it for that tick only. A
        # sensor's is spent for good: inputs that changed and changed back would not be audited.
        run_key=_cause(work, task) if asker == "schedule" else None,
        partition_key=task.partition,
        asset_selection=[asset_key(s, work.home, work.audit.registration) for s in task.stages],
        tags={**task.tags, **first, ASKER_TAG: asker},
    )


def watched(
    audit: Audit,
    instance: dg.DagsterInstance,
    asker: Asker,
    choose: Callable[[], list[dg.RunRequest]],
) -> list[dg.RunRequest] | dg.SkipReason:
    """A tick that asks for what `choose` gives. Any failure of it is told.

    A tick can also fail where its own code cannot see it: Dagster may time it out, or refuse its
    requests. So each leaves a note until its runs exist, and the later ticks look at the notes.
    """
    audit = replace(audit, home=audit.home.reopened())
    note, asked = _note(audit, asker), []
    try:
        audit.require_known()
        _find_lost_ticks(audit, instance)
        if not note.exists():
            note.touch()
        asked = choose()
        return asked or dg.SkipReason("There is nothing to audit that is not being run already.")
    except (RetiredError, UnsettledError) as reason:
        return dg.SkipReason(str(reason))
    except Exception as error:
        problem = explain(error)
    finally:
        # An empty note says that a tick began, and one with text that it asked for runs.
        with suppress(FileNotFoundError):
            if not note.read_text():
                note.write_text("asked") if asked else note.unlink()
    _tell(audit, problem)
    raise StepError(problem)  # out here, so that Dagster does not log the original as its context


def _note(audit: Audit, asker: str) -> Path:
    return audit.home.locks / f"{audit.registration.slug}.{asker}-tick"


def _find_lost_ticks(audit: Audit, instance: dg.DagsterInstance) -> None:
    for asker in get_args(Asker):
        note = _note(audit, asker)
        try:
            began = note.stat().st_mtime
        except FileNotFoundError:
            continue
        # Dagster's databases may keep whole seconds.
        since = datetime.fromtimestamp(began - 1, UTC)
        found = instance.get_run_records(
            dg.RunsFilter(tags={ASKER_TAG: asker}, created_after=since)
        )
        if not any(belongs(each.dagster_run, audit.home, audit.registration) for each in found):
            if time.time() - began < LOST_SECONDS:
                continue
            problem = f"A tick of its {asker} started no run. The tick's page in Dagster says why."
            _tell(audit, problem)
        note.unlink(missing_ok=True)


def _tell(audit: Audit, problem: str) -> None:
    """No run may be able to start, so this is the one thing that a tick writes to the index."""
    webhook.queue_refusal(audit, problem)
    archive.flag(audit.home, audit.registration, problem)
