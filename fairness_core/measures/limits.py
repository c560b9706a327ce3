"""Materiality thresholds: the size of gap that is a disparity, and the equivalence margin."""

import numpy as np

from fairness_core.data.columns import OUTCOME
from fairness_core.data.sample import Sample, row_weights
from fairness_core.evidence import Figure, Standard
from fairness_core.inference.quantity import Quantity
from fairness_core.membership.model import Membership
from fairness_core.results import Spread
from fairness_core.spec import AuditSpec, Policy

TAIL = 0.02
"""An outcome starts and ends at this quantile, so that a few refunds do not move where losses
start. The largest at which a bell-shaped outcome's `negligible` is still half of a small gap."""


def gap_limits(sample: Sample, reference_mean: float, membership: Membership) -> Standard:
    """The user's line and, where that is only a share of the mean, the lines set by the spread.

    For a yes-or-no outcome, the line is the lower of that and the `adverse_limit`.

    A share of a mean near zero would make any gap material, so the line is never below
    `negligible`. That is half of a small gap, unless the outcome starts so near its mean, as
    losses do, that the user's share of the distance is less. Both lines stay put when the
    outcome is shifted, so a gap that is a disparity under one shift is cleared under none.
    Rows that have no weight in `membership`, such as those of firms, set neither line.
    """
    outcome, policy = sample.spec.outcome, sample.spec.policy
    size, spread = policy.material_gap if outcome.limit is None else outcome.limit, None
    sign = 1 if outcome.favourable == "low" else -1
    if outcome.kind == "binary" and np.isfinite(reference_mean):
        size = min(size, adverse_limit(reference_mean if sign > 0 else 1 - reference_mean, policy))
    if outcome.limit is None and outcome.kind == "continuous":
        values, weights = sample.pilot[OUTCOME].to_numpy(), row_weights(sample.pilot)[:, 0]
        if (counted := membership.weights(sample.pilot).any(axis=1)).any():
            values, weights = values[counted], weights[counted]
        mean = np.average(values, weights=weights)
        deviation = np.sqrt(np.average((values - mean) ** 2, weights=weights))
        centre = reference_mean if np.isfinite(reference_mean) else mean
        ends = np.quantile(values, (TAIL, 1 - TAIL), weights=weights, method="inverted_cdf")
        reach = np.abs(ends - centre).min()
        small = policy.small_gap * deviation
        negligible = min(small / 2, policy.material_gap * reach)
        size = max(policy.material_gap * abs(centre), negligible)
        # An outcome that never varies has no gap on any scale.
        spread = (
            Spread(small=sign * small, negligible=sign * negligible)
            if small > 1e-9 * size
            else None
        )
    return Standard(sign * size, "above" if sign > 0 else "below", spread=spread)


def adverse_limit(reference_rate: float, policy: Policy) -> float:
    """The gap at which the bad outcome is `policy.max_adverse_ratio` times the reference's."""
    return (policy.max_adverse_ratio - 1) * max(reference_rate, 0.0)


def against_limit(
    gap: Quantity, reference: Quantity, standard: Standard, spec: AuditSpec
) -> Figure | None:
    """The gap's figure, with the error of the limit too where that follows the `reference` rate."""
    stated = spec.policy.material_gap if spec.outcome.limit is None else spec.outcome.limit
    if not gap.figure or spec.outcome.kind != "binary" or abs(standard.threshold) >= stated:
        return gap.figure
    return against_adverse_limit(gap, reference, spec.policy)


def against_adverse_limit(gap: Quantity, reference: Quantity, policy: Policy) -> Figure | None:
    """The gap's figure, with the error that an `adverse_limit` takes from the `reference` rate."""
    both = gap - (policy.max_adverse_ratio - 1) * (reference - reference.value)
    return gap.figure and gap.figure.model_copy(update={"against_limit": both.figure})
