"""The Dagster instance: opening it, failing its killed runs, and syncing its partitions."""

import atexit
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from fairness_core.errors import InputError
from pipelines.defs.connections import reused_connections
from pipelines.defs.names import PARTITION_TAG, WHY, belongs, notify_job, partitions_name
from pipelines.failures import cannot_write
from pipelines.plan import QUIET_TAG, clear_materialized_marks, mark_period_unmaterialized
from pipelines.publish import webhook
from pipelines.stages.reports import report
from pipelines.store.audit import Audit
from pipelines.store.home import Home
from pipelines.store.work import Work

TEMPLATE = Path(__file__).with_name("dagster.yaml")
SILENT_SECONDS = 120
"""By this age a started run holds its lock. A judgement, with room for a busy machine."""
ABANDONED_SECONDS = 3600
"""The age from which a started run counts only while a process uses the audit's store. A judgement:
it spares the runs that are merely between steps."""
_STARTED = dg.DagsterRunStatus.STARTED
_UNFINISHED = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.STARTING, _STARTED]


@contextmanager
def open_instance(home: Home) -> Iterator[dg.DagsterInstance]:
    # Dagster creates its databases on first use, and survives neither a rival nor a kill then.
    with FileLock(home.locks / "dagster.lock"):
        if not home.dagster.exists():
            draft = home.root / ".dagster-draft"
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(mode=0o700)
            shutil.copyfile(TEMPLATE, draft / TEMPLATE.name)
            with reused_connections(draft), dg.DagsterInstance.local_temp(str(draft)) as instance:
                instance.get_asset_keys()
                instance.get_run_records(limit=1)
            draft.rename(home.dagster)
        try:
            instance = dg.DagsterInstance.local_temp(str(home.dagster))
        except Exception as error:  # its text may hold the database's password
            if isinstance(error, OSError) or cannot_write(error):
                raise
            raise InputError(
                f"Dagster cannot start from {home.dagster / TEMPLATE.name} "
                f"({type(error).__name__}). Check the file, that the variables it names are set, "
                "and that its database is up."
            ) from None
        fail_killed_runs(home, instance)
    with instance, reused_connections(home.dagster):
        yield instance


@contextmanager
def run_lock(home: Home, run_id: str) -> Iterator[None]:
    """Hold the file lock that shows a run to be alive. The system frees it if the process dies."""
    with FileLock(home.locks / f"{run_id}.run", is_singleton=True):
        yield


@cache
def hold_run_lock(home: Home, run_id: str) -> None:
    """Hold `run_lock` until this process exits, for code that cannot see the end of its run.

    A component takes none: a team's executor may spread a run over many processes, and its instance
    has its own run monitoring.
    """
    if not home.embedded:
        held = ExitStack()
        held.enter_context(run_lock(home, run_id))
        atexit.register(held.close)


def active_runs(instance: dg.DagsterInstance, audit: Audit) -> list[dg.DagsterRun]:
    """The instance's unfinished runs, less those that cannot still be working on the audit."""
    found = instance.get_run_records(dg.RunsFilter(statuses=_UNFINISHED))
    recent = [each for each in found if _age(each) < ABANDONED_SECONDS]
    return [each.dagster_run for each in (recent if recent != found and audit.idle() else found)]


def _age(run: dg.RunRecord) -> float:
    return time.time() - run.start_time if run.start_time else 0.0


def fail_killed_runs(home: Home, instance: dg.DagsterInstance) -> None:
    """Mark killed runs as failed. Left as started, they would fill the run queue for good."""
    if home.embedded:
        return
    locks = set(home.locks.glob("*.run"))
    for each in instance.get_run_records(dg.RunsFilter(statuses=[_STARTED])):
        run = each.dagster_run
        audits = home.registrations()
        ours = (belongs(run, home, a) or run.job_name == notify_job(a) for a in audits)
        if _age(each) > SILENT_SECONDS and any(ours):
            locks.add(home.locks / f"{run.run_id}.run")  # it may have died before it took one
    for path in locks:
        with suppress(Timeout), FileLock(path, blocking=False):
            killed = instance.get_run_by_id(path.stem)
            if killed and not killed.is_finished:
                _fail_run(home, instance, killed)
            path.unlink(missing_ok=True)


def _fail_run(home: Home, instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    why, period = "The run's process was killed.", run.tags.get(PARTITION_TAG)
    for registration in home.registrations():
        told = belongs(run, home, registration) and QUIET_TAG not in run.tags
        if told and (audit := Audit.webhook_only(home, registration)):
            webhook.queue_failure(audit, run.run_id, period)
    for key in run.asset_selection or ():
        if key.path[-1] == report.name:
            seen = dg.AssetObservation(key, partition=period, metadata={WHY: why})
            instance.report_runless_asset_event(seen)
    # Dagster's run monitoring calls this too, but cannot watch a process of its default launcher.
    instance.report_run_failed(run, why)


def add_periods(instance: dg.DagsterInstance, work: Work) -> None:
    """Add a dynamic partition for each period of the records."""
    name = partitions_name(work.audit.registration)
    if work.home.embedded and not instance.get_dynamic_partitions(name):
        clear_materialized_marks(work)  # it was that of another Dagster instance
    instance.add_dynamic_partitions(name, work.intake.periods)


def drop_periods(instance: dg.DagsterInstance, work: Work) -> None:
    """Delete the partitions of periods that the records no longer have.

    An asset's overview shows its latest event, which may be a deleted partition's. So the newest
    period with a report is marked to be materialized again, from the store.
    """
    name = partitions_name(work.audit.registration)
    gone = sorted(set(instance.get_dynamic_partitions(name)) - set(work.intake.periods))
    if not gone:
        return
    reported = [p for p in work.periods() if any(q.entry(report).whole for q in p.questions())]
    for each in [*map(work.at, gone), *reported[-1:]]:
        mark_period_unmaterialized(each)
    for period in gone:
        instance.delete_dynamic_partition(name, period)
