"""Columns that are worked out as a block is read, so that one stored table serves many uses."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True, eq=False)
class Formula:
    """A function of stored columns, given by name, and of other formulas. It must pickle."""

    function: Callable[..., Any]
    arguments: Sequence["Formula | str"]


Column = Formula | str


@dataclass(frozen=True, eq=False)
class View:
    """Some rows of a stored table, under other columns."""

    columns: Mapping[str, Column]
    conditions: Sequence[Column] = ()
    """A row is in the view if each of these is true of it."""

    def sources(self, wanted: Sequence[str]) -> list[str]:
        """The stored columns from which the `wanted` ones are made."""
        needed = [*(self.columns[name] for name in wanted), *self.conditions]
        return list(dict.fromkeys(source for column in needed for source in _sources(column)))

    def of(self, stored: pd.DataFrame, wanted: Sequence[str]) -> pd.DataFrame:
        for condition in self.conditions:
            if not (holds := _evaluate(condition, stored, {})).all():
                stored = stored[holds].reset_index(drop=True)
        known: dict[Formula, Any] = {}
        made = {name: _evaluate(self.columns[name], stored, known) for name in wanted}
        return pd.DataFrame(made, index=stored.index, copy=False)


def _sources(column: Column) -> list[str]:
    if isinstance(column, str):
        return [column]
    return [source for argument in column.arguments for source in _sources(argument)]


def _evaluate(column: Column, stored: pd.DataFrame, known: dict[Formula, Any]) -> Any:
    """A formula that several others share is worked out once, and kept in `known`."""
    if isinstance(column, str):
        return stored[column]
    if column not in known:
        arguments = (_evaluate(argument, stored, known) for argument in column.arguments)
        known[column] = column.function(*arguments)
    return known[column]
