"""Outcomes as decisions. These need an outcome that is binary or has a threshold."""

import numpy as np
import pandas as pd

from fairness_core.data.columns import OUTCOME
from fairness_core.data.table import Array
from fairness_core.spec import AuditSpec


def positive(spec: AuditSpec, block: pd.DataFrame) -> Array:
    """1.0 where a binary outcome is 1, or a continuous one is at or above its threshold."""
    threshold = 1.0 if spec.outcome.kind == "binary" else spec.outcome.threshold
    return (block[OUTCOME].to_numpy() >= threshold).astype(np.float64)


def favourable(spec: AuditSpec, block: pd.DataFrame) -> Array:
    """1.0 where the decision is the one that a person would want."""
    decision = positive(spec, block)
    return decision if spec.outcome.favourable == "high" else 1 - decision
