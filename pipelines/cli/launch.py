"""Running the UI's own Dagster jobs in this process."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import dagster as dg

from pipelines.defs.assets import (
    EXIT_STATUS,
    PROXY_JOB,
    add_periods,
    asset_key,
    audit_definitions,
    console,
    job_name,
)
from pipelines.defs.catalogue import combine
from pipelines.defs.instance import alive, open_instance
from pipelines.failures import FAILED
from pipelines.plan import Task
from pipelines.store.work import SharedWork, Work

# The UI lists a run on its job's page only if it comes from workspace.yaml's code location.
_LISTED_WITH_THE_JOB = {".dagster/repository": "__repository__@disparity"}


@dataclass(frozen=True)
class Failed:
    """A run that did not succeed."""

    run_id: str
    message: str
    status: int


@dataclass(frozen=True)
class Launcher:
    """Runs tasks on one view of an audit, or on the shared assets alone."""

    work: SharedWork
    job: dg.JobDefinition
    instance: dg.DagsterInstance

    def run(self, task: Task) -> Failed | None:
        owner = self.work.audit.registration if isinstance(self.work, Work) else None
        if isinstance(self.work, Work) and task.partition:
            add_periods(self.instance, self.work)
        run_id = str(uuid.uuid4())
        with alive(self.work.home, run_id):
            result = self.job.execute_in_process(
                run_id=run_id,
                instance=self.instance,
                partition_key=task.partition,
                asset_selection=[asset_key(stage, owner) for stage in task.stages],
                run_config=console("CRITICAL"),  # the command says what went wrong
                raise_on_error=False,
                tags=_LISTED_WITH_THE_JOB,
            )
        if result.success:
            return None
        # Dagster turns Ctrl-C into a failed run, after which the next period would start.
        if any(_interrupted(event) for event in result.all_events):
            raise KeyboardInterrupt
        for event in result.get_step_failure_events():
            told = event.step_failure_data.user_failure_data
            if told and isinstance(status := told.metadata.get(EXIT_STATUS), dg.IntMetadataValue):
                return Failed(run_id, told.description or "", status.value or FAILED)
        return Failed(run_id, f"Run {run_id} failed. `disparity ui` shows its log.", FAILED)


def _interrupted(event: dg.DagsterEvent) -> bool:
    error = getattr(event.event_specific_data, "error", None)
    return error is not None and "Interrupt" in (error.cls_name or "")


@contextmanager
def launcher(work: SharedWork) -> Iterator[Launcher]:
    audits = [work.audit] if isinstance(work, Work) else []

    def bench(registration: object, period: str, dask: object) -> SharedWork:
        """Every run sees the files as the command listed them."""
        return work.at(period) if isinstance(work, Work) else work

    definitions = combine(work.home, bench, map(audit_definitions, audits))
    job = definitions.resolve_job_def(job_name(audits[0].registration) if audits else PROXY_JOB)
    with open_instance(work.home) as instance:
        yield Launcher(work, job, instance)
