"""Signs that a truth was filled in for the declined, who were never seen to do well or badly.

A few of them may have a real result all the same, since lenders override some decisions.
"""

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri
from scipy.stats import binom, rankdata

from fairness_core.data.columns import OUTCOME, TRUTH
from fairness_core.data.sample import Sample, units
from fairness_core.data.table import Array
from fairness_core.measures.scores.logistic import fit_logit
from fairness_core.spec import AuditSpec

MIN_FILLED_IN = 100
"""A judgement: fewer records may well have one truth by chance."""
MAX_OTHERS, MAX_OTHERS_AFTER_JUMP = 0.05, 0.15
"""Judgements: the share of the other truth that overrides may leave among those filled in. It can
be larger where a jump shows that no sharp model made it so small."""
MIN_FALL = 3
"""A judgement: filling in makes the other truth at least this many times rarer."""
JUMP_Z, LEVEL = 4.0, 0.001
"""The critical value of the largest of a score's tests for a jump, and the level of the one test
for yes-or-no decisions. Both make a false alarm about one in a thousand."""
MAX_ROWS = 50_000
"""Enough to find a jump in the last half percent of the scores."""


def is_near_constant(declined: Array, approved: Array) -> bool:
    """Whether the declined have nearly one truth, and surely lack the other more than the approved.

    Each argument holds the counts of the two truths. A rare result is rare on both sides.
    """
    rarer, total = declined.argmin(), declined.sum()
    if total < MIN_FILLED_IN or declined[rarer] > MAX_OTHERS * total:
        return False
    usual = approved[rarer] / approved.sum()
    return bool(binom.cdf(declined[rarer], total, usual / MIN_FALL) < LEVEL)


def is_too_good(declined: Array, approved: Array, bad: int) -> bool:
    """Whether hardly any of the declined did badly, and fewer than of the approved (p < 0.05).

    No useful decision gives that, so it needs less proof than `is_near_constant` does.
    """
    total = declined.sum()
    few = total >= MIN_FILLED_IN and declined[bad] <= MAX_OTHERS * total
    return bool(few and binom.cdf(declined[bad], total, approved[bad] / approved.sum()) < 0.05)


def scored_rows(sample: Sample) -> pd.DataFrame:
    """A draw of the outcomes that have a truth, with that truth. A cluster gives one row."""
    rows = sample.draw(MAX_ROWS).dropna(subset=[OUTCOME, TRUTH])
    return rows.loc[~pd.Index(units(rows)).duplicated(), [OUTCOME, TRUTH]]


def has_jump(spec: AuditSpec, rows: pd.DataFrame) -> bool:
    """Whether the truth jumps to nearly one value somewhere on the way to the worst scores.

    A sharp score gets there too, but smoothly. So a step must improve on a smooth logistic curve,
    and be large between the records just before and just after it.
    """
    rows = rows.sort_values(OUTCOME, ascending=spec.outcome.favourable == "low")
    score, truth, size = rows[OUTCOME].to_numpy(), rows[TRUTH].to_numpy(), len(rows)
    window = max(MIN_FILLED_IN, size // 100)
    starts = np.flatnonzero(np.diff(score)) + 1
    starts = starts[(starts >= window) & (starts <= size - MIN_FILLED_IN)]
    if not len(starts) or not truth.std():
        return False
    z, ends = _step_scores(score, truth, rows)[starts], np.minimum(starts + window, size)
    for value, sign in (1, 1), (0, -1):
        others = np.r_[0, np.cumsum(truth != value)]
        before = (others[starts] - others[starts - window]) / window
        after = (others[ends] - others[starts]) / (ends - starts)
        in_tail = (others[-1] - others[starts]) / (size - starts)
        is_large = MIN_FALL * np.maximum(after, in_tail) < before
        if (is_large & (in_tail <= MAX_OTHERS_AFTER_JUMP) & (sign * z > JUMP_Z)).any():
            return True
    return False


def _step_scores(score: Array, truth: Array, rows: pd.DataFrame) -> Array:
    """For each row, the z of Rao's score test for a step in the log odds from that row on."""
    is_probability = score.min() >= 0 and score.max() <= 1
    scale = logit(np.clip(score, 1e-9, 1 - 1e-9)) if is_probability else score
    ranks = rankdata(score) / (len(score) + 1)
    smooth = np.column_stack([scale, ranks, ndtri(ranks)])
    design = np.column_stack([np.ones(len(score)), (smooth - smooth.mean(0)) / smooth.std(0)])
    fitted = expit(design @ fit_logit(design, truth, rows).coefficients)
    variance, residual = fitted * (1 - fitted), truth - fitted
    tails = np.cumsum(np.column_stack([residual, design * variance[:, None]])[::-1], axis=0)[::-1]
    excess, shared = tails[:, 0], tails[:, 1:]
    information = (design.T * variance) @ design + 1e-6 * np.eye(design.shape[1])
    taken = shared @ np.linalg.inv(information)
    # The curve takes up a part of any step. One is added, lest a single record pass for a step.
    spread = shared[:, 0] - (taken * shared).sum(axis=1) + 1
    return (excess - taken @ (design.T @ residual)) / np.sqrt(spread)
