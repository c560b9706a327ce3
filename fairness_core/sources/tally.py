"""A file's rows by period, and their counts: audited, out of scope, set aside or remarked on."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairness_core.data import columns as c
from fairness_core.data.table import BLOCK_ROWS, Array
from fairness_core.errors import InputError
from fairness_core.limits import MAX_PERIODS
from fairness_core.sources.canonical import Converted
from fairness_core.sources.file_records import EVERY, OUT_OF_SCOPE, Counts
from fairness_core.sources.outcomes import Masks
from fairness_core.sources.parts import taken
from fairness_core.sources.summary import questions_of
from fairness_core.spec import AuditSpec

SET_ASIDE = pa.schema(
    {"file": pa.string(), "line": pa.int64(), "period": pa.string(), "reason": pa.string()}
)
MAX_WAITING_BYTES = 200_000_000
"""Unsorted records fill all periods' blocks at once, and past this go to disk. A judgement."""


def refuse_too_many_periods(periods: int) -> None:
    if periods > MAX_PERIODS:
        raise InputError(f"The dates fall in over {MAX_PERIODS:,} periods. Set a longer period.")


def count_block(spec: AuditSpec, block: pa.Table) -> Counts:
    """The counts of stored rows: those that each question audits, and what they hold."""
    counts, any_question = Counts(stored=len(block)), np.zeros(len(block), dtype=bool)
    for key, question in questions_of(spec).items():
        outcome = block[question.stored(c.OUTCOME)].to_numpy()
        rows = np.isfinite(outcome)
        if c.KNOWN + question.attribute in block.column_names:
            rows &= block[c.KNOWN + question.attribute].to_numpy()
        own = counts.of(key)
        groups = {"sex": c.SEX, "age": None}.get(question.attribute, c.REPORTED_GROUP)
        _count_audited(own, block, rows, groups)
        own.lowest = float(outcome[rows].min(initial=own.lowest))
        own.highest = float(outcome[rows].max(initial=own.highest))
        own.total, own.squares = float(outcome[rows].sum()), float((outcome[rows] ** 2).sum())
        any_question |= rows
    if spec.questions[1:]:
        _count_audited(counts, block, any_question, c.REPORTED_GROUP)
    return counts


def _count_audited(counts: Counts, block: pa.Table, rows: Array, groups: str | None) -> None:
    counts.audited = int(rows.sum())
    if c.TRUTH in block.column_names:
        counts.with_truth = int((np.isfinite(block[c.TRUTH].to_numpy()) & rows).sum())
    if c.LOSS in block.column_names:
        losses = block[c.LOSS].to_numpy()[rows]
        counts.with_loss, counts.with_claim = (
            int(np.isfinite(losses).sum()),
            int((losses > 0).sum()),
        )
    if groups in block.column_names:
        counted = pc.value_counts(block[groups].filter(rows).drop_null()).to_pylist()
        counts.groups.update({entry["values"]: entry["counts"] for entry in counted})


class Tally:
    """What was said of the rows of one file, by period. Rows without a date are under None."""

    def __init__(self, spec: AuditSpec, file: str) -> None:
        self._spec, self._file = spec, file
        self._waiting: dict[str, list[pa.Table]] = defaultdict(list)
        self._bytes = 0
        self.by_period: dict[str | None, Counts] = defaultdict(Counts)

    def add(self, batch: Converted) -> pa.Table:
        """Count a batch and hold its kept rows. Gives its table of rows set aside."""
        encoded = batch.periods.dictionary_encode(null_encoding="encode")
        periods, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
        counts = [self.by_period[period] for period in periods]
        refuse_too_many_periods(len(self.by_period))
        counted = [(key, "reasons", masks) for key, masks in batch.reasons.items()]
        for key, kind, masks in [*counted, (EVERY, "remarks", batch.remarks)]:
            for text, mask in masks.items():
                marked = np.flatnonzero(mask)
                found = np.unique(codes[marked], return_index=True, return_counts=True)
                for code, first, rows in zip(*found, strict=True):
                    getattr(own := counts[code].of(key), kind)[text] += int(rows)
                    where = f"{self._file}, line {batch.lines[marked[first]]}"
                    own.first_seen.setdefault(text, where)
        for key, outcomes in batch.ungrouped.items():
            marked = np.isfinite(outcomes)
            sums = (np.bincount(codes[marked], each) for each in (None, outcomes[marked]))
            for own, rows, total in zip((each.of(key) for each in counts), *sums, strict=False):
                own.ungrouped += int(rows)
                own.ungrouped_total += float(total)
        # One sort and a slice for each period cost far less than a selection for each.
        rows, kept_codes = batch.table, codes[batch.kept].astype(np.int16)
        rows = taken(rows, np.argsort(kept_codes, kind="stable")) if len(periods) > 1 else rows
        self._bytes += rows.nbytes
        for period, size in zip(periods, np.bincount(kept_codes), strict=False):
            self._waiting[period] += [rows[:size]] if size else []
            rows = rows[size:]
        return _set_aside(self._file, batch)

    def parts(self, out: Path, *, last: bool = False) -> Iterator[tuple[Path, int, pa.Table]]:
        """Hand over the parts that are due under `out`, each as its folder, number and rows.

        A period's rows wait until they fill a block, unless they are the `last` or memory is low.
        """
        least = 1 if last or self._bytes >= MAX_WAITING_BYTES else BLOCK_ROWS
        for period in [p for p, parts in self._waiting.items() if sum(map(len, parts)) >= least]:
            part, counts = pa.concat_tables(self._waiting.pop(period)), self.by_period[period]
            self.by_period[period] = Counts.together([counts, count_block(self._spec, part)])
            yield out / period, counts.stored, part
        # A slice keeps its whole batch in memory, so rows count until none are waiting.
        self._bytes *= any(self._waiting.values())


def _set_aside(file: str, batch: Converted) -> pa.Table:
    """Each row once for each reason that any question has to set it aside."""
    masks: Masks = {}
    for reasons in batch.reasons.values():
        masks |= {text: mask | masks.get(text, False) for text, mask in reasons.items()}
    masks.pop(OUT_OF_SCOPE, None)
    tables = [SET_ASIDE.empty_table()]
    for reason, mask in masks.items():
        name, why = (pa.repeat(text, int(mask.sum())) for text in (file, reason))
        columns = [name, batch.lines[mask], batch.periods.filter(mask), why]
        tables.append(pa.table(columns, schema=SET_ASIDE))
    return pa.concat_tables(tables)
