"""Stages as Dagster assets with their checks, and one job for each audit."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import dagster as dg

from fairness_core.errors import InputError
from fairness_core.report import escape_markdown
from fairness_core.results import Check
from fairness_core.spec import AuditSpec
from pipelines.defs.resources import Bench, Dask
from pipelines.failures import exit_status, explain
from pipelines.plan import record
from pipelines.publish import archive, webhook
from pipelines.stages import SHARED, stages_of
from pipelines.stages.people import records
from pipelines.stages.reports import report
from pipelines.store.audit import Audit
from pipelines.store.entries import Entry
from pipelines.store.home import Home, Registration
from pipelines.store.intake import intake
from pipelines.store.stage import Stage
from pipelines.store.work import SharedWork, Work

PROXY_JOB = "train_name_proxy"
EXIT_STATUS = "exit status"
_PERIOD_DAYS = {"month": 31, "quarter": 92, "year": 366}


def asset_key(stage: Stage, audit: Registration | None) -> dg.AssetKey:
    prefix = [audit.slug] if audit and stage.scope != "shared" else []
    return dg.AssetKey([*prefix, stage.name])


def job_name(audit: Registration) -> str:
    return f"audit_{audit.identifier}"


def console(level: str) -> dict[str, Any]:
    """Run configuration that prints less. The instance keeps every event regardless."""
    return {"loggers": {"console": {"config": {"log_level": level}}}}


def partitions(audit: Registration) -> dg.DynamicPartitionsDefinition:
    return dg.DynamicPartitionsDefinition(name=f"{audit.identifier}_periods")


def add_periods(instance: dg.DagsterInstance, work: Work) -> None:
    name = str(partitions(work.audit.registration).name)
    instance.add_dynamic_partitions(name, work.intake.periods)


def shared_definitions(home: Home) -> dg.Definitions:
    assets = [_asset(stage, home, None) for stage in SHARED]
    job = dg.define_asset_job(PROXY_JOB, assets, description="From census files to the proxy.")
    return dg.Definitions(assets=assets, jobs=[job])


def audit_definitions(audit: Audit) -> dg.Definitions:
    stages = stages_of(audit.spec)
    job = dg.define_asset_job(
        job_name(audit.registration),
        [asset_key(stage, audit.registration) for stage in stages],
        config=console("WARNING"),
        description=f"Audits one period of {escape_markdown(audit.spec.name)}.",
    )
    assets = [_asset(stage, audit.home, audit) for stage in stages if stage.scope != "shared"]
    return dg.Definitions(assets=assets, jobs=[job])


def _asset(stage: Stage, home: Home, audit: Audit | None) -> dg.AssetsDefinition:
    owner = audit.registration if audit else None
    key = asset_key(stage, owner)
    periods = partitions(owner) if owner and stage.scope == "period" else None
    needs = [need for need in stage.needs if audit is None or need.applies(audit.spec)]

    @dg.asset(
        key=key,
        description=stage.description,
        code_version=stage.code_version(home),
        group_name=owner.identifier if owner else "census",
        deps=[
            dg.AssetDep(
                asset_key(need, owner),
                partition_mapping=dg.AllPartitionMapping() if need in stage.earlier else None,
            )
            for need in needs
        ],
        partitions_def=periods,
        check_specs=[
            dg.AssetCheckSpec(
                name,
                asset=key,
                description=claim,
                blocking=stage.blocking and name not in stage.warnings,
                partitions_def=periods,
            )
            for name, claim in stage.checks.items()
        ],
        freshness_policy=_freshness(audit.spec) if audit and stage is report else None,
    )
    def asset(
        context: dg.AssetExecutionContext, workbench: dg.ResourceParam[Bench], dask: Dask
    ) -> Iterator[dg.MaterializeResult]:
        try:
            work = workbench(owner, context.partition_key if periods else "", dask)
            entry, result = _materialize(stage, work, context.instance)
        except Exception as error:
            failure = explain(error), {EXIT_STATUS: exit_status(error)}
        else:
            try:
                yield result
            finally:
                record(work, stage, entry.key)
            return
        # Raised out here, so that Dagster does not log the original as its context.
        raise dg.Failure(*failure)

    return asset


def _make(stage: Stage, work: Work, instance: dg.DagsterInstance) -> tuple[Entry, bool]:
    """Make one of an audit's stages, and keep reports/ and the partitions in step with it."""
    if stage is intake:
        made = work.make(intake)
        record(work, intake, made[0].key)  # also when it fails, which would only happen again
        add_periods(instance, work)
        if work.intake.problem:
            raise InputError(work.intake.problem)
        return made
    try:
        made = work.make(stage)
    finally:
        if stage.published or stage.blocking:
            archive.publish(work)
    if stage is records:
        archive.list_set_aside(work)
    if stage.published:
        webhook.deliver(work.audit)
    return made


def _materialize(
    stage: Stage, work: SharedWork, instance: dg.DagsterInstance
) -> tuple[Entry, dg.MaterializeResult]:
    record(work, stage, "")
    entry, built = _make(stage, work, instance) if isinstance(work, Work) else work.make(stage)
    manifest = entry.manifest
    metadata: dict[str, Any] = {
        **{title: dg.MetadataValue.md(text) for title, text in stage.preview(entry.folder).items()},
        **{"dagster/row_count" if k == "rows" else k: v for k, v in manifest.facts.items()},
        "reused": not built,
        "folder": dg.MetadataValue.path(entry.folder),
    }
    checks = [_check_result(name, manifest.checks) for name in stage.checks]
    version = dg.DataVersion(work.keys(stage)[stage.name])
    return entry, dg.MaterializeResult(
        metadata=metadata, check_results=checks, data_version=version
    )


def _check_result(name: str, checks: list[Check]) -> dg.AssetCheckResult:
    """A stage may make several checks under one name, such as one for each group, or none."""
    named = [check for check in checks if check.name == name]
    failed = [check for check in named if not check.passed]
    shown = failed or named
    blocks = any(check.blocking for check in shown)
    text = " ".join(check.message for check in shown) if shown else "It does not apply here."
    return dg.AssetCheckResult(
        check_name=name,
        passed=not failed,
        severity=dg.AssetCheckSeverity.ERROR if blocks else dg.AssetCheckSeverity.WARN,
        description=escape_markdown(text),
        metadata=shown[0].figures if shown else {},
    )


def _freshness(spec: AuditSpec) -> dg.FreshnessPolicy | None:
    """Records without dates are not expected to recur, unless the settings say when."""
    # Half a period of grace, and a warning at four fifths of the time, are judgements.
    usual = 1.5 * _PERIOD_DAYS[spec.period] if spec.columns.date else None
    days = spec.schedule.stale_after_days or usual
    if days is None:
        return None
    window = max(timedelta(days=days), timedelta(minutes=2))  # Dagster takes no shorter one
    return dg.FreshnessPolicy.time_window(fail_window=window, warn_window=0.8 * window)
