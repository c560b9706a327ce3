import weakref
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest

from fairness_core.data.columns import WEIGHT
from fairness_core.data.memo import memoised, once_per_frame
from fairness_core.data.table import Table


@dataclass(frozen=True, eq=False)
class Scaled:
    factor: float
    made: list = field(default_factory=list)

    @once_per_frame
    def of(self, frame):
        result = self.factor * (frame["x"] * frame.get(WEIGHT, 1)).to_numpy()
        self.made.append(weakref.ref(result))
        return result

    def total(self, block):
        return {"total": self.of(block).sum()}


def rows():
    return pd.DataFrame({"x": [1.0, 2.0, 3.0], "y": 0.0, WEIGHT: 10.0})


def test_the_sums_of_one_pass_share_each_block_s_result():
    table, double = Table.of(rows(), block_rows=2), Scaled(2)
    pending = [table.defer(double.total, each) for each in (["x"], ["x", "y"], ["x", WEIGHT])]
    assert [each()["total"] for each in pending] == [12, 12, 120]
    assert len(double.made) == 4  # in each of two blocks, with the weight and without
    assert not any(each() is not None for each in double.made)


def test_a_caller_cannot_change_what_others_get():
    frame, double = memoised(rows()), Scaled(2)
    with pytest.raises(ValueError, match="read-only"):
        double.of(frame).fill(0)
    assert double.of(frame).tolist() == [20, 40, 60]
    assert len(double.made) == 1


def test_a_frame_that_is_not_marked_may_change():
    frame, double = rows(), Scaled(2)
    double.of(frame)
    frame["x"] = 1.0
    assert double.of(frame).tolist() == [20, 20, 20]


def test_a_new_object_or_frame_at_an_old_address_gets_its_own_result():
    frame, made, double = memoised(rows()), [], Scaled(2)
    for number in range(50):
        assert Scaled(number, made).of(frame)[0] == 10 * number
        assert double.of(memoised(rows().assign(x=number)))[0] == 20 * number
    assert np.count_nonzero([each() is not None for each in made]) == 1
