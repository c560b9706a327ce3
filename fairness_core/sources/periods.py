"""The periods of several files: their summary, and each one's table from the files' rows."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fairness_core.checks import checked
from fairness_core.data import columns as c
from fairness_core.data.people import PERSON_COLUMNS, check_repetition, person_hashes, sample_people
from fairness_core.data.table import BLOCK_ROWS, Array, Table, row_lottery
from fairness_core.errors import InputError
from fairness_core.results import Check
from fairness_core.sources.conventions import RARE, rare_words, without_rare_words
from fairness_core.sources.file_records import EVERY, OUT_OF_SCOPE, Anomaly, Counts, FileRecords
from fairness_core.sources.formats.header import locate
from fairness_core.sources.hashing import SeenIds, in_order, with_singleton_clusters
from fairness_core.sources.profiles import Profile
from fairness_core.sources.rules import NOTICE, REFUSAL, RULES, Scope, messages
from fairness_core.sources.summary import (
    SET_ASIDE_FILE,
    PeriodRecords,
    RecordsSummary,
    questions_of,
)
from fairness_core.sources.tally import SET_ASIDE, count_block, refuse_too_many_periods, write_part
from fairness_core.sources.used_columns import amount_columns, optional_columns, wanted_columns
from fairness_core.sources.values.cells import among, raw_bytes
from fairness_core.spec import AuditSpec
from fairness_core.spelling import fold

_LINES = 2**40  # An origin is the number of a file times this, plus a line.


def summarise(spec: AuditSpec, files: Sequence[FileRecords]) -> RecordsSummary:
    """The periods of one or more files. Raises if a rule refuses the records."""
    by_period = defaultdict(list)
    for file in files:
        for period in file.periods:
            by_period[period].append(file)
    periods = {
        period: without_rare_words(
            Counts.together(file.periods[period] for file in its), rare_words(spec, its)
        )
        for period, its in sorted(by_period.items())
    }
    empty = [periods.pop(period) for period in list(periods) if not periods[period].in_scope]
    undated = Counts.together([*(file.undated for file in files), *empty])
    whole = without_rare_words(Counts.together(f.counts for f in files), rare_words(spec, files))
    refuse_too_many_periods(len(periods))
    headings = {fold(name) for file in files for name in file.header}
    somewhere = [name for name in optional_columns(spec) if fold(name) in headings]
    if len(somewhere) < len(optional_columns(spec)):
        locate(files[0].header, wanted_columns(spec), files[0].name, somewhere)
    asked = questions_of(spec).items()
    scopes = [Scope(spec, own, key, files, whole, periods) for key, own in asked]
    nothing = ["there are no records; it is empty below the header."]
    for fault in messages(REFUSAL, scopes) if whole.audited or whole.reasons else nothing:
        raise InputError(f"{files[0].name if len(files) == 1 else spec.records}: {fault}")
    return RecordsSummary(
        files={file.name: file.sha256 for file in files},
        periods={p: _describe_period(spec, by_period[p], counts) for p, counts in periods.items()},
        undated=undated.set_aside,
        undated_by_question={key: undated.of(key).set_aside for key, _ in asked if key},
        out_of_scope=undated.reasons[OUT_OF_SCOPE],
        categorical=[name for name, kind in files[0].kinds.items() if kind == "category"],
        notices=list(dict.fromkeys(messages(NOTICE, scopes))),
    )


def _describe_period(
    spec: AuditSpec,
    files: Sequence[FileRecords],
    counts: Counts,
    anomalies: list[Anomaly] | None = None,
) -> PeriodRecords:
    """A period, from its counts and files. Its checks need `anomalies`, found in assembling it."""
    asked = questions_of(spec).items()
    scopes = [Scope(spec, own, key, files, counts, anomalies=anomalies or ()) for key, own in asked]

    def describe(key: str, questions: list[Scope]) -> PeriodRecords:
        own, first = counts.of(key), questions[0].own
        mean = first.total / max(first.audited, 1)
        return PeriodRecords(
            audited=own.audited,
            out_of_scope=own.reasons[OUT_OF_SCOPE],
            reasons=own.set_aside,
            reported=own.groups.total(),
            with_truth=own.with_truth,
            outcome=(first.lowest, mean, first.highest) if first.audited else None,
            groups=dict(sorted(own.groups.items())),
            notices=list(dict.fromkeys(messages(NOTICE, questions))),
            checks=[] if anomalies is None else _checks(questions),
        )

    each = {one.key: describe(one.key, [one]) for one in scopes if one.key}
    decimals = {
        name: sorted({file.decimals[name] for file in files if name in file.decimals})
        for name in sorted({name for file in files for name in file.decimals})
    }
    update = {"files": [file.name for file in files], "decimals": decimals, "questions": each}
    return describe(EVERY, scopes).model_copy(update=update)


def _checks(questions: list[Scope]) -> list[Check]:
    """The checks that fail for any of the questions."""
    failed = {
        (name, message): checked(name, False, scope.sizes(name), message)
        for name in RULES
        for scope in questions
        if name not in (REFUSAL, NOTICE) and (message := " ".join(messages(name, [scope])))
    }
    return list(failed.values())


def assemble_period(
    spec: AuditSpec, period: str, files: Iterable[tuple[FileRecords, Path]], out: Path
) -> PeriodRecords:
    """Store the period's blocks in `out`, with one row for each id.

    `files` are what `read_file` gave, each with its folder, in the order of their names. The
    blocks depend only on the rows: not on their order, nor on how the files divide them.
    """
    out.mkdir(parents=True, exist_ok=True)
    its = [(file, folder / period) for file, folder in files if period in file.periods]
    records = [file for file, _ in its]
    blocks, seen, repeats = _Blocks(spec, records, period, out), SeenIds(), [np.empty(0, np.int64)]
    for rows in in_order(spec, _parts(its, rare_words(spec, records)), out):
        if spec.columns.id:
            repeated = seen.repeats(rows[c.ID_HASH].to_numpy())
            repeats.append(rows[c.ORIGIN].to_numpy()[repeated])
            rows = rows.drop_columns(c.ID_HASH).filter(~repeated)
        blocks.add(rows, BLOCK_ROWS)
    blocks.add(None, 1)
    repetition = check_repetition(Table.of(pd.concat(blocks.people))) if blocks.people else []
    if repetition:
        blocks.cluster_by_person()
    numbers, lines = np.divmod(np.sort(np.concatenate(repeats)), _LINES)
    reason = f'a duplicate of another row\'s "{spec.columns.id}" in the period'
    if len(lines):
        names = pa.array(file.name for file in records).take(numbers)
        rest = (pa.repeat(text, len(lines)) for text in (period, reason))
        pq.write_table(pa.table([names, lines, *rest], schema=SET_ASIDE), out / SET_ASIDE_FILE)
    before, counts = Counts.together(f.periods[period] for f in records), blocks.counts
    for key in EVERY, *before.questions:  # A question sets aside the rows that it lost.
        old, new = before.of(key), counts.of(key)
        new.reasons, new.remarks, new.first_seen = old.reasons, old.remarks, old.first_seen
        new.ungrouped, new.ungrouped_total = old.ungrouped, old.ungrouped_total
        if lost := old.audited - new.audited:
            new.reasons[reason] = lost
            new.first_seen[reason] = f"{records[numbers[0]].name}, line {lines[0]}"
    described = _describe_period(spec, records, counts, blocks.anomalies)
    for each in described, *described.questions.values():
        each.checks.extend(repetition)
    hashes = {column: digest.hexdigest() for column, digest in blocks.hashes.items()}
    return described.model_copy(update={"hashes": hashes})


def _parts(files: Sequence[tuple[FileRecords, Path]], rare: set[str]) -> Iterator[pa.Table]:
    for number, (_, folder) in enumerate(files):
        for part in sorted(folder.glob("part-*")):
            rows = pq.ParquetFile(part).read()
            if rare:
                words = rows[c.REPORTED_GROUP].combine_chunks()
                rows = _with(rows, c.REPORTED_GROUP, pc.if_else(among(words, rare), RARE, words))
            yield _with(rows, c.ORIGIN, rows[c.ORIGIN].to_numpy() + number * _LINES)


class _Blocks:
    """Stores a period's blocks, and counts, hashes and profiles them on the way."""

    def __init__(
        self, spec: AuditSpec, files: Sequence[FileRecords], period: str, out: Path
    ) -> None:
        self._spec, self._files, self._period, self._out = spec, files, period, out
        self._waiting: list[pa.Table] = []
        self._earlier: dict[str, Array] = defaultdict(lambda: np.empty(0))
        self.counts, self.anomalies = Counts(), list[Anomaly]()
        self.people: list[pd.DataFrame] = []
        self.hashes: dict[str, Any] = defaultdict(hashlib.sha256)

    def add(self, rows: pa.Table | None, least: int) -> None:
        """Store blocks for as long as `least` rows are waiting."""
        self._waiting += [] if rows is None else [rows]
        while sum(map(len, self._waiting)) >= least:
            waiting = pa.concat_tables(self._waiting)
            self._write(self.counts.stored // BLOCK_ROWS, waiting[:BLOCK_ROWS])
            self._waiting = [waiting[BLOCK_ROWS:]]

    def _write(self, index: int, block: pa.Table) -> None:
        # Sorting brought equal rows together, and folds are dealt out to neighbours.
        rows = np.arange(len(block)) + self.counts.stored
        block = block.take(np.argsort(row_lottery(rows, -2))).add_column(0, c.ROW, [rows])
        if c.CLUSTER in block.column_names:
            clusters = with_singleton_clusters(block[c.CLUSTER].to_numpy(), rows, self._period)
            block = _with(block, c.CLUSTER, clusters)
        elif self._spec.columns.has_names:
            stored = sum(file.periods[self._period].stored for file in self._files)
            self.people.append(sample_people(_people(block), stored))
        self.counts = Counts.together([self.counts, count_block(self._spec, block)])
        for column in amount_columns(self._spec, self._files[0].kinds):
            self.anomalies += self._anomalies(column, block)
        block = block.drop_columns(c.ORIGIN)
        for name in (name for name in block.column_names if not name.startswith(c.LISTED)):
            self.hashes[name].update(_content(block[name].combine_chunks()))
        write_part(self._out, index, block)

    def _anomalies(self, column: str, block: pa.Table) -> Iterator[Anomaly]:
        """A column's anomalies in a block. A short block is profiled with rows of the last."""
        values, origins = block[column].to_numpy(), block[c.ORIGIN].to_numpy()
        sample = np.r_[values, self._earlier[column][len(values) :]]
        self._earlier[column], profile = sample, Profile.of_numbers(sample)
        for kind, odd in profile.anomalies().items():
            if len(odd) and (rows := np.isin(values, odd)).any():
                number, line = divmod(int(origins[rows].min()), _LINES)
                distance = float(np.abs(values[rows] - profile.median).sum())
                first, usual = (self._files[number].name, line), profile.median
                yield Anomaly(column, kind, int(rows.sum()), first, distance, usual)

    def cluster_by_person(self) -> None:
        """Add to the stored blocks a cluster for each name and place."""
        for index, part in enumerate(sorted(self._out.glob("part-*"))):
            block = pq.read_table(part, partitioning=None)
            people = person_hashes(_people(block))
            hashes = with_singleton_clusters(people, block[c.ROW].to_numpy(), self._period)
            self.hashes[c.CLUSTER].update(hashes)
            write_part(self._out, index, block.append_column(c.CLUSTER, [hashes]))


def _people(block: pa.Table) -> pd.DataFrame:
    return block.select([name for name in PERSON_COLUMNS if name in block.column_names]).to_pandas()


def _content(column: pa.Array) -> Any:
    """Bytes that are equal just when the values are. Stored text is null, never empty."""
    if column.type != pa.string():
        return column.to_numpy(zero_copy_only=False)
    text = column.fill_null("")
    return pc.binary_length(text).to_numpy().tobytes() + raw_bytes(text)


def _with(rows: pa.Table, column: str, values: Array | pa.Array) -> pa.Table:
    return rows.set_column(rows.column_names.index(column), column, [values])


def write_set_aside(folders: Sequence[Path], path: Path) -> None:
    """Store as one file the rows that `read_file` and `assemble_period` set aside in `folders`."""
    paths = [folder / SET_ASIDE_FILE for folder in folders]
    tables = [pq.ParquetFile(each).read() for each in paths if each.exists()]
    rows = pa.concat_tables([SET_ASIDE.empty_table(), *tables])
    pq.write_table(rows.sort_by([("file", "ascending"), ("line", "ascending")]), path)
