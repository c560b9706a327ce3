"""Deleting what a home keeps of one audit, and nothing of any other."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from fairness_core.errors import InputError
from fairness_core.sources import SET_ASIDE_FILE
from pipelines.failures import StepError
from pipelines.publish import archive
from pipelines.publish.index import write_index
from pipelines.publish.status import Status
from pipelines.store.home import Home, Registration

WAIT_SECONDS = 5
"""For the audit's store to fall idle. A judgement: it outlasts a sensor's tick, but not a run."""


@dataclass(frozen=True)
class Erasure:
    """What `disparity forget` deletes of one audit."""

    home: Home
    audit: Registration
    reports: bool

    @classmethod
    def of(cls, home: Home, name: str, *, reports: bool) -> "Erasure":
        """Find the audit by its exact name, whether it is registered or retired."""
        owners = {folder.name: Status.kept_in(folder) for folder in home.reports.iterdir()}
        names = {slug: status.audit for slug, status in owners.items() if status}
        names |= {audit.slug: audit.name for audit in home.audits()}
        # Records that were refused are stored before the audit has a status or a registration.
        stored = {folder.name for folder in home.store.glob("audits/*")}
        # So is the page of `disparity redlining`.
        stored |= {page.parent.name for page in home.reports.glob("*/redlining")}
        audit = Registration(name=name, settings=Path(), cron="")
        if names.get(audit.slug, name if audit.slug in stored else None) != name:
            known = sorted({*names.values(), *(stored - names.keys())})
            listed = ", ".join(f'"{each}"' for each in known) or "none"
            raise InputError(f'{home.root} has no audit named "{name}". It has {listed}.')
        erasure = cls(home, audit, reports)
        for path in erasure.targets:
            if path.is_symlink() and path.is_dir():
                raise InputError(
                    f"{path} is a link to another folder, which may hold more than this audit. "
                    "Delete the link and the audit's files there, and run this again."
                )
        return erasure

    @property
    def targets(self) -> dict[Path, str]:
        """What will be deleted, and what each is."""
        home, slug = self.home, self.audit.slug
        paths = {
            home.registration_file(self.audit): "its registration, so that it is no longer run",
            home.store_of(self.audit): "its records, with their names, and what was made from them",
        }
        if self.reports:
            paths[home.reports / slug] = "every version of its reports"
            paths[home.outbox / slug] = "its webhook messages, sent or not"
        else:
            paths[home.reports / slug / SET_ASIDE_FILE] = "the link to its unusable rows"
        return {path: what for path, what in paths.items() if path.exists() or path.is_symlink()}

    def describe(self) -> list[str]:
        home, name = self.home, self.audit.name
        listed = [f"  {path} ({_size(path)}): {what}" for path, what in self.targets.items()]
        lines = [f'This deletes, of the audit "{name}":', *listed]
        lines = lines if listed else [f'The home has no personal data of the audit "{name}".']
        if not self.reports and (home.reports / self.audit.slug).exists():
            lines.append("Its reports stay, and name nobody. --reports deletes them too.")
        lines.append("Your own files, and Dagster's history of runs and findings, are not touched.")
        if name in {a.name for a in home.audits()} - {a.name for a in home.registrations()}:
            lines.append("Remove its component first, or Dagster will read the records again.")
        return lines

    def carry_out(self) -> None:
        home = self.home
        try:
            with home.lock_of(self.audit).write_lock(timeout=WAIT_SECONDS):
                # First, so that if this is cut short, no report is left looking looked after.
                archive.retire(home, self.audit)
                with FileLock(home.locks / "reports.lock"):
                    for path in self.targets:
                        shutil.rmtree(path) if path.is_dir() else path.unlink()
                    write_index(home, {})
        except Timeout:
            raise StepError(
                f'The audit "{self.audit.name}" is being run, so nothing was deleted. Try again '
                "when the run has ended."
            ) from None


def _size(path: Path) -> str:
    files = [each for each in path.rglob("*") if not each.is_dir()] if path.is_dir() else [path]
    megabytes = sum(each.lstat().st_size for each in files) / 1e6
    return f"{len(files):,} file{'s' * (len(files) != 1)}, {megabytes:,.1f} MB"
