"""Group means of the scores and features: all that quantifiers and shift tests know of a period."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from fairness_core.data.columns import OUTCOME, TRUTH, family
from fairness_core.data.encoding import Encoder
from fairness_core.data.table import Array, Table
from fairness_core.inference.means import GroupMeans, group_means
from fairness_core.inference.quantity import Quantity
from fairness_core.membership.model import Membership, find_membership
from fairness_core.monitoring.truth import truth_variables
from fairness_core.spec import AuditSpec

SCORE = "score"
MARK = "mark:"
IF_TRUE = " if true"
KNOTS = 9
MAX_WATCHED = 10
MIN_WATCHED_CORRELATION = 0.1
_SAMPLE_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Marks:
    """Functions of a scored record: soft bins of the score, then the features that drive it.

    The bins are hat functions. They sum to one, and any score that is linear between the knots,
    the classifier's own included, is a weighted sum of them.
    """

    knots: Array
    encoder: Encoder
    watched: Array

    @classmethod
    def fit(cls, frame: pd.DataFrame, features: list[str]) -> "Marks":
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
        return family(MARK, map(str, range(len(self.knots) + len(self.watched))))

    def bins(self, block: pd.DataFrame) -> list[Array]:
        return [np.interp(block[SCORE], self.knots, hat) for hat in np.eye(len(self.knots))]

    def __call__(self, frame: pd.DataFrame) -> pd.DataFrame:
        parts = [self.encoder.encode(part)[:, self.watched] for part in self.encoder.chunks(frame)]
        marks = [*self.bins(frame), *np.concatenate(parts).T]
        return pd.DataFrame(dict(zip(self.names, marks, strict=True)), index=frame.index)


@dataclass(frozen=True, eq=False)
class Moments:
    """Scored records, with each group's means of their marks, truth and decisions."""

    frame: pd.DataFrame
    marks: Marks
    membership: Membership
    means: GroupMeans

    @classmethod
    def measure(
        cls, frame: pd.DataFrame, marks: Marks, spec: AuditSpec, *, by_truth: bool = False
    ) -> "Moments":
        table = Table.of(pd.concat([frame, marks(frame)], axis=1))
        membership = find_membership(table, spec)
        variables = partial(_variables, spec, marks.names, by_truth)
        needed = [*marks.names, *frame.columns.intersection([OUTCOME, TRUTH])]
        return cls(frame, marks, membership, group_means(table, membership, variables, needed))

    def rate(self, group: str) -> Quantity:
        """The true rate among the group's records whose truth is known."""
        return self.means["truth", group] / self.means["known", group]

    def unknown(self, group: str) -> float:
        """The share of the group's records whose truth is not known."""
        return max(1 - self.means["known", group].value, 0)

    def mark_means(self, group: str) -> list[Quantity]:
        return [self.means[mark, group] for mark in self.marks.names]

    @cached_property
    def separations(self) -> dict[str, list[Quantity]]:
        """Each group's E[mark | truth = 1] - E[mark | truth = 0]. These need `by_truth`."""
        rates = {group: self.rate(group) for group in self.membership.groups}
        return {
            group: [
                (self.means[mark + IF_TRUE, group] - rate * self.means[mark, group])
                / (rate * (1 - rate))
                for mark in self.marks.names
            ]
            for group, rate in rates.items()
        }


def _variables(
    spec: AuditSpec, marks: list[str], by_truth: bool, block: pd.DataFrame
) -> dict[str, Array]:
    variables = truth_variables(spec, block) | {mark: block[mark].to_numpy() for mark in marks}
    if by_truth:
        variables |= {mark + IF_TRUE: variables[mark] * variables["truth"] for mark in marks}
    return variables
