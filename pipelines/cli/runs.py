"""Bringing an audit, or the proxy, up to date. Dagster is imported only if there is work."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from fairness_core.errors import InputError
from fairness_core.monitoring import Trend
from fairness_core.progress import Progress
from fairness_core.report import Report
from pipelines.cli.console import say
from pipelines.cli.validator import validator_in_background
from pipelines.collector import import_uncollected
from pipelines.defs import cluster
from pipelines.failures import BAD_INPUT, FAILED
from pipelines.plan import Task, due, intake_task, period_task, records_changed, trend_task
from pipelines.publish import archive, delivery, webhook
from pipelines.publish.status import Status
from pipelines.stages import SHARED, stages_of
from pipelines.stages.census import load_proxy
from pipelines.stages.people import records
from pipelines.stages.reports import (
    CURRENT,
    REPORT_PAGE,
    REVIEW_PAGE,
    current_reports,
    report,
    review,
    trend_up_to,
    why_no_report,
)
from pipelines.store.audit import Audit
from pipelines.store.home import Home
from pipelines.store.intake import intake
from pipelines.store.work import SharedWork, Work, prune_store

if TYPE_CHECKING:
    import pandas as pd

    from fairness_core.proxy import NameProxy
    from pipelines.cli.launch import Failed, Launcher

Launch = Callable[[Task], "Failed | None"]


@dataclass(frozen=True)
class RunResult:
    """An audit's current reports and the exit status, after `disparity run`."""

    work: Work
    reports: list[Report]
    """Of the periods asked for, those that are current."""
    status: int

    def page(self, made: Report) -> Path:
        return self._work(made).folder(report) / CURRENT / REPORT_PAGE

    def trend(self, made: Report) -> Trend | None:
        return trend_up_to(self._work(made), made)

    def _work(self, made: Report) -> Work:
        return replace(self.work, period=made.period, question=made.question)

    def cover(self, period: str) -> Path | None:
        """The page that leads to all of a period's reports, if the audit has several questions."""
        page = self.work.folder(review) / CURRENT / period / REVIEW_PAGE
        return page if page.exists() else None


def run_audit(
    home: Home,
    path: Path,
    progress: Progress,
    period: str | None = None,
    *,
    take_over: bool = False,
) -> RunResult:
    """Register the audit, and run each period that is missing or stale."""
    audit = Audit.load(home, path, progress, wait="brief")
    if not take_over:
        audit.require_unique_name(home.audits())
    work = Work.on(audit)
    try:
        with audit.in_use(), ExitStack() as stack:
            launch = lazy_launcher(work, stack)
            periods = read_and_register(work, period, launch)
            status = catch_up(work, periods, launch)
            asked = [question for each in periods for question in each.questions()]
            outcome = RunResult(work, current_reports(asked), status)
        prune_store(work, stages_of(work.spec, on_demand=True))
        return outcome
    except InputError as error:
        webhook.queue_refusal(audit, str(error))
        raise
    finally:
        delivery.deliver(audit)


def trained_proxy(path: Path | None, progress: Progress) -> tuple["NameProxy", "pd.DataFrame"]:
    """The proxy and the geography table of the home at `path`, trained first if need be."""
    work = SharedWork(Home.open(path), progress)
    if stages := due(work, list(SHARED)):
        from pipelines.cli.launch import launcher

        say("Preparing the name proxy. It is trained once per machine, in a minute or two.")
        with launcher(work) as dagster:
            failed = dagster.run(Task(stages))
        # A failed check is better told by loading, which names it.
        if failed and not failed.blocked:
            raise failed.error
    return load_proxy(work)


def lazy_launcher(work: Work, stack: ExitStack) -> Launch:
    """Dagster, the validator and the cluster start for the first task, and end with `stack`."""
    scheduler = work.home.dask_scheduler

    @cache
    def dagster() -> "Launcher":
        validator = stack.enter_context(validator_in_background())
        import_uncollected("pipelines.cli.launch", "pandas")
        from pipelines.cli.launch import launcher

        runner = stack.enter_context(cluster.connect(scheduler))
        return stack.enter_context(launcher(replace(work, runner=runner, validator=validator)))

    def launch(task: Task) -> "Failed | None":
        if (failed := dagster().run(task)) and not task.quiet:
            webhook.queue_failure(work.audit, failed.run_id, task.partition)
        return failed

    return launch


def read_and_register(work: Work, period: str | None, launch: Launch) -> list[Work]:
    """Read the files. Refuse bad settings and records before any report changes, or register."""
    audit, home = work.audit, work.home
    known = home.registered(audit.registration)
    if known != audit.registration:
        from pipelines.defs.automation import audit_schedule

        audit_schedule(audit)
    # Only running a query shows whether its rows have changed, and only reading lifts a flag.
    flagged = Status.load(home, audit.registration).flagged
    task = Task([intake]) if audit.spec.source or flagged else intake_task(work)
    failed = task and launch(task)
    if failed and (audit.spec.source or not work.entry(intake).whole):
        raise failed.error
    periods = [each for each in work.periods() if period in (None, each.period)]
    if not periods:
        raise InputError(
            f'The records have no period "{period}". They have {", ".join(work.intake.periods)}.'
        )
    due(periods[0], stages_of(work.spec))  # finds the census files, which may be at fault too
    if known and known.settings != audit.registration.settings:
        say(f'This file takes the place of {known.settings} as "{audit.spec.name}".')
    for notice in work.intake.summary.notices:
        say(notice)
    for old in home.register(audit.registration):
        erase = shlex.join(["disparity", "forget", old.name, "--home", str(home.root)])
        archive.retire(home, old)
        say(f'"{old.name}" is no longer run. Its reports are kept. `{erase}` erases its records.')
    return periods


def _tasks(work: Work, periods: list[Work]) -> Iterator[Task]:
    """The runs that are needed. Each is planned lazily, as the one before may do some of it."""
    for each in periods:
        if records_changed(each):
            yield Task([records], each.period)
        task = None if records_changed(each) else period_task(each)
        yield from filter(None, [task])
    yield from filter(None, [trend_task(work)])


def catch_up(work: Work, periods: list[Work], launch: Launch) -> int:
    """Run what is missing or stale in these periods, and give the exit status."""
    name, status = work.spec.name, 0
    archive.publish(work)
    for task in _tasks(work, periods):
        doing = "checking" if task.stages == [records] else "auditing"
        if not task.quiet:
            say(f"{name}: " + (f"{doing} {task.period}" if task.period else "drawing the trend"))
        if failed := launch(task):
            status = max(status, failed.status)
            if not failed.blocked:
                say(f"{name}, {task.period or 'trend'}: {failed.message}")
                if due(work, [stage for stage in task.stages if stage.scope == "shared"]):
                    break  # every other period would fail in the same way
    archive.publish(work)
    for each in periods:
        reasons = {asked.slug: why_no_report(asked) for asked in each.questions()}
        if len(set(reasons.values())) == 1:
            reasons = {"": why_no_report(each)}
        for slug, reason in reasons.items():
            if reason:
                status = max(status, FAILED)
                say(f"{', '.join(filter(None, [name, each.period, slug]))}: {reason}")
    if work.intake.problem:
        say(f"Error: {work.intake.problem}")
        return BAD_INPUT
    return status
