"""What is left to do in an audit, found without starting Dagster."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import yaml

from pipelines.stages import stages_of
from pipelines.stages.people import records
from pipelines.stages.reports import report
from pipelines.store.entries import digest, write_atomically
from pipelines.store.intake import intake
from pipelines.store.stage import Stage
from pipelines.store.work import SharedWork, Work

WITHDRAWS_TAG = "withdraws_report"


@dataclass(frozen=True)
class Task:
    """One Dagster run."""

    stages: list[Stage]
    period: str = ""
    on_demand: bool = False
    withdraws: bool = False
    """It only fails the reports of a blocked period in the UI, which is no news to a webhook."""

    @property
    def tags(self) -> dict[str, str]:
        return {WITHDRAWS_TAG: "true"} if self.withdraws else {}

    @property
    def partition(self) -> str | None:
        return self.period if any(stage.scope == "period" for stage in self.stages) else None


def intake_task(work: Work, *, fetch: bool = False) -> Task | None:
    """It comes before any other, since the periods are not known until the files are read.

    Only running a query shows whether its rows have changed. With `fetch`, that is always due.
    """
    return Task([intake]) if (fetch and work.spec.source) or due(work, [intake]) else None


def period_task(work: Work) -> Task | None:
    """The run that brings one period up to date.

    A known block is not tried again, except once by a report that Dagster still shows as made.
    """
    stages = [stage for stage in stages_of(work.spec) if stage.scope != "audit"]
    if awaits_records(work):
        return Task([records], work.period)
    pending = due(work, stages)
    blocks = {work.folder(s) for s in stages if s not in pending and work.blockage(s)}
    blocked = [s for s in pending if blocks & set(map(work.about(s).folder, work.lineage(s)))]
    withdrawn = [stage for stage in blocked if stage.published and _recorded(work, stage)]
    pending = [stage for stage in pending if stage in withdrawn or stage not in blocked]
    for stage in pending:
        # If the run fails, Dagster shows these as failed even when the old inputs come back.
        record(work, stage, "")
    return Task(pending, work.period, withdraws=pending == withdrawn) if pending else None


def awaits_records(work: Work) -> bool:
    """Whether an audited period's files have changed. Their content will say what is stale."""
    return not work.entry(records).whole and any(_recorded(q, report) for q in work.questions())


def trend_task(work: Work) -> Task | None:
    """The run that draws together the reports: each question's trend, and the review."""
    reported = any(q.entry(report).whole for each in work.periods() for q in each.questions())
    across = [stage for stage in stages_of(work.spec) if stage.scope == "audit" and stage.published]
    return Task(pending) if reported and (pending := due(work, across)) else None


def due(work: SharedWork, stages: list[Stage]) -> list[Stage]:
    """Those that are missing, or are not what Dagster's history has as their latest."""
    entries = {stage: work.entry(stage) for stage in stages}
    return [s for s, entry in entries.items() if not entry.whole or _recorded(work, s) != entry.key]


def record(work: SharedWork, stage: Stage, key: str) -> None:
    """Note which of the stage's entries Dagster's history has as its latest."""
    if (note := _note(work, stage)) and _recorded(work, stage) != key:
        write_atomically(note, key)


def _recorded(work: SharedWork, stage: Stage) -> str:
    note = _note(work, stage)
    return note.read_text() if note and note.exists() else ""


def _note(work: SharedWork, stage: Stage) -> Path | None:
    """In the instance's folder and under its database, since another's history would be bare."""
    settings = work.home.dagster / "dagster.yaml"
    if not settings.exists():
        return None
    asset = work.folder(stage).relative_to(work.home.root)
    return settings.parent / "recorded" / _database(settings.read_bytes()) / asset / "key"


@lru_cache(maxsize=1)
def _database(settings: bytes) -> str:
    try:
        sections = dict(yaml.safe_load(settings) or {})
    except (yaml.YAMLError, TypeError, ValueError):
        return "unknown"  # Dagster will say what is wrong
    return digest({key: value for key, value in sections.items() if "storage" in key})[:12]
