"""What is left to do in an audit, found without starting Dagster."""

from dataclasses import dataclass

from pipelines.stages import stages_of
from pipelines.stages.reports import report, trend
from pipelines.store.entries import Entry, write_atomically
from pipelines.store.home import Home
from pipelines.store.work import SharedWork, Stage, Work, describe

_RECORDED = ".recorded"


@dataclass(frozen=True)
class Task:
    """One Dagster run."""

    stages: list[Stage]
    period: str = ""

    @property
    def partition(self) -> str | None:
        return self.period if any(stage.scope == "period" for stage in self.stages) else None


def mark_recorded(home: Home, entry: Entry) -> None:
    """Note that Dagster's history has the entry and its checks."""
    if not _recorded(home, entry):
        write_atomically(entry.folder / _RECORDED, _history(home))


def due(work: SharedWork, stages: list[Stage]) -> list[Stage]:
    """Those that are missing, or that a killed run or another step made without a record."""
    entries = {stage: work.entry(stage) for stage in stages}
    return [s for s, entry in entries.items() if not (entry.whole and _recorded(work.home, entry))]


def period_task(work: Work) -> Task | None:
    """The run that brings one period up to date. A known block is not tried again."""
    stages = [stage for stage in stages_of(work.spec) if stage is not trend]
    pending = due(work, stages)
    if not pending or blockage(work, [stage for stage in stages if stage not in pending]):
        return None
    return Task(pending, work.period)


def trend_task(work: Work) -> Task | None:
    reported = any(each.entry(report).whole for each in work.periods())
    return Task([trend]) if reported and due(work, [trend]) else None


def blockage(work: SharedWork, stages: list[Stage] | None = None) -> str | None:
    """Why the period can have no report, if a stored verdict says so."""
    for stage in work.lineage(report) if stages is None else stages:
        entry = work.entry(stage)
        if entry.whole and (blockers := entry.manifest.blockers):
            return describe(stage, blockers)
    return None


def _recorded(home: Home, entry: Entry) -> bool:
    mark = entry.folder / _RECORDED
    return mark.exists() and mark.read_text() == _history(home)


def _history(home: Home) -> str:
    """Changes when the instance is deleted or moved to another database, whose history is bare."""
    settings = home.dagster / "dagster.yaml"
    return str(settings.stat().st_mtime_ns) if settings.exists() else "none"
