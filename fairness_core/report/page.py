"""The HTML pages: a period's report, an audit's trend, and the index of them all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any

from fairness_core.checks import declared
from fairness_core.evidence import QUANTILES
from fairness_core.monitoring.shift_and_trend_results import Trend
from fairness_core.report import maps
from fairness_core.report.figures import Figures
from fairness_core.report.loss_charts import decile_plots, factor_chart
from fairness_core.report.model import Report, headline_of
from fairness_core.report.panels import Panels, estimated_periods
from fairness_core.report.prose import (
    causes,
    changes,
    comparisons,
    losses,
    reach,
    regression,
    scores,
    summary,
    text,
    wording,
)
from fairness_core.report.prose.next_steps import Shell
from fairness_core.report.prose.redlining import MOST_UNASSESSED, RedliningWords
from fairness_core.report.prose.remedies import remedies_of, tell
from fairness_core.report.prose.review import review_of
from fairness_core.report.prose.terms import MEANINGS, rows_told, where_groups_come_from
from fairness_core.report.score_panels import AT_CUTOFFS, ScorePanels
from fairness_core.report.stamp import SLOT
from fairness_core.results import MIN_SEPARATION
from fairness_core.score_results import harmful_error
from fairness_core.spec import Question

if TYPE_CHECKING:
    import jinja2


@dataclass(frozen=True)
class Links:
    """Where a page leads, by paths relative to it. Nothing on a page depends on following one."""

    index: str | None = None
    review: str | None = None
    trend: str | None = None
    workbook: str | None = None
    periods: dict[str, str] = field(default_factory=dict)
    """The reports of other periods, by period."""
    beside: dict[str, str] = field(default_factory=dict)
    """The other pages in its own folder, by label."""
    shell: Shell | None = None
    """What the commands in its next steps name."""


@dataclass(frozen=True)
class PeriodEntry:
    """One period in the index. Links are paths relative to the index."""

    period: str
    report: Report | None = None
    link: str | None = None
    status: str = ""
    """Why there is no report, or why it is out of date."""
    earlier: dict[str, str] = field(default_factory=dict)
    """Links to earlier versions, by label."""
    review: Sequence[Report] = ()
    """In place of `report`: those of an audit that asks several questions."""
    trends: Mapping[Question, Trend] = field(default_factory=dict)
    """Those that end with this period, by which earlier periods can show a disparity."""


@dataclass(frozen=True)
class AuditEntry:
    """One audit in the index."""

    name: str
    periods: Sequence[PeriodEntry] = ()
    status: str = ""
    """What keeps the whole audit from running, if anything."""
    links: dict[str, str] = field(default_factory=dict)
    questions: Sequence["AuditEntry"] = ()
    """Each question by itself, if the audit asks several."""


def render_html(report: Report, *, trend: Trend | None = None, links: Links | None = None) -> str:
    """The report as one page that needs no other file, no script and no network."""
    return render("report.html", links, **_context(report, trend, links.shell if links else None))


def render_trend(trend: Trend, latest: Report, *, links: Links | None = None) -> str:
    """The trend as a page of its own, in the terms of the audit's latest report."""
    return render("trend.html", links, **_context(latest, trend))


def render_index(audits: Sequence[AuditEntry]) -> str:
    """The page that lists every audit and period."""
    return render("index.html", None, audits=audits)


def render(template: str, links: Links | None, **context: Any) -> str:
    return _environment().get_template(template).render(context, links=links or Links())


def _context(report: Report, trend: Trend | None, shell: Shell | None = None) -> dict[str, Any]:
    return {
        "report": report,
        "trend": trend,
        "settings": report.settings,
        "summary": summary.summarize(report, trend, shell),
        "words": wording.Wording(report),
        "figures": Figures(report),
        "plots": Panels(report),
        "score_plots": ScorePanels(report),
        "harmful": harmful_error(report.settings.outcome),
        "remedies": remedies_of(report),
        "asked": comparisons.questions(report),
    }


def _index_note(report: Report, among_others: bool) -> str:
    """What a reader of the index must not miss, though no verdict shows it."""
    words, search = wording.Wording(report), report.alternatives
    alarms = [f"{words.group(g)}: {told}" for g, told in changes.alarms_told(report).items()]
    note = text.joined(
        "Shift alarm." * bool(alarms),
        *alarms,
        reach.also_seen(report, words).get("officers"),
        f"{tell(search, report).headline}." if search and search.recommended else None,
    )
    return f"{wording.question_title(report.question)}: " * bool(note and among_others) + note


def _as_text(value: object) -> object:
    # Rendered macros are a subclass of str, and have been through here already.
    return text.plain(value) if type(value) is str else value


@cache
def _environment() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fairness_core.report"),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        summarize=summary.summarize,
        review_of=review_of,
        causes=causes.causes,
        first_to_check=causes.first_to_check,
        context=comparisons.context,
        decile_plots=decile_plots,
        factor_chart=factor_chart,
        exposure_told=losses.exposure_told,
        per_dollar=losses.per_dollar,
        FACTOR_STATES=losses.FACTOR_STATES,
        cannot_be_had=scores.cannot_be_had,
        SCORE_SECTIONS=scores.SECTIONS,
        AT_CUTOFFS=AT_CUTOFFS,
        AGAINST_RESULTS=wording.AGAINST_RESULTS,
        STAMP_SLOT=SLOT,
        redlining=None,
        RedliningWords=RedliningWords,
        MOST_UNASSESSED=MOST_UNASSESSED,
        SHADES=maps.SHADES,
        share_axis=maps.share_axis,
        shaded_outlines=maps.shaded_outlines,
        dot_scale=maps.dot_scale,
        skipped=changes.skipped,
        estimated_periods=estimated_periods,
        headline_of=headline_of,
        state=wording.state,
        rows_told=rows_told,
        where_groups_come_from=where_groups_come_from,
        BANDS=reach.BANDS,
        PLACE_KINDS=reach.PLACE_KINDS,
        QUANTILES=QUANTILES,
        QUANTILE_GAPS=wording.QUANTILE_GAPS,
        STATES=wording.STATES,
        COMPARISONS=wording.COMPARISONS,
        DISCLAIMER=wording.DISCLAIMER,
        MIN_SEPARATION=MIN_SEPARATION,
        MIN_SHARE=causes.MIN_SHARE,
        MEANINGS=MEANINGS,
        declared=declared,
        VERDICTS=wording.VERDICTS,
    )
    helpers = ("fits", "term_name", "not_shown", "at_precision", "odds_ratio", "penalty_told")
    environment.globals.update({n: getattr(regression, n) for n in (*helpers, "lacking", "times")})
    filters = ("capital", "counted", "humanize", "listed", "percent", "sentence", "significant")
    environment.filters.update({name: getattr(text, name) for name in filters})
    environment.filters.update(
        index_note=_index_note,
        p_value=text.p_value,
        quoted=text.quoted,
        count_of="{:,}".format,
        period_name=wording.period_name,
        question_title=wording.question_title,
        period_span=changes.period_span,
    )
    return environment
