"""Stages as Dagster assets with their checks, and one job for each audit."""

import warnings
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

import dagster as dg

from fairness_core.report import escape_markdown
from fairness_core.spec import AuditSpec
from pipelines.defs.execution import Event, Step
from pipelines.defs.names import asset_key, job_name, partitions_name
from pipelines.defs.resources import resource_keys
from pipelines.stages import SHARED, stages_of
from pipelines.stages.reports import report
from pipelines.store.audit import Audit
from pipelines.store.home import Home, question_slug
from pipelines.store.intake import intake
from pipelines.store.stage import Stage

# Checks by partition are a preview feature, and Dagster says so for every check.
warnings.filterwarnings("ignore", "Specifying a partitions_def on an AssetCheck", dg.PreviewWarning)

_PERIOD_DAYS = {"month": 31, "quarter": 92, "year": 366}
_FOLLOW_UPSTREAM = (
    dg.AutomationCondition.eager().without(~dg.AutomationCondition.any_deps_missing())
    & dg.AutomationCondition.all_deps_blocking_checks_passed()
)
"""Eager, except that an upstream table may lack some of its partitions."""


def shared_assets(home: Home) -> list[dg.AssetsDefinition]:
    return [_asset(stage, home, None) for stage in SHARED]


def audit_definitions(audit: Audit, deps: Sequence[dg.AssetKey] = ()) -> dg.Definitions:
    """The audit's assets, checks and jobs. `deps` are the assets that write its records."""

    def job(stages: list[Stage], on_demand: bool, does: str) -> Any:
        return dg.define_asset_job(
            job_name(audit.registration, on_demand),
            [asset_key(stage, audit.home, audit.registration) for stage in stages],
            description=f"{does} one period of {escape_markdown(audit.spec.name)}.",
        )

    usual, every = stages_of(audit.spec), stages_of(audit.spec, on_demand=True)
    jobs = [job(usual, False, "Audits")]
    if others := [stage for stage in every if stage not in usual]:
        jobs.append(job(others, True, "Looks for remedies in"))
    assets = [
        _asset(stage, audit.home, audit, deps if stage is intake else ())
        for stage in every
        if stage.scope != "shared"
    ]
    return dg.Definitions(assets=assets, jobs=jobs)


def _asset(
    stage: Stage, home: Home, audit: Audit | None, deps: Sequence[dg.AssetKey] = ()
) -> dg.AssetsDefinition:
    owner = audit.registration if audit else None
    step = Step(stage, home, owner)
    periods = None
    if owner and stage.scope == "period":
        periods = dg.DynamicPartitionsDefinition(name=partitions_name(owner))
    question = f"__{question_slug(stage.question).replace('-', '_')}" if stage.question else ""
    needs = [
        dg.AssetDep(
            asset_key(need, home, owner),
            partition_mapping=dg.AllPartitionMapping() if need in stage.earlier else None,
        )
        for need in _upstream(stage, audit)
    ]
    spec = dg.AssetSpec(
        step.key,
        description=stage.description,
        code_version=stage.code_version,
        group_name=owner.identifier + question if owner else "census",
        deps=[*needs, *deps],
        automation_condition=_FOLLOW_UPSTREAM if deps else None,
        partitions_def=periods,
        freshness_policy=_freshness(audit.spec) if audit and stage.name == report.name else None,
    )
    checks = [
        dg.AssetCheckSpec(
            name,
            asset=step.key,
            description=declared.claim,
            blocking=declared.effect == "no_report" and not stage.published,
            partitions_def=periods,
        )
        for name, declared in stage.checks.items()
    ]

    # Only an asset that can be subset may run its checks alone, or leave out those it cannot make.
    @dg.multi_asset(
        name=step.key.to_python_identifier(),
        specs=[spec],
        check_specs=checks,
        can_subset=True,
        op_tags={"dagster/priority": _priority(stage, audit)},
        required_resource_keys=resource_keys(home),
    )
    def asset(context: dg.AssetExecutionContext) -> Iterator[Event]:
        yield from step.execute(context)

    return asset


def _priority(stage: Stage, audit: Audit | None) -> int:
    """A question is finished before the next begins, so that its steps share one sample."""
    return -list(audit.asked).index(stage.question) if audit and stage.question else 0


def _upstream(stage: Stage, audit: Audit | None) -> list[Stage]:
    if audit is None:
        return list(stage.needs)
    if len(audit.asked) == 1:
        return [need for need in stage.needs if need.applies(audit.spec)]
    questions = [stage.question] if stage.question else audit.asked
    needs = (
        need.for_question(q)
        for q in questions
        for need in stage.needs
        if need.applies(audit.asked[q])
    )
    return list(dict.fromkeys(needs))


def _freshness(spec: AuditSpec) -> dg.FreshnessPolicy | None:
    """The freshness policy of `report`. Undated records have none, unless the settings ask."""
    # Half a period of grace, and a warning at four fifths of the time, are judgements.
    usual = 1.5 * _PERIOD_DAYS[spec.period] if spec.columns.date else None
    days = spec.schedule.stale_after_days or usual
    if days is None:
        return None
    window = max(timedelta(days=days), timedelta(minutes=2))  # Dagster takes no shorter one
    return dg.FreshnessPolicy.time_window(fail_window=window, warn_window=0.8 * window)
