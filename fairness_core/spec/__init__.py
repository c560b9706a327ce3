"""audit.toml as a frozen, validated object."""

from fairness_core.spec.audit import AuditSpec, load_spec, parse_spec
from fairness_core.spec.methods import Model, Proxy, Shift
from fairness_core.spec.operation import Notify, Schedule
from fairness_core.spec.outcome import Outcome, Policy
from fairness_core.spec.records import Columns, Files

__all__ = [
    "AuditSpec",
    "Columns",
    "Files",
    "Model",
    "Notify",
    "Outcome",
    "Policy",
    "Proxy",
    "Schedule",
    "Shift",
    "load_spec",
    "parse_spec",
]
