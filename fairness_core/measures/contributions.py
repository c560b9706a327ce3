"""A raw gap split by the audited model's own attributions, such as SHAP values."""

from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from fairness_core.data.columns import CONTRIBUTION, OUTCOME, family
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.means import GroupMeans, group_means
from fairness_core.inference.quantity import Quantity
from fairness_core.measures.drivers import gap_part
from fairness_core.measures.raw import gap
from fairness_core.results import Drivers

ROUNDING = 0.02
"""Contributions add up to the outcome if what they miss is under this share of its standard
deviation. A judgement: it allows for values that were rounded to two or three digits."""
MIN_MONOTONE = 0.995
"""They add up on another scale if the outcome follows their sum in this share of its variance."""
SAME_UNITS = 3.0
"""A judgement: two slopes within this factor are of one scale. From log odds to a probability the
slope is at most a quarter."""
MIN_SPREAD = 0.05
"""A judgement: contributions with under this share of the outcome's standard deviation may be on
another scale, as log odds are to a scorecard's points, at 29 or more to one."""

Fit = Literal["exact", "link", "partial", "unscaled"]


def split_by_contributions(
    sample: Sample, assessor: Assessor, raw: GroupMeans, surrogate: Drivers
) -> Drivers:
    """Feature j carries E[φⱼ | group] - E[φⱼ | reference], where φⱼ is its contribution.

    Contributions that add up on another scale, such as log odds, are all multiplied by one factor
    for each group. So each keeps its share of the gap on that scale, and the parts add up.
    If they do not add up and their scale is unknown, the `surrogate` stands.
    """
    features, membership = list(sample.spec.columns.contributions), assessor.membership
    columns, pilot = family(CONTRIBUTION, features), sample.pilot
    variables = partial(_values, columns)
    values, parts = variables(pilot), []
    fit, slope = _relation(np.sum([values[name] for name in columns], axis=0), values[OUTCOME])
    if fit == "unscaled":
        return surrogate.model_copy(update={"contributions": fit})
    means = group_means(
        sample, membership, variables, [*columns, OUTCOME], ranges=False, corrected=False
    )
    deviations = {feature: float(values[CONTRIBUTION + feature].std()) for feature in features}
    for group in assessor.others:
        whole = gap(raw, group, assessor.reference)
        if membership.withheld(group, assessor.reference) or not whole.defined:
            continue
        own = {f: gap(means, group, assessor.reference, CONTRIBUTION + f) for f in features}
        factor = _factor(fit, slope, whole.linear, sum(each.value for each in own.values()))
        carried: dict[str | None, Quantity] = {
            feature: own[feature] * factor
            for feature in sorted(own, key=lambda feature: -abs(own[feature].value))
        }
        together = sum(carried.values(), Quantity(0.0))
        rest = gap(means, group, assessor.reference) - together
        carried[None] = Quantity(0.0) if abs(rest.value) <= 1e-9 * abs(whole.linear) else rest
        # The raw gap's correction for name effects is shared out by size, so that nothing is left.
        size = sum(abs(part.value) for part in carried.values()) or 1.0
        for feature, linear in carried.items():
            part = linear.moved(whole.correction * abs(linear.value) / size)
            deviation = deviations[feature] * abs(factor) if feature else 0.0
            given = own[feature].value if feature else None
            parts.append(gap_part(group, feature, part, deviation, given))
    return Drivers(parts=parts, features=surrogate.features, contributions=fit)


def _values(columns: list[str], block: pd.DataFrame) -> dict[str, Array]:
    """A blank contribution is none, as in a sparse export. What it hid is left in the rest."""
    own = {name: np.nan_to_num(block[name].to_numpy()) for name in columns}
    return own | {OUTCOME: block[OUTCOME].to_numpy()}


def _relation(total: Array, outcome: Array) -> tuple[Fit, float]:
    """How the contributions' `total` gives the outcome, and the outcome's slope in it.

    The slope in a part of the contributions is confounded by those left out, and tells no scale.
    A part is taken to be in the outcome's units, unless its size belies that or the outcome is a
    probability or a decision, whose contributions are as often in log odds.
    """
    from sklearn.isotonic import IsotonicRegression

    if (outcome - total).std() <= ROUNDING * outcome.std():
        return "exact", 1.0
    if not total.std():
        return "unscaled", 1.0
    slope = float(np.cov(total, outcome, bias=True)[0, 1] / total.var())
    curve = IsotonicRegression(increasing=slope > 0).fit_transform(total, outcome)
    if (outcome - curve).var() <= (1 - MIN_MONOTONE) * outcome.var():
        return "link", slope
    is_amount = outcome.min() < 0 or outcome.max() > 1
    fits = MIN_SPREAD < total.std() / outcome.std() < SAME_UNITS
    return "partial" if is_amount and fits else "unscaled", 1.0


def _factor(fit: Fit, slope: float, outcome_gap: float, total_gap: float) -> float:
    """The link's slope between the two groups. Where their gap is too small to give one, it is the
    slope over all records."""
    if (
        fit == "link"
        and total_gap
        and 1 / SAME_UNITS < outcome_gap / total_gap / slope < SAME_UNITS
    ):
        return outcome_gap / total_gap
    return slope
