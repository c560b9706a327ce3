"""A cross-fitted classifier of the truth, and each group's means of its scores and features.

These moments are all that the quantifiers and the shift tests know of a period.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from fairness_core.data.columns import OUTCOME, TRUTH, family
from fairness_core.data.encoding import Encoder
from fairness_core.data.sample import Sample, unit_folds
from fairness_core.data.table import Array
from fairness_core.inference.means import GroupMeans, group_means
from fairness_core.inference.quantity import Quantity
from fairness_core.membership.fitting import fit_membership
from fairness_core.membership.model import Membership
from fairness_core.monitoring.truth import truth_variables
from fairness_core.spec import AuditSpec
from fairness_core.threads import on_cores, one_thread

FOLDS, MAX_LEVELS, MAX_FIT_ROWS, BOOST_FROM_ROWS = 4, 20, 40_000, 10_000
"""Judgements that keep a fit to seconds. A poorer score costs precision, and adds no bias."""
MIN_PER_CLASS = 20
"""With fewer records of either truth than this, no classifier is fitted."""
SCORE = "score"
SIGNAL = "signal:"
IF_TRUE = " if true"
KNOTS, MAX_WATCHED, MIN_WATCHED_CORRELATION = 9, 10, 0.1
"""Judgements. Each signal adds a degree of freedom to the test of a shift, and costs it power."""
_SAMPLE_ROWS = 20_000
"""Enough to rank the features: it gives each correlation to within 0.02."""


@dataclass(frozen=True, eq=False)
class Scorer:
    """P(truth = 1 | features), cross-fitted: no row is scored by a model that was fitted on it.

    New rows are assigned to the same folds, so their scores have the distribution of the training
    rows' out-of-fold scores. The audited decision is never an input, or a change in how decisions
    are made would be mistaken for a change in the truth.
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
    """Fit on rows whose truth is known. None if the features or the truth hardly vary."""
    rng = np.random.default_rng(seed)
    frame = frame.iloc[rng.permutation(len(frame))[:MAX_FIT_ROWS]]
    boosted = len(frame) >= BOOST_FROM_ROWS
    encoder = Encoder.fit(frame, features, "tamed" if boosted else "spline", max_levels=MAX_LEVELS)
    truth, fold = frame[TRUTH].to_numpy(), _folds(frame, seed)
    if encoder.width == 0 or min(truth.sum(), (1 - truth).sum()) < MIN_PER_CLASS:
        return None
    if any(len(np.unique(truth[fold != index])) < 2 for index in range(FOLDS)):
        return None  # as when one cluster holds every record
    design = encoder.encode(frame)

    @one_thread()  # OpenMP's limit holds only in the thread that sets it.
    def without(index: int) -> Any:
        return new_classifier(boosted=boosted).fit(design[fold != index], truth[fold != index])

    with one_thread():
        return Scorer(encoder, list(on_cores(without, range(FOLDS))), seed)


def new_classifier(*, boosted: bool) -> Any:
    if boosted:
        return HistGradientBoostingClassifier(
            learning_rate=0.25, max_iter=40, max_leaf_nodes=12, early_stopping=False, random_state=0
        )
    return LogisticRegression(C=0.3, solver="newton-cholesky")


def _folds(frame: pd.DataFrame, seed: int) -> Array:
    # Not `seed` itself, whose lottery has chosen which rows are in a sample.
    return unit_folds(frame, FOLDS, seed + 7)


@dataclass(frozen=True, eq=False)
class Signals:
    """The variables that are monitored: soft bins of the score, and its strongest correlates.

    The bins are hat functions (linear B-splines). They sum to one, and any score that is linear
    between the knots, the classifier's own included, is a weighted sum of them.
    """

    knots: Array
    encoder: Encoder
    watched: Array

    @classmethod
    def fit(cls, frame: pd.DataFrame, features: list[str]) -> "Signals":
        scores, truth = frame[SCORE].to_numpy(), frame[TRUTH].to_numpy()
        # Both classes get equal weight, or a rare truth would fall into a single bin.
        balance = np.where(truth == 1, 1 - truth.mean(), truth.mean())
        levels = np.linspace(0, 1, KNOTS)
        knots = np.unique(np.quantile(scores, levels, weights=balance, method="inverted_cdf"))
        sample = frame.iloc[:: len(frame) // _SAMPLE_ROWS + 1]
        encoder = Encoder.fit(sample, features, max_levels=5)
        design, score = encoder.encode(sample), sample[SCORE].to_numpy()
        spread = len(sample) * design.std(axis=0) * score.std() + 1e-12
        correlation = np.abs((score - score.mean()) @ design) / spread
        strongest = np.argsort(-correlation)[:MAX_WATCHED]
        return cls(knots, encoder, strongest[correlation[strongest] >= MIN_WATCHED_CORRELATION])

    @cached_property
    def names(self) -> list[str]:
        return family(SIGNAL, map(str, range(len(self.knots) + len(self.watched))))

    def bins(self, block: pd.DataFrame) -> list[Array]:
        return [np.interp(block[SCORE], self.knots, hat) for hat in np.eye(len(self.knots))]

    def __call__(self, frame: pd.DataFrame) -> pd.DataFrame:
        parts = [self.encoder.encode(part)[:, self.watched] for part in self.encoder.chunks(frame)]
        signals = [*self.bins(frame), *np.concatenate(parts).T]
        return pd.DataFrame(dict(zip(self.names, signals, strict=True)), index=frame.index)


@dataclass(frozen=True, eq=False)
class Moments:
    """Scored records, with each group's means of their signals, truth and decisions."""

    frame: pd.DataFrame
    signals: Signals
    membership: Membership
    means: GroupMeans

    @classmethod
    def measure(
        cls,
        frame: pd.DataFrame,
        signals: Signals,
        spec: AuditSpec,
        membership: Membership | None = None,
        *,
        by_truth: bool = False,
    ) -> "Moments":
        """Compute the group means. Without a `membership`, one is fitted to these rows."""
        sample = Sample.of(pd.concat([frame, signals(frame)], axis=1), spec)
        membership = membership or fit_membership(sample)
        variables = partial(_variables, spec, signals.names, by_truth)
        needed = [*signals.names, *frame.columns.intersection([OUTCOME, TRUTH])]
        means = group_means(sample, membership, variables, needed, corrected=False)
        return cls(frame, signals, membership, means)

    def rate(self, group: str) -> Quantity:
        """The true rate among the group's records whose truth is known."""
        return self.means["truth", group] / self.means["known", group]

    def unknown(self, group: str) -> float:
        """The share of the group's records whose truth is not known."""
        return max(1 - self.means["known", group].value, 0)

    def signal_means(self, group: str) -> list[Quantity]:
        return [self.means[signal, group] for signal in self.signals.names]

    @cached_property
    def separations(self) -> dict[str, list[Quantity]]:
        """Each group's E[signal | truth = 1] - E[signal | truth = 0]. These need `by_truth`."""
        rates = {group: self.rate(group) for group in self.membership.groups}
        return {
            group: [
                (self.means[signal + IF_TRUE, group] - rate * self.means[signal, group])
                / (rate * (1 - rate))
                for signal in self.signals.names
            ]
            for group, rate in rates.items()
        }


def _variables(
    spec: AuditSpec, signals: list[str], by_truth: bool, block: pd.DataFrame
) -> dict[str, Array]:
    variables = truth_variables(spec, block) | {
        signal: block[signal].to_numpy() for signal in signals
    }
    if by_truth:
        variables |= {
            signal + IF_TRUE: variables[signal] * variables["truth"] for signal in signals
        }
    return variables
