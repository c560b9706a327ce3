"""The relativities that a premium charges for each factor, and what the factors say of groups.

A model of losses on these few scores needs one coefficient for each factor, however many levels it
has. That keeps its tests powerful where claims are scarce.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import splu

from fairness_core.data.columns import OUTCOME, ROW
from fairness_core.data.encoding import Encoder, Term
from fairness_core.data.sample import Sample, row_weights, units
from fairness_core.data.table import Array, row_lottery

MIN_RELATIVITY = 0.005
"""A factor is priced if it moves the premium by this share, as a standard deviation. A judgement:
less is the rounding of a rate table."""
PRIOR_ROWS = 20
"""A level's mix of groups is shrunk to the book's as if by this many rows. A judgement, which
matters only for categories with many small levels."""
_RIDGE = 1e-6  # Only keeps collinear factors and empty levels solvable.


@dataclass(frozen=True, eq=False)
class Tariff:
    """Scores of a row's factors: first each priced factor's log relativity, then the group mixes.

    A group's mix is an additive estimate of P(group | factors), from the other half of the rows,
    less what the relativities already hold of it. With it, a model of losses can infer the group as
    well as the factors allow, in whatever shape the premium uses them.
    """

    encoder: Encoder
    priced: list[Term]
    relativities: Array
    """The encoder's coefficients for the log premium."""
    mixes: Array
    """(width, 2 G): the same for each group's mix, as it is applied to either half of the rows."""
    centre: Array | float = 0.0
    scale: Array | float = 1.0

    @classmethod
    def fit(cls, sample: Sample, weights: Array) -> "Tariff":
        """From the pilot, and its (n, 1 + G) group `weights` with the reference's first."""
        pilot = sample.pilot
        terms = Encoder.fit(pilot, sample.features, "spline").terms
        encoder = Encoder(terms=sorted(terms, key=lambda term: term.is_wide))
        exposure, premiums = weights.sum(axis=1), pilot[OUTCOME].to_numpy()
        logs = np.log(np.maximum(premiums, premiums[premiums > 0].min()))
        targets, half = np.column_stack([logs * exposure, weights[:, 1:]]), _half(pilot)
        grams, crosses = zip(
            *(_normal_equations(encoder, pilot[h], exposure[h], targets[h]) for h in (half, ~half)),
            strict=True,
        )
        # A surcharge on the group itself is no factor's, so the groups are controlled for.
        cross = np.add(*crosses)
        solved = _solve(sum(grams), cross, _RIDGE)
        within = np.diag(weights[:, 1:].sum(axis=0)) - cross[:, 1:].T @ solved[:, 1:]
        unexplained = logs @ weights[:, 1:] - cross[:, 1:].T @ solved[:, 0]
        surcharges = np.linalg.lstsq(within + np.eye(len(within)), unexplained)[0]
        relativities = (solved[:, 0] - solved[:, 1:] @ surcharges)[1:]

        shrunk = [
            PRIOR_ROWS if t.is_wide else _RIDGE for t in encoder.terms for _ in range(t.width)
        ]
        ridge = np.r_[_RIDGE, shrunk]
        mixes = np.hstack(
            [_solve(g, c[:, 1:], ridge)[1:] for g, c in zip(grams, crosses, strict=True)]
        )
        priced, counted = [], row_weights(pilot)[:, 0]
        for term, own in zip(encoder.terms, encoder.spans.values(), strict=True):
            charged = term.predict(pilot[term.column], relativities[own])
            charged -= np.average(charged, weights=counted)
            if np.average(charged**2, weights=counted) > MIN_RELATIVITY**2:
                priced.append(term)
                mixed = term.predict(pilot[term.column], mixes[own])
                slopes = (charged * counted) @ mixed / (charged**2 @ counted)
                mixes[own] -= np.outer(relativities[own], slopes)
        scores = cls(encoder, priced, relativities, mixes)(pilot)
        centre = np.average(scores, axis=0, weights=counted)
        spread = np.sqrt(np.average((scores - centre) ** 2, axis=0, weights=counted))
        # With yes-or-no factors alone, nothing is left of a mix.
        scale = np.where(spread > _RIDGE, spread, np.inf)
        return cls(encoder, priced, relativities, mixes, centre, scale)

    @property
    def columns(self) -> list[str]:
        return [ROW, *self.encoder.columns]

    def __call__(self, block: pd.DataFrame) -> Array:
        """The standardised scores, (n, priced factors + G)."""
        spans = self.encoder.spans
        charged = [
            t.predict(block[t.column], self.relativities[spans[t.column]]) for t in self.priced
        ]
        first, second = np.hsplit(self.encoder.predict(block, self.mixes), 2)
        mixes = np.where(_half(block)[:, None], second, first)
        return (np.column_stack([*charged, mixes]) - self.centre) / self.scale


def _half(block: pd.DataFrame) -> Array:
    return row_lottery(units(block), -26) < 1 / 2


def _normal_equations(
    encoder: Encoder, frame: pd.DataFrame, exposure: Array, targets: Array
) -> tuple[sparse.csr_array, Array]:
    """XᵀΩX and Xᵀ`targets`, with an intercept first. Wide categories, last, stay sparse."""
    narrow = Encoder(terms=[term for term in encoder.terms if not term.is_wide])
    gram = sparse.csr_array((encoder.width + 1,) * 2)
    cross, start = np.zeros((encoder.width + 1, targets.shape[1])), 0
    for rows in narrow.chunks(frame):
        own, start = slice(start, start + len(rows)), start + len(rows)
        x = np.column_stack([np.ones(len(rows)), narrow.encode(rows)])
        levels = [term.as_sparse(rows[term.column]) for term in encoder.terms if term.is_wide]
        d = sparse.hstack([sparse.csr_array((len(rows), 0)), *levels], format="csr")
        weighted = x * exposure[own, None]
        corner = d.T @ weighted
        blocks = [[x.T @ weighted, corner.T], [corner, d.T @ d.multiply(exposure[own, None])]]
        gram += sparse.block_array(blocks, format="csr")
        cross += np.vstack([x.T @ targets[own], d.T @ targets[own]])
    return gram, cross


def _solve(gram: sparse.csr_array, right: Array, ridge: Array | float) -> Array:
    penalty = sparse.diags_array(np.broadcast_to(ridge, len(right)))
    return splu((gram + penalty).tocsc(), "MMD_AT_PLUS_A").solve(right)
