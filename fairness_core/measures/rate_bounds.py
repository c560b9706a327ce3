"""Kallus-Mao-Zhou bounds on favourable rates, which hold whatever names carry."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from fairness_core.data.sample import Sample, row_weights
from fairness_core.data.table import Array, Sums
from fairness_core.inference.assessor import Assessor
from fairness_core.measures.decisions import favourable
from fairness_core.membership.linear import NameProbabilities
from fairness_core.membership.softmax import fit_logistic, probability_design
from fairness_core.reasons import Reason, because
from fairness_core.results import Estimate

FIT_ROWS = 50_000
"""A judgement: ample for the thirteen coefficients of e."""


def rate_bounds(
    sample: Sample, names: NameProbabilities, assessor: Assessor
) -> Callable[[], list[Estimate]]:
    """[E max(0, e + p - 1), E min(e, p)] / E p, where e = P(favourable | proxy).

    Call the result to have the rows.
    """
    columns, drawn = names.sharpest_columns, sample.draw(FIT_ROWS)
    design = probability_design(drawn[columns].to_numpy(np.float64))[1]
    coefficients = fit_logistic(design, favourable(sample.spec, drawn))
    pending = sample.defer(partial(_sums, columns, coefficients), columns)
    return lambda: _rows(names.groups, pending(), assessor)


def _sums(columns: list[str], coefficients: Array, block: pd.DataFrame) -> Sums:
    p, weight = block[columns].to_numpy(np.float64), row_weights(block)[:, 0]
    e = expit(probability_design(p)[1] @ coefficients)[:, None]
    low, high = np.maximum(e + p - 1, 0), np.minimum(e, p)
    return {"ends": np.stack([weight @ low, weight @ high]), "counts": weight @ p}


def _rows(groups: list[str], sums: Sums, assessor: Assessor) -> list[Estimate]:
    row = partial(Estimate, estimator="kallus_mao_zhou", **because(Reason.of("bounds_only")))
    bounds = zip(
        groups, (sums["ends"] / np.maximum(sums["counts"], 1e-300)).T.tolist(), strict=True
    )
    shown = {group: ends for group, ends in bounds if not assessor.membership.too_small(group)}
    rows = [row(measure="rate_bounds", group=g, low=lo, high=hi) for g, (lo, hi) in shown.items()]
    if reference := shown.pop(assessor.reference, None):
        gap = partial(row, measure="rate_gap_bounds", reference=assessor.reference)
        rows += [
            gap(group=group, low=low - reference[1], high=high - reference[0])
            for group, (low, high) in shown.items()
        ]
    return rows
