"""Running the audit's Dagster jobs in the command's own process."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import dagster as dg

from fairness_core.errors import InputError
from pipelines.collector import import_uncollected
from pipelines.definitions import combine
from pipelines.defs.assets import audit_definitions
from pipelines.defs.instance import add_periods, open_instance, run_lock
from pipelines.defs.names import EXIT_STATUS, PROXY_JOB, asset_key, job_name
from pipelines.failures import BAD_INPUT, FAILED, StepError
from pipelines.plan import Task
from pipelines.store.work import SharedWork, Work

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
"""The command says what went wrong. The instance keeps every event regardless."""


@dataclass(frozen=True)
class Failed:
    """A run that did not succeed."""

    run_id: str
    message: str
    status: int
    blocked: bool = False
    """Whether a blocking check was the only cause. Its stored message is then the one to show."""

    @property
    def error(self) -> Exception:
        return (InputError if self.status == BAD_INPUT else StepError)(self.message)


@dataclass(frozen=True)
class Launcher:
    """Runs tasks on one view of an audit, or on the shared assets alone."""

    work: SharedWork
    definitions: dg.Definitions
    instance: dg.DagsterInstance

    def run(self, task: Task) -> Failed | None:
        owner = self.work.audit.registration if isinstance(self.work, Work) else None
        if isinstance(self.work, Work) and task.partition:
            add_periods(self.instance, self.work)
        import_uncollected(*(module for stage in task.stages for module in stage.modules))
        run_id = str(uuid.uuid4())
        keys = [asset_key(stage, self.work.home, owner) for stage in task.stages]
        name = job_name(owner, task.on_demand) if owner else PROXY_JOB
        job = self.definitions.resolve_job_def(name)
        with run_lock(self.work.home, run_id):
            result = job.execute_in_process(
                run_id=run_id,
                instance=self.instance,
                partition_key=task.partition,
                asset_selection=keys,
                run_config=_QUIET,
                raise_on_error=False,
                tags=task.tags,
            )
        if result.success:
            return None
        # Dagster turns Ctrl-C into a failed run, after which the next period would start.
        if any(_interrupted(event) for event in result.all_events):
            raise KeyboardInterrupt
        work = self.work.at(task.period) if isinstance(self.work, Work) else self.work
        blocks = {work.for_stage(s).block_reason(*work.lineage(s), s) for s in task.stages} - {None}
        for event in result.get_step_failure_events():
            told = event.step_failure_data.user_failure_data
            if told and told.description not in blocks:
                status = told.metadata.get(EXIT_STATUS)
                if isinstance(status, dg.IntMetadataValue):
                    return Failed(run_id, told.description or "", status.value or FAILED)
        message = f"Run {run_id} failed. `disparity ui` shows its log."
        return Failed(run_id, message, FAILED, blocked=bool(blocks))


def _interrupted(event: dg.DagsterEvent) -> bool:
    error = getattr(event.event_specific_data, "error", None)
    return error is not None and "Interrupt" in (error.cls_name or "")


@contextmanager
def launcher(work: SharedWork) -> Iterator[Launcher]:
    audits = [work.audit] if isinstance(work, Work) else []

    def provide(home: object, registration: object, scheduler: object) -> SharedWork:
        """Every run sees the files as the command listed them."""
        return work

    definitions = combine(work.home, provide, map(audit_definitions, audits))
    with open_instance(work.home) as instance:
        yield Launcher(work, definitions, instance)
