"""Leave-one-out fixed effects for rare categories, which have too few records for the network.

With a handful of records to each territory, the Tarnet's outcome and propensity models both shrink
its effect, and the remainder can create a gap or hide one. So each record's residual is also
compared with the others in its category, with no shrinkage. As in a jackknife estimator, it is left
out of its own comparison: otherwise the noise in its group weights would correlate with itself, and
bias the gap. The cost is linear in the categories.

An effect is added to the prediction or, as in most tariffs, multiplies it: whichever fits better.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import sparse

from fairness_core.data.columns import OUTCOME, ROW
from fairness_core.data.encoding import Encoder, positions
from fairness_core.data.sample import Sample, row_weights, units
from fairness_core.data.table import Array
from fairness_core.membership.linear import LinearWeights
from fairness_core.membership.model import Membership

RARE_RECORDS = 100
"""A category with fewer training records is rare. A judgement: from there on, the network's prior
shrinks an effect by a few percent, and the gap's bias is the product of two such errors."""
SWEEPS = 20
"""Of backfitting, where several features have rare categories. Only a row's sum of effects matters,
which converges in a few sweeps even where one feature nests another."""
LEAST_SCALE = 0.05
"""Of the average prediction: the least that an effect multiplies. A judgement, which keeps a
prediction that is near zero, or below it, from being divided by."""
_UNSEEN = "\x1f"
"""A level that no encoder has, and so one that gets no indicator."""


@dataclass(frozen=True)
class Scale:
    """What a category's effect is multiplied by in each row. By default it is one."""

    binary: bool = False
    least: float | None = None

    def __call__(self, predicted: Array) -> Array:
        if self.least is None:
            return np.ones(len(predicted))
        # A shift in the log odds moves a rate p in proportion to p (1 - p).
        return np.maximum(predicted * (1 - predicted) if self.binary else predicted, self.least)

    @classmethod
    def candidates(cls, predicted: Array, binary: bool) -> list["Scale"]:
        mean = float(predicted.mean())
        least = LEAST_SCALE * mean * (1 - mean if binary else 1)
        return [cls(), cls(binary, least)] if least > 0 else [cls()]


@dataclass(frozen=True, eq=False)
class RareCategoryEffects:
    """Leave-one-out fixed effects of rare categories, fitted to the network's residuals."""

    levels: dict[str, list[str]] = field(default_factory=dict)
    level_effects: dict[str, Array] = field(default_factory=dict)
    """NaN for a level that the pilot lacks."""
    pilot_effects: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))
    """By row, for the rows that the effects were measured on: the effect without that row's own
    cluster, or NaN if the level has no other."""
    inflation: dict[str, float] = field(default_factory=dict)
    """By group: the factor on its gap's standard error, from categories that correlate with groups.
    """
    scale: Scale = Scale()

    def effects(self, block: pd.DataFrame, predicted: Array) -> tuple[Array, Array]:
        """Each row's effect, and whether another record of the pilot shares its levels."""
        effects = np.zeros(len(block))
        for column, levels in self.levels.items():
            effects += np.append(self.level_effects[column], 0)[positions(block[column], levels)]
        if self.levels:
            effects *= self.scale(predicted)
            own = self.pilot_effects.index.get_indexer(block[ROW])
            effects[own >= 0] = self.pilot_effects.to_numpy()[own[own >= 0]]
        return np.nan_to_num(effects), ~np.isnan(effects)


def find_rare_categories(
    pilot: pd.DataFrame, encoder: Encoder, trained: int
) -> dict[str, list[str]]:
    """By feature, the categories that a network trained on `trained` rows saw seldom or never."""
    found = {}
    for term in encoder.terms:
        if not pd.api.types.is_numeric_dtype(pilot[term.column]):
            counts = pilot[term.column].value_counts() * min(trained / len(pilot), 1)
            # The network knows the effect of a baseline that is one level, and not of a pool.
            baseline = ~counts.index.isin(term.levels or [])
            pooled = baseline & (baseline.sum() > 1)
            found[term.column] = sorted(counts.index[(counts < RARE_RECORDS) | pooled])
    return {column: levels for column, levels in found.items() if levels}


def mask_rare_categories(
    block: pd.DataFrame, encoder: Encoder, rare: dict[str, list[str]]
) -> tuple[Array, pd.DataFrame]:
    """Which rows are in a `rare` category that has an indicator, and those rows without it.

    The network must not see such a category. Under cross-fitting, each of its few records is
    predicted by a network that learnt its effect from the others, the reference's above all. So
    their residuals would differ by group where their outcomes do not.
    """
    masks = {
        term.column: positions(block[term.column], seen) >= 0
        for term in encoder.terms
        if (seen := sorted(set(term.levels or ()).intersection(rare.get(term.column, ()))))
    }
    rows = np.any([np.zeros(len(block), dtype=bool), *masks.values()], axis=0)
    part = block[rows]
    masked = {
        name: part[name].astype(object).mask(its[rows], _UNSEEN) for name, its in masks.items()
    }
    return rows, part.assign(**masked)


def fit_rare_categories(
    sample: Sample,
    membership: Membership,
    levels: dict[str, list[str]],
    predicted: Array,
    ratios: Array,
    blend: Array,
) -> RareCategoryEffects:
    """Fit the fixed effects jointly with the gaps α, by solving α = aᵀ (r - L (r - w α)).

    r is the pilot's outcome less what is `predicted`, w the group weights, a the doubly robust
    contrasts that the (n, K) density `ratios` and the `blend` give, and L replaces each row by its
    fit from the others in its category.
    """
    pilot, groups = sample.pilot, membership.groups
    w = membership.headline.of(pilot)
    mass = row_weights(pilot)[:, 0] * w.any(axis=1)
    codes = {column: positions(pilot[column], rare) for column, rare in levels.items()}
    residuals = pilot[OUTCOME].to_numpy() - predicted
    fits = {
        scale: LeaveOneOutEffects(list(codes.values()), mass, units(pilot), scale(predicted))
        for scale in Scale.candidates(predicted, sample.spec.outcome.kind == "binary")
    }
    scale = min(fits, key=lambda each: mass @ (residuals - fits[each].left_out(residuals)) ** 2)
    others = fits[scale]

    counted = (mass * others.matched)[:, None]
    reference = [groups.index(sample.spec.reference_group)]
    names = membership.headline
    p = names.probabilities(pilot) if isinstance(names, LinearWeights) and blend.any() else w
    like = (w[:, reference] + blend * (p - w)[:, reference]) * counted * ratios
    contrasts = _normalised(w * counted) - _normalised(like)
    per_mass = contrasts / np.maximum(mass, 1e-300)[:, None]
    tables, left_out = others.fit(np.column_stack([residuals, w, per_mass]))
    of_residuals, of_weights, of_contrasts = np.split(left_out, [1, 1 + len(groups)], axis=1)
    feedback = np.linalg.pinv(np.eye(len(groups)) - contrasts.T @ of_weights)
    gaps = feedback @ contrasts.T @ (residuals - of_residuals[:, 0])
    combination = np.r_[1, -gaps, np.zeros(len(groups))]

    # A row moves the gaps by itself, and back again through the others in its level. Rows beyond
    # the pilot share the noise in its effects, so that part does not shrink with them.
    shared = of_contrasts * mass[:, None] @ feedback.T
    direct = contrasts @ feedback.T
    unshrunk = (1 / sample.pilot_share - 1) * np.maximum((direct * shared).sum(axis=0), 0)
    variances = ((direct - shared) ** 2).sum(axis=0) + unshrunk
    # The sandwich will see each residual with the noise of its level's mean added.
    seen = (contrasts**2).T @ (1 / (1 - others.leverage))
    inflation = np.sqrt(variances / np.maximum(seen, 1e-300))
    effects = np.where(others.matched, left_out @ combination, np.nan)
    unseen = {column: sample.unseen_levels.get(column, []) for column in levels}
    return RareCategoryEffects(
        levels={column: [*rare, *unseen[column]] for column, rare in levels.items()},
        level_effects={
            column: np.r_[table @ combination, [np.nan] * len(unseen[column])]
            for column, table in zip(levels, tables, strict=True)
        },
        pilot_effects=pd.Series(effects, pilot[ROW].to_numpy()),
        inflation=dict(zip(groups, np.maximum(inflation, 1).tolist(), strict=True)),
        scale=scale,
    )


class LeaveOneOutEffects:
    """Fixed effects by backfitting, with each cluster left out of its own fitted value.

    A code of -1 is a category that is not rare. With several features, the leverage of a cluster is
    taken to be its weight in the rarest of its categories.
    """

    def __init__(self, codes: list[Array], mass: Array, clusters: Array, scale: Array) -> None:
        self.codes, self.scale, mass = codes, scale[:, None], mass * scale**2
        self.averagers, sizes = [], []
        for code in codes:
            averager, totals = _averager(code, mass)
            self.averagers.append(averager)
            sizes.append(np.append(totals, np.inf)[code])
        rarest, size = np.argmin(sizes, axis=0), np.min(sizes, axis=0)
        cells = pd.DataFrame({"by": rarest, "level": np.choose(rarest, codes), "of": clusters})
        self.cell = cells.groupby(list(cells), sort=False).ngroup().to_numpy()
        self.own, own_mass = _averager(self.cell, mass)
        leverage = own_mass[self.cell] / np.maximum(size, 1e-300)
        self.matched = (leverage < 1 - 1e-9) & (size > 0)
        self.leverage = leverage * self.matched

    def fit(self, values: Array) -> tuple[list[Array], Array]:
        """Each category's effects on (n, V) `values`, and each row's fit without its cluster."""
        rest = values / self.scale
        tables = [np.zeros((averager.shape[0], values.shape[1])) for averager in self.averagers]
        for _ in range(SWEEPS if len(tables) > 1 else 1):
            for code, averager, table in zip(self.codes, self.averagers, tables, strict=True):
                step, rare = averager @ rest, code >= 0
                table += step
                rest[rare] -= step[code[rare]]
        pull = (self.leverage / (1 - self.leverage))[:, None] * (self.own @ rest)[self.cell]
        return tables, (values - self.scale * (rest + pull)) * self.matched[:, None]

    def left_out(self, values: Array) -> Array:
        return self.fit(values[:, None])[1][:, 0]


def _averager(code: Array, mass: Array) -> tuple[sparse.csr_array, Array]:
    """The matrix that takes each code's weighted mean, and each code's weight."""
    rows = np.flatnonzero(code >= 0)
    totals = np.bincount(code[rows], mass[rows])
    entries = mass[rows] / np.maximum(totals, 1e-300)[code[rows]]
    return sparse.csr_array((entries, (code[rows], rows)), (len(totals), len(code))), totals


def _normalised(weights: Array) -> Array:
    totals = weights.sum(axis=0)
    return weights / np.where(totals > 0, totals, np.inf)
