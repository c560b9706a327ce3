"""One audit of a data frame, without Dagster."""

from collections.abc import Mapping, Sequence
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
from fairness_core.report import Provenance, Report, build_report, installed_versions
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
    kind: Literal["continuous", "binary"] = "continuous",
    threshold: float | None = None,
    features: Sequence[str] = (),
    surname: str | None = None,
    first_name: str | None = None,
    reported_group: str | None = None,
    probabilities: Mapping[str, str] | None = None,
    truth: str | None = None,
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
    }
    decision = {"column": outcome, "favourable": favourable, "kind": kind, "threshold": threshold}
    laid_out = {
        "name": "audit",
        "records": "the data frame",
        "reference_group": reference_group,
        "seed": seed,
        "columns": columns | extra.pop("columns", {}),
        "outcome": decision | extra.pop("outcome", {}),
    }
    spec = parse_spec(laid_out | extra, "audit()")
    with TemporaryDirectory() as scratch:
        return _run(frame, spec, name_proxy, Path(scratch), progress)


def estimates(report: Report) -> pd.DataFrame:
    """A report's estimates, one row each, with the verdict beside the headline rows."""
    verdicts = {(row.measure, row.group): row.verdict for row in report.findings}
    return pd.DataFrame(
        row.model_dump()
        | {"verdict": verdicts.get((row.measure, row.group)) if row.headline else None}
        for row in report.estimates
    )


def _run(
    frame: pd.DataFrame,
    spec: AuditSpec,
    name_proxy: proxy.NameProxy | None,
    scratch: Path,
    progress: Progress,
) -> Report:
    rows, records = from_frame(frame, spec)
    table, summary, calibration = Table.of(rows), None, None
    checks = _passing(steps.check_records(table, records, PERIOD, spec))
    if spec.columns.has_names and not spec.columns.probabilities:
        census, out = (name_proxy or _own_proxy(progress), proxy.build_geography()), scratch / "p"
        summary, valid = steps.proxy_records(table, *census, spec, out, progress)
        checks += _passing([geography_is_valid(census[1]), valid])
        table = Table.of(pd.concat([rows, Table.open(out).frame()], axis=1))
        calibration = steps.calibrate(table, *census, summary, spec)
        _passing(calibration.checks)
    sample = Sample(table, spec)
    membership = steps.fit_membership(sample)
    model = steps.fit_tarnet(sample, membership, progress)
    checks += _passing([steps.draw_samples(sample, model, scratch / "draws", progress)[1]])
    disparities = steps.estimate_disparities(sample, membership, model)
    shift = steps.detect_shift(sample, membership, earlier=[])
    return build_report(
        spec,
        PERIOD,
        records=records,
        disparities=disparities,
        provenance=Provenance(seed=spec.seed, versions=installed_versions()),
        equality=steps.assess_equality(sample, membership, shift),
        shift=shift,
        bounds=steps.disparity_bounds(sample, membership, Table.open(scratch / "draws")),
        segments=steps.audit_segments(sample, membership, disparities, progress),
        proxy=summary,
        calibration=calibration,
        training=model.training,
        checks=checks,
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
