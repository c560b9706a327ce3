"""Group means of any variables, with their joint uncertainty, in one pass over a sample."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import compress

import numpy as np

from fairness_core.data.sample import Sample
from fairness_core.data.table import Array, Sums
from fairness_core.inference.correction import Cells, corrected_means
from fairness_core.inference.decomposition import (
    Decomposition,
    Variables,
    in_full,
    stacked,
    trait_effects,
)
from fairness_core.inference.error_draw import ErrorDraw
from fairness_core.inference.name_bias import NameBias, measure_name_bias
from fairness_core.inference.quantity import UNDEFINED, Quantity, Source
from fairness_core.membership.linear import LinearWeights
from fairness_core.membership.model import Membership
from fairness_core.membership.weights import Weights

MIN_IN_PILOT = 100
"""Variances are taken around the pilot's group means, which adds 1/n of them where a group has
an effective size of n in the pilot. Under this n, a pass of its own finds the means first."""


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
    judged: bool = True,
) -> GroupMeans:
    """E[v | group] for each of `variables`, which reads `columns`.

    Uses the membership's headline weights and traits, unless other `weights` are given.
    A headline from names is corrected, and whatever is computed from it gets the calibrated range;
    `corrected=False` keeps the means linear, for formulas that need them to add up exactly.
    The variable named `amount` is guarded against skew. `ranges=False` saves the cost of the
    contrasts between the two names, where only intervals will be shown. `only_for` names the
    variables that are needed for one group alone, each with its group, and saves the other means.
    With `judged=False` no verdict may rest on them, and their errors come from an `ErrorDraw`.
    """
    headline = membership if weights is None else None
    weights, pilot = weights or membership.headline, sample.pilot
    names, values = _named_columns(variables(pilot))
    only_for = only_for or {}
    wanted = np.array([[only_for.get(name, g) == g for name in names] for g in weights.groups])
    draw = None if judged else ErrorDraw.fit(sample, weights, values)
    parts = Decomposition(variables, weights, wanted, draw=draw)
    if headline and headline.traits:
        effects = trait_effects(headline, pilot, values)
        parts = replace(parts, traits=headline.traits, effects=effects)
    shifts: Array | float = 0.0
    if headline and headline.kind == "proxied" and headline.own_mix and headline.names:
        moved, given = (each.means(pilot, values) for each in (headline.own_mix, headline.names))
        shifts = (moved - given).ravel()
    weighting = None
    if headline and corrected and isinstance(weights, LinearWeights):
        weighting = weights.weighting(pilot, values)

    rest, needed = parts.rest(pilot, values), [*columns, *parts.columns]
    if sample.pilot_share == 1 or min(weights.effective_counts) * sample.pilot_share > MIN_IN_PILOT:
        centres = parts.means_within(pilot, rest)
    else:
        centres = sample.defer(parts.part_sums, needed)()["means"]
    guarded = names.index(amount) if amount in names else None
    pending = sample.defer(partial(parts.sums, centres, guarded), needed)

    bias = NameBias.none(len(weights.groups), len(names))
    if isinstance(weights, LinearWeights):
        bias = measure_name_bias(sample, headline, parts, rest, centres, weighting, ranges=ranges)
    probabilities = dict(zip(names, bias.probabilities.tolist(), strict=True))

    def compute() -> Cells:
        sums, groups = pending(), weights.groups
        covariance = in_full(sums["scatter"], wanted)
        floor = _variance_floor(weights, sums, guarded, sample.rows)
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


def _named_columns(variables: Mapping[str, Array]) -> tuple[list[str], Array]:
    return list(variables), stacked(list(variables.values()))


def _variance_floor(weights: Weights, sums: Sums, amount: int | None, rows: int) -> Array:
    """(K, V) lower bounds on the variances, for a small group that happens to lack rare values.

    A rate gets the rule of three: 0 of n means under 3/n. An amount that is too skewed for the
    group's size, by Cochran's rule, gets the variance of all records.
    """
    # A model of the variance already allows for what the weights add to it.
    counts = np.maximum(weights.counts if "expected" in sums else weights.effective_counts, 3)
    floor = np.outer((1.5 / counts) ** 2, sums["not_binary"] == 0)
    if amount is not None and sums["not_binary"][amount]:
        mean, square, cube = sums["powers"] / rows
        variance = max(square - mean**2, 0)
        third = cube - 3 * mean * square + 2 * mean**3
        skewed = counts * variance**3 < 25 * third**2
        floor[:, amount] = skewed * variance * rows / sums["squared_weights"] / counts
    return np.maximum(floor, sums.get("expected", 0.0))
