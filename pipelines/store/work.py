"""Stages, and the work of making each one once for each distinct set of inputs."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from fairness_core.progress import Progress, silent
from fairness_core.results import Check
from fairness_core.spec import AuditSpec
from pipelines.failures import BlockedError
from pipelines.store.audit import Audit, release
from pipelines.store.entries import Entry, Made
from pipelines.store.home import Home

if TYPE_CHECKING:
    from fairness_core.data.table import Runner

Build = Callable[[Any, Path], Made]


@dataclass(frozen=True, eq=False)
class Stage:
    """One asset. Its name and description are those of the function that builds it."""

    build: Build
    inputs: Callable[[Any], Mapping[str, Any]]
    """Everything that the result depends on. With the version, it makes the key."""
    version: str
    scope: Literal["shared", "period", "audit"] = "period"
    needs: tuple["Stage", ...] = ()
    """Upstream stages. They must exist and must have passed their blocking checks."""
    applies: Callable[[AuditSpec], bool] = lambda spec: True
    checks: Mapping[str, str] = field(default_factory=dict)
    """The names of the checks that it may make, each with what it asserts."""
    blocking: bool = False
    """Whether those can stop the audit."""
    warnings: Collection[str] = ()
    """The ones that never do, even so."""
    preview: Callable[[Path], Mapping[str, str]] = lambda folder: {}
    """Markdown for the Dagster UI, from the stored folder."""
    published: bool = False
    """Kept for good under reports/, and not in the store."""

    @property
    def name(self) -> str:
        return self.build.__name__

    @property
    def description(self) -> str:
        return inspect.cleandoc(self.build.__doc__ or "")

    @property
    def code_version(self) -> str:
        """An upgrade redoes every audit, but trains the proxy again only if `version` says so."""
        return self.version if self.scope == "shared" else f"{self.version}+{release()[:8]}"


def stage(**fields: Any) -> Callable[[Build], Stage]:
    return lambda build: Stage(build, **fields)


@dataclass(frozen=True, eq=False)
class SharedWork:
    """Making the stages that belong to no audit."""

    home: Home
    progress: Progress = silent
    _entries: dict[Path, Entry] = field(default_factory=dict)

    def folder(self, stage: Stage) -> Path:
        """Where the stage's entries are, current or not."""
        return self.home.store / "shared" / stage.name

    def needs(self, stage: Stage) -> list[Stage]:
        return list(stage.needs)

    def entry(self, stage: Stage) -> Entry:
        """The entry for the present inputs. No other can be reached, so nothing stale is read."""
        folder = self.folder(stage)
        # A stage over all periods depends on which are ready, and that changes during a run.
        if stage.scope == "audit" or folder not in self._entries:
            inputs = {"code": stage.code_version, **stage.inputs(self)}
            self._entries[folder] = Entry.keyed(folder, inputs)
        return self._entries[folder]

    def keys(self, *stages: Stage) -> dict[str, str]:
        return {stage.name: self.entry(stage).key for stage in stages}

    def make(self, stage: Stage) -> tuple[Entry, bool]:
        """The entry, and whether it had to be built. Whatever it needs is made first."""
        for need in self.lineage(stage):
            self._pass(need, self._build(need)[0])
        return self._build(stage)

    def get(self, stage: Stage) -> Entry:
        """The entry, unless it or anything upstream failed a blocking check, in any run."""
        entry, _ = self.make(stage)
        self._pass(stage, entry)
        return entry

    def lineage(self, stage: Stage) -> list[Stage]:
        """Everything upstream, each after what it needs."""
        chains = ([*self.lineage(need), need] for need in self.needs(stage))
        return list(dict.fromkeys(each for chain in chains for each in chain))

    def _build(self, stage: Stage) -> tuple[Entry, bool]:
        entry = self.entry(stage)
        return entry, entry.make(lambda out: stage.build(self, out))

    def _pass(self, stage: Stage, entry: Entry) -> None:
        if blockers := entry.manifest.blockers:
            raise BlockedError(describe(stage, blockers))


@dataclass(frozen=True, eq=False, kw_only=True)
class Work(SharedWork):
    """Making the stages of one audit, at one of its periods."""

    audit: Audit
    period: str = ""
    runner: "Runner" = map

    @classmethod
    def on(cls, audit: Audit, runner: "Runner" = map) -> "Work":
        return cls(audit.home, audit.progress, audit=audit, runner=runner)

    @property
    def spec(self) -> AuditSpec:
        return self.audit.spec

    def at(self, period: str) -> "Work":
        return replace(self, period=period)

    def periods(self) -> list["Work"]:
        return [self.at(period) for period in self.audit.periods]

    def earlier(self) -> list["Work"]:
        return self.periods()[: self.audit.periods.index(self.period)]

    def folder(self, stage: Stage) -> Path:
        if stage.scope == "shared":
            return super().folder(stage)
        if stage.published:
            return self.audit.reports / (self.period if stage.scope == "period" else stage.name)
        return self.audit.store / stage.name / self.period

    def needs(self, stage: Stage) -> list[Stage]:
        # A stage over all periods takes those that are ready, and waits for none.
        needs = () if stage.scope == "audit" else stage.needs
        return [need for need in needs if need.applies(self.spec)]

    def keys(self, *stages: Stage) -> dict[str, str]:
        return super().keys(*(stage for stage in stages if stage.applies(self.spec)))


def describe(stage: Stage, blockers: list[Check]) -> str:
    failures = " ".join(f"{check.name}: {check.message}" for check in blockers)
    return f"Blocked by a failed check on {stage.name}. {failures}"
