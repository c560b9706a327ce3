"""Reliability curves, calibration error and AUC."""

import numpy as np

from fairness_core.data.table import Array
from fairness_core.proxy.diagnostics import GroupCalibration, ReliabilityBin

BINS, MIN_BIN = 10, 50
"""Tenths, by convention, merged until chance moves a bin's observed share by at most 0.07."""


def group_calibration(
    group: str, predicted: Array, observed: Array, min_cell: int = 1
) -> GroupCalibration:
    """How well `predicted` matches `observed`, which is 0 or 1, or a name's true share."""
    if min(observed.sum(), (1 - observed).sum()) < min_cell:
        return GroupCalibration(group=group)
    # Tied records stay together, or the order of the file would show in the curve.
    values, tie, counts = np.unique(predicted, return_inverse=True, return_counts=True)
    members = np.bincount(tie, observed)
    others = counts - members
    auc = members @ (others.cumsum() - others / 2) / (members.sum() * others.sum())

    size = max(len(predicted) // BINS, MIN_BIN, min_cell)
    below, starts = counts.cumsum() - counts, [0]
    while (start := int(np.searchsorted(below, below[starts[-1]] + size))) < len(below):
        if len(predicted) - below[start] < size:
            break
        starts.append(start)
    count, expected, found = (
        np.add.reduceat(x, starts) for x in (counts, values * counts, members)
    )
    return GroupCalibration(
        group=group,
        calibration_error=np.abs(expected - found).sum() / len(predicted),
        auc=auc,
        curve=[
            ReliabilityBin(predicted=p / n, observed=o / n, count=n)
            for p, o, n in zip(expected, found, count.tolist(), strict=True)
        ],
    )
