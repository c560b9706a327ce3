"""The cross-fitted, doubly robust adjusted gap, and whether the groups overlap enough for it."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from fairness_core.data.columns import OUTCOME
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array
from fairness_core.inference.leaning import lean
from fairness_core.inference.means import GroupMeans, group_means
from fairness_core.inference.quantity import Quantity
from fairness_core.membership.model import Membership
from fairness_core.reasons import Reason
from fairness_core.results import Check
from fairness_core.tarnet import BayesianTarnet

RESIDUAL = "residual"
MAX_RATIO = 20.0
"""Features this many times commoner in a group than in the reference are not comparable.
It is the usual trimming of propensity scores at 0.05."""
MAX_INCOMPARABLE, MOSTLY = 0.10, 0.5
"""Judgements: the shares of incomparable records that bar a verdict, and even an estimate."""


@dataclass(frozen=True)
class AdjustedGap:
    quantity: Quantity
    incomparable: float = 0.0
    """The share of the group's records that have hardly any reference record like them."""
    disputed: bool = False
    """The features are many for the records, and a regression gives another answer."""

    @property
    def doubt(self) -> Reason | None:
        return self.apart or (Reason.of("thin_categories") if self.disputed else None)

    @property
    def apart(self) -> Reason | None:
        many = self.incomparable > MAX_INCOMPARABLE
        return Reason.of("no_overlap", share=self.incomparable) if many else None

    @property
    def obstacle(self) -> Reason | None:
        return self.apart if self.incomparable > MOSTLY else None


def residual_means(sample: Sample, membership: Membership, model: BayesianTarnet) -> GroupMeans:
    """The group means that `adjusted_gap` is made of."""
    reference = sample.spec.reference_group
    if reference not in model.groups:
        return GroupMeans(dict, {})
    counts = np.maximum([membership.weight_of(group) for group in model.groups], 0.5)
    variables = partial(_variables, model, model.groups.index(reference), counts)
    return group_means(sample, membership, variables, [OUTCOME, *model.columns], amount=RESIDUAL)


def _variables(
    model: BayesianTarnet, reference: int, counts: Array, block: pd.DataFrame
) -> dict[str, Array]:
    means, gate = model.predict(block)
    residual = block[OUTCOME].to_numpy() - means[:, reference]
    density = np.maximum(gate, 1e-12) / counts
    variables = {RESIDUAL: residual}
    for k, group in enumerate(model.groups):
        if k != reference:
            ratio = density[:, k] / density[:, reference]
            variables[f"weight:{group}"] = weight = np.minimum(ratio, MAX_RATIO)
            variables[f"weighted:{group}"] = weight * residual
            variables[f"incomparable:{group}"] = ratio > MAX_RATIO
    return variables


def adjusted_gap(means: GroupMeans, group: str, reference: str) -> AdjustedGap:
    """E[y - μ_ref(x) | group] = E[r | group] - E[ω r | ref] / E[ω | ref].

    r = y - μ_ref(x) is the residual from the Tarnet's reference head, and ω = P(x | group) /
    P(x | ref) comes from its gate. The second term measures the head's error on reference
    records that look like the group's, so the gap is right if either head or gate is.
    """
    weight = means[f"weight:{group}", reference].unleaned
    linear = means[RESIDUAL, group] - means[f"weighted:{group}", reference] / weight
    quantity = lean(linear, means.leak_chances.get(RESIDUAL, 0.0))
    # ω averages one over the reference group, less the part of the group that it never reaches.
    unreached = 1 - weight.value - 3 * weight.error
    shares = np.nan_to_num([means[f"incomparable:{group}", group].linear, unreached])
    return AdjustedGap(quantity, float(np.clip(shares.max(), 0, 1)))


def check_overlap(gaps: dict[str, AdjustedGap]) -> Check:
    apart = [group for group, gap in gaps.items() if gap.apart]
    return Check(
        name="overlap",
        passed=not apart,
        message=(
            f"Many records of {', '.join(apart)} have no comparable reference records, "
            "so their adjusted gaps get no verdict."
            if apart
            else "Each group has reference records with features like its own."
        ),
        figures={
            "value": max((gap.incomparable for gap in gaps.values()), default=0.0),
            "maximum": MAX_INCOMPARABLE,
        },
    )
