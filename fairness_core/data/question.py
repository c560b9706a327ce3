"""The stored records as one question sees them: its outcome, rows, features and weights."""

import operator
from functools import partial
from typing import NamedTuple

import pandas as pd

from fairness_core.data import columns as c
from fairness_core.data.attributes import with_groups
from fairness_core.data.table import Sums, Table
from fairness_core.data.view import Column, Formula, View
from fairness_core.errors import InputError
from fairness_core.spec import FEMALE, MALE, AuditSpec

_USABLE = "usable"


class Asked(NamedTuple):
    audited: Table
    set_aside: Table | None
    mean_weight: float
    book: Table


def asked_rows(records: Table, spec: AuditSpec) -> Asked:
    """The rows in scope with an outcome, and those without. This takes one narrow pass.

    A ratio of sums, Σ w y / Σ w d, is the mean of y / d with weights w d, and is audited as that.
    """
    outcome, per, amount, scope, own_weight = map(spec.stored, c.OF_AN_OUTCOME)
    in_scope: list[Column] = [s for s in (scope, c.KNOWN + spec.attribute) if s in records.columns]
    usable = Formula(pd.notna, [outcome])
    weight = _product([name for name in (own_weight, per) if name in records.columns])
    counted = {_USABLE: usable} | ({c.WEIGHT: weight} if weight else {})
    totals = records.seen_as(View(counted, in_scope)).sum(_totals, list(counted))
    if not totals["audited"]:
        question = f'"{spec.outcome.label}" by {spec.attribute}'
        raise InputError(f"No record of this period is in scope and usable for {question}.")
    rows, mean_weight = totals["audited"], totals["weight"] / totals["audited"]
    kept = [] if rows == records.rows else [*in_scope, usable]

    columns: dict[str, Column] = {name: name for name in records.columns if _stays(name, spec)}
    audited = records.seen_as(View(columns, kept), rows)
    columns = with_groups(columns, audited, spec)
    columns[c.OUTCOME] = Formula(operator.truediv, [outcome, per]) if spec.outcome.per else outcome
    if amount in records.columns:
        # The amount is the whole row's, and the row's weight will multiply it again.
        in_weight = [per] * bool(spec.outcome.per)
        in_weight += [own_weight] * (spec.outcome.amount == spec.weight_of(spec.outcome))
        divisor = _product(in_weight)
        columns[c.AMOUNT] = Formula(operator.truediv, [amount, divisor]) if divisor else amount
    if weight:
        columns[c.WEIGHT] = Formula(partial(_scaled, mean_weight), [weight])
    blank = View(columns, [*in_scope, Formula(pd.isna, [outcome])])
    set_aside = records.seen_as(blank, totals["blank"]) if totals["blank"] else None
    book = records.seen_as(View(columns), records.rows)
    return Asked(records.seen_as(View(columns, kept), rows), set_aside, mean_weight, book)


def asked_settings(spec: AuditSpec, audited: Table) -> AuditSpec:
    """Stated shares are of races. By sex they say nothing; by race and sex they are divided."""
    stated, shares = spec.proxy.shares, None
    if not stated or spec.attribute == "race":
        return spec
    women = [f"{c.PROBABILITY}{group}_{FEMALE}" for group in stated]
    if set(women) <= set(audited.columns):
        female = audited.sum(_total, women)["total"] / audited.rows
        sexes = {FEMALE: female, MALE: 1 - female}
        shares = {f"{g}_{sex}": stated[g] * part for g in stated for sex, part in sexes.items()}
    return spec.model_copy(update={"proxy": spec.proxy.model_copy(update={"shares": shares})})


def _stays(name: str, spec: AuditSpec) -> bool:
    """Whether a stored column is the question's under the same name."""
    for prefix, own in (c.FEATURE, spec.columns.features), (c.SEGMENT, spec.segments):
        if name.startswith(prefix):
            return name.removeprefix(prefix) in own
    return name.partition(":")[0] not in c.OF_AN_OUTCOME and not name.startswith(c.KNOWN)


def _product(names: list[str]) -> Column | None:
    return Formula(operator.mul, names) if len(names) == 2 else next(iter(names), None)


def _scaled(mean: float, weights: pd.Series) -> pd.Series:
    """A row that was set aside for its weight counts as an average one."""
    return (weights / mean).where(weights > 0, 1.0)


def _totals(block: pd.DataFrame) -> Sums:
    usable = block[_USABLE]
    weight = block[c.WEIGHT][usable] if c.WEIGHT in block else usable
    return {
        "audited": int(usable.sum()),
        "blank": int((~usable).sum()),
        "weight": float(weight.sum()),
    }


def _total(block: pd.DataFrame) -> Sums:
    return {"total": float(block.to_numpy().sum())}
