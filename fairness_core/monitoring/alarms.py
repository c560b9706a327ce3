"""Hypothesis tests for dataset shift: in the mix of groups, in prevalence, or of another kind.

A change in prevalence alone is prior (label) shift, under which a quantifier stays valid.
"""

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
from fairness_core.monitoring.shift_and_trend_results import ShiftTest

LEVEL = 0.025
"""The family-wise error rate of a period's tests. Half of 5%, since the tests are approximate."""
TESTS_PER_GROUP = 4
"""Group mix, prevalence, mixture fit and concept shift. Bonferroni's correction always counts four,
so that truth which arrives late undoes no earlier alarm."""
MIN_CHANGE = 0.01
MIN_MISFIT = 0.05
"""In millions of records everything is significant: a smaller change or misfit raises no alarm."""


def mix_tests(before: Membership, after: Membership) -> list[ShiftTest]:
    """A two-sample z-test of each group's share of the records."""
    groups = dict.fromkeys([*after.all_groups, *before.all_groups])
    if "proxied" in (before.kind, after.kind):
        # A share that names cannot see piles up at zero, and is far from normal.
        groups = dict.fromkeys(group for group in after.groups if group in before.groups)
    tests = []
    for group in groups:
        old, new = (None if m.too_small(group) else group_shares(m)[group] for m in (before, after))
        if old is None and new is None:
            continue
        change = _share_or_midpoint(after, new) - _share_or_midpoint(before, old)
        floor = old.error * math.sqrt(1 + before.rows / after.rows) if old else 0.0
        p_value = _bonferroni(_two_sided(change, floor), len(groups))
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
    """The tests for shifts within each group, and the groups whose quantifier they invalidate.

    That never depends on the period's truth, so an estimate stays what it was before the truth
    arrived. `unknown` is the share of the baseline that was left out for want of truth.
    """
    baseline, knots = quantifier.baseline, quantifier.baseline.signals.knots
    memberships = (baseline.membership, period.membership)
    groups = [group for group in period.membership.groups if testable(group, *memberships)]
    tests: list[ShiftTest] = []
    invalidated = []
    for group in groups:
        before, prior, others = baseline.rate(group), None, []
        ratio = _error_ratio(baseline, period, group)
        if estimable := quantifier.withheld(period, group) is None:
            others.append(_mixture_test(quantifier, period, group, len(groups)))
            invalidated += [group] if others[0].alarm else []
        if arrived and (after := period.rate(group)).defined:
            margin = unknown + period.unknown(group)
            p_value = _two_sided(after - before, before.error * ratio, margin)
            prior = _rate_test(group, before, after, p_value, len(groups))
            others += (
                [_concept_shift_test(quantifier, period, group, len(groups))] if estimable else []
            )
        elif estimable:
            after = quantifier.prevalence(period, group, quantifier.spec.shift.quantifier)
            margin = unknown * quantifier.separation(group, knots).value
            floor = combine(knots, baseline.signal_means(group)).error * ratio
            p_value = _two_sided(quantifier.drift(period, group, knots), floor, margin)
            prior = _rate_test(group, before, after, p_value, len(groups))
        other = max(others, key=lambda test: (test.alarm, -test.p_value), default=None)
        if prior and other and other.alarm:
            # The rate may have moved too, but not alone, so this is no prior shift.
            prior = prior.model_copy(update={"alarm": False})
        tests += filter(None, (prior, other))
    return tests, invalidated


def _mixture_test(quantifier: Quantifier, period: Moments, group: str, groups: int) -> ShiftTest:
    """A Wald goodness-of-fit test of the prior-shift assumption.

    The signals must still be a mixture of the baseline's two class-conditional distributions: if
    prevalence moves by δ, each signal's mean moves by δ (E[signal | 1] - E[signal | 0]).
    """
    baseline = quantifier.baseline
    knots, separations = baseline.signals.knots, baseline.separations[group]
    change = quantifier.drift(period, group, knots) / combine(knots, separations)
    means = zip(period.signal_means(group), baseline.signal_means(group), separations, strict=True)
    residuals = [now - before - change * separation for now, before, separation in means]

    old, new = (m.membership.effective_count(group) for m in (baseline, period))
    by_source = _covariances(residuals)
    [old_source] = baseline.rate(group).gradients
    borrowed = by_source[old_source] * _error_ratio(baseline, period, group) ** 2
    values = np.array([residual.value for residual in residuals])
    fits = (_wald(values, np.sum(list(by_source.values()), axis=0)), _wald(values, borrowed))
    p_value, excess = max((_hotelling(*fit, min(old, new)), fit[0] - fit[1]) for fit in fits)
    return _other_shift(group, math.sqrt(max(excess, 0) * (1 / old + 1 / new)), p_value, groups)


def _concept_shift_test(
    quantifier: Quantifier, period: Moments, group: str, groups: int
) -> ShiftTest:
    """A z-test of the observed prevalence against the quantifier's. It needs the truth."""
    before = quantifier.baseline.rate(group)
    miss = period.rate(group) - before - quantifier.change(period, group, "scaled_average")
    size = abs(miss.value) / math.sqrt(before.value * (1 - before.value))
    floor = before.error * _error_ratio(quantifier.baseline, period, group)
    return _other_shift(group, size, _two_sided(miss, floor, period.unknown(group)), groups)


def _rate_test(
    group: str, before: Quantity, after: Quantity, p_value: float, groups: int
) -> ShiftTest:
    old, new = np.clip([before.value, after.value], 0, 1)
    p_value = _bonferroni(p_value, groups)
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


def _share_or_midpoint(membership: Membership, share: Quantity | None) -> Quantity:
    """The share or, if it is suppressed as a small cell, the midpoint of its possible values."""
    few = membership.min_cell / 2 / membership.rows
    return share or Quantity.independent(few, few)


def _other_shift(group: str, size: float, p_value: float, groups: int) -> ShiftTest:
    p_value = _bonferroni(p_value, groups)
    alarm = p_value < LEVEL and size >= MIN_MISFIT
    return ShiftTest(kind="other_shift", group=group, size=size, p_value=p_value, alarm=alarm)


def _error_ratio(baseline: Moments, period: Moments, group: str) -> float:
    """The standard error of a mean's change under the null, over that of the baseline's mean.

    It gives every test a floor, since a small period with few rare values understates its variance.
    """
    old, new = (moments.membership.effective_count(group) for moments in (baseline, period))
    return math.sqrt(1 + old / new)


def _two_sided(change: Quantity, min_error: float, margin: float = 0.0) -> float:
    """The two-sided p-value for the null hypothesis that `change` is within `margin` of zero."""
    error = max(change.error, min_error)
    if not change.defined or error == 0:
        return 1.0
    return 2 * stats.norm.sf(max(abs(change.value) - margin, 0) / error)


def _bonferroni(p_value: float, groups: int) -> float:
    return min(p_value * TESTS_PER_GROUP * groups, 1.0)


def _covariances(quantities: Sequence[Quantity]) -> dict[object, Array]:
    """The quantities' covariance matrix by the delta method, as a part from each source."""
    parts: dict[object, Array] = {}
    for source in quantities[0].gradients:
        jacobian = np.array([quantity.gradients[source] for quantity in quantities])
        parts[source] = jacobian @ source.covariance @ jacobian.T
    return parts


def _wald(values: Array, covariance: Array) -> tuple[float, int]:
    """The Wald statistic and its degrees of freedom, by the pseudo-inverse of the covariance."""
    variances, directions = np.linalg.eigh(covariance)
    kept = variances > max(1e-7 * variances.max(), 1e-18)
    return float(((values @ directions)[kept] ** 2 / variances[kept]).sum()), int(kept.sum())


def _hotelling(statistic: float, freedom: int, records: float) -> float:
    """Hotelling's T² p-value, for a Wald statistic whose covariance came from `records`."""
    if freedom == 0:
        return 1.0
    spare = records - freedom
    return stats.f.sf(statistic * spare / (freedom * (records - 1)), freedom, spare)
