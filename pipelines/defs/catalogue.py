"""All of a home's assets, jobs, schedules and sensors, as Dagster definitions."""

import warnings
from collections.abc import Iterable

import dagster as dg

from fairness_core.report import escape_markdown
from pipelines.defs.assets import audit_definitions, shared_definitions
from pipelines.defs.automation import automation
from pipelines.defs.resources import Bench, Dask, Workbench
from pipelines.failures import explain
from pipelines.publish import archive
from pipelines.store.audit import Audit
from pipelines.store.home import Home, Registration

# Checks by partition are a preview feature, and Dagster says so for every check.
warnings.filterwarnings("ignore", category=dg.PreviewWarning)


def combine(
    home: Home, workbench: Workbench | Bench, audits: Iterable[dg.Definitions]
) -> dg.Definitions:
    tools = {"workbench": workbench, "dask": Dask()}
    # Any other executor would import torch and Great Expectations again for each step.
    common = dg.Definitions(resources=tools, executor=dg.in_process_executor)
    return dg.Definitions.merge(common, shared_definitions(home), *audits)


def load_definitions(home: Home) -> dg.Definitions:
    audits = [_registered(home, each) for each in home.registrations()]
    return combine(home, Workbench(home=str(home.root)), audits)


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
