"""Controls for known violations of the exclusion restriction: names carry sex, age and region."""

from collections.abc import Iterable
from functools import reduce
from operator import iadd

import numpy as np
import pandas as pd

from fairness_core.data import columns as c
from fairness_core.data.encoding import Encoder
from fairness_core.data.memo import once_per_frame
from fairness_core.data.table import Array
from fairness_core.membership.linear import LinearWeights
from fairness_core.results import Result

MAX_LEVELS = 50
"""As many as there are states."""
MIN_EFFICIENCY = 0.1
"""A judgement: a name with a lower `relative_efficiency` triples the error of its part."""
MIN_CHECKING_EFFICIENCY = 0.2
"""One name checks the other from this `relative_efficiency`. A judgement: a first name that every
record has gives about a half, so this is reached when some two records in five have one."""
USUAL_NAMES = {c.SEX: ("sex", "gender"), c.AGE: ("age",), c.REGION: ("region", "state")}
CARRIED_BY_THE_OTHER = {c.SURNAME_KEY: (c.SEX, c.AGE), c.FIRST_NAME_KEY: (c.REGION,)}


class Traits(Result):
    """Traits that one name carries, and weights made from the other name, which does not.

    A variable is split into the part that the traits explain and the rest. The first part's
    group means come from these weights, and only the rest's from both names.
    """

    encoder: Encoder
    weights: LinearWeights
    name_key: str

    def explained(self, frame: pd.DataFrame, effects: Array, rows: slice | Array) -> Array:
        """(n, V): the traits' columns in these `rows`, times their (width, V) `effects`."""
        terms = zip(
            self.encoder.terms, self._compact(frame), self.encoder.spans.values(), strict=True
        )
        return reduce(iadd, (t.times(own[..., rows], effects[span]) for t, own, span in terms))

    def totals(self, frame: pd.DataFrame, values: Array) -> Array:
        """(width, V): the sums of each of the traits' columns times the (n, V) `values`."""
        terms = zip(self.encoder.terms, self._compact(frame), strict=True)
        return np.vstack([term.totals(own, values) for term, own in terms])

    @once_per_frame
    def column_means(self, frame: pd.DataFrame) -> Array:
        """(K, width): the group means of the traits' columns among the rows of `frame` alone."""
        return self.totals(frame, self.weights.leverage_within(frame)).T

    @once_per_frame
    def _compact(self, frame: pd.DataFrame) -> list[Array]:
        return [term.compact(frame[term.column]) for term in self.encoder.terms]


def find_traits(
    pilot: pd.DataFrame, singles: dict[str, LinearWeights], both: LinearWeights
) -> list[Traits]:
    """`singles` holds the weights from each name alone, by the name's key."""
    found = []
    for key, weights in singles.items():
        columns = _trait_columns(pilot, CARRIED_BY_THE_OTHER[key])
        encoder = Encoder.fit(pilot, columns, "spline", max_levels=MAX_LEVELS)
        if encoder.width and relative_efficiency(weights, both) > MIN_EFFICIENCY:
            found.append(Traits(encoder=encoder, weights=weights, name_key=key))
    return found


def relative_efficiency(single: LinearWeights, both: LinearWeights) -> float:
    """The precision of one name as a share of that of both names: the median over the groups."""
    return float(np.median(single.effective_counts / np.maximum(both.effective_counts, 1)))


def check_each_other(singles: Iterable[LinearWeights], both: LinearWeights) -> bool:
    """Whether enough records have both names for an effect that follows one of them to show."""
    return (
        sum(relative_efficiency(single, both) > MIN_CHECKING_EFFICIENCY for single in singles) == 2
    )


def _trait_columns(pilot: pd.DataFrame, traits: Iterable[str]) -> list[str]:
    """For each trait, the column named for it in the settings, else a feature that holds it."""
    columns = {column.lower(): column for column in pilot}
    choices = ([trait, *c.family(c.FEATURE, USUAL_NAMES[trait])] for trait in traits)
    found = ([columns[name] for name in usual if name in columns] for usual in choices)
    return [each[0] for each in found if each]
