"""The plots and tables of a score: its rates over the cutoffs, and its calibration curves."""

from fairness_core.report.charts import Axis, Mark, Plot, Point, span_of
from fairness_core.report.figures import axis_of, pair, parity_of
from fairness_core.report.model import Report, headline_of
from fairness_core.report.prose.text import Unit
from fairness_core.report.prose.wording import Wording
from fairness_core.results import Estimate
from fairness_core.score_results import ERROR_RATES, Cutoff

AT_CUTOFFS = ("impact_ratio", "favourable_rate", *ERROR_RATES)


class ScorePanels:
    """Those of one report. Each set is an empty list if it would show nothing."""

    def __init__(self, report: Report) -> None:
        self._report, self._words = report, Wording(report)
        self._reference, self._threshold = (
            report.settings.reference_group,
            report.settings.outcome.threshold,
        )

    @property
    def cutoffs(self) -> list[Cutoff]:
        """Those that were tried, with the audited threshold in its place among them."""
        found = {each.cutoff: each for each in self._report.cutoffs}
        if found and self._threshold is not None:
            own = self._report.headlines(AT_CUTOFFS)
            found[self._threshold] = Cutoff(cutoff=self._threshold, estimates=own)
        return [found[cutoff] for cutoff in sorted(found)]

    def label(self, cutoff: float) -> str:
        """With every digit, so that it can be typed in as a threshold."""
        digits = f"{cutoff:,.15g}".replace("-", "−")
        return Unit.named(self._report.settings.outcome.unit).brief.around(digits)

    def groups(self, measure: str) -> list[str]:
        """The assessed groups that have the measure at some cutoff, the reference first."""
        return [g for g in (self._reference, *self._report.assessed) if self._dots(measure, g)]

    def over_cutoffs(self, measure: str) -> list[Plot]:
        """A panel for each compared group, with the limit or the reference's curve beside it."""
        dots = {g: self._dots(measure, g) for g in self.groups(measure) if g != self._reference}
        if not dots or len(self.cutoffs) < 2:
            return []
        ends = [self.cutoffs[0].cutoff, self.cutoffs[-1].cutoff]
        usual, parity = self._dots(measure, self._reference), parity_of(measure)
        limit = [self._report.settings.policy.min_impact_ratio] * (parity is not None)
        every = [*usual, *(dot for own in dots.values() for dot in own)]
        y = axis_of(self._words, measure, span_of(every, [parity, *limit] if parity else [0.0]))
        beside = [(end, level) for level in limit for end in ends] or _curve(usual)
        x = axis_of(self._words, "mean", ends)
        return [
            Plot(self._words.group(g), x, y, {"dashed": beside, "solid": _curve(own)}, own, parity)
            for g, own in dots.items()
        ]

    def calibration(self) -> list[Plot]:
        """Each group's curve, beside the diagonal or, for other scores, the reference's curve."""
        notes, dots = self._report.scores, dict[str, list[Mark]]()
        for point in notes.curve if notes else []:
            mark = Mark(
                point.observed,
                (point.low, point.high),
                (point.range_low, point.range_high),
                x=point.score,
            )
            dots.setdefault(point.group, []).append(mark)
        shown = [g for g in (self._reference, *self._report.assessed) if len(dots.get(g, [])) > 1]
        if not notes or not shown:
            return []
        every = [dot for group in shown for dot in dots[group]]
        scores = [dot.x for dot in every]
        beside = _curve(dots.get(self._reference, []))
        if notes.is_probability:
            beside = [(min(scores),) * 2, (max(scores),) * 2]
        rates = span_of(every, [0.0, *(rate for _, rate in beside)])
        x, y = (
            axis_of(self._words, "mean", scores),
            Axis.over(rates, percent=True, unit=Unit("", "%")),
        )
        return [
            Plot(self._words.group(g), x, y, {"dashed": beside, "solid": _curve(dots[g])}, dots[g])
            for g in shown
        ]

    def is_below_limit(self, row: Estimate | None) -> bool:
        """Whether it is an impact ratio whose estimate fails the limit."""
        limit = self._report.settings.policy.min_impact_ratio
        ratio = row.estimate if row and row.measure == "impact_ratio" else None
        return ratio is not None and round(ratio, 12) < limit

    def _dots(self, measure: str, group: str) -> list[Mark]:
        return [
            Mark(
                row.estimate,
                pair(row.low, row.high),
                pair(row.range_low, row.range_high),
                x=each.cutoff,
                label="audited" * (each.cutoff == self._threshold),
            )
            for each in self.cutoffs
            if (row := headline_of(each.estimates, measure, group)) and row.estimate is not None
        ]


def _curve(dots: list[Mark]) -> list[Point]:
    return [(dot.x, dot.estimate or 0.0) for dot in dots]
