"""Each person's chance to be asked: in proportion to the spread of their term, in a few tiers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from fairness_core.data.table import Array
from fairness_core.remedies.terms import ADJUSTED, RAW, People, Terms

UNIFORM_SHARE = 0.2
"""Of the list, drawn without regard to anything. A judgement: it bounds the weight of any one
answer at five times that in a random sample."""
EDGES = 2.0 ** np.arange(-3, 5, 0.5)
"""Between the tiers, in multiples of the average score. Rounding to a factor of √2 costs about 1%
of the precision, and leaves a probability too coarse to be traced back to a name."""
MOST_TELLING, MOST_ADDED = 0.5, 0.25
"""Among those with one probability, no group may be over the first share unless it is also within
the second of its share of the book. A judgement: a probability must not label a person."""


@dataclass(frozen=True, eq=False)
class Scorer:
    """A person's score is the root of the σ² of all the gaps, each relative to its best design."""

    terms: Terms
    reference: int
    scales: dict[tuple[str, int], float]

    def __call__(self, people: People) -> Array:
        gaps = self.scales.items()
        return np.sqrt(sum(people.variances(*g, self.reference)[1] / s**2 for g, s in gaps))


@dataclass(frozen=True, eq=False)
class Design:
    """A survey's tiers, and the precision that any size would give, as a draw of rows shows it."""

    scorer: Scorer
    people: People
    drawn_share: float
    """The share of the sample's rows that `people` come from."""
    edges: Array
    """The scores at which the tiers meet."""
    heights: Array
    """Each tier's chance to be asked, relative to the average."""

    @cached_property
    def tier(self) -> Array:
        """Of each of the people who can be asked."""
        return np.searchsorted(self.edges, self.scorer(self.people)[self.people.unknown])

    @cached_property
    def sizes(self) -> Array:
        """How many people of the whole sample each tier has."""
        return self.by_tier(self.people.unknown) / self.drawn_share

    def by_tier(self, values: Array) -> Array:
        return np.bincount(self.tier, values[self.people.unknown], len(self.heights))

    def chances(self, size: float, sizes: Array | None = None) -> Array:
        """Each tier's π, such that `size` are drawn from tiers of these `sizes`."""
        sizes = self.sizes if sizes is None else sizes
        if size >= sizes.sum():
            return np.ones(len(sizes))

        def surplus(rate: float) -> float:
            return sizes @ np.minimum(rate * self.heights, 1) - size

        return np.minimum(brentq(surplus, 0, 1 / self.heights.min(), xtol=1e-15) * self.heights, 1)

    def gap(self, variable: str, group: str) -> "Outlook":
        k = self.scorer.terms.names.groups.index(group)
        known, spread = self.people.variances(variable, k, self.scorer.reference)
        return Outlook(known.sum() * self.drawn_share, self.by_tier(spread) * self.drawn_share)


@dataclass(frozen=True, eq=False)
class Outlook:
    """The variance of one gap after a survey."""

    known: float
    """If every group were known."""
    spreads: Array
    """Σ σ² in each tier."""

    def variance(self, chances: Array) -> float:
        return float(self.known + (self.spreads * (1 / chances - 1)).sum())


def plan_design(terms: Terms, rows: pd.DataFrame, drawn_share: float, groups: list[str]) -> Design:
    """The design for the raw and adjusted gaps of `groups`, from a draw of `rows`."""
    people, places = terms.people(rows), terms.names.groups
    reference = places.index(terms.spec.reference_group)
    gaps = [(v, places.index(g)) for v in (RAW, ADJUSTED) if v in people.moves for g in groups]
    scales = {g: np.sqrt(people.variances(*g, reference)[1]).sum() or 1.0 for g in gaps}
    scorer = Scorer(terms, reference, scales)
    scores, q = scorer(people)[people.unknown], people.q[people.unknown]
    edges = _discreet(EDGES * scores.mean(), scores, q)
    tier = np.searchsorted(edges, scores)
    spread = np.sqrt(np.bincount(tier, scores**2) / np.bincount(tier)) + 1e-300
    heights = UNIFORM_SHARE + (1 - UNIFORM_SHARE) * spread / spread[tier].mean()
    return Design(scorer, people, drawn_share, edges, heights)


def _discreet(edges: Array, scores: Array, q: Array) -> Array:
    """Without the edges that make a tier empty, or that make it tell its people's group."""
    most = np.maximum(MOST_TELLING, q.mean(axis=0) + MOST_ADDED)
    while len(edges):
        tier = np.searchsorted(edges, scores)
        sizes = np.bincount(tier, minlength=len(edges) + 1)
        members = np.column_stack([np.bincount(tier, each, len(sizes)) for each in q.T])
        telling = np.flatnonzero((members >= most * sizes[:, None]).any(axis=1))
        if not len(telling):
            break
        # It joins its neighbour on the side of the average person.
        worst = telling[np.argmin(sizes[telling])]
        edges = np.delete(edges, min(worst - (worst > np.median(tier)), len(edges) - 1))
    return edges
