"""The body of every asset: build the stage, and yield its materialization and check results."""

from collections.abc import Iterator
from dataclasses import dataclass

import dagster as dg

from fairness_core.checks import checked
from fairness_core.errors import InputError
from fairness_core.results import Check
from pipelines.defs.instance import add_periods, drop_periods
from pipelines.defs.metadata import check_result, check_results, completed, metadata
from pipelines.defs.names import EXIT_STATUS, WHY, asset_key
from pipelines.defs.resources import work_for
from pipelines.failures import StepError, exit_status, explain
from pipelines.plan import mark_materialized
from pipelines.publish import archive
from pipelines.stages import ON_DEMAND, stages_of
from pipelines.stages.people import records
from pipelines.stages.reports import report
from pipelines.store.entries import Entry
from pipelines.store.home import Home, Registration
from pipelines.store.intake import intake
from pipelines.store.stage import Stage
from pipelines.store.work import SharedWork, Work, describe

Event = dg.MaterializeResult | dg.AssetCheckResult | dg.AssetObservation


@dataclass(frozen=True)
class Step:
    """A stage of one audit, or one that a home's audits share."""

    stage: Stage
    home: Home
    owner: Registration | None

    @property
    def key(self) -> dg.AssetKey:
        return asset_key(self.stage, self.home, self.owner)

    def execute(self, context: dg.AssetExecutionContext) -> Iterator[Event]:
        stage, work = self.stage, None
        period = context.partition_key if context.has_partition_key else None
        try:
            work = work_for(context, self.home, self.owner, period or "")
            if not context.selected_asset_keys:
                entry, events = None, _checks_alone(context, stage, work)
            else:
                entry, events = self._materialize(context, work)
        except Exception as error:
            failure = explain(error), {EXIT_STATUS: exit_status(error)}
        else:
            try:
                if entry and (blockers := entry.manifest.blockers) and not stage.published:
                    yield from self._failure_observations(
                        context, self._downstream(work), describe(stage, blockers)
                    )
                yield from events
            finally:
                if entry:
                    mark_materialized(work, stage, entry.key)
            return
        yield from self._failure_observations(context, [stage, *self._downstream(work)], failure[0])
        for check in context.selected_asset_check_keys if stage is intake else ():
            unread = checked(check.name, False, message=failure[0])
            yield check_result(check, [unread.model_copy(update={"blocking": True})])
        # Raised out here, so that Dagster does not log the original as its context.
        raise dg.Failure(*failure)

    def _materialize(
        self, context: dg.AssetExecutionContext, work: SharedWork
    ) -> tuple[Entry, list[Event]]:
        stage = self.stage
        if stage.scope == "period" and not context.has_partition_key:
            raise StepError(f"The asset {stage.name} is made for one period. Choose a partition.")
        mark_materialized(work, stage, "")
        entry, built = _make(stage, work, context.instance)
        made = dg.MaterializeResult[None](
            asset_key=self.key,
            metadata={**metadata(stage, work, entry), "reused": not built},
            data_version=dg.DataVersion(work.keys(stage)[stage.name]),
        )
        checks = _checks(stage, work, entry)
        return entry, [made, *check_results(context.selected_asset_check_keys, checks)]

    def _downstream(self, work: SharedWork | None) -> list[Stage]:
        """The stages downstream of this one."""
        if not isinstance(work, Work):
            return []

        def below(stage: Stage) -> bool:
            return self.stage in (need.for_question(stage.question) for need in work.lineage(stage))

        return list(filter(below, stages_of(work.spec, on_demand=True)))

    def _failure_observations(
        self, context: dg.AssetExecutionContext, stages: list[Stage], why: str
    ) -> Iterator[dg.AssetObservation]:
        """A "why it failed" observation for each asset that this run leaves failed.

        Dagster shows a failure's own text only in the run's log, and not on the asset's page.
        """
        chosen = context.run.asset_selection
        for stage in stages:
            key = asset_key(stage, self.home, self.owner)
            planned = key in chosen if chosen is not None else not _on_demand(stage)
            if context.selected_asset_keys and (planned or key == self.key):
                dated = stage.scope == "period" and context.has_partition_key
                period = context.partition_key if dated else None
                yield dg.AssetObservation(key, partition=period, metadata={WHY: why})


def _on_demand(stage: Stage) -> bool:
    return stage.name in {each.name for each in ON_DEMAND}


def _checks(stage: Stage, work: SharedWork, entry: Entry) -> list[Check]:
    return completed(stage, entry.manifest.checks + stage.live_checks(work.for_stage(stage)))


def _checks_alone(context: dg.AssetExecutionContext, stage: Stage, work: SharedWork) -> list[Event]:
    """Evaluate checks without materializing. With no partition, as from "Execute all", on all."""
    if isinstance(work, Work) and stage.scope == "period" and not work.period:
        checks = [
            check.model_copy(update={"message": f"{each.period}: {check.message}"})
            for each in work.periods()
            if not each.block_reason(*each.lineage(stage))
            for check in _checks(stage, each, each.make(stage)[0])
        ]
    else:
        checks = _checks(stage, work, work.make(stage)[0])
    return [*check_results(context.selected_asset_check_keys, checks)]


def _make(stage: Stage, work: SharedWork, instance: dg.DagsterInstance) -> tuple[Entry, bool]:
    """Make a stage, and keep reports/ and the partitions in step with it."""
    if not isinstance(work, Work):
        return work.make(stage)
    if stage is intake:
        return _run_intake(work, instance)
    try:
        made = work.make(stage)
        if _on_demand(stage):
            _add_to_report(work.for_stage(stage))
    finally:
        blocks = any(declared.effect == "no_report" for declared in stage.checks.values())
        if stage.published or _on_demand(stage) or (blocks and not stage.question):
            archive.publish(work)
    if stage is records:
        archive.list_set_aside(work)
    return made


def _add_to_report(work: Work) -> None:
    """Rebuild the period's report with the remedy, unless its upstream stages are still to run."""
    if all(work.entry(need).whole for need in work.lineage(report)):
        work.make(report)


def _run_intake(work: Work, instance: dg.DagsterInstance) -> tuple[Entry, bool]:
    audit = work.audit
    try:
        if work.spec.source:
            work.fetch()
        made = work.make(intake)
    except Exception as error:
        if audit.home.is_registered(audit.registration):
            archive.flag(audit.home, audit.registration, explain(error))
        raise
    try:
        add_periods(instance, work)
        drop_periods(instance, work)
    finally:
        mark_materialized(
            work, intake, made[0].key
        )  # also for a refusal, which would only come again
    archive.unflag(audit.home, audit.registration)
    if work.intake.problem:
        raise InputError(work.intake.problem)
    return made
