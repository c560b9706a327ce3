"""Disparate impact, proportional equality, shift between periods, and the trend."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fairness_core.equality.results import Equality, PrevalenceShift, Trend

if TYPE_CHECKING:
    from fairness_core.equality.assess import assess_equality
    from fairness_core.equality.shift import detect_shift
    from fairness_core.equality.trend import build_trend

__all__ = ["Equality", "PrevalenceShift", "Trend", "assess_equality", "build_trend", "detect_shift"]

# Reading a stored result must not pay for pandas and scipy.
_STAGES = {"assess_equality": "assess", "build_trend": "trend", "detect_shift": "shift"}


def __getattr__(name: str) -> Any:
    if name not in _STAGES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_STAGES[name]}"), name)
