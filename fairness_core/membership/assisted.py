"""Augmented inverse probability weighting (AIPW): the proxy, corrected by reported groups."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from fairness_core.checks import at_most, checked
from fairness_core.data.columns import ASKED_PROBABILITY, OUTCOME, REPORTED_GROUP, ROW
from fairness_core.data.encoding import Encoder, with_constant
from fairness_core.data.memo import once_per_frame
from fairness_core.data.sample import Sample, row_weights, units
from fairness_core.data.table import Array, Sums, row_lottery
from fairness_core.membership.answers import RIDGE, Answering, fit_answering
from fairness_core.membership.linear import LinearWeights, NameProbabilities
from fairness_core.membership.softmax import fit_logistic, fit_softmax, probability_design
from fairness_core.membership.weights import Numbers, Weights, indicators
from fairness_core.results import Check

FOLDS = 4
"""A judgement: each recalibration learns from three quarters of the reporters."""
RECALIBRATION_RIDGE = 10.0
"""Of 1, 3, 10 and 30, it gave the narrowest intervals on the panel of real people."""
MAX_FIT_ROWS, MAX_LEVELS = 20_000, 20
"""These bound the time of a fit. A coarser model costs precision, and adds no bias."""
MAX_NONRESPONDENTS = 4000
"""A judgement: enough, beside a survey's few hundred answers, to see whom it did not reach."""
RARE_RESPONSE = 0.05
"""A record is unlike the reporters if its chance to report is under this share of the average.
A judgement: it caps the weight of any one reporter at twenty times the usual."""
MAX_UNLIKE, MAX_UNLIKE_VARIATION = 0.05, 0.2
"""Such records may be this share of all, and hold this share of the outcome's variation. Both
are judgements."""
MAX_RATE_DIFFERENCE, RATE_Z = 0.25, 3.3
"""A group reports unusually if its rate is a quarter off (a judgement), at a level of 0.1%."""
NAMELESS = -1
"""The column of the design that flags a row without a usable name."""
MIN_NONRESPONSE = 0.9
"""A judgement: if this share of nameless rows could hardly report, they are not people."""


class AssistedWeights(Weights):
    """w = q + R / r · (1ₖ - q), unbiased if reporting is random given what is observed.

    R says whether a row reports its group, r is the response model's chance of that, and q is
    the proxy recalibrated on the reporters of other folds. Both see the outcome and the features.
    After a planned survey r comes from `answering`, and only replying need be random.

    Without a usable name q is zero: such rows count only through those like them that report.
    So people with a blank name are represented, and businesses, which report no group, are not.
    """

    name: Literal["assisted"] = "assisted"
    names: NameProbabilities
    encoder: Encoder
    seed: int
    response: Numbers
    recalibration: Numbers
    response_rate: float
    answering: Answering | None = None

    def of(self, block: pd.DataFrame) -> Array:
        q, known, inverse_probability = self._parts(block)
        return q + inverse_probability * (known - q)

    def expected_variance(self, block: pd.DataFrame, values: Sequence[Array], means: Array) -> Sums:
        """After a survey, with each answer's squared residual replaced by its expectation.

        A few hundred answers may all agree with the proxy on a small group, and hide its error.
        """
        if not self.answering:
            return {}
        q, _, inverse_probability = self._parts(block)
        squares = q + inverse_probability * (inverse_probability - 1) * q * (1 - q)
        squares *= (row_weights(block) / self.divisor) ** 2
        v = np.array(values, dtype=np.float64).T
        variance = squares.T @ v**2 - 2 * means * (squares.T @ v)
        return {"expected": variance + means**2 * squares.sum(axis=0)[:, None]}

    @once_per_frame
    def _parts(self, block: pd.DataFrame) -> tuple[Array, Array, Array]:
        """q and 1ₖ, (n, K), and R / r, (n, 1)."""
        log_p, design = _predictors(block, self.names, self.encoder)
        fold = _folds(block, self.seed)
        q = np.empty_like(log_p)
        for index, coefficients in enumerate(self.recalibration):
            rows = fold == index
            q[rows] = softmax(log_p[rows] + design[rows] @ coefficients, axis=1)
        q[design[:, NAMELESS] == 1] = 0
        known = indicators(self.groups, block)
        if self.answering:
            propensity = self.answering.propensity(block, design)
        else:
            propensity = np.maximum(self._propensity(design), RARE_RESPONSE * self.response_rate)
        return q, known, (known.sum(axis=1) / propensity)[:, None]

    def check_overlap(self, pilot: pd.DataFrame) -> Check:
        """The positivity check: whether every kind of record has some chance to report."""
        if self.answering:
            pilot = pilot[~_unasked_reporters(self.groups, pilot)]
        design = _predictors(pilot, self.names, self.encoder)[1]
        unlike = self._propensity(design) < RARE_RESPONSE * self.response_rate
        counted = ~(unlike & (design[:, NAMELESS] == 1))
        # Nameless rows that never report are left out, unless others without a name do report.
        if (~counted).sum() > MIN_NONRESPONSE * design[:, NAMELESS].sum():
            pilot, unlike = pilot[counted], unlike[counted]
        # Denials can be a few rows and still be all that there is to audit.
        squares = (pilot[OUTCOME] - pilot[OUTCOME].mean()).to_numpy() ** 2
        share, variation = unlike.mean(), squares @ unlike / max(squares.sum(), 1e-300)
        passed = share <= MAX_UNLIKE and variation <= MAX_UNLIKE_VARIATION
        figures = {"unlike_share": share, "unlike_variation": variation}
        return checked("response_overlap", passed, {"reported_share": self.response_rate} | figures)

    def check_balance(self, pilot: pd.DataFrame, names: LinearWeights) -> Check:
        """A test of missingness at random: whether each group reports as often as predicted."""
        pilot = pilot[names.of(pilot).any(axis=1)]
        reports = indicators(self.groups, pilot).sum(axis=1)
        design = with_constant(self.encoder.encode(pilot))
        residuals = reports - expit(design @ fit_logistic(design, reports))
        w = names.of(pilot)
        totals, errors = residuals @ w, np.sqrt(residuals**2 @ w**2)
        sizes = np.abs(totals) / np.maximum(w.sum(axis=0) * reports.mean(), 1)
        largest = float(np.max(sizes * (np.abs(totals) > RATE_Z * errors)))
        return at_most("response_balance", largest, MAX_RATE_DIFFERENCE)

    def _propensity(self, design: Array) -> Array:
        return expit(design @ self.response)


def fit_assisted(
    sample: Sample, names: NameProbabilities, asked: pd.DataFrame | None = None
) -> AssistedWeights:
    """The response model and the recalibrations, from the pilot and any rows that were `asked`."""
    rows, seed = sample.pilot, sample.spec.seed
    outcome = Encoder.fit(rows, [OUTCOME], "spline")
    others = Encoder.fit(rows, sample.features, max_levels=MAX_LEVELS)
    encoder = Encoder(terms=outcome.terms + others.terms)
    if asked is not None:
        rows = pd.concat([asked, rows[rows[ASKED_PROBABILITY].isna()]], ignore_index=True)
    log_p, design = _predictors(rows, names, encoder)
    known = indicators(names.groups, rows)
    reports, fold = known.sum(axis=1), _folds(rows, seed)
    recalibration = []
    for index in range(FOLDS):
        used = np.flatnonzero((reports == 1) & (fold != index))
        used = used[:: len(used) // MAX_FIT_ROWS + 1]
        recalibration.append(
            fit_softmax(design[used], known[used], log_p[used], RECALIBRATION_RIDGE)
        )
    columns = [ROW, REPORTED_GROUP, *names.columns, *names.sharpest_columns, *encoder.columns]
    answering = None
    if asked is not None:
        unasked, first = _unasked_reporters(names.groups, rows), slice(len(asked))
        eligible = max(sample.rows - unasked.sum() / sample.pilot_share, len(asked))
        answering = fit_answering(asked, design[first], reports[first], eligible)
        design, reports = design[~unasked], reports[~unasked]
        columns.append(ASKED_PROBABILITY)
    return AssistedWeights(
        groups=names.groups,
        columns=columns,
        names=names,
        encoder=encoder,
        seed=seed,
        response=(_subsampled_response if answering else fit_logistic)(design, reports),
        recalibration=np.stack(recalibration),
        response_rate=reports.mean(),
        answering=answering,
    )


def _subsampled_response(design: Array, reports: Array) -> Array:
    """A case-control fit: every answer and some of the rest, with the intercept corrected."""
    step = len(reports) // MAX_NONRESPONDENTS + 1
    kept = (reports == 1) | (np.arange(len(reports)) % step == 0)
    coefficients = fit_logistic(design[kept], reports[kept], RIDGE)
    coefficients[0] -= np.log(step)
    return coefficients


def _unasked_reporters(groups: list[str], block: pd.DataFrame) -> Array:
    return indicators(groups, block).any(axis=1) & block[ASKED_PROBABILITY].isna().to_numpy()


def _folds(block: pd.DataFrame, seed: int) -> Array:
    return (row_lottery(units(block), seed + 2) * FOLDS).astype(int)


def _predictors(
    block: pd.DataFrame, names: NameProbabilities, encoder: Encoder
) -> tuple[Array, Array]:
    """The proxy's log probabilities, and the design matrix, whose first column is the constant."""
    p = block[names.sharpest_columns].to_numpy(np.float64)
    log_p, design = probability_design(p)
    return log_p, np.column_stack([design, encoder.encode(block), names.nameless(block)])
