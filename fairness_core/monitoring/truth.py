"""The truth column: its direction, and the proportional equality (PE) gap."""

from functools import partial

import numpy as np
import pandas as pd

from fairness_core.checks import checked
from fairness_core.data.columns import OUTCOME, TRUTH
from fairness_core.data.table import Array, Sums, Table
from fairness_core.evidence import Standard
from fairness_core.inference.quantity import Quantity
from fairness_core.inference.ranges import critical_value
from fairness_core.measures.decisions import positive
from fairness_core.measures.impact import rate_ratio
from fairness_core.reasons import Reason
from fairness_core.results import Check
from fairness_core.spec import AuditSpec


def truth_variables(spec: AuditSpec, block: pd.DataFrame) -> dict[str, Array]:
    """`known` and `truth`, which is 0 where unknown; and the decisions, if there are any."""
    truth = block[TRUTH].to_numpy() if TRUTH in block else np.full(len(block), np.nan)
    known = ~np.isnan(truth)
    variables = {"known": known, "truth": truth == 1}
    if spec.outcome.has_decision:
        decision = positive(spec, block)
        variables |= {"positive": decision, "positive_known": decision * known}
    return variables


def pe_gap(
    spec: AuditSpec, predicted: tuple[Quantity, Quantity], true: tuple[Quantity, Quantity]
) -> Quantity:
    """The proportional equality gap: the ratio of predicted rates minus that of true rates.

    Each pair of rates is given as (group, reference).
    """
    if spec.outcome.predicts == 0:
        true = (1 - true[0], 1 - true[1])
    return rate_ratio(*predicted) - rate_ratio(*true)


def pe_standard(spec: AuditSpec) -> Standard:
    tolerance = spec.policy.pe_tolerance
    if spec.outcome.favourable == "high":
        return Standard(-tolerance, "below")
    return Standard(tolerance, "above")


def check_direction(table: Table, spec: AuditSpec) -> Check | None:
    """Test that decisions are not negatively correlated with the truth (the phi coefficient)."""
    if not spec.outcome.has_decision:
        return None
    counts = table.sum(partial(_confusion, spec), [OUTCOME, TRUTH])["counts"].astype(float)
    margins = np.prod(counts.sum(axis=0)) * np.prod(counts.sum(axis=1))
    if margins == 0:
        return None
    correlation = float(np.linalg.det(counts) / np.sqrt(margins))
    passed = correlation * np.sqrt(counts.sum()) > -critical_value(10)
    message = "" if passed else reversed_truth(spec).worded()
    return checked("truth_direction", passed, {"correlation": correlation}, message)


def reversed_truth(spec: AuditSpec) -> Reason:
    predicts = spec.outcome.predicts
    return Reason.of("truth_reversed", found=1 - predicts, setting=predicts)


def _confusion(spec: AuditSpec, block: pd.DataFrame) -> Sums:
    block = block[block[TRUTH].notna()]
    cell = 2 * positive(spec, block) + (block[TRUTH].to_numpy() == spec.outcome.predicts)
    return {"counts": np.bincount(cell.astype(int), minlength=4).reshape(2, 2)}
