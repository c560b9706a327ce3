"""All of a home's assets, jobs, schedules and sensors, as Dagster definitions."""

import warnings
from collections.abc import Iterable, Mapping

import dagster as dg

from fairness_core.report import escape_markdown
from pipelines.defs.assets import audit_definitions, shared_definitions
from pipelines.defs.automation import automation
from pipelines.defs.resources import resources
from pipelines.failures import explain
from pipelines.publish import archive
from pipelines.store.audit import Audit
from pipelines.store.home import Home, Registration

# Checks by partition are a preview feature, and Dagster says so for every check.
warnings.filterwarnings("ignore", category=dg.PreviewWarning)


def combine(tools: Mapping[str, object], audits: Iterable[dg.Definitions]) -> dg.Definitions:
    # Any other executor would import torch and Great Expectations again for each step.
    common = dg.Definitions(resources=tools, executor=dg.in_process_executor)
    return dg.Definitions.merge(common, shared_definitions(), *audits)


def load_definitions(home: Home) -> dg.Definitions:
    return combine(resources(home), [_registered(home, each) for each in home.registrations()])


def _registered(home: Home, registration: Registration) -> dg.Definitions:
    """An audit that cannot be loaded shows as one asset that says why, and harms no other."""
    try:
        audit = Audit.registered(home, registration)
        return dg.Definitions.merge(audit_definitions(audit), automation(audit))
    except Exception as error:
        problem = explain(error)
    archive.flag(home, registration, problem)
    notice = dg.AssetSpec(
        [registration.slug, "broken_settings"],
        description=escape_markdown(problem),
        group_name=registration.identifier,
    )
    return dg.Definitions(assets=[notice])
