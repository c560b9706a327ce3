"""The answers to a planned survey: the chance to be asked is known, and that to answer is not."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import expit

from fairness_core.checks import checked
from fairness_core.data.columns import ASKED_PROBABILITY, REPORTED_GROUP
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array
from fairness_core.membership.softmax import fit_logistic
from fairness_core.membership.weights import Numbers
from fairness_core.results import Check, Result

RIDGE = 10.0
"""A judgement: a few hundred people can show who answers less often, but not each factor's part."""
MAX_TOTAL_RATIO = 2.0
"""The Horvitz-Thompson total Σ 1/π of a list is within about a tenth of the number of records that
it was drawn from. If it is larger by this factor, the probabilities are not a list's."""


class Answering(Result):
    """The chance of an answer: π, the known chance to be asked, times a fitted chance to reply."""

    coefficients: Numbers
    scale: float
    """Hájek's normalisation: the weights sum to the records that could be drawn. So it does no
    harm if those who gave no answer were left without a probability."""
    asked: int
    answered: int
    reach: float
    """Σ 1/π over those who answered, as a share of the records that could have been drawn."""

    def propensity(self, block: pd.DataFrame, design: Array) -> Array:
        """One for a row that was not asked: a group given unasked speaks for its own row alone."""
        drawn = block[ASKED_PROBABILITY].to_numpy() * self.scale * expit(design @ self.coefficients)
        return np.where(np.isnan(drawn), 1.0, np.minimum(drawn, 1.0))

    def check(self) -> Check:
        figures = {"asked": self.asked, "answered": self.answered, "reach": self.reach}
        return checked("survey_probabilities", self.reach <= MAX_TOTAL_RATIO, figures)


def asked_rows(sample: Sample, groups: Sequence[str], least: int) -> pd.DataFrame | None:
    """Every row that was asked, for the pilot may hold few. None unless `least` have answered."""
    if not {ASKED_PROBABILITY, REPORTED_GROUP} <= set(sample.columns):
        return None
    blocks = sample.table.map(_asked, sample.columns) if sample.pilot_share < 1 else None
    rows = pd.concat(blocks or [_asked(sample.pilot)], ignore_index=True)
    return rows if rows[REPORTED_GROUP].isin(groups).sum() >= least else None


def fit_answering(asked: pd.DataFrame, design: Array, answers: Array, eligible: float) -> Answering:
    """`answers` flags those of the `asked` who gave a group; `eligible` records could be drawn."""
    inverse_probability = 1 / asked[ASKED_PROBABILITY].to_numpy()
    # If every record was given its probability, nothing tells who was asked and kept silent.
    is_list = inverse_probability.sum() <= MAX_TOTAL_RATIO * eligible
    coefficients = np.zeros(design.shape[1])
    if is_list and not answers.all():
        coefficients = fit_logistic(design, answers, RIDGE)
    return Answering(
        coefficients=coefficients,
        scale=answers @ (inverse_probability / expit(design @ coefficients)) / eligible,
        asked=len(asked),
        answered=int(answers.sum()),
        reach=answers @ inverse_probability / eligible,
    )


def _asked(block: pd.DataFrame) -> pd.DataFrame:
    return block[block[ASKED_PROBABILITY].notna()]
