"""The records under audit: the outcome, features, weight and cluster that every measure reads."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairness_core.data import columns as c
from fairness_core.data.attributes import with_groups
from fairness_core.data.memo import memoised
from fairness_core.data.table import (
    BLOCK_ROWS,
    Array,
    Column,
    Formula,
    Summand,
    Sums,
    Table,
    View,
    drawn_rows,
    row_lottery,
)
from fairness_core.errors import InputError
from fairness_core.spec import FEMALE, MALE, AuditSpec

PILOT_ROWS = 250_000
"""How many rows the nuisance models learn from; the estimates themselves use every row.

A judgement: a group of 1% still has 2,500 rows, and the frame takes about 100 MB.
"""
_SCARCE = 10
"""Where no level has so few rows in the pilot, none is sought beyond it: by the Good-Turing
estimate, those that it lacks then hold no share of the records to speak of."""
_NEARLY = 1.25
"""A judgement: a draw that is larger than the pilot by less than this is not worth a pass."""
_NEARLY_WHOLE = 0.95
"""A judgement: so large a part of a book cannot differ from it in any share by over five points."""


@dataclass(frozen=True, eq=False)
class Sample:
    """One question's rows in a period or a segment, with the settings that they are under."""

    table: Table
    spec: AuditSpec
    set_aside: Table | None = None
    """The rows in scope whose outcome is unusable, if there are any."""
    mean_weight: float = 1.0
    """What the weights were divided by, so that they average one."""
    book: Table | None = None
    """All the period's records, where these rows were picked from them."""
    everyone: Table | None = None
    """The rows in scope with an outcome, if some of them have no group and so are not `table`'s."""

    @classmethod
    def asked(cls, records: Table, spec: AuditSpec) -> "Sample":
        """The stored `records` as one question sees them. `spec` comes from `AuditSpec.asking`."""
        rows = _question_rows(records, spec)
        return cls(rows.audited, _question_settings(spec, rows.audited), *rows[1:])

    @classmethod
    def of(cls, frame: pd.DataFrame, spec: AuditSpec, block_rows: int = BLOCK_ROWS) -> "Sample":
        """A frame in memory that has the stored columns."""
        return cls(Table.of(frame, block_rows), spec)

    def where(self, column: str, value: str) -> "Sample":
        """The rows in which `column` has `value`. Their weights keep the scale of the whole's."""
        set_aside = self.set_aside and self.set_aside.where(column, value)
        part = self.table.where(column, value)
        everyone, book = self.everyone and self.everyone.where(column, value), self.book
        return Sample(part, self.spec, set_aside, self.mean_weight, book or self.table, everyone)

    @property
    def rows(self) -> int:
        return self.table.rows

    @property
    def is_part(self) -> bool:
        """Whether this subset is so small that its groups' shares may not be the period's."""
        return self.book is not None and self.rows < _NEARLY_WHOLE * self.book.rows

    @cached_property
    def columns(self) -> list[str]:
        """All but the names themselves, which no estimate reads."""
        return [column for column in self.table.columns if column not in (*c.NAMES, c.PROXY_SOURCE)]

    @property
    def features(self) -> list[str]:
        return [column for column in self.columns if column.startswith(c.FEATURE)]

    @property
    def design_columns(self) -> list[str]:
        return [column for column in (c.WEIGHT, c.CLUSTER) if column in self.columns]

    @cached_property
    def pilot(self) -> pd.DataFrame:
        """A seeded draw of the rows, in memory: all of them, unless there are very many.

        Do not change it in place, since weights and predictions are memoised on it.
        """
        return memoised(self.table.sample(PILOT_ROWS, self.spec.seed, self.columns))

    @property
    def in_pilot(self) -> Callable[[pd.DataFrame], pd.DataFrame]:
        """Keeps the pilot's rows, of a block of any table that is derived from these records."""
        return partial(drawn_rows, PILOT_ROWS / max(self.rows, 1), self.spec.seed)

    @property
    def pilot_share(self) -> float:
        return len(self.pilot) / max(self.rows, 1)

    @cached_property
    def pilot_alone(self) -> "Sample":
        """The pilot as a sample in its own right."""
        alone = Sample.of(self.pilot, self.spec)
        vars(alone)["pilot"] = self.pilot
        return alone

    @cached_property
    def unseen_levels(self) -> dict[str, list[str]]:
        """By feature, the categories that the table has and the pilot lacks."""
        found = {}
        for column in self.features if self.pilot_share < 1 else ():
            if not pd.api.types.is_numeric_dtype(values := self.pilot[column]):
                seen = values.value_counts()
                if (seen < _SCARCE).any():
                    found[column] = sorted(self.table.counts(column).index.difference(seen.index))
        return {column: levels for column, levels in found.items() if levels}

    def draw(self, size: int) -> pd.DataFrame:
        """About `size` rows at random, or all of them. Where it can, it reads only the pilot."""
        if size > _NEARLY * PILOT_ROWS and self.pilot_share < 1:
            return self.table.sample(size, self.spec.seed, self.columns)
        share = size / max(self.rows, 1)
        return drawn_rows(share, self.spec.seed, self.pilot).reset_index(drop=True)

    def defer(self, function: Summand, columns: Sequence[str]) -> Callable[[], Sums]:
        """As `Table.defer`. The blocks also hold each row's weight and cluster, if it has them."""
        columns = list(dict.fromkeys([*columns, *self.design_columns]))
        if len(self.table.blocks) > 1 or self.rows > PILOT_ROWS:
            return self.table.defer(function, columns)
        # The pilot is the one block, and its weights and predictions are known already.
        return cache(lambda: function(memoised(self.pilot[columns], self.pilot)))


def row_weights(block: pd.DataFrame) -> Array:
    """(n, 1): how much each row counts. The weights of a sample average one."""
    return block[[c.WEIGHT]].to_numpy() if c.WEIGHT in block else np.ones((len(block), 1))


def units(block: pd.DataFrame) -> Array:
    """A number for each independent unit: the row's cluster, or else the row itself."""
    return block[c.CLUSTER if c.CLUSTER in block else c.ROW].to_numpy()


def unit_folds(block: pd.DataFrame, folds: int, seed: int) -> Array:
    """Each row's fold, at random, and the same for a whole cluster."""
    return (row_lottery(units(block), seed) * folds).astype(np.int64)


_USABLE = "usable"


class _QuestionRows(NamedTuple):
    audited: Table
    set_aside: Table | None
    mean_weight: float
    book: Table
    everyone: Table | None


def _question_rows(records: Table, spec: AuditSpec) -> _QuestionRows:
    """The rows in scope with an outcome, and those without. This takes one narrow pass.

    A ratio of sums, Σ w y / Σ w d, is the mean of y / d with weights w d, and is audited as that.
    """
    outcome, per, amount, scope, own_weight = map(spec.stored, c.OF_AN_OUTCOME)
    scoped: list[Column] = [scope] * (scope in records.columns)
    known: list[Column] = [name for name in records.columns if name == c.KNOWN + spec.attribute]
    in_scope = scoped + known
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
    if c.LOSS in records.columns and spec.tests_losses:
        columns |= _loss_rates(records, spec.outcome.loss_cap, weight)
    if weight:
        columns[c.WEIGHT] = Formula(partial(_scaled, mean_weight), [weight])
    blank = View(columns, [*in_scope, Formula(pd.isna, [outcome])])
    set_aside = records.seen_as(blank, totals["blank"]) if totals["blank"] else None
    book = records.seen_as(View(columns, known), None if known else records.rows)
    everyone = records.seen_as(View(columns, [*scoped, usable])) if known and kept else None
    audited = records.seen_as(View(columns, kept), rows)
    return _QuestionRows(audited, set_aside, mean_weight, book, everyone)


def _loss_rates(records: Table, cap: float | None, exposure: Column | None) -> dict[str, Column]:
    """Losses and claims per unit of exposure, so that weighted means are ratios of totals."""
    totals: dict[str, Column] = {
        c.LOSS: c.LOSS,
        c.CAPPED_LOSS: Formula(partial(_capped, cap), [c.LOSS]),
        c.CLAIMS: c.CLAIMS if c.CLAIMS in records.columns else Formula(_has_claim, [c.LOSS]),
    }
    if exposure is None:
        return totals
    return {name: Formula(_per_unit, [total, exposure]) for name, total in totals.items()}


def _capped(cap: float | None, losses: pd.Series) -> pd.Series:
    return losses.clip(upper=cap)


def _has_claim(losses: pd.Series) -> pd.Series:
    return (losses > 0).astype(float).where(losses.notna())


def _per_unit(totals: pd.Series, exposure: pd.Series) -> pd.Series:
    return totals / exposure.where(exposure > 0)


def _question_settings(spec: AuditSpec, audited: Table) -> AuditSpec:
    """Adapt `proxy.shares`, which are by race: drop them for sex, split them for race by sex."""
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
    return name.partition(":")[0] not in c.OF_AN_OUTCOME and not name.startswith((c.KNOWN, c.LOSS))


def _product(names: list[str]) -> Column | None:
    return Formula(operator.mul, names) if len(names) == 2 else next(iter(names), None)


def _scaled(mean: float, weights: pd.Series) -> pd.Series:
    """Weights over their mean. A row set aside for an unusable weight gets a weight of one."""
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
