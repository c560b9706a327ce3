"""All lenders' applications, from the peers' files or the audit's own, as one narrow table.

The audit's [only] does not apply, and no row needs a group or an outcome: redlining counts everyone
who applied.
"""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairness_core.data.table import Array
from fairness_core.errors import InputError
from fairness_core.limits import MAX_LEVELS, MAX_OFFICERS
from fairness_core.progress import Progress, silent
from fairness_core.redlining_results import UNDATED
from fairness_core.sources.formats.header import locate, position
from fairness_core.sources.formats.opening import open_file, open_frame
from fairness_core.sources.formats.source import Batch, Source, readable
from fairness_core.sources.hashing import SeenIds, hash_ids
from fairness_core.sources.layout_rows import repeats_header
from fairness_core.sources.listing import QUERY, expand
from fairness_core.sources.percents import as_fractions, known_percents
from fairness_core.sources.used_columns import market_columns
from fairness_core.sources.values.cells import is_true, to_tracts
from fairness_core.sources.values.dates import as_dates, numeric_formats, to_periods
from fairness_core.sources.values.numbers import DecimalMarks
from fairness_core.sources.values.words import Categories, is_listed, without
from fairness_core.spec import AuditSpec
from fairness_core.spelling import fold, listing, sense

COUNTED = "counted"
_NEEDED = ("lender_column", "market", "minority_share", "tract", "date", "action")


@dataclass(frozen=True)
class Market:
    """Every lender's applications, and an account of the rows that are none."""

    applications: pd.DataFrame
    """`lender`, `market`, `period` and `tract` as categories, `minority` as a fraction or NaN, and
    `originated`. The last three are there only if the records have them."""
    lender: str
    """The lender under review, as `applications` spells it."""
    columns: dict[str, str]
    """The column that was found for each setting."""
    rows: dict[str, dict[str, int]]
    inputs: dict[str, dict[str, str]]


def read_market(spec: AuditSpec, files: Mapping[str, Path], progress: Progress = silent) -> Market:
    """Read the files, which are given by the names that messages call them."""
    wanted = [names[0] for names in market_columns(spec).values() if names]
    hashes: dict[str, str] = {}
    for name, path in files.items():
        with readable(name), path.open("rb") as file:
            hashes[name] = hashlib.file_digest(file, "sha256").hexdigest()
        if len(same := [other for other in hashes if hashes[other] == hashes[name]]) > 1:
            raise InputError(f"{listing(same)} are duplicates of one file. Remove all but one.")
    sheet = None if spec.redlining and spec.redlining.peers else spec.files.sheet
    sources = (open_file(path, name, wanted, sheet) for name, path in files.items())
    return _Reader(spec, progress).read(sources, hashes)


def market_from_frame(frame: pd.DataFrame, spec: AuditSpec) -> Market:
    return _Reader(spec, silent).read([open_frame(frame)], {})


@contextmanager
def market_files(spec: AuditSpec, base: Path) -> Iterator[dict[str, Path]]:
    """The peers' files or else the audit's, by name. A query's rows go into a temporary file."""
    assert spec.redlining
    if pattern := spec.redlining.peers or spec.records:
        yield {Path(os.path.relpath(p, base)).as_posix(): p for p in expand(pattern, base)}
        return
    from fairness_core.sources.formats.database import fetch

    with TemporaryDirectory() as scratch:
        fetch(spec, Path(scratch, QUERY))
        yield {QUERY: Path(scratch, QUERY)}


class _Reader:
    """Reads one source after another, with one spelling for each lender and market."""

    def __init__(self, spec: AuditSpec, progress: Progress) -> None:
        assert spec.redlining
        self._spec, self._settings, self._progress = spec, spec.redlining, progress
        too_many = "redlining.{} names a column with over {:,} different values. Name another."
        self._words = {
            role: Categories(limit, too_many.format(role, limit))
            for role, limit in (("lender_column", MAX_OFFICERS), ("market", MAX_LEVELS))
        }
        self._rows: dict[str, Counter[str]] = defaultdict(Counter)
        self._files: dict[str, set[str]] = defaultdict(set)
        self._seen = SeenIds()
        self._columns: dict[str, str] = {}
        self._passed: set[str] = set()
        """The filters that some row has passed."""

    def read(self, sources: Iterable[Source], hashes: dict[str, str]) -> Market:
        parts, names = [], []
        for source in sources:
            names.append(source.name)
            positions = self._locate(source)
            marks = DecimalMarks(source.name, source.separator, self._spec.files.decimal)
            for batch in source.batches(list(positions.values())):
                with readable(source.name):
                    cells = {role: batch.cells[index] for role, index in positions.items()}
                    parts.append(self._convert(source, batch, cells, marks))
                self._progress("Reading the market", int(100 * batch.done), 100)
        self._progress("Reading the market", 100, 100)
        where = listing(names, 3).replace('"', "")
        if not parts:
            raise InputError(f"{where} is empty below its header.")
        frame = pa.concat_tables(parts).to_pandas()
        lender = self._lender(frame, where)
        if "minority" in frame:
            frame["minority"] = as_fractions(frame["minority"])
        frame = self._with_actions(frame, where)
        rows = {year: dict(counts) for year, counts in sorted(self._rows.items())}
        inputs = {y: {n: h for n, h in hashes.items() if n in self._files[y]} for y in rows}
        return Market(frame, lender, self._columns, rows, inputs)

    def _locate(self, source: Source) -> dict[str, int]:
        """The position of each setting's column: the one that is stated, or else a default."""
        found, header = {}, source.header
        for role, names in market_columns(self._spec).items():
            if role.startswith("only:") or getattr(self._settings, role, None):
                setting = f"redlining.{role.partition(':')[0]}"
                found[role] = locate(header, {names[0]: setting}, source.name)[names[0]]
            elif there := [i for n in names if (i := position(header, n, source.name)) is not None]:
                found[role] = there[0]
        if "lender_column" not in found:
            raise InputError(
                f"{source.name} has no column of lenders that is known by its name. Set "
                "redlining.lender_column, and redlining.peers if the market's file is another."
            )
        if not found.keys() & {"tract", "minority_share"}:
            raise InputError(
                f"{source.name} has no tracts, so nothing says which applications come from "
                "minority neighbourhoods. Set redlining.minority_share to the column with the "
                "tract's minority percentage, or redlining.tract to the column of census tracts."
            )
        if not found.keys() & {"tract", "market"}:
            raise InputError(f"{source.name} has no column of markets. Set redlining.market.")
        columns = {role: header[found[role]].strip() for role in _NEEDED if role in found}
        self._columns = self._columns or columns
        for role in _NEEDED:
            # Files of two layouts would give one lender two ids, and one market two names.
            if fold(columns.get(role, "")) != fold(self._columns.get(role, "")):
                name = self._columns.get(role) or columns[role]
                raise InputError(
                    f'{source.name} and an earlier file differ in whether they have "{name}" '
                    f"(redlining.{role}). Give files of one layout."
                )
        return found

    def _convert(
        self, source: Source, batch: Batch, cells: dict[str, pa.Array], marks: DecimalMarks
    ) -> pa.Table:
        """A batch's applications. Each other row is counted under the first reason against it."""
        rows = len(batch.lines)
        for column, codes in self._spec.missing.items():
            for role, name in self._columns.items():
                if codes and fold(column) == fold(name):
                    cells[role] = without(cells[role], codes)
        periods = self._years(source, cells["date"]) if "date" in cells else None
        table = {
            "lender": self._words["lender_column"].read(cells["lender_column"]),
            "period": pa.repeat(UNDATED, rows) if periods is None else periods,
        }
        if "tract" in cells:
            table["tract"] = to_tracts(cells["tract"])
        if "market" in cells:
            # The public HMDA files write 0 where they do not know the area.
            table["market"] = self._words["market"].read(without(cells["market"], ["0"]))
        else:
            table["market"] = pc.utf8_slice_codeunits(table["tract"], 0, 5)
        out = {
            "not records": np.isin(batch.lines, batch.too_long)
            | repeats_header(batch, source.header),
            "outside redlining.only": self._filtered(cells, rows),
        }
        if "action" in cells:
            out["purchased loans"] = is_listed(cells["action"], self._settings.purchased)
            table["originated"] = pa.array(is_listed(cells["action"], self._settings.originated))
        for column, noun in ("period", "date"), ("lender", "lender"), ("market", "market"):
            out[f"without a {noun}"] = is_true(table[column].is_null())
        if "id" in cells:
            usable = ~np.any(list(out.values()), axis=0)
            ids = hash_ids(cells["id"])
            whose = hash_ids(pc.binary_join_element_wise(table["lender"], table["period"], " "))
            repeated = self._seen.repeats(np.where(usable & (ids != 0), ids ^ whose, 0))
            out["repeats of an id"] = repeated
        reason = np.select(list(out.values()), list(out), COUNTED)
        if "minority_share" in cells:
            table["minority"] = self._minority(source, batch, cells, marks, reason == COUNTED)
        years = table["period"].fill_null(UNDATED).to_numpy(zero_copy_only=False)
        for (year, why), count in pd.DataFrame({0: years, 1: reason}).value_counts().items():
            self._rows[year][why] += int(count)
            self._files[year].add(source.name)
        coded = {k: v.dictionary_encode() if v.type == pa.string() else v for k, v in table.items()}
        return pa.table(coded).filter(reason == COUNTED)

    def _filtered(self, cells: dict[str, pa.Array], rows: int) -> Array:
        out = np.zeros(rows, bool)
        for name, values in self._settings.only.items():
            passing = is_listed(cells[f"only:{name}"], values)
            self._passed |= {name} if passing.any() else set()
            out |= ~passing
        return out

    def _years(self, source: Source, cells: pa.Array) -> pa.Array:
        files, name = self._spec.files, self._columns["date"]
        form = files.date_format if fold(name) == fold(self._spec.columns.date or "") else None
        formats = [form] if form else numeric_formats(cells)[1]
        if len(formats) > 1:
            raise InputError(
                f'{source.name}: the dates in "{name}" are numbers that could be in the formats '
                f"{listing(formats)}. Name the column as columns.date, and set files.date_format."
            )
        dates = as_dates(cells, next(iter(formats), None), files.timezone)
        # The year is the same whether the day or the month comes first.
        return pc.coalesce(to_periods(dates, "year", "mdy"), to_periods(dates, "year", "dmy"))

    def _minority(
        self,
        source: Source,
        batch: Batch,
        cells: dict[str, pa.Array],
        marks: DecimalMarks,
        counted: Array,
    ) -> pa.Array:
        """Only the `counted` rows must hold a percentage, so that a row of totals does no harm."""
        name = self._columns["minority_share"]
        marks.learn({name: cells["minority_share"]})
        percents = marks.read(name, cells["minority_share"], 0)
        if (unfit := counted & np.isfinite(percents) & ((percents < 0) | (percents > 100))).any():
            raise InputError(
                f'{source.name}, line {batch.lines[unfit][0]}: "{name}" must be a percentage from '
                "0 to 100. List a code for no value under [missing], or name another column."
            )
        return pa.array(known_percents(percents, cells.get("tract")))

    def _lender(self, frame: pd.DataFrame, where: str) -> str:
        settings, column = self._settings, self._columns["lender_column"]
        for name in settings.only.keys() - self._passed:
            values = listing(settings.only[name])
            raise InputError(f'redlining.only matches no row: "{name}" is never {values}.')
        known = self._words["lender_column"].by_sense
        if not (lender := known.get(sense(settings.lender))):
            raise InputError(
                f'The lender "{settings.lender}" (redlining.lender) is not among the '
                f'{len(known):,} in the column "{column}" of {where}. The file of peers must hold '
                "the lender's own records too. Check redlining.lender and redlining.lender_column."
            )
        if not (frame["lender"] == lender).any():
            left_out = sorted({why for counts in self._rows.values() for why in counts} - {COUNTED})
            raise InputError(
                f'The lender "{settings.lender}" has no application in {where} that can be '
                f"counted. Rows were left out as: {', '.join(left_out)}."
            )
        return lender

    def _with_actions(self, frame: pd.DataFrame, where: str) -> pd.DataFrame:
        if "originated" not in frame or frame["originated"].any():
            return frame
        if self._settings.action or "originated" in self._settings.model_fields_set:
            raise InputError(
                f'{where}: "{self._columns["action"]}" is never '
                f"{listing(self._settings.originated)}. Set redlining.originated to the values "
                "that mean a loan was made."
            )
        return frame.drop(columns="originated")
