"""Variables split into what traits explain and the rest, with the sums behind their means."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from fairness_core.data.columns import ROW
from fairness_core.data.memo import once_per_frame
from fairness_core.data.sample import row_weights
from fairness_core.data.scatter import Scatter, row_chunks
from fairness_core.data.table import Array, Sums, by_columns
from fairness_core.inference.error_draw import ErrorDraw
from fairness_core.membership.linear import LinearWeights
from fairness_core.membership.model import Membership
from fairness_core.membership.traits import Traits
from fairness_core.membership.weights import Weights

Variables = Callable[[pd.DataFrame], Mapping[str, Array]]
"""Finite per-row values by name. It must pickle, and give the same names for every block."""


@dataclass(frozen=True, eq=False)
class Decomposition:
    """V variables as a sum of parts, each with the weights that suit it.

    The first part has `weights`. Each of the others is what one of the `traits` explains.
    """

    variables: Variables
    weights: Weights
    wanted: Array
    """(K, V): the means whose errors are needed."""
    traits: Sequence[Traits] = ()
    effects: Sequence[Array] = ()
    """For each of the traits, its (width, V) coefficients."""
    draw: ErrorDraw | None = None
    """The rows for the errors, if not all."""

    @property
    def columns(self) -> list[str]:
        """What the split reads, besides the variables' own columns."""
        traits = (c for t in self.traits for c in (*t.encoder.columns, *t.weights.columns))
        return [*self.weights.columns, *traits, *[ROW] * bool(self.draw)]

    def rest(self, frame: pd.DataFrame, values: Array) -> Array:
        """The first part of the (n, V) `values`, written over them."""
        for rows in row_chunks(*values.shape):
            self._split(frame, values[rows], rows)
        return values

    def means_within(self, frame: pd.DataFrame, rest: Array) -> Array:
        """(parts, K, V): each part's group means among the rows of `frame` alone."""
        pairs = zip(self.traits, self.effects, strict=True)
        explained = [traits.column_means(frame) @ effects for traits, effects in pairs]
        return np.stack([self.weights.means(frame, rest), *explained])

    def part_sums(self, block: pd.DataFrame) -> Sums:
        """The block's terms in each part's (K, V) means."""
        parts = self._split(block, stacked(list(self.variables(block).values())), slice(None))
        pairs = zip(self._weights, parts, strict=True)
        return {"means": np.stack([weights.leverage(block).T @ part for weights, part in pairs])}

    def sums(self, centres: Array, amount: int | None, block: pd.DataFrame) -> Sums:
        """The block's terms in the (K, V) means and, around the parts' `centres`, in their scatter.

        The other sums are for the least variance that a mean may have. The variable in the place
        `amount` gets its first three moments.
        """
        values = list(self.variables(block).values())
        means, chances = self._means_and_chances(block, values)
        influences = self._influences(block, values, centres, chances)
        sums = {"means": means, "scatter": Scatter.of_chunks(influences, block)}
        sums["not_binary"] = np.array([v.dtype != bool and (v != v * v).any() for v in values], int)
        if amount is not None:
            counts = self.weights.counts
            middle = counts @ centres.sum(axis=0)[:, amount] / max(counts.sum(), 1)
            # A ratio with a tiny denominator is huge, but it counts for as little as its weight.
            weight = row_weights(block)[:, 0]
            centred = (values[amount] - middle) * weight
            sums["powers"] = np.array([centred.sum(), centred @ centred, centred**2 @ centred])
            sums["squared_weights"] = weight @ weight
        return sums | self.weights.expected_variance(block, values, centres[0])

    def _means_and_chances(self, block: pd.DataFrame, values: list[Array]) -> tuple[Array, Array]:
        """The block's terms in the means, and each row's chance to be in the `draw`.

        With T the traits' columns, the parts' means add up to Σ h v + Σⱼ (hⱼ - h) Tⱼ βⱼ.
        """
        h = self.weights.influence(block).leverage
        means, chances = np.zeros(self.wanted.shape), np.ones(len(block))
        for rows in row_chunks(len(block), len(values)):
            some = stacked([each[rows] for each in values])
            means += h[rows].T @ some
            if self.draw:
                chances[rows] = self.draw.chances(h[rows], some)
        for traits, effects in zip(self.traits, self.effects, strict=True):
            means += traits.totals(block, traits.weights.influence(block).leverage - h).T @ effects
        return means, chances

    def _influences(
        self, block: pd.DataFrame, values: list[Array], centres: Array, chances: Array
    ) -> Iterator[Array]:
        """φᵀ of the wanted means, a few rows at a time. Drawn rows stand for those that are not."""
        terms = [weights.influence(block) for weights in self._weights]
        slopes = [
            w.slopes(m)[:, self.wanted].T for w, m in zip(self._weights, centres, strict=True)
        ]
        drawn = self.draw.rows(block, chances) if self.draw else None
        for chunk in row_chunks(len(block if drawn is None else drawn), self.wanted.sum()):
            rows = chunk if drawn is None else drawn[chunk]
            parts = self._split(block, stacked([each[rows] for each in values]), rows)
            for each, part, centre in zip(terms, parts, centres, strict=True):
                if each.probabilities is not None:
                    part -= by_columns(each.probabilities[rows], centre)
            phi = products([each.leverage[rows] for each in terms], parts, self.wanted)
            for each, slope in zip(terms, slopes, strict=True):
                if slope.size:
                    phi += slope @ each.scores[rows].T
            yield phi if drawn is None else phi / np.sqrt(chances[rows])

    @property
    def _weights(self) -> list[Weights]:
        return [self.weights, *(each.weights for each in self.traits)]

    def _split(self, frame: pd.DataFrame, values: Array, rows: slice | Array) -> list[Array]:
        """The parts of the `values` of these `rows`. The first is written over them."""
        pairs = zip(self.traits, self.effects, strict=True)
        explained = [traits.explained(frame, effects, rows) for traits, effects in pairs]
        for part in explained:
            values -= part
        return [values, *explained]


def stacked(values: Sequence[Array]) -> Array:
    """A new (n, V) matrix, stored column by column."""
    return np.array(values, dtype=np.float64).T


def products(leverages: Sequence[Array], residuals: Sequence[Array], wanted: Array) -> Array:
    """(m, n): the sum over the parts of hₖ rᵥ, for each mean in the (K, V) mask `wanted`."""
    h, r = (np.array([each.T for each in factors]) for factors in (leverages, residuals))
    if wanted.all():
        return np.einsum("pkn,pvn->kvn", h, r).reshape(wanted.size, -1)
    return np.vstack([np.einsum("pn,pvn->vn", h[:, k], r[:, own]) for k, own in enumerate(wanted)])


def in_full(scatter: Scatter, wanted: Array) -> Array:
    """(K·V, K·V) from the scatter of the `wanted` means, with zeros for the others."""
    covariance = np.zeros((wanted.size, wanted.size))
    covariance[np.ix_(wanted.ravel(), wanted.ravel())] = scatter.matrix
    return covariance


def trait_effects(membership: Membership, pilot: pd.DataFrame, values: Array) -> list[Array]:
    """The traits' coefficients in the regression of `values` on the groups and all traits.

    Any coefficients leave the means unbiased where names carry nothing, so the error in these
    is not counted in the intervals.
    """
    p, every = _probabilities(membership, pilot), membership.traits
    has_name = p.any(axis=1, keepdims=True)
    named = values if has_name.all() else values * has_name
    right = np.vstack([p.T @ values, *(each.totals(pilot, named) for each in every)])
    beta = np.linalg.lstsq(_trait_gram(membership, pilot), right)[0]
    return np.split(beta, np.cumsum([p.shape[1], *(each.encoder.width for each in every)]))[1:-1]


def _probabilities(membership: Membership, pilot: pd.DataFrame) -> Array:
    weights = membership.headline
    assert isinstance(weights, LinearWeights)
    return weights.probabilities(pilot)


@once_per_frame
def _trait_gram(membership: Membership, pilot: pd.DataFrame) -> Array:
    """That of the groups' probabilities and the traits, with a ridge of one record on those."""
    p = _probabilities(membership, pilot)
    terms = [term for each in membership.traits for term in each.encoder.terms]
    traits = sparse.hstack([term.as_sparse(pilot[term.column]) for term in terms], format="csr")
    named = traits.multiply(p.any(axis=1, keepdims=True)).T.tocsr()
    cross, own = named @ p, (named @ traits).toarray() + np.eye(traits.shape[1])
    return np.block([[p.T @ p, cross.T], [cross, own]])
