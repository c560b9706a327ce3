"""A batch of a user's cells to the canonical columns, with the reason for each row left out."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairness_core.data import columns as stored
from fairness_core.data.table import Array
from fairness_core.sources.duplicates import hash_ids
from fairness_core.sources.file_records import Kind
from fairness_core.sources.formats.source import Batch, Source
from fairness_core.sources.layout_rows import repeats_header, totals
from fairness_core.sources.values.cells import (
    NO_VALUE,
    UNREADABLE,
    among,
    as_text,
    by_distinct,
    by_word,
    is_true,
    to_flags,
    to_tracts,
    to_zips,
)
from fairness_core.sources.values.numbers import DecimalMarks
from fairness_core.sources.values.words import Categories, Groups, sense
from fairness_core.sources.wanted import stray_remark, word_columns
from fairness_core.spec import AuditSpec

ID_HASH, LINE = "id_hash", "line"
"""Beside the canonical columns, if there is an id, until the period is assembled."""

Cells = dict[str, pa.Array]
"""A batch's columns, by the names that the settings give them."""
Masks = dict[str, Array]
"""The rows of which each sentence is true."""


@dataclass(frozen=True)
class Converted:
    """One batch. Masks cover all of its rows; the table has only those that are kept."""

    table: pa.Table
    lines: Array
    periods: pa.Array
    kept: Array
    reasons: Masks
    remarks: Masks


class Converter:
    """Converts the batches of one file, remembering the words and decimal marks that it has met."""

    def __init__(
        self,
        spec: AuditSpec,
        source: Source,
        kinds: dict[str, Kind],
        spellings: dict[str, list[str]],
    ) -> None:
        self._spec, self._columns, self._kinds = spec, spec.columns, kinds
        self._header, self._uses = source.header, word_columns(spec, kinds)
        self._marks = DecimalMarks(source.name, source.separator, spec.files.decimal)
        self._groups = Groups(spec, spellings.get(stored.REPORTED_GROUP, []))
        self._words = {
            column: self._groups
            if column == stored.REPORTED_GROUP
            else Categories(use.limit, use.too_many, spellings.get(column, []))
            for column, use in self._uses.items()
        }

    @property
    def vocabulary(self) -> dict[str, dict[str, str]]:
        return {column: words.by_sense for column, words in self._words.items()}

    def convert(self, batch: Batch, cells: Cells, periods: pa.Array) -> Converted:
        marks = self._marks
        marks.learn({name: cells[name] for name in self._numeric_names()})
        outcome = self._outcome(cells, marks)
        given = self._given(cells, marks)
        reasons, kept = self._screen(batch, cells, periods, outcome, given)
        remarks = {
            "Fewer cells than the header, with the last taken as empty": np.isin(
                batch.lines, batch.too_short
            )[kept]
        }
        if not kept.all():
            cells = {name: column.filter(kept) for name, column in cells.items()}
        columns = {
            stored.OUTCOME: outcome[kept],
            **self._people(cells, remarks),
            **self._amounts(cells, marks, remarks),
            **{c: self._words[c].read(cells[use.name]) for c, use in self._uses.items()},
            **{stored.GIVEN + group: values[kept] for group, values in given.items()},
        }
        if self._columns.id:
            columns |= {ID_HASH: hash_ids(cells[self._columns.id]), LINE: batch.lines[kept]}
        # Features keep the order of the settings, whatever their kind.
        features = stored.family(stored.FEATURE, self._kinds)
        order = [*(column for column in columns if column not in features), *features]
        return Converted(
            pa.table(columns).select(order), batch.lines, periods, kept, reasons, remarks
        )

    def _numeric_names(self) -> list[str]:
        names = [name for name, kind in self._kinds.items() if kind == "number"]
        names += [self._spec.outcome.column] if self._spec.outcome.kind == "continuous" else []
        names += [self._columns.age] if self._columns.age else []
        return [*names, *self._columns.probabilities.values()]

    def _outcome(self, cells: Cells, marks: DecimalMarks) -> Array:
        outcome = self._spec.outcome
        column = cells[outcome.column]
        if outcome.kind == "continuous":
            return marks.read(outcome.column, column)
        if outcome.positive is None:
            return to_flags(column)
        positive = sense(outcome.positives[0])
        (meaning,) = to_flags(pa.array([positive]))
        values = by_word(
            column,
            lambda word: (
                None
                if sense(word) in NO_VALUE - {positive, "none"}
                else float(sense(word) == positive)
            ),
            pa.float64(),
        ).to_numpy(zero_copy_only=False)
        return (
            np.where(to_flags(column) == meaning, 1.0, values) if np.isfinite(meaning) else values
        )

    def _given(self, cells: Cells, marks: DecimalMarks) -> dict[str, Array]:
        """The user's probabilities, scaled to sum to one, and NaN in rows where they are unfit."""
        names = self._columns.probabilities
        if not names:
            return {}
        values = np.column_stack([marks.read(name, cells[name]) for name in names.values()])
        values = np.where(np.isnan(values), 0, values)
        total = values.sum(axis=1, keepdims=True)
        # Groups may be left out, but the rest add up to at most 1 or 100, with 5% for rounding.
        fit = (values >= 0).all(axis=1, keepdims=True) & (total > 0)
        fit &= (total < 1.05) | (np.abs(total - 100) < 5)
        shares = np.divide(values, total, out=np.full_like(values, np.nan), where=fit)
        return dict(zip(names, shares.T, strict=True))

    def _screen(
        self,
        batch: Batch,
        cells: Cells,
        periods: pa.Array,
        outcome: Array,
        given: dict[str, Array],
    ) -> tuple[Masks, Array]:
        """The first reason to set each row aside, and the rows that have none."""
        columns, name = self._columns, self._spec.outcome.column
        due = "a number" if self._spec.outcome.kind == "continuous" else "yes or no"
        faults = {
            "more cells than the header": np.isin(batch.lines, batch.too_long),
            "a repeat of the header": repeats_header(batch, self._header),
            "a row of totals": totals(batch, outcome),
            f'"{columns.date}" is missing or no date in a {self._spec.period}': ~is_true(
                periods.is_valid()
            ),
            f'the outcome "{name}" is missing': np.isnan(outcome),
            f'the outcome "{name}" is not {due}': outcome == UNREADABLE,
        }
        if given:
            faults["the probabilities are missing, negative or above one"] = np.isnan(
                next(iter(given.values()))
            )
        if columns.reported_group and not columns.groups:
            reported = by_word(cells[columns.reported_group], self._groups.is_reported, pa.bool_())
            faults[f'no group in "{columns.reported_group}"'] = ~is_true(reported)
        kept = np.ones(len(outcome), dtype=bool)
        reasons = {}
        for reason, mask in faults.items():
            reasons[reason], kept = mask & kept, kept & ~mask
        return reasons, kept

    def _people(self, cells: Cells, remarks: Masks) -> Cells:
        """Names and places."""
        named = self._columns.model_dump()
        people = {
            column: as_text(cells[named[column]])
            for column in (stored.SURNAME, stored.FIRST_NAME, stored.FULL_NAME)
            if named[column]
        }
        for column, parse, noun in (
            (stored.ZIP, to_zips, "ZIP code"),
            (stored.TRACT, to_tracts, "eleven-digit tract"),
        ):
            if name := named[column]:
                people[column] = parse(cells[name])
                remarks[f'"{name}" is no {noun}, and is taken as missing'] = _lost(
                    cells[name], people[column]
                )
        # The two number their regions differently, so they are never mixed.
        place = people.get(stored.ZIP, people.get(stored.TRACT))
        if place is not None and not self._columns.region:
            people[stored.REGION] = pc.utf8_slice_codeunits(place, 0, 2)
        return people

    def _amounts(self, cells: Cells, marks: DecimalMarks, remarks: Masks) -> dict[str, Array]:
        """The truth, the age and the numeric features. A stray word is a missing value."""
        uses = [
            (stored.TRUTH, self._columns.truth, "flag"),
            (stored.AGE, self._columns.age, "number"),
        ]
        uses += [(stored.FEATURE + name, name, kind) for name, kind in self._kinds.items()]
        amounts = {}
        for column, name, kind in uses:
            if name and kind != "category":
                values = to_flags(cells[name]) if kind == "flag" else marks.read(name, cells[name])
                remarks[stray_remark(name, kind)] = values == UNREADABLE
                amounts[column] = np.where(np.isfinite(values), values, np.nan)
        return amounts


def _lost(cells: pa.Array, parsed: pa.Array) -> Array:
    """The cells that held something, which could not be read."""
    if not parsed.null_count:
        return np.zeros(len(parsed), dtype=bool)
    filled = by_distinct(cells, lambda text: ~among(pc.utf8_lower(text).fill_null(""), NO_VALUE))
    return is_true(filled) & is_true(parsed.is_null())
