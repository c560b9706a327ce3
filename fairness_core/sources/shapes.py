"""The outlines of census tracts, from a user's GeoJSON file."""

import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fairness_core.data.table import Array
from fairness_core.errors import InputError
from fairness_core.sources.formats.source import readable
from fairness_core.sources.listing import COMPRESSED
from fairness_core.sources.values.cells import spell, to_tracts
from fairness_core.spelling import encoding_of

Shapes = dict[str, list[Array]]
"""By tract: its rings, each (points, 2)."""
_CONVERT = (
    "Give the tracts as GeoJSON. From the Census Bureau's shapefile: "
    "ogr2ogr -f GeoJSON tracts.geojson tracts.shp"
)
_PARTS = ("state", "county", "tract")


def read_shapes(path: Path, tracts: Collection[str]) -> Shapes:
    """Every outline, under the property that holds the most of the records' `tracts`."""
    name = f"{path.name} (redlining.shapes)"
    if not path.is_file():
        raise InputError(f"{path} (redlining.shapes): there is no such file.")
    compression = COMPRESSED.get(path.suffix.lower())
    with readable(name), pa.input_stream(path, compression) as stream:
        raw = stream.read()
    try:
        features = json.loads(raw.decode(encoding_of(raw[:100_000]), "replace"))["features"]
        labels = [_labels(feature) for feature in features]
        outlines = [list(_rings(feature["geometry"])) for feature in features]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        where = f" (line {error.lineno:,})" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(
            f"{name} is not a GeoJSON FeatureCollection of polygons, or is cut short{where}. "
            f"{_CONVERT}"
        ) from None
    keys = dict.fromkeys(key for each in labels for key in each)
    codes = (to_tracts(pa.array([each.get(key) for each in labels], pa.string())) for key in keys)
    wanted = set(tracts)
    best: list[str] = max(
        (c.to_pylist() for c in codes), key=lambda c: len(wanted & set(c)), default=[]
    )
    shapes: Shapes = {}
    for code, rings in zip(best, outlines, strict=False):
        if code and rings:
            shapes.setdefault(code, []).extend(rings)
    if not wanted & shapes.keys():
        raise InputError(
            f"{name} has a polygon for none of the records' tracts. Each feature needs the tract's "
            "eleven digits in a property, such as GEOID, from the same census as the records."
        )
    return shapes


def _labels(feature: dict[str, Any]) -> dict[str, str]:
    """Whatever may be the tract's code: the id, a property, or the Bureau's three parts of it."""
    given = {"": feature.get("id")} | (feature.get("properties") or {})
    labels = {k: spell(v) for k, v in given.items() if isinstance(v, str | int | float)}
    parts = (next((v for k, v in labels.items() if k.lower().startswith(p)), "") for p in _PARTS)
    return labels | {" ".join(_PARTS): "".join(parts)}


def _rings(geometry: dict[str, Any] | None) -> Iterator[Array]:
    if not geometry:
        return
    if geometry["type"] == "GeometryCollection":
        yield from (ring for part in geometry["geometries"] for ring in _rings(part))
    elif geometry["type"] in ("Polygon", "MultiPolygon"):
        polygons = geometry["coordinates"]
        for polygon in [polygons] if geometry["type"] == "Polygon" else polygons:
            for ring in filter(None, polygon):
                points = np.array(ring, float)[:, [0, 1]]
                if not np.isfinite(points).all():
                    raise ValueError
                yield points
