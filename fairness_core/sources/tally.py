"""Counting rows as they pass: audited, set aside and remarked on, by period."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairness_core.data.columns import OUTCOME, REPORTED_GROUP, TRUTH
from fairness_core.errors import InputError
from fairness_core.limits import MAX_PERIODS
from fairness_core.sources.canonical import Converted
from fairness_core.sources.summary import PeriodRecords
from fairness_core.spec import AuditSpec
from fairness_core.spelling import listing

SET_ASIDE = pa.schema(
    {"file": pa.string(), "line": pa.int64(), "period": pa.string(), "reason": pa.string()}
)


@dataclass
class Counts:
    """The rows of one period, or of all."""

    audited: int = 0
    with_truth: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    remarks: Counter[str] = field(default_factory=Counter)
    groups: Counter[str] = field(default_factory=Counter)
    first_seen: dict[str, str] = field(default_factory=dict)
    """Where each reason or remark first applied."""
    files: dict[str, None] = field(default_factory=dict)
    total: float = 0
    lowest: float = np.inf
    highest: float = -np.inf

    def add_rows(self, rows: pa.Table) -> None:
        self.audited += len(rows)
        outcome = rows[OUTCOME].to_numpy()
        self.lowest, self.highest = (
            outcome.min(initial=self.lowest),
            outcome.max(initial=self.highest),
        )
        self.total += outcome.sum()
        if TRUTH in rows.column_names:
            self.with_truth += int(np.isfinite(rows[TRUTH].to_numpy()).sum())
        if REPORTED_GROUP in rows.column_names:
            counted = pc.value_counts(rows[REPORTED_GROUP].drop_null()).to_pylist()
            self.groups.update({entry["values"]: entry["counts"] for entry in counted})

    def unmapped(self, spec: AuditSpec) -> list[str]:
        """Reported words that are none of the groups that have probabilities."""
        known = spec.columns.groups
        return sorted(word for word in self.groups if known and word not in known)

    def notices(self, spec: AuditSpec) -> list[str]:
        notices = [
            f"{text}: {self._rows(text, count)}." for text, count in sorted(self.remarks.items())
        ]
        if words := self.unmapped(spec):
            notices.append(
                f'In "{spec.columns.reported_group}", {listing(words)} maps to no group; map each '
                "under [group_names]. Where all rows are reported such a word is a group of its "
                "own, and elsewhere it counts as not reported."
            )
        threshold = spec.outcome.threshold
        if threshold is not None and self.audited and not self.lowest < threshold <= self.highest:
            notices.append(
                f"Every outcome is on the same side of outcome.threshold ({threshold:g}), so "
                "rates of decisions cannot differ."
            )
        return notices

    def set_aside(self) -> list[str]:
        """Each reason, most frequent first, with its count and the first line to look at."""
        return [
            f"{reason}: {self._rows(reason, count)}" for reason, count in self.reasons.most_common()
        ]

    def _rows(self, text: str, count: int) -> str:
        rows = "1 row," if count == 1 else f"{count:,} rows, the first"
        return f"{rows} in {self.first_seen[text]}"


class Tally:
    """The counts of every period, of the rows that have none, and of the whole."""

    def __init__(self, spec: AuditSpec) -> None:
        self._spec = spec
        self.whole = Counts()
        self.by_period: dict[str | None, Counts] = defaultdict(Counts)

    def add(self, file: str, batch: Converted) -> tuple[dict[str, pa.Table], pa.Table]:
        """Count a batch, and give its kept rows by period and its table of rows set aside."""
        encoded = batch.periods.dictionary_encode(null_encoding="encode")
        periods, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
        for period in periods:
            self.by_period[period].files[file] = None
        if len(self.by_period) > MAX_PERIODS:
            raise InputError(
                f"The dates fall in more than {MAX_PERIODS:,} periods. Set a longer period."
            )
        kept_codes, kept_lines = codes[batch.kept], batch.lines[batch.kept]
        for kind, masks, row_codes, lines in (
            ("reasons", batch.reasons, codes, batch.lines),
            ("remarks", batch.remarks, kept_codes, kept_lines),
        ):
            for text, mask in masks.items():
                found = np.unique(row_codes[mask], return_index=True, return_counts=True)
                for code, first, count in sorted(
                    zip(*found, strict=True), key=lambda entry: entry[1]
                ):
                    for counts in self.by_period[periods[code]], self.whole:
                        getattr(counts, kind)[text] += int(count)
                        counts.first_seen.setdefault(text, f"{file}, line {lines[mask][first]}")
        self.whole.add_rows(batch.table)
        by_period = {}
        for code in np.unique(kept_codes):
            rows = (
                batch.table
                if len(periods) == 1
                else batch.table.take(np.flatnonzero(kept_codes == code))
            )
            self.by_period[periods[code]].add_rows(rows)
            by_period[periods[code]] = rows
        return by_period, _set_aside(file, batch)

    @property
    def undated(self) -> dict[str, int]:
        return dict(self.by_period.get(None, Counts()).reasons)

    def periods(self, hashes: dict[str, dict[str, str]]) -> dict[str, PeriodRecords]:
        dated = {period: counts for period, counts in self.by_period.items() if period}
        return {
            period: PeriodRecords(
                audited=counts.audited,
                reasons=dict(sorted(counts.reasons.items())),
                reported=counts.groups.total(),
                with_truth=counts.with_truth,
                files=list(counts.files),
                hashes=hashes.get(period, {}),
                notices=counts.notices(self._spec),
            )
            for period, counts in sorted(dated.items())
        }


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
