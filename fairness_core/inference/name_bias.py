"""The bias of group means from names, where name effects violate the exclusion restriction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import pandas as pd

from fairness_core.data import columns as c
from fairness_core.data.sample import Sample, row_weights
from fairness_core.data.table import Array
from fairness_core.inference.correction import effect_probability
from fairness_core.inference.quantity import JointBiasTerms, NameContrast
from fairness_core.membership.fitting import SINGLE_NAMES
from fairness_core.membership.linear import LinearWeights
from fairness_core.membership.model import Membership
from fairness_core.membership.name_effects import NameEffects, name_effects
from fairness_core.membership.traits import check_each_other
from fairness_core.membership.weights import (
    Influence,
    Weights,
    influence_covariance,
    influence_scatter,
)
from fairness_core.membership.within_place import WithinPlaceWeights
from fairness_core.threads import on_cores

NAME_KEYS = {prefix: key for key, prefix in SINGLE_NAMES.items()}


@dataclass(frozen=True, eq=False)
class NameBias:
    """What the pilot shows of the name effects on the K·V means of V variables."""

    covariance: Array
    """(K·V, K·V): its quadratic form is the square of the largest bias that they allow."""
    contrasts: list[NameContrast]
    z: dict[str, Array]
    """By name key, each variable's z-score in the test that the name has no effect."""
    probabilities: Array
    """For each variable, the posterior probability that names have any effect on it."""
    joint_terms: JointBiasTerms | None = None

    @classmethod
    def none(cls, groups: int, variables: int) -> "NameBias":
        return cls(np.zeros((groups * variables,) * 2), [], {}, np.zeros(variables))


def measure_name_bias(
    sample: Sample,
    parts: Sequence[tuple[Weights, Array]],
    means: Array,
    membership: Membership | None = None,
    *,
    corrected: bool,
    contrasted: Array | None = None,
) -> NameBias:
    """Estimate the name effects on group means, and the terms of the correction and the range.

    `parts` split the pilot's values: first what rests on both names, then what traits explain.
    With the `membership` that the parts come from, the means in the (K, V) mask `contrasted` are
    made again from each name alone, without place. So an all-clear also holds for estimators that
    do not assume the same gap in every place.
    """
    pilot, both = sample.pilot, parts[0][0]
    assert isinstance(both, LinearWeights)
    traits, singles = (membership.traits, membership.singles) if membership else ([], [])
    unplaced = (membership and membership.names) or both
    part_keys = [_keys(pilot, both, singles), *({t.name_key: pilot[t.name_key]} for t in traits)]
    # The rows of one cluster share a name and an outcome, which is no effect of the name.
    independent = ~pilot[c.CLUSTER].duplicated().to_numpy() if c.CLUSTER in pilot else slice(None)
    covariance, contrasts = NameBias.none(*means.shape[1:]).covariance, []
    scale, residual_covariance = np.zeros_like(covariance), np.zeros((means.shape[2],) * 2)
    effects: dict[str, NameEffects] = {}
    for (weights, values), its_means, keys in zip(parts, means, part_keys, strict=True):
        assert isinstance(weights, LinearWeights)
        residuals = weights.residuals(pilot, values, its_means)
        gram = weights.counts.sum() * weights.gram / np.outer(weights.divisor, weights.divisor)
        named = max(weights.counts.sum() * sample.pilot_share, 1)
        own_covariance = (residuals * row_weights(pilot)).T @ residuals / named
        scale += np.kron(gram, own_covariance)
        residual_covariance += own_covariance
        for key, names in keys.items():
            if found := name_effects(names[independent], residuals[independent]):
                covariance += np.kron(gram, found.covariance)
                effects.setdefault(key, found)
        if weights is both and singles and contrasted is not None and contrasted.any():
            contrast = partial(_contrast, sample, both, residuals, effects, contrasted)
            contrasts = list(on_cores(contrast, singles))

    probabilities, joint_terms = np.zeros(means.shape[2]), None
    relative_error = math.hypot(*(each.relative_error for each in effects.values())) or 1.0
    if corrected:
        weighting = both.weighting(pilot, reduce(np.add, (values for _, values in parts)))
        linear = sum(weights.means(pilot, values) for weights, values in parts)
        to_census = None
        if membership and isinstance(both, WithinPlaceWeights):
            to_census = both.to_census(pilot, parts[0][1])
        joint_terms = JointBiasTerms(
            to_weighting=(weighting - linear).ravel(),
            from_each_name=_from_each_name(pilot, singles, unplaced, parts[0][1]),
            scale=scale,
            # A gap has two means.
            deviation=np.kron(np.eye(len(weighting)) / 2, residual_covariance),
            relative_error=relative_error,
            supplied=both.names.prefix == c.GIVEN,
            to_census=None if to_census is None else to_census.ravel(),
            place_unknown=bool(membership and membership.lacks_place),
        )
    # First names tell sex almost surely, and on the panel the correction only added error.
    if corrected and effects and sample.spec.attribute != "sex":
        # The names' variances add, so each name's score counts by its standard error.
        z = np.sum([e.z * e.relative_error for e in effects.values()], axis=0) / relative_error
        probabilities = effect_probability(z, int((~both.names.nameless(pilot))[independent].sum()))
    return NameBias(
        covariance, contrasts, {k: e.z for k, e in effects.items()}, probabilities, joint_terms
    )


def _from_each_name(
    pilot: pd.DataFrame, singles: Sequence[LinearWeights], both: LinearWeights, values: Array
) -> Array | None:
    """`BiasTerms.from_each_name` for each of the K·V means."""
    if not check_each_other(singles, both):
        return None
    alone = sum(single.means(pilot, values) for single in singles)
    return (2 * both.means(pilot, values) - alone).ravel()


def _keys(
    pilot: pd.DataFrame, weights: LinearWeights, singles: Sequence[LinearWeights]
) -> dict[str, pd.Series]:
    """The columns that say which rows share what their probabilities came from."""
    # A name that is too scarce to be used would only add its noise to the other's effects.
    used = [NAME_KEYS[each.names.prefix] for each in singles] or SINGLE_NAMES
    keys = {key: pilot[key] for key in used if key in pilot}
    # Those who share probabilities that were made with place are neighbours, whatever their names.
    with_place = isinstance(weights, WithinPlaceWeights) and weights.priors is None
    if keys or weights.names.prefix != c.GIVEN or with_place:
        return keys
    return {"probabilities": pd.util.hash_pandas_object(pilot[weights.names.columns], index=False)}


def _contrast(
    sample: Sample,
    both: LinearWeights,
    residuals: Array,
    effects: dict[str, NameEffects],
    wanted: Array,
    single: LinearWeights,
) -> NameContrast:
    """Hausman's contrast, from the pilot's (n, V) `residuals` under `both`.

    An effect that follows one name's probabilities looks like a gap, and leaves little for the
    test of shared names to find. The other name does not see it, so the two estimates part.
    """
    pilot = sample.pilot
    contrast = (single.leverage(pilot) - both.leverage(pilot)) / sample.pilot_share
    move = contrast.T @ residuals
    centred = Influence(contrast, residuals, np.ones((len(pilot), 1)), -move[None] / len(pilot))
    own = effects.get(NAME_KEYS[single.names.prefix])
    covariance = influence_covariance(influence_scatter([centred], pilot, wanted), wanted)
    of_names = np.kron(np.eye(len(move)), own.covariance) if own else None
    return NameContrast(move.ravel(), covariance, of_names)
