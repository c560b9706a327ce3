"""The stages that people read: each period's report, and the trend across them."""

import shutil
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import fairness_core.report as forms
from fairness_core import monitoring
from fairness_core.checks import checked
from fairness_core.remedies.search_and_survey_results import Alternatives, SurveyPlan
from fairness_core.report import Provenance, Report
from fairness_core.results import Check, Training
from fairness_core.sources import PeriodRecords
from fairness_core.sources.listing import would_list
from fairness_core.spec import AuditSpec
from fairness_core.verdicts.trend import build_trend
from pipelines.stages import census, estimates, people, remedies
from pipelines.stages.redlining import redlining
from pipelines.store.code import source_digest
from pipelines.store.entries import Output, digest
from pipelines.store.stage import Stage, stage
from pipelines.store.work import Work

REPORT_FILE, REPORT_PAGE, TREND_PAGE = "report.json", "report.html", "trend.html"
REVIEW_PAGE = "review.html"
CURRENT = "current"
"""The link, beside the versions of something published, to the one that is in force."""


def _settings_digest(spec: AuditSpec) -> str:
    elsewhere = {"records", "source", "schedule", "notify", "alternatives", "survey"}
    return digest(spec.model_dump(exclude=elsewhere))


def _report_inputs(work: Work) -> dict[str, Any]:
    counts = work.made(people.records)
    return {
        "settings": _settings_digest(work.spec),
        "columns": people.columns(work),
        # The counts name the period's files, and so does the report.
        "counts": counts and _counts(work, counts.result(PeriodRecords)),
        **work.keys(*work.lineage(report), *_remedies(work)),
    }


def _remedies(work: Work) -> list[Stage]:
    """The remedy stages that have been built from the present records and settings."""
    return [each for each in (remedies.alternatives, remedies.survey_plan) if work.made(each)]


def _counts(work: Work, counts: PeriodRecords) -> Any:
    if not counts.files:  # they could not be read
        return None
    asked = work.intake.summary.with_period(work.period, counts).asked(work.spec.question)
    return [asked.periods[work.period].model_dump(exclude={"hashes"}), asked.undated]


def _unread(work: Work) -> list[Check]:
    """A failed check for each file that was never readable, and so may have rows in any period."""
    told = "{} could not be read. Any rows that it has in this period are left out."
    never_read = (name for name, file in work.intake.unread.items() if not file.periods)
    return [checked("files_are_readable", False, message=told.format(name)) for name in never_read]


@stage(
    needs=(redlining,),
    published=True,
    inputs=_report_inputs,
    caveat=_unread,
)
def report(work: Work, out: Path) -> Output:
    """The period's report, as JSON, a page, a workbook and Parquet. Earlier versions are kept.

    If a period is red, its newest event under Events says why it failed.
    """
    counts = work.get(people.records).result(PeriodRecords)
    # The other checks reach the report inside their steps' results.
    suites = (s for s in work.lineage(report) if any(name.endswith("_valid") for name in s.checks))
    passed = [check for s in suites for check in work.entry(s).manifest.checks if check.blocking]
    searched, planned = (work.made(each) for each in (remedies.alternatives, remedies.survey_plan))
    made, _ = people.run_step(
        work,
        report,
        summary=work.intake.summary.with_period(work.period, counts),
        training=work.get(estimates.bayesian_tarnet).result(Training),
        provenance=_provenance(work),
        checks=[*_unread(work), *passed],
        searched=searched and searched.result(Alternatives),
        planned=planned and planned.result(SurveyPlan),
    )
    links = replace(_links(work, work.period), shell=shell(work))
    forms.write_report(made, out, trend=trend_up_to(work, made), links=links)
    verdicts = Counter(finding.verdict for finding in made.findings)
    facts = {"disparities": verdicts.pop("disparity", 0), **verdicts, "rows": made.rows.audited}
    return Output(
        checks=[check for check in made.checks if check.name in report.checks], facts=facts
    )


def _ready(periods: list[Work]) -> list[Work]:
    return [work for work in periods if work.entry(report).whole]


@stage(
    scope="audit",
    needs=(report,),
    published=True,
    inputs=lambda work: {"reports": [each.keys(report) for each in _ready(work.periods())]},
    live_checks=estimates.newest_shift_check,
)
def trend(work: Work, out: Path) -> Output:
    """One series per measure and group across the current reports, and what changed."""
    reports = current_reports(work.periods())
    found = _trend(reports, work.spec)
    if reports:
        periods = {each.period: f"../../{each.period}/{CURRENT}/{REPORT_PAGE}" for each in reports}
        links = replace(_links(work, reports[-1].period), trend=None, periods=periods)
        page = forms.render_trend(found, reports[-1], links=links)
        (out / TREND_PAGE).write_text(page, encoding="utf-8")
    return Output(found, facts={"periods": len(reports), "changes": len(found.changes)})


def why_no_report(work: Work) -> str | None:
    """Why the question can have no report for the period, if a stored verdict says so."""
    return work.block_reason(*work.lineage(report))


def _key_or_reason(work: Work) -> str:
    """The key of the report, or the reason that there is none."""
    entry = work.entry(report)
    return entry.key if entry.whole else why_no_report(work) or "Not audited yet."


@stage(
    scope="audit",
    by_question=False,
    needs=(report,),
    applies=lambda spec: len(spec.questions) > 1,
    published=True,
    inputs=lambda work: {
        "reports": {
            each.period: {asked.slug: _key_or_reason(asked) for asked in each.questions()}
            for each in work.periods()
        }
    },
)
def review(work: Work, out: Path) -> Output:
    """For each period, a cover page and a workbook: a grid of the questions by the groups."""
    for each in work.periods():
        reports, pages, trends, missing = [], {}, {}, {}
        for asked in each.questions():
            question, entry = asked.spec.question, asked.entry(report)
            if not entry.whole:
                missing[question] = _key_or_reason(asked)
                continue
            reports.append(Report.load(entry.folder / REPORT_FILE))
            pages[question] = f"../../../{asked.slug}/{each.period}/{entry.key}/{REPORT_PAGE}"
            if found := trend_up_to(asked, reports[-1]):
                trends[question] = found
        if reports:
            folder, nav = out / each.period, forms.Links(index="../../../../index.html")
            shells = {asked.spec.question: shell(asked) for asked in each.questions()}
            forms.write_review(
                reports, folder, pages, missing=missing, trends=trends, shells=shells, nav=nav
            )
    return Output(facts={"questions": len(work.questions()), "periods": len(work.periods())})


def current_reports(periods: list[Work]) -> list[Report]:
    """The reports that were made from the present records and settings."""
    return [Report.load(work.entry(report).folder / REPORT_FILE) for work in _ready(periods)]


def _trend(reports: list[Report], spec: AuditSpec) -> monitoring.Trend:
    return build_trend([(each.period, each.results) for each in reports], spec)


def trend_up_to(work: Work, made: Report) -> monitoring.Trend | None:
    """The trend that ends with this report, unless it is the first."""
    earlier = current_reports(work.earlier())
    return _trend([*earlier, made], work.spec) if earlier else None


def _links(work: Work, period: str) -> forms.Links:
    """Navigation links, relative to a report's folder or the trend's, which lie equally deep."""
    audit = "../../.." if work.slug else "../.."
    return forms.Links(
        index=f"{audit}/../index.html",
        review=f"{audit}/review/{CURRENT}/{period}/{REVIEW_PAGE}" if work.slug else None,
        trend=f"../../trend/{CURRENT}/{TREND_PAGE}",
    )


def shell(work: Work) -> forms.Shell:
    """What the commands in the report of this period and question name, to run from any folder."""
    audit, home = work.audit, work.home.root
    settings, installed = audit.registration.settings, Path(sys.executable).with_name("disparity")
    name = "-".join(filter(None, (audit.registration.slug, work.slug, work.period)))
    # A list of people goes neither into the home nor where it would be read as records.
    places = (
        (folder, suffix)
        for folder in settings.parents
        if not folder.is_relative_to(home)
        for suffix in (".csv", ".xlsx")
        if work.spec.source
        or not would_list(work.spec.records, audit.base, folder / f"{name}-list{suffix}")
    )
    folder, suffix = next(places, (Path.home(), ".csv"))
    on_path = shutil.which("disparity") or not installed.exists()
    program = "disparity" if on_path else str(installed)
    return forms.Shell(program, str(settings), str(home), f"{folder / name}-", suffix)


def _provenance(work: Work) -> Provenance:
    summary = work.intake.summary
    tables = (census.name_tables, census.name_proxy, census.geography_table)
    return Provenance(
        inputs={name: summary.files[name] for name in summary.periods[work.period].files},
        records=digest(people.columns(work)),
        tables={s.name: work.entry(s).content for s in work.lineage(report) if s in tables},
        settings=_settings_digest(work.spec),
        model=work.entry(estimates.bayesian_tarnet).content,
        seed=work.spec.seed,
        versions=forms.installed_versions() | {"code": source_digest()[:12]},
    )
