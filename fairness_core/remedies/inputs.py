"""The rows of a scorecard or rate table, and the design matrix from which their values are fitted.

A number gets a linear spline with round knots, a category its common levels, and a category with
very many levels one column of credibility-weighted residuals.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri

from fairness_core.data.encoding import Encoder
from fairness_core.data.table import Array, row_lottery
from fairness_core.remedies.applicants import Applicants
from fairness_core.remedies.evaluation import Rows
from fairness_core.remedies.rule import Curve, Factor, Levels

KNOTS = (0.001, 0.03, 0.12, 0.3, 0.5, 0.7, 0.88, 0.97, 0.999)
"""The quantiles at which a number's table has a row. A judgement: few enough to read, and closer
in the tails, where tariffs bend."""
MAX_EXACT = 12
"""A number with no more distinct values, such as a count of claims, has a row for each."""
BEND = 0.5
"""The scale of a bend's column beside the straight line's, so that ridge straightens a curve before
it flattens it, and its thin ends first. A judgement."""
MAX_LEVELS, MIN_LEVELS, ALL_LEVELS = 64, 8, 1000
"""A category has a column for each level if it has no more than its even part of the last number,
held between the first two. A judgement, which keeps the design matrix within memory."""
FOLDS = 5
"""For the residuals of wide categories, as in scikit-learn's TargetEncoder."""


@dataclass(frozen=True, eq=False)
class Layout:
    """One factor's table, yet without values."""

    factor: Factor
    basis: Array
    """(entries, columns): the table's values are `basis @ coefficients`."""
    shares: Array
    """Each entry's share of the training rows' weight."""
    is_wide: bool = False
    cross_fitted: Array | None = None
    """A wide category's column in the training rows, made without each row's own target."""


@dataclass(frozen=True, eq=False)
class Inputs:
    """The tables' layouts, as learned from the training rows."""

    layouts: dict[str, Layout]
    train: Rows

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Where each feature's columns lie in `design`."""
        ends = np.cumsum([0, *(each.basis.shape[1] for each in self.layouts.values())])
        return {name: slice(*ends[i : i + 2]) for i, name in enumerate(self.layouts)}

    def design(self) -> Array:
        look_up = self.train.applicants.look_up
        columns = (
            look_up(each.factor, each.basis) if each.cross_fitted is None else each.cross_fitted
            for each in self.layouts.values()
        )
        return np.column_stack([np.empty((len(self.train), 0)), *columns])

    def with_residuals(self, residual: Array, weight: Array, seed: int) -> "Inputs":
        """These inputs with a column for each wide category, from the other features' residuals."""
        fold = (row_lottery(self.train.cluster, seed + 12) * FOLDS).astype(int)
        layouts = dict(self.layouts)
        for name, layout in self.layouts.items():
            if layout.is_wide:
                entry, size = self.train.applicants.places(layout.factor)[0], len(layout.shares)
                crossed = np.zeros(len(entry))
                for own in (fold == index for index in np.unique(fold)):
                    means = credible_means(entry[~own], residual[~own], weight[~own], size)
                    crossed[own] = means[entry[own]]
                scale = crossed.std() or 1.0
                basis = credible_means(entry, residual, weight, size)[:, None] / scale
                layouts[name] = replace(layout, basis=basis, cross_fitted=crossed / scale)
        return replace(self, layouts=layouts)


def credible_means(entry: Array, values: Array, weight: Array, size: int) -> Array:
    """Each entry's mean less the overall one, shrunk by its Bühlmann-Straub credibility."""
    values = values - np.average(values, weights=weight)
    mass, sums = np.bincount(entry, weight, size), np.bincount(entry, weight * values, size)
    means, levels = sums / np.where(mass > 0, mass, 1), np.count_nonzero(mass)
    within = weight @ (values - means[entry]) ** 2 / max(len(entry) - levels, 1)
    spread = mass @ means**2 - (levels - 1) * within
    if levels < 2 or spread <= 0:
        return np.zeros(size)
    between = spread / (mass.sum() - mass @ mass / mass.sum())
    return sums / np.maximum(mass + within / between, 1e-300)


def fit_inputs(train: Rows, features: list[str], least: int) -> Inputs:
    """No row of a table rests on fewer than `least` people, so none shows a record."""
    people = train.applicants.frame[~pd.Index(train.cluster).duplicated()]
    most = min(max(ALL_LEVELS // len(features), MIN_LEVELS), MAX_LEVELS)
    layouts, counted = {}, Applicants(people)
    for name in features:
        is_number = pd.api.types.is_numeric_dtype(people[name])
        factor = (_curve if is_number else _levels)(people[name], least)
        shares = train.applicants.shares(factor, train.weight / train.weight.sum())
        own = np.eye(len(shares))[:, counted.shares(factor, np.ones(len(people))) >= least]
        is_wide = not is_number and own.shape[1] > most
        if isinstance(factor, Curve):
            knots = len(factor.values)
            own = np.hstack([_spline(factor, shares), own[:, ~own[:knots].any(axis=0)]])
            known = (np.arange(len(shares)) < knots) | own.any(axis=1)
        else:
            own = own[:, : 0 if is_wide else None]
            known = own.sum(axis=1) > 0
        # What training hardly saw, such as a blank or a new level, gets the factor's average.
        own[~known] = shares[known] @ own[known] / (shares[known].sum() or 1)
        layouts[name] = Layout(factor, own, shares, is_wide)
    return Inputs(layouts, train)


def _levels(column: pd.Series, least: int) -> Levels:
    counts = column.value_counts().sort_index()
    values = dict.fromkeys(counts.index[counts >= least], 0.0)
    return Levels(feature=str(column.name), values=values, other=0, blank=0)


def _curve(column: pd.Series, least: int) -> Curve:
    name, counts = str(column.name), column.value_counts()
    codes = [x for x in Encoder.fit(column.to_frame(), [name]).terms[0].codes if counts[x] >= least]
    if len(counts) <= MAX_EXACT:  # The 0 of a count of claims is piled up too, and is no code.
        rest = counts.index.difference(codes).to_numpy(np.float64)
        codes = [x for x in codes if np.abs(rest - x).min() > np.ptp(rest)] if len(rest) else []
    numbers, counts = np.sort(column[column.notna() & ~column.isin(codes)]), counts.drop(codes)
    at = counts.index[counts >= least].to_numpy(np.float64)
    if len(counts) > MAX_EXACT and len(numbers) > 2 * least:
        ranks = np.clip(np.multiply(KNOTS, len(numbers)), least, len(numbers) - least - 1)
        at = round_knots(numbers[np.unique(ranks.astype(int))])
    values = [(x, 0.0) for x in np.unique(at).tolist() or [0.0]]
    return Curve(feature=name, values=values, codes=[(x, 0.0) for x in sorted(codes)], blank=0)


def round_knots(knots: Array) -> Array:
    """Each to the power of ten that is under half of the way to its nearest neighbour."""
    if len(knots := np.unique(knots)) < 2:
        return knots
    gaps = np.diff(knots, prepend=-np.inf, append=np.inf)
    digits = -np.floor(np.log10(np.minimum(gaps[:-1], gaps[1:]) / 2)).astype(int)
    return np.array(list(map(round, knots.tolist(), digits.tolist()))) + 0.0


def _spline(curve: Curve, shares: Array) -> Array:
    """A line in the number, one in its normal score, and a bend at each inner knot."""
    at = np.array([x for x, _ in curve.values])
    mass = shares[: len(at)] / (shares[: len(at)].sum() or 1) + 1e-12
    line = (at - mass @ at) / (np.sqrt(mass @ (at - mass @ at) ** 2) or 1)
    z = ndtri(np.clip(np.cumsum(mass) - mass / 2, 1e-4, 1 - 1e-4))
    bends = [np.maximum((z - knot) * (1 if knot > 0 else -1), 0) for knot in z[1:-1]]
    columns = np.column_stack([line, *(BEND * each for each in (z, *bends))])[:, : 2 * len(at) - 2]
    columns -= mass @ columns
    return np.vstack([columns, np.zeros((len(shares) - len(at), columns.shape[1]))])
