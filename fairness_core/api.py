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
from fairness_core.home import locate_home
from fairness_core.progress import Progress, silent
from fairness_core.redlining_results import RedliningResult
from fairness_core.report import Provenance, Report, installed_versions
from fairness_core.results import Check
from fairness_core.sources import from_frame
from fairness_core.spec import AuditSpec, parse_spec
from fairness_core.verdicts.redlining import redlining_in_frame

PERIOD = "all"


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
    loss: str | None = None,
    weight: str | None = None,
    cluster: str | None = None,
    reference_group: str = "white",
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    name_proxy: proxy.NameProxy | None = None,
    progress: Progress = silent,
) -> Report:
    """Audit `frame` as one period, and return the report that the pipeline would.

    Give `surname`, `reported_group` or `probabilities`. Groups that are reported for some of the
    rows combine with either of the others.

    Args:
        frame: The records, one decision a row.
        outcome: The column under audit, such as a price or a denial.
        favourable: Whether a "low" or a "high" outcome is the better one for a person.
        kind: "continuous" (the default) or "binary". An outcome of a few small whole numbers must
            state it, so that codes are never averaged.
        threshold: At or above it, a continuous outcome is a positive decision. This gives it an
            adverse impact ratio.
        features: The columns of legitimate factors, for which the adjusted gap controls. Text and
            `category` columns are categorical.
        surname: The column of surnames, from which race is inferred.
        first_name: The column of first names, which sharpen that inference.
        reported_group: The column that holds each person's group, where it is known.
        probabilities: For each group, its column of calibrated probabilities from any proxy, such
            as BISG.
        truth: The yes-or-no column of what the decision tried to predict, such as a default. It is
            needed for proportional equality.
        loss: The column of the losses incurred over each row's exposure, against which a premium
            is tested.
        weight: The column that says how much each row counts, such as its exposure.
        cluster: The column whose rows are not independent, such as a household's id. Standard
            errors are then cluster-robust.
        reference_group: The group that the others are compared with.
        seed: The same frame and seed give the same report.
        settings: Any other settings, laid out as in audit.toml: `{"columns": {"zip": "zip"}}`.
        name_proxy: A trained `NameProxy`. With name columns and none given, it is the home's, or
            else the one in the user's cache, which is trained on first use in a minute or two.
        progress: Called with a label, the steps done and the steps in all.

    Returns:
        The `Report`, with every estimate, verdict and check.

    Raises:
        InputError: The settings or records are unusable, or a blocking check failed.

    Example:
        >>> frame = pd.DataFrame({"sex": ["f", "m"] * 50, "price": range(100)})
        >>> report = audit(
        ...     frame, outcome="price", favourable="low", reported_group="sex", reference_group="m"
        ... )
        >>> round(report.headline("raw_gap", "f").estimate, 6)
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
        "loss": loss,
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
    """Audit `frame` as one period, for each of several outcomes and attributes.

    Args:
        frame: The records, one decision a row.
        settings: An `AuditSpec`, or a mapping laid out as audit.toml, which needs no `name` or
            `records`.
        name_proxy: A trained `NameProxy`. With name columns and none given, it is the home's, or
            else the one in the user's cache, which is trained on first use in a minute or two.
        progress: Called with a label, the steps done and the steps in all.

    Returns:
        A `Report` for each outcome and attribute. Verdicts are corrected for multiple comparisons
        across all of them.

    Raises:
        InputError: The settings or records are unusable, or a blocking check failed.

    Example:
        >>> frame = pd.DataFrame({"sex": ["F", "M"] * 50, "age": range(20, 120), "fee": range(100)})
        >>> settings = {
        ...     "attributes": ["sex", "age"],
        ...     "columns": {"sex": "sex", "age": "age"},
        ...     "outcome": {"column": "fee", "favourable": "low"},
        ... }
        >>> [report.compared for report in audit_all(frame, settings)]
        [['female'], ['62_and_over']]
    """
    spec = frame_settings(settings, "audit_all()")
    people = Run.of(frame, spec, name_proxy, progress)
    return [people.asking(spec.asking(question)).get("report") for question in spec.questions]


def redlining(
    frame: pd.DataFrame,
    lender: str,
    *,
    policy: Mapping[str, Any] | None = None,
    **settings: Any,
) -> RedliningResult:
    """Compare a lender's share of applications and loans from minority tracts with its peers'.

    Args:
        frame: All lenders' records, one application a row. HMDA's columns are found by their names.
        lender: The lender under review, as the column of lenders has it.
        policy: Thresholds as under [policy]. `min_impact_ratio` is the limit on the ratio of the
            lender's share to its peers'.
        **settings: Any other key of [redlining], such as `lender_column`, `market`,
            `minority_share`, `date`, `peer_volume`, `tracts` or `shapes`.

    Returns:
        A `RedliningResult`. Its `markets` has a row for each market, year and basis (applications
        or originations), with the `share`, `peer_share`, `shortfall`, `p_value` and `verdict`.

    Raises:
        InputError: The lender is not in the frame, a market has no tracts, or the settings or the
            shapes are unusable.

    Example:
        >>> in_minority_tracts = {"A": 10, "B": 55, "C": 62, "D": 58, "E": 66, "F": 60, "G": 51}
        >>> frame = pd.DataFrame(
        ...     {"lei": lei, "city": "Springfield", "percent": 70 if row < count else 20}
        ...     for lei, count in in_minority_tracts.items()
        ...     for row in range(200)
        ... )
        >>> [row] = redlining(frame, "A", market="city", minority_share="percent").markets
        >>> row.share, round(row.shortfall), row.verdict
        (0.05, 49, 'disparity')
    """
    # An audit's settings need an outcome and a group, neither of which is read.
    unread = {"columns": {"reported_group": "group"}, "outcome": {"column": "outcome"}}
    unread["outcome"]["favourable"] = "low"
    given = {"redlining": {"lender": lender, **settings}, "policy": dict(policy or {})}
    return redlining_in_frame(frame, frame_settings(unread | given, "redlining()"))


def estimates(report: Report) -> pd.DataFrame:
    """A report's estimates as a data frame.

    Args:
        report: From `audit`, `audit_all` or `Report.load`.

    Returns:
        A row for each measure, group and estimator. Its columns include the `estimate`, its
        standard `error`, the 95% confidence interval (`low`, `high`) and the sensitivity range
        (`range_low`, `range_high`). A `headline` row has its `verdict`, if the measure gets one.

    Example:
        >>> frame = pd.DataFrame({"sex": ["f", "m"] * 50, "price": range(500, 600)})
        >>> frame.loc[frame["sex"] == "f", "price"] += 100
        >>> report = audit(
        ...     frame, outcome="price", favourable="low", reported_group="sex", reference_group="m"
        ... )
        >>> estimates(report).query("measure == 'raw_gap'")["verdict"].item()
        'disparity'
    """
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
        """A run whose records are read, checked and proxied, once for all its questions."""
        rows, summary = from_frame(frame, spec)
        known = {"spec": spec, "period": PERIOD, "summary": summary, "progress": progress}
        known["frame"] = frame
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
                return proxy.find_proxy(locate_home(), self.get("progress"))
            case "geography_table":
                self.checks.extend(
                    _passing([geography_is_valid(geography := proxy.build_geography())])
                )
                return geography
            case "sample":
                return Sample.asked(self.get("table"), self.get("spec"))
            case "markets":
                return redlining_in_frame(self.get("frame"), self.get("spec"))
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
