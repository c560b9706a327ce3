import numpy as np
import pandas as pd
import pytest

from fairness_core.data.encoding import Encoder


def test_categories_and_missing_values_get_indicators():
    frame = pd.DataFrame({"n": [1.0, 3.0, np.nan, 2.0], "c": ["x", "x", "y", None]})
    encoder = Encoder.fit(frame, ["n", "c"], "plain")
    z = np.sqrt(1.5)
    expected = [[-z, 0, 0, 0], [z, 0, 0, 0], [0, 1, 1, 0], [0, 0, 0, 1]]
    np.testing.assert_allclose(encoder.encode(frame), expected)
    assert not encoder.encode(pd.DataFrame({"n": [2.0], "c": ["unseen"]})).any()


def test_the_commonest_level_is_not_pooled_with_those_that_get_no_column():
    frame = pd.DataFrame({"c": list("aaaabbbccd")})
    levels = [Encoder.fit(frame, ["c"], max_levels=most).terms[0].levels for most in (3, 4)]
    assert levels == [["a", "b"], ["b", "c", "d"]]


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


@pytest.mark.parametrize(("code", "share"), [(999, 0.02), (999, 0.7), (-1, 0.3)])
def test_a_code_gets_an_indicator_and_leaves_the_amounts_their_scale(code, share):
    rng = np.random.default_rng(0)
    coded = rng.random(3000) < share
    frame = pd.DataFrame({"n": np.where(coded, code, rng.uniform(0, 80, 3000).round(1))})
    amounts, indicator = Encoder.fit(frame, ["n"]).encode(frame).T
    assert amounts[~coded].std() == pytest.approx(1, abs=0.01)
    assert (indicator == coded).all() and not amounts[coded].any()


def test_a_skewed_number_comes_with_its_rank():
    frame = pd.DataFrame({"n": np.random.default_rng(0).lognormal(0, 1.5, 3000)})
    rank = Encoder.fit(frame, ["n"]).encode(frame)[:, 1]
    assert np.corrcoef(rank, frame["n"].rank())[0, 1] > 0.999


def test_a_prediction_is_the_matrix_times_the_coefficients():
    frame = pd.DataFrame({"n": [1.0, 3.0, np.nan, 2.0, 9.0], "c": ["x", "x", "y", None, "z"]})
    encoder = Encoder.fit(frame, ["n", "c"], "spline")
    beta = np.random.default_rng(0).normal(size=(encoder.width, 2))
    np.testing.assert_allclose(encoder.predict(frame, beta), encoder.encode(frame) @ beta)
