"""The HTML pages: a period's report, an audit's trend, and the index of them all."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any

from fairness_core.monitoring.results import Trend
from fairness_core.report import cautions, summary, wording
from fairness_core.report.figures import Figures
from fairness_core.report.model import Report

if TYPE_CHECKING:
    import jinja2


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


@dataclass(frozen=True)
class AuditEntry:
    """One audit in the index."""

    name: str
    periods: Sequence[PeriodEntry] = ()
    status: str = ""
    """What keeps the whole audit from running, if anything."""
    links: dict[str, str] = field(default_factory=dict)


def render_html(report: Report, *, trend: Trend | None = None) -> str:
    """The report as one page that needs no other file, no script and no network."""
    return _render("report.html", trend=trend, **_context(report))


def render_trend(trend: Trend, latest: Report) -> str:
    """The trend as a page of its own, in the terms of the audit's latest report."""
    return _render("trend.html", trend=trend, **_context(latest))


def render_index(audits: Sequence[AuditEntry]) -> str:
    """The page that lists every audit and period."""
    return _render("index.html", audits=audits)


def _context(report: Report) -> dict[str, Any]:
    return {
        "report": report,
        "settings": report.settings,
        "words": wording.Wording(report),
        "figures": Figures(report),
        "asked": summary.questions(report),
    }


def _render(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


def _as_text(value: object) -> object:
    # Rendered macros are a subclass of str, and have been through here already.
    return wording.plain(value) if type(value) is str else value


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
        DISCLAIMER=summary.DISCLAIMER,
        NEWS=cautions.NEWS,
        QUESTIONS=summary.QUESTIONS,
        VERDICTS=wording.VERDICTS,
    )
    filters = ("humanize", "listed", "percent", "sentence", "significant")
    environment.filters.update({name: getattr(wording, name) for name in filters})
    environment.filters.update(count_of="{:,}".format, measure=wording.Wording.measure)
    return environment
