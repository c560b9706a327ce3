"""One audit as it stands at one moment: its settings, and the listing of its files."""

import filecmp
import os
import time
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, ReadWriteLock, Timeout

from fairness_core import sources
from fairness_core.errors import InputError
from fairness_core.progress import Progress, silent
from fairness_core.spec import AuditSpec, Notify, Question, load_spec
from pipelines.failures import RetiredError, UnsettledError
from pipelines.store.entries import digest
from pipelines.store.home import Home, Registration

BRIEF_SECONDS = 2.0
"""A command's wait on a fresh file. A judgement: a copy under way shows itself in this time."""
PATIENCE_SECONDS = 600.0
"""The wait for files that keep changing. A judgement: it covers a copy of several gigabytes."""

Stamp = tuple[int, int, int]
"""A file's size, modification time and status-change time."""
Wait = Literal["full", "brief", "never"]


@dataclass(frozen=True, eq=False)
class Audit:
    """The files are listed on first use and not again, so that one run sees one set of records."""

    home: Home
    registration: Registration
    spec: AuditSpec
    progress: Progress = silent
    wait: Wait = "full"
    """How long to wait on fresh files: "brief" for a command, and "never" in a tick."""

    @classmethod
    def load(
        cls, home: Home, path: Path, progress: Progress = silent, wait: Wait = "full"
    ) -> "Audit":
        spec = load_spec(path)
        settings = path.parent.resolve() / path.name
        registration = Registration(name=spec.name, settings=settings, cron=spec.schedule.cron)
        return cls(home, registration, spec, progress, wait)

    @classmethod
    def registered(cls, home: Home, registration: Registration, wait: Wait = "full") -> "Audit":
        audit = cls.load(home, registration.settings, wait=wait)
        if audit.spec.name != registration.name:
            raise InputError(
                f'{registration.settings} no longer names the audit "{registration.name}". '
                "Run `disparity run` on it to register it under its new name."
            )
        return audit

    @classmethod
    def webhook_only(cls, home: Home, registration: Registration) -> "Audit | None":
        """An audit with only its name and `[notify]`, for when its other settings are broken."""
        with suppress(OSError, ValueError):
            section = tomllib.loads(registration.settings.read_text("utf-8-sig")).get("notify", {})
            if (notify := Notify.model_validate(section)).webhook:
                known: dict[str, Any] = {"name": registration.name, "notify": notify}
                return cls(home, registration, AuditSpec.model_construct(**known))
        return None

    def require_registered(self) -> None:
        """Stop a daemon that has not reloaded from reading a forgotten audit's records again."""
        if not self.home.is_registered(self.registration):
            raise RetiredError("The audit is no longer registered with this settings file.")

    def require_unique_name(self, among: list[Registration]) -> None:
        """Refuse a name that another settings file has, unless that file has gone or is renamed."""
        mine = self.registration
        for other in among:
            if other.name == mine.name and other.settings != mine.settings and _still_named(other):
                raise InputError(
                    f'{mine.settings}: this home already has an audit named "{mine.name}", from '
                    f"{other.settings}. Change `name`, or put this file in its place with "
                    "`disparity run --replace`."
                )

    def claim_name(self) -> None:
        """Check that the audit may store results, and list a component's audit in the home."""
        self.require_registered()
        if self.home.embedded:
            # Not against components: each deployment may have the file at another path.
            self.require_unique_name(self.home.registrations())
            self.home.register(self.registration)

    @cached_property
    def asked(self) -> dict[Question, AuditSpec]:
        """The settings of each question."""
        return {question: self.spec.asking(question) for question in self.spec.questions}

    @property
    def base(self) -> Path:
        """The folder that the names of the files start from. A query's result is one file."""
        if self.spec.source:
            asked_for = [self.spec.source, sources.reading_settings(self.spec)]
            return self.store / "source" / digest(asked_for)[:20]
        return self.registration.settings.parent

    @property
    def store(self) -> Path:
        return self.home.store_of(self.registration)

    @property
    def reports(self) -> Path:
        return self.home.reports / self.registration.slug

    @cached_property
    def lock(self) -> ReadWriteLock:
        return self.home.lock_of(self.registration)

    @contextmanager
    def in_use(self) -> Iterator["Audit"]:
        with self.lock.read_lock():
            yield self

    def idle(self) -> bool:
        """Whether no process is using the audit's store."""
        with suppress(Timeout), self.lock.write_lock(blocking=False):
            return True
        return False

    @cached_property
    def stamps(self) -> dict[str, Stamp]:
        """Each file's stamp, once none of them has changed for `schedule.settle_seconds`."""
        if self.spec.source:
            return self.listing()
        schedule = self.spec.schedule
        deadline = time.monotonic() + PATIENCE_SECONDS + schedule.settle_seconds
        brief = self.wait == "brief" and "settle_seconds" not in schedule.model_fields_set
        while time.monotonic() < deadline:
            stamps = self.listing()
            # A copy can backdate every time of a file but that of its last change of status.
            age = abs(time.time() - max(changed for _, _, changed in stamps.values()) / 1e9)
            tenths = round(10 * ((BRIEF_SECONDS if brief else schedule.settle_seconds) - age))
            if tenths > 0 and self.wait == "never":
                raise UnsettledError("A file may still be being written.")
            for tenth in range(tenths):
                self.progress("Waiting for the files to settle", tenth, tenths)
                time.sleep(0.1)
            if tenths <= 0 or self.listing() == stamps:
                return stamps
            brief = False
        raise InputError(
            f'The files of "{self.spec.records}" are still being written after '
            f"{PATIENCE_SECONDS / 60:.0f} minutes. Run again when they are complete."
        )

    def listing(self) -> dict[str, Stamp]:
        """Each file's stamp at this moment, by its path from the settings file."""
        fetched = self.base.glob(sources.QUERY)
        files = fetched if self.spec.source else sources.find_files(self.spec, self.base)
        stats = {path: path.stat() for path in files}
        return {
            Path(os.path.relpath(path, self.base)).as_posix(): (
                stat.st_size,
                stat.st_mtime_ns,
                stat.st_ctime_ns,
            )
            for path, stat in stats.items()
        }

    def fetch(self) -> None:
        """Run the query. The same rows leave the stored file as it is, so nothing becomes stale."""
        kept, draft = self.base / sources.QUERY, self.base / f"draft-{sources.QUERY}"
        self.base.mkdir(parents=True, exist_ok=True)
        with FileLock(self.base / ".lock"):
            sources.fetch(self.spec, draft, self.progress)
            if kept.exists() and filecmp.cmp(draft, kept, shallow=False):
                draft.unlink()
            else:
                draft.replace(kept)

    def list_again(self) -> None:
        vars(self).pop("stamps", None)


def _still_named(audit: Registration) -> bool:
    """Whether the settings file still has this name. One that cannot be read just now does."""
    try:
        return load_spec(audit.settings).name == audit.name
    except InputError:
        return audit.settings.exists()
