"""Target leakage: a feature that is a result of the decision, and would explain any gap away."""

import numpy as np
import pandas as pd

from fairness_core.data.table import Array

MIN_PAIRS, MIN_CLASS = 30, 5
"""The fewest pairs of amounts, and rows of a class. A judgement: fewer can agree by chance."""
_ONE_VALUE = (0.5, 75)
"""The least sensitivity and specificity, and the least odds ratio. Judgements: half of approvals
are funded at the least, and under one denial in a hundred is miskeyed as funded."""
_MANY_VALUES = (0.9, 850)
"""The same for a cut-off or a union of levels, of which many are tried. A judgement: a lender's
hard cut-off accounts for well under nine denials in ten."""
_NEAREST = 1 / 3
"""A judgement: the share of a threshold's smaller side that is compared across it."""
_LEVEL_ROWS = 30
"""A judgement: a rarer level is often all of one class by chance."""
_PURE = (0.2, 850)
"""The same for `nearly_reproduces`. A judgement: a result that is recorded for a fifth of denials
hides a fifth of a gap."""
_COPY, _NEAR_COPY = 0.999, 0.975
"""Judgements: rounding leaves a copy above the first, and a tax on the amount above the second.
One rating factor of several is far below both."""


def reproduces(feature: pd.Series, outcome: Array, *, nearly: bool = False) -> bool:
    """Whether `feature` by itself gives `outcome`, as the amount funded gives an approval.

    `feature` holds numbers or text, with missing values or not, and `outcome` is finite.
    For an outcome of 0 and 1, some set of the feature's values must tell the two apart: a single
    value or the blanks with a sensitivity and specificity of 50% and an odds ratio of 75, or a
    cut-off or a union of levels with 90% and 850. For an amount, the Pearson or the rank
    correlation must be 0.999 in size.

    `nearly` also takes what may as well be a true factor: a correlation of 0.975, or a single value
    with 20% and 850, as a knock-out rule has.

    >>> denied = np.arange(100) % 2
    >>> reproduces(pd.Series(np.where(denied, 0, 5000 + np.arange(100))), denied)
    True
    """
    numeric = pd.api.types.is_numeric_dtype(feature)
    if not np.isin(outcome, (0, 1)).all():
        least = _NEAR_COPY if nearly else _COPY
        return numeric and _is_a_copy(feature.to_numpy(float, na_value=np.nan), outcome, least)
    codes, values = pd.factorize(feature, sort=numeric)
    # (2, 1 + values): each class's rows with a blank, and then with each value.
    rows = np.array([np.bincount(codes[outcome == y] + 1, None, len(values) + 1) for y in (0, 1)])
    classes = rows.sum(axis=1, keepdims=True)
    if classes.min() < MIN_CLASS:
        return False
    blank = rows[:, :1]
    nothing = blank + rows[:, 1:][:, np.asarray(values == 0, bool)].sum(axis=1, keepdims=True)
    single = np.hstack([rows, nothing])
    if _separates(single, classes, *_ONE_VALUE) or (nearly and _separates(single, classes, *_PURE)):
        return True
    if numeric:
        below = rows[:, 1:].cumsum(axis=1)
        return _separates(np.hstack([below, below + blank]), classes, *_MANY_VALUES)
    # The best unions take the levels in order of their rate, from either end.
    common = rows[:, rows.sum(axis=0) >= _LEVEL_ROWS]
    ordered = common[:, np.argsort(common[1] / common.sum(axis=0), kind="stable")]
    unions = np.hstack([ordered.cumsum(axis=1), ordered[:, ::-1].cumsum(axis=1)])
    return _separates(unions, classes, *_MANY_VALUES)


def jumps_at(feature: pd.Series, outcome: Array, threshold: float) -> bool:
    """Whether `feature` reproduces the side of `threshold`, among the rows nearest to it.

    A strong factor tells high amounts from low ones too, but only a result of the decision tells
    those just above from those just below, as in a regression discontinuity. Where the amounts
    themselves jump there, as between a rate sheet's tiers, none is just above or just below.
    """
    order, below = np.argsort(outcome, kind="stable"), int((outcome < threshold).sum())
    each_side = int(min(below, len(outcome) - below) * _NEAREST)
    near = order[below - each_side : below + each_side]
    if not each_side or _lies_in_a_gap(outcome, outcome[near], threshold):
        return False
    return reproduces(feature.iloc[near], 1.0 * (outcome[near] >= threshold))


def _lies_in_a_gap(outcome: Array, near: Array, threshold: float) -> bool:
    """Whether the amounts leave a gap at the threshold, beyond the usual step between grades."""
    steps = np.diff(distinct := np.unique(outcome))
    wide = steps[distinct.searchsorted(threshold) - 1] > 2 * np.median(steps)
    # Amounts that run smoothly through the threshold have half in the middle two of four bins.
    return bool(wide and np.histogram(near, 4)[0][1:3].sum() <= len(near) / 10)


def _separates(inside: Array, classes: Array, least: float, odds_ratio: float) -> bool:
    """Whether any set of values tells the classes apart. `inside` is (2, sets): its rows of each.

    Haldane's half a row in each cell keeps a small class from giving a large odds ratio by chance.
    """
    odds = (inside + 0.5) / (classes - inside + 0.5)
    accurate = np.minimum((inside / classes).max(axis=0), (1 - inside / classes).max(axis=0))
    return bool(((accurate >= least) & (odds.max(axis=0) >= odds_ratio * odds.min(axis=0))).any())


def _is_a_copy(feature: Array, outcome: Array, least: float) -> bool:
    pairs = pd.DataFrame({"feature": feature, "outcome": outcome})[np.isfinite(feature)]
    if len(pairs) < MIN_PAIRS:
        return False
    return any(abs(pairs.corr(method).iloc[0, 1]) >= least for method in ("pearson", "spearman"))
