"""What an audit's assets, jobs and partitions are called in Dagster, and which runs are its own."""

import dagster as dg

from pipelines.store.home import Home, Registration, question_slug
from pipelines.store.stage import Stage

PROXY_JOB = "train_name_proxy"
PARTITION_TAG = "dagster/partition"
EXIT_STATUS, WHY = "exit status", "why it failed"
"""In the metadata of a failure, and of the assets that it leaves red."""


def asset_key(stage: Stage, home: Home, audit: Registration | None) -> dg.AssetKey:
    owner = [audit.slug] if audit and stage.scope != "shared" else []
    question = [question_slug(stage.question)] if stage.question else []
    return dg.AssetKey([*home.key_prefix, *owner, *question, stage.name])


def job_name(audit: Registration, on_demand: bool = False) -> str:
    return f"remedies_{audit.identifier}" if on_demand else f"audit_{audit.identifier}"


def notify_job(audit: Registration) -> str:
    return f"notify_{audit.identifier}"


def partitions_name(audit: Registration) -> str:
    return f"{audit.identifier}_periods"


def belongs(run: dg.DagsterRun, home: Home, audit: Registration) -> bool:
    """Assets chosen in the UI, or by an automation condition, run under a job of Dagster's own."""
    prefix = [*home.key_prefix, audit.slug]
    keys = run.asset_selection or ()
    return run.job_name == job_name(audit) or any(key.has_prefix(prefix) for key in keys)
