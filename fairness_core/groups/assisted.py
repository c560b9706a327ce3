"""The assisted estimator: the proxy, corrected by the rows that report their group."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import softmax

from fairness_core.columns import FEATURE, OUTCOME, REPORTED_GROUP, ROW
from fairness_core.encoding import Encoder
from fairness_core.groups.linear import NameProbabilities
from fairness_core.groups.softmax import fit_softmax, probability_design
from fairness_core.groups.weights import indicators
from fairness_core.results import Check
from fairness_core.table import Array, row_lottery

FOLDS = 4
MAX_FIT_ROWS = 20_000
MAX_LEVELS = 20
RARE_RESPONSE = 0.05
"""A record is unlike the reporters if its chance to report is under this share of the average."""
MAX_UNLIKE = 0.05


@dataclass(frozen=True, eq=False)
class Assistant:
    """w = q + R / r · (1ₖ - q), unbiased if reporting is random given what is observed.

    R says whether a row reports its group, r is the response model's chance of that, and q is
    the proxy recalibrated on the reporters of other folds. Both see the outcome and the features.
    """

    names: NameProbabilities
    encoder: Encoder
    seed: int
    response: Array
    recalibration: Array
    response_rate: float

    @property
    def columns(self) -> list[str]:
        return [ROW, REPORTED_GROUP, *self.names.sharpest_columns, *self.encoder.columns]

    def __call__(self, block: pd.DataFrame) -> Array:
        log_p, design = _predictors(block, self.names, self.encoder)
        fold = _folds(block, self.seed)
        q = np.empty_like(log_p)
        for index, coefficients in enumerate(self.recalibration):
            rows = fold == index
            q[rows] = softmax(log_p[rows] + design[rows] @ coefficients, axis=1)
        known = indicators(self.names.groups, block)
        chance = np.maximum(self._chance(design), RARE_RESPONSE * self.response_rate)
        return q + (known.sum(axis=1) / chance)[:, None] * (known - q)

    def check_overlap(self, sample: pd.DataFrame) -> Check:
        """Whether every kind of record has some reporters to speak for it."""
        chance = self._chance(_predictors(sample, self.names, self.encoder)[1])
        unlike = float(np.mean(chance < RARE_RESPONSE * self.response_rate))
        passed = unlike <= MAX_UNLIKE
        return Check(
            name="response_overlap",
            passed=passed,
            message=(
                "Reported groups correct the proxy. This assumes that, among records with like "
                "names, features and outcome, reporting does not depend on the group."
                if passed
                else f"{unlike:.0%} of records are of a kind that almost never reports its group, "
                "so the reported groups cannot correct the proxy and were not used."
            ),
            figures={"reported_share": self.response_rate, "unlike_share": unlike},
        )

    def _chance(self, design: Array) -> Array:
        return softmax(design @ self.response, axis=1)[:, 1]


def fit_assistant(sample: pd.DataFrame, names: NameProbabilities, seed: int) -> Assistant:
    features = [column for column in sample if column.startswith(FEATURE)]
    outcome = Encoder.fit(sample, [OUTCOME], "spline")
    others = Encoder.fit(sample, features, max_levels=MAX_LEVELS)
    encoder = Encoder(terms=outcome.terms + others.terms)
    log_p, design = _predictors(sample, names, encoder)
    known = indicators(names.groups, sample)
    reports = known.sum(axis=1)
    answers = np.column_stack([1 - reports, reports])
    response = fit_softmax(design, answers, np.zeros_like(answers), penalty=0.1)
    fold = _folds(sample, seed)
    recalibration = []
    for index in range(FOLDS):
        rows = np.flatnonzero((reports == 1) & (fold != index))
        rows = rows[:: len(rows) // MAX_FIT_ROWS + 1]
        recalibration.append(fit_softmax(design[rows], known[rows], log_p[rows], penalty=10.0))
    rate = float(reports.mean())
    return Assistant(names, encoder, seed, response, np.stack(recalibration), rate)


def _folds(block: pd.DataFrame, seed: int) -> Array:
    return (row_lottery(block[ROW].to_numpy(), seed + 2) * FOLDS).astype(int)


def _predictors(
    block: pd.DataFrame, names: NameProbabilities, encoder: Encoder
) -> tuple[Array, Array]:
    """The proxy's log probabilities, and the design matrix, whose first column is the constant."""
    p = block[names.sharpest_columns].to_numpy(np.float64)
    log_p, design = probability_design(p)
    return log_p, np.column_stack([design, encoder.encode(block)])
