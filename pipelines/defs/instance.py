"""The home's Dagster instance."""

import atexit
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from fairness_core.errors import InputError
from pipelines.failures import cannot_write
from pipelines.publish import webhook
from pipelines.store.audit import Audit
from pipelines.store.home import Home, Registration

TEMPLATE = Path(__file__).with_name("dagster.yaml")
PARTITION_TAG = "dagster/partition"


@contextmanager
def open_instance(home: Home) -> Iterator[dg.DagsterInstance]:
    # Dagster creates its databases on first use, and survives neither a rival nor a kill then.
    with FileLock(home.locks / "dagster.lock"):
        if not home.dagster.exists():
            draft = home.root / ".dagster-draft"
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(mode=0o700)
            shutil.copyfile(TEMPLATE, draft / TEMPLATE.name)
            with dg.DagsterInstance.from_config(str(draft)) as instance:
                instance.all_instigator_state()
                instance.all_asset_keys()
                instance.get_runs_count()
            draft.rename(home.dagster)
        try:
            instance = dg.DagsterInstance.from_config(str(home.dagster))
        except Exception as error:  # its text may hold the database's password
            if isinstance(error, OSError) or cannot_write(error):
                raise
            raise InputError(
                f"Dagster cannot start from {home.dagster / TEMPLATE.name} "
                f"({type(error).__name__}). Check the file, that the variables it names are set, "
                "and that its database is up."
            ) from None
        close_killed_runs(home, instance)
    with instance:
        yield instance


@contextmanager
def alive(home: Home, run_id: str) -> Iterator[None]:
    """Show that a run's process lives, by a lock that the system frees if it is killed."""
    with FileLock(home.locks / f"{run_id}.run", is_singleton=True):
        yield


def stay_alive(home: Home, run_id: str) -> None:
    """`alive` until this process ends, for code within a run, which cannot see the run's end."""
    held = ExitStack()
    held.enter_context(alive(home, run_id))
    atexit.register(held.close)


def close_killed_runs(home: Home, instance: dg.DagsterInstance) -> None:
    """Mark killed runs as failed. Left as started, they would fill the run queue for good."""
    for path in home.locks.glob("*.run"):
        try:
            with FileLock(path, blocking=False):
                run = instance.get_run_by_id(path.stem)
                if run and not run.is_finished:
                    _tell_webhook(home, run)
                    instance.report_run_failed(run, "The run's process was killed.")
                path.unlink(missing_ok=True)
        except Timeout:
            continue


def belongs(run: dg.DagsterRun, audit: Registration) -> bool:
    """Assets chosen in the UI run under a job of Dagster's own."""
    prefixes = {key.path[0] for key in run.asset_selection or ()}
    return run.job_name == audit.job or audit.slug in prefixes


def _tell_webhook(home: Home, run: dg.DagsterRun) -> None:
    for registration in home.registrations():
        if belongs(run, registration):
            with suppress(InputError):  # settings that cannot be read name no webhook
                audit = Audit.registered(home, registration)
                webhook.queue_failure(audit, run.run_id, run.tags.get(PARTITION_TAG))
