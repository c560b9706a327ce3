"""Which of a report's figures go into each chart of estimates and ranges."""

from collections.abc import Iterable
from dataclasses import replace

from fairness_core.report.charts import Axis, IntervalChart, Mark, Point, span_of
from fairness_core.report.model import Report, headline_of
from fairness_core.report.prose.comparisons import questions
from fairness_core.report.prose.reach import BANDS
from fairness_core.report.prose.wording import COMPARISONS, GAPS, Wording, state
from fairness_core.results import Estimate, Finding, GapPart, Segment

MAX_PARTS = 8
"""A driver chart shows this many features and sums the rest, which fills `ROWS_PER_AXIS`."""


def pair(low: float | None, high: float | None) -> Point | None:
    return None if low is None or high is None else (low, high)


def parity_of(measure: str) -> float | None:
    """The value that means "no difference", if the measure is a comparison."""
    if measure.startswith("impact_ratio"):
        return 1.0
    return 0.0 if measure in COMPARISONS else None


def axis_of(words: Wording, measure: str, values: Iterable[float]) -> Axis:
    return Axis.over(values, percent=words.in_percent(measure), unit=words.unit(measure).brief)


class Figures:
    """The charts of one report. Each is None, or an empty list, if it would show nothing."""

    def __init__(self, report: Report) -> None:
        self._report, self._words = report, Wording(report)
        self._gaps = [measure for measure in questions(report) if measure in GAPS]
        self._at_risk = [m for m in questions(report) if m == "risk_adjusted_gap"]

    def gaps(self) -> IntervalChart | None:
        marks = [
            self._mark(self._words.group(group), self._words.measure(measure), row, finding)
            for group in self._measured("raw_gap")
            for measure in (*self._gaps, *self._at_risk)
            if (row := self._report.headline(measure, group))
            for finding in [self._report.finding(measure, group)]
        ]
        return self._chart(f"Gap in the {self._words.outcome}", "raw_gap", marks)

    def off_centre(self) -> bool:
        """Whether a gap was corrected by enough for a reader to see it."""
        return any(
            abs(row.linear - row.estimate) > (row.high - row.low) / 10
            for row in self._report.headlines(self._gaps)
            if row.linear is not None and row.estimate is not None
            if row.low is not None and row.high is not None
        )

    def judged(self, measure: str) -> IntervalChart | None:
        """One row for each group."""
        marks = [
            self._mark("", self._words.group(group), row, self._report.finding(measure, group))
            for group in self._measured(measure)
            if (row := self._report.headline(measure, group))
        ]
        return self._chart(self._words.title(measure), measure, marks)

    def at_equal_risk(self) -> IntervalChart | None:
        """The risk-adjusted gap beside the other two."""
        marks = [
            self._mark(self._words.group(group), self._words.measure(measure), row, finding)
            for group in self._measured("risk_adjusted_gap")
            for measure in (*GAPS, "risk_adjusted_gap")
            if (row := self._report.headline(measure, group))
            for finding in [self._report.finding(measure, group)]
        ]
        return self._chart(f"Gap in the {self._words.outcome}", "raw_gap", marks)

    def estimators(self) -> IntervalChart | None:
        rows = [
            row
            for group in self._measured("raw_gap")
            for row in sorted(self._report.estimates, key=lambda row: not row.headline)
            if (row.measure, row.group) == ("raw_gap", group)
        ]
        if all(row.headline for row in rows):
            return None
        marks = [
            replace(
                self._mark(self._words.group(row.group), self._estimator(row), row),
                range=None,
                hollow=not row.headline,
            )
            for row in rows
        ]
        return self._chart("The raw gap by each estimator", "raw_gap", marks)

    def drivers(self) -> IntervalChart | None:
        marks = []
        for group in self._report.assessed:
            parts = [part for part in self._report.drivers.parts if part.group == group]
            if any(part.feature for part in parts):
                marks += self._parts(group, parts)
        return self._chart(
            f"Parts of the raw gap in the {self._words.outcome}", "raw_gap", marks, limits=[]
        )

    def places(self) -> IntervalChart | None:
        estimates = self._report.places.estimates if self._report.places else []
        rows = [row for row in estimates if row.reference and row.group != row.reference]
        if not rows:
            return None
        marks = [
            replace(self._mark(label, self._words.measure(measure), row), range=None)
            for band, label in BANDS.items()
            for measure in self._gaps
            if (row := headline_of(rows, measure, band))
        ]
        title = f"Gap in the {self._words.outcome}"
        against = f"places that are {BANDS[rows[0].reference or ''].lower()}"
        return self._chart(title, "raw_gap", marks, [], against)

    def segments(self) -> list[IntervalChart]:
        """For each column and measure, every group's figure in each of its segments."""
        charts = []
        for column in dict.fromkeys(segment.column for segment in self._report.segments):
            shown = [s for s in self._report.segments if s.column == column and s.estimates]
            flagged = [f.measure for s in shown for f in s.findings if f.verdict == "disparity"]
            for measure in dict.fromkeys(self._gaps + flagged):
                groups = [g for g in self._report.compared if self._in_segments(shown, measure, g)]
                marks = [m for g in groups for m in self._segment_marks(shown, measure, g)]
                title = f"{self._words.title(measure)}, by {column}"
                charts.append(self._chart(title, measure, marks, self._fixed_limits(measure)))
        return list(filter(None, charts))

    def _measured(self, measure: str) -> list[str]:
        """The assessed groups that have a figure. The summary tells of the others."""
        rows = (self._report.headline(measure, group) for group in self._report.assessed)
        return [row.group for row in rows if row and row.estimate is not None]

    def _estimator(self, row: Estimate) -> str:
        return self._words.estimator(row.estimator) + " (used)" * row.headline

    def _mark(
        self, heading: str, label: str, row: Estimate, finding: Finding | None = None
    ) -> Mark:
        text = self._words.brief(row.measure, row.estimate)
        interval = pair(row.low, row.high)
        widened = pair(finding.low, finding.high) if finding else None
        if row.estimate is None and row.reason:
            text = self._words.reason(row, row.group)
        return Mark(
            row.estimate,
            interval,
            widened or pair(row.range_low, row.range_high),
            state(finding),
            heading=heading,
            label=label,
            text=text,
        )

    def _parts(self, group: str, parts: list[GapPart]) -> list[Mark]:
        def mark(label: str, value: float, interval: Point | None, hollow: bool = True) -> Mark:
            text = self._words.brief("raw_gap", value)
            heading = self._words.group(group)
            return Mark(value, interval, heading=heading, label=label, text=text, hollow=hollow)

        features = sorted((p for p in parts if p.feature), key=lambda p: -abs(p.estimate))
        rest = features[MAX_PARTS:]
        marks = [mark(p.feature or "", p.estimate, (p.low, p.high)) for p in features[:MAX_PARTS]]
        if rest:
            marks.append(mark(f"{len(rest)} more, together", sum(p.estimate for p in rest), None))
        unexplained = [p for p in parts if not p.feature]
        return marks + [
            mark("Carried by no factor", p.estimate, (p.low, p.high), False) for p in unexplained
        ]

    @staticmethod
    def _in_segments(segments: list[Segment], measure: str, group: str) -> bool:
        rows = (headline_of(segment.estimates, measure, group) for segment in segments)
        return any(row and row.estimate is not None for row in rows)

    def _segment_marks(self, segments: list[Segment], measure: str, group: str) -> list[Mark]:
        marks = []
        for segment in segments:
            if row := headline_of(segment.estimates, measure, group):
                found = (f for f in segment.findings if (f.measure, f.group) == (measure, group))
                heading = self._words.group(group)
                marks.append(self._mark(heading, segment.value, row, next(found, None)))
        return marks

    def _limits(self, measure: str) -> list[float]:
        findings = self._report.findings
        return [f.threshold for f in findings if f.measure == measure and f.threshold is not None]

    def _fixed_limits(self, measure: str) -> list[float]:
        """A gap's limit may follow the reference's mean, which differs by period and segment."""
        outcome = self._report.settings.outcome
        moves = measure in GAPS and outcome.kind == "continuous" and outcome.limit is None
        return [] if moves else self._limits(measure)

    def _chart(
        self,
        title: str,
        measure: str,
        marks: list[Mark],
        limits: list[float] | None = None,
        against: str = "",
    ) -> IntervalChart | None:
        if not any(mark.extent for mark in marks):
            return None
        words, parity = self._words, parity_of(measure) or 0.0
        limits = sorted(set(self._limits(measure) if limits is None else limits))
        axis = axis_of(words, measure, span_of(marks, [parity, *limits]))
        side = "right" if words.worse(measure) > 0 else "left"
        against = against or f"the {words.reference} group"
        title = f"{title}, against {against}{words.in_units(measure)}"
        return IntervalChart(title, marks, axis, parity, limits, f"Further {side} is worse")
