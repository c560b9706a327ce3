"""The stage that takes an audit's files into the store, reading each of them once."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from pydantic import BaseModel

from fairness_core import sources
from fairness_core.checks import checked
from fairness_core.errors import InputError
from fairness_core.sources import Conventions, FileRecords, RecordsSummary
from pipelines.failures import UnsettledError
from pipelines.store.audit import Audit
from pipelines.store.entries import Entry, Output, write_atomically
from pipelines.store.stage import stage


class OnAudit(Protocol):
    """The part of `Work` that this stage needs. Importing `Work` here would be a cycle."""

    @property
    def audit(self) -> Audit: ...


class ReadFile(BaseModel):
    """How one file was read, and what its bytes were."""

    sha256: str
    conventions: Conventions


class UnreadFile(BaseModel):
    """A file that could not be read."""

    problem: str
    periods: list[str]
    """Where it had rows when it was last readable. They get no report until it is mended."""


class Intake(BaseModel):
    """Which files were read, which were not, and their periods. Sensors plan from this alone."""

    summary: RecordsSummary = RecordsSummary(periods={})
    read: dict[str, ReadFile] = {}
    unread: dict[str, UnreadFile] = {}
    refusal: str = ""
    """Why no period at all can be audited."""

    @property
    def periods(self) -> list[str]:
        held = (period for file in self.unread.values() for period in file.periods)
        return sorted({*self.summary.periods, *held})

    @property
    def problem(self) -> str:
        return self.refusal or " ".join(file.problem for file in self.unread.values())


def _inputs(work: OnAudit, stamps: Any) -> dict[str, Any]:
    # The cutoffs change no file's rows, but the summary refuses those outside the score's range.
    cutoffs = [outcome.cutoffs for outcome in work.audit.spec.all_outcomes]
    return {"settings": [sources.reading_settings(work.audit.spec), cutoffs], "files": stamps}


def _passed_over(work: OnAudit) -> list[str]:
    return sources.passed_over(work.audit.spec.records, work.audit.base)


@stage(
    scope="audit",
    by_question=False,
    inputs=lambda work: _inputs(work, work.audit.stamps) | {"passed over": _passed_over(work)},
)
def intake(work: OnAudit, out: Path) -> Output:
    """Each file's rows, typed and by period. Only a file that is new or changed is read."""
    spec, names = work.audit.spec, list(work.audit.stamps)
    conventions: dict[str, Conventions] = {}
    problems: dict[str, str] = {}
    opened = set()

    def read(name: str, agreed: Conventions) -> FileRecords | None:
        conventions[name] = agreed
        if not file_entry(work, name, agreed).whole:
            opened.add(name)
        entry = stored_file(work, name, agreed)
        if blockers := entry.manifest.blockers:
            problems[name] = blockers[0].message
            return None
        problems.pop(name, None)
        return entry.result(FileRecords)

    found = Intake()
    try:
        files = sources.read_together(spec, names, read)
        files = {name: file for name, file in files.items() if name not in problems}
        known = _remember_periods(work, files)
        for name, problem in problems.items():
            periods = known.get(name, []) if spec.columns.date else ["all"]
            found.unread[name] = UnreadFile(problem=problem, periods=periods)
        for name, file in files.items():
            found.read[name] = ReadFile(sha256=file.sha256, conventions=conventions[name])
        found.summary = sources.summarise(spec, list(files.values())) if files else found.summary
        notices = _passed_over(work) + found.summary.notices
        found.summary = found.summary.model_copy(update={"notices": notices})
    except InputError as error:
        found.refusal = str(error)
    if problems and not found.summary.periods:  # the likelier cause of any other complaint
        found.refusal = next(iter(problems.values()))
    check = checked("files_are_readable", not found.problem, message=found.problem)
    facts = {"files": len(names), "files read now": len(opened), "periods": len(found.periods)}
    return Output(found, [check], {**facts})


def file_entry(work: OnAudit, name: str, conventions: Conventions) -> Entry:
    inputs = _inputs(work, {name: work.audit.stamps[name]}) | {"conventions": conventions}
    return Entry.keyed(work.audit.store / "files", {"code": intake.code_version, **inputs})


def stored_file(work: OnAudit, name: str, conventions: Conventions) -> Entry:
    """One file's rows, or the failed check that says why it has none."""
    audit = work.audit

    def read(out: Path) -> Output:
        try:
            path = audit.base / name
            made = Output(
                sources.read_file(audit.spec, path, name, out, conventions, audit.progress)
            )
        except InputError as error:
            problem = str(error) if name in str(error) else f"{name}: {error}"
            made = Output(checks=[checked("records_are_valid", False, message=problem)])
        if audit.listing().get(name) != audit.stamps[name]:
            raise UnsettledError(f"{name} changed while it was being read. Run again.")
        return made

    entry = file_entry(work, name, conventions)
    entry.make(read)
    return entry


def _remember_periods(work: OnAudit, files: dict[str, FileRecords]) -> dict[str, list[str]]:
    """The periods in which each file had rows when it was last readable."""
    path, known = work.audit.store / f"{work.audit.spec.period}s.json", {}
    with suppress(FileNotFoundError, ValueError):
        known = json.loads(path.read_bytes())
    known |= {name: list(file.periods) for name, file in files.items()}
    write_atomically(path, json.dumps(known))
    return known
