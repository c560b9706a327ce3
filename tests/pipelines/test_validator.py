"""Great Expectations in a second process."""

import multiprocessing
import sys

import pandas as pd
import pytest

from fairness_core.expectations import Between
from pipelines.cli.validator import validator_in_background

SUITE = {"none is negative": Between("x", 0)}


@pytest.fixture
def validator(monkeypatch):
    with monkeypatch.context() as patch:
        patch.delitem(sys.modules, "great_expectations", raising=False)
        patch.setattr("os.cpu_count", lambda: 2)
        with validator_in_background() as validate:
            patch.undo()
            yield validate
    assert not multiprocessing.active_children()


def test_it_counts_failures_and_leaves_an_error_to_the_command(validator, capfd):
    frame = pd.DataFrame({"x": [-1.0, 2.0, -3.0]})
    assert validator(SUITE, frame) == {"none is negative": 2}
    [process] = multiprocessing.active_children()
    with pytest.raises(AttributeError):
        validator({"ZZYZX": None}, frame)
    process.join()
    assert capfd.readouterr() == ("", "")
    assert validator(SUITE, frame) == {"none is negative": 2}
