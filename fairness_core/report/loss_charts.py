"""The charts of a premium against its losses."""

from fairness_core.loss_results import Interval
from fairness_core.report.charts import Axis, IntervalChart, Mark, Plot, span_of
from fairness_core.report.figures import axis_of, pair
from fairness_core.report.model import Report
from fairness_core.report.prose.losses import FACTOR_STATES
from fairness_core.report.prose.text import Unit, percent
from fairness_core.report.prose.wording import Wording


def decile_plots(report: Report) -> list[Plot]:
    """A panel of loss ratios by premium decile for each group, against the whole book's."""
    words, rows = Wording(report), report.losses.deciles if report.losses else []
    dots: dict[str | None, list[Mark]] = {}
    for row in rows:
        if row.loss_ratio is not None and row.group not in report.not_assessed:
            mark = Mark(row.loss_ratio, pair(row.low, row.high), x=row.decile)
            dots.setdefault(row.group, []).append(mark)
    if len(dots.get(None, [])) < 2:
        return []
    last = max(row.decile for row in rows)
    x = Axis(0.3, last + 0.7, {decile: str(decile) for decile in range(1, last + 1)})
    # A thin decile's interval runs off the axis, or it would flatten all the others.
    every = [dot for each in dots.values() for dot in each]
    highest = max(dot.estimate or 0 for dot in every)
    y = axis_of(words, "loss_ratio", [0, min(max(span_of(every, [0])), 1.5 * highest)])
    book = [(dot.x, dot.estimate or 0.0) for dot in dots[None]]
    return [
        Plot(words.group(group) if group else "All groups", x, y, {"dashed": book}, dots[group])
        for group in (None, *report.groups)
        if group in dots
    ]


def factor_chart(report: Report) -> IntervalChart | None:
    """Each factor's coefficient without the group and with it."""

    def mark(feature: str, label: str, found: Interval, *, hollow: bool) -> Mark:
        ends, text = (found.low, found.high), percent(found.estimate, 0)
        return Mark(found.estimate, ends, heading=feature, label=label, text=text, hollow=hollow)

    marks = [
        mark(each.feature, label, found, hollow=found is each.without_group)
        for status in FACTOR_STATES
        for each in (report.losses.factors if report.losses else [])
        if each.status == status
        for label, found in (
            ("Group ignored", each.without_group),
            ("Within groups", each.with_group),
        )
        if found
    ]
    if not marks:
        return None
    axis = Axis.over(span_of(marks, [0, 1]), percent=True, unit=Unit(after="%"))
    title = "How much of each factor’s relativities the losses bear out"
    return IntervalChart(title, marks, axis, 0.0, [], "At 0% it predicts nothing")
