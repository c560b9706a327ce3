import numpy as np
import pandas as pd
import pytest

from fairness_core.encoding import Encoder


def test_categories_and_missing_values_get_indicators():
    frame = pd.DataFrame({"n": [1.0, 3.0, np.nan, 2.0], "c": ["x", "x", "y", None]})
    encoder = Encoder.fit(frame, ["n", "c"], "plain")
    z = np.sqrt(1.5)
    expected = [[-z, 0, 0, 0], [z, 0, 0, 0], [0, 1, 1, 0], [0, 0, 0, 1]]
    np.testing.assert_allclose(encoder.encode(frame), expected)
    assert not encoder.encode(pd.DataFrame({"n": [2.0], "c": ["unseen"]})).any()


def test_a_sentinel_value_does_not_flatten_the_rest():
    values = np.random.default_rng(0).normal(size=5000)
    values[0] = 99_999_999
    frame = pd.DataFrame({"n": values})
    encoded = Encoder.fit(frame, ["n"]).encode(frame)[:, 0]
    assert encoded[1:].std() == pytest.approx(1, abs=0.05)
    assert encoded[0] < 30


def test_a_column_that_never_varies_takes_no_room():
    frame = pd.DataFrame({"same": [5.0] * 3, "empty": [np.nan] * 3})
    assert Encoder.fit(frame, list(frame)).encode(frame).shape == (3, 0)
