"""Making each stage once for each distinct set of inputs, and enforcing its failed checks."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from fairness_core.errors import InputError
from fairness_core.progress import Progress, silent
from fairness_core.results import Check
from fairness_core.spec import AuditSpec
from pipelines.failures import BlockedError, UnsettledError
from pipelines.store.audit import Audit
from pipelines.store.entries import Entry, digest
from pipelines.store.home import Home
from pipelines.store.intake import Intake, intake
from pipelines.store.stage import Stage

if TYPE_CHECKING:
    from fairness_core.data.table import Runner

REREADS = 3
"""How often files that change while they are read are read again. A judgement."""


@dataclass(frozen=True, eq=False)
class SharedWork:
    """Making the stages that belong to no audit."""

    home: Home
    progress: Progress = silent
    _entries: dict[Path, Entry] = field(default_factory=dict)
    _awaited: dict[Path, Entry] = field(default_factory=dict)
    """Entries that were missing when a key needed their content. Such keys are provisional."""

    def folder(self, stage: Stage) -> Path:
        """Where the stage's entries are, current or not."""
        return self.home.store / "shared" / stage.name

    def needs(self, stage: Stage) -> list[Stage]:
        return list(stage.needs)

    def entry(self, stage: Stage) -> Entry:
        """The entry for the present inputs. No other can be reached, so nothing stale is read."""
        if any(entry.whole for entry in self._awaited.values()):
            self._awaited.clear()
            self._entries.clear()
        folder = self.folder(stage)
        # The trend depends on which reports are ready, and that changes during a run.
        if (stage.scope == "audit" and stage.published) or folder not in self._entries:
            inputs = {"code": stage.code_version(self.home), **stage.inputs(self)}
            entry = Entry.keyed(folder, inputs)
            if (caveat := stage.caveat(self)) and not entry.whole:
                entry = Entry.keyed(folder, inputs | {"caveat": caveat})
            self._entries[folder] = entry
        return self._entries[folder]

    def made(self, stage: Stage) -> Entry | None:
        """The entry if it exists, for keys that depend on what is in it."""
        entry = self.entry(stage)
        if entry.whole:
            return entry
        self._awaited[entry.folder] = entry
        return None

    def keys(self, *stages: Stage) -> dict[str, str]:
        """What to list among a stage's inputs, for it to be remade whenever these change."""
        return {stage.name: self._version(stage) for stage in stages}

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

    def _version(self, stage: Stage) -> str:
        if stage.content and (entry := self.made(stage)):
            return digest(stage.content(entry))
        return self.entry(stage).key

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

    @property
    def intake(self) -> Intake:
        """What the files hold, for which they are read if need be. Raises if nothing is usable."""
        found = _load_intake(self.make(intake)[0].folder)
        if found.refusal:
            raise InputError(found.refusal)
        return found

    def at(self, period: str) -> "Work":
        return replace(self, period=period)

    def periods(self) -> list["Work"]:
        return [self.at(period) for period in self.intake.periods]

    def earlier(self) -> list["Work"]:
        return [each for each in self.periods() if each.period < self.period]

    def folder(self, stage: Stage) -> Path:
        if stage.scope == "shared":
            return super().folder(stage)
        if stage.published:
            return self.audit.reports / (self.period if stage.scope == "period" else stage.name)
        return self.audit.store / stage.name / (self.period if stage.scope == "period" else "")

    def needs(self, stage: Stage) -> list[Stage]:
        # A stage over all periods takes those that are ready, and waits for none.
        needs = () if stage.scope == "audit" else stage.needs
        return [need for need in needs if need.applies(self.spec) and need is not intake]

    def keys(self, *stages: Stage) -> dict[str, str]:
        return super().keys(*(stage for stage in stages if stage.applies(self.spec)))

    def _build(self, stage: Stage) -> tuple[Entry, bool]:
        for need in stage.earlier:
            for past in self.earlier():
                past._build(need)  # until then, this stage's key is provisional
        for _ in range(REREADS if stage is intake else 0):
            with suppress(UnsettledError):
                return super()._build(stage)
            self.audit.list_again()
            self._entries.clear()
        return super()._build(stage)


def describe(stage: Stage, blockers: list[Check]) -> str:
    failures = " ".join(f"{check.name}: {check.message}" for check in blockers)
    return f"Blocked by a failed check on {stage.name}. {failures}"


@lru_cache(maxsize=8)
def _load_intake(folder: Path) -> Intake:
    return Entry(folder).result(Intake)
