"""The geometry of redlining's two pictures: the lender among its peers, and the map of tracts."""

from collections import defaultdict
from collections.abc import Sequence

from fairness_core.redlining_results import MarketMap, PeerComparison
from fairness_core.report.charts import Axis

SHADES = {
    "lowest": "Up to 20%",
    "low": "20% to 50%",
    "high": "Over 50%",
    "highest": "Over 80%",
    "unknown": "Share unknown",
}
_ABOVE = {"highest": 0.8, "high": 0.5, "low": 0.2, "lowest": -1}
_INK, _LARGEST_DOT = 0.12, 1 / 30
"""Judgements: the share of a map that its dots cover, and the most that a radius is of its side."""


def share_axis(rows: Sequence[PeerComparison]) -> Axis:
    shares = (x for row in rows for x in (row.share, row.peer_share, *row.peer_percentiles))
    return Axis.over([0.0, *filter(None, shares)], percent=True)


def shaded_outlines(drawn: MarketMap) -> dict[str, str]:
    """One SVG path for each shade, which is far smaller than an element for each tract."""
    outlines: dict[str, str] = defaultdict(str)
    for tract in drawn.tracts:
        share = tract.minority_share
        shades = (shade for shade, edge in _ABOVE.items() if share is not None and share > edge)
        outlines[next(shades, "unknown")] += tract.outline
    return dict(outlines)


def dot_scale(drawn: MarketMap) -> float:
    """The radius of a dot of one application. The lender's map and its peers' share it."""
    total = max(sum(tract.applications for tract in drawn.tracts), 1)
    most = max(1, *(max(tract.applications, tract.expected) for tract in drawn.tracts))
    by_ink = (_INK * drawn.width * drawn.height / 3.14 / total) ** 0.5
    return min(by_ink, _LARGEST_DOT * max(drawn.width, drawn.height) / most**0.5)
