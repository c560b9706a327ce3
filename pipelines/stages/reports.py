"""The stages that people read: each period's report, and the trend across them."""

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
from fairness_core.spec import AuditSpec
from fairness_core.verdicts.trend import build_trend
from pipelines.stages import census, estimates, people, remedies
from pipelines.store.code import release
from pipelines.store.entries import Made, digest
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
    """Those that someone has asked for, on these very records and settings."""
    return [each for each in (remedies.alternatives, remedies.survey_plan) if work.made(each)]


def _counts(work: Work, counts: PeriodRecords) -> Any:
    if not counts.files:  # they could not be read
        return None
    asked = work.intake.summary.with_period(work.period, counts).asked(work.spec.question)
    return [asked.periods[work.period].model_dump(exclude={"hashes"}), asked.undated]


def _unread(work: Work) -> list[Check]:
    """A file that has never been readable may have rows in any period."""
    told = "{} could not be read. Any rows that it has in this period are left out."
    never_read = (name for name, file in work.intake.unread.items() if not file.periods)
    return [checked("files_are_readable", False, message=told.format(name)) for name in never_read]


@stage(
    published=True,
    inputs=_report_inputs,
    caveat=_unread,
)
def report(work: Work, out: Path) -> Made:
    """The period's report, as JSON, a page, a workbook and Parquet. Earlier versions are kept."""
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
    links = _links(work, work.earlier(), work.period)
    forms.write_report(made, out, trend=trend_up_to(work, made), links=links)
    verdicts = Counter(finding.verdict for finding in made.findings)
    facts = {"disparities": verdicts.pop("disparity", 0), **verdicts, "rows": made.rows.audited}
    return Made(checks=[check for check in made.checks if check.name in report.checks], facts=facts)


def _ready(periods: list[Work]) -> list[Work]:
    return [work for work in periods if work.entry(report).whole]


@stage(
    scope="audit",
    needs=(report,),
    published=True,
    inputs=lambda work: {"reports": [each.keys(report) for each in _ready(work.periods())]},
    watch=estimates.steadiness,
)
def trend(work: Work, out: Path) -> Made:
    """One series per measure and group across the current reports, and what changed."""
    reports = current_reports(work.periods())
    found = _trend(reports, work.spec)
    if reports:
        links = _links(work, work.periods(), reports[-1].period)
        page = forms.render_trend(found, reports[-1], links=replace(links, trend=None))
        (out / TREND_PAGE).write_text(page, encoding="utf-8")
    return Made(found, facts={"periods": len(reports), "changes": len(found.changes)})


def why_no_report(work: Work) -> str | None:
    """Why the question can have no report for the period, if a stored verdict says so."""
    return work.blockage(*work.lineage(report))


def _standing(work: Work) -> str:
    """The key of the report, or the reason that there is none."""
    entry = work.entry(report)
    return entry.key if entry.whole else why_no_report(work) or "Not audited yet."


@stage(
    scope="audit",
    asks=False,
    needs=(report,),
    applies=lambda spec: len(spec.questions) > 1,
    published=True,
    inputs=lambda work: {
        "reports": {
            each.period: {asked.slug: _standing(asked) for asked in each.questions()}
            for each in work.periods()
        }
    },
)
def review(work: Work, out: Path) -> Made:
    """For each period, a cover page and a workbook: a grid of the questions by the groups."""
    for each in work.periods():
        reports, pages, trends, missing = [], {}, {}, {}
        for asked in each.questions():
            question, entry = asked.spec.question, asked.entry(report)
            if not entry.whole:
                missing[question] = _standing(asked)
                continue
            reports.append(Report.load(entry.folder / REPORT_FILE))
            pages[question] = f"../../../{asked.slug}/{each.period}/{entry.key}/{REPORT_PAGE}"
            if found := trend_up_to(asked, reports[-1]):
                trends[question] = found
        if reports:
            folder, nav = out / each.period, forms.Links(index="../../../../index.html")
            forms.write_review(reports, folder, pages, missing=missing, trends=trends, nav=nav)
    return Made(facts={"questions": len(work.questions()), "periods": len(work.periods())})


def current_reports(periods: list[Work]) -> list[Report]:
    """The reports that were made from the present records and settings."""
    return [Report.load(work.entry(report).folder / REPORT_FILE) for work in _ready(periods)]


def _trend(reports: list[Report], spec: AuditSpec) -> monitoring.Trend:
    return build_trend([(each.period, each.results) for each in reports], spec)


def trend_up_to(work: Work, made: Report) -> monitoring.Trend | None:
    """The trend that ends with this report, unless it is the first."""
    earlier = current_reports(work.earlier())
    return _trend([*earlier, made], work.spec) if earlier else None


def _links(work: Work, others: list[Work], period: str) -> forms.Links:
    """From a report's folder or the trend's, which lie equally deep."""
    audit = "../../.." if work.slug else "../.."
    return forms.Links(
        index=f"{audit}/../index.html",
        review=f"{audit}/review/{CURRENT}/{period}/{REVIEW_PAGE}" if work.slug else None,
        trend=f"../../trend/{CURRENT}/{TREND_PAGE}",
        periods={o.period: f"../../{o.period}/{CURRENT}/{REPORT_PAGE}" for o in _ready(others)},
    )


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
        versions=forms.installed_versions() | {"code": release()[:12]},
    )
