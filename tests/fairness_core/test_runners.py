"""Every measure of a large table gives the same report when its blocks are sent to a cluster."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.synthetic.motor import Motor
from fairness_core.api import Run, frame_settings
from fairness_core.data import sample as samples
from fairness_core.data.table import Table
from fairness_core.inference import error_draw

ROWS = 5000
SHARED = {"surname": "surname", "first_name": "first_name", "zip": "zip", "truth": "claimed"}
SHARED |= {"features": ["mileage", "territory", "street"], "officer": "agent"}
BOOKS = {
    "a price from names": (
        {"column": "premium", "threshold": 250, "unit": "$"},
        {"loss": "loss", "weight": "exposure"},
    ),
    "a decision with some groups reported": (
        {"column": "referred", "kind": "binary"},
        {"reported_group": "said"},
    ),
}


def by_pickle(function, blocks):
    """As on a cluster, each task gets a copy of the function, and sends a copy of its result."""

    def copy(value):
        return pickle.loads(pickle.dumps(value))

    return [copy(copy(function)(block)) for block in blocks]


@pytest.mark.parametrize("book", BOOKS)
def test_the_report_is_the_same_to_the_byte(book, name_proxy, monkeypatch):
    monkeypatch.setattr(samples, "PILOT_ROWS", ROWS // 2)
    monkeypatch.setattr(error_draw, "ROWS", ROWS // 4)
    rng, (outcome, columns) = np.random.default_rng(0), BOOKS[book]
    frame = Motor().draw(ROWS, rng)
    frame = frame.assign(
        claimed=frame["claims"] > 0,
        street=rng.integers(200, size=ROWS).astype(str),
        agent=rng.choice(list("ABCDE"), ROWS),
        referred=frame["mileage"] + rng.normal(size=ROWS) > 1,
        said=frame["group"].where(rng.random(ROWS) < 0.3),
    )
    settings = {"outcome": outcome | {"favourable": "low"}, "columns": SHARED | columns}
    spec = frame_settings(settings | {"model": {"max_epochs": 1, "draws": 4}}, "")
    people = Run.of(frame, spec, name_proxy)
    table = Table.of(people.get("table").frame(), ROWS // 2)
    here, sent = (
        people.asking(spec.asking(spec.question), table=replace(table, runner=runner)).get("report")
        for runner in (map, by_pickle)
    )
    assert here.sampled_rows and here.officers and here.regression and here.scores
    assert bool(here.losses) == ("loss" in columns)
    assert sent.to_json() == here.to_json()
