"""audit.toml as a frozen, validated object."""

from fairness_core.spec.audit import AuditSpec, load_spec, parse_spec
from fairness_core.spec.methods import Alternatives, Model, Proxy, Shift, Survey
from fairness_core.spec.operation import Notify, Schedule
from fairness_core.spec.outcome import Outcome, Policy
from fairness_core.spec.questions import FEMALE, MALE, Question, age_groups
from fairness_core.spec.records import Columns, Files, Source
from fairness_core.spec.redlining import Redlining

__all__ = [
    "FEMALE",
    "MALE",
    "Alternatives",
    "AuditSpec",
    "Columns",
    "Files",
    "Model",
    "Notify",
    "Outcome",
    "Policy",
    "Proxy",
    "Question",
    "Redlining",
    "Schedule",
    "Shift",
    "Source",
    "Survey",
    "age_groups",
    "load_spec",
    "parse_spec",
]
