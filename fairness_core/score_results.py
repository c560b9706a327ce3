"""What testing a score or a decision against real results finds, as report.json stores it."""

from typing import Literal

from fairness_core.evidence import Measured
from fairness_core.results import Estimate, Explained, Result
from fairness_core.spec import Outcome

TruthKnown = Literal["all", "approved", "none"]
ERROR_RATES = ("false_positive_rate", "false_negative_rate")


def harmful_error(outcome: Outcome) -> str:
    """The rate of unfavourable decisions among those whose result was good."""
    return ERROR_RATES[outcome.favourable == "high"]


class Cutoff(Result):
    """The decisions that a score would give at one threshold. They get no verdict."""

    cutoff: float
    """At or above it, the decision is positive."""
    estimates: list[Estimate]
    """By group: `favourable_rate`, `impact_ratio` and, with a truth, the two error rates."""


class CalibrationPoint(Result):
    """One group's records in one decile of the score: a point of its calibration curve."""

    group: str
    score: float
    """Their mean score."""
    observed: float
    """How often they had the result that a high score predicts."""
    low: float
    """With `high`, the 95% confidence interval."""
    high: float
    range_low: float
    """With `range_high`, the sensitivity range."""
    range_high: float


class ScoreNotes(Explained):
    """Whose truth is known, and the calibration curves. Its reason says what is missing."""

    truth_known: TruthKnown = "none"
    """For nearly everyone, only for those with the favourable decision, or for too few."""
    is_probability: bool = False
    """Whether every score is from 0 to 1, so that `calibration_gap` takes it at its word."""
    curve: list[CalibrationPoint] = []


class ScoreValidation(Measured):
    """One period's error rates, AUC, calibration, outcome test and risk-adjusted gaps."""

    cutoffs: list[Cutoff] = []
    notes: ScoreNotes = ScoreNotes()
