"""A batch of a user's cells to the stored columns, with the reason for each row left out."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairness_core.data import columns as stored
from fairness_core.data.table import Array
from fairness_core.errors import InputError
from fairness_core.sources import used_columns as used
from fairness_core.sources.file_records import EVERY, OUT_OF_SCOPE, Conventions, Kind
from fairness_core.sources.formats.source import Batch, Source
from fairness_core.sources.hashing import hash_clusters, hash_ids
from fairness_core.sources.layout_rows import Totals, repeats_header
from fairness_core.sources.outcomes import (
    Cells,
    Masks,
    OutcomeValues,
    any_of,
    count_values,
    filters,
    first_reasons,
    of_all_questions,
    read_outcome,
    weight_named,
)
from fairness_core.sources.percents import known_percents
from fairness_core.sources.summary import questions_of
from fairness_core.sources.values import words
from fairness_core.sources.values.cells import (
    NO_VALUE,
    UNREADABLE,
    as_text,
    by_word,
    is_true,
    to_flags,
    to_tracts,
    to_zips,
)
from fairness_core.sources.values.numbers import DecimalMarks
from fairness_core.spec import AuditSpec

_OLDEST = 120  # Past any applicant, and below the codes for no age, which start at 888.


@dataclass(frozen=True)
class Converted:
    """One batch. Masks cover all of its rows; the table has only those that are kept."""

    table: pa.Table
    lines: Array
    periods: pa.Array
    kept: Array
    reasons: dict[str, Masks]
    """For all questions together, and for each if there are several."""
    remarks: Masks
    ungrouped: dict[str, Array]
    """By question: the outcomes of the rows that lack only a group, and NaN for all others."""


class Converter:
    """Converts the batches of one file, remembering the words and decimal marks that it has met."""

    def __init__(
        self, spec: AuditSpec, source: Source, kinds: dict[str, Kind], agreed: Conventions
    ) -> None:
        self._listed, spellings = agreed.listed, agreed.spellings
        self._spec, self._columns, self._kinds, self._source = spec, spec.columns, kinds, source
        self._uses, self._numbers = used.word_columns(spec, kinds), used.number_columns(spec, kinds)
        self.marks = DecimalMarks(source.name, source.separator, spec.files.decimal)
        self._groups = words.Groups(spec, spellings.get(stored.REPORTED_GROUP, []))
        self.words = {
            column: self._groups
            if column == stored.REPORTED_GROUP
            else words.Categories(use.limit, use.too_many, spellings.get(column, []))
            for column, use in self._uses.items()
        }
        self.values = {outcome.label: Counter[str]() for outcome in spec.all_outcomes}
        self.matched: set[str] = set()
        self._totals = Totals()

    def convert(self, batch: Batch, cells: Cells, periods: pa.Array, remarks: Masks) -> Converted:
        spec, rows = self._spec, len(batch.lines)
        self.marks.learn({name: cells[name] for name in self._numbers})
        outcomes = {o.label: read_outcome(spec, o, cells, self.marks) for o in spec.all_outcomes}
        numbers = self._amounts(cells, remarks)
        amounts = [x for each in outcomes.values() for x in (each.values, *each.sizes.values())]
        layout = {
            "more cells than the header": np.isin(batch.lines, batch.too_long),
            "a repeat of the header": repeats_header(batch, self._source.header),
            "a row of totals": self._totals.find(batch, [*amounts, *numbers.values()]),
        }
        date = f'"{self._columns.date}" is missing or no date in a {spec.period}'
        undated = {date: ~is_true(periods.is_valid())}
        short = "Fewer cells than the header, with the last taken as empty"
        remarks[short] = np.isin(batch.lines, batch.too_short)
        columns, records = self._group_columns(cells, remarks), ~any_of(layout, rows)
        for outcome in filter(spec.weight_of, spec.all_outcomes):
            negative = records & (outcomes[outcome.label].sizes[stored.WEIGHT] < 0)
            due = "zero or more, not negative. Net each reversal against the row that it reverses"
            self._refuse(batch, negative, weight_named(spec, outcome), due)
        unknown = self._unknown(columns)
        reasons, ungrouped = {}, {}
        for key, asked in questions_of(spec).items():
            values, scope, faults, _ = outcomes[asked.outcome.label]
            lacking = unknown[asked.attribute]
            reasons[key] = first_reasons(layout, {OUT_OF_SCOPE: ~scope}, undated, faults, lacking)
            if first := {text: reasons[key][text] for text in lacking if text in reasons[key]}:
                ungrouped[key] = np.where(any_of(first, rows), values, np.nan)
        grouped = {attribute: ~any_of(faults, rows) for attribute, faults in unknown.items()}
        wanted = records & any_of({label: each.scope for label, each in outcomes.items()}, rows)
        kept = wanted & ~undated[date] & (any_of(grouped, rows) | spec.keeps_ungrouped)
        columns = self._outcomes(cells, outcomes, records) | columns
        if len(grouped) > 1 or spec.keeps_ungrouped:
            columns |= {stored.KNOWN + attribute: known for attribute, known in grouped.items()}
        if EVERY not in reasons:
            reasons[EVERY] = of_all_questions(list(reasons.values()), rows)
        if self._columns.id:
            # A row that is audited for nothing gives way to another with the same id.
            ids = hash_ids(cells[self._columns.id])
            columns[stored.ID_HASH] = np.where(any_of(reasons[EVERY], rows), 0, ids)
        columns[stored.ORIGIN] = batch.lines
        if self._listed is not None:
            columns |= {stored.LISTED + name: as_text(cells[name]) for name in self._listed}
            columns |= {stored.FILE: pa.repeat(self._source.name, rows), stored.LINE: batch.lines}
        table = self._table(batch, cells, columns | numbers, kept, remarks)
        remarks = {text: mask & wanted for text, mask in remarks.items() if mask.any()}
        return Converted(table, batch.lines, periods, kept, reasons, remarks, ungrouped)

    def _table(
        self, batch: Batch, cells: Cells, columns: Cells, kept: Array, remarks: Masks
    ) -> pa.Table:
        """The kept rows, with the columns that have no say in which rows those are."""
        columns = columns | self._people(cells, remarks)
        if name := self._columns.asked_probability:
            chance = columns[stored.ASKED_PROBABILITY]
            due = "a probability: above 0 and at most 1, or empty for those who were not asked"
            unfit = remarks[used.stray_remark(name, "number")] | (chance < 0) | (chance > 1)
            self._refuse(batch, unfit & kept, f'"{name}" (columns.asked_probability)', due)
            columns[stored.ASKED_PROBABILITY] = np.where(chance == 0, np.nan, chance)
        columns = {c: columns.get(c, cells[use.name]) for c, use in self._uses.items()} | columns
        table = pa.table(columns) if kept.all() else pa.table(columns).filter(kept)
        read = {name: table[name] for name in table.column_names}
        read |= {c: own.read(table[c].combine_chunks()) for c, own in self.words.items()}
        # Features keep the order of the settings, whatever their kind.
        features = stored.family(stored.FEATURE, self._kinds)
        return pa.table(read).select([*(name for name in read if name not in features), *features])

    def _outcomes(self, cells: Cells, outcomes: dict[str, OutcomeValues], records: Array) -> Cells:
        """Each outcome's stored columns. Its values and filters are noted for the refusals."""
        spec = self._spec
        columns: Cells = {}
        for outcome in spec.all_outcomes:
            values, scope, faults, sizes = outcomes[outcome.label]
            count_values(self.values[outcome.label], cells[outcome.column], scope & records)
            for name, listed in filters(spec, outcome):
                key = f"{outcome.label}\n{name}"
                if key not in self.matched and words.is_listed(cells[name], listed).any():
                    self.matched.add(key)
            own = {stored.OUTCOME: np.where(scope & ~any_of(faults, len(scope)), values, np.nan)}
            own |= {column: _finite(size) for column, size in sizes.items()}
            own |= {stored.SCOPE: scope} if spec.outcomes else {}
            columns |= {spec.stored(column, outcome): each for column, each in own.items()}
        return columns

    def _refuse(self, batch: Batch, rows: Array, subject: str, due: str) -> None:
        if rows.any():
            where = f"{self._source.name}, line {batch.lines[rows][0]}"
            raise InputError(f"{where}: {subject} must be {due}.")

    def _group_columns(self, cells: Cells, remarks: Masks) -> Cells:
        """The columns that say which group a person is in, by any attribute."""
        named, known = self._columns, self._given(cells)
        if named.reported_group:
            known[stored.REPORTED_GROUP] = as_text(cells[named.reported_group])
        if name := named.reported_ethnicity:
            hispanic = words.to_hispanic(cells[name])
            remarks[used.unknown_word_remark(name)] = hispanic == UNREADABLE
            race = known[stored.REPORTED_GROUP]
            # In HMDA's "Joint" one applicant is Hispanic, and the file does not say which.
            race = pc.if_else(words.is_listed(cells[name], ["joint"]), "Joint", race)
            known[stored.REPORTED_GROUP] = pc.if_else(hispanic == 1, words.HISPANIC, race)
        if (name := named.sex) and self._spec.by_sex:
            known[stored.SEX], remarks[used.unknown_word_remark(name)] = words.to_sexes(cells[name])
        if name := named.age:
            ages = self.marks.read(name, cells[name])
            unfit = np.isinf(ages) | (ages < 0) | (ages > _OLDEST)
            remarks[f'"{name}" is no age from 0 to {_OLDEST}, and is taken as missing'] = unfit
            known[stored.AGE] = np.where(unfit, np.nan, ages)
        return known

    def _given(self, cells: Cells) -> Cells:
        """The user's probabilities, scaled to sum to one, and NaN in rows where they are unfit."""
        names = self._columns.probabilities
        if not names:
            return {}
        values = np.column_stack([self.marks.read(name, cells[name]) for name in names.values()])
        values = np.where(np.isnan(values), 0, values)
        total = values.sum(axis=1, keepdims=True)
        # Groups may be left out, but the rest add up to at most 1 or 100, with 5% for rounding.
        fit = (values >= 0).all(axis=1, keepdims=True) & (total > 0)
        fit &= (total < 1.05) | (np.abs(total - 100) < 5)
        shares = np.divide(values, total, out=np.full_like(values, np.nan), where=fit)
        return dict(zip(stored.family(stored.GIVEN, names), shares.T, strict=True))

    def _unknown(self, known: Cells) -> dict[str, Masks]:
        """By attribute: the rows whose group nothing tells. With names, every row has a proxy."""
        named = self._columns
        race, sex, age = {}, {}, {}
        if named.probabilities:
            given = known[stored.GIVEN + named.groups[0]]
            race["the probabilities are missing, negative or above one"] = np.isnan(given)
        elif named.reported_group and not named.groups:
            reported = by_word(known[stored.REPORTED_GROUP], self._groups.is_reported, pa.bool_())
            race[f'no group in "{named.reported_group}"'] = ~is_true(reported)
        if stored.SEX in known and not (named.first_name or named.full_name):
            sex[f'neither female nor male in "{named.sex}"'] = is_true(known[stored.SEX].is_null())
        if named.age:
            age[f'no age in "{named.age}"'] = np.isnan(known[stored.AGE])
        faults = {"race": race, "sex": sex, "age": age, "race_sex": race | sex}
        return {attribute: faults[attribute] for attribute in self._spec.attributes}

    def _people(self, cells: Cells, remarks: Masks) -> Cells:
        """Names, places and clusters."""
        named = vars(self._columns)
        people = {key: as_text(cells[named[key]]) for key in stored.NAMES if named[key]}
        for column, parse, noun in (
            (stored.ZIP, to_zips, "ZIP code"),
            (stored.TRACT, to_tracts, "eleven-digit tract"),
        ):
            if name := named[column]:
                people[column] = parse(cells[name])
                lost = _lost(cells[name], people[column])
                remarks[f'"{name}" is no {noun}, and is taken as missing'] = lost
        if name := named[stored.ZIP]:
            text = f'"{name}" is read as a three-digit area; Puerto Rico\'s codes need five digits'
            remarks[text] = is_true(pc.ends_with(people[stored.ZIP], "00"))
        if name := self._spec.minority_share:
            percents = self.marks.read(name, cells[name], 0)
            tracts = cells.get(named[stored.TRACT])
            unfit = (percents < 0) | (percents > 100)
            remarks[f'"{name}" is no percentage from 0 to 100, and is taken as missing'] = unfit
            people[stored.MINORITY] = known_percents(np.where(unfit, np.nan, percents), tracts)
        # The two number their regions differently, so they are never mixed.
        place = people.get(stored.ZIP, people.get(stored.TRACT))
        if place is not None and not self._columns.region:
            people[stored.REGION] = pc.utf8_slice_codeunits(place, 0, 2)
        if name := self._columns.cluster:
            people[stored.CLUSTER] = clusters = hash_clusters(cells[name])
            remarks[f'"{name}" is missing, so the row is a cluster of its own'] = clusters < 0
        return people

    def _amounts(self, cells: Cells, remarks: Masks) -> Cells:
        """The truth, numeric features and other numbers. A stray word is a missing value."""
        named = self._columns
        uses = [
            (stored.TRUTH, named.truth, "flag"),
            (stored.LOSS, named.loss, "number"),
            (stored.CLAIMS, named.claim_count, "number"),
            (stored.ASKED_PROBABILITY, named.asked_probability, "number"),
            *((stored.CHALLENGER + n, n, "number") for n in self._spec.alternatives.challengers),
            *((stored.CONTRIBUTION + f, n, "number") for f, n in named.contributions.items()),
            *((stored.FEATURE + name, name, kind) for name, kind in self._kinds.items()),
        ]
        amounts = {}
        for column, name, kind in uses:
            if name and kind != "category":
                flag = kind == "flag"
                values = to_flags(cells[name]) if flag else self.marks.read(name, cells[name])
                remarks[used.stray_remark(name, kind)] = stray = np.isinf(values)
                amounts[column] = _finite(values) if stray.any() else values
        return amounts


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, np.nan)


def _lost(cells: pa.Array, parsed: pa.Array) -> Array:
    """The cells that held something, which could not be read."""
    if parsed.null_count == cells.null_count:
        return np.zeros(len(parsed), dtype=bool)
    return ~words.is_listed(cells, ["", *NO_VALUE]) & is_true(parsed.is_null())
