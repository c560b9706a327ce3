"""Where a gap in the outcome becomes material."""

import math

import numpy as np

from fairness_core.data.columns import OUTCOME
from fairness_core.data.sample import Sample, row_weights
from fairness_core.inference.guards import withdrawn
from fairness_core.inference.ranges import ONE_SIDED
from fairness_core.inference.verdicts import Standard
from fairness_core.reasons import Reason
from fairness_core.results import Finding, Spread

TAIL = 0.02
"""An outcome starts and ends at this quantile, so that a few refunds do not move where losses
start. The largest at which a bell-shaped outcome's `negligible` is still half of a small gap."""


def gap_limits(sample: Sample, reference_mean: float) -> tuple[Standard, Spread | None]:
    """The user's line and, where that is only a share of the mean, the lines set by the spread.

    A share of a mean near zero would make any gap material, so the line is never below
    `negligible`. That is half of a small gap, unless the outcome starts so near its mean, as
    losses do, that the user's share of the distance is less.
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
    return Standard(sign * size, "above" if sign > 0 else "below"), spread


def hold_to_spread(finding: Finding, estimate: float, spread: Spread | None) -> Finding:
    """A share of the mean is no measure of a gap where zero is arbitrary, as in an APR.

    Both lines of `spread` stay put when the outcome is shifted, so a gap that is a disparity
    under one shift is cleared under none.
    """
    if spread is None or finding.low is None or finding.high is None:
        return finding
    sign = math.copysign(1, spread.small)
    least, most = sorted((sign * finding.low, sign * finding.high))
    most = max([most, *(sign * value + ONE_SIDED * error for value, error in finding.single_names)])
    finding = finding.model_copy(update={"spread": spread})
    notable = least > 0 and sign * estimate > abs(spread.negligible)
    if finding.verdict == "no_material_disparity" and (notable or most >= abs(spread.small)):
        return withdrawn(finding, Reason.of("no_limit"))
    return finding
