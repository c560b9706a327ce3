"""What is left to do in an audit, found without starting Dagster."""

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
    """One Dagster run."""

    stages: list[Stage]
    period: str = ""
    on_demand: bool = False
    quiet: bool = False
    """Its failure would be no news to a webhook: it is a retry, or withdraws a blocked report."""

    @property
    def tags(self) -> dict[str, str]:
        return {QUIET_TAG: "true"} if self.quiet else {}

    @property
    def partition(self) -> str | None:
        return self.period if any(stage.scope == "period" for stage in self.stages) else None


def intake_task(work: Work) -> Task | None:
    """It comes before any other, since the periods are not known until the files are read."""
    return Task([intake]) if due(work, [intake]) else None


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
    return Task(pending, work.period, quiet=pending == withdrawn) if pending else None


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


def record_again(work: Work) -> None:
    """Make the period's stages due, so that a run enters them in Dagster's history once more."""
    for stage in stages_of(work.spec):
        if stage.scope == "period":
            record(work, stage, "")


def forget_history(work: Work) -> None:
    """Note that Dagster's history has nothing of the audit, or of the assets that it shares."""
    if notes := _notes(work.home):
        for folder in (work.audit.store, work.audit.reports, work.home.shared):
            shutil.rmtree(notes / folder.relative_to(work.home.root), ignore_errors=True)


def _recorded(work: SharedWork, stage: Stage) -> str:
    note = _note(work, stage)
    return note.read_text() if note and note.exists() else ""


def _note(work: SharedWork, stage: Stage) -> Path | None:
    notes = _notes(work.home)
    return notes and notes / work.folder(stage).relative_to(work.home.root) / "key"


def _notes(home: Home) -> Path | None:
    """Each history has its own: a component's, and that of each database of the home's Dagster."""
    if home.embedded:
        return home.store / "recorded" / digest(home.key_prefix)[:12]
    settings = home.dagster / "dagster.yaml"
    if not settings.exists():
        return None
    return home.dagster / "recorded" / _database(settings.read_bytes())


@lru_cache(maxsize=1)
def _database(settings: bytes) -> str:
    try:
        sections = dict(yaml.safe_load(settings) or {})
    except (yaml.YAMLError, TypeError, ValueError):
        return "unknown"  # Dagster will say what is wrong
    return digest({key: value for key, value in sections.items() if "storage" in key})[:12]
