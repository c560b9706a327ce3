"""What a stage's result says to a reader of the Dagster UI, and which pages have the rest."""

from pathlib import Path

import fairness_core.report as forms
from fairness_core.proxy.diagnostics import Calibration
from fairness_core.remedies.search_and_survey_results import Alternatives, SurveyPlan
from fairness_core.report.prose.remedies import Told, tell
from pipelines.stages.people import proxy_calibration
from pipelines.stages.remedies import alternatives, survey_plan
from pipelines.stages.reports import CURRENT, current_reports, report, trend, trend_up_to
from pipelines.store.entries import Entry
from pipelines.store.stage import Stage
from pipelines.store.work import Work

_REMEDIES = (alternatives.name, survey_plan.name)


def previews(stage: Stage, work: Work, entry: Entry) -> dict[str, str]:
    """Markdown, by title."""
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
    """By title. A link stays in Dagster's history for good, and so must what it leads to."""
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
    return forms.markdown_parts(made, trend=trend_up_to(work, made))


def _remedy(stage: Stage, work: Work, entry: Entry) -> Told | None:
    """In the words of the period's report, if it has one yet."""
    if stage.name not in _REMEDIES or not (made := current_reports([work])):
        return None
    searched = stage.name == alternatives.name
    return tell(entry.result(Alternatives) if searched else entry.result(SurveyPlan), *made)
