"""Disparate impact, proportional equality, shift between periods, and the trend."""

from typing import TYPE_CHECKING

from fairness_core.lazy import lazy_exports
from fairness_core.monitoring.results import Equality, PrevalenceShift, Trend

if TYPE_CHECKING:
    from fairness_core.monitoring.assess import assess_equality
    from fairness_core.monitoring.shift import detect_shift
    from fairness_core.monitoring.trend import build_trend

__all__ = ["Equality", "PrevalenceShift", "Trend", "assess_equality", "build_trend", "detect_shift"]

__getattr__ = lazy_exports(
    __name__, {"assess_equality": "assess", "build_trend": "trend", "detect_shift": "shift"}
)
