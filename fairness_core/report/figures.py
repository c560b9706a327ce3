"""Which of a report's figures go into each chart."""

from collections.abc import Iterable
from dataclasses import replace

from fairness_core.monitoring.results import Series, Trend
from fairness_core.proxy.results import GroupCalibration
from fairness_core.report.charts import Axis, IntervalChart, Mark, Plot, Point, span_of
from fairness_core.report.model import Report, headline_of
from fairness_core.report.summary import QUESTIONS, questions
from fairness_core.report.wording import GAPS, Wording
from fairness_core.results import Estimate, Finding, GapPart, ResidualBin, Segment

MAX_PARTS = 8
"""A driver chart shows this many features, and sums the rest."""
MAX_TICKS = 3
"""As many period names as fit under a small panel."""


def _pair(low: float | None, high: float | None) -> Point | None:
    return None if low is None or high is None else (low, high)


def _residual(each: ResidualBin) -> Mark:
    reach = 2 * each.error
    return Mark(each.residual, (each.residual - reach, each.residual + reach), x=each.predicted)


def _parity(measure: str) -> float | None:
    if measure.startswith("impact_ratio"):
        return 1.0
    return 0.0 if measure in QUESTIONS else None


class Figures:
    """The charts of one report. Each is None, or an empty list, if it would show nothing."""

    def __init__(self, report: Report) -> None:
        self._report, self._words = report, Wording(report)
        self._gaps = [measure for measure in questions(report) if measure in GAPS]

    def gaps(self) -> IntervalChart | None:
        marks = [
            self._mark(self._words.group(group), self._words.measure(measure), row, finding)
            for group in self._measured("raw_gap")
            for measure in self._gaps
            if (row := self._report.headline(measure, group))
            for finding in [self._report.finding(measure, group)]
        ]
        return self._chart(f"Gap in {self._words.outcome}", "raw_gap", marks)

    def judged(self, measure: str) -> IntervalChart | None:
        """One row for each group."""
        marks = [
            self._mark("", self._words.group(group), row, self._report.finding(measure, group))
            for group in self._measured(measure)
            if (row := self._report.headline(measure, group))
        ]
        return self._chart(self._words.measure(measure), measure, marks)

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
        return self._chart("Raw gap by estimator", "raw_gap", marks)

    def drivers(self) -> IntervalChart | None:
        marks = []
        for group in self._report.compared:
            parts = [part for part in self._report.drivers.parts if part.group == group]
            if any(part.feature for part in parts):
                marks += self._parts(group, parts)
        return self._chart("Parts of the raw gap", "raw_gap", marks, limits=[])

    def segments(self) -> list[IntervalChart]:
        """For each column and measure, every group's figure in each of its segments."""
        charts = []
        for column in dict.fromkeys(segment.column for segment in self._report.segments):
            shown = [s for s in self._report.segments if s.column == column and s.estimates]
            flagged = [f.measure for s in shown for f in s.findings if f.verdict == "disparity"]
            for measure in dict.fromkeys(self._gaps + flagged):
                groups = [g for g in self._report.compared if self._in_segments(shown, measure, g)]
                marks = [m for g in groups for m in self._segment_marks(shown, measure, g)]
                title = f"{self._words.measure(measure)} by {column}"
                charts.append(self._chart(title, measure, marks, self._fixed_limits(measure)))
        return list(filter(None, charts))

    def distributions(self) -> list[Plot]:
        """The paper's predicted outcome distributions, between their lower and upper bounds."""
        bounds = self._report.bounds
        fits = [fit for fit in bounds.groups if fit.quantiles] if bounds else []
        if not bounds or not fits:
            return []

        def curve(quantiles: list[float]) -> list[Point]:
            return list(zip(quantiles, bounds.levels, strict=True))

        x = self._axis("mean", (q for fit in fits for q in fit.quantiles_low + fit.quantiles_up))
        y = Axis.over([0, 1], percent=True, unit="%")
        reference = self._report.settings.reference_group
        baseline = next((curve(fit.quantiles) for fit in fits if fit.group == reference), [])
        return [
            Plot(
                self._words.group(fit.group),
                x,
                y,
                {
                    "band": curve(fit.quantiles_low) + curve(fit.quantiles_up)[::-1],
                    "dashed": baseline if fit.group != reference else [],
                    "solid": curve(fit.quantiles),
                },
            )
            for fit in fits
        ]

    def residuals(self) -> list[Plot]:
        bounds = self._report.bounds
        fits = [fit for fit in bounds.groups if fit.residuals] if bounds else []
        bins = [each for fit in fits for each in fit.residuals]
        reach = max((max(abs(b.residual) + 2 * b.error, b.deviation) for b in bins), default=0)
        x, y = self._axis("mean", (b.predicted for b in bins)), self._axis("mean", [-reach, reach])
        return [
            Plot(
                self._words.group(fit.group),
                x,
                y,
                {
                    "band": [(b.predicted, b.deviation) for b in fit.residuals]
                    + [(b.predicted, -b.deviation) for b in reversed(fit.residuals)]
                },
                [_residual(each) for each in fit.residuals],
                parity=0,
            )
            for fit in fits
        ]

    def reliability(self, groups: list[GroupCalibration]) -> list[Plot]:
        axis = Axis.over([0, 1], percent=True, unit="%")
        return [
            Plot(
                self._words.group(each.group),
                axis,
                axis,
                {"dashed": [(0, 0), (1, 1)], "solid": curve},
                [Mark(observed, x=predicted) for predicted, observed in curve],
            )
            for each in groups
            if (curve := [(b.predicted, b.observed) for b in each.curve])
        ]

    def trend(self, trend: Trend, measure: str) -> list[Plot]:
        """A panel for each group, over all of the audit's periods."""
        dots = {s.group: _dots(s, trend.periods) for s in trend.series if s.measure == measure}
        dots = {group: some for group, some in dots.items() if some}
        parity, last = _parity(measure), len(trend.periods) - 1
        limit = next(iter(self._fixed_limits(measure)), None)
        anchors = [value for value in (parity, limit) if value is not None]
        y = self._axis(measure, span_of([dot for some in dots.values() for dot in some], anchors))
        named = {round(i * last / (MAX_TICKS - 1)) for i in range(MAX_TICKS)} if dots else set()
        x = Axis(-0.5 - last / 20, last * 1.05 + 0.5, {i: trend.periods[i] for i in sorted(named)})
        return [
            Plot(
                self._words.group(group),
                x,
                y,
                {"faint": [(dot.x, dot.estimate or 0.0) for dot in some]},
                some,
                parity,
                limit,
            )
            for group, some in dots.items()
        ]

    def _measured(self, measure: str) -> list[str]:
        """The compared groups that have a figure. The summary tells of the others."""
        rows = (self._report.headline(measure, group) for group in self._report.compared)
        return [row.group for row in rows if row and row.estimate is not None]

    def _estimator(self, row: Estimate) -> str:
        return self._words.estimator(row.estimator) + " (used)" * row.headline

    def _mark(
        self, heading: str, label: str, row: Estimate, finding: Finding | None = None
    ) -> Mark:
        text = self._words.number(row.measure, row.estimate)
        interval = _pair(row.low, row.high)
        widened = _pair(finding.low, finding.high) if finding else None
        if row.estimate is None and row.reason:
            text = self._words.reason(row.reason, row.group)
        return Mark(
            row.estimate,
            interval,
            widened or _pair(row.range_low, row.range_high),
            finding.verdict if finding else None,
            heading=heading,
            label=label,
            text=text,
            hollow=label == self._words.measure("raw_gap"),
        )

    def _parts(self, group: str, parts: list[GapPart]) -> list[Mark]:
        def mark(label: str, value: float, interval: Point | None, hollow: bool = True) -> Mark:
            text = self._words.number("raw_gap", value)
            heading = self._words.group(group)
            return Mark(value, interval, heading=heading, label=label, text=text, hollow=hollow)

        features = sorted((p for p in parts if p.feature), key=lambda p: -abs(p.estimate))
        rest = features[MAX_PARTS:]
        marks = [mark(p.feature or "", p.estimate, (p.low, p.high)) for p in features[:MAX_PARTS]]
        if rest:
            marks.append(mark(f"{len(rest)} more, together", sum(p.estimate for p in rest), None))
        unexplained = [p for p in parts if not p.feature]
        return marks + [
            mark("Unexplained", p.estimate, (p.low, p.high), False) for p in unexplained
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
        moves = measure in GAPS and self._report.settings.outcome.kind == "continuous"
        return [] if moves else self._limits(measure)

    def _axis(self, measure: str, values: Iterable[float]) -> Axis:
        rate = self._words.in_percent(measure)
        return Axis.over(values, percent=rate, unit="%" * (self._words.unit(measure) == "%"))

    def _chart(
        self, title: str, measure: str, marks: list[Mark], limits: list[float] | None = None
    ) -> IntervalChart | None:
        if not any(mark.extent for mark in marks):
            return None
        parity = _parity(measure) or 0.0
        limits = sorted(set(self._limits(measure) if limits is None else limits))
        anchors = [parity, *limits]
        axis = self._axis(measure, span_of(marks, anchors))
        unit = ", in percentage points" * self._words.in_percent(measure)
        return IntervalChart(
            f"{title}, against {self._words.reference}{unit}", marks, axis, parity, limits
        )


def _dots(series: Series, periods: list[str]) -> list[Mark]:
    return [
        Mark(
            row.estimate,
            _pair(row.low, row.high),
            _pair(row.range_low, row.range_high),
            verdict,
            x=periods.index(period),
        )
        for period, row, verdict in zip(
            series.periods, series.estimates, series.verdicts, strict=True
        )
        if row.estimate is not None
    ]
