"""Disparate impact, proportional equality, shift between periods, and pooling."""

from fairness_core.monitoring.results import Equality, PrevalenceShift, Trend

__all__ = ["Equality", "PrevalenceShift", "Trend"]
