"""Applying a rule to rows of features. The search and a loaded export both decide through this."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from fairness_core.data.table import Array
from fairness_core.errors import InputError
from fairness_core.remedies.rule import Curve, Factor, Levels, Number, Reading, Rule, Term, Tree
from fairness_core.sources.formats.opening import column_of
from fairness_core.sources.values.cells import MISSING, as_text, to_flags
from fairness_core.sources.values.numbers import to_numbers
from fairness_core.sources.values.words import recoded, without
from fairness_core.spelling import fold, listing, sense


@dataclass(frozen=True, eq=False)
class Applicants:
    """Features as numbers and text, under the user's names. A table's look-up is made once."""

    frame: pd.DataFrame
    _places: dict[Hashable, tuple[Array, Array | None]] = field(default_factory=dict)

    def outcomes(self, rule: Rule) -> Array:
        return from_points(rule, self.points(rule))

    def points(self, rule: Rule) -> Array:
        """The sum of the terms or of the trees or, for a rate table, the product of the terms."""
        values = [self.values(term) for term in rule.terms]
        total = np.full(len(self.frame), float(rule.multiplies))
        for each in (_leaves(tree, values) for tree in rule.trees) if rule.trees else values:
            (np.multiply if rule.multiplies else np.add)(total, each, out=total)
        return total

    def values(self, term: Term) -> Array:
        if isinstance(term, Number):
            return term.sign * self.frame[term.feature].to_numpy(np.float64)
        return self.look_up(term, np.array(term.entries))

    def look_up(self, factor: Factor, entries: Array) -> Array:
        """Each row's value, if the factor had these `entries`: (n,) or, for a matrix, (n, m)."""
        entry, beyond = self.places(factor)
        if beyond is None:
            return entries[entry]
        rise = np.diff(entries, axis=0, append=entries[-1:])
        return entries[entry] + (rise[entry].T * beyond).T

    def shares(self, factor: Factor, weight: Array) -> Array:
        """How much of `weight` falls to each of the factor's entries."""
        (entry, beyond), size = self.places(factor), len(factor.entries)
        onward = weight * (0 if beyond is None else beyond)
        own = np.bincount(entry, weight - onward, size)
        return own + np.roll(np.bincount(entry, onward, size), 1)

    def places(self, factor: Factor) -> tuple[Array, Array | None]:
        """Each row's entry in the table and, on a curve, how far it lies toward the next one."""
        column = self.frame[factor.feature]
        if isinstance(factor, Levels):
            key: Hashable = factor.feature, *factor.values
        else:
            key = factor.feature, len(factor.values), *(x for x, _ in factor.values + factor.codes)
        if key not in self._places:
            self._places[key] = (
                (_level(factor, column), None)
                if isinstance(factor, Levels)
                else _segment(factor, column.to_numpy(np.float64))
            )
        return self._places[key]


def from_points(rule: Rule, points: Array) -> Array:
    if rule.scale:
        return Applicants(pd.DataFrame({rule.scale.feature: points})).values(rule.scale)
    return rule.base * points if rule.multiplies else (points >= rule.cutoff).astype(np.float64)


def _level(levels: Levels, column: pd.Series) -> Array:
    codes, words = pd.factorize(column)
    other, blank = len(levels.values), len(levels.values) + 1
    known = {sense(level): index for index, level in enumerate(levels.values)}
    found = (known.get(key, blank if key in MISSING else other) for key in map(sense, words))
    return np.array([*found, blank])[codes]


def _segment(curve: Curve, numbers: Array) -> tuple[Array, Array]:
    at = np.array([x for x, _ in curve.values])
    inside = np.clip(np.nan_to_num(numbers, nan=at[0]), at[0], at[-1])
    entry = np.searchsorted(at, inside, side="right") - 1
    beyond = (inside - at[entry]) / np.diff(at, append=np.inf)[entry]
    apart = [*(numbers == code for code, _ in curve.codes), np.isnan(numbers)]
    for index, own in enumerate(apart, start=len(at)):
        entry[own], beyond[own] = index, 0
    return entry, beyond


def _leaves(tree: Tree, values: list[Array]) -> Array:
    """The value of the leaf that each row reaches."""
    found = np.empty(len(values[0]))
    pending = [(0 if tree.term else -1, np.arange(len(found)))]
    while pending:
        node, rows = pending.pop()
        if node < 0:
            found[rows] = tree.leaves[node]
            continue
        value, threshold = values[tree.term[node]].take(rows), tree.threshold[node]
        left = ~(value > threshold) if tree.blank_goes_left[node] else value <= threshold
        pending += [
            (tree.left[node], rows.compress(left)),
            (tree.right[node], rows.compress(~left)),
        ]
    return found


def decide(rule: Rule, frame: pd.DataFrame) -> pd.Series:
    """`Rule.decide`: read the user's columns as the audit read them, and apply the rule."""
    read = {
        term.feature: read_cells(rule, term, column_of(_column(frame, term.feature, rule)))
        for term in rule.terms
    }
    applicants = Applicants(pd.DataFrame(read, index=range(len(frame))))
    points = applicants.points(rule)
    if np.isnan(points).any():
        raise InputError(f"{listing(rule.features)} is a challenger's score, and cannot be blank.")
    outcomes = pd.Series(from_points(rule, points), frame.index, name=rule.outcome)
    return outcomes.astype(int) if rule.gives == "decision" else outcomes


def _column(frame: pd.DataFrame, feature: str, rule: Rule) -> pd.Series:
    names = list(map(str, frame.columns))
    found = [i for i, name in enumerate(names) if name == feature]
    found = found or [i for i, name in enumerate(names) if fold(name) == fold(feature)]
    if len(found) != 1:
        raise InputError(
            f"The frame has {'several columns' if found else 'no column'} named "
            f"{listing([feature])}. The rule reads {listing(rule.features)}."
        )
    return frame.iloc[:, found[0]]


def read_cells(rule: Rule, term: Term, cells: pa.Array) -> Array:
    """One feature's cells as text or as numbers, as the audit read them. Each is read alone."""
    reading = rule.reading.get(term.feature, Reading())
    cells = without(cells, reading.missing) if reading.missing else cells
    meant = recoded(cells, reading.recode) if reading.recode else cells
    if isinstance(term, Levels):
        return as_text(meant).to_numpy(zero_copy_only=False)
    readings = np.array([to_numbers(meant, mark) for mark in reading.decimals])
    numbers = readings.min(axis=0)
    if (unsure := np.flatnonzero((np.isfinite(readings) & (readings > numbers)).any(axis=0))).size:
        raise InputError(
            f"{listing([term.feature])} has a number like 1,234 or 1.234 in row {unsure[0] + 1}, "
            "and the audited files had both decimal marks. Give the column as numbers, not as text."
        )
    if np.isinf(numbers).any():
        numbers = np.where(np.isinf(numbers), to_flags(meant), numbers)
    # The audit takes a stray word for a blank, but nobody should be decided on a misread cell.
    if (stray := np.flatnonzero(np.isinf(numbers))).size:
        raise InputError(
            f"{listing([term.feature])} is no number in {len(stray):,} of the rows, first in row "
            f"{stray[0] + 1}. Mend those cells, or leave them blank."
        )
    return numbers
