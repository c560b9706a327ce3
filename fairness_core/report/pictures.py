"""The key charts as PNG pictures, for viewers that show no HTML."""

from itertools import cycle

from fairness_core.group_words import CENSUS_LABELS
from fairness_core.proxy.diagnostics import Calibration
from fairness_core.report.canvas import INK, Canvas
from fairness_core.report.charts import IntervalChart, Point
from fairness_core.report.figures import Figures
from fairness_core.report.model import Report
from fairness_core.report.prose.text import shortened
from fairness_core.report.prose.wording import STATES

MUTED, ALERT = "#8a93a0", "#a3231b"
CURVES = [
    ("#1f77b4", 12, 0),
    ("#ff7f0e", 4, 0),
    ("#2ca02c", 3, 0),
    ("#d62728", 3, 180),
    ("#9467bd", 4, 45),
    ("#8c564b", 5, 0),
]
"""Each group's colour, and the sides and the turn of its marker."""
WIDTH, ROW, MARGIN, TICK = 900, 30, 60, 5
"""In pixels: a picture fills the Dagster UI's dialog for Markdown."""
KEY = "Thick line: 95% confidence interval. Thin line: range. Dashed: the limit."


def key_charts(report: Report) -> dict[str, bytes]:
    """The gaps and the impact ratios, by title, where the report has them."""
    figures = Figures(report)
    charts = {"Gaps": figures.gaps(), "Impact ratios": figures.judged("impact_ratio")}
    return {title: _png(chart) for title, chart in charts.items() if chart}


def reliability_chart(calibration: Calibration) -> bytes | None:
    """Each group's observed share by predicted chance: on reported groups, else on rare names."""
    tested = [("records with a reported group", calibration.reported)] + [
        (f"rare {names.part.replace('_', ' ')}s kept out of training", names.groups)
        for names in calibration.held_out
    ]
    drawn = [(on, groups) for on, groups in tested if any(each.curve for each in groups)]
    if not drawn:
        return None
    on, groups = drawn[0]
    canvas, side = Canvas(WIDTH, WIDTH // 2), WIDTH // 2 - 2 * MARGIN

    def at(predicted: float, observed: float) -> Point:
        return 3 * MARGIN + side * predicted, MARGIN + side * (1 - observed)

    canvas.text((ROW / 2, MARGIN / 4), f"Calibration on {on}", size=15)
    canvas.text(at(0, 1.06), "Share really in the group", anchor="mm")
    canvas.text(at(0.5, -0.12), "Chance given by the name", anchor="mm")
    canvas.line(at(0, 1), at(0, 0), at(1, 0))
    for share in (fifths / 5 for fifths in range(6)):
        _tick(canvas, at(share, 0), f"{share:.0%}")
        canvas.line(at(0, share), at(-TICK / side, share))
        canvas.text(at(-2 * TICK / side, share), f"{share:.0%}", anchor="rm")
    key, level = at(1.1, 1)
    canvas.dashes(at(0, 0), at(1, 1), MUTED)
    canvas.dashes((key, level), (key + ROW, level), MUTED)
    canvas.text((key + 1.5 * ROW, level), "Perfect")
    for each, (colour, sides, turn) in zip(groups, cycle(CURVES)):
        if points := [at(point.predicted, point.observed) for point in each.curve]:
            level += ROW
            canvas.line(*points, colour=colour, width=1.5)
            canvas.line((key, level), (key + ROW, level), colour=colour, width=1.5)
            for point in (*points, (key + ROW / 2, level)):
                canvas.polygon(point, colour, sides, turn)
            label = shortened(CENSUS_LABELS.get(each.group, each.group), 40)
            canvas.text((key + 1.5 * ROW, level), label)
    return canvas.png()


def _png(chart: IntervalChart) -> bytes:
    bottom = MARGIN + ROW * len(chart.marks)
    canvas, left, right = Canvas(WIDTH, bottom + MARGIN), 0.41 * WIDTH, 0.72 * WIDTH

    def x(value: float) -> float:
        return left + (right - left) * chart.axis.at(value) / 100

    canvas.text((ROW / 2, MARGIN / 2), shortened(chart.title, 100), size=15)
    canvas.text((ROW / 2, bottom + 0.75 * MARGIN), f"{KEY} {chart.direction}.", size=11)
    canvas.line((left, bottom), (right, bottom))
    for value, label in chart.axis.ticks.items():
        _tick(canvas, (x(value), bottom), label)
    canvas.line((x(chart.parity), MARGIN), (x(chart.parity), bottom), colour=MUTED, width=1.5)
    for limit in chart.limits:
        canvas.dashes((x(limit), MARGIN), (x(limit), bottom))
    for row, mark in enumerate(chart.marks):
        level, colour = MARGIN + ROW * (row + 0.5), ALERT if mark.verdict == "disparity" else INK
        for ends, width in ((mark.range, 1.5), (mark.interval, 5)):
            if ends:
                canvas.line(*((x(end), level) for end in ends), colour=colour, width=width)
        if mark.estimate is not None:
            canvas.dot((x(mark.estimate), level), colour, hollow=mark.hollow)
        names = (shortened(name, 36) for name in (mark.heading, mark.label) if name)
        canvas.text((ROW / 2, level), ": ".join(names))
        figure = mark.text if mark.estimate is not None else ""
        verdict = STATES.get(mark.verdict or "", "")
        canvas.text((right + ROW / 3, level), f"{figure}  {verdict}", colour=colour)
    return canvas.png()


def _tick(canvas: Canvas, at: Point, label: str) -> None:
    """On a horizontal axis."""
    x, y = at
    canvas.line(at, (x, y + TICK))
    canvas.text((x, y + 3 * TICK), label, anchor="mm")
