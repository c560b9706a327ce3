"""One audit as it stands at one moment: its settings, and its files read once for all periods."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from filelock import ReadWriteLock

import fairness_core
from fairness_core import sources as records
from fairness_core.errors import InputError
from fairness_core.progress import Progress, silent
from fairness_core.sources.summary import RecordsSummary
from fairness_core.spec import AuditSpec, load_spec
from pipelines.failures import StepError
from pipelines.store.entries import Entry, Made, digest, file_digest
from pipelines.store.home import Home, Registration

BRIEF_SECONDS = 2.0
"""How long a command waits on a fresh file that it has not seen change."""
PATIENCE_SECONDS = 600.0

_NOT_FOR_READING = {"name", "seed", "policy", "proxy", "model", "shift", "schedule", "notify"}

Stamps = dict[str, tuple[int, int, int]]
"""Size, modification time and status-change time, by file."""


@cache
def release() -> str:
    """A digest of the science, so that no figure outlives the code that made it."""
    root = Path(fairness_core.__file__).parent
    files = (path for path in root.rglob("*.*") if "__pycache__" not in path.parts)
    return digest([file_digest(path) for path in sorted(files)])


@dataclass(frozen=True, eq=False)
class Audit:
    """The files are read on first use and not again, so that one run sees one set of records."""

    home: Home
    registration: Registration
    spec: AuditSpec
    progress: Progress = silent
    attended: bool = False
    """Whether someone has just asked for it, and so vouches that the files are complete."""

    @classmethod
    def load(
        cls, home: Home, path: Path, progress: Progress = silent, *, attended: bool = False
    ) -> "Audit":
        spec = load_spec(path)
        settings = path.parent.resolve() / path.name
        registration = Registration(name=spec.name, settings=settings, cron=spec.schedule.cron)
        return cls(home, registration, spec, progress, attended)

    @classmethod
    def registered(cls, home: Home, registration: Registration) -> "Audit":
        audit = cls.load(home, registration.settings)
        if audit.spec.name != registration.name:
            raise InputError(
                f'{registration.settings} no longer names the audit "{registration.name}". '
                "Run `disparity run` on it to register it under its new name."
            )
        return audit

    @property
    def store(self) -> Path:
        return self.home.store / "audits" / self.registration.slug

    @property
    def reports(self) -> Path:
        return self.home.reports / self.registration.slug

    @cached_property
    def summary(self) -> RecordsSummary:
        return self.intake.result(RecordsSummary)

    @property
    def periods(self) -> list[str]:
        return list(self.summary.periods)

    @cached_property
    def intake(self) -> Entry:
        """The records of all periods.

        Stamps decide only when to read again. What is redone afterwards is decided by content.
        """
        deadline = time.monotonic() + PATIENCE_SECONDS + self.spec.schedule.settle_seconds
        brief = self.attended and "settle_seconds" not in self.spec.schedule.model_fields_set
        while time.monotonic() < deadline:
            stamps = self.stamps()
            entry = self.intake_of(stamps)
            quiet = BRIEF_SECONDS if brief else self.spec.schedule.settle_seconds
            if entry.whole or (self._settles(stamps, quiet) and self._read(stamps, entry)):
                return entry
            brief = False
        raise InputError(
            f'The files of "{self.spec.records}" are still being written after '
            f"{PATIENCE_SECONDS / 60:.0f} minutes. Run again when they are complete."
        )

    def stamps(self) -> Stamps:
        files = records.find_files(self.spec, self.registration.settings.parent)
        stats = {str(path): path.stat() for path in files}
        return {path: (s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in stats.items()}

    def intake_of(self, stamps: Stamps) -> Entry:
        settings = self.spec.model_dump(exclude=_NOT_FOR_READING)
        inputs = {"code": release(), "settings": settings, "files": stamps}
        return Entry.keyed(self.store / "intake", inputs)

    @cached_property
    def lock(self) -> ReadWriteLock:
        """Shared by the runs that use this audit's store, and held alone to clean it."""
        return ReadWriteLock(self.home.locks / f"{self.registration.slug}.db", is_singleton=False)

    @contextmanager
    def in_use(self) -> Iterator["Audit"]:
        with self.lock.read_lock():
            yield self

    def _settles(self, stamps: Stamps, quiet: float) -> bool:
        """Wait until the files have been left alone for `quiet` seconds. False if they change."""
        ticks = round(10 * max(quiet - age(stamps), 0))
        for tick in range(ticks):
            self.progress("Waiting for the files to settle", tick, ticks)
            time.sleep(0.1)
        return self.stamps() == stamps

    def _read(self, stamps: Stamps, entry: Entry) -> bool:
        """False if the files changed meanwhile, which voids the result and any complaint."""

        def read(out: Path) -> Made:
            base = self.registration.settings.parent
            summary = records.read_records(self.spec, base, out, self.progress)
            if self.stamps() != stamps:
                raise StepError("The files changed while they were being read.")
            return Made(summary)

        try:
            entry.make(read)
        except (InputError, StepError):
            if self.stamps() == stamps:
                raise
        return entry.whole


def age(stamps: Stamps) -> float:
    """Seconds since any of the files changed. A copy can backdate every time but this one."""
    return abs(time.time() - max(changed for _, _, changed in stamps.values()) / 1e9)
