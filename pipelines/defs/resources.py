"""What a Dagster run works with: the home, one view of each audit, and perhaps a cluster."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING

import dagster as dg

from pipelines import cluster
from pipelines.defs.instance import alive
from pipelines.store.audit import Audit
from pipelines.store.home import Home, Registration
from pipelines.store.work import SharedWork, Work

if TYPE_CHECKING:
    from fairness_core.data.table import Runner


class Dask(dg.ConfigurableResource):
    """A Dask cluster for proxying, sampling and sums. Its workers must see the home's files."""

    scheduler: str | None = None
    """In place of the home's dask_scheduler. With neither, blocks run in the run's process."""


class Workbench:
    """Opens things when a step first asks, so that a failure is that step's, and is explained."""

    def __init__(self, home: Home, dask: Dask, until_run_ends: ExitStack) -> None:
        self._home, self._dask, self._stack = home, dask, until_run_ends
        self._audits: dict[str, Work] = {}

    @cached_property
    def _runner(self) -> "Runner":
        scheduler = self._dask.scheduler or self._home.dask_scheduler
        return self._stack.enter_context(cluster.connect(scheduler))

    def __call__(self, registration: Registration | None) -> SharedWork:
        if registration is None:
            return SharedWork(self._home)
        if registration.name not in self._audits:
            audit = self._stack.enter_context(Audit.registered(self._home, registration).in_use())
            self._audits[registration.name] = Work.on(audit, self._runner)
        return self._audits[registration.name]


def resources(home: Home) -> dict[str, object]:
    @dg.resource(required_resource_keys={"dask"}, description="The home, and its audits' files.")
    def workbench(context: dg.InitResourceContext) -> Iterator[Workbench]:
        assert context.run
        with alive(home, context.run.run_id), ExitStack() as stack:
            yield Workbench(Home(home.root), context.resources.dask, stack)

    return {"workbench": workbench, "dask": Dask()}
