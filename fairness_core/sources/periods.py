"""The periods of several files: their summary, and each one's table from the files' rows."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fairness_core.checks import checked
from fairness_core.data import columns as c
from fairness_core.data.people import check_repetition
from fairness_core.data.table import Table
from fairness_core.errors import InputError
from fairness_core.results import Check
from fairness_core.sources.blocks import Blocks
from fairness_core.sources.conventions import RARE, rare_words, without_rare_words
from fairness_core.sources.file_records import EVERY, OUT_OF_SCOPE, Anomaly, Counts, FileRecords
from fairness_core.sources.formats.header import locate
from fairness_core.sources.hashing import repeated_ids
from fairness_core.sources.ordering import in_order
from fairness_core.sources.parts import LINES, Selection, read_part, with_column
from fairness_core.sources.rules import NOTICE, REFUSAL, RULES, Scope, messages
from fairness_core.sources.summary import (
    SET_ASIDE_FILE,
    PeriodRecords,
    RecordsSummary,
    questions_of,
)
from fairness_core.sources.tally import SET_ASIDE, refuse_too_many_periods
from fairness_core.sources.used_columns import optional_columns, wanted_columns
from fairness_core.sources.values.cells import among
from fairness_core.spec import AuditSpec
from fairness_core.spelling import fold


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
    paths = {path: n for n, (_, folder) in enumerate(its) for path in sorted(folder.glob("part-*"))}
    before, rare = Counts.together(f.periods[period] for f in records), rare_words(spec, records)
    parts = [partial(_read, path, number, rare) for path, number in paths.items()]
    blocks = Blocks(spec, records, period, out)
    repeats = _Repeats(paths, before.stored) if spec.columns.id else _Repeats([], 0)
    with closing(in_order(spec, parts, before.stored, out)) as pieces:
        blocks.store(map(repeats.removed, pieces))
    repetition = check_repetition(Table.of(pd.concat(blocks.people))) if blocks.people else []
    if repetition:
        blocks.cluster_by_person()
    numbers, lines = np.divmod(np.sort(np.concatenate(repeats.origins)), LINES)
    reason = f'a duplicate of another row\'s "{spec.columns.id}" in the period'
    if len(lines):
        names = pa.array(file.name for file in records).take(numbers)
        rest = (pa.repeat(text, len(lines)) for text in (period, reason))
        pq.write_table(pa.table([names, lines, *rest], schema=SET_ASIDE), out / SET_ASIDE_FILE)
    counts = blocks.counts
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


def _read(path: Path, number: int, rare: set[str]) -> pa.Table:
    """A part of the file with this `number`, with the `rare` words among its groups pooled."""
    rows = read_part(path)
    if rare:
        words = rows[c.REPORTED_GROUP].combine_chunks()
        rows = with_column(rows, c.REPORTED_GROUP, pc.if_else(among(words, rare), RARE, words))
    return with_column(rows, c.ORIGIN, rows[c.ORIGIN].to_numpy() + number * LINES)


class _Repeats:
    """Leaves out each row whose id an earlier row has."""

    def __init__(self, parts: Iterable[Path], rows: int) -> None:
        ids = (read_part(path, [c.ID_HASH])[0].to_numpy() for path in parts)
        self._ids = repeated_ids(ids, rows)
        self._seen = np.zeros(len(self._ids), dtype=bool)
        self.origins = [np.empty(0, np.int64)]
        """Of the rows left out."""

    def removed(self, rows: Selection) -> Selection:
        """The next rows, less the repeats."""
        if not len(self._ids):
            return rows
        ids = rows.column(c.ID_HASH)
        places = self._ids.searchsorted(ids)
        repeated = self._ids.take(places, mode="clip") == ids
        met, first = np.unique(places[repeated], return_index=True)
        repeated[np.flatnonzero(repeated)[first]] = self._seen[met]
        self._seen[met] = True
        self.origins.append(rows.only(repeated).column(c.ORIGIN))
        # A block may be made of the few rows that are left of each of many pieces.
        return rows.only(~repeated).copied() if repeated.mean() > 0.5 else rows.only(~repeated)


def write_set_aside(folders: Sequence[Path], path: Path) -> None:
    """Store as one file the rows that `read_file` and `assemble_period` set aside in `folders`."""
    paths = [folder / SET_ASIDE_FILE for folder in folders]
    tables = [pq.ParquetFile(each).read() for each in paths if each.exists()]
    rows = pa.concat_tables([SET_ASIDE.empty_table(), *tables])
    pq.write_table(rows.sort_by([("file", "ascending"), ("line", "ascending")]), path)
