"""Great Expectations suites. Only counts leave this module, since its results can quote values."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from fairness_core.data import columns as c
from fairness_core.data.table import Table
from fairness_core.proxy import GROUPS
from fairness_core.results import Check
from fairness_core.spec import AuditSpec

os.environ["GX_ANALYTICS_ENABLED"] = "false"  # read when the library is imported
import great_expectations as gx
from great_expectations import expectations as gxe
from great_expectations.data_context.types.base import ProgressBarsConfig

_COUNTS_ONLY = {"result_format": "BASIC", "partial_unexpected_count": 0}
_LARGEST = float(np.finfo(float).max)
_NEARLY_ONE = (1 - 1e-4, 1 + 1e-4)

Suite = dict[str, gxe.Expectation]
"""Expectations, by what each asserts."""


def name_tables_are_valid(tables: pd.DataFrame) -> Check:
    shares = tables[GROUPS].to_numpy()
    frame = pd.DataFrame(
        {
            "length": tables["name"].str.len().fillna(0),
            "repeated": tables.duplicated(["part", "source", "name"]),
            "listed": tables.groupby(["part", "source"])["name"].transform("size"),
            **_extremes(shares),
        }
    )
    suite = {
        "no name is blank": _between("length", 1, None),
        "no name is listed twice": gxe.ExpectColumnValuesToBeInSet(
            column="repeated", value_set=[False]
        ),
        "each file lists at least 1,000 names": _between("listed", 1000, None),
        "no share is negative": _between("least", 0, 1),
        "each name's shares sum to one": _between("total", *_NEARLY_ONE),
    }
    return _check("name_tables_are_valid", suite, [frame])


def geography_is_valid(geography: pd.DataFrame) -> Check:
    frame = pd.DataFrame({"code": geography["code"], **_extremes(geography[GROUPS].to_numpy())})
    suite = {
        "each place is listed once": gxe.ExpectColumnValuesToBeUnique(column="code"),
        "codes have 5 or 11 digits": gxe.ExpectColumnValuesToMatchRegex(
            column="code", regex=r"^(?:\d{5}|\d{11})$"
        ),
        "no count is negative": _between("least", 0, None),
    }
    return _check("geography_is_valid", suite, [frame])


def records_are_valid(table: Table, spec: AuditSpec) -> Check:
    suite = {
        "each record has an outcome": gxe.ExpectColumnValuesToNotBeNull(column=c.OUTCOME),
        "outcomes are finite": _between(c.OUTCOME, -_LARGEST, _LARGEST),
    }
    if spec.outcome.kind == "binary":
        suite["outcomes are 0 or 1"] = _zero_or_one(c.OUTCOME)
    if c.TRUTH in table.columns:
        suite["truth is 0, 1 or unknown"] = _zero_or_one(c.TRUTH)
    columns = [column for column in (c.OUTCOME, c.TRUTH) if column in table.columns]
    return _check("records_are_valid", suite, _blocks(table, pd.DataFrame, columns))


def few_rows_set_aside(share: float, reasons: dict[str, int], spec: AuditSpec) -> Check:
    limit = spec.policy.max_set_aside
    message = f"{share:.1%} of rows were set aside, and policy.max_set_aside allows {limit:.1%}."
    if reasons:
        message += " " + "; ".join(f"{reason}: {rows:,}" for reason, rows in reasons.items()) + "."
    figures = {"value": round(share, 12), "maximum": limit}
    check = Check(name="few_rows_set_aside", passed=False, blocking=True, message=message)
    return within_limits([check.model_copy(update={"figures": figures})])[0]


def proxied_records_are_valid(table: Table) -> Check:
    probabilities, likelihoods = (c.family(p, GROUPS) for p in (c.PROBABILITY, c.NAME_LIKELIHOOD))

    def measure(block: pd.DataFrame) -> pd.DataFrame:
        return block[[c.PROXY_SOURCE]].assign(
            likelihood=_extremes(block[likelihoods].to_numpy())["least"],
            **_extremes(block[probabilities].to_numpy()),
        )

    suite = {
        "each record has a source": gxe.ExpectColumnValuesToNotBeNull(column=c.PROXY_SOURCE),
        "no probability is negative": _between("least", 0, 1),
        "each record's probabilities sum to one": _between("total", *_NEARLY_ONE),
        "no name rules out a group": gxe.ExpectColumnValuesToBeBetween(
            column="likelihood", min_value=0, strict_min=True
        ),
    }
    blocks = _blocks(table, measure, [*probabilities, *likelihoods, c.PROXY_SOURCE])
    return _check("proxied_records_are_valid", suite, blocks)


def samples_are_valid(table: Table, draws: pd.DataFrame, spec: AuditSpec) -> Check:
    groups = c.members(c.MC_MEAN, table.columns)
    means, deviations = c.family(c.MC_MEAN, groups), c.family(c.MC_DEVIATION, groups)
    finite = draws[np.isfinite(draws["mean"])]
    fewest_draws = finite["group"].value_counts().reindex(groups, fill_value=0).min()

    def measure(block: pd.DataFrame) -> pd.DataFrame:
        deviation = _extremes(block[deviations].to_numpy())["least"]
        extremes = _extremes(block[means].to_numpy())
        return pd.DataFrame({"deviation": deviation, "draws": fewest_draws, **extremes})

    limits = (0, 1) if spec.outcome.kind == "binary" else (-_LARGEST, _LARGEST)
    suite = {
        "no prediction is missing or too low": _between("least", *limits),
        "no prediction is too high": _between("most", *limits),
        "no deviation is missing or negative": _between("deviation", 0, _LARGEST),
        "each group has every draw": _between("draws", spec.model.draws, spec.model.draws),
    }
    return _check("samples_are_valid", suite, _blocks(table, measure, [*means, *deviations]))


def within_limits(checks: Sequence[Check]) -> list[Check]:
    """The checks, each decided by whether its `value` lies within its `minimum` and `maximum`."""
    figures = {str(number): check.figures for number, check in enumerate(checks)}
    suite = {
        column: _between(column, each.get("minimum"), each.get("maximum"))
        for column, each in figures.items()
    }
    frame = pd.DataFrame([{column: each["value"] for column, each in figures.items()}])
    failures = _failures(suite, frame)
    return [
        check.model_copy(update={"passed": column not in failures})
        for column, check in zip(figures, checks, strict=True)
    ]


def _extremes(values: np.ndarray) -> dict[str, np.ndarray]:
    """Each row's least, greatest and total. Expectations skip NaN, so it becomes minus infinity."""
    values = np.where(np.isnan(values), -np.inf, values.astype(np.float64))
    return {"least": values.min(axis=1), "most": values.max(axis=1), "total": values.sum(axis=1)}


def _between(column: str, low: float | None, high: float | None) -> gxe.Expectation:
    return gxe.ExpectColumnValuesToBeBetween(column=column, min_value=low, max_value=high)


def _zero_or_one(column: str) -> gxe.Expectation:
    return gxe.ExpectColumnValuesToBeInSet(column=column, value_set=[0, 1])


def _blocks(
    table: Table, measure: Callable[[pd.DataFrame], pd.DataFrame], columns: list[str]
) -> Iterable[pd.DataFrame]:
    """Read here, since a cluster would only send every row back."""
    return replace(table, runner=map).map(measure, columns) if table.blocks else []


def _check(name: str, suite: Suite, frames: Iterable[pd.DataFrame]) -> Check:
    failures: Counter[str] = Counter()
    rows = 0
    for frame in frames:
        failures.update(_failures(suite, frame))
        rows += len(frame)
    unmet = "; ".join(f"{claim} ({count:,} rows do not)" for claim, count in failures.items())
    met = f"All {len(suite)} expectations hold in {rows:,} rows."
    return Check(
        name=name,
        # An empty table meets every expectation about values.
        passed=rows > 0 and not failures,
        blocking=True,
        message=f"Expected that {unmet}." if failures else met if rows else "No row is usable.",
        figures={"rows": rows, "expectations": len(suite), "unmet": len(failures)},
    )


def _failures(suite: Suite, frame: pd.DataFrame) -> dict[str, int]:
    """How many rows fail each expectation that is not met. Results come back in any order."""
    labelled = [each.copy(update={"meta": {"claim": claim}}) for claim, each in suite.items()]
    batch = _batches().get_batch({"dataframe": frame})
    outcome = batch.validate(gx.ExpectationSuite("suite", labelled), result_format=_COUNTS_ONLY)
    return {
        result.expectation_config.meta["claim"]: result.result.get("unexpected_count", len(frame))
        for result in outcome.results
        if not result.success
    }


@cache
def _batches() -> Any:
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("frames").add_dataframe_asset("frame")
    return asset.add_batch_definition_whole_dataframe("whole")
