"""The bias of group means from names, where name effects violate the exclusion restriction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from fairness_core.data import columns as c
from fairness_core.data.memo import once_per_frame
from fairness_core.data.sample import Sample, row_weights
from fairness_core.data.scatter import Scatter, row_chunks, weighted_gram
from fairness_core.data.table import Array, by_columns
from fairness_core.inference.correction import effect_probability
from fairness_core.inference.decomposition import Decomposition, in_full, products
from fairness_core.inference.quantity import JointBiasTerms, NameContrast
from fairness_core.membership.fitting import SINGLE_NAMES
from fairness_core.membership.linear import LinearWeights
from fairness_core.membership.model import Membership
from fairness_core.membership.name_effects import NameEffects, SharedNames
from fairness_core.membership.traits import Traits, check_each_other
from fairness_core.membership.within_place import WithinPlaceWeights
from fairness_core.threads import on_cores

NAME_KEYS = {prefix: key for key, prefix in SINGLE_NAMES.items()}
_ALIKE = "probabilities"
"""The key where there are no names: rows with equal supplied probabilities share one."""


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
    membership: Membership | None,
    parts: Decomposition,
    rest: Array,
    centres: Array,
    weighting: Array | None,
    *,
    ranges: bool,
) -> NameBias:
    """Estimate the name effects on group means, and the terms of the correction and the range.

    `rest` is the first of the `parts` in the pilot, and is overwritten. `centres` are the parts'
    means. The `membership` is given for its headline weights alone, and the (K, V) means by
    probability `weighting` only if there is to be a correction.

    For `ranges` the means are made again from each name alone, without place. So an all-clear also
    holds for estimators that do not assume the same gap in every place.
    """
    pilot, both = sample.pilot, parts.weights
    assert isinstance(both, LinearWeights)
    singles, to_census = membership.singles if membership else [], None
    if membership and weighting is not None:
        to_weighting = weighting - parts.means_within(pilot, rest).sum(axis=0)
        from_each_name = _from_each_name(pilot, singles, membership.names or both, rest)
        if isinstance(both, WithinPlaceWeights):
            to_census = both.to_census(pilot, rest)

    residuals = _residuals(both.probabilities(pilot), rest, centres[0])
    effects = _name_effects(pilot, both, singles, residuals)
    contrast = partial(_contrast, sample, both, residuals, effects, parts.wanted)
    contrasts = list(on_cores(contrast, singles if ranges else []))
    # Each part's weights, and its residuals' sum of squares and covariance between namesakes.
    squares = weighted_gram(residuals, row_weights(pilot)[:, 0])
    moments = [(both, squares, sum((each.covariance for each in effects.values()), 0 * squares))]
    for traits, slopes, means in zip(parts.traits, parts.effects, centres[1:], strict=True):
        mix = np.vstack([slopes, -means])
        squares, shared = mix.T @ _trait_moments(traits, pilot) @ mix
        moments.append((traits.weights, squares, shared))
    covariance, scale = np.zeros((2, parts.wanted.size, parts.wanted.size))
    deviation = 0 * squares
    for weights, squares, shared in moments:
        total = weights.counts.sum()
        gram = total * weights.gram / np.outer(weights.divisor, weights.divisor)
        deviation += (own := squares / max(total * sample.pilot_share, 1))
        scale += np.kron(gram, own)
        covariance += np.kron(gram, shared)

    z = {key: each.z for key, each in effects.items()}
    if not membership or weighting is None:
        return NameBias(covariance, contrasts, z, np.zeros(len(deviation)))
    joint_terms = JointBiasTerms(
        to_weighting=to_weighting.ravel(),
        from_each_name=from_each_name,
        scale=scale,
        deviation=np.kron(np.eye(len(weighting)) / 2, deviation),  # A gap has two means.
        relative_error=_relative_error(effects),
        supplied=both.names.prefix == c.GIVEN,
        to_census=None if to_census is None else to_census.ravel(),
        place_unknown=membership.lacks_place,
    )
    probabilities = _probabilities(sample, both, effects) + np.zeros(len(deviation))
    return NameBias(covariance, contrasts, z, probabilities, joint_terms)


def effect_probabilities(sample: Sample, weights: LinearWeights, values: Array) -> Array:
    """`NameBias.probabilities` for the pilot's (n, V) `values`, without controls for traits."""
    pilot = sample.pilot
    residuals = _residuals(
        weights.probabilities(pilot), values.copy("F"), weights.means(pilot, values)
    )
    effects = _name_effects(pilot, weights, [], residuals)
    return _probabilities(sample, weights, effects) + np.zeros(values.shape[1])


def _residuals(p: Array, values: Array, means: Array) -> Array:
    """The regression's residuals v - p·m, written over `values`. A row without a name has none."""
    named = p.sum(axis=1, keepdims=True)
    for rows in row_chunks(*values.shape):
        values[rows] *= named[rows]
        values[rows] -= by_columns(p[rows], means)
    return values


def _name_effects(
    pilot: pd.DataFrame, weights: LinearWeights, singles: Sequence[LinearWeights], residuals: Array
) -> dict[str, NameEffects]:
    """By name key, where enough rows share a name."""
    # A name that is too scarce to be used would only add its noise to the other's effects.
    used = [NAME_KEYS[each.names.prefix] for each in singles] or [*SINGLE_NAMES, _ALIKE]
    shared = {key: each for key, each in _namesakes(weights, pilot).items() if key in used}
    found = on_cores(partial(SharedNames.effects, residuals=residuals), shared.values())
    return dict(zip(shared, found, strict=True))


@once_per_frame
def _namesakes(weights: LinearWeights, pilot: pd.DataFrame) -> dict[str, SharedNames]:
    """By name key, the rows that share what their probabilities came from."""
    keys = {key: pilot[key] for key in SINGLE_NAMES if key in pilot}
    # Those who share probabilities that were made with place are neighbours, whatever their names.
    with_place = isinstance(weights, WithinPlaceWeights) and weights.priors is None
    if not keys and weights.names.prefix == c.GIVEN and not with_place:
        keys = {_ALIKE: pd.util.hash_pandas_object(pilot[weights.names.columns], index=False)}
    found = {key: _shared(pilot, names) for key, names in keys.items()}
    return {key: shared for key, shared in found.items() if shared}


def _shared(pilot: pd.DataFrame, names: pd.Series) -> SharedNames | None:
    return SharedNames.of(names.where(_is_independent(pilot), 0))


def _is_independent(pilot: pd.DataFrame) -> Array:
    """One row of each cluster. Its rows share a name and an outcome, which is no name effect."""
    repeats = pilot[c.CLUSTER].duplicated() if c.CLUSTER in pilot else np.zeros(len(pilot), bool)
    return ~np.asarray(repeats)


@once_per_frame
def _trait_moments(traits: Traits, pilot: pd.DataFrame) -> Array:
    """The sum of squares, and the covariance between namesakes, of the traits and probabilities.

    The residuals of whatever the traits explain are combinations of these columns.
    """
    p = traits.weights.probabilities(pilot)
    columns = np.vstack([traits.encoder.encode(pilot).T, p.T]).T
    columns *= p.any(axis=1, keepdims=True)
    squares = weighted_gram(columns, row_weights(pilot)[:, 0])
    shared = _shared(pilot, pilot[traits.name_key])
    return np.stack([squares, shared.covariance(columns) if shared else 0 * squares])


def _relative_error(effects: dict[str, NameEffects]) -> float:
    return math.hypot(*(each.relative_error for each in effects.values())) or 1.0


def _probabilities(
    sample: Sample, weights: LinearWeights, effects: dict[str, NameEffects]
) -> Array | float:
    # First names tell sex almost surely, and on the panel the correction only added error.
    if not effects or sample.spec.attribute == "sex":
        return 0.0
    # The names' variances add, so each name's score counts by its standard error.
    z = np.sum([each.z * each.relative_error for each in effects.values()], axis=0)
    named = weights.probabilities(sample.pilot).any(axis=1) & _is_independent(sample.pilot)
    return effect_probability(z / _relative_error(effects), int(named.sum()))


def _from_each_name(
    pilot: pd.DataFrame, singles: Sequence[LinearWeights], both: LinearWeights, values: Array
) -> Array | None:
    """`BiasTerms.from_each_name` for each of the K·V means."""
    if not check_each_other(singles, both):
        return None
    alone = sum(single.means(pilot, values) for single in singles)
    return (2 * both.means(pilot, values) - alone).ravel()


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
    centre = move[wanted][:, None] / len(pilot)
    influences = (
        products([contrast[rows]], [residuals[rows]], wanted) - centre
        for rows in row_chunks(len(pilot), len(centre))
    )
    covariance = in_full(Scatter.of_chunks(influences, pilot), wanted)
    own = effects.get(NAME_KEYS[single.names.prefix])
    of_names = np.kron(np.eye(len(move)), own.covariance) if own else None
    return NameContrast(move.ravel(), covariance, of_names)
