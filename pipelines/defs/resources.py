"""The resources of a run: access to each audit's store, and an optional Dask cluster."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

import dagster as dg

from pipelines.defs import cluster
from pipelines.defs.instance import hold_run_lock
from pipelines.failures import RetiredError, UnsettledError, explain
from pipelines.publish import archive
from pipelines.stages import stages_of
from pipelines.store.audit import Audit
from pipelines.store.home import Home, Registration
from pipelines.store.intake import intake
from pipelines.store.work import SharedWork, Work, prune_store

WORK_PROVIDER, DASK = "disparity_work", "dask"


class Dask(dg.ConfigurableResource):
    """A Dask cluster for proxying, sampling and sums. Its workers must see the home's files."""

    scheduler: str | None = None
    """In place of the home's dask_scheduler. With neither, blocks run in the run's process."""


WorkProvider = Callable[[Home, Registration | None, str | None], SharedWork]
"""Gives a step the `Work` of its audit, or the `SharedWork`, with the Dask scheduler if any."""


def resource_keys(home: Home) -> set[str]:
    """A component takes no "dask" resource, since a team may use that key for its own."""
    return {WORK_PROVIDER} if home.embedded else {WORK_PROVIDER, DASK}


def work_for(
    context: dg.AssetExecutionContext, home: Home, audit: Registration | None, period: str
) -> SharedWork:
    scheduler = None if home.embedded else getattr(context.resources, DASK).scheduler
    work = getattr(context.resources, WORK_PROVIDER)(home, audit, scheduler)
    return work.at(period) if isinstance(work, Work) else work


@dg.resource(description="One view of each audit's files, for as long as a run's process lives.")
@contextmanager
def work_provider(context: dg.InitResourceContext) -> Iterator[WorkProvider]:
    opened: dict[tuple[Home, str], Work] = {}

    # Things are opened when a step first asks, so that a failure is that step's.
    def provide(home: Home, registration: Registration | None, scheduler: str | None) -> SharedWork:
        assert context.run
        home = home.reopened()
        hold_run_lock(home, context.run.run_id)
        if registration is None:
            return SharedWork(home)
        if (home, registration.name) not in opened:
            audit = Audit.registered(home, registration)
            stack.callback(_publish_and_prune, audit)
            stack.enter_context(audit.in_use())
            audit.claim_name()
            runner = stack.enter_context(cluster.connect(scheduler or home.dask_scheduler))
            work = opened[home, registration.name] = Work.on(audit, runner)
            # A stale report is withdrawn now, not an hour of training later. If that cannot be
            # done, the step meets the same error, and tells it.
            with suppress(Exception):
                if work.entry(intake).whole:
                    archive.publish(work)
        return opened[home, registration.name]

    with ExitStack() as stack:
        yield provide


def _publish_and_prune(used: Audit) -> None:
    """Bring reports/ and the store in line with the files as they are at the run's end."""
    try:
        work = Work.on(replace(Audit.registered(used.home, used.registration), wait="never"))
        with work.audit.in_use():
            work.audit.require_registered()
            if not work.entry(intake).whole:
                return  # the run that reads the new files will do it
            archive.publish(work)
        prune_store(work, stages_of(work.spec, on_demand=True))
    except (RetiredError, UnsettledError):
        return
    except Exception as error:
        if used.home.is_registered(used.registration):
            archive.flag(used.home, used.registration, explain(error))
