"""Disparate impact, proportional equality, shift between periods, and pooling."""

from fairness_core.monitoring.shift_and_trend_results import Equality, PrevalenceShift, Trend

__all__ = ["Equality", "PrevalenceShift", "Trend"]
