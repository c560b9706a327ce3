"""The code location that workspace.yaml names: every audit of the home in DISPARITY_HOME."""

from collections.abc import Iterable

import dagster as dg

from fairness_core.report import escape_markdown
from pipelines.collector import defer_full_collections
from pipelines.defs.assets import audit_definitions, shared_assets
from pipelines.defs.automation import automation, notifications
from pipelines.defs.names import PROXY_JOB
from pipelines.defs.resources import DASK, WORK_PROVIDER, Dask, WorkProvider, work_provider
from pipelines.failures import explain
from pipelines.publish import archive, webhook
from pipelines.store.audit import Audit
from pipelines.store.home import Home, Registration


@dg.definitions
def defs() -> dg.Definitions:
    defer_full_collections()
    return load_definitions(Home.open())


def combine(
    home: Home, provider: dg.ResourceDefinition | WorkProvider, audits: Iterable[dg.Definitions]
) -> dg.Definitions:
    """Merge the audits' definitions with the shared assets, the resources and the executor."""
    shared = shared_assets(home)
    job = dg.define_asset_job(PROXY_JOB, shared, description="From census files to the proxy.")
    common = dg.Definitions(
        assets=shared,
        jobs=[job],
        resources={WORK_PROVIDER: provider, DASK: Dask()},
        # Any other executor would import torch and Great Expectations again for each step.
        executor=dg.in_process_executor,
    )
    return dg.Definitions.merge(common, *audits)


def load_definitions(home: Home) -> dg.Definitions:
    return combine(home, work_provider, [_registered(home, each) for each in home.registrations()])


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
    broken = dg.Definitions(assets=[notice])
    if notified := Audit.webhook_only(home, registration):
        webhook.queue_refusal(notified, problem)
        return dg.Definitions.merge(broken, notifications(notified))
    return broken
