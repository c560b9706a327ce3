"""Measure disparities between groups, with or without a record of who belongs to which."""

from typing import TYPE_CHECKING

from fairness_core.errors import InputError
from fairness_core.lazy import lazy_exports

if TYPE_CHECKING:
    from fairness_core.api import audit, audit_all, estimates, redlining
    from fairness_core.follow_up import files_to_review, find_alternatives, plan_survey
    from fairness_core.proxy import NameProxy
    from fairness_core.remedies.rule import load_alternative
    from fairness_core.report import Report, write_report
    from fairness_core.report.rule_files import export_alternative
    from fairness_core.spec import AuditSpec, load_spec

__all__ = [
    "AuditSpec",
    "InputError",
    "NameProxy",
    "Report",
    "audit",
    "audit_all",
    "estimates",
    "export_alternative",
    "files_to_review",
    "find_alternatives",
    "load_alternative",
    "load_spec",
    "plan_survey",
    "redlining",
    "write_report",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "AuditSpec": "spec",
        "NameProxy": "proxy",
        "Report": "report",
        "audit": "api",
        "audit_all": "api",
        "estimates": "api",
        "export_alternative": "report.rule_files",
        "files_to_review": "follow_up",
        "find_alternatives": "follow_up",
        "load_alternative": "remedies.rule",
        "load_spec": "spec",
        "plan_survey": "follow_up",
        "redlining": "api",
        "write_report": "report",
    },
)
