"""Taking what names carry besides the group (sex, age, region) out of a group mean."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairness_core.data import columns as c
from fairness_core.data.encoding import Encoder
from fairness_core.data.table import Array, Table
from fairness_core.membership.linear import LinearWeights
from fairness_core.membership.single_names import worth

MAX_LEVELS = 50
MIN_WORTH = 0.1
"""A name that is mostly blank would add far more noise than it takes away bias."""
USUAL_NAMES = {c.SEX: ("sex", "gender"), c.AGE: ("age",), c.REGION: ("region", "state")}
CARRIED_BY_THE_OTHER = {c.SURNAME_KEY: (c.SEX, c.AGE), c.FIRST_NAME_KEY: (c.REGION,)}


@dataclass(frozen=True, eq=False)
class Context:
    """Traits that one name carries, and weights made from the other name, which does not.

    A variable is split into the part that the traits explain and the rest. The first part's
    group means come from these weights, and only the rest's from both names.
    """

    encoder: Encoder
    weights: LinearWeights
    name_key: str


def find_contexts(
    table: Table, sample: pd.DataFrame, singles: dict[str, LinearWeights], both: LinearWeights
) -> list[Context]:
    """`singles` holds the weights from each name alone, by the name's key."""
    contexts = []
    for key, weights in singles.items():
        traits = trait_columns(table, CARRIED_BY_THE_OTHER[key])
        encoder = Encoder.fit(sample, traits, "spline", max_levels=MAX_LEVELS)
        if encoder.width and worth(weights, both) > MIN_WORTH:
            contexts.append(Context(encoder, weights, key))
    return contexts


def trait_effects(
    contexts: list[Context], sample: pd.DataFrame, probabilities: Array, values: Array
) -> list[Array]:
    """Each context's coefficients in the regression of `values` on the groups and all traits.

    Any coefficients leave the means unbiased where names carry nothing, so the error in these
    is not counted in the intervals.
    """
    traits = [context.encoder.encode(sample) for context in contexts]
    design = np.column_stack([probabilities, *traits]) * probabilities.any(axis=1, keepdims=True)
    ridge = np.diag(np.arange(design.shape[1]) >= probabilities.shape[1])
    beta = np.linalg.lstsq(design.T @ design + ridge, design.T @ values, rcond=None)[0]
    edges = np.cumsum([probabilities.shape[1], *(trait.shape[1] for trait in traits)])
    return np.split(beta, edges)[1:-1]


def trait_columns(table: Table, traits: Iterable[str] = tuple(USUAL_NAMES)) -> list[str]:
    """For each trait, the column named for it in the settings, else a feature that holds it."""
    columns = {column.lower(): column for column in table.columns}
    choices = ([trait, *c.family(c.FEATURE, USUAL_NAMES[trait])] for trait in traits)
    found = ([columns[name] for name in usual if name in columns] for usual in choices)
    return [each[0] for each in found if each]
