"""Lines, markers and text on a PNG picture, drawn by Pillow."""

import math
from functools import cache
from io import BytesIO

from PIL import Image, ImageDraw, ImageFont

from disparity_audit_data import FOLDER
from fairness_core.report.charts import Point
from fairness_core.report.prose.text import plain

INK, PAPER = "#1b2330", "#ffffff"
SCALE = 2
"""Pillow does not smooth lines, so a picture is drawn this many times too large, and reduced."""
DASH, GAP = 5, 3
"""In pixels, as is everything here. Chosen by eye."""


class Canvas:
    """A white picture. Points count from its top left corner."""

    def __init__(self, width: int, height: int) -> None:
        self._image = Image.new("RGB", (SCALE * width, SCALE * height), PAPER)
        self._draw = ImageDraw.Draw(self._image)

    def line(self, *points: Point, colour: str = INK, width: float = 1) -> None:
        self._draw.line([*map(_scaled, points)], colour, round(SCALE * width))

    def dashes(self, start: Point, end: Point, colour: str = INK) -> None:
        length = math.dist(start, end)

        def along(distance: int) -> Point:
            share = min(distance / length, 1)
            return start[0] + share * (end[0] - start[0]), start[1] + share * (end[1] - start[1])

        for distance in range(0, round(length), DASH + GAP):
            self.line(along(distance), along(distance + DASH), colour=colour, width=1.5)

    def dot(self, at: Point, colour: str, *, hollow: bool = False) -> None:
        self._draw.circle(_scaled(at), 4.5 * SCALE, PAPER if hollow else colour, colour, SCALE)

    def polygon(self, at: Point, colour: str, sides: int, degrees: int) -> None:
        self._draw.regular_polygon((_scaled(at), 4.5 * SCALE), sides, degrees, colour)

    def text(
        self, at: Point, text: str, size: float = 12.5, colour: str = INK, anchor: str = "lm"
    ) -> None:
        """`anchor` is Pillow's: the text's left, middle or right, then its middle, lies `at`."""
        self._draw.text(_scaled(at), plain(text), colour, _font(size), anchor)

    def png(self) -> bytes:
        content = BytesIO()
        self._image.reduce(SCALE).save(content, "PNG")
        return content.getvalue()


def _scaled(point: Point) -> Point:
    return SCALE * point[0], SCALE * point[1]


@cache
def _font(size: float) -> ImageFont.FreeTypeFont:
    """It lacks some scripts. The summary beside the picture has the words."""
    return ImageFont.truetype(FOLDER / "font" / "DejaVuSans.ttf", SCALE * size)
