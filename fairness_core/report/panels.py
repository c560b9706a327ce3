"""Which figures go into each set of small plots: the trend, the model's fit and calibration."""

from statistics import median_low

from fairness_core.monitoring.shift_and_trend_results import Series, Trend
from fairness_core.proxy.diagnostics import GroupCalibration
from fairness_core.report.charts import WIDE, Axis, Mark, Plot, Point, span_of
from fairness_core.report.figures import axis_of, pair, parity_of
from fairness_core.report.model import Report
from fairness_core.report.prose.changes import skipped
from fairness_core.report.prose.text import Unit
from fairness_core.report.prose.wording import Wording, state
from fairness_core.results import Estimate, Finding, ResidualBin

MAX_TICKS = 3
"""As many period names as fit under the narrowest panel, of 16 rem."""
SHARES = Axis.over([0, 1], percent=True, unit=Unit(after="%"))


class Panels:
    """The plots of one report. Each set is an empty list if it would show nothing."""

    def __init__(self, report: Report) -> None:
        self._report, self._words = report, Wording(report)

    def trend(self, trend: Trend, measure: str) -> list[Plot]:
        """A panel for each group. A period without a report keeps its place, and stays empty."""
        periods = sorted(trend.periods + skipped(trend.periods))
        if not (series := self.series(trend, measure)):
            return []
        last, parity = len(periods) - 1, parity_of(measure)
        named = sorted({round(i * last / (MAX_TICKS - 1)) for i in range(MAX_TICKS)})
        x = Axis(-0.5 - last / 20, last * 1.05 + 0.5, {i: periods[i] for i in named})
        spans, widths = {}, {}
        for each in series:
            dots = _dots(each, periods)
            anchors = [limit for _, limit in _limits(each, periods)]
            spans[each.group] = span_of(dots, anchors if parity is None else [*anchors, parity])
            widths[each.group] = median_low(max(dot.extent) - min(dot.extent) for dot in dots)
        # A thin group's vast ranges would flatten the others, so it gets a scale of its own.
        usual = [g for g, width in widths.items() if width <= WIDE * median_low(widths.values())]
        shared = [value for group in usual for value in spans[group]]
        return [
            Plot(
                self._words.group(each.group) + " (own scale)" * (each.group not in usual),
                x,
                axis_of(self._words, measure, shared if each.group in usual else spans[each.group]),
                {
                    "limit": _limits(each, periods),
                    "faint": [(dot.x, dot.estimate or 0.0) for dot in _dots(each, periods)],
                },
                _dots(each, periods),
                parity,
                [periods.index(period) for period in estimated_periods(each)],
            )
            for each in series
        ]

    def series(self, trend: Trend, measure: str) -> list[Series]:
        """Those of the groups that have a figure to show."""
        found = [s for s in trend.series if s.measure == measure and _dots(s, trend.periods)]
        return [s for s in found if measure == "share" or s.group not in self.unseen(trend)]

    @staticmethod
    def value(series: Series, period: str) -> Mark | None:
        """One period's figure, for the table under a plot."""
        dots = _dots(series, series.periods)
        return next((dot for dot in dots if series.periods[int(dot.x)] == period), None)

    def unseen(self, trend: Trend) -> set[str]:
        """The groups that are not assessed now, and on which no period or pool has a verdict."""
        findings = [f for s in trend.series for f in s.findings if f]
        findings += [pool.finding for pool in trend.pooled]
        judged = {f.group for f in findings if f.verdict != "inconclusive"}
        return set(self._report.not_assessed) - judged

    def distributions(self) -> list[Plot]:
        """The paper's predicted outcome distributions, between their lower and upper bounds."""
        bounds = self._report.bounds
        fits = [fit for fit in bounds.groups if fit.quantiles] if bounds else []
        if not bounds or not fits:
            return []

        def curve(quantiles: list[float]) -> list[Point]:
            return list(zip(quantiles, bounds.levels, strict=True))

        x = axis_of(
            self._words, "mean", (q for fit in fits for q in fit.quantiles_low + fit.quantiles_up)
        )
        reference = self._report.settings.reference_group
        baseline = next((curve(fit.quantiles) for fit in fits if fit.group == reference), [])
        return [
            Plot(
                self._words.group(fit.group),
                x,
                SHARES,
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
        x, y = (
            axis_of(self._words, "mean", (b.predicted for b in bins)),
            axis_of(self._words, "mean", [-reach, reach]),
        )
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
        return [
            Plot(
                self._words.group(each.group),
                SHARES,
                SHARES,
                {"dashed": [(0, 0), (1, 1)], "solid": curve},
                [Mark(observed, x=predicted) for predicted, observed in curve],
            )
            for each in groups
            if (curve := [(b.predicted, b.observed) for b in each.curve])
        ]


def estimated_periods(series: Series) -> list[str]:
    """The periods whose figure rests on an estimate of results that have not arrived."""
    if series.measure not in ("prevalence", "pe_gap"):
        return []
    rows = zip(series.periods, series.estimates, strict=True)
    return [p for p, row in rows if row.estimate is not None and row.estimator != "observed"]


def _dots(series: Series, periods: list[str]) -> list[Mark]:
    findings = series.findings or [None] * len(series.periods)
    rows = zip(series.periods, series.estimates, series.verdicts, findings, strict=True)
    return [
        Mark(
            row.estimate,
            pair(row.low, row.high),
            _range(row, finding),
            state(finding) or verdict,
            x=periods.index(period),
        )
        for period, row, verdict, finding in rows
        if row.estimate is not None
    ]


def _range(row: Estimate, finding: Finding | None) -> Point | None:
    ends = (finding and pair(finding.low, finding.high)) or pair(row.range_low, row.range_high)
    return (max(ends[0], 0), ends[1]) if ends and row.measure == "impact_ratio" else ends


def _limits(series: Series, periods: list[str]) -> list[Point]:
    """A step for each period, since a gap's limit may follow the reference's average."""
    return [
        (periods.index(period) + side, finding.threshold)
        for period, finding in zip(series.periods, series.findings, strict=False)
        if finding and finding.threshold is not None
        for side in (-0.5, 0.5)
    ]


def _residual(each: ResidualBin) -> Mark:
    reach = 2 * each.error
    return Mark(each.residual, (each.residual - reach, each.residual + reach), x=each.predicted)
