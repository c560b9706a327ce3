"""Quantification: each group's prevalence in a period without truth, assuming prior shift."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from fairness_core.data.columns import FEATURE, TRUTH
from fairness_core.data.table import Array
from fairness_core.inference.quantity import Quantity
from fairness_core.membership.model import Membership
from fairness_core.monitoring.moments import SCORE, Moments, Scorer, Signals, fit_scorer
from fairness_core.reasons import Reason
from fairness_core.spec import AuditSpec

Method = Literal["em", "scaled_average"]
METHODS: tuple[Method, ...] = ("em", "scaled_average")

MIN_LABELLED = 5
"""A group needs this many effective records of the rarer truth, roughly, in the baseline."""
MIN_SEPARATION_Z = 3.0
"""A denominator within the usual three standard errors of zero makes a ratio explode."""
SEPARATION_PSEUDO_RECORDS = 10
"""How strongly a group's denominator is shrunk toward that of all groups. A judgement: it steadies
groups of a few dozen, as in German Credit, and hardly moves large ones."""
SHAPE_PSEUDO_RECORDS = 200
"""How strongly a group's score distributions are shrunk toward those of all groups. Large, since a
wrong shape costs EM only precision, while a noisy one would bias it."""
SHIFT_PRIOR_SD = 0.25
"""The prior standard deviation of a change in a true rate."""


@dataclass(frozen=True, eq=False)
class Quantifier:
    """π = π₀ + (E[φ] - E₀[φ]) / (E₀[φ | 1] - E₀[φ | 0]) per group, where ₀ marks the baseline.

    With φ the score, this is the scaled probability average of Bella et al. With φ the posterior
    under π itself, it is the fixed point of the EM of Saerens et al., on binned scores.
    """

    scorer: Scorer
    baseline: Moments
    spec: AuditSpec
    pooled: Array
    """(2, bins): the distribution of the score given each truth, over all groups."""

    def measure(self, frame: pd.DataFrame, membership: Membership | None = None) -> Moments:
        """Score another period's records."""
        scored = frame.assign(**{SCORE: self.scorer(frame)})
        return Moments.measure(scored, self.baseline.signals, self.spec, membership)

    def withheld(self, period: Moments, group: str) -> Reason | None:
        """Why the group's true rate cannot be estimated, if it cannot."""
        if reason := period.membership.withheld(group):
            return reason
        if self.baseline.membership.withheld(group) or not self._labelled(group) >= MIN_LABELLED:
            return Reason.of("few_labelled", group=group)
        separation = self.separation(group, self.baseline.signals.knots)
        if not separation.value > MIN_SEPARATION_Z * separation.error:
            return Reason.of("weak_features", group=group)
        return None

    def prevalence(self, period: Moments, group: str, method: Method) -> Quantity:
        """The estimate, shrunk toward the baseline's prevalence under a normal prior.

        The shrinkage does not narrow the confidence interval, so a large true shift is still
        covered.
        """
        before, change = self.baseline.rate(group), self.change(period, group, method)
        weight = SHIFT_PRIOR_SD**2 / (SHIFT_PRIOR_SD**2 + change.error**2)
        return (before + change).through(np.clip(before.value + weight * change.value, 0, 1), 1)

    def change(self, period: Moments, group: str, method: Method) -> Quantity:
        """The change in prevalence, π - π₀, before shrinkage."""
        phi = self.baseline.signals.knots if method == "scaled_average" else self._em(period, group)
        return self.drift(period, group, phi) / self.separation(group, phi)

    def drift(self, period: Moments, group: str, phi: Array) -> Quantity:
        """E[φ] - E₀[φ], where `phi` is φ's value at each knot."""
        now, before = period.signal_means(group), self.baseline.signal_means(group)
        return combine(phi, now) - combine(phi, before)

    def _labelled(self, group: str) -> float:
        """The effective sample size for comparing the two classes, 1 / (1/n₁ + 1/n₀)."""
        rate = self.baseline.rate(group).value
        return self.baseline.membership.effective_count(group) * rate * (1 - rate)

    def _own_weight(self, group: str, pseudo_records: float) -> float:
        return self._labelled(group) / (self._labelled(group) + pseudo_records)

    def separation(self, group: str, phi: Array) -> Quantity:
        """The denominator E₀[φ | 1] - E₀[φ | 0], shrunk toward that of all groups."""
        own = combine(phi, self.baseline.separations[group])
        weight = self._own_weight(group, SEPARATION_PSEUDO_RECORDS)
        pooled = phi @ (self.pooled[1] - self.pooled[0])
        return own.through(weight * own.value + (1 - weight) * pooled, math.sqrt(weight))

    def _em(self, period: Moments, group: str) -> Array:
        """The posterior P(truth = 1 | bin) at the fixed point of Saerens's EM algorithm."""
        bins, before = len(self.baseline.signals.knots), self.baseline.rate(group).value
        mean, now, separation = (
            np.array([quantity.value for quantity in quantities[:bins]])
            for quantities in (
                self.baseline.signal_means(group),
                period.signal_means(group),
                self.baseline.separations[group],
            )
        )
        own = np.maximum(mean + np.outer([-before, 1 - before], separation), 0)
        weight = self._own_weight(group, SHAPE_PSEUDO_RECORDS)
        negative, positive = weight * own + (1 - weight) * self.pooled + 1e-9
        rate = before
        for _ in range(20):
            posterior = rate * positive / (rate * positive + (1 - rate) * negative)
            step = posterior @ (now - mean) / max(posterior @ (positive - negative), 1e-9)
            rate = np.clip(before + step, 0.01, 0.99)
        return posterior


def fit_quantifier(
    frame: pd.DataFrame, spec: AuditSpec, membership: Membership | None = None
) -> Quantifier | None:
    """Fit on records whose truth is known. None if the features or the truth hardly vary."""
    features = [column for column in frame if column.startswith(FEATURE)]
    scorer = fit_scorer(frame, features, spec.seed)
    if scorer is None:
        return None
    frame = frame.assign(**{SCORE: scorer(frame)})
    signals = Signals.fit(frame, features)
    pooled = np.array(
        [np.mean(signals.bins(frame[[SCORE]][frame[TRUTH] == truth]), axis=1) for truth in (0, 1)]
    )
    baseline = Moments.measure(frame, signals, spec, membership, by_truth=True)
    return Quantifier(scorer, baseline, spec, pooled)


def combine(weights: Array, quantities: Sequence[Quantity]) -> Quantity:
    """The weighted sum of as many of `quantities` as there are `weights`."""
    terms = (q * float(weight) for weight, q in zip(weights, quantities, strict=False))
    return sum(terms, Quantity(0.0))
