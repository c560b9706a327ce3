"""Means within a part of each group, such as those who repaid, and the gaps between them.

Each is a ratio of two group means: E[v | part, group] = E[v · part | group] / E[part | group].
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from operator import add

from fairness_core.data.columns import OUTCOME
from fairness_core.evidence import Evidence, Figure, Standard
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.correction import bias_corrected
from fairness_core.inference.means import GroupMeans
from fairness_core.inference.quantity import UNDEFINED, Quantity
from fairness_core.reasons import Reason
from fairness_core.results import Estimate

PREDICTED, OTHER = "predicted", "other"
"""Variables: whether a row had the result that a positive decision predicts, or the other one."""
RATE, RATE_GAP = (0.0, 1.0), (-1.0, 1.0)
MIN_PART_Z = 3.0
"""A denominator within the usual three standard errors of zero makes a ratio explode."""

Part = str | tuple[str, ...]
"""A variable, or the sum of several."""


@dataclass(frozen=True)
class Level:
    """One group's conditional mean among the records whose truth is known."""

    known: Quantity = UNDEFINED
    bounds: tuple[Quantity, ...] = ()
    """Its lowest and highest over whatever the missing truth may be (Manski), if any is missing."""
    why: Reason | None = None
    share: float = 1.0
    """The part of the group that it rests on."""

    def __sub__(self, other: "Level") -> "Level":
        ends = zip(self.bounds, reversed(other.bounds), strict=False)
        return Level(self.known - other.known, tuple(a - b for a, b in ends), self.why or other.why)

    def figure(self, known: Figure | None = None) -> Figure | None:
        """With its bounds as `extremes`. `known` takes the place of the complete-case figure."""
        known = known or self.known.figure
        extremes = [each.figure for each in self.bounds if each.figure]
        return known.model_copy(update={"extremes": extremes}) if known and extremes else known


@dataclass(frozen=True, eq=False)
class Conditional:
    """Conditional means from one set of group means, which must include the outcome's."""

    means: GroupMeans
    assessor: Assessor

    def linear(self, variable: Part, group: str) -> Quantity:
        cells = [variable] if isinstance(variable, str) else variable
        return reduce(add, (self.means[cell, group].uncorrected for cell in cells))

    def mean(self, variable: str, part: str, group: str) -> Quantity:
        """E[v | part, group], where `variable` is v · part."""
        return self.ratio(self.linear(variable, group), self.linear(part, group))

    def ratio(self, total: Quantity, size: Quantity) -> Quantity:
        """The ratio of two linear means, corrected as one figure for the effects of names.

        Correcting each apart would move the two by unrelated amounts. The test for name effects has
        little power on a rare cell, so it is the outcome's and the truth's that count.
        """
        ratio = total / size if size.value > 0 else UNDEFINED
        found = self.means.effect_probabilities
        return bias_corrected(ratio, max(found.get(each, 0.0) for each in (OUTCOME, PREDICTED)))

    def too_few(self, part: Part, group: str) -> Reason | None:
        """Why the `part` of the group is too small for a figure, if it is."""
        membership, size = self.assessor.membership, self.linear(part, group)
        least, z = membership.min_cell, MIN_PART_Z
        if membership.kind == "reported":
            # The square of z is about the number of people, whatever their weights and clusters.
            z = min(z, math.sqrt(least - 1))
        enough = size.value * membership.count(group) >= least - 0.5 and size.value > z * size.error
        return None if enough else Reason.of("few_with_result", group=group)

    def rate(self, cell: str, part: Part, group: str, unknown: tuple[str, str] | None) -> Level:
        """The share of the `part` that is in the `cell`.

        `unknown` names the rows without a truth that could join the part outside the cell, and
        those that could join the cell.
        """
        total, size = self.linear(cell, group), self.linear(part, group)
        bounds: tuple[Quantity, ...] = ()
        if unknown:
            outside, inside = (not_negative(self.linear(each, group)) for each in unknown)
            bounds = self.ratio(total, size + outside), self.ratio(total + inside, size + inside)
        return Level(
            as_rate(self.ratio(total, size)), bounds, self.too_few(part, group), size.value
        )


def as_rate(quantity: Quantity) -> Quantity:
    """Within 0 and 1, which an estimate from names need not be, so that gaps agree with rates."""
    return quantity.moved(min(max(quantity.value, 0), 1) - quantity.value)


def not_negative(share: Quantity) -> Quantity:
    return share if share.value > 0 else Quantity(0.0)


def level_rows(measure: str, levels: Mapping[str, Level], assessor: Assessor) -> list[Estimate]:
    return [
        assessor.estimate(measure, group, level.figure(), reason=level.why, limits=RATE)
        for group, level in levels.items()
    ]


def gap_row(measure: str, group: str, levels: Mapping[str, Level], assessor: Assessor) -> Estimate:
    reference = assessor.reference
    gap = levels[group] - levels[reference]
    return assessor.estimate(
        measure, group, gap.figure(), reference=reference, reason=gap.why, limits=RATE_GAP
    )


def gap_evidence(
    row: Estimate,
    levels: Mapping[str, Level],
    assessor: Assessor,
    standard: Standard,
    flags: Iterable[Reason | None] = (),
    known: Figure | None = None,
) -> Evidence:
    """On a `gap_row`. Its effective counts are those of the parts that are compared."""
    gap = levels[row.group] - levels[assessor.reference]
    found = assessor.evidence(row, gap.figure(known), standard, flags)
    effective = {group: count * levels[group].share for group, count in found.effective.items()}
    return found.model_copy(update={"effective": effective})
