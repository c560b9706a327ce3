"""How far two periods are about the same people, which limits what pooling them can add."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from fairness_core.data.columns import CLUSTER
from fairness_core.data.people import PERSON_COLUMNS, person_hashes
from fairness_core.data.sample import Sample, row_weights
from fairness_core.data.table import row_lottery
from fairness_core.monitoring.results import MAX_POOLED

MAX_ROWS = 200_000
"""Of a period, roughly. Each period keeps the same share of the clusters, and the same ones."""


def shared_clusters(sample: Sample, earlier: Sequence[tuple[str, Sample]]) -> dict[str, float]:
    """By earlier period: the correlation of its means with this one's, if people never change.

    With nₐ and n_b a cluster's weight in each, that is Σ nₐ n_b / √(Σ nₐ² Σ n_b²).
    """
    earlier = earlier[1 - MAX_POOLED :]
    if not any(CLUSTER in each.columns for each in (sample, *dict(earlier).values())):
        return {}
    share = MAX_ROWS / sample.rows
    now, found = _sizes(sample, share), {}
    for period, past in earlier:
        before = _sizes(past, share)
        scale = np.linalg.norm(now) * np.linalg.norm(before)
        found[period] = float((now * before).sum() / scale) if scale else 0.0
    return found


def _sizes(sample: Sample, share: float) -> pd.Series:
    """A period in which nobody repeats has no clusters, but its people may be another's."""
    names = [
        n for n in PERSON_COLUMNS if n in sample.table.columns and CLUSTER not in sample.columns
    ]
    blocks = sample.table.map(partial(_drawn_sizes, share), [*sample.design_columns, *names])
    return pd.concat(blocks).groupby(level=0).sum()


def _drawn_sizes(share: float, block: pd.DataFrame) -> pd.Series:
    """A negative cluster is a row without an id, which no other period can share."""
    clusters = block[CLUSTER].to_numpy() if CLUSTER in block else person_hashes(block)
    sizes = pd.Series(row_weights(block)[:, 0], clusters)
    return sizes[(row_lottery(clusters, 0) < share) & (clusters >= 0)].groupby(level=0).sum()
