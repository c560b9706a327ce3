"""The user's shapes, and the map that is drawn from them."""

import gzip
import json

import numpy as np
import pytest

from fairness_core import InputError, redlining
from fairness_core.synthetic.markets import SIDE, draw_markets

PERCENT = "tract_minority_population_percent"


@pytest.fixture(scope="module")
def drawn():
    frame, shapes = draw_markets("A", {"East": 1, "West": 0.1}, np.random.default_rng(0), 12)
    return frame, json.loads(shapes)


def maps(frame, path, content):
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return redlining(frame, "A", minority_share=PERCENT, shapes=str(path)).maps


def test_each_market_is_drawn_with_every_application_and_the_disparity_first(drawn, tmp_path):
    frame, shapes = drawn
    west, east = maps(frame, tmp_path / "tracts.geojson", shapes)
    own = frame.query("lei == 'A' and action_taken != 6 and `derived_msa-md` == 'West'")
    assert (west.market, east.market, len(west.tracts)) == ("West", "East", SIDE**2)
    inside = sum(t.applications for t in west.tracts if t.minority_share > 0.5)
    assert inside == (own[PERCENT] > 50).sum()
    assert sum(t.expected for t in west.tracts) == pytest.approx(len(own), abs=0.1)
    # The first tract is in the south-west, and a degree of longitude is shorter than one north.
    assert west.tracts[0].x < west.width / 4 and west.tracts[0].y > 0.75 * west.height
    assert west.width == pytest.approx(west.height, rel=0.1)


def test_shapes_as_other_programs_save_them_give_the_same_map(drawn, tmp_path):
    frame, shapes = drawn

    def respelt(feature):
        code, [ring] = feature["properties"]["GEOID"], feature["geometry"]["coordinates"]
        geometry = {"type": "MultiPolygon", "coordinates": [[[[*point, 0] for point in ring]]]}
        return {"properties": {"NAME": "x", "fips": int(code)}, "geometry": geometry}

    empty = {"properties": None, "geometry": None}
    text = json.dumps({"features": [empty, *map(respelt, shapes["features"])]})
    other = maps(frame, tmp_path / "t.json.gz", gzip.compress(text.encode("utf-8-sig")))
    assert other == maps(frame, tmp_path / "t.geojson", shapes)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a GeoJSON"),
        (b"\x00\x00\x27\x0a\x00\x00", "ogr2ogr"),
        (b'{"type": "FeatureCollection", "features": [{"geometry": {"ty', "cut short"),
        (b'{"features":\n[1,]}', "line 2"),
        ({"type": "Topology", "objects": {}}, "not a GeoJSON"),
        ({"features": [{"geometry": {"type": "Polygon", "coordinates": [[1]]}}]}, "not a GeoJSON"),
        ({"features": []}, "none of the records' tracts"),
    ],
)
def test_unreadable_shapes_are_refused_with_the_cause(drawn, tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        maps(drawn[0][:3000], tmp_path / "tracts.geojson", content)
