"""The stages that hold a row per person: the records, and their group probabilities."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairness_core import proxy
from fairness_core.data import columns as c
from fairness_core.proxy.results import ProxySummary
from fairness_core.spec import AuditSpec
from pipelines.stages.census import geography_table, load_proxy, name_proxy
from pipelines.store.entries import Made
from pipelines.store.work import Stage, Work, stage

if TYPE_CHECKING:
    from fairness_core.data.table import Table

_NAMES_AND_PLACES = (c.SURNAME, c.FIRST_NAME, c.FULL_NAME, c.ZIP, c.TRACT)


def columns(work: Work, *, only: tuple[str, ...] = ("",), but: tuple[str, ...] = ()) -> Any:
    """The hashes of the period's columns whose names start with one of `only` and none of `but`."""
    hashes = work.audit.summary.periods[work.period].hashes
    return {n: h for n, h in hashes.items() if n.startswith(only) and not n.startswith(but)}


def table(work: Work, *beside: Stage) -> "Table":
    """The period's records, with the columns of those stages `beside` that the audit has."""
    from fairness_core.data.table import Table

    folders = [work.get(stage).folder for stage in beside if stage.applies(work.spec)]
    return Table.open(work.audit.intake.folder / work.period, *folders, runner=work.runner)


def _uses_proxy(spec: AuditSpec) -> bool:
    return spec.columns.has_names and not spec.columns.probabilities


def _records_inputs(work: Work) -> dict[str, Any]:
    summary, limit = work.audit.summary, work.spec.policy.max_set_aside
    return {
        "columns": columns(work),
        "set_aside": [summary.periods[work.period].reasons, summary.undated],
        # Not the share itself, which moves a little with every new period if rows lack dates.
        "limit": [limit, summary.set_aside_share(work.period) > limit],
        "settings": work.spec.outcome.kind,
    }


@stage(
    version="1",
    inputs=_records_inputs,
    blocking=True,
    checks={
        "records_are_valid": "There are records, and outcomes and truth are what the settings say.",
        "few_rows_set_aside": "No more rows were set aside than policy.max_set_aside allows.",
    },
)
def records(work: Work, out: Path) -> Made:
    """One row per usable record of the period, typed and under the product's column names."""
    from fairness_core import steps
    from pipelines.defs.expectations import validate

    summary = work.audit.summary
    counts = summary.periods[work.period]
    checks = steps.check_records(table(work), summary, work.period, work.spec, validate)
    facts = {
        "rows": counts.audited,
        "set aside": counts.set_aside,
        "with a reported group": counts.reported,
        "with truth": counts.with_truth,
    }
    return Made(checks=checks, facts={**facts})


@stage(
    version="1",
    needs=(records, name_proxy, geography_table),
    applies=_uses_proxy,
    inputs=lambda work: {
        "columns": columns(work, only=_NAMES_AND_PLACES),
        "settings": work.spec.proxy,
        **work.keys(name_proxy, geography_table),
    },
    blocking=True,
    checks={"proxied_records_are_valid": "Each record has probabilities that sum to one."},
)
def proxied_records(work: Work, out: Path) -> Made:
    """One row per record: the likelihood of its names in each group, and its probabilities."""
    from fairness_core import steps
    from pipelines.defs.expectations import validate

    summary, valid = steps.proxy_records(
        table(work), *load_proxy(work), work.spec, out, work.progress, validate
    )
    shares = {f"share of {group}": share for group, share in summary.shares.items()}
    return Made(summary, [valid], {"rows": summary.rows, **shares})


@stage(
    version="1",
    needs=(proxied_records,),
    applies=_uses_proxy,
    inputs=lambda work: {
        "columns": columns(work, only=(c.REPORTED_GROUP,)),
        "settings": [work.spec.seed, work.spec.policy.min_cell],
        **work.keys(proxied_records),
    },
    blocking=True,
    checks=proxy.CALIBRATION_CHECKS,
    warnings=proxy.WARNINGS,
)
def proxy_calibration(work: Work, out: Path) -> Made:
    """How far the probabilities can be trusted: on held-out names, and on reported groups."""
    from fairness_core import steps

    summary = work.get(proxied_records).result(ProxySummary)
    found = steps.calibrate(table(work, proxied_records), *load_proxy(work), summary, work.spec)
    return Made(found, found.checks, {"reported rows": found.reported_rows})
