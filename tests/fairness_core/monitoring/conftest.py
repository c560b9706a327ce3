import numpy as np
import pandas as pd
import pytest

from fairness_core.spec import Policy, parse_spec
from fairness_core.verdicts.judge import judged


@pytest.fixture(scope="session")
def settings():
    def make(outcome=None, **rest):
        return parse_spec(
            {
                "name": "test",
                "records": "-",
                "reference_group": "a",
                "columns": {"reported_group": "g", "truth": "t"},
                "outcome": outcome or {"column": "y", "kind": "binary", "favourable": "high"},
                **rest,
            }
        )

    return make


@pytest.fixture(scope="session")
def draw():
    """Records whose features and decisions depend on the truth alone: rates are a prior shift."""

    def records(seed, rows=4000, rates=(0.4, 0.3), share=0.4, signal=1.0):
        rng = np.random.default_rng(seed)
        member = rng.random(rows) < share
        truth = rng.random(rows) < np.where(member, rates[1], rates[0])
        x = rng.normal(size=(2, rows)) + signal * truth
        return pd.DataFrame(
            {
                "reported_group": np.where(member, "b", "a"),
                "feature:x": x[0],
                "feature:z": x[1],
                "feature:kind": np.where(rng.random(rows) < 0.3 + 0.3 * signal * truth, "u", "v"),
                "outcome": (x.sum(axis=0) > 1).astype(float),
                "truth": truth.astype(float),
            }
        )

    return records


@pytest.fixture(scope="session")
def pick():
    def headline(rows, measure, group):
        [row] = [
            row
            for row in rows
            if (row.measure, row.group) == (measure, group) and getattr(row, "headline", True)
        ]
        return row

    return headline


@pytest.fixture(scope="session")
def finding(pick):
    return lambda found, *key: pick(judged(found, Policy()).findings, *key)
