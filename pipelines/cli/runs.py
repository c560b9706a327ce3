"""Bringing an audit, or the proxy, up to date. Dagster is imported only if there is work."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from fairness_core.errors import InputError
from fairness_core.progress import Progress
from fairness_core.report import Report
from pipelines import cluster
from pipelines.cli.console import say
from pipelines.failures import BAD_INPUT, FAILED, StepError
from pipelines.plan import Task, blockage, due, period_task, trend_task
from pipelines.publish import archive, webhook
from pipelines.stages import SHARED
from pipelines.stages.census import load_proxy
from pipelines.stages.reports import REPORT_PAGE, current_reports
from pipelines.store.audit import Audit
from pipelines.store.home import Home
from pipelines.store.work import SharedWork, Work

if TYPE_CHECKING:
    import pandas as pd

    from fairness_core.proxy import NameProxy


@dataclass(frozen=True)
class Outcome:
    """Where an audit stands after a run."""

    audit: Audit
    reports: list[Report]
    """Of the periods asked for, those that are current."""
    status: int

    def page(self, report: Report) -> Path:
        return self.audit.reports / report.period / archive.CURRENT / REPORT_PAGE


def run_audit(home: Home, path: Path, progress: Progress, period: str | None = None) -> Outcome:
    """Register the audit, and run each period that is missing or stale."""
    audit = Audit.load(home, path, progress, attended=True)
    work = Work.on(audit)
    try:
        scheduler = home.dask_scheduler
        with audit.in_use():
            periods = _admit(work, period)
            status = _catch_up(work, periods, scheduler)
            outcome = Outcome(audit, current_reports(periods), status)
        archive.sweep(work)
        return outcome
    except InputError as error:
        webhook.queue_refusal(audit, str(error))
        raise
    finally:
        webhook.deliver(audit)


def trained_proxy(path: Path | None, progress: Progress) -> tuple["NameProxy", "pd.DataFrame"]:
    """The proxy and the geography table of the home at `path`, trained first if need be."""
    work = SharedWork(Home.open(path), progress)
    if stages := due(work, list(SHARED)):
        from pipelines.cli.launch import launcher

        say("Preparing the name proxy. It is trained once per home, in a minute or two.")
        with launcher(work) as dagster:
            failed = dagster.run(Task(stages))
        # A failed check is better told by loading, which names it.
        if failed and not blockage(work, list(SHARED)):
            raise (InputError if failed.status == BAD_INPUT else StepError)(failed.message)
    return load_proxy(work)


def _admit(work: Work, period: str | None) -> list[Work]:
    """Refuse bad settings and files before anything is changed, then register the audit."""
    audit, home = work.audit, work.home
    known = home.registered(audit.registration)
    if known != audit.registration:
        from pipelines.defs.automation import schedule_of

        schedule_of(audit)
    periods = [each for each in work.periods() if period in (None, each.period)]
    if not periods:
        raise InputError(
            f'The records have no period "{period}". They have {", ".join(audit.periods)}.'
        )
    period_task(periods[0])  # finds the census files, which may be at fault too
    if known and known.settings != audit.registration.settings:
        say(f'This file takes the place of {known.settings} as "{audit.spec.name}".')
    for notice in audit.summary.notices:
        say(notice)
    home.register(audit.registration)
    return periods


def _tasks(work: Work, periods: list[Work]) -> Iterator[Task]:
    """Each is planned when its turn comes, since the one before may have done some of it."""
    yield from filter(None, map(period_task, periods))
    yield from filter(None, [trend_task(work)])


def _catch_up(work: Work, periods: list[Work], scheduler: str | None) -> int:
    name, status, dagster = work.spec.name, 0, None
    archive.publish(work)
    with ExitStack() as stack:
        for task in _tasks(work, periods):
            if dagster is None:
                from pipelines.cli.launch import launcher

                runner = stack.enter_context(cluster.connect(scheduler))
                dagster = stack.enter_context(launcher(replace(work, runner=runner)))
            say(f"{name}: " + (f"auditing {task.period}" if task.period else "drawing the trend"))
            if failed := dagster.run(task):
                status = max(status, failed.status)
                webhook.queue_failure(work.audit, failed.run_id, task.partition)
                if not (task.period and blockage(work.at(task.period))):
                    say(f"{name}, {task.period or 'trend'}: {failed.message}")
                    if due(work, [stage for stage in task.stages if stage.scope == "shared"]):
                        break  # every other period would fail in the same way
    archive.publish(work)
    for each in periods:
        if reason := blockage(each):
            status = max(status, FAILED)
            say(f"{name}, {each.period}: {reason}")
    return status
