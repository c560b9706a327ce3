"""Chart geometry, in percentages: a chart fits any width, and its text never scales."""

import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal

from fairness_core.report.prose.text import Unit, fixed

Point = tuple[float, float]
WIDE = 5
"""A range this many times the typical one runs off the chart, rather than squash the others.
A judgement: the typical range then keeps a fifth of the axis."""
ROWS_PER_AXIS = 10
"""A longer chart repeats its axis under each heading. A judgement: ten rows fit a phone."""
NO_UNIT = Unit()


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: dict[float, str]

    @classmethod
    def over(
        cls, values: Iterable[float], *, percent: bool = False, unit: Unit = NO_UNIT
    ) -> "Axis":
        """An axis that holds the values, with two to five round ticks."""
        low, high = min(values := list(values) or [0.0]), max(values)
        flat = math.isclose(low, high, rel_tol=1e-9, abs_tol=1e-12)
        margin = (abs(high) / 10 or 1) if flat else (high - low) / 20
        low, high = low - margin, high + margin
        power = 10.0 ** math.floor(math.log10((high - low) / 5))
        step = next(power * m for m in (1, 2, 5, 10) if (high - low) / (power * m) <= 5)
        ticks = [step * i for i in range(math.ceil(low / step), math.floor(high / step) + 1)]
        factor, suffix = (100.0, "") if percent else _abbreviation(max(-low, high), step)
        decimals = max(0, -math.floor(math.log10(step * factor) + 1e-9))
        labels = {tick: unit.around(fixed(tick * factor, decimals) + suffix) for tick in ticks}
        return cls(low, high, labels)

    def at(self, value: float) -> float:
        """The position from 0 to 100. What lies beyond the axis stops at its end."""
        return round(min(max(100 * (value - self.low) / (self.high - self.low), 0), 100), 2)

    def down(self, value: float) -> float:
        """The position on a vertical axis, counted from the top."""
        return round(100 - self.at(value), 2)


def _abbreviation(largest: float, step: float) -> tuple[float, str]:
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if largest >= 10 * size or step >= size:
            return 1 / size, suffix
    return 1, ""


@dataclass(frozen=True)
class Mark:
    """An estimate with its ranges: a row of an interval chart, or a dot of a plot at `x`."""

    estimate: float | None
    interval: Point | None = None
    range: Point | None = None
    verdict: str | None = None
    x: float = 0.0
    heading: str = ""
    label: str = ""
    text: str = ""
    """The figure, or why there is none."""
    hollow: bool = False

    @property
    def extent(self) -> list[float]:
        return [*(self.interval or ()), *(self.range or ())] + (
            [] if self.estimate is None else [self.estimate]
        )


@dataclass(frozen=True)
class IntervalChart:
    """Estimates and their ranges on one axis, with a line for "no difference"."""

    title: str
    marks: list[Mark]
    axis: Axis
    parity: float
    limits: list[float]
    """Where a disparity begins."""
    direction: str = ""
    """Which side is the bad one."""

    @property
    def stretches(self) -> list[list[tuple[str, list[Mark]]]]:
        """Headings with their marks, in stretches short enough to read against one axis."""
        stretches: list[list[tuple[str, list[Mark]]]] = []
        rows = ROWS_PER_AXIS
        for heading, grouped in groupby(self.marks, lambda mark: mark.heading):
            marks = list(grouped)
            for start in range(0, len(marks), ROWS_PER_AXIS):
                some = marks[start : start + ROWS_PER_AXIS]
                if (rows := rows + len(some)) > ROWS_PER_AXIS:
                    stretches.append([])
                    rows = len(some)
                stretches[-1].append((heading, some))
        return stretches


def span_of(marks: list[Mark], anchors: list[float]) -> list[float]:
    """The values that an axis must hold: every estimate, and the ranges that are not vast."""
    extents = [mark.extent for mark in marks if mark.extent]
    reaches = [max(extent + anchors) - min(extent + anchors) for extent in extents]
    widest = WIDE * statistics.median_low(reaches or [0])
    shown = [value for extent in extents if max(extent) - min(extent) <= widest for value in extent]
    return anchors + shown + [mark.estimate for mark in marks if mark.estimate is not None]


@dataclass(frozen=True)
class Plot:
    """One panel of curves and dots. Panels that are compared share their axes."""

    title: str
    x: Axis
    y: Axis
    curves: dict[Literal["band", "dashed", "limit", "solid", "faint"], list[Point]] = field(
        default_factory=dict
    )
    dots: list[Mark] = field(default_factory=list)
    parity: float | None = None
    shaded: list[float] = field(default_factory=list)
    """The places along `x` whose dots are estimates of something not yet observed."""

    def points(self, curve: list[Point]) -> str:
        return " ".join(f"{self.x.at(x):g},{self.y.down(y):g}" for x, y in curve)
