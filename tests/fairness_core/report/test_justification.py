"""Losses are said to justify a dearer premium only as far as they do, and if they are sound."""

import numpy as np
import pandas as pd
import pytest

from fairness_core import audit
from fairness_core.report.prose.losses import justification
from fairness_core.report.prose.wording import Wording


def told(risk, dearer, shape=400, codes=0):
    """Of two groups that are alike, down to their luck, but for these two factors."""
    rng = np.random.default_rng(0)
    premium = 1000 * rng.lognormal(0, 0.15, 2000)
    loss = 0.65 * premium * rng.gamma(shape, 1 / shape, 2000)
    book = pd.DataFrame(
        {
            "group": np.repeat(["white", "black"], 2000),
            "premium": np.r_[premium, premium * dearer],
            "loss": np.r_[loss, loss * risk],
        }
    )
    book.loc[book.index[4000 - codes :], "loss"] = 9_999_999
    columns = {"outcome": "premium", "reported_group": "group", "loss": "loss"}
    settings = {"model": {"max_epochs": 1, "draws": 5}}
    report = audit(book, favourable="low", settings=settings, **columns)
    return justification(report, Wording(report), "black")[0]


@pytest.mark.parametrize(
    ("book", "words"),
    [
        ({"risk": 1.2, "dearer": 1.2}, "Losses justify it:"),
        ({"risk": 1.03, "dearer": 1.06}, "Losses explain about 50% of it:"),
        ({"risk": 1.0, "dearer": 1.03}, "Losses are not shown to justify it:"),
        ({"risk": 1.3, "dearer": 1.3, "shape": 1}, "Losses justify some or all of it:"),
        ({"risk": 1.0, "dearer": 1.25, "codes": 30}, "Whether losses justify it is not settled."),
    ],
)
def test_the_sentence_follows_the_losses(book, words):
    assert told(**book).startswith(words)
