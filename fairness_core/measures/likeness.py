"""Finding the reference records that are like a group's, where names carry the features too.

Custodians have more distinctive names than teachers of the same group. The linear weights then
find too few reference records among the custodians, or fewer than none. The density ratio ω shows
by how much, for it must average one over the reference group. So those weights are blended with
probability weighting, which errs the other way, until it does.
"""

import numpy as np

from fairness_core.data.columns import OUTCOME
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array
from fairness_core.inference.name_bias import measure_name_bias
from fairness_core.membership.linear import LinearWeights
from fairness_core.membership.model import Membership

SLIGHT = 0.05
"""Where the two weights give means of ω this close, ω is too flat to say how to blend them, and the
blend fades out. A judgement: about twice the error of that mean in 10,000 records."""


def blends(sample: Sample, membership: Membership, ratios: Array, cap: float) -> Array:
    """For each group, weighting's part in the reference's weights, from the pilot's (n, K) ω.

    A shortfall can also mean that there are no like records. So it is made good only as far as
    people who share a name are seen to share ω or the outcome.
    """
    weights, pilot = membership.headline, sample.pilot
    if not isinstance(weights, LinearWeights):
        return np.zeros(ratios.shape[1])
    capped, reference = np.minimum(ratios, cap), weights.groups.index(sample.spec.reference_group)
    values = np.column_stack([capped, pilot[OUTCOME]])
    means = weights.means(pilot, values)
    chance = measure_name_bias(sample, [(weights, values)], means[None], corrected=True).chance
    found = means[reference, :-1]
    due = np.minimum(np.diag(weights.means(pilot, capped / ratios)), 1)  # less what the cap cuts
    way = weights.weighting(pilot, capped)[reference] - found
    part = np.clip((due - found) * np.maximum(way, 0) / (way**2 + SLIGHT**2), 0, 1)
    return part * np.maximum(chance[:-1], chance[-1])
