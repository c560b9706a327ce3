from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pandas as pd
import pytest

from fairness_core.data.table import Table

FRAME = pd.DataFrame({"x": np.arange(1000.0), "kind": ["a", "b", "b", "b"] * 250})


def test_a_sample_does_not_depend_on_the_blocks():
    whole, split = (Table.of(FRAME, rows).sample(200, seed=1) for rows in (1000, 64))
    pd.testing.assert_frame_equal(whole, split)
    assert 150 < len(whole) < 250
    assert not whole.equals(Table.of(FRAME).sample(200, seed=2))


def test_a_selection_is_counted_and_summed():
    table = Table.of(FRAME, 64)
    chosen = table.where("kind", "a")
    assert table.counts("kind").to_dict() == {"b": 750, "a": 250}
    assert chosen.rows == 250
    assert list(chosen.frame()) == table.columns
    assert chosen.sum(lambda block: {"x": block["x"].sum()}, ["x"]) == {"x": FRAME["x"][::4].sum()}


def test_derived_columns_line_up_with_their_records(tmp_path):
    folders = [tmp_path / name for name in ("records", "doubled")]
    for folder in folders:
        folder.mkdir()
    assert sum(Table.of(FRAME, 300).derive(pd.DataFrame, ["row", "x"], folders[0])) == 1000
    list(Table.open(folders[0]).derive(lambda b: (2 * b).add_prefix("2"), ["x"], folders[1]))
    joined = Table.open(*folders).sample(1000, seed=0)
    assert (joined["2x"] == 2 * FRAME["x"]).all()

    next(folders[1].iterdir()).unlink()
    with pytest.raises(ValueError, match="shorter"):
        Table.open(*folders)


def test_derived_columns_are_those_of_the_selected_rows(tmp_path):
    chosen = Table.of(FRAME.assign(low=FRAME["x"] < 500), 300).where("kind", "a").where("low", True)
    assert sum(chosen.derive(pd.DataFrame, ["x"], tmp_path)) == 125
    assert Table.open(tmp_path).frame()["x"].tolist() == FRAME["x"][:500:4].tolist()


def test_sums_that_are_asked_for_together_share_a_pass():
    passes = []

    def runner(function, blocks):
        passes.append(function)
        return map(function, blocks)

    table = Table(Table.of(FRAME, 64).blocks, runner)
    total = table.defer(lambda block: {"x": block["x"].sum()}, ["x"])
    columns = table.defer(lambda block: {"seen": list(block)}, ["kind"])
    assert (total()["x"], set(columns()["seen"]), len(passes)) == (499_500, {"kind"}, 1)


def test_sums_that_another_thread_asks_for_during_a_pass_get_the_next_one():
    passes, passing, asked = [], Event(), Event()

    def runner(function, blocks):
        passes.append(function)
        passing.set()
        assert asked.wait(10)
        return map(function, blocks)

    table = Table(Table.of(FRAME, 64).blocks, runner)
    total = table.defer(lambda block: {"x": block["x"].sum()}, ["x"])
    with ThreadPoolExecutor(3) as pool:
        first = pool.submit(total)
        assert passing.wait(10)
        count = table.defer(lambda block: {"rows": len(block)}, ["kind"])
        waiting = [pool.submit(total), pool.submit(count)]
        asked.set()
    found = [each.result() for each in (first, *waiting)]
    assert (found, len(passes)) == ([{"x": 499_500}, {"x": 499_500}, {"rows": 1000}], 2)
