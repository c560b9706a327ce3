"""What a search for alternatives must achieve, and the features that it may not read."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairness_core.data.sample import Sample
from fairness_core.data.table import Array
from fairness_core.inference.ranges import critical_value
from fairness_core.measures.limits import gap_limits
from fairness_core.membership.model import Membership
from fairness_core.remedies.evaluation import Rows
from fairness_core.spec import FEMALE, MALE, AuditSpec

MAX_GROUP_R2, BINS = 2 / 3, 20
"""A feature whose R² for membership of a group is above this is barred, as the group by another
name. A judgement: a copy of the group explains about all of it, and "husband" or "wife" 0.4 of sex.
"""
WIDENING, WIDENING_PAST_LIMIT = 0.5, 0.1
"""The shares of the limit by which a rule may not clearly widen a gap: any gap, and one that ends
past the limit. Both are judgements."""


@dataclass(frozen=True)
class Goal:
    """A search's objective and constraints: whose gaps to narrow, and what that may cost."""

    reference: str
    groups: list[str]
    """Those that today's decisions treat worse than the reference."""
    compared_groups: list[str]
    """Every group but the reference that has evidence enough to show a harm."""
    worse: int
    """1 if a higher outcome is worse for a person, else -1."""
    tolerance: float
    harm: float
    """The change in a group's mean outcome beyond which it is materially worse off."""
    limit: float
    """The size of gap at which a disparity begins."""
    two_sided: bool = False
    """Whether a gap against the reference counts too, as one against men does."""

    def side(self, gap: float) -> int:
        """The sign by which a gap is multiplied so that more of it is worse."""
        return -self.worse if self.two_sided and self.worse * gap < 0 else self.worse

    def opens(self, before: float, after: float, *, is_clear: bool) -> bool:
        """Whether a gap is opened or materially widened. `is_clear` rules out chance.

        A gap that changes sides is all new to those whom it is now against.
        """
        size = self.side(after) * after
        widening = size - max(self.side(after) * before, 0)
        most = WIDENING_PAST_LIMIT if size > self.limit else WIDENING
        return widening > self.limit * (most if is_clear else 1)


def set_goal(seen: Rows, membership: Membership, sample: Sample) -> Goal:
    spec = sample.spec
    reference, worse = spec.reference_group, 1 if spec.outcome.favourable == "low" else -1
    others = [
        group
        for group in seen.groups
        if group != reference and not (membership.withheld(group) or membership.is_thin(group))
    ]
    gaps = {group: seen.gap(worse * seen.outcome, group, reference) for group in others}
    mean = seen.outcome @ seen.leverage[:, seen.groups.index(reference)]
    standard = gap_limits(sample, float(mean), membership)
    return Goal(
        reference=reference,
        groups=[group for group, (gap, error) in gaps.items() if gap > critical_value() * error],
        compared_groups=others,
        worse=worse,
        tolerance=spec.alternatives.tolerance,
        harm=min(
            abs(standard.threshold), abs(standard.spread.small) if standard.spread else np.inf
        ),
        limit=abs(standard.threshold),
        two_sided=spec.attribute in ("sex", "age"),
    )


def revealing_features(features: list[str], seen: Rows, goal: Goal, spec: AuditSpec) -> list[str]:
    """The features that give away a group or, of race by sex, just the race or the sex."""
    people = seen.take(~pd.Index(seen.cluster).duplicated())
    compared = [goal.reference, *goal.compared_groups]
    sets = [[group] for group in compared]
    if spec.attribute == "race_sex":
        races = dict.fromkeys(group.rpartition("_")[0] for group in compared)
        sets += [[f"{race}_{sex}" for sex in (FEMALE, MALE)] for race in races]
        sets.append([group for group in seen.groups if group.endswith(f"_{FEMALE}")])
    weights = people.group_weights @ np.column_stack([np.isin(seen.groups, each) for each in sets])
    # What holds for everyone or for nobody, as a race does in a book of one race, is no secret.
    weights = weights[:, ~np.isclose(weights.std(axis=0), 0)]
    return [name for name in features if _reveals_group(people.applicants.frame[name], weights)]


def _reveals_group(values: pd.Series, w: Array) -> bool:
    """Whether a feature all but determines a column of `w`, by one-way analysis of variance.

    The between-level sum of squares of the group's weights is first reduced by the most that chance
    could explain.
    """
    if pd.api.types.is_numeric_dtype(values):
        values = np.ceil(values.rank(pct=True) * BINS)
    level = pd.factorize(values, use_na_sentinel=False)[0]
    sizes, share = np.bincount(level), w.mean(axis=0)
    means = pd.DataFrame(w).groupby(level).mean().to_numpy()
    within = ((w - means[level]) ** 2).sum(axis=0) / max(len(w) - len(sizes), 1)
    between = sizes @ (means - share) ** 2 - (len(sizes) + 3 * np.sqrt(2 * len(sizes))) * within
    repeated = len(w) > 1.2 * len(sizes)  # Otherwise it is an id, which tells nothing of others.
    return repeated and bool((between > MAX_GROUP_R2 * len(w) * share * (1 - share)).any())
