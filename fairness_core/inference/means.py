"""Group means of any variables, with their joint uncertainty, in one pass over a sample."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import compress

import numpy as np
import pandas as pd

from fairness_core.data.sample import Sample, row_weights
from fairness_core.data.table import Array, Sums
from fairness_core.inference.correction import Cells, corrected_means
from fairness_core.inference.name_bias import NameBias, measure_name_bias
from fairness_core.inference.quantity import UNDEFINED, Quantity, Source
from fairness_core.membership.linear import LinearWeights
from fairness_core.membership.model import Membership
from fairness_core.membership.traits import Traits, trait_effects
from fairness_core.membership.weights import Weights, influence_covariance, influence_scatter

MIN_IN_PILOT = 100
"""Variances are taken around the pilot's group means, which adds 1/n of them where a group has
an effective size of n in the pilot. Under this n, a pass of its own finds the means first."""

Variables = Callable[[pd.DataFrame], Mapping[str, Array]]
"""Finite per-row values by name. It must pickle, and give the same names for every block."""


@dataclass(frozen=True, eq=False)
class GroupMeans:
    """`means[variable, group]` is a Quantity; it is undefined for a group without weights.

    The table is read when a mean is first looked up, so means asked for together share a pass.
    """

    compute: Callable[[], Cells]
    name_scores: dict[str, dict[str, float]]
    """Per variable and name key, the z-score of the test that the name has no effect."""
    effect_probabilities: dict[str, float] = field(default_factory=dict)
    """Per variable, the posterior probability of name effects, which scales its correction."""

    @cached_property
    def values(self) -> Cells:
        return self.compute()

    def __getitem__(self, key: tuple[str, str]) -> Quantity:
        return self.values.get(key, UNDEFINED)


@dataclass(frozen=True, eq=False)
class _Decomposition:
    """Variables as a sum of parts, each with the weights that suit it."""

    variables: Variables
    weights: Weights
    traits: Sequence[Traits]
    wanted: Array
    """(K, V): the means whose errors are needed."""
    effects: Sequence[Array] = ()

    def parts(self, block: pd.DataFrame, values: Array) -> list[tuple[Weights, Array]]:
        explained = [
            (each.weights, each.encoder.predict(block, effect))
            for each, effect in zip(self.traits, self.effects, strict=True)
        ]
        return [(self.weights, values - sum(part for _, part in explained)), *explained]

    def sums(self, centres: Array | None, block: pd.DataFrame) -> Sums:
        """Each part's (K, V) means and, around the parts' `centres`, the scatter of their sum."""
        values = _matrix(self.variables(block))
        parts, weight = self.parts(block, values), row_weights(block)
        if centres is None:
            return {"means": np.stack([w.leverage(block).T @ part for w, part in parts])}
        phis = [w.influence(block, part, m) for (w, part), m in zip(parts, centres, strict=True)]
        # A ratio with a tiny denominator is huge, but it counts for as little as its weight.
        middle = self.weights.counts @ centres.sum(axis=0) / max(self.weights.counts.sum(), 1)
        centred = (values - middle) * weight
        squares = centred * centred
        return {
            "means": sum(m.leverage.T @ part for m, (_, part) in zip(phis, parts, strict=True)),
            "scatter": influence_scatter(phis, block, self.wanted),
            "not_binary": (values != values * values).sum(axis=0),
            "powers": np.stack([v.sum(axis=0) for v in (centred, squares, squares * centred)]),
            "squared_weights": (weight * weight).sum(),
            **self.weights.expected_variance(block, values, centres[0]),
        }


def group_means(
    sample: Sample,
    membership: Membership,
    variables: Variables,
    columns: Sequence[str],
    weights: Weights | None = None,
    *,
    amount: str | None = None,
    ranges: bool = True,
    corrected: bool = True,
    only_for: Mapping[str, str] | None = None,
) -> GroupMeans:
    """E[v | group] for each of `variables`, which reads `columns`.

    Uses the membership's headline weights and traits, unless other `weights` are given.
    A headline from names is corrected, and whatever is computed from it gets the calibrated range;
    `corrected=False` keeps the means linear, for formulas that need them to add up exactly.
    The variable named `amount` is guarded against skew. `ranges=False` saves the cost of the
    contrasts between the two names, where only intervals will be shown. `only_for` names the
    variables that are needed for one group alone, each with its group, and saves the other means.
    """
    headline = membership if weights is None else None
    traits = headline.traits if headline else []
    corrected = corrected and weights is None
    weights, pilot = weights or membership.headline, sample.pilot
    needed = [*columns, *weights.columns]
    needed += [column for t in traits for column in (*t.encoder.columns, *t.weights.columns)]
    in_pilot = variables(pilot)
    names, values, only_for = list(in_pilot), _matrix(in_pilot), only_for or {}
    wanted = np.array([[only_for.get(name, g) == g for name in names] for g in weights.groups])
    decomposition = _Decomposition(variables, weights, traits, wanted)
    if traits and isinstance(weights, LinearWeights):
        effects = trait_effects(traits, pilot, weights.probabilities(pilot), values)
        decomposition = replace(decomposition, effects=effects)
    parts = decomposition.parts(pilot, values)
    if sample.pilot_share == 1 or min(weights.effective_counts) * sample.pilot_share > MIN_IN_PILOT:
        centres = np.stack([w.means(pilot, part) for w, part in parts])
    else:
        centres = sample.defer(partial(decomposition.sums, None), needed)()["means"]
    pending = sample.defer(partial(decomposition.sums, centres), needed)

    bias = NameBias.none(len(weights.groups), len(names))
    if isinstance(weights, LinearWeights):
        bias = measure_name_bias(
            sample, parts, centres, headline, corrected=corrected, contrasted=wanted & ranges
        )
    shifts: Array | float = 0.0
    if headline and headline.kind == "proxied" and headline.own_mix and headline.names:
        moved, given = (each.means(pilot, values) for each in (headline.own_mix, headline.names))
        shifts = (moved - given).ravel()
    probabilities = dict(zip(names, bias.probabilities.tolist(), strict=True))

    def compute() -> Cells:
        sums, groups = pending(), weights.groups
        covariance = influence_covariance(sums["scatter"], wanted)
        floor = _variance_floor(weights, sums, [name == amount for name in names], sample.rows)
        covariance += np.diag(np.maximum(floor.ravel() - np.diag(covariance), 0))
        units = weights.effective_counts.tolist()
        source = Source(covariance, bias.covariance, bias.contrasts, bias.joint_terms, units)
        found = source.quantities(sums["means"].ravel(), shifts)
        cells = zip([(name, group) for group in groups for name in names], found, strict=True)
        means = dict(compress(cells, (wanted & (weights.counts > 0)[:, None]).ravel()))
        return (
            corrected_means(means, probabilities, sample.spec.reference_group)
            if bias.joint_terms
            else means
        )

    scores = {name: {key: float(z[v]) for key, z in bias.z.items()} for v, name in enumerate(names)}
    return GroupMeans(compute, scores, probabilities)


def group_shares(membership: Membership) -> dict[str, Quantity]:
    """Every group's share of the sample, those that have no weights included."""
    shares = membership.headline.shares
    source = Source(shares.covariance, np.zeros_like(shares.covariance))
    own_mix = membership.own_mix if membership.kind == "proxied" else None
    shifts = own_mix.shares.values - shares.values if own_mix else 0.0
    return dict(zip(shares.groups, source.quantities(shares.values, shifts), strict=True))


def _matrix(variables: Mapping[str, Array]) -> Array:
    return np.array(list(variables.values()), dtype=np.float64).T


def _variance_floor(weights: Weights, sums: Sums, amounts: list[bool], rows: int) -> Array:
    """(K, V) lower bounds on the variances, for a small group that happens to lack rare values.

    A rate gets the rule of three: 0 of n means under 3/n. An amount that is too skewed for the
    group's size, by Cochran's rule, gets the variance of all records.
    """
    # A model of the variance already allows for what the weights add to it.
    counts = np.maximum(weights.counts if "expected" in sums else weights.effective_counts, 3)
    counts = counts[:, None]
    mean, square, cube = sums["powers"] / rows
    variance = np.maximum(square - mean**2, 0)
    third = cube - 3 * mean * square + 2 * mean**3
    skewed = np.array(amounts) & (counts * variance**3 < 25 * third**2)
    usual = variance * rows / sums["squared_weights"] / counts
    floor = np.where(sums["not_binary"] == 0, (1.5 / counts) ** 2, skewed * usual)
    return np.maximum(floor, sums.get("expected", 0.0))
