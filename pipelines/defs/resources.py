"""What a Dagster run works with: one view of each audit, and perhaps a cluster."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

import dagster as dg

from pipelines.defs import cluster
from pipelines.defs.instance import stay_alive
from pipelines.failures import RetiredError, UnsettledError, explain
from pipelines.publish import archive
from pipelines.stages import stages_of
from pipelines.store.audit import Audit
from pipelines.store.home import Home, Registration
from pipelines.store.intake import intake
from pipelines.store.sweep import sweep
from pipelines.store.work import SharedWork, Work

WORKBENCH, DASK = "disparity_workbench", "dask"


class Dask(dg.ConfigurableResource):
    """A Dask cluster for proxying, sampling and sums. Its workers must see the home's files."""

    scheduler: str | None = None
    """In place of the home's dask_scheduler. With neither, blocks run in the run's process."""


Bench = Callable[[Home, Registration | None, str | None], SharedWork]
"""Gives a step its work, on an audit or on the shared assets, with the Dask scheduler if any."""


def resource_keys(home: Home) -> set[str]:
    """In a team's own code location, "dask" may be the name of something else."""
    return {WORKBENCH} if home.embedded else {WORKBENCH, DASK}


def work_for(
    context: dg.AssetExecutionContext, home: Home, audit: Registration | None, period: str
) -> SharedWork:
    scheduler = None if home.embedded else getattr(context.resources, DASK).scheduler
    work = getattr(context.resources, WORKBENCH)(home, audit, scheduler)
    return work.at(period) if isinstance(work, Work) else work


@dg.resource(description="One view of each audit's files, for as long as a run's process lives.")
@contextmanager
def workbench(context: dg.InitResourceContext) -> Iterator[Bench]:
    opened: dict[tuple[Home, str], Work] = {}

    # Things are opened when a step first asks, so that a failure is that step's.
    def bench(home: Home, registration: Registration | None, scheduler: str | None) -> SharedWork:
        assert context.run
        home = home.reopened()
        stay_alive(home, context.run.run_id)
        if registration is None:
            return SharedWork(home)
        if (home, registration.name) not in opened:
            audit = Audit.registered(home, registration)
            stack.callback(_tidy, audit)
            stack.enter_context(audit.in_use())
            audit.enrol()
            runner = stack.enter_context(cluster.connect(scheduler or home.dask_scheduler))
            work = opened[home, registration.name] = Work.on(audit, runner)
            # A stale report is withdrawn now, not an hour of training later. If that cannot be
            # done, the step meets the same error, and tells it.
            with suppress(Exception):
                if work.entry(intake).whole:
                    archive.publish(work)
        return opened[home, registration.name]

    with ExitStack() as stack:
        yield bench


def _tidy(used: Audit) -> None:
    """Bring reports/ and the store in line with the files as they are at the run's end."""
    try:
        work = Work.on(replace(Audit.registered(used.home, used.registration), wait="never"))
        with work.audit.in_use():
            work.audit.require_known()
            if not work.entry(intake).whole:
                return  # the run that reads the new files will do it
            archive.publish(work)
        sweep(work, stages_of(work.spec, on_demand=True))
    except (RetiredError, UnsettledError):
        return
    except Exception as error:
        if used.home.knows(used.registration):
            archive.flag(used.home, used.registration, explain(error))
