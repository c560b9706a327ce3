"""An audit as a Dagster component, for a team's own code location."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated

import dagster as dg

from pipelines.defs.assets import audit_definitions, shared_assets
from pipelines.defs.automation import automation
from pipelines.defs.names import asset_key
from pipelines.defs.resources import WORK_PROVIDER, work_provider
from pipelines.stages import SHARED, stages_of
from pipelines.store.audit import Audit
from pipelines.store.home import Home
from pipelines.store.intake import intake

Upstream = str | Sequence[str] | dg.AssetKey | dg.AssetSpec | dg.AssetsDefinition


def _relative_to_yaml(context: dg.ResolutionContext, path: str | None) -> Path | None:
    return context.resolve_source_relative_path(str(Path(path).expanduser())) if path else None


_shared_assets = cache(shared_assets)
"""Cached, because Dagster drops a duplicate definition only if it is the same object."""
_proxy_owners: dict[tuple[int, Home], tuple[dg.ComponentTree, "DisparityAudit"]] = {}
"""Loading from YAML copies every asset, so there only a home's first audit brings the proxy's.
The tree is kept with it, so that its id is not given to another."""


@dataclass
class DisparityAudit(dg.Component, dg.Resolvable):
    """Audits decisions for disparity between groups, whenever the upstream assets change.

    It brings the audit's assets, checks, jobs, schedule and sensors, and no executor.

    Args:
        settings: The audit.toml. In YAML, a relative path starts from that file's folder.
        home: The folder for records and reports, which every run and sensor must see. Audits with
            the same home share one name proxy. The default is DISPARITY_HOME, else ./.disparity.
        deps: The assets that write the records, as keys such as "marts/quotes", or as assets.
        key_prefix: What goes before every asset key, such as "compliance/fairness".
        reports_url: Where the team serves the home's reports/. Without it, metadata gives paths.
        automation_sensor: Whether to bring a running sensor for the automation condition. Turn it
            off if one of the team's own already targets every asset.

    Example:
        audit = DisparityAudit(settings="audit.toml", home="/srv/audits", deps=["quotes"])
        defs = dg.Definitions.merge(team_definitions, audit.definitions())
    """

    settings: Annotated[str | Path, dg.Resolver(_relative_to_yaml, model_field_type=str)]
    home: Annotated[
        str | Path | None, dg.Resolver(_relative_to_yaml, model_field_type=str | None)
    ] = None
    deps: Annotated[Sequence[Upstream], dg.Resolver.default(model_field_type=list[str])] = ()
    key_prefix: Annotated[
        str | Sequence[str] | None, dg.Resolver.default(model_field_type=str | list[str] | None)
    ] = None
    reports_url: str | None = None
    automation_sensor: bool = True

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        audit, tree = self._audit(), context.component_tree
        proxied = _uses_proxy(audit)
        first = (
            proxied and _proxy_owners.setdefault((id(tree), audit.home), (tree, self))[1] == self
        )
        return self._definitions(audit, with_proxy=first)

    def definitions(self) -> dg.Definitions:
        """The same definitions, for a project that does not use components. Nothing is written."""
        audit = self._audit()
        return self._definitions(audit, with_proxy=_uses_proxy(audit))

    def _audit(self) -> Audit:
        prefix = self.key_prefix or ()
        home = Home(
            Home.locate(Path(self.home) if self.home else None),
            embedded=True,
            key_prefix=tuple(prefix.strip("/").split("/") if isinstance(prefix, str) else prefix),
            published_at=self.reports_url.rstrip("/") if self.reports_url else None,
        )
        return Audit.load(home, Path(self.settings).expanduser())

    def _definitions(self, audit: Audit, *, with_proxy: bool) -> dg.Definitions:
        given = [self.deps] if isinstance(self.deps, str) else self.deps
        deps = [key for each in given for key in _keys(each)]
        common = dg.Definitions(
            assets=_shared_assets(audit.home) if with_proxy else [],
            sensors=[_automation_sensor(audit)] if deps and self.automation_sensor else [],
            resources={WORK_PROVIDER: work_provider},
        )
        return dg.Definitions.merge(common, audit_definitions(audit, deps), automation(audit, deps))


def _uses_proxy(audit: Audit) -> bool:
    return any(stage in SHARED for stage in stages_of(audit.spec))


def _keys(upstream: Upstream) -> list[dg.AssetKey]:
    if isinstance(upstream, dg.AssetsDefinition):
        return sorted(upstream.keys)
    if isinstance(upstream, dg.AssetSpec):
        return [upstream.key]
    if isinstance(upstream, dg.AssetKey):
        return [upstream]
    return [dg.AssetKey(upstream.split("/") if isinstance(upstream, str) else upstream)]


def _automation_sensor(audit: Audit) -> dg.SensorDefinition:
    """A running sensor for the automation condition. Dagster's default one starts out stopped."""
    return dg.AutomationConditionSensorDefinition(
        f"{audit.registration.identifier}_upstream",
        target=dg.AssetSelection.assets(asset_key(intake, audit.home, audit.registration)),
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Reads the records again when an upstream asset has been materialized.",
    )
