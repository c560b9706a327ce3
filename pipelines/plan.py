"""Which runs an audit needs, found without importing Dagster.

A stage needs a run if its result is not in the store, or is not the one that Dagster last
materialized. A small file for each stage, its mark, holds the key of that last materialization.
"""

import shutil
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import yaml

from pipelines.stages import stages_of
from pipelines.stages.people import records
from pipelines.stages.reports import report
from pipelines.store.entries import digest, write_atomically
from pipelines.store.home import Home
from pipelines.store.intake import intake
from pipelines.store.stage import Stage
from pipelines.store.work import SharedWork, Work

QUIET_TAG = "disparity/quiet"


@dataclass(frozen=True)
class Task:
    """The stages and the partition of one Dagster run."""

    stages: list[Stage]
    period: str = ""
    on_demand: bool = False
    quiet: bool = False
    """Send no webhook message if it fails: it is a retry, or withdraws a blocked report."""

    @property
    def tags(self) -> dict[str, str]:
        return {QUIET_TAG: "true"} if self.quiet else {}

    @property
    def partition(self) -> str | None:
        return self.period if any(stage.scope == "period" for stage in self.stages) else None


def intake_task(work: Work) -> Task | None:
    """The run that reads new files. It comes first, as only the files say which periods exist."""
    return Task([intake]) if due(work, [intake]) else None


def period_task(work: Work) -> Task | None:
    """The run that brings one period up to date.

    Stages below a failed blocking check are left out. The exception is a report that Dagster still
    shows as materialized: it is run once more, so that it turns red.
    """
    stages = [stage for stage in stages_of(work.spec) if stage.scope != "audit"]
    if records_changed(work):
        return Task([records], work.period)
    pending = due(work, stages)
    blocks = {work.folder(s) for s in stages if s not in pending and work.block_reason(s)}
    blocked = [s for s in pending if blocks & set(map(work.for_stage(s).folder, work.lineage(s)))]
    withdrawn = [stage for stage in blocked if stage.published and _materialized_key(work, stage)]
    pending = [stage for stage in pending if stage in withdrawn or stage not in blocked]
    for stage in pending:
        # If the run fails, Dagster shows these as failed even when the old inputs come back.
        mark_materialized(work, stage, "")
    return Task(pending, work.period, quiet=pending == withdrawn) if pending else None


def records_changed(work: Work) -> bool:
    """Whether the files of an audited period have changed.

    If so, `records` runs alone first, because its column hashes decide what else is stale.
    """
    return not work.entry(records).whole and any(
        _materialized_key(q, report) for q in work.questions()
    )


def trend_task(work: Work) -> Task | None:
    """The run of the assets that span all periods: each question's trend, and the review."""
    reported = any(q.entry(report).whole for each in work.periods() for q in each.questions())
    across = [stage for stage in stages_of(work.spec) if stage.scope == "audit" and stage.published]
    return Task(pending) if reported and (pending := due(work, across)) else None


def due(work: SharedWork, stages: list[Stage]) -> list[Stage]:
    """The stages whose result is not stored, or is not the one that Dagster last materialized."""
    entries = {stage: work.entry(stage) for stage in stages}
    return [
        s
        for s, entry in entries.items()
        if not entry.whole or _materialized_key(work, s) != entry.key
    ]


def mark_materialized(work: SharedWork, stage: Stage, key: str) -> None:
    """Record the key of the stage's latest materialization. An empty key makes the stage due."""
    if (mark := _mark_file(work, stage)) and _materialized_key(work, stage) != key:
        write_atomically(mark, key)


def mark_period_unmaterialized(work: Work) -> None:
    """Make the period's stages due, so that a run materializes them again from the store."""
    for stage in stages_of(work.spec):
        if stage.scope == "period":
            mark_materialized(work, stage, "")


def clear_materialized_marks(work: Work) -> None:
    """Make all of the audit's stages due, and the shared ones, for a new Dagster instance."""
    if marks := _marks_folder(work.home):
        for folder in (work.audit.store, work.audit.reports, work.home.shared):
            shutil.rmtree(marks / folder.relative_to(work.home.root), ignore_errors=True)


def _materialized_key(work: SharedWork, stage: Stage) -> str:
    mark = _mark_file(work, stage)
    return mark.read_text() if mark and mark.exists() else ""


def _mark_file(work: SharedWork, stage: Stage) -> Path | None:
    marks = _marks_folder(work.home)
    return marks and marks / work.folder(stage).relative_to(work.home.root) / "key"


def _marks_folder(home: Home) -> Path | None:
    """Where the marks are kept. Each of Dagster's event logs has its own folder."""
    if home.embedded:
        return home.store / "recorded" / digest(home.key_prefix)[:12]
    settings = home.dagster / "dagster.yaml"
    if not settings.exists():
        return None
    return home.dagster / "recorded" / _storage_digest(settings.read_bytes())


@lru_cache(maxsize=1)
def _storage_digest(settings: bytes) -> str:
    try:
        sections = dict(yaml.safe_load(settings) or {})
    except (yaml.YAMLError, TypeError, ValueError):
        return "unknown"  # Dagster will say what is wrong
    return digest({key: value for key, value in sections.items() if "storage" in key})[:12]
