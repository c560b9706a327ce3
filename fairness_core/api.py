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
from fairness_core.expectations import geography_is_valid
from fairness_core.progress import Progress, silent
from fairness_core.proxy.results import Calibration, ProxySummary
from fairness_core.report import Provenance, Report, build_report, installed_versions
from fairness_core.results import Check
from fairness_core.sources import RecordsSummary, from_frame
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
    people = People.of(frame, spec, name_proxy, progress)
    return [_report(people, spec.asking(question), progress) for question in spec.questions]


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
class People:
    """A frame's records, read, checked and proxied once for all the questions asked of them."""

    table: Table
    records: RecordsSummary
    checks: list[Check]
    proxied: ProxySummary | None = None
    calibration: Calibration | None = None

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        spec: AuditSpec,
        name_proxy: proxy.NameProxy | None = None,
        progress: Progress = silent,
    ) -> "People":
        rows, records = from_frame(frame, spec)
        table = Table.of(rows)
        checks = _passing(steps.check_records(table, records, PERIOD, spec))
        if not spec.uses_proxy:
            return cls(table, records, checks)
        census = name_proxy or _own_proxy(progress), proxy.build_geography()
        with TemporaryDirectory() as out:
            summary, valid = steps.proxy_records(table, *census, spec, Path(out), progress)
            table = Table.of(pd.concat([rows, Table.open(Path(out)).frame()], axis=1))
        checks += _passing([geography_is_valid(census[1]), valid])
        calibration = steps.calibrate(table, *census, summary, spec)
        _passing(calibration.checks)
        return cls(table, records, checks, summary, calibration)


def _report(people: People, spec: AuditSpec, progress: Progress) -> Report:
    """The report of the one question that `spec` asks."""
    sample = Sample.asked(people.table, spec)
    membership = steps.fit_membership(sample)
    model = steps.fit_tarnet(sample, membership, progress)
    with TemporaryDirectory() as out:
        drawn = _passing([steps.draw_samples(sample, model, Path(out), progress)[1]])
        bounds = steps.disparity_bounds(sample, membership, Table.open(Path(out)))
    disparities = steps.estimate_disparities(sample, membership, model)
    shift = steps.detect_shift(sample, membership, earlier=[])
    return build_report(
        spec,
        PERIOD,
        records=people.records,
        disparities=disparities,
        provenance=Provenance(seed=spec.seed, versions=installed_versions()),
        equality=steps.assess_equality(sample, membership, shift),
        shift=shift,
        bounds=bounds,
        segments=steps.audit_segments(sample, membership, disparities, progress),
        proxy=people.proxied,
        calibration=people.calibration,
        training=model.training,
        checks=people.checks + drawn,
    )


def _passing(checks: list[Check]) -> list[Check]:
    """The checks, unless one has failed that would stop the pipeline."""
    if failed := [check for check in checks if check.blocking and not check.passed]:
        raise InputError(" ".join(check.message for check in failed))
    return checks


def _own_proxy(progress: Progress) -> proxy.NameProxy:
    if not _trained:
        _trained.append(proxy.NameProxy.train(proxy.build_name_tables(), progress=progress))
    return _trained[0]
