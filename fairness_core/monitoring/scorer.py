"""A classifier of the truth from the features, which never scores a row that it was fitted on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from fairness_core.data.columns import TRUTH
from fairness_core.data.encoding import Encoder
from fairness_core.data.sample import units
from fairness_core.data.table import Array, row_lottery

FOLDS, MAX_LEVELS, MAX_FIT_ROWS, BOOST_FROM_ROWS = 4, 20, 40_000, 10_000
"""Judgements that keep a fit to seconds. A poorer score costs precision, and adds no bias."""
MIN_PER_CLASS = 20
"""With fewer records of either truth than this, no classifier is fitted."""


@dataclass(frozen=True, eq=False)
class Scorer:
    """P(truth = 1 | features), by one model for each fold of the row numbers.

    New rows are dealt to the same models, so their scores and the out-of-fold scores of the
    training rows have one distribution. The audited decision is never an input: a change in
    how decisions are made would then pass for a change in the truth.
    """

    encoder: Encoder
    models: list[Any]
    seed: int

    def __call__(self, frame: pd.DataFrame) -> Array:
        return np.concatenate([self._score(chunk) for chunk in self.encoder.chunks(frame)])

    def _score(self, frame: pd.DataFrame) -> Array:
        design, fold = self.encoder.encode(frame), _folds(frame, self.seed)
        scores = np.empty(len(frame))
        for index in np.unique(fold):
            scores[fold == index] = self.models[index].predict_proba(design[fold == index])[:, 1]
        return scores


def fit_scorer(frame: pd.DataFrame, features: list[str], seed: int) -> Scorer | None:
    """From rows whose truth is known. None if the features or the truth hardly vary."""
    rng = np.random.default_rng(seed)
    frame = frame.iloc[rng.permutation(len(frame))[:MAX_FIT_ROWS]]
    boosted = len(frame) >= BOOST_FROM_ROWS
    encoder = Encoder.fit(frame, features, "tamed" if boosted else "spline", max_levels=MAX_LEVELS)
    truth, fold = frame[TRUTH].to_numpy(), _folds(frame, seed)
    if encoder.width == 0 or min(truth.sum(), (1 - truth).sum()) < MIN_PER_CLASS:
        return None
    design = encoder.encode(frame)
    models = [
        new_classifier(boosted=boosted).fit(design[fold != index], truth[fold != index])
        for index in range(FOLDS)
    ]
    return Scorer(encoder, models, seed)


def new_classifier(*, boosted: bool) -> Any:
    if boosted:
        return HistGradientBoostingClassifier(
            learning_rate=0.25, max_iter=40, max_leaf_nodes=12, early_stopping=False, random_state=0
        )
    return LogisticRegression(C=0.3, solver="newton-cholesky")


def _folds(frame: pd.DataFrame, seed: int) -> Array:
    # Not `seed` itself, whose lottery has chosen which rows are in a sample.
    return (row_lottery(units(frame), seed + 7) * FOLDS).astype(int)
