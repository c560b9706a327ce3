"""The stages that people read: each period's report, and the trend across them."""

from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

import fairness_core.report as forms
from fairness_core import monitoring
from fairness_core.proxy.results import Calibration, ProxySummary
from fairness_core.report import Provenance, Report
from fairness_core.results import Bounds, Check, Disparities, Segments, Training
from fairness_core.sources import PeriodRecords
from fairness_core.spec import AuditSpec
from pipelines.stages import census, estimates, people
from pipelines.store.code import release
from pipelines.store.entries import Made, digest
from pipelines.store.stage import Stage, stage
from pipelines.store.work import Work

REPORT_FILE, REPORT_PAGE, TREND_PAGE = "report.json", "report.html", "trend.html"

Model = TypeVar("Model", bound=BaseModel)

_FINDINGS = (
    estimates.disparity_bounds,
    estimates.disparity_estimates,
    estimates.segments,
    estimates.proportional_equality,
)
_SUITES = (
    census.name_tables,
    census.geography_table,
    people.records,
    people.proxied_records,
    estimates.mc_samples,
)


def _settings_digest(spec: AuditSpec) -> str:
    return digest(spec.model_dump(exclude={"records", "schedule", "notify"}))


def _report_inputs(work: Work) -> dict[str, Any]:
    counts = work.made(people.records)
    return {
        "settings": _settings_digest(work.spec),
        # The counts name the period's files, and so does the report.
        "counts": [counts and counts.result(PeriodRecords), work.intake.summary.undated],
        **work.keys(*work.lineage(report)),
    }


def _unread(work: Work) -> list[Check]:
    """A file that has never been readable may have rows in any period."""
    return [
        Check(
            name="files_are_readable",
            passed=False,
            message=f"{name} could not be read. Any rows that it has in this period are left out.",
        )
        for name, file in work.intake.unread.items()
        if not file.periods
    ]


@stage(
    needs=_FINDINGS,
    published=True,
    inputs=_report_inputs,
    caveat=_unread,
    preview=lambda folder: _preview(Report.load(folder / REPORT_FILE)),
)
def report(work: Work, out: Path) -> Made:
    """The period's report, as JSON, a page, a workbook and Parquet. Earlier versions are kept."""

    def result(stage: Stage, model: type[Model]) -> Model | None:
        return work.get(stage).result(model) if stage.applies(work.spec) else None

    counts = work.get(people.records).result(PeriodRecords)
    suites = [work.entry(stage) for stage in work.lineage(report) if stage in _SUITES]
    made = forms.build_report(
        work.spec,
        work.period,
        records=work.intake.summary.with_period(work.period, counts),
        disparities=work.get(estimates.disparity_estimates).result(Disparities),
        provenance=_provenance(work),
        equality=result(estimates.proportional_equality, monitoring.Equality),
        shift=result(estimates.prevalence_shift, monitoring.PrevalenceShift),
        bounds=result(estimates.disparity_bounds, Bounds),
        segments=result(estimates.segments, Segments),
        proxy=result(people.proxied_records, ProxySummary),
        calibration=result(people.proxy_calibration, Calibration),
        training=result(estimates.bayesian_tarnet, Training),
        checks=[*_unread(work), *(check for entry in suites for check in entry.manifest.checks)],
    )
    earlier = current_reports(work.earlier())
    forms.write_report(made, out, trend=_trend([*earlier, made], work.spec) if earlier else None)
    found = sum(finding.verdict == "disparity" for finding in made.findings)
    return Made(facts={"disparities": found, "rows": made.rows.audited})


def _ready(periods: list[Work]) -> list[Work]:
    return [work for work in periods if work.entry(report).whole]


@stage(
    scope="audit",
    needs=(report,),
    published=True,
    inputs=lambda work: {"reports": [each.keys(report) for each in _ready(work.periods())]},
)
def trend(work: Work, out: Path) -> Made:
    """One series per measure and group across the current reports, and what changed."""
    reports = current_reports(work.periods())
    found = _trend(reports, work.spec)
    if reports:
        (out / TREND_PAGE).write_text(forms.render_trend(found, reports[-1]), encoding="utf-8")
    return Made(found, facts={"periods": len(reports), "changes": len(found.changes)})


def current_reports(periods: list[Work]) -> list[Report]:
    """The reports that were made from the present records and settings."""
    return [Report.load(work.entry(report).folder / REPORT_FILE) for work in _ready(periods)]


def _trend(reports: list[Report], spec: AuditSpec) -> monitoring.Trend:
    return monitoring.build_trend([(each.period, each.results) for each in reports], spec)


def _preview(made: Report) -> dict[str, str]:
    return {"findings": forms.markdown_summary(made), "charts": forms.charts_markdown(made)}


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
