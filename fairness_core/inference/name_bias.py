"""How far group means from names may be off, because names carry more than the group."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairness_core.data import columns as c
from fairness_core.data.sample import Sample, units
from fairness_core.data.table import Array
from fairness_core.inference.quantity import NameContrast
from fairness_core.membership.linear import LinearWeights
from fairness_core.membership.name_effects import name_effects
from fairness_core.membership.traits import Traits
from fairness_core.membership.weights import Influence, Weights, influence_scatter


@dataclass(frozen=True, eq=False)
class NameBias:
    """What the pilot shows of the name effects on the K·V means of V variables."""

    covariance: Array
    """(K·V, K·V): its quadratic form is the square of the largest bias that they allow."""
    contrasts: list[NameContrast]
    z: dict[str, Array]
    """By name key, each variable's z-score in the test that the name has no effect."""

    @classmethod
    def none(cls, groups: int, variables: int) -> "NameBias":
        return cls(np.zeros((groups * variables,) * 2), [], {})


def measure_name_bias(
    sample: Sample,
    parts: Sequence[tuple[Weights, Array]],
    means: Array,
    traits: Sequence[Traits],
    singles: Sequence[LinearWeights],
) -> NameBias:
    """From the pilot's values, in parts: the one that rests on both names, then the traits'."""
    pilot, both = sample.pilot, parts[0][0]
    assert isinstance(both, LinearWeights)
    part_keys = [_keys(pilot, both), *({t.name_key: pilot[t.name_key]} for t in traits)]
    # The rows of one cluster share a name and an outcome, which is no effect of the name.
    apart = ~pd.Index(units(pilot)).duplicated()
    covariance, contrasts = NameBias.none(*means.shape[1:]).covariance, []
    z: dict[str, Array] = {}
    for (weights, values), its_means, keys in zip(parts, means, part_keys, strict=True):
        assert isinstance(weights, LinearWeights)
        residuals = weights.residuals(pilot, values, its_means)
        if weights is both:
            contrasts = [_contrast(sample, single, both, residuals) for single in singles]
        reach = weights.counts.sum() * weights.gram / np.outer(weights.divisor, weights.divisor)
        for key, names in keys.items():
            if found := name_effects(names[apart], residuals[apart]):
                covariance += np.kron(reach, found.covariance)
                z.setdefault(key, found.z)
    return NameBias(covariance, contrasts, z)


def _keys(pilot: pd.DataFrame, weights: LinearWeights) -> dict[str, pd.Series]:
    """The columns that say which rows share what their probabilities came from."""
    given = weights.names.prefix == c.GIVEN
    # Another proxy may have used the place, which then has to pass the same test as a name.
    candidates = [c.SURNAME_KEY, c.FIRST_NAME_KEY, *([c.ZIP, c.TRACT] if given else [])]
    keys = {key: pilot[key] for key in candidates if key in pilot}
    if keys or not given:
        return keys
    return {"probabilities": pd.util.hash_pandas_object(pilot[weights.columns], index=False)}


def _contrast(
    sample: Sample, single: LinearWeights, both: LinearWeights, residuals: Array
) -> NameContrast:
    """Hausman's contrast, from the pilot's (n, V) `residuals` under `both`.

    An effect that follows one name's probabilities looks like a gap, and leaves little for the
    test of shared names to find. The other name does not see it, so the two estimates part.
    """
    pilot = sample.pilot
    contrast = (single.leverage(pilot) - both.leverage(pilot)) / sample.pilot_share
    move = contrast.T @ residuals
    centred = Influence(contrast, residuals, np.ones((len(pilot), 1)), -move[None] / len(pilot))
    return NameContrast(move.ravel(), influence_scatter([centred], pilot).matrix)
