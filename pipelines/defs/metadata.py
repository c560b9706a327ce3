"""What the Dagster UI shows of a stored result: materialization metadata and check results."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import dagster as dg

import fairness_core.report as forms
from fairness_core.checks import checked, declared
from fairness_core.proxy.diagnostics import Calibration
from fairness_core.remedies.search_and_survey_results import Alternatives, SurveyPlan
from fairness_core.report import escape_markdown
from fairness_core.report.prose.remedies import Told, tell
from fairness_core.results import Check
from pipelines.stages.people import proxy_calibration
from pipelines.stages.remedies import alternatives, survey_plan
from pipelines.stages.reports import CURRENT, current_reports, report, shell, trend, trend_up_to
from pipelines.store.entries import Entry
from pipelines.store.home import Home
from pipelines.store.stage import Stage
from pipelines.store.work import SharedWork, Work

DIGITS = 3
"""Significant digits, as in the reports."""
NOT_RAISED = "Not raised: nothing was found against it, or these records give it nothing to test."
_LIMITS = {"maximum": "most allowed", "minimum": "least allowed"}
_REMEDIES = (alternatives.name, survey_plan.name)


def metadata(stage: Stage, work: SharedWork, entry: Entry) -> dict[str, Any]:
    work = work.for_stage(stage)
    shown = previews(stage, work, entry) if isinstance(work, Work) else {}
    pages = pages_of(stage, work, entry) if isinstance(work, Work) else {}
    facts = {"dagster/row_count" if k == "rows" else k: v for k, v in entry.manifest.facts.items()}
    return {
        **{f"open {title}": _link(work.home, page) for title, page in pages.items()},
        **{title: dg.MetadataValue.md(text) for title, text in shown.items() if text},
        **{name: _rounded(value) for name, value in facts.items()},
        "folder": dg.MetadataValue.path(entry.folder),
    }


def _link(home: Home, page: Path) -> dg.MetadataValue[Any]:
    if home.reports_url is None:
        return dg.MetadataValue.path(page)
    path = quote(page.relative_to(home.reports).as_posix())
    return dg.MetadataValue.url(f"{home.reports_url}/{path}")


def completed(stage: Stage, checks: list[Check]) -> list[Check]:
    """The stage's checks, and a pass for each that it had no cause to raise.

    Dagster would show those as skipped, and a healthy audit as partly checked. A stage that was
    blocked may have stopped before it came to them, so it gets no such pass.
    """
    if any(check.blocking and not check.passed for check in checks):
        return checks
    silent = stage.checks.keys() - {check.name for check in checks}
    return [*checks, *(checked(name, True, message=NOT_RAISED) for name in silent)]


def check_results(
    keys: Iterable[dg.AssetCheckKey], checks: list[Check]
) -> Iterator[dg.AssetCheckResult]:
    for key in sorted(keys):
        if named := [check for check in checks if check.name == key.name]:
            yield check_result(key, named)


def check_result(key: dg.AssetCheckKey, checks: list[Check]) -> dg.AssetCheckResult:
    """A stage may make several checks under one name, such as one for each group."""
    failed = [check for check in checks if not check.passed]
    shown = failed or checks
    titles = _LIMITS | {"value": declared(key.name).value}
    blocks = any(check.blocking for check in shown)
    return dg.AssetCheckResult(
        asset_key=key.asset_key,
        check_name=key.name,
        passed=not failed,
        severity=dg.AssetCheckSeverity.ERROR if blocks else dg.AssetCheckSeverity.WARN,
        description=escape_markdown(" ".join(dict.fromkeys(check.message for check in shown))),
        metadata={
            titles.get(name, name.replace("_", " ")): _rounded(value)
            for name, value in shown[0].figures.items()
        },
    )


def _rounded(value: int | float | str) -> int | float | str:
    """Only what follows the point is cut, so that a count stays exact."""
    if not isinstance(value, float):
        return value
    return float(f"{value:.0f}" if abs(value) >= 10**DIGITS else f"{value:.{DIGITS}g}")


def previews(stage: Stage, work: Work, entry: Entry) -> dict[str, str]:
    """The Markdown to show in the asset's metadata, by title."""
    if stage.name == report.name:
        return {**_findings(work), "charts": forms.charts_markdown(*current_reports([work]))}
    if stage.name == proxy_calibration.name:
        return {"reliability": forms.reliability_markdown(entry.result(Calibration))}
    if told := _remedy(stage, work, entry):
        headline, conclusion = map(forms.escape_markdown, (told.headline, told.conclusion))
        return {"finding": f"### {headline}\n\n{conclusion}"}
    if stage.name == trend.name:
        for newest in [each for each in work.periods() if each.entry(report).whole][-1:]:
            return {f"{newest.period}, {title}": text for title, text in _findings(newest).items()}
    return {}


def pages_of(stage: Stage, work: Work, entry: Entry) -> dict[str, Path]:
    """The pages to link to, by title. Dagster keeps a link for good, so each path must last."""
    if told := _remedy(stage, work, entry):
        return {told.name: work.entry(report).folder / f"{told.name}.html"}
    if stage.name in _REMEDIES:
        return {"index": work.home.index}
    # Every version of a report is kept, but only the newest trend and review.
    folder = entry.folder.with_name(CURRENT) if stage.scope == "audit" else entry.folder
    pages = (name for name in entry.manifest.sizes if stage.published and name.endswith(".html"))
    return {page.removesuffix(".html"): folder / page for page in pages}


def _findings(work: Work) -> dict[str, str]:
    [made] = current_reports([work])
    return forms.markdown_parts(made, trend=trend_up_to(work, made), shell=shell(work))


def _remedy(stage: Stage, work: Work, entry: Entry) -> Told | None:
    """A remedy's finding as the period's report words it, or None if there is no report yet."""
    if stage.name not in _REMEDIES or not (made := current_reports([work])):
        return None
    searched = stage.name == alternatives.name
    return tell(entry.result(Alternatives) if searched else entry.result(SurveyPlan), *made)
