"""Disparate impact, proportional equality, shift between periods, and the trend."""

from typing import TYPE_CHECKING

from fairness_core.equality.results import Equality, PrevalenceShift, Trend
from fairness_core.lazy import lazy_exports

if TYPE_CHECKING:
    from fairness_core.equality.assess import assess_equality
    from fairness_core.equality.shift import detect_shift
    from fairness_core.equality.trend import build_trend

__all__ = ["Equality", "PrevalenceShift", "Trend", "assess_equality", "build_trend", "detect_shift"]

__getattr__ = lazy_exports(
    __name__, {"assess_equality": "assess", "build_trend": "trend", "detect_shift": "shift"}
)
