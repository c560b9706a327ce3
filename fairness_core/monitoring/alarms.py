"""Tests that tell a change of group mix, a prior shift and any other shift apart."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import stats

from fairness_core.data.table import Array
from fairness_core.evidence import MIN_FOR_VERDICT
from fairness_core.inference.means import group_shares
from fairness_core.inference.quantity import Quantity
from fairness_core.membership.model import Membership
from fairness_core.monitoring.moments import Moments
from fairness_core.monitoring.quantifier import Quantifier, combine
from fairness_core.monitoring.results import ShiftTest

LEVEL = 0.025
"""For all of a period's tests together. Half of 5%: the rest is room for approximation."""
TESTS_PER_GROUP = 4
"""Mix, rate, mixture and hindsight. Always four, so that late truth undoes no earlier alarm."""
MIN_CHANGE = 0.01
MIN_MISFIT = 0.05
"""In millions of records everything is significant: a smaller change or misfit raises no alarm."""


def mix_tests(before: Membership, after: Membership) -> list[ShiftTest]:
    """Whether each group's share of the records moved."""
    groups = dict.fromkeys([*after.all_groups, *before.all_groups])
    if "proxied" in (before.kind, after.kind):
        # A share that names cannot see piles up at zero, and is far from normal.
        groups = dict.fromkeys(group for group in after.groups if group in before.groups)
    tests = []
    for group in groups:
        old, new = (None if m.too_small(group) else group_shares(m)[group] for m in (before, after))
        if old is None and new is None:
            continue
        change = _share_or_few(after, new) - _share_or_few(before, old)
        floor = old.error * math.sqrt(1 + before.rows / after.rows) if old else 0.0
        p_value = _corrected(_two_sided(change, floor), len(groups))
        tests.append(
            ShiftTest(
                kind="group_mix",
                group=group,
                before=old.value if old else None,
                after=new.value if new else None,
                size=change.value,
                p_value=p_value,
                alarm=p_value < LEVEL and abs(change.value) >= MIN_CHANGE,
            )
        )
    return tests


def group_tests(
    quantifier: Quantifier, period: Moments, *, arrived: bool, unknown: float
) -> tuple[list[ShiftTest], list[str]]:
    """The tests for shifts within each group, and the groups whose quantifier they void.

    Voiding never uses the period's truth, so an estimate stays what it was before that arrived.
    `unknown` is the share of the baseline that was left out for want of truth.
    """
    baseline, knots = quantifier.baseline, quantifier.baseline.signals.knots
    memberships = (baseline.membership, period.membership)
    groups = [group for group in period.membership.groups if testable(group, *memberships)]
    tests: list[ShiftTest] = []
    voided = []
    for group in groups:
        before, prior, others = baseline.rate(group), None, []
        growth = _growth(baseline, period, group)
        if estimable := quantifier.withheld(period, group) is None:
            others.append(_mixture_test(quantifier, period, group, len(groups)))
            voided += [group] if others[0].alarm else []
        if arrived and (after := period.rate(group)).defined:
            slack = unknown + period.unknown(group)
            p_value = _two_sided(after - before, before.error * growth, slack)
            prior = _rate_test(group, before, after, p_value, len(groups))
            others += [_hindsight_test(quantifier, period, group, len(groups))] if estimable else []
        elif estimable:
            after = quantifier.prevalence(period, group, quantifier.spec.shift.quantifier)
            slack = unknown * quantifier.separation(group, knots).value
            floor = combine(knots, baseline.signal_means(group)).error * growth
            p_value = _two_sided(quantifier.drift(period, group, knots), floor, slack)
            prior = _rate_test(group, before, after, p_value, len(groups))
        other = max(others, key=lambda test: (test.alarm, -test.p_value), default=None)
        if prior and other and other.alarm:
            # The rate may have moved too, but not alone, so this is no prior shift.
            prior = prior.model_copy(update={"alarm": False})
        tests += filter(None, (prior, other))
    return tests, voided


def _mixture_test(quantifier: Quantifier, period: Moments, group: str, groups: int) -> ShiftTest:
    """Whether the signals are still a mixture of the baseline's two, as a Wald test.

    Under a prior shift of δ, every signal's mean moves by δ times its separation.
    """
    baseline = quantifier.baseline
    knots, separations = baseline.signals.knots, baseline.separations[group]
    change = quantifier.drift(period, group, knots) / combine(knots, separations)
    means = zip(period.signal_means(group), baseline.signal_means(group), separations, strict=True)
    residuals = [now - before - change * separation for now, before, separation in means]

    old, new = (m.membership.effective_count(group) for m in (baseline, period))
    by_source = _covariances(residuals)
    [old_source] = baseline.rate(group).gradients
    borrowed = by_source[old_source] * _growth(baseline, period, group) ** 2
    values = np.array([residual.value for residual in residuals])
    fits = (_wald(values, np.sum(list(by_source.values()), axis=0)), _wald(values, borrowed))
    p_value, excess = max((_hotelling(*fit, min(old, new)), fit[0] - fit[1]) for fit in fits)
    return _other_shift(group, math.sqrt(max(excess, 0) * (1 / old + 1 / new)), p_value, groups)


def _hindsight_test(quantifier: Quantifier, period: Moments, group: str, groups: int) -> ShiftTest:
    """Whether the truth moved as the features did. Only arrived truth can show that it did not."""
    before = quantifier.baseline.rate(group)
    miss = period.rate(group) - before - quantifier.change(period, group, "scaled_average")
    size = abs(miss.value) / math.sqrt(before.value * (1 - before.value))
    floor = before.error * _growth(quantifier.baseline, period, group)
    return _other_shift(group, size, _two_sided(miss, floor, period.unknown(group)), groups)


def _rate_test(
    group: str, before: Quantity, after: Quantity, p_value: float, groups: int
) -> ShiftTest:
    old, new = np.clip([before.value, after.value], 0, 1)
    p_value = _corrected(p_value, groups)
    return ShiftTest(
        kind="prior_shift",
        group=group,
        before=old,
        after=new,
        size=new - old,
        p_value=p_value,
        alarm=p_value < LEVEL and abs(new - old) >= MIN_CHANGE,
    )


def testable(group: str, *memberships: Membership) -> bool:
    """Whether the group is large enough, in each, for the normal approximation."""
    return all(
        not m.withheld(group) and m.effective_count(group) >= MIN_FOR_VERDICT for m in memberships
    )


def _share_or_few(membership: Membership, share: Quantity | None) -> Quantity:
    """A withheld share stands in as the middle of what it may be."""
    few = membership.min_cell / 2 / membership.rows
    return share or Quantity.independent(few, few)


def _other_shift(group: str, size: float, p_value: float, groups: int) -> ShiftTest:
    p_value = _corrected(p_value, groups)
    alarm = p_value < LEVEL and size >= MIN_MISFIT
    return ShiftTest(kind="other_shift", group=group, size=size, p_value=p_value, alarm=alarm)


def _growth(baseline: Moments, period: Moments, group: str) -> float:
    """From the error of a baseline mean to that of its change, if nothing has changed.

    That is a floor for every test: a small period with few rare values understates its variance.
    """
    old, new = (moments.membership.effective_count(group) for moments in (baseline, period))
    return math.sqrt(1 + old / new)


def _two_sided(change: Quantity, least_error: float, slack: float = 0.0) -> float:
    """The p-value of the claim that `change` is within `slack` of zero."""
    error = max(change.error, least_error)
    if not change.defined or error == 0:
        return 1.0
    return 2 * stats.norm.sf(max(abs(change.value) - slack, 0) / error)


def _corrected(p_value: float, groups: int) -> float:
    return min(p_value * TESTS_PER_GROUP * groups, 1.0)


def _covariances(quantities: Sequence[Quantity]) -> dict[object, Array]:
    """The quantities' covariance matrix, as a part from each of their common sources."""
    parts: dict[object, Array] = {}
    for source in quantities[0].gradients:
        jacobian = np.array([quantity.gradients[source] for quantity in quantities])
        parts[source] = jacobian @ source.covariance @ jacobian.T
    return parts


def _wald(values: Array, covariance: Array) -> tuple[float, int]:
    """The statistic and its degrees of freedom, for a covariance that is singular by design."""
    variances, directions = np.linalg.eigh(covariance)
    kept = variances > max(1e-7 * variances.max(), 1e-18)
    return float(((values @ directions)[kept] ** 2 / variances[kept]).sum()), int(kept.sum())


def _hotelling(statistic: float, freedom: int, records: float) -> float:
    """The p-value of a Wald statistic whose covariance was estimated from `records`."""
    if freedom == 0:
        return 1.0
    spare = records - freedom
    return stats.f.sf(statistic * spare / (freedom * (records - 1)), freedom, spare)
