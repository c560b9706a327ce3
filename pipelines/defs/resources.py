"""What a Dagster run works with: the home, one view of each audit, and perhaps a cluster."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import dagster as dg

from pipelines.defs import cluster
from pipelines.defs.instance import stay_alive
from pipelines.store.audit import Audit
from pipelines.store.home import Home, Registration
from pipelines.store.work import SharedWork, Work


class Dask(dg.ConfigurableResource):
    """A Dask cluster for proxying, sampling and sums. Its workers must see the home's files."""

    scheduler: str | None = None
    """In place of the home's dask_scheduler. With neither, blocks run in the run's process."""


Bench = Callable[[Registration | None, str, Dask], SharedWork]
"""Gives a step its work: on an audit at a period, or on the shared assets."""


class Workbench(dg.ConfigurableResource):
    """The home, and one view of each audit's files for the length of a run."""

    home: str

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Bench]:
        home = Home(Path(self.home))
        audits: dict[str, Work] = {}

        # Things are opened when a step first asks, so that a failure is that step's.
        def bench(registration: Registration | None, period: str, dask: Dask) -> SharedWork:
            if registration is None:
                return SharedWork(home)
            if registration.name not in audits:
                audit = stack.enter_context(Audit.registered(home, registration).in_use())
                runner = stack.enter_context(cluster.connect(dask.scheduler or home.dask_scheduler))
                audits[registration.name] = Work.on(audit, runner)
            return audits[registration.name].at(period)

        assert context.run
        # Dagster closes resources before it records a run's end. In between, it would look killed.
        stay_alive(home, context.run.run_id)
        with ExitStack() as stack:
            yield bench
