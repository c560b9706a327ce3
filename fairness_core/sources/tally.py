"""Counting rows as they pass: audited, set aside and remarked on, by period."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairness_core.data.columns import OUTCOME, REPORTED_GROUP, TRUTH
from fairness_core.sources.canonical import Converted
from fairness_core.sources.file_records import Counts
from fairness_core.sources.refusals import refuse_too_many_periods

SET_ASIDE = pa.schema(
    {"file": pa.string(), "line": pa.int64(), "period": pa.string(), "reason": pa.string()}
)


def count_rows(counts: Counts, rows: pa.Table) -> None:
    """Add rows that are audited to `counts`."""
    counts.audited += len(rows)
    outcome = rows[OUTCOME].to_numpy()
    counts.lowest = float(outcome.min(initial=counts.lowest))
    counts.highest = float(outcome.max(initial=counts.highest))
    counts.total += float(outcome.sum())
    if TRUTH in rows.column_names:
        counts.with_truth += int(np.isfinite(rows[TRUTH].to_numpy()).sum())
    if REPORTED_GROUP in rows.column_names:
        counted = pc.value_counts(rows[REPORTED_GROUP].drop_null()).to_pylist()
        counts.groups.update({entry["values"]: entry["counts"] for entry in counted})


class Tally:
    """The counts of each period of one file. Those of the rows without a date are under None."""

    def __init__(self, file: str) -> None:
        self._file = file
        self.by_period: dict[str | None, Counts] = defaultdict(Counts)

    def add(self, batch: Converted) -> tuple[dict[str, pa.Table], pa.Table]:
        """Count a batch, and give its kept rows by period and its table of rows set aside."""
        encoded = batch.periods.dictionary_encode(null_encoding="encode")
        periods, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
        counts = [self.by_period[period] for period in periods]
        refuse_too_many_periods(len(self.by_period))
        kept_codes, kept_lines = codes[batch.kept], batch.lines[batch.kept]
        for kind, masks, row_codes, lines in (
            ("reasons", batch.reasons, codes, batch.lines),
            ("remarks", batch.remarks, kept_codes, kept_lines),
        ):
            for text, mask in masks.items():
                found = np.unique(row_codes[mask], return_index=True, return_counts=True)
                for code, first, rows in zip(*found, strict=True):
                    getattr(counts[code], kind)[text] += int(rows)
                    where = f"{self._file}, line {lines[mask][first]}"
                    counts[code].first_seen.setdefault(text, where)
        # One sort and a slice for each period cost far less than a selection for each.
        rows = batch.table
        rows = rows.take(np.argsort(kept_codes, kind="stable")) if len(periods) > 1 else rows
        by_period = {}
        for code, size in enumerate(np.bincount(kept_codes)):
            if size:
                by_period[periods[code]], rows = rows[:size], rows[size:]
                count_rows(counts[code], by_period[periods[code]])
        return by_period, _set_aside(self._file, batch)


def _set_aside(file: str, batch: Converted) -> pa.Table:
    rows = np.flatnonzero(~batch.kept)
    reasons = np.argmax([mask[rows] for mask in batch.reasons.values()], axis=0)
    columns = [
        pa.repeat(file, len(rows)),
        batch.lines[rows],
        batch.periods.take(rows),
        pa.array(list(batch.reasons)).take(reasons),
    ]
    return pa.table(columns, schema=SET_ASIDE)
