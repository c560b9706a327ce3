"""Each record's risk: the chance of the predicted result, from its features alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import chi2

from fairness_core.data.columns import TRUTH
from fairness_core.data.encoding import Encoder, with_constant
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array
from fairness_core.measures.decisions import favourable
from fairness_core.measures.nuisances import OutcomeModel, fit_outcome_model
from fairness_core.measures.scores.logistic import Logit, fit_logit
from fairness_core.measures.scores.results_known import ResultsKnown, results
from fairness_core.membership.model import Membership
from fairness_core.spec import AuditSpec
from fairness_core.tarnet import BayesianTarnet

EXPECTED = "expected outcome"
MAX_LEVELS, MAX_ROWS, MAX_CELLS = 50, 100_000, 2**23
"""Judgements that keep the risk model to a second or two, and its design to 64 MB."""
MIN_PER_CLASS, WEAK_LEVEL = 20, 0.001
"""A risk model needs this many records of each truth, and to beat chance at this level."""


@dataclass(frozen=True, eq=False)
class Predictors:
    """Splines of the features, and of the outcome that they predict.

    The last is a function of the features alone. It brings in the interactions and small categories
    that the audited model uses, which would otherwise count against it as if they carried no risk.
    """

    encoder: Encoder
    usual: OutcomeModel | None

    @classmethod
    def fit(cls, sample: Sample, usual: OutcomeModel | None) -> "Predictors":
        columns = [*sample.features, *[EXPECTED] * bool(usual)]
        rows = cls(Encoder(), usual)._with_expected(sample.draw(MAX_ROWS))
        return cls(Encoder.fit(rows, columns, "spline", max_levels=MAX_LEVELS), usual)

    def design(self, rows: pd.DataFrame) -> Array:
        return with_constant(self.encoder.encode(self._with_expected(rows)))

    def log_odds(self, rows: pd.DataFrame, coefficients: Array) -> Array:
        return coefficients[0] + self.encoder.predict(self._with_expected(rows), coefficients[1:])

    def _with_expected(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(**{EXPECTED: self.usual(rows)[0]}) if self.usual else rows


@dataclass(frozen=True, eq=False)
class RiskModel:
    """P(the predicted result | features), fitted on the records whose truth is known."""

    predictors: Predictors
    logit: Logit
    known: ResultsKnown

    def __call__(self, rows: pd.DataFrame) -> Array:
        return expit(self.predictors.log_odds(rows, self.logit.coefficients))

    def noise(self, rows: pd.DataFrame) -> float:
        """The mean variance that the coefficients' errors give these rows' risks (delta method)."""
        risks, design = self(rows), self.predictors.design(rows)
        log_odds = np.einsum("ij,ij->i", design @ self.logit.covariance, design)
        return float(np.mean((risks * (1 - risks)) ** 2 * log_odds))


def fit_risk(
    sample: Sample, membership: Membership, known: ResultsKnown, model: BayesianTarnet | None
) -> RiskModel | None:
    """None if the features say too little about the truth, by a likelihood-ratio test."""
    usual = fit_outcome_model(sample, membership, model) if model else None
    spec, predictors = sample.spec, Predictors.fit(sample, usual)
    rows = sample.draw(min(MAX_ROWS, MAX_CELLS // (predictors.encoder.width + 1)))
    rows = rows[with_result(spec, known, rows)]
    predicted, other = results(spec, rows)
    if min(predicted.sum(), other.sum()) < MIN_PER_CLASS or not predictors.encoder.width:
        return None
    design = predictors.design(rows)
    logit = fit_logit(design, predicted, rows)
    gain = 2 * _log_likelihood(predicted, expit(design @ logit.coefficients))
    gain -= 2 * _log_likelihood(predicted, np.full(len(rows), predicted.mean()))
    weak = chi2.sf(gain, predictors.encoder.width) > WEAK_LEVEL
    return None if weak else RiskModel(predictors, logit, known)


def with_result(spec: AuditSpec, known: ResultsKnown, rows: pd.DataFrame) -> Array:
    """Which rows have a truth that the risk can be learned from."""
    found = rows[TRUTH].notna().to_numpy()
    return found & (np.asarray(favourable(spec, rows)) == 1) if known.of == "approved" else found


def _log_likelihood(flags: Array, chances: Array) -> float:
    return float(np.log(np.where(flags, chances, 1 - chances) + 1e-300).sum())
