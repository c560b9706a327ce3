"""Memoisation of per-row results, such as weights and predictions, that many measures need.

It applies only to frames that `memoised` has marked, which nothing changes afterwards: a sample's
pilot, and a block during one pass. Their results are freed with them.
"""

import weakref
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from fairness_core.data.columns import CLUSTER, WEIGHT

Owner = TypeVar("Owner")
T = TypeVar("T")

_memos: dict[int, dict[tuple[Any, ...], tuple[weakref.ref[Any], Any]]] = {}
"""By a frame's identity: each result, with a weak reference to the object that computed it."""


def memoised(frame: pd.DataFrame, part_of: pd.DataFrame | None = None) -> pd.DataFrame:
    """Mark `frame`. If it is some columns of the marked frame `part_of`, they share results."""
    _memos[id(frame)] = {} if part_of is None else _memos[id(part_of)]
    weakref.finalize(frame, _memos.pop, id(frame), None)
    return frame


def once_per_frame(
    method: Callable[[Owner, pd.DataFrame], T],
) -> Callable[[Owner, pd.DataFrame], T]:
    """Decorates a method of an immutable object. Its arrays are shared, and so are read-only.

    The method must need every column that it reads, but for the row's weight and cluster.
    """

    @wraps(method)
    def once(self: Owner, frame: pd.DataFrame) -> T:
        if (memo := _memos.get(id(frame))) is None:
            return _read_only(method(self, frame))
        key = method, id(self), WEIGHT in frame.columns, CLUSTER in frame.columns
        known = memo.get(key)
        # An object that has died may have left its identity to this one.
        if known is None or known[0]() is not self:
            for stale, (owner, _) in memo.copy().items():
                if owner() is None:
                    memo.pop(stale, None)
            known = memo[key] = weakref.ref(self), _read_only(method(self, frame))
        return known[1]

    return once


def _read_only(result: T) -> T:
    for each in result if isinstance(result, tuple | list) else [result]:
        if isinstance(each, np.ndarray):
            each.flags.writeable = False
    return result
