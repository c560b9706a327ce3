"""From fitted values to a rule that can be filed: round tables, at today's rate or total."""

import numpy as np
from scipy.special import ndtr

from fairness_core.data.table import Array
from fairness_core.remedies.evaluation import Rows
from fairness_core.remedies.inputs import Inputs
from fairness_core.remedies.rule import Curve, Rule

SPREAD, POINT_DECIMALS, RELATIVITY_DECIMALS = 100, 2, 4
"""A scorecard's points have about this standard deviation, so its rounding decides next to nobody.
Rate tables are commonly filed to three or four decimals."""
SLICES = ndtr(np.linspace(-3, 3, 25))
"""The quantiles between which points are matched with today's scores, closer in the tails."""


def tabulated(blank: Rule, inputs: Inputs, tables: dict[str, Array]) -> Rule:
    """A rate table or a scorecard, in which each factor's commonest entry is its base."""
    layouts = [inputs.layouts[name] for name in tables]
    values = [v - v[each.shares.argmax()] for each, v in zip(layouts, tables.values(), strict=True)]
    if blank.gives == "price":
        least = 10.0**-RELATIVITY_DECIMALS
        values = [np.maximum(np.exp(each).round(RELATIVITY_DECIMALS), least) for each in values]
    else:
        variances = (
            each.shares @ (v - each.shares @ v) ** 2
            for each, v in zip(layouts, values, strict=True)
        )
        scale = SPREAD / (np.sqrt(sum(variances)) or 1)
        values = [(scale * each).round(POINT_DECIMALS) + 0.0 for each in values]
    terms = [each.factor.with_entries(v.tolist()) for each, v in zip(layouts, values, strict=True)]
    return blank.model_copy(update={"terms": terms})


def levelled(
    rule: Rule, points: Array, rows: Rows, rise: float = 0.0, threshold: float | None = None
) -> Rule:
    """The rule with the cutoff, base rate or scale that gives these rows today's rate or total.

    Args:
        rule: Its terms and trees are kept.
        points: Those that it gives the rows.
        rows: Only their outcomes and weights are read.
        rise: How much higher than today the rate of a decision of 1 is to be.
        threshold: Of a score, whose rate at or above it is kept too.
    """
    today = float(np.average(rows.outcome, weights=rows.weight))
    if rule.multiplies:
        base = today / np.average(points, weights=rows.weight)
        return rule.model_copy(update={"base": _significant(base)})
    if rule.gives != "decision":
        return rule.model_copy(update={"scale": _quantile_map(points, rows, threshold)})
    cutoff = _cutoff(points, rows.weight, today + rise)
    if rule.is_table:
        # Between two round totals, so that arithmetic by hand and in SQL lands on the same side.
        step = 10.0**-POINT_DECIMALS
        cutoff = round((np.floor(cutoff / step) + 0.5) * step, POINT_DECIMALS + 1)
    return rule.model_copy(update={"cutoff": float(cutoff)})


def _cutoff(points: Array, weight: Array, rate: float) -> float:
    """Halfway between two totals. Ties stay together, so the rate is only the nearest there is."""
    totals, level = np.unique(points, return_inverse=True)
    at_least = 1 - np.r_[0, np.cumsum(np.bincount(level, weight))] / weight.sum()
    edges = np.r_[totals[0] - 1, totals, totals[-1] + 1]
    nearest = np.abs(at_least - rate).argmin()
    return float(edges[nearest : nearest + 2].mean())


def _quantile_map(points: Array, rows: Rows, threshold: float | None) -> Curve:
    """Joins the mean points of each slice of the rows to the mean of the same slice of today's."""
    below = None if threshold is None else np.average(rows.outcome < threshold, weights=rows.weight)
    edges = np.unique([0, *SLICES, 1, below or 0])
    x, y = (_slice_means(values, rows.weight, edges) for values in (points, rows.outcome))
    if threshold is not None and below and below < 1:
        at = np.quantile(points, below, weights=rows.weight, method="inverted_cdf")
        place = np.searchsorted(edges, below)
        x, y = np.insert(x, place, at), np.insert(y, place, threshold)
    digits = 6 - int(np.floor(np.log10(np.ptp(x) or 1)))
    knots, same = np.unique(x.round(digits), return_inverse=True)
    means = np.bincount(same, y) / np.bincount(same)
    values = list(zip(knots.tolist(), map(_significant, means), strict=True))
    return Curve(feature="points", values=values, blank=values[len(values) // 2][1])


def _slice_means(values: Array, weight: Array, edges: Array) -> Array:
    order = np.argsort(values)
    share = weight[order] / weight.sum()
    integral = np.interp(
        edges, np.r_[0, share.cumsum()], np.r_[0, (share * values[order]).cumsum()]
    )
    return np.diff(integral) / np.diff(edges)


def _significant(value: float) -> float:
    return float(f"{value:.6g}")
