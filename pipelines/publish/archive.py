"""Keeping reports/ true: which version of each report is current, and what has changed."""

from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from fairness_core import sources
from fairness_core.errors import InputError
from fairness_core.sources import SET_ASIDE_FILE
from pipelines.failures import UnsettledError
from pipelines.publish import webhook
from pipelines.publish.index import RETIRED, write_index
from pipelines.publish.stamps import stamp_pages
from pipelines.publish.status import (
    STATUS_FILE,
    PeriodStatus,
    QuestionStatus,
    Series,
    Status,
    kept_report,
)
from pipelines.stages.people import records
from pipelines.stages.reports import CURRENT, TREND_PAGE, report, review, trend, why_no_report
from pipelines.store.audit import Audit
from pipelines.store.entries import write_atomically
from pipelines.store.home import Home, Registration
from pipelines.store.intake import file_entry, intake
from pipelines.store.work import Work


def publish(work: Work) -> None:
    """Point each `current` link at the report for the present inputs, or take it away."""
    audit = work.audit
    with FileLock(audit.home.locks / "reports.lock"):
        work = _present(work)
        before = Status.load(audit.home, audit.registration)
        status = _status(work, before)
        for slug, series in status.series.items():
            folder, old = audit.reports / slug, before.series.get(slug, Series())
            for period in series.periods | old.periods:
                _link(folder / period / CURRENT, series.periods.get(period, PeriodStatus()).current)
            _link(folder / trend.name / CURRENT, series.trend)
        for each in work.questions():
            old = before.series.get(each.slug, Series())
            _queue_changed_verdicts(each, old, status.series[each.slug])
        _link(work.folder(review) / CURRENT, status.review)
        stamp_pages(audit.reports, status)
        _save(audit.home, audit.registration, before, status)


def outdated(work: Work) -> bool:
    """Whether `publish` would change anything."""
    before = Status.load(work.home, work.audit.registration)
    return _status(work, before) != before or not work.home.index.exists()


def _present(work: Work) -> Work:
    """A long run must not put back a report that a later one has found to be stale."""
    audit = work.audit
    with suppress(InputError, UnsettledError):
        now = Work.on(Audit.registered(audit.home, audit.registration, wait="never"))
        changed = now.spec != audit.spec or now.audit.listing() != audit.stamps
        if changed and now.entry(intake).whole and now.intake.periods:
            return now
    return work


def flag(home: Home, registration: Registration, problem: str) -> None:
    """Say on the index page that the audit cannot be run. It stays said until `unflag`."""
    text = f"Its reports may be out of date, because it cannot be run: {problem}"
    _warn(home, registration, text)


def retire(home: Home, registration: Registration) -> None:
    """Say that the audit's reports, if it has any, will not be kept up to date."""
    if Status.kept_in(home.reports / registration.slug):
        _warn(home, registration, RETIRED)


def _warn(home: Home, registration: Registration, text: str) -> None:
    with FileLock(home.locks / "reports.lock"):
        before = Status.load(home, registration)
        after = before.model_copy(update={"problem": text, "flagged": True})
        _save(home, registration, before, after)


def unflag(home: Home, registration: Registration) -> None:
    """The records have just been read. The next `publish` takes the notice down."""
    with FileLock(home.locks / "reports.lock"):
        if (before := Status.load(home, registration)).flagged:
            _save(home, registration, before, before.model_copy(update={"flagged": False}))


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


def _status(work: Work, before: Status) -> Status:
    status = before.model_copy(deep=True, update={"audit": work.spec.name, "review": None})
    asked = {each.slug: each for each in work.questions()}
    for slug, each in asked.items():
        if slug:
            status.questions.setdefault(slug, QuestionStatus(**vars(each.spec.question)))
    for slug, question in status.questions.items():
        question.asked = slug in asked
    for slug, series in status.series.items():
        gone = "The records no longer have this period."
        gone = gone if slug in asked else "The audit's questions have changed."
        latest = {period: old.latest for period, old in series.periods.items() if old.latest}
        periods = {p: PeriodStatus(latest=key, problem=gone) for p, key in latest.items()}
        series.trend = None
        if slug in asked:
            for each in asked[slug].periods():
                periods[each.period] = _period_status(each, latest.get(each.period))
            entry = asked[slug].entry(trend)
            series.trend = entry.key if (entry.folder / TREND_PAGE).exists() else None
        series.periods = dict(sorted(periods.items()))
    if len(asked) > 1 and (entry := work.entry(review)).whole:
        status.review = entry.key
    if not status.flagged:
        problem = work.intake.problem
        status.problem = problem and f"Its reports leave out what cannot be read. {problem}"
    return status


def _period_status(work: Work, latest: str | None) -> PeriodStatus:
    entry = work.entry(report)
    if entry.whole:
        return PeriodStatus(current=entry.key, latest=entry.key)
    waiting = "Out of date: its inputs have changed." if latest else "Not audited yet."
    return PeriodStatus(latest=latest, problem=why_no_report(work) or waiting)


def _link(link: Path, target: str | None) -> None:
    if target is None:
        link.unlink(missing_ok=True)
    elif not link.is_symlink() or link.readlink() != Path(target):
        link.parent.mkdir(parents=True, exist_ok=True)
        draft = link.with_name(f".{link.name}")
        draft.unlink(missing_ok=True)
        draft.symlink_to(target)
        draft.replace(link)


def _queue_changed_verdicts(work: Work, before: Series, status: Series) -> None:
    """Compare each new report with its last version or, if it is the first, the period before."""
    previous: Path | None = None
    for period, new in status.periods.items():
        if new.current is None:
            continue
        folder = work.at(period).folder(report)
        old = before.periods.get(period, PeriodStatus()).latest
        if new.current != old:
            baseline = folder / old if old else previous
            webhook.queue_changes(
                work.audit,
                work.spec.question,
                kept_report(baseline),
                kept_report(folder / new.current),
            )
        previous = folder / new.current


def _save(home: Home, registration: Registration, before: Status, status: Status) -> None:
    if status == before and home.index.exists():
        return
    write_index(home, {registration.slug: status})
    # The status goes last: if this is killed before then, the next run writes both again.
    path = home.reports / registration.slug / STATUS_FILE
    write_atomically(path, status.model_dump_json(indent=1))
