"""The assisted estimator: the proxy, corrected by the rows that report their group."""

from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from fairness_core.data.columns import OUTCOME, REPORTED_GROUP, ROW
from fairness_core.data.encoding import Encoder
from fairness_core.data.sample import Sample, units
from fairness_core.data.table import Array, row_lottery
from fairness_core.membership.linear import LinearWeights, NameProbabilities
from fairness_core.membership.softmax import fit_logistic, fit_softmax, probability_design
from fairness_core.membership.weights import Numbers, Weights, indicators
from fairness_core.results import Check

FOLDS = 4
"""A judgement: each recalibration learns from three quarters of the reporters."""
MAX_FIT_ROWS, MAX_LEVELS = 20_000, 20
"""These bound the time of a fit. A coarser model costs precision, and adds no bias."""
RARE_RESPONSE = 0.05
"""A record is unlike the reporters if its chance to report is under this share of the average.
A judgement: it caps the weight of any one reporter at twenty times the usual."""
MAX_UNLIKE, MAX_UNLIKE_VARIATION = 0.05, 0.2
"""Such records may be this share of all, and hold this share of the outcome's variation. Both
are judgements."""
MAX_RATE_DIFFERENCE, RATE_Z = 0.25, 3.3
"""A group reports unusually if its rate is a quarter off (a judgement), at a level of 0.1%."""


class AssistedWeights(Weights):
    """w = q + R / r · (1ₖ - q), unbiased if reporting is random given what is observed.

    R says whether a row reports its group, r is the response model's chance of that, and q is
    the proxy recalibrated on the reporters of other folds. Both see the outcome and the features.
    """

    name: Literal["assisted"] = "assisted"
    names: NameProbabilities
    encoder: Encoder
    seed: int
    response: Numbers
    recalibration: Numbers
    response_rate: float

    def of(self, block: pd.DataFrame) -> Array:
        log_p, design = _predictors(block, self.names, self.encoder)
        fold = _folds(block, self.seed)
        q = np.empty_like(log_p)
        for index, coefficients in enumerate(self.recalibration):
            rows = fold == index
            q[rows] = softmax(log_p[rows] + design[rows] @ coefficients, axis=1)
        known = indicators(self.groups, block)
        chance = np.maximum(self._chance(design), RARE_RESPONSE * self.response_rate)
        return q + (known.sum(axis=1) / chance)[:, None] * (known - q)

    def check_overlap(self, pilot: pd.DataFrame) -> Check:
        """Whether every kind of record has some reporters to speak for it."""
        chance = self._chance(_predictors(pilot, self.names, self.encoder)[1])
        unlike = chance < RARE_RESPONSE * self.response_rate
        # Denials can be a few rows and still be all that there is to audit.
        squares = (pilot[OUTCOME] - pilot[OUTCOME].mean()).to_numpy() ** 2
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

    def check_balance(self, pilot: pd.DataFrame, names: LinearWeights) -> Check:
        """Whether the groups, as names see them, report as often as their other traits predict."""
        reports = indicators(self.groups, pilot).sum(axis=1)
        design = np.column_stack([np.ones(len(pilot)), self.encoder.encode(pilot)])
        surprise = reports - expit(design @ fit_logistic(design, reports))
        w = names.of(pilot)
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


def fit_assisted(sample: Sample, names: NameProbabilities) -> AssistedWeights:
    """The response model and the recalibrations, from the pilot."""
    pilot, seed = sample.pilot, sample.spec.seed
    outcome = Encoder.fit(pilot, [OUTCOME], "spline")
    others = Encoder.fit(pilot, sample.features, max_levels=MAX_LEVELS)
    encoder = Encoder(terms=outcome.terms + others.terms)
    log_p, design = _predictors(pilot, names, encoder)
    known = indicators(names.groups, pilot)
    reports = known.sum(axis=1)
    response = fit_logistic(design, reports)
    fold = _folds(pilot, seed)
    recalibration = []
    for index in range(FOLDS):
        rows = np.flatnonzero((reports == 1) & (fold != index))
        rows = rows[:: len(rows) // MAX_FIT_ROWS + 1]
        recalibration.append(fit_softmax(design[rows], known[rows], log_p[rows], penalty=10.0))
    return AssistedWeights(
        groups=names.groups,
        columns=[ROW, REPORTED_GROUP, *names.sharpest_columns, *encoder.columns],
        names=names,
        encoder=encoder,
        seed=seed,
        response=response,
        recalibration=np.stack(recalibration),
        response_rate=reports.mean(),
    )


def _folds(block: pd.DataFrame, seed: int) -> Array:
    return (row_lottery(units(block), seed + 2) * FOLDS).astype(int)


def _predictors(
    block: pd.DataFrame, names: NameProbabilities, encoder: Encoder
) -> tuple[Array, Array]:
    """The proxy's log probabilities, and the design matrix, whose first column is the constant."""
    p = block[names.sharpest_columns].to_numpy(np.float64)
    log_p, design = probability_design(p)
    return log_p, np.column_stack([design, encoder.encode(block)])
