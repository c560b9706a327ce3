"""Stages as Dagster assets with their checks, and one job for each audit."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import dagster as dg

from fairness_core.checks import checked
from fairness_core.errors import InputError
from fairness_core.report import escape_markdown
from fairness_core.spec import AuditSpec
from pipelines.defs import results
from pipelines.defs.resources import Bench, Dask
from pipelines.failures import exit_status, explain
from pipelines.plan import record
from pipelines.publish import archive
from pipelines.stages import SHARED, stages_of
from pipelines.stages.people import records
from pipelines.stages.reports import report
from pipelines.store.audit import Audit
from pipelines.store.entries import Entry
from pipelines.store.home import Home, Registration, question_slug
from pipelines.store.intake import intake
from pipelines.store.stage import Stage
from pipelines.store.work import SharedWork, Work

PROXY_JOB = "train_name_proxy"
EXIT_STATUS = "exit status"
_PERIOD_DAYS = {"month": 31, "quarter": 92, "year": 366}


def asset_key(stage: Stage, audit: Registration | None) -> dg.AssetKey:
    prefix = [audit.slug] if audit and stage.scope != "shared" else []
    question = [question_slug(stage.question)] if stage.question else []
    return dg.AssetKey([*prefix, *question, stage.name])


def job_name(audit: Registration, on_demand: bool = False) -> str:
    return f"remedies_{audit.identifier}" if on_demand else audit.job


def partitions(audit: Registration) -> dg.DynamicPartitionsDefinition:
    return dg.DynamicPartitionsDefinition(name=f"{audit.identifier}_periods")


def add_periods(instance: dg.DagsterInstance, work: Work) -> None:
    name = str(partitions(work.audit.registration).name)
    instance.add_dynamic_partitions(name, work.intake.periods)


def _drop_periods(instance: dg.DagsterInstance, work: Work) -> None:
    """Those that the records no longer have. Their history comes back if they do."""
    name = str(partitions(work.audit.registration).name)
    for period in set(instance.get_dynamic_partitions(name)) - set(work.intake.periods):
        instance.delete_dynamic_partition(name, period)


def shared_definitions(home: Home) -> dg.Definitions:
    assets = [_asset(stage, home, None) for stage in SHARED]
    job = dg.define_asset_job(PROXY_JOB, assets, description="From census files to the proxy.")
    return dg.Definitions(assets=assets, jobs=[job])


def audit_definitions(audit: Audit) -> dg.Definitions:
    def job(stages: list[Stage], on_demand: bool, does: str) -> Any:
        return dg.define_asset_job(
            job_name(audit.registration, on_demand),
            [asset_key(stage, audit.registration) for stage in stages],
            description=f"{does} one period of {escape_markdown(audit.spec.name)}.",
        )

    usual, every = stages_of(audit.spec), stages_of(audit.spec, on_demand=True)
    jobs = [job(usual, False, "Audits")]
    if others := [stage for stage in every if stage not in usual]:
        jobs.append(job(others, True, "Looks for remedies in"))
    assets = [_asset(stage, audit.home, audit) for stage in every if stage.scope != "shared"]
    return dg.Definitions(assets=assets, jobs=jobs)


def _asset(stage: Stage, home: Home, audit: Audit | None) -> dg.AssetsDefinition:
    owner = audit.registration if audit else None
    key = asset_key(stage, owner)
    periods = partitions(owner) if owner and stage.scope == "period" else None
    question = f"__{question_slug(stage.question).replace('-', '_')}" if stage.question else ""

    spec = dg.AssetSpec(
        key,
        description=stage.description,
        code_version=stage.code_version,
        group_name=owner.identifier + question if owner else "census",
        deps=[
            dg.AssetDep(
                asset_key(need, owner),
                partition_mapping=dg.AllPartitionMapping() if need in stage.earlier else None,
            )
            for need in _upstream(stage, audit)
        ],
        partitions_def=periods,
        freshness_policy=_freshness(audit.spec) if audit and stage.name == report.name else None,
    )
    checks = [
        dg.AssetCheckSpec(
            name,
            asset=key,
            description=declared.claim,
            blocking=declared.effect == "no_report" and not stage.published,
            partitions_def=periods,
        )
        for name, declared in stage.checks.items()
    ]

    # Only an asset that can be subset may leave out a check, as it must one that does not apply.
    @dg.multi_asset(
        name=key.to_python_identifier(), specs=[spec], check_specs=checks, can_subset=True
    )
    def asset(
        context: dg.AssetExecutionContext, workbench: dg.ResourceParam[Bench], dask: Dask
    ) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult | dg.AssetObservation]:
        period = context.partition_key if periods else None
        try:
            work = workbench(owner, period or "", dask)
            entry, result = _materialize(stage, work, key, context.instance)
            made = entry.manifest.checks + stage.watch(work.about(stage))
        except Exception as error:
            failure = explain(error), {EXIT_STATUS: exit_status(error)}
        else:
            try:
                if context.selected_asset_keys:
                    yield result
                for check in sorted(context.selected_asset_check_keys):
                    yield from filter(None, [results.check_result(check, made)])
            finally:
                record(work, stage, entry.key)
            return
        # The asset's pages show these. The failure itself is only in the run's log.
        yield dg.AssetObservation(key, partition=period, metadata={"why it failed": failure[0]})
        for check in context.selected_asset_check_keys if stage is intake else ():
            unread = checked(check.name, False, message=failure[0]).model_copy(
                update={"blocking": True}
            )
            yield from filter(None, [results.check_result(check, [unread])])
        # Raised out here, so that Dagster does not log the original as its context.
        raise dg.Failure(*failure)

    return asset


def _upstream(stage: Stage, audit: Audit | None) -> list[Stage]:
    if audit is None:
        return list(stage.needs)
    if len(audit.asked) == 1:
        return [need for need in stage.needs if need.applies(audit.spec)]
    questions = [stage.question] if stage.question else audit.asked
    needs = (need.of(q) for q in questions for need in stage.needs if need.applies(audit.asked[q]))
    return list(dict.fromkeys(needs))


def _make(stage: Stage, work: Work, instance: dg.DagsterInstance) -> tuple[Entry, bool]:
    """Make one of an audit's stages, and keep reports/ and the partitions in step with it."""
    if stage is intake:
        if work.spec.source:
            _fetch(work)
        made = work.make(intake)
        record(work, intake, made[0].key)  # also when it fails, which would only happen again
        add_periods(instance, work)
        _drop_periods(instance, work)
        if work.intake.problem:
            raise InputError(work.intake.problem)
        return made
    try:
        made = work.make(stage)
    finally:
        blocks = any(declared.effect == "no_report" for declared in stage.checks.values())
        if stage.published or (blocks and not stage.question):
            archive.publish(work)
    if stage is records:
        archive.list_set_aside(work)
    return made


def _fetch(work: Work) -> None:
    try:
        work.fetch()
    except Exception as error:
        if work.home.registered(work.audit.registration):
            archive.flag(work.home, work.audit.registration, explain(error))
        raise


def _materialize(
    stage: Stage, work: SharedWork, key: dg.AssetKey, instance: dg.DagsterInstance
) -> tuple[Entry, dg.MaterializeResult]:
    record(work, stage, "")
    entry, built = _make(stage, work, instance) if isinstance(work, Work) else work.make(stage)
    return entry, dg.MaterializeResult(
        asset_key=key,
        metadata={**results.metadata(stage, work, entry), "reused": not built},
        data_version=dg.DataVersion(work.keys(stage)[stage.name]),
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
