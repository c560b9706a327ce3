"""Audits of a data frame, without Dagster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import pandas as pd

from fairness_core import proxy, steps
from fairness_core.data.sample import Sample
from fairness_core.data.table import Table
from fairness_core.errors import InputError
from fairness_core.expectations import count_failures, geography_is_valid
from fairness_core.progress import Progress, silent
from fairness_core.report import Provenance, Report, installed_versions
from fairness_core.results import Check
from fairness_core.sources import from_frame
from fairness_core.spec import AuditSpec, parse_spec

PERIOD = "all"
_trained: list[proxy.NameProxy] = []


def audit(
    frame: pd.DataFrame,
    *,
    outcome: str,
    favourable: Literal["low", "high"],
    kind: Literal["continuous", "binary"] | None = None,
    threshold: float | None = None,
    features: Sequence[str] = (),
    surname: str | None = None,
    first_name: str | None = None,
    reported_group: str | None = None,
    probabilities: Mapping[str, str] | None = None,
    truth: str | None = None,
    weight: str | None = None,
    cluster: str | None = None,
    reference_group: str = "white",
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    name_proxy: proxy.NameProxy | None = None,
    progress: Progress = silent,
) -> Report:
    """Audit `frame` as one period, and return the report that the pipeline would.

    The arguments are the audit.toml settings of the same names. `probabilities` maps each group
    to a column of calibrated probabilities from any proxy. `settings` holds any others, laid out
    as in the file. With names and no `name_proxy`, one is trained, once per process.

    >>> frame = pd.DataFrame({"sex": ["f", "m"] * 50, "price": range(100)})
    >>> report = audit(
    ...     frame, outcome="price", favourable="low", reported_group="sex", reference_group="m"
    ... )
    >>> estimates(report).query("measure == 'raw_gap'")["estimate"].round(6).item()
    -1.0
    """
    extra = dict(settings or {})
    columns = {
        "surname": surname,
        "first_name": first_name,
        "reported_group": reported_group,
        "probabilities": dict(probabilities or {}),
        "features": features,
        "truth": truth,
        "weight": weight,
        "cluster": cluster,
    }
    decision = {"column": outcome, "favourable": favourable, "threshold": threshold}
    decision |= {"kind": kind} if kind else {}  # Unless it is stated, codes are not averaged.
    laid_out = {
        "reference_group": reference_group,
        "seed": seed,
        "columns": columns | extra.pop("columns", {}),
        "outcome": decision | extra.pop("outcome", {}),
    }
    spec = frame_settings(laid_out | extra, "audit()")
    if len(spec.questions) > 1:
        raise InputError(
            "These settings ask several questions. audit_all() gives a report of each."
        )
    return audit_all(frame, spec, name_proxy=name_proxy, progress=progress)[0]


def audit_all(
    frame: pd.DataFrame,
    settings: Mapping[str, Any] | AuditSpec,
    *,
    name_proxy: proxy.NameProxy | None = None,
    progress: Progress = silent,
) -> list[Report]:
    """Audit `frame` as one period, and return a report for each outcome and attribute.

    `settings` is laid out as audit.toml, and needs no `name` or `records`.

    >>> frame = pd.DataFrame({"sex": ["F", "M"] * 50, "age": range(20, 120), "price": range(100)})
    >>> settings = {
    ...     "attributes": ["sex", "age"],
    ...     "columns": {"sex": "sex", "age": "age"},
    ...     "outcome": {"column": "price", "favourable": "low"},
    ... }
    >>> [report.compared for report in audit_all(frame, settings)]
    [['female'], ['62_and_over']]
    """
    spec = frame_settings(settings, "audit_all()")
    people = Run.of(frame, spec, name_proxy, progress)
    return [people.asking(spec.asking(question)).get("report") for question in spec.questions]


def estimates(report: Report) -> pd.DataFrame:
    """A report's estimates, one row each, with the verdict beside the headline rows."""
    verdicts = {(row.measure, row.group): row.verdict for row in report.findings}
    return pd.DataFrame(
        row.model_dump()
        | {"verdict": verdicts.get((row.measure, row.group)) if row.headline else None}
        for row in report.estimates
    )


def frame_settings(settings: Mapping[str, Any] | AuditSpec, source: str) -> AuditSpec:
    """Settings for a frame, which needs no name and no files."""
    if isinstance(settings, AuditSpec):
        return settings
    given = {key: value for key, value in settings.items() if key != "source"}
    return parse_spec({"name": "audit", "records": "the data frame"} | given, source)


@dataclass(frozen=True)
class Run:
    """The steps on one data frame, each made in memory when it is first needed."""

    known: dict[str, Any]
    checks: list[Check]

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        spec: AuditSpec,
        name_proxy: proxy.NameProxy | None = None,
        progress: Progress = silent,
    ) -> "Run":
        """With the records read, checked and proxied, once for all the questions asked of them."""
        rows, summary = from_frame(frame, spec)
        known = {"spec": spec, "period": PERIOD, "summary": summary, "progress": progress}
        known |= dict.fromkeys(("read", "rows", "table"), Table.of(rows))
        known |= {"validate": count_failures, "earlier": [], "searched": None, "planned": None}
        run = cls(known | ({"name_proxy": name_proxy} if name_proxy else {}), [])
        for name in steps.TABLES["sample"]:
            run.get(name)
        return run

    def asking(self, spec: AuditSpec, **given: Any) -> "Run":
        """The run of the one question that `spec` asks."""
        return Run(self.known | {"spec": spec} | given, list(self.checks))

    def get(self, name: str) -> Any:
        if name not in self.known:
            self.known[name] = self._make(name) if steps.applies(name, self.known["spec"]) else None
        return self.known[name]

    def _make(self, name: str) -> Any:
        match name:
            case "name_proxy":
                return _own_proxy(self.get("progress"))
            case "geography_table":
                self.checks.extend(
                    _passing([geography_is_valid(geography := proxy.build_geography())])
                )
                return geography
            case "sample":
                return Sample.asked(self.get("table"), self.get("spec"))
            case "training":
                return self.get("bayesian_tarnet").training
            case "provenance":
                return Provenance(seed=self.get("spec").seed, versions=installed_versions())
            case "checks":
                return self.checks
        for need in steps.needs(name):
            self.get(need)
        with TemporaryDirectory() as out:
            result, checks = steps.run(name, lambda n: Path(out) if n == "out" else self.get(n))
            self.checks.extend(_passing(result if name == "records" else checks))
            _passing(getattr(result, "checks", []))
            if name == "proxied_records":
                parts = [self.get("rows").frame(), Table.open(Path(out)).frame()]
                self.known["table"] = Table.of(pd.concat(parts, axis=1))
            elif name == "mc_samples":
                self.known["draws"] = Table.of(Table.open(Path(out)).frame())
        return result


def _passing(checks: list[Check]) -> list[Check]:
    """The checks, unless one has failed that would stop the pipeline."""
    if failed := [check for check in checks if check.blocking and not check.passed]:
        raise InputError(" ".join(check.message for check in failed))
    return checks


def _own_proxy(progress: Progress) -> proxy.NameProxy:
    if not _trained:
        _trained.append(proxy.NameProxy.train(proxy.build_name_tables(), progress=progress))
    return _trained[0]
