"""Raw and adjusted gaps, the examiners' measures, their drivers, and the paper's bounds."""

from fairness_core.measures.bounds import disparity_bounds
from fairness_core.measures.estimates import estimate_disparities

__all__ = ["disparity_bounds", "estimate_disparities"]
