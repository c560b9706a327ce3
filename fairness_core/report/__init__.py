"""The report of one period, and its forms: JSON, page, workbook, terminal and Markdown."""

from fairness_core.report.build import build_report
from fairness_core.report.exports import write_redlining, write_remedy, write_report, write_review
from fairness_core.report.markdown import (
    charts_markdown,
    escape_markdown,
    markdown_parts,
    markdown_summary,
    reliability_markdown,
)
from fairness_core.report.model import Provenance, Report, installed_versions
from fairness_core.report.page import (
    AuditEntry,
    Links,
    PeriodEntry,
    render_html,
    render_index,
    render_trend,
)
from fairness_core.report.pictures import key_charts
from fairness_core.report.prose.next_steps import Shell
from fairness_core.report.schemas import report_schema, settings_schema
from fairness_core.report.stamp import Stamp
from fairness_core.report.terminal import (
    redlining_table,
    remedy_table,
    review_table,
    terminal_table,
)

__all__ = [
    "AuditEntry",
    "Links",
    "PeriodEntry",
    "Provenance",
    "Report",
    "Shell",
    "Stamp",
    "build_report",
    "charts_markdown",
    "escape_markdown",
    "installed_versions",
    "key_charts",
    "markdown_parts",
    "markdown_summary",
    "redlining_table",
    "reliability_markdown",
    "remedy_table",
    "render_html",
    "render_index",
    "render_trend",
    "report_schema",
    "review_table",
    "settings_schema",
    "terminal_table",
    "write_redlining",
    "write_remedy",
    "write_report",
    "write_review",
]
