"""From quantities to report rows: intervals, sensitivity ranges and verdicts."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

from fairness_core.inference.quantity import Quantity
from fairness_core.membership.model import MIN_FOR_VERDICT, Membership
from fairness_core.reasons import Reason, because
from fairness_core.results import Estimate, Finding
from fairness_core.spec import AuditSpec

LEVEL, POWER_Z = 0.05, NormalDist().inv_cdf(0.8)
"""The conventional level of a test, and power of a planned study."""
ANYWHERE = (-math.inf, math.inf)


def critical_value(comparisons: int = 1, level: float = LEVEL) -> float:
    """The z of a two-sided interval, with Bonferroni's correction."""
    return NormalDist().inv_cdf(1 - level / 2 / max(comparisons, 1))


def span(quantity: Quantity, rho: float = 0.0, comparisons: int = 1) -> tuple[float, float]:
    """The 95% interval; with `rho` above zero, the sensitivity range."""
    reach = critical_value(comparisons) * quantity.error + quantity.allowance(rho)
    return quantity.value - reach, quantity.value + reach


@dataclass(frozen=True)
class Standard:
    """Which values of a measure are a material disparity."""

    threshold: float
    """Values beyond it are material; the threshold itself is not."""
    unfavourable: Literal["above", "below"]
    neutral: float = 0.0
    """The value with no disparity at all: 0 for a gap, 1 for a ratio."""


def decide(
    quantity: Quantity, standard: Standard, rho: float, comparisons: int
) -> tuple[Literal["disparity", "no_material_disparity", "inconclusive"], float]:
    """The verdict, and the distance from the estimate to the value that its range must clear."""
    sign = 1 if standard.unfavourable == "above" else -1
    size = sign * (quantity.value - standard.neutral)
    limit = sign * (standard.threshold - standard.neutral)
    material = size > limit and not math.isclose(size, limit, abs_tol=1e-12)
    margin = size if material else limit - size
    if margin <= span(quantity, rho, comparisons)[1] - quantity.value:
        return "inconclusive", max(margin, 0.0)
    return ("disparity" if material else "no_material_disparity"), margin


@dataclass(frozen=True)
class Assessor:
    """Makes the rows for one table, with nulls and reasons where its groups allow no figure."""

    membership: Membership
    reference: str
    rho: float
    families: int = 1
    """How many times each comparison is repeated, as in segments and in a review's questions."""

    @classmethod
    def of(cls, membership: Membership, spec: AuditSpec, families: int = 1) -> "Assessor":
        families *= spec.question_count
        return cls(membership, spec.reference_group, spec.policy.name_correlation, families)

    @property
    def others(self) -> list[str]:
        return [group for group in self.membership.all_groups if group != self.reference]

    @property
    def comparisons(self) -> int:
        return self.families * sum(self.membership.obstacle(g) is None for g in self.others)

    def estimate(
        self,
        measure: str,
        group: str,
        quantity: Quantity,
        *,
        reference: str | None = None,
        estimator: str | None = None,
        headline: bool = True,
        reason: Reason | None = None,
        limits: tuple[float, float] = ANYWHERE,
        from_log: bool = False,
    ) -> Estimate:
        """One row, null if there is a `reason`. Figures are kept within `limits`.

        With `from_log`, `quantity` is the logarithm of the measure.
        """
        row = Estimate(
            measure=measure,
            group=group,
            reference=reference,
            estimator=estimator or self.membership.headline.name,
            headline=headline,
        )
        if reason := self._why_not(measure, group, reference, quantity, reason):
            return row.model_copy(update=because(reason))
        figures = [quantity.value, *span(quantity), *span(quantity, self.rho)]
        error = quantity.error
        if from_log:
            figures = [math.exp(min(figure, 700)) for figure in figures]
            error *= figures[0]
        kept = [min(max(figure, limits[0]), limits[1]) for figure in figures]
        fields = ("estimate", "low", "high", "range_low", "range_high")
        return row.model_copy(update=dict(zip(fields, kept, strict=True), error=error))

    def finding(
        self,
        measure: str,
        group: str,
        quantity: Quantity,
        standard: Standard,
        *,
        reason: Reason | None = None,
    ) -> Finding:
        """The verdict against the reference group, `inconclusive` if there is a `reason`."""
        row = Finding(
            measure=measure, group=group, reference=self.reference, verdict="inconclusive"
        )
        if reason := self._why_not(measure, group, self.reference, quantity, reason):
            return row.model_copy(update=because(reason))
        if reason := self.membership.doubt(group, self.reference):
            return row.model_copy(update=because(reason))
        verdict, margin = decide(quantity, standard, self.rho, self.comparisons)
        low, high = span(quantity, self.rho, self.comparisons)
        row = row.model_copy(update={"threshold": standard.threshold, "low": low, "high": high})
        weakness = self.membership.weakness(group, self.reference)
        if verdict == "inconclusive" or weakness:
            return row.model_copy(update=self._remedy(group, quantity, margin, weakness))
        slack = margin - critical_value(self.comparisons) * quantity.error
        erasing = slack / quantity.name_bias if quantity.name_bias > 0 else None
        return row.model_copy(update={"verdict": verdict, "erasing_rho": erasing})

    def _why_not(
        self,
        measure: str,
        group: str,
        reference: str | None,
        value: Quantity,
        reason: Reason | None,
    ) -> Reason | None:
        if measure == "share":
            return self.membership.too_small(group) or reason
        obstacle = self.membership.obstacle(group, reference)
        return obstacle or reason or (None if value.defined else Reason.of("undefined"))

    def _remedy(
        self, group: str, quantity: Quantity, margin: float, weakness: Reason | None
    ) -> dict[str, object]:
        """Why there is no verdict, and what would give one four times in five."""
        membership = self.membership
        noise = (critical_value(self.comparisons) + POWER_Z) * quantity.error
        room = margin - quantity.allowance(self.rho)
        effective = min(map(membership.effective_count, (group, self.reference)))
        least = MIN_FOR_VERDICT / max(effective, 1e-9)
        remedy: dict[str, object] = {}
        if margin <= 0:
            code = "on_threshold"
        elif room <= 0:
            code = "name_effects"
        else:
            code = "too_few_records"
            growth = max((noise / room) ** 2, least)
            if growth > 1:
                remedy["records_needed"] = _roughly(membership.rows * (growth - 1))
        if margin > 0 and membership.kind != "reported":
            worth = membership.effective_count(group) / max(membership.count(group), 1)
            growth = max((noise / margin) ** 2, least)
            remedy["reported_needed"] = _roughly(membership.rows * worth * growth)
        return remedy | because(weakness or Reason.of(code))


def _roughly(count: float) -> int:
    """Rounded up to two significant digits."""
    unit = 10 ** max(math.floor(math.log10(max(count, 1))) - 1, 0)
    return math.ceil(count / unit) * unit
