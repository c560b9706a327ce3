"""Keeping reports/ true: which version is current, the index page, and clearing old work."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

import fairness_core.report as forms
from fairness_core.report import Report
from fairness_core.sources.summary import SET_ASIDE_FILE
from pipelines.plan import blockage
from pipelines.publish import webhook
from pipelines.stages import stages_of
from pipelines.stages.reports import REPORT_FILE, REPORT_PAGE, TREND_PAGE, report, trend
from pipelines.store.entries import FORMAT, entries, write_atomically
from pipelines.store.home import Home, Registration
from pipelines.store.work import Work

CURRENT = "current"
STATUS_FILE = "status.json"


class PeriodStatus(BaseModel):
    """Which version of a period's report is in force, or why none is."""

    current: str | None = None
    latest: str | None = None
    """The version that was last in force."""
    problem: str = ""


class Status(BaseModel):
    """An audit's line in the index, and what a monitor may read."""

    format: Literal[1] = FORMAT
    audit: str
    periods: dict[str, PeriodStatus] = {}
    trend: str | None = None
    problem: str = ""


def publish(work: Work) -> None:
    """Point each `current` link at the report for the present inputs, or take it away."""
    audit = work.audit
    with FileLock(audit.home.locks / "reports.lock"):
        before = _status(audit.home, audit.registration)
        gone = "The records no longer have this period."
        periods = {
            period: PeriodStatus(latest=old.latest, problem=gone)
            for period, old in before.periods.items()
            if old.latest
        }
        for each in work.periods():
            old = before.periods.get(each.period, PeriodStatus())
            periods[each.period] = _period_status(each, old.latest)
        trend_entry = work.entry(trend)
        status = Status(
            audit=audit.spec.name,
            periods=dict(sorted(periods.items())),
            trend=trend_entry.key if (trend_entry.folder / TREND_PAGE).exists() else None,
        )
        for period in periods | before.periods:
            current = periods.get(period, PeriodStatus()).current
            _link(audit.reports / period / CURRENT, current)
        _link(work.folder(trend) / CURRENT, status.trend)
        intake = Path("../..") / audit.intake.folder.relative_to(audit.home.root)
        _link(audit.reports / SET_ASIDE_FILE, str(intake / SET_ASIDE_FILE))
        _queue_changed_verdicts(work, before, status)
        _save(audit.home, audit.registration, before, status)


def flag(home: Home, registration: Registration, problem: str) -> None:
    """Say on the index page that the audit's settings or files cannot be read."""
    with FileLock(home.locks / "reports.lock"):
        before = _status(home, registration)
        text = f"Its reports may be out of date, because it cannot be run: {problem}"
        _save(home, registration, before, before.model_copy(update={"problem": text}))


def sweep(work: Work) -> None:
    """Delete stored work that the present inputs no longer lead to. Reports are never deleted."""
    audit = work.audit
    with suppress(Timeout), audit.lock.write_lock(blocking=False):
        stages = [stage for stage in stages_of(work.spec) if stage.scope == "period"]
        live = {each.entry(stage).folder for each in work.periods() for stage in stages}
        live |= {audit.intake.folder, work.entry(trend).folder}
        stored = [*audit.store.glob("intake/*"), *work.folder(trend).glob("*")]
        stored += [path for path in audit.store.glob("*/*/*") if path.parts[-3] != "intake"]
        for folder in stored:
            if folder.is_dir() and not folder.is_symlink() and folder not in live:
                shutil.rmtree(folder, ignore_errors=True)


def _period_status(work: Work, latest: str | None) -> PeriodStatus:
    entry = work.entry(report)
    if entry.whole:
        return PeriodStatus(current=entry.key, latest=entry.key)
    waiting = "Out of date: its inputs have changed." if latest else "Not audited yet."
    return PeriodStatus(latest=latest, problem=blockage(work) or waiting)


def _link(link: Path, target: str | None) -> None:
    if target is None:
        link.unlink(missing_ok=True)
    elif not link.is_symlink() or link.readlink() != Path(target):
        link.parent.mkdir(parents=True, exist_ok=True)
        draft = link.with_name(f".{link.name}")
        draft.unlink(missing_ok=True)
        draft.symlink_to(target)
        draft.replace(link)


def _queue_changed_verdicts(work: Work, before: Status, status: Status) -> None:
    """Compare each new report with its last version or, if it is the first, the period before."""
    previous: Path | None = None
    for period, new in status.periods.items():
        if new.current is None:
            continue
        folder = work.audit.reports / period
        old = before.periods.get(period, PeriodStatus()).latest
        if new.current != old:
            baseline = folder / old if old else previous
            webhook.queue_changes(work.audit, _load(baseline), _load(folder / new.current))
        previous = folder / new.current


def _load(folder: Path | None) -> Report | None:
    """None also if the report has been deleted or damaged since."""
    with suppress(FileNotFoundError, ValidationError):
        return Report.load(folder / REPORT_FILE) if folder else None
    return None


def _status(home: Home, registration: Registration) -> Status:
    try:
        text = (home.reports / registration.slug / STATUS_FILE).read_bytes()
        return Status.model_validate_json(text)
    except (FileNotFoundError, ValidationError):
        return Status(audit=registration.name)


def _save(home: Home, registration: Registration, before: Status, status: Status) -> None:
    if status == before and home.index.exists():
        return
    statuses = {other.slug: _status(home, other) for other in home.registrations()}
    statuses[registration.slug] = status
    audits = [_index_entry(home, slug, each) for slug, each in sorted(statuses.items())]
    # The status goes last: if this is killed before then, the next run writes both again.
    write_atomically(home.index, forms.render_index(audits))
    path = home.reports / registration.slug / STATUS_FILE
    write_atomically(path, status.model_dump_json(indent=1))


def _index_entry(home: Home, slug: str, status: Status) -> "forms.AuditEntry":
    periods = []
    for period, state in status.periods.items():
        folder = home.reports / slug / period
        versions = entries(folder)
        pages = {entry.key: f"{slug}/{period}/{entry.key}/{REPORT_PAGE}" for entry in versions}
        earlier = {
            f"{entry.manifest.made_at:%Y-%m-%d %H:%M:%S} UTC": pages[entry.key]
            for entry in versions
            if entry.key != state.current
        }
        periods.append(
            forms.PeriodEntry(
                period=period,
                report=_load(folder / state.current if state.current else None),
                link=pages.get(state.current or ""),
                status=state.problem,
                earlier=earlier,
            )
        )
    links = {"Trend": f"{slug}/{trend.name}/{CURRENT}/{TREND_PAGE}"} if status.trend else {}
    return forms.AuditEntry(name=status.audit, periods=periods, status=status.problem, links=links)
