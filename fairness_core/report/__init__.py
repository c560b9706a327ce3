"""The report of one period, and its forms: JSON, page, workbook, terminal and Markdown."""

from fairness_core.report.build import build_report
from fairness_core.report.model import (
    Provenance,
    Report,
    installed_versions,
    report_schema,
    settings_schema,
)

__all__ = [
    "Provenance",
    "Report",
    "build_report",
    "installed_versions",
    "report_schema",
    "settings_schema",
]
