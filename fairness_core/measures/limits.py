"""Where a gap in the outcome becomes material."""

import numpy as np

from fairness_core.data.columns import OUTCOME
from fairness_core.data.sample import Sample, row_weights
from fairness_core.evidence import Standard
from fairness_core.results import Spread

TAIL = 0.02
"""An outcome starts and ends at this quantile, so that a few refunds do not move where losses
start. The largest at which a bell-shaped outcome's `negligible` is still half of a small gap."""


def gap_limits(sample: Sample, reference_mean: float) -> Standard:
    """The user's line and, where that is only a share of the mean, the lines set by the spread.

    A share of a mean near zero would make any gap material, so the line is never below
    `negligible`. That is half of a small gap, unless the outcome starts so near its mean, as
    losses do, that the user's share of the distance is less. Both lines stay put when the
    outcome is shifted, so a gap that is a disparity under one shift is cleared under none.
    """
    outcome, policy = sample.spec.outcome, sample.spec.policy
    size, spread = policy.material_gap if outcome.limit is None else outcome.limit, None
    sign = 1 if outcome.favourable == "low" else -1
    if outcome.limit is None and outcome.kind == "continuous":
        values, weights = sample.pilot[OUTCOME].to_numpy(), row_weights(sample.pilot)[:, 0]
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
