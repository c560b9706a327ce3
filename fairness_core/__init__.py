"""Measure disparities between groups, with or without a record of who belongs to which."""

from typing import TYPE_CHECKING

from fairness_core.errors import InputError
from fairness_core.lazy import lazy_exports

if TYPE_CHECKING:
    from fairness_core.api import audit, audit_all, estimates
    from fairness_core.proxy import NameProxy
    from fairness_core.report import Report, write_report
    from fairness_core.spec import AuditSpec, load_spec

__all__ = [
    "AuditSpec",
    "InputError",
    "NameProxy",
    "Report",
    "audit",
    "audit_all",
    "estimates",
    "load_spec",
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
        "load_spec": "spec",
        "write_report": "report",
    },
)
