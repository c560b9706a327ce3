"""Sensitivity of each adjusted gap to an omitted factor, after Cinelli and Hazlett (2020).

A factor whose partial R² is R²y with the outcome and R²d with membership d of the group moves the
group's least-squares coefficient by at most

    √(R²y · R²d / (1 - R²d)) · sd(y | x, d) / sd(d | x)

All of it follows from the regression's Gram matrix, which the weights estimate without bias where
groups come from names.
"""

import math
from functools import partial

import numpy as np
from scipy.optimize import brentq

from fairness_core.data.columns import FEATURE
from fairness_core.data.encoding import Term
from fairness_core.data.table import Array
from fairness_core.inference.quantity import UNDEFINED
from fairness_core.measures.newton import WIDE_RIDGE, pseudo_inverse, solve_wide
from fairness_core.measures.regression import Regression, independent_columns
from fairness_core.regression_results import Benchmark, Sensitivity
from fairness_core.results import Estimate

EXACT_FIT = 1e-9
"""With a smaller share of its variation left, an outcome is its features, but for rounding."""


def robustness_value(partial_f: float) -> float:
    """The R²y = R²d at which the bias is `partial_f` times sd(y | x, d) / sd(d | x)."""
    return 2 / (1 + math.sqrt(1 + 4 / partial_f**2)) if partial_f > 1e-100 else 0.0


def bias_factor(outcome: float, group: float, times: float = 1.0) -> float:
    """√(R²y · R²d / (1 - R²d)) at its bound for a factor `times` as strong as a listed one, whose
    partial R² are `outcome` and `group`. It is infinite where such a factor could be the group."""
    if (times + 1) * group >= 1:
        return math.inf
    with_group = times * group / (1 - group)
    shared = with_group * group / (1 - times * group)
    odds = outcome / max(1 - outcome, 1e-300)
    with_outcome = (math.sqrt(times) + math.sqrt(shared)) ** 2 / (1 - shared) * odds
    return math.sqrt(min(with_outcome, 1) * with_group / (1 - with_group))


def omitted_factor_sensitivity(fit: Regression, gaps: list[Estimate]) -> list[Sensitivity]:
    """For each headline adjusted gap that has a figure. `fit` is least squares on every feature."""
    gaps = [
        gap
        for gap in gaps
        if gap.estimate is not None and fit.contrast(gap.group, gap.reference or "") is not None
    ]
    if not (gaps and fit.encoder.width and fit.deviance > EXACT_FIT * fit.null_deviance):
        return []
    contrasts = np.array([fit.contrast(gap.group, gap.reference or "") for gap in gaps])
    kept, inverse = independent_columns(fit), pseudo_inverse(fit.reduced)
    # c'G⁻¹c is one over the sum of squares of d that the other columns leave unexplained.
    precisions = _forms(contrasts, inverse)
    listed = {
        term.column.removeprefix(FEATURE): _partial_r_squared(fit, term, contrasts, inverse, kept)
        for term in fit.encoder.terms
        if term.width
    }
    found = []
    for g, gap in enumerate(gaps):
        if precisions[g] <= 0:  # Names can leave the estimated Gram matrix indefinite.
            continue
        scale = math.sqrt(fit.deviance * precisions[g])
        coefficient = fit.difference(gap.group, gap.reference or "", like=UNDEFINED).value
        size, (low, high) = abs(gap.estimate or 0), (gap.range_low or 0, gap.range_high or 0)
        benchmarks = [
            _benchmark(feature, outcome, float(groups[g]), size, scale)
            for feature, (outcome, groups) in listed.items()
        ]
        benchmarks.sort(key=lambda each: -math.inf if each.bias is None else -each.bias)
        found.append(
            Sensitivity(
                group=gap.group,
                robustness_value=robustness_value(abs(coefficient) / scale),
                gap_robustness_value=robustness_value(size / scale),
                range_robustness_value=robustness_value(max(low, -high, 0) / scale),
                benchmarks=benchmarks,
            )
        )
    return found


def _benchmark(feature: str, outcome: float, group: float, gap: float, scale: float) -> Benchmark:
    bias = partial(bias_factor, outcome, group)
    most = (1 / group - 1) * (1 - 1e-9) if group > 1e-12 else 0.0
    erases = most > 0 and bias(most) * scale > gap
    return Benchmark(
        feature=feature,
        outcome_r_squared=outcome,
        group_r_squared=group,
        bias=bias() * scale if math.isfinite(bias()) else None,
        multiple=brentq(lambda times: bias(times) * scale - gap, 0, most) if erases else None,
    )


def _partial_r_squared(
    fit: Regression, term: Term, contrasts: Array, inverse: Array, kept: Array
) -> tuple[float, Array]:
    """One feature's with the outcome and with each group: what leaving it out adds to the two
    residual sums of squares, as a share of the result."""
    precisions, own, size = _forms(contrasts, inverse), fit.coefficients(term.column), len(inverse)
    if len(kept) == size and not term.is_wide:  # Of full rank, so nothing need be solved again.
        block, slopes = np.linalg.pinv(inverse[own, own], hermitian=True), fit.theta[own]
        lost = float(slopes @ block @ slopes)
        without = precisions - _forms(contrasts @ inverse[:, own], block)
    else:
        lost, without = _without(fit, own, contrasts)
    unexplained = np.r_[fit.deviance / (fit.deviance + max(lost, 0)), without / precisions]
    if term.is_wide:  # So many levels explain much by chance, which the adjusted R² takes out.
        unexplained *= 1 + term.width / max(fit.rows - len(fit.theta), 1)
    shares = np.clip(1 - unexplained, 0, 1 - 1e-12)
    return float(shares[0]), shares[1:]


def _without(fit: Regression, own: slice, contrasts: Array) -> tuple[float, Array]:
    """Refit without some columns: the rise in the residual sum of squares, and each c'G⁻¹c."""
    size, others = len(fit.reduced), np.delete(np.arange(len(fit.theta)), own)
    narrow, wide = others[others < size], others[others >= size]
    gram = fit.information
    # Only the part of the fitted values that those columns made is left to be explained.
    target = gram[:, own] @ fit.theta[own]
    cross = gram[wide][:, narrow].toarray()
    right = np.column_stack([cross, target[wide]])
    solved = solve_wide(gram[wide][:, wide], right, WIDE_RIDGE[False])
    inverse = pseudo_inverse(gram[narrow][:, narrow].toarray() - cross.T @ solved[:, :-1])
    rest = target[narrow] - cross.T @ solved[:, -1]
    regained = rest @ inverse @ rest + target[wide] @ solved[:, -1]
    return float(fit.theta[own] @ target[own] - regained), _forms(contrasts[:, narrow], inverse)


def _forms(rows: Array, matrix: Array) -> Array:
    return np.einsum("gi,gi->g", rows @ matrix, rows)
