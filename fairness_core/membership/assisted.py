"""The assisted estimator: the proxy, corrected by the rows that report their group."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from fairness_core.data.columns import FEATURE, OUTCOME, REPORTED_GROUP, ROW
from fairness_core.data.encoding import Encoder
from fairness_core.data.table import Array, row_lottery
from fairness_core.membership.linear import LinearWeights, NameProbabilities
from fairness_core.membership.softmax import fit_logistic, fit_softmax, probability_design
from fairness_core.membership.weights import indicators
from fairness_core.results import Check

FOLDS = 4
MAX_FIT_ROWS = 20_000
MAX_LEVELS = 20
RARE_RESPONSE = 0.05
"""A record is unlike the reporters if its chance to report is under this share of the average."""
MAX_UNLIKE, MAX_UNLIKE_VARIATION = 0.05, 0.2
"""Such records may be this share of all, and may hold this share of the outcome's variation."""
MAX_RATE_DIFFERENCE, RATE_Z = 0.25, 3.3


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
        unlike = chance < RARE_RESPONSE * self.response_rate
        # Denials can be a few rows and still be all that there is to audit.
        squares = (sample[OUTCOME] - sample[OUTCOME].mean()).to_numpy() ** 2
        share, variation = unlike.mean(), squares @ unlike / max(squares.sum(), 1e-300)
        passed = share <= MAX_UNLIKE and variation <= MAX_UNLIKE_VARIATION
        return Check(
            name="response_overlap",
            passed=passed,
            message=(
                "Reported groups correct the proxy. This assumes that, among records with like "
                "names, features and outcome, reporting does not depend on the group."
                if passed
                else f"{share:.0%} of records, with {variation:.0%} of the outcome's variation, "
                "are of a kind that almost never reports its group, so the reported groups cannot "
                "correct the proxy and were not used."
            ),
            figures={
                "reported_share": self.response_rate,
                "unlike_share": share,
                "unlike_variation": variation,
            },
        )

    def check_balance(self, sample: pd.DataFrame, names: LinearWeights) -> Check:
        """Whether the groups, as names see them, report as often as their other traits predict."""
        reports = indicators(self.names.groups, sample).sum(axis=1)
        design = np.column_stack([np.ones(len(sample)), self.encoder.encode(sample)])
        surprise = reports - expit(design @ fit_logistic(design, reports))
        w = names.of(sample)
        totals, errors = surprise @ w, np.sqrt(surprise**2 @ w**2)
        sizes = np.abs(totals) / np.maximum(w.sum(axis=0) * self.response_rate, 1)
        largest = float(np.max(sizes * (np.abs(totals) > RATE_Z * errors)))
        passed = largest <= MAX_RATE_DIFFERENCE
        return Check(
            name="response_balance",
            passed=passed,
            message=(
                "No group clearly reports more or less often than like records of the others."
                if passed
                else "Some groups seem to report more often than others. That skews the groups' "
                "shares, and can skew a gap."
            ),
            figures={"value": largest, "maximum": MAX_RATE_DIFFERENCE},
        )

    def _chance(self, design: Array) -> Array:
        return expit(design @ self.response)


def fit_assistant(sample: pd.DataFrame, names: NameProbabilities, seed: int) -> Assistant:
    features = [column for column in sample if column.startswith(FEATURE)]
    outcome = Encoder.fit(sample, [OUTCOME], "spline")
    others = Encoder.fit(sample, features, max_levels=MAX_LEVELS)
    encoder = Encoder(terms=outcome.terms + others.terms)
    log_p, design = _predictors(sample, names, encoder)
    known = indicators(names.groups, sample)
    reports = known.sum(axis=1)
    response = fit_logistic(design, reports)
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
