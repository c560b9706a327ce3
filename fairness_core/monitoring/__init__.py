"""Disparate impact, proportional equality, shift between periods, and the trend."""

from typing import TYPE_CHECKING

from fairness_core.lazy import lazy_exports
from fairness_core.monitoring.results import Equality, PrevalenceShift, Trend

if TYPE_CHECKING:
    from fairness_core.monitoring.trend import build_trend

__all__ = ["Equality", "PrevalenceShift", "Trend", "build_trend"]

__getattr__ = lazy_exports(__name__, {"build_trend": "trend"})
