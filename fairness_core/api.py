"""One audit of a data frame, without Dagster."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import pandas as pd

from fairness_core import proxy as proxies
from fairness_core.data.table import Table
from fairness_core.errors import InputError
from fairness_core.measures import disparity_bounds, estimate_disparities
from fairness_core.measures.segments import audit_segments
from fairness_core.monitoring import assess_equality
from fairness_core.progress import Progress, silent
from fairness_core.proxy.results import Calibration, ProxySummary
from fairness_core.report import Provenance, Report, build_report, installed_versions
from fairness_core.sources import from_frame
from fairness_core.spec import AuditSpec, parse_spec
from fairness_core.tarnet import fit_tarnet, summarise_draws

PERIOD = "all"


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
    name_proxy: "proxies.NameProxy | None" = None,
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
    return _run(frame, parse_spec(laid_out | extra, "audit()"), name_proxy, progress)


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
    name_proxy: "proxies.NameProxy | None",
    progress: Progress,
) -> Report:
    rows, records = from_frame(frame, spec)
    if (share := records.set_aside_share(PERIOD)) > spec.policy.max_set_aside:
        raise InputError(
            f"{share:.0%} of the rows are unusable, which is more than policy.max_set_aside. "
            + " ".join(records.notices)
        )
    summary = calibration = None
    if spec.columns.has_names:
        rows, summary, calibration = _with_proxy(rows, spec, name_proxy or _trained(progress))
    table = Table.of(rows)
    model = fit_tarnet(table, spec, progress)
    disparities = estimate_disparities(table, model, spec)
    sampled = Table.of(pd.concat([rows, summarise_draws(model, rows, spec)], axis=1))
    return build_report(
        spec,
        PERIOD,
        records=records,
        disparities=disparities,
        provenance=Provenance(seed=spec.seed, versions=installed_versions()),
        equality=assess_equality(table, None, spec),
        bounds=disparity_bounds(sampled, model, spec),
        segments=audit_segments(table, spec, disparities, progress) if spec.segments else None,
        proxy=summary,
        calibration=calibration,
        training=model.training,
    )


def _with_proxy(
    rows: pd.DataFrame, spec: AuditSpec, name_proxy: "proxies.NameProxy"
) -> tuple[pd.DataFrame, ProxySummary, Calibration]:
    geography = proxies.build_geography()
    with TemporaryDirectory() as folder:
        summary = proxies.proxy_records(Table.of(rows), name_proxy, geography, spec, Path(folder))
        proxied = pd.concat(Table.open(Path(folder)).map(pd.DataFrame), ignore_index=True)
    rows = pd.concat([rows, proxied], axis=1)
    calibration = proxies.calibrate(Table.of(rows), name_proxy, geography, summary, spec)
    if failed := [check for check in calibration.checks if check.blocking and not check.passed]:
        raise InputError(" ".join(check.message for check in failed))
    return rows, summary, calibration


@cache
def _trained(progress: Progress) -> "proxies.NameProxy":
    return proxies.NameProxy.train(proxies.build_name_tables(), progress=progress)
