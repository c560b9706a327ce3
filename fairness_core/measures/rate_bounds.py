"""Kallus-Mao-Zhou bounds on favourable rates, which hold whatever names carry."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from fairness_core.data.columns import OUTCOME
from fairness_core.data.table import Array, Sums, Table
from fairness_core.inference.verdicts import Assessor
from fairness_core.measures.decisions import favourable
from fairness_core.membership.linear import NameProbabilities
from fairness_core.membership.model import SAMPLE_ROWS
from fairness_core.membership.softmax import fit_logistic, probability_design
from fairness_core.results import Estimate
from fairness_core.spec import AuditSpec

REASON = "These are bounds that assume only a calibrated proxy; they have no point estimate."


def rate_bounds(
    table: Table, names: NameProbabilities, spec: AuditSpec
) -> dict[str, tuple[float, float]]:
    """[E max(0, e + p - 1), E min(e, p)] / E p, where e = P(favourable | proxy)."""
    columns = names.sharpest_columns
    sample = table.sample(SAMPLE_ROWS // 5, spec.seed, [OUTCOME, *columns])
    design = probability_design(sample[columns].to_numpy(np.float64))[1]
    coefficients = fit_logistic(design, favourable(spec, sample))
    sums = table.sum(partial(_sums, columns, coefficients), columns)
    low, high = (sums[end] / np.maximum(sums["counts"], 1e-300) for end in ("low", "high"))
    return {group: (float(low[k]), float(high[k])) for k, group in enumerate(names.groups)}


def _sums(columns: list[str], coefficients: Array, block: pd.DataFrame) -> Sums:
    p = block[columns].to_numpy(np.float64)
    e = expit(probability_design(p)[1] @ coefficients)[:, None]
    low, high = np.maximum(e + p - 1, 0), np.minimum(e, p)
    return {"low": low.sum(axis=0), "high": high.sum(axis=0), "counts": p.sum(axis=0)}


def rate_bound_rows(bounds: dict[str, tuple[float, float]], assessor: Assessor) -> list[Estimate]:
    row = partial(Estimate, estimator="kallus_mao_zhou", reason=REASON)
    shown = {g: ends for g, ends in bounds.items() if not assessor.membership.too_small(g)}
    rows = [row(measure="rate_bounds", group=g, low=lo, high=hi) for g, (lo, hi) in shown.items()]
    if reference := shown.pop(assessor.reference, None):
        gap = partial(row, measure="rate_gap_bounds", reference=assessor.reference)
        rows += [
            gap(group=group, low=low - reference[1], high=high - reference[0])
            for group, (low, high) in shown.items()
        ]
    return rows
