"""The generator and the synthetic proxy of Racicot, Khoury and Pere.

The paper does not give its outcome function. Ours is `disp` plus a linear and a curved term in
the features (deviation about 40, which matches the paper's sample rows) plus noise of 10.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.synthetic.records import exact_likelihoods
from fairness_core.data import columns as c
from fairness_core.data.table import Array
from fairness_core.proxy.shares import posterior
from fairness_core.synthetic.people import draw_people

FEATURES = 20  # as in the paper
CLASSES = ("a", "b", "c")
NAMED_CLASSES = ("black", "hispanic", "white")


@dataclass(frozen=True)
class Situation:
    c_t: float
    """How often the proxy is right, as in the paper's Table 2: 1.0 is a perfect proxy."""
    shares: tuple[float, ...]
    disp: tuple[float, ...]
    """Each class's mean outcome."""
    ni: float = 0.0
    """The share of rows whose features are swapped with another row's."""


SITUATIONS = [
    Situation(c_t, shares, disp)
    for c_t in (0.1, 0.5, 1.0)
    for shares in ((0.05, 0.3, 0.65), (0.3, 0.3, 0.4))
    for disp in ((0.0, 100.0, 200.0), (0.0, 500.0, 1000.0))
]
"""The twelve of Table 2, in order."""


def with_synthetic_proxy(situation: Situation, rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Canonical records with each row's `group` and the probabilities that its proxy value gives.

    The proxy value is the true class with probability `c_t`, and otherwise one of the others.
    """
    classes = len(CLASSES)
    group = rng.choice(classes, size=rows, p=situation.shares)
    wrong = (group + rng.integers(1, classes, size=rows)) % classes
    value = np.where(rng.random(rows) < situation.c_t, group, wrong)
    right = value[:, None] == np.arange(classes)
    likelihood = np.where(right, situation.c_t, (1 - situation.c_t) / (classes - 1))
    frame = _records(situation, group, CLASSES, rng)
    frame[c.family(c.GIVEN, CLASSES)] = posterior(likelihood, np.array(situation.shares))
    return frame


def with_names(situation: Situation, rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """The same with census names in place of the proxy value, so that `c_t` plays no part."""
    people = draw_people(rows, dict(zip(NAMED_CLASSES, situation.shares, strict=True)), rng)
    group = pd.Index(NAMED_CLASSES).get_indexer(people["group"])
    records = _records(situation, group, NAMED_CLASSES, rng)
    return pd.concat([records, exact_likelihoods(people)], axis=1)


def _records(
    situation: Situation, group: Array, names: Sequence[str], rng: np.random.Generator
) -> pd.DataFrame:
    x = rng.normal(size=(len(group), FEATURES))
    signal = x @ np.linspace(-14, 14, FEATURES) + 20 * np.tanh(x[:, 0] * x[:, 1])
    outcome = np.take(situation.disp, group) + signal + 10 * rng.normal(size=len(group))
    swapped = np.flatnonzero(rng.random(len(group)) < situation.ni)
    x[swapped] = x[rng.permutation(swapped)]
    frame = pd.DataFrame(x, columns=c.family(c.FEATURE, (f"x{j}" for j in range(FEATURES))))
    return frame.assign(**{c.OUTCOME: outcome, "group": pd.Index(names).take(group)})
