"""The key charts as PNG pictures, for viewers that show no HTML."""

import warnings
from io import BytesIO
from itertools import cycle
from typing import TYPE_CHECKING

from fairness_core.group_words import CENSUS_LABELS
from fairness_core.proxy.diagnostics import Calibration
from fairness_core.report.charts import IntervalChart
from fairness_core.report.figures import Figures
from fairness_core.report.model import Report
from fairness_core.report.prose.text import plain, shortened
from fairness_core.report.prose.wording import STATES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INK, MUTED, ALERT = "#1b2330", "#8a93a0", "#a3231b"
WIDTH, ROW, MARGIN = 9.0, 0.3, 0.6
"""In inches: at 100 dots each, a picture fills the Dagster UI's dialog for Markdown."""
KEY = "Thick line: 95% confidence interval. Thin line: range. Dashed: the limit."


def key_charts(report: Report) -> dict[str, bytes]:
    """The gaps and the impact ratios, by title, where the report has them."""
    figures = Figures(report)
    charts = {"Gaps": figures.gaps(), "Impact ratios": figures.judged("impact_ratio")}
    return {title: _png(chart) for title, chart in charts.items() if chart}


def reliability_chart(calibration: Calibration) -> bytes | None:
    """Each group's observed share by predicted chance: on reported groups, else on rare names."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    tested = [("records with a reported group", calibration.reported)] + [
        (f"rare {names.part.replace('_', ' ')}s kept out of training", names.groups)
        for names in calibration.held_out
    ]
    drawn = [(on, groups) for on, groups in tested if any(each.curve for each in groups)]
    if not drawn:
        return None
    on, groups = drawn[0]
    figure = Figure((WIDTH, WIDTH / 2), dpi=100, layout="constrained")
    axes = figure.add_subplot(xlim=(0, 1), ylim=(0, 1), aspect=1)
    axes.set(xlabel="Chance given by the name", ylabel="Share really in the group")
    axes.set_title(f"Calibration on {on}", fontsize=11)
    axes.plot((0, 1), (0, 1), "--", color=MUTED, label="Perfect")
    for each, marker in zip(groups, cycle("os^vDP")):
        if each.curve:
            label = shortened(plain(CENSUS_LABELS.get(each.group, each.group)), 40)
            points = [b.predicted for b in each.curve], [b.observed for b in each.curve]
            axes.plot(*points, marker=marker, markersize=4, linewidth=1, label=label)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["right", "top"]].set_visible(False)
    for text in axes.legend(loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False).get_texts():
        text.set_parse_math(False)
    return _saved(figure)


def _png(chart: IntervalChart) -> bytes:
    from matplotlib.figure import Figure

    height = ROW * len(chart.marks) + 2 * MARGIN
    figure = Figure((WIDTH, height), dpi=100)
    axes = figure.add_axes((0.38, MARGIN / height, 0.32, 1 - 2 * MARGIN / height))
    axes.set(xlim=(chart.axis.low, chart.axis.high), ylim=(len(chart.marks) - 0.5, -0.5), yticks=[])
    axes.set_xticks(list(chart.axis.ticks), list(chart.axis.ticks.values()), fontsize=9)
    axes.spines[["left", "right", "top"]].set_visible(False)
    axes.axvline(chart.parity, color=MUTED, linewidth=1)
    for limit in chart.limits:
        axes.axvline(limit, color=INK, linewidth=1, linestyle="--")

    def write(x: float, inches: float, text: str, size: int = 9, colour: str = INK) -> None:
        style = {"color": colour, "fontsize": size, "va": "center", "parse_math": False}
        figure.text(x, inches / height, plain(text), **style)  # type: ignore[arg-type]

    write(0.02, height - MARGIN / 2, shortened(chart.title, 100), size=11)
    write(0.02, MARGIN / 4, f"{KEY} {chart.direction}.", size=8)
    for row, mark in enumerate(chart.marks):
        colour = ALERT if mark.verdict == "disparity" else INK
        for ends, width in ((mark.range, 1), (mark.interval, 3.5)):
            if ends:
                axes.plot(ends, (row, row), color=colour, linewidth=width, solid_capstyle="butt")
        if mark.estimate is not None:
            axes.plot(mark.estimate, row, "o", color=colour, mfc="white" if mark.hollow else colour)
        level = height - MARGIN - ROW * (row + 0.5)
        write(0.02, level, ": ".join(shortened(t, 28) for t in (mark.heading, mark.label) if t))
        figure_text = mark.text if mark.estimate is not None else ""
        write(0.71, level, f"{figure_text}  {STATES.get(mark.verdict or '', '')}", colour=colour)
    return _saved(figure)


def _saved(figure: "Figure") -> bytes:
    content = BytesIO()
    with warnings.catch_warnings():
        # The bundled font lacks some scripts. The summary beside the picture has the words.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(content, format="png", metadata={"Software": None})
    return content.getvalue()
