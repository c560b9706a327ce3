"""Group means of the scores and features: all that quantifiers and shift tests know of a period."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from fairness_core.data.columns import OUTCOME, TRUTH, family
from fairness_core.data.encoding import Encoder
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array
from fairness_core.inference.means import GroupMeans, group_means
from fairness_core.inference.quantity import Quantity
from fairness_core.membership.fitting import fit_membership
from fairness_core.membership.model import Membership
from fairness_core.monitoring.truth import truth_variables
from fairness_core.spec import AuditSpec

SCORE = "score"
SIGNAL = "signal:"
IF_TRUE = " if true"
KNOTS, MAX_WATCHED, MIN_WATCHED_CORRELATION = 9, 10, 0.1
"""Judgements. Each signal adds a degree of freedom to the test of a shift, and costs it power."""
_SAMPLE_ROWS = 20_000
"""Enough to rank the features: it gives each correlation to within 0.02."""


@dataclass(frozen=True, eq=False)
class Signals:
    """What is watched in a scored record: soft bins of the score, then the features that drive it.

    The bins are hat functions. They sum to one, and any score that is linear between the knots,
    the classifier's own included, is a weighted sum of them.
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
        """Rows that are no one period, such as a baseline, get a membership of their own."""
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
