"""Keeping reports/ true: which version of each report is current, and what has changed."""

from pathlib import Path

from filelock import FileLock

from fairness_core import sources
from fairness_core.sources import SET_ASIDE_FILE
from pipelines.plan import blockage
from pipelines.publish import webhook
from pipelines.publish.index import write_index
from pipelines.publish.status import CURRENT, STATUS_FILE, PeriodStatus, Status, kept_report
from pipelines.stages.people import records
from pipelines.stages.reports import TREND_PAGE, report, trend
from pipelines.store.entries import write_atomically
from pipelines.store.home import Home, Registration
from pipelines.store.intake import file_entry
from pipelines.store.work import Work


def publish(work: Work) -> None:
    """Point each `current` link at the report for the present inputs, or take it away."""
    audit = work.audit
    with FileLock(audit.home.locks / "reports.lock"):
        before = Status.load(audit.home, audit.registration)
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
            problem=work.intake.problem
            and f"Its reports leave out what cannot be read. {work.intake.problem}",
        )
        for period in periods | before.periods:
            current = periods.get(period, PeriodStatus()).current
            _link(audit.reports / period / CURRENT, current)
        _link(work.folder(trend) / CURRENT, status.trend)
        _queue_changed_verdicts(work, before, status)
        _save(audit.home, audit.registration, before, status)


def flag(home: Home, registration: Registration, problem: str) -> None:
    """Say on the index page that the audit's settings or files cannot be read."""
    with FileLock(home.locks / "reports.lock"):
        before = Status.load(home, registration)
        text = f"Its reports may be out of date, because it cannot be run: {problem}"
        _save(home, registration, before, before.model_copy(update={"problem": text}))


def list_set_aside(work: Work) -> None:
    """Gather the unusable rows of the files, and the repeats that their periods have found."""
    files = [file_entry(work, name, file.conventions) for name, file in work.intake.read.items()]
    stored = [*files, *(each.entry(records) for each in work.periods())]
    gathered = work.audit.store / SET_ASIDE_FILE
    draft = gathered.with_name(f".{gathered.name}")
    with FileLock(work.home.locks / "reports.lock"):
        sources.write_set_aside([entry.folder for entry in stored], draft)
        draft.replace(gathered)
        target = Path("../..") / gathered.relative_to(work.home.root)
        _link(work.audit.reports / SET_ASIDE_FILE, str(target))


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
            webhook.queue_changes(
                work.audit, kept_report(baseline), kept_report(folder / new.current)
            )
        previous = folder / new.current


def _save(home: Home, registration: Registration, before: Status, status: Status) -> None:
    if status == before and home.index.exists():
        return
    write_index(home, registration.slug, status)
    # The status goes last: if this is killed before then, the next run writes both again.
    path = home.reports / registration.slug / STATUS_FILE
    write_atomically(path, status.model_dump_json(indent=1))
