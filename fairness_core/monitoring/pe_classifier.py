"""The accuracy cost of proportional equality, by Biswas and Mukherjee's PE classifier.

It is post-processing with a threshold for each group. Only aggregate figures come of it.
"""

import numpy as np

from fairness_core.data.columns import ROW, TRUTH
from fairness_core.data.table import Array, row_lottery
from fairness_core.monitoring.moments import SCORE, Moments
from fairness_core.monitoring.shift_and_trend_results import GroupYardstick, Yardstick

BASELINE_THRESHOLD = 0.5
"""The most accurate threshold for calibrated scores."""


def measure_yardstick(
    period: Moments, targets: dict[str, float], baseline: Moments | None = None
) -> Yardstick | None:
    """Move each group's threshold until its predicted rate is its target, and compare accuracy.

    Accuracy is counted on the period's own truth. With `baseline`, it is instead what the
    baseline's error rates imply if the targets are the true rates.
    """
    if len(targets) < 2:
        return None
    judged = baseline or period
    scores, weights = _scores(period), period.membership.weights(period.frame)
    judged_scores, judged_weights = _scores(judged), judged.membership.weights(judged.frame)
    truth, order = judged.frame[TRUTH].to_numpy(), np.argsort(-scores)

    groups, accuracies, counts = [], [], []
    for group, target in targets.items():
        w = weights[:, period.membership.groups.index(group)]
        judged_w = judged_weights[:, judged.membership.groups.index(group)]
        true_rate = target if baseline else np.clip(period.rate(group).value, 0, 1)
        cut = np.abs(np.cumsum(w[order]) - target * w.sum()).argmin()
        thresholds = (BASELINE_THRESHOLD, scores[order[cut]])
        rates = [_rate(scores >= threshold, w) for threshold in thresholds]
        accuracies.append(
            [
                true_rate * _rate(judged_scores >= threshold, judged_w * (truth == 1))
                + (1 - true_rate) * _rate(judged_scores < threshold, judged_w * (truth == 0))
                for threshold in thresholds
            ]
        )
        counts.append(w.sum())
        groups.append(
            GroupYardstick(
                group=group, true_rate=true_rate, baseline_rate=rates[0], pe_rate=rates[1]
            )
        )
    baseline_accuracy, pe_accuracy = np.average(accuracies, axis=0, weights=counts)
    return Yardstick(
        basis="estimated" if baseline else "observed",
        baseline_accuracy=baseline_accuracy,
        pe_accuracy=pe_accuracy,
        groups=groups,
    )


def _scores(period: Moments) -> Array:
    """The scores with ties broken at random, so that a threshold can reach any rate."""
    return period.frame[SCORE].to_numpy() + 1e-9 * row_lottery(period.frame[ROW].to_numpy(), -1)


def _rate(event: Array, weights: Array) -> float:
    total = weights.sum()
    return float(np.clip(weights @ event / total, 0, 1)) if total > 0 else 0.0
