"""Target leakage: a feature that is a result of the decision, and would explain any gap away."""

import numpy as np
import pandas as pd

from fairness_core.data.table import Array

MIN_ROWS = 30
"""Of each class, or of pairs of amounts. A judgement: in fewer, chance can separate them."""
_MARKED, _SEPARATED, _STRAYS = 0.5, 0.9, 0.01
"""Judgements. Half of approvals are funded at the least, a lender's hard cut-off accounts for
well under nine denials in ten, and records are miskeyed in under one row in a hundred."""
_MIRRORED, _OVERRIDDEN = 0.8, 0.05
"""Judgements. A flag such as `booked` follows most decisions, but for the few that are reversed."""
_LEVEL_ROWS = 30
"""A judgement: a rarer level is often all of one class by chance."""
_COPY = 0.999
"""A judgement: rounding leaves a copy above this, and one rating factor of several is far below."""


def reproduces(feature: pd.Series, outcome: Array) -> bool:
    """Whether `feature` by itself gives `outcome`, as the amount funded gives an approval.

    `feature` holds numbers or text, with missing values or not, and `outcome` is finite.
    For an outcome of 0 and 1, some set of the feature's values must hold at most 1% of one class
    and much of the other: half for a single value or the blanks, and 90% for a cut-off or a union
    of levels. A single value that holds 80% of one class may hold 5% of the other. For an amount,
    the Pearson or the rank correlation must be 0.999 in size.

    >>> denied = np.arange(100) % 2
    >>> reproduces(pd.Series(np.where(denied, 0, 5000 + np.arange(100))), denied)
    True
    """
    numeric = pd.api.types.is_numeric_dtype(feature)
    if not np.isin(outcome, (0, 1)).all():
        return numeric and _is_a_copy(feature.to_numpy(float, na_value=np.nan), outcome)
    codes, values = pd.factorize(feature, sort=numeric)
    # (2, 1 + values): each class's rows with a blank, and then with each value.
    rows = np.array([np.bincount(codes[outcome == y] + 1, None, len(values) + 1) for y in (0, 1)])
    if rows.sum(axis=1).min() < MIN_ROWS:
        return False
    shares = rows / rows.sum(axis=1, keepdims=True)
    blank = shares[:, :1]
    nothing = blank + shares[:, 1:][:, np.asarray(values == 0, bool)].sum(axis=1, keepdims=True)
    single = np.hstack([shares, nothing])
    if _separates(single, _MARKED) or _separates(single, _MIRRORED, _OVERRIDDEN):
        return True
    if numeric:
        below = shares[:, 1:].cumsum(axis=1)
        return _separates(np.hstack([below, below + blank]), _SEPARATED)
    return _levels_separate(rows)


def _separates(shares: Array, least: float, strays: float = _STRAYS) -> bool:
    """Whether any set of values, or its complement, has `least` of one class and little else.

    `shares` is (2, sets): the share of each class in each set.
    """
    both = np.hstack([shares, 1 - shares]).round(12)
    return bool(((both.max(axis=0) >= least) & (both.min(axis=0) <= strays)).any())


def _levels_separate(rows: Array) -> bool:
    """The best unions take the levels in order of their rate, from either end."""
    common = rows[:, rows.sum(axis=0) >= _LEVEL_ROWS]
    ordered = common[:, np.argsort(common[1] / common.sum(axis=0), kind="stable")]
    unions = np.hstack([ordered.cumsum(axis=1), ordered[:, ::-1].cumsum(axis=1)])
    shares = unions / rows.sum(axis=1, keepdims=True)
    return bool(((shares.max(axis=0) >= _SEPARATED) & (shares.min(axis=0) <= _STRAYS)).any())


def _is_a_copy(feature: Array, outcome: Array) -> bool:
    pairs = pd.DataFrame({"feature": feature, "outcome": outcome})[np.isfinite(feature)]
    if len(pairs) < MIN_ROWS:
        return False
    return any(abs(pairs.corr(method).iloc[0, 1]) >= _COPY for method in ("pearson", "spearman"))
