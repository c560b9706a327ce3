"""Whether a score means the same in each group: calibration in the large, and its curve."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from fairness_core.data.columns import OUTCOME, TRUTH
from fairness_core.data.encoding import Encoder, with_constant
from fairness_core.data.sample import Sample, row_weights
from fairness_core.data.table import Array
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.means import group_means
from fairness_core.measures.scores.conditional import (
    OTHER,
    PREDICTED,
    RATE,
    RATE_GAP,
    Conditional,
)
from fairness_core.measures.scores.error_rates import deciles
from fairness_core.measures.scores.logistic import fit_logit
from fairness_core.measures.scores.results_known import results
from fairness_core.results import Estimate
from fairness_core.score_results import CalibrationPoint
from fairness_core.spec import AuditSpec


@dataclass(frozen=True, eq=False)
class Platt:
    """The rate of the predicted result among all records with a score (Platt scaling)."""

    encoder: Encoder
    coefficients: Array

    @classmethod
    def fit(cls, sample: Sample) -> "Platt":
        rows = sample.pilot[sample.pilot[TRUTH].notna()]
        encoder = Encoder.fit(rows, [OUTCOME], "spline")
        design = with_constant(encoder.encode(rows))
        return cls(encoder, fit_logit(design, results(sample.spec, rows)[0], rows).coefficients)

    def __call__(self, block: pd.DataFrame) -> Array:
        return expit(self.coefficients[0] + self.encoder.encode(block) @ self.coefficients[1:])


def is_probability(sample: Sample) -> bool:
    return bool(sample.pilot[OUTCOME].between(0, 1).all())


def calibration_by_group(
    sample: Sample, assessor: Assessor
) -> Callable[[], tuple[list[Estimate], list[CalibrationPoint]]]:
    """Each group's `calibration_gap`, and its curve. Call the result to have them.

    The gap is the rate that the score predicts for the group, less the rate that is observed. A
    score that is no probability predicts the rate of all records with that score.
    """
    spec, membership, cuts = sample.spec, assessor.membership, np.array(deciles(sample))
    scaling = None if is_probability(sample) else Platt.fit(sample)
    means = partial(group_means, sample, membership, columns=[OUTCOME, TRUTH])
    whole = Conditional(means(partial(_excess, spec, scaling)), assessor)
    binned = Conditional(means(partial(_bins, spec, cuts), ranges=False, judged=False), assessor)

    def measured() -> tuple[list[Estimate], list[CalibrationPoint]]:
        rows = []
        for group in (assessor.reference, *assessor.others):
            gap, few = whole.mean("excess", "known", group), whole.too_few("known", group)
            rows.append(
                assessor.estimate("calibration_gap", group, gap, reason=few, limits=RATE_GAP)
            )
        return rows, _curves(sample, binned, cuts)

    return measured


def _curves(sample: Sample, means: Conditional, cuts: Array) -> list[CalibrationPoint]:
    """From names a group's mean score in a decile can lie outside it, and is then brought in."""
    assessor, rows = means.assessor, sample.pilot[sample.pilot[TRUTH].notna()]
    scores, membership = rows[OUTCOME].to_numpy(), assessor.membership
    bins, edges = np.digitize(scores, cuts), np.r_[scores.min(), cuts, scores.max()]
    weights, points = membership.headline.of(rows) * row_weights(rows), []
    for group, own in zip(membership.groups, weights.T, strict=True):
        mass, total = (np.bincount(bins, each, len(cuts) + 1) for each in (own, own * scores))
        for index in np.flatnonzero(mass > 0):
            cells = f"{PREDICTED} {index}", f"{OTHER} {index}"
            level = means.rate(cells[0], cells, group, None)
            row = assessor.estimate("curve", group, level.known, reason=level.why, limits=RATE)
            if row.estimate is not None:
                ends = row.model_dump(include={"low", "high", "range_low", "range_high"})
                score = np.clip(total[index] / mass[index], edges[index], edges[index + 1])
                points.append(
                    CalibrationPoint(group=group, score=score, observed=row.estimate, **ends)
                )
    return points


def _excess(spec: AuditSpec, scaling: Platt | None, block: pd.DataFrame) -> dict[str, Array]:
    scores, (predicted, other) = block[OUTCOME].to_numpy(), results(spec, block)
    known, expected = predicted | other, scaling(block) if scaling else scores
    excess = known * (expected - predicted)
    return {OUTCOME: scores, PREDICTED: predicted, "known": known, "excess": excess}


def _bins(spec: AuditSpec, cuts: Array, block: pd.DataFrame) -> dict[str, Array]:
    """Either result may be the rare one, and only a variable's own rare values are guarded."""
    scores, (predicted, other) = block[OUTCOME].to_numpy(), results(spec, block)
    bins, variables = np.digitize(scores, cuts), {OUTCOME: scores, PREDICTED: predicted}
    for index in range(len(cuts) + 1):
        inside = bins == index
        variables[f"{PREDICTED} {index}"] = inside & predicted
        variables[f"{OTHER} {index}"] = inside & other
    return variables
