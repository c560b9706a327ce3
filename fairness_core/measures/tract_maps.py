"""A market's tracts as a small drawing, with the lender's applications and its peers'."""

import numpy as np
import pandas as pd

from fairness_core.data.columns import TRACT
from fairness_core.data.table import Array
from fairness_core.measures.redlining import KINDS, peers_among, shares_of
from fairness_core.redlining_results import MappedTract, MarketMap
from fairness_core.sources.shapes import Shapes
from fairness_core.spec.redlining import Redlining

SIZE = 900
"""The longer side of a map, to whose whole units points are rounded. A judgement: a map is half a
page wide, so a unit is under a pixel."""
_COUNTY_DIGITS, _STRAY = 5, 0.002
"""A judgement: a county with less than this share of a market's records is a slip, and would
stretch the map."""


def draw_market(
    rows: pd.DataFrame, lender: str, settings: Redlining, shapes: Shapes
) -> MarketMap | None:
    """The map of the applications in `rows`, which are one market's in one year.

    It has every tract of the market's counties, since one where nobody lends matters too. None if
    the shapes have none of them.
    """
    share = KINDS[settings.tracts][0]
    tracts = rows[TRACT].astype("str")
    weights = tracts.str[:_COUNTY_DIGITS].value_counts(normalize=True)
    counties = set(weights.index[weights >= _STRAY])
    drawn = pd.Index([code for code in shapes if code[:_COUNTY_DIGITS] in counties], dtype="str")
    if drawn.empty:
        return None
    own = rows["lender"] == lender
    volumes = rows[share].notna().groupby(rows["lender"], observed=True).sum()
    peers = rows["lender"].isin(peers_among(volumes, lender, settings))
    applications = tracts[own].value_counts().reindex(drawn, fill_value=0)
    theirs = tracts[peers].value_counts()
    expected = theirs.reindex(drawn, fill_value=0) * tracts[own].count() / max(theirs.sum(), 1)
    minority = rows[share].groupby(tracts).mean().reindex(drawn).fillna(shares_of(drawn)[share])
    outlines, (width, height) = _projected([shapes[code] for code in drawn])
    return MarketMap(
        market=rows["market"].iloc[0],
        period=rows["period"].iloc[0],
        width=width,
        height=height,
        undrawn=own.sum() - applications.sum(),
        tracts=[
            MappedTract(
                outline="".join(map(_path, rings)),
                x=x,
                y=y,
                minority_share=None if np.isnan(minority[code]) else minority[code],
                applications=applications[code],
                expected=round(expected[code], 3),
            )
            for code, rings in zip(drawn, outlines, strict=True)
            for x, y in [_centre(rings)]
        ],
    )


def _projected(tracts: list[list[Array]]) -> tuple[list[list[Array]], list[int]]:
    """The rings in the map's units, and its size. Degrees get an equirectangular projection."""
    points = np.concatenate([ring for rings in tracts for ring in rings])
    degrees = (np.abs(points) <= (180, 90)).all()
    # The Aleutians lie on both sides of the date line.
    wraps = degrees and np.ptp(points[:, 0]) > 180
    stretch = (np.cos(np.radians(points[:, 1].mean())) if degrees else 1, -1)

    def flat(ring: Array) -> Array:
        return np.c_[ring[:, 0] % 360 if wraps else ring[:, 0], ring[:, 1]] * stretch

    corner, extent = flat(points).min(axis=0), np.ptp(flat(points), axis=0)
    scale = SIZE / (extent.max() or 1)
    scaled = [[(flat(ring) - corner) * scale for ring in rings] for rings in tracts]
    return scaled, np.maximum(np.ceil(extent * scale), 1).astype(int).tolist()


def _path(ring: Array) -> str:
    """Relative steps between the rounded points, so that neighbours still share their borders."""
    points = ring.round().astype(int)
    steps = np.diff(points, axis=0)
    moves = " ".join(map(str, steps[steps.any(axis=1)].ravel())).replace(" -", "-")
    return f"M{points[0, 0]} {points[0, 1]}l{moves}z" if moves else ""


def _centre(rings: list[Array]) -> list[int]:
    """The centroid of the largest ring, by the shoelace formula."""

    def crossed(ring: Array) -> Array:
        return ring[:, 0] * np.roll(ring[:, 1], -1) - np.roll(ring[:, 0], -1) * ring[:, 1]

    ring = max(rings, key=lambda each: abs(crossed(each).sum()))
    cross = crossed(ring)
    flat = abs(cross.sum()) < 1e-6
    centre = ring.mean(0) if flat else cross @ (ring + np.roll(ring, -1, 0)) / (3 * cross.sum())
    return centre.round().astype(int).tolist()
