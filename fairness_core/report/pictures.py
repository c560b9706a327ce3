"""The key charts as PNG pictures, for viewers that show no HTML."""

import warnings
from io import BytesIO

from fairness_core.report.charts import IntervalChart
from fairness_core.report.figures import Figures
from fairness_core.report.model import Report
from fairness_core.report.wording import VERDICTS, plain, shortened

INK, MUTED, ALERT = "#1b2330", "#8a93a0", "#a3231b"
WIDTH, ROW, MARGIN = 9.0, 0.3, 0.6
"""In inches."""
KEY = "Thick line: 95% interval. Thin line: the range behind the verdict. Dashed: the limit."


def key_charts(report: Report) -> dict[str, bytes]:
    """The gaps and the impact ratios, by title, where the report has them."""
    figures = Figures(report)
    charts = {"Gaps": figures.gaps(), "Impact ratios": figures.judged("impact_ratio")}
    return {title: _png(chart) for title, chart in charts.items() if chart}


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

    write(0.02, height - MARGIN / 2, shortened(chart.title, 80), size=11)
    write(0.02, MARGIN / 4, KEY, size=8)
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
        write(0.71, level, f"{figure_text}  {VERDICTS.get(mark.verdict or '', '')}", colour=colour)
    content = BytesIO()
    with warnings.catch_warnings():
        # The bundled font lacks some scripts. The summary beside the picture has the words.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(content, format="png", metadata={"Software": None})
    return content.getvalue()
