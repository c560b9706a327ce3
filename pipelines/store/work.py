"""Building each stage once per set of inputs, enforcing its blocking checks, and pruning."""

import shutil
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Self

from filelock import Timeout

from fairness_core.errors import InputError
from fairness_core.progress import Progress, silent
from fairness_core.results import Check
from fairness_core.sources import Conventions
from fairness_core.spec import AuditSpec, Question
from pipelines.failures import BlockedError, UnsettledError
from pipelines.store.audit import Audit
from pipelines.store.entries import Entry, digest
from pipelines.store.home import Home, question_slug
from pipelines.store.intake import Intake, file_entry, intake
from pipelines.store.stage import Stage

if TYPE_CHECKING:
    from fairness_core.data.table import Runner
    from fairness_core.expectations import Validator

REREADS = 3
"""How often files that change while they are read are read again. A judgement."""


@dataclass(frozen=True, eq=False)
class SharedWork:
    """Finds and builds the store's entries for the stages that all audits share."""

    home: Home
    progress: Progress = silent
    _entries: dict[Path, Entry] = field(default_factory=dict)
    _awaited: dict[Path, Entry] = field(default_factory=dict)
    """Entries that were missing when a key needed their content. Such keys are provisional."""

    def folder(self, stage: Stage) -> Path:
        """Where the stage's entries are, current or not."""
        return self.home.shared / stage.name

    def for_stage(self, stage: Stage) -> Self:
        """This work, with the question that the stage is about, or with none if it is about all."""
        return self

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
            work = self.for_stage(stage)
            inputs = {"code": stage.code_version, **stage.inputs(work)}
            entry = Entry.keyed(folder, inputs)
            if (caveat := stage.caveat(work)) and not entry.whole:
                entry = Entry.keyed(folder, inputs | {"caveat": caveat})
            self._entries[folder] = entry
        return self._entries[folder]

    def made(self, stage: Stage) -> Entry | None:
        """The entry if it is built. If not, keys that depend on its content are provisional."""
        entry = self.entry(stage)
        if entry.whole:
            return entry
        self._awaited[entry.folder] = entry
        return None

    def keys(self, *stages: Stage) -> dict[str, str]:
        """The stages' data versions, to list among the inputs of a stage that depends on them."""
        return {stage.name: self._version(stage) for stage in stages}

    def make(self, stage: Stage) -> tuple[Entry, bool]:
        """The entry, and whether it had to be built. Whatever it needs is made first."""
        work = self.for_stage(stage)
        for need in work.lineage(stage):
            work._require_passed(need, work._build(need)[0])
        return work._build(stage)

    def get(self, stage: Stage) -> Entry:
        """The entry, unless it or anything upstream failed a blocking check, in any run."""
        entry, _ = self.make(stage)
        self._require_passed(stage, entry)
        return entry

    def lineage(self, stage: Stage) -> list[Stage]:
        """Every upstream stage, in topological order."""
        work = self.for_stage(stage)
        chains = ([*work.lineage(need), need] for need in work.needs(stage))
        return list(dict.fromkeys(each for chain in chains for each in chain))

    def block_reason(self, *stages: Stage) -> str | None:
        """The message of the first of these stages that has failed a blocking check, if any."""
        for stage in stages:
            entry = self.entry(stage)
            if entry.whole and (blockers := entry.manifest.blockers):
                return describe(stage, blockers)
        return None

    def _version(self, stage: Stage) -> str:
        if stage.content and (entry := self.made(stage)):
            return digest(stage.content(entry))
        return self.entry(stage).key

    def _build(self, stage: Stage) -> tuple[Entry, bool]:
        entry = self.entry(stage)
        return entry, entry.make(lambda out: stage.build(self.for_stage(stage), out))

    def _require_passed(self, stage: Stage, entry: Entry) -> None:
        if blockers := entry.manifest.blockers:
            raise BlockedError(describe(stage, blockers))


@dataclass(frozen=True, eq=False, kw_only=True)
class Work(SharedWork):
    """Finds and builds the store's entries for one audit, at one period and for one question."""

    audit: Audit
    period: str = ""
    question: Question | None = None
    runner: "Runner" = map
    validator: "Validator | None" = None
    """In place of Great Expectations in this process."""

    @classmethod
    def on(cls, audit: Audit, runner: "Runner" = map) -> "Work":
        return cls(audit.home, audit.progress, audit=audit, runner=runner)

    @property
    def spec(self) -> AuditSpec:
        """The settings of the question, or else those of the whole audit."""
        return self.audit.asked[self.question] if self.question else self.audit.spec

    @property
    def slug(self) -> str:
        """The question's folder. An audit's only question has none."""
        several = self.question and len(self.audit.asked) > 1
        return question_slug(self.question) if self.question and several else ""

    @property
    def intake(self) -> Intake:
        """The summary of the files, which are read if need be. Raises if none is usable."""
        found = _load_intake(self.make(intake)[0].folder)
        if found.refusal:
            raise InputError(found.refusal)
        return found

    def fetch(self) -> None:
        """Ask the audit's database for its rows as they are now."""
        self.audit.fetch()
        self._look_again()

    def at(self, period: str) -> "Work":
        return replace(self, period=period)

    def questions(self) -> list["Work"]:
        return [replace(self, question=question) for question in self.audit.asked]

    def for_stage(self, stage: Stage) -> Self:
        question = stage.question or self.question or next(iter(self.audit.asked))
        wanted = question if stage.per_question else None
        return self if wanted == self.question else replace(self, question=wanted)

    def periods(self) -> list["Work"]:
        return [self.at(period) for period in self.intake.periods]

    def earlier(self) -> list["Work"]:
        return [each for each in self.periods() if each.period < self.period]

    def folder(self, stage: Stage) -> Path:
        if stage.scope == "shared":
            return super().folder(stage)
        slug, period = self.for_stage(stage).slug, self.period if stage.scope == "period" else ""
        if stage.published:
            return self.audit.reports.joinpath(slug, period or stage.name)
        return self.audit.store.joinpath(slug, stage.name, period)

    def needs(self, stage: Stage) -> list[Stage]:
        # A stage over all periods takes those that are ready, and waits for none.
        needs = () if stage.scope == "audit" else stage.needs
        spec = self.for_stage(stage).spec
        return [need for need in needs if need.applies(spec) and need is not intake]

    def keys(self, *stages: Stage) -> dict[str, str]:
        return super().keys(*(stage for stage in stages if stage.applies(self.spec)))

    def _build(self, stage: Stage) -> tuple[Entry, bool]:
        for need in stage.earlier:
            for past in self.earlier():
                past._build(need)  # until then, this stage's key is provisional
        if stage is intake and not self.audit.stamps:
            self.fetch()
        for _ in range(REREADS if stage is intake else 0):
            with suppress(UnsettledError):
                return super()._build(stage)
            self._look_again()
        return super()._build(stage)

    def forget_keys(self) -> None:
        """Drop the cached keys, after an input has changed."""
        self._entries.clear()

    def _look_again(self) -> None:
        self.audit.list_again()
        self.forget_keys()


def describe(stage: Stage, blockers: list[Check]) -> str:
    messages, names = " ".join(c.message for c in blockers), ", ".join(c.name for c in blockers)
    return f"Blocked. {messages} The asset {stage.name} failed the check {names}."


@lru_cache(maxsize=8)
def _load_intake(folder: Path) -> Intake:
    return Entry(folder).result(Intake)


def prune_store(work: Work, stages: list[Stage]) -> None:
    """Delete the stored entries that the audit's present inputs no longer lead to.

    Nothing is deleted while a run uses the store, or while a key is provisional. Reports are never
    deleted.
    """
    audit = work.audit
    with suppress(Timeout), audit.lock.write_lock(blocking=False):
        periods = work.periods()
        if not all(each.made(stage) for each in periods for stage in stages if stage.content):
            return
        live = {each.entry(stage).folder for each in periods for stage in stages}
        live |= {file_entry(work, name, Conventions()).folder for name in audit.stamps}
        live |= {file_entry(work, n, f.conventions).folder for n, f in work.intake.read.items()}
        live.add(audit.base)
        parents = [audit.store / levels for levels in ("*", "*/*", "*/*/*")]
        parents += [work.folder(stage) for stage in stages if stage.scope == "audit"]
        for parent in parents:
            pattern = parent.relative_to(audit.home.root) / ("[0-9a-f]" * 20)
            for folder in set(audit.home.root.glob(str(pattern))) - live:
                shutil.rmtree(folder, ignore_errors=True)
