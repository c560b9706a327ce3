"""Data-quality expectations for each stored table. Only counts of failures are reported."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairness_core.checks import checked
from fairness_core.data import columns as c
from fairness_core.data.table import Array, Table
from fairness_core.group_words import PROXY_GROUPS
from fairness_core.results import Check
from fairness_core.sources.summary import RecordsSummary
from fairness_core.spec import AuditSpec

_LARGEST = float(np.finfo(float).max)
_NEARLY_ONE = (1 - 1e-4, 1 + 1e-4)
"""Wide enough for the rounding of six single-precision numbers."""
BLOCKS_AT_ONCE = 8
"""A judgement: a million rows, or 8 MB a column, repay the fixed cost of a validator's call."""


class Between(NamedTuple):
    """Each value of a column lies within these limits, the limits included."""

    column: str
    low: float = -_LARGEST
    high: float = _LARGEST


Suite = dict[str, Between]
"""Range expectations, keyed by the sentence that each asserts."""
Validator = Callable[[Suite, pd.DataFrame], dict[str, int]]
"""How many rows fail each expectation that is not met. The pipeline's is Great Expectations."""


def count_failures(suite: Suite, frame: pd.DataFrame) -> dict[str, int]:
    """The validator of the Python API."""
    outside = {claim: ~frame[e.column].between(e.low, e.high) for claim, e in suite.items()}
    return {claim: int(rows.sum()) for claim, rows in outside.items() if rows.any()}


def name_tables_are_valid(tables: pd.DataFrame, validate: Validator = count_failures) -> Check:
    frame = _extremes(tables[list(PROXY_GROUPS)]).assign(
        length=tables["name"].str.len().fillna(0),
        repeats=tables.duplicated(["part", "source", "name"]).astype(int),
        listed=tables.groupby(["part", "source"])["name"].transform("size"),
    )
    suite = {
        "no name is blank": Between("length", 1),
        "no name is listed twice": Between("repeats", 0, 0),
        "each file lists at least 1,000 names": Between("listed", 1000),
        "no share is negative": Between("least", 0, 1),
        "each name's shares sum to one": Between("total", *_NEARLY_ONE),
    }
    return _check("name_tables_are_valid", suite, [frame], validate)


def geography_is_valid(geography: pd.DataFrame, validate: Validator = count_failures) -> Check:
    frame = _extremes(geography[list(PROXY_GROUPS)]).assign(
        repeats=geography["code"].duplicated().astype(int),
        well_formed=geography["code"].str.fullmatch(r"\d{5}|\d{11}").astype(int),
    )
    suite = {
        "each place is listed once": Between("repeats", 0, 0),
        "codes have 5 or 11 digits": Between("well_formed", 1, 1),
        "no count is negative": Between("least", 0),
    }
    return _check("geography_is_valid", suite, [frame], validate)


def check_records(
    table: Table, summary: RecordsSummary, period: str, spec: AuditSpec, validate: Validator
) -> list[Check]:
    """Check that the period's records fit the settings, and that few rows were unusable.

    With several questions, the period is blocked only if the question with the fewest unusable rows
    has too many. Each question's report also has a check of its own.
    """
    each = (summary.asked(question) for question in spec.questions)
    best = min(each, key=lambda asked: asked.set_aside_share(period))
    few_set_aside = best.check_set_aside(period, spec.policy.max_set_aside)
    return [records_are_valid(table, spec, validate), few_set_aside]


def records_are_valid(table: Table, spec: AuditSpec, validate: Validator = count_failures) -> Check:
    """Check the outcomes, weights and truth. Blank outcomes pass: they are counted elsewhere."""
    suite, columns = {}, []
    for outcome in spec.all_outcomes:
        columns.append(column := spec.stored(c.OUTCOME, outcome))
        which = f' of "{outcome.label}"' if spec.outcomes else ""
        suite[f"outcomes{which} are finite"] = Between(column)
        if outcome.kind == "binary":
            suite[f"outcomes{which} are 0 or 1"] = Between(f"stray {column}", 0, 0)
        if (weight := spec.stored(c.WEIGHT, outcome)) in table.columns:
            columns.append(weight)
            suite[f"no weight{which} is negative"] = Between(weight, 0)
    if c.TRUTH in table.columns:
        columns.append(c.TRUTH)
        suite["truth is 0, 1 or unknown"] = Between(f"stray {c.TRUTH}", 0, 0)

    def measure(block: pd.DataFrame) -> pd.DataFrame:
        known = block.fillna(0)
        return known.join((known * (1 - known)).add_prefix("stray "))

    return _check("records_are_valid", suite, _blocks(table, measure, columns), validate)


def proxied_records_are_valid(out: Path, spec: AuditSpec, validate: Validator) -> Check:
    table = Table.open(out)
    p = [column for column in table.columns if column.startswith(c.PROBABILITY)]
    likelihoods = [x for x in table.columns if x.startswith((c.NAME_LIKELIHOOD, c.SEX_LIKELIHOOD))]

    def measure(block: pd.DataFrame) -> pd.DataFrame:
        # Where only sex is proxied there are no probabilities, but its likelihoods sum to one too.
        return _extremes(block[p or likelihoods]).assign(
            missing=block[c.PROXY_SOURCE].isna().astype(int),
            likelihood=_extremes(block[likelihoods])["least"],
        )

    suite = {
        "each record has a source": Between("missing", 0, 0),
        "no probability is negative": Between("least", 0, 1),
        "each record's probabilities sum to one": Between("total", *_NEARLY_ONE),
        "no name rules out a group": Between("likelihood", float(np.finfo(float).tiny)),
    }
    blocks = _blocks(table, measure, [*p, *likelihoods, c.PROXY_SOURCE])
    return _check("proxied_records_are_valid", suite, blocks, validate)


def samples_are_valid(out: Path, spec: AuditSpec, validate: Validator) -> Check:
    table, draws = Table.open(out), pd.read_parquet(out / c.DRAWS_FILE)
    groups = c.members(c.MC_MEAN, table.columns)
    means, deviations = c.family(c.MC_MEAN, groups), c.family(c.MC_DEVIATION, groups)
    finite = draws[np.isfinite(draws["mean"])]
    fewest = finite["group"].value_counts().reindex(groups, fill_value=0).min()

    def measure(block: pd.DataFrame) -> pd.DataFrame:
        deviation = _extremes(block[deviations])["least"]
        return _extremes(block[means]).assign(deviation=deviation, draws=fewest)

    limits = (0, 1) if spec.outcome.kind == "binary" else (-_LARGEST, _LARGEST)
    suite = {
        "no prediction is missing or too low": Between("least", *limits),
        "no prediction is too high": Between("most", *limits),
        "no deviation is missing or negative": Between("deviation", 0),
        "each group has every draw": Between("draws", spec.model.draws, spec.model.draws),
    }
    blocks = _blocks(table, measure, [*means, *deviations])
    return _check("samples_are_valid", suite, blocks, validate)


def _extremes(columns: pd.DataFrame) -> pd.DataFrame:
    """Each row's least, greatest and total. Expectations skip NaN, so it becomes minus infinity."""
    values: Array = columns.fillna(-np.inf).to_numpy(np.float64)
    found = {"least": values.min(axis=1), "most": values.max(axis=1), "total": values.sum(axis=1)}
    return pd.DataFrame(found, columns.index)


def _blocks(
    table: Table, measure: Callable[[pd.DataFrame], pd.DataFrame], columns: list[str]
) -> Iterable[pd.DataFrame]:
    """Measure each block in this process, since Dask workers would only send every row back."""
    return replace(table, runner=map).map(measure, columns) if table.blocks else []


def _check(name: str, suite: Suite, frames: Iterable[pd.DataFrame], validate: Validator) -> Check:
    failures: Counter[str] = Counter()
    rows, tested = 0, list(dict.fromkeys(each.column for each in suite.values()))
    blocks = (frame[tested] for frame in frames if len(frame))
    while some := list(islice(blocks, BLOCKS_AT_ONCE)):
        batch = pd.concat(some, ignore_index=True)
        rows += len(batch)
        failures.update(validate(suite, batch))
    unmet = "; ".join(
        f"{each} ({failures[each]:,} rows do not)" for each in suite if failures[each]
    )
    met = f"All {len(suite)} expectations hold in {rows:,} rows."
    message = f"Expected that {unmet}." if failures else met if rows else "No row is usable."
    figures = {"rows": rows, "expectations": len(suite), "unmet": len(failures)}
    # An empty table meets every expectation about values.
    return checked(name, rows > 0 and not failures, figures, message)
