"""From quantities to report rows and verdicts."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

from fairness_core.inference.leaning import PANEL, Tuning
from fairness_core.inference.quantity import Quantity
from fairness_core.inference.ranges import (
    Span,
    critical_value,
    from_single_names,
    single_name_span,
    span,
    span_at,
)
from fairness_core.membership.model import MIN_FOR_VERDICT, Membership
from fairness_core.reasons import Reason, because
from fairness_core.results import Estimate, Finding, Verdict
from fairness_core.spec import AuditSpec

__all__ = ["ANYWHERE", "Assessor", "Standard", "critical_value", "decide", "span"]

POWER_Z = NormalDist().inv_cdf(0.8)
"""The conventional power of a planned study."""
ANYWHERE = (-math.inf, math.inf)


@dataclass(frozen=True)
class Standard:
    """Which values of a measure are a material disparity."""

    threshold: float
    """Values beyond it are material; the threshold itself is not."""
    unfavourable: Literal["above", "below"]
    neutral: float = 0.0
    """The value with no disparity at all: 0 for a gap, 1 for a ratio."""

    def material(self, value: float) -> bool:
        excess = self.harm(value) - self.harm(self.threshold)
        return excess > 0 and not math.isclose(value, self.threshold, abs_tol=1e-12)

    def room(self, value: float, ends: Span) -> float:
        """By how much the range of `value` misses what it must: no harm, or a material one."""
        least, most = sorted(map(self.harm, ends))
        return least if self.material(value) else self.harm(self.threshold) - most

    def verdict(self, value: float, ends: Span) -> Verdict:
        if self.room(value, ends) <= 0:
            return "inconclusive"
        return "disparity" if self.material(value) else "no_material_disparity"

    def harm(self, value: float) -> float:
        """How far `value` lies from no disparity, toward the unfavourable side."""
        return (value - self.neutral) * (1 if self.unfavourable == "above" else -1)


def decide(
    quantity: Quantity, standard: Standard, rho: float, comparisons: int
) -> tuple[Verdict, float]:
    """The verdict, and the distance from the estimate to the value that its range must clear."""
    ends = deciding_span(quantity, standard, rho, critical_value(comparisons))
    margin = standard.room(quantity.value, (quantity.value, quantity.value))
    return standard.verdict(quantity.value, ends), max(margin, 0.0)


def deciding_span(
    quantity: Quantity, standard: Standard, rho: float, z: float, tuning: Tuning = PANEL
) -> Span:
    """The range, stretched to what one name alone allows where that bars an all-clear."""
    (low, high), (least, most) = span_at(quantity, rho, z, tuning), single_name_span(quantity, z)
    if not rho or standard.material(quantity.value):
        return low, high
    return (
        min(low, least) if standard.material(least) else low,
        max(high, most) if standard.material(most) else high,
    )


def _limit(stands: Callable[[float], bool]) -> float | None:
    """Where `stands` turns false as its argument grows from zero, by bisection. None if never."""
    low, high = 0.0, next((2.0**n for n in range(40) if not stands(2.0**n)), None)
    while high and high - low > 1e-9 * max(high, 1):
        middle = (low + high) / 2
        low, high = (middle, high) if stands(middle) else (low, middle)
    return high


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
            estimator=estimator or self.membership.estimator,
            headline=headline,
        )
        if reason := self._why_not(measure, group, reference, quantity, reason):
            return row.model_copy(update=because(reason))
        figures = [quantity.value, *span(quantity), *span(quantity, self.rho)]
        if quantity.leak or quantity.lean:
            figures.append(quantity.linear)
        error = quantity.error
        if from_log:
            figures = [math.exp(min(figure, 700)) for figure in figures]
            error *= figures[0]
        kept = [min(max(figure, limits[0]), limits[1]) for figure in figures]
        fields = ("estimate", "low", "high", "range_low", "range_high", "linear")
        return row.model_copy(update=dict(zip(fields, kept, strict=False), error=error))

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
        membership = self.membership
        row = Finding(
            measure=measure,
            group=group,
            reference=self.reference,
            verdict="inconclusive",
            assessed=not membership.unassessable(group, self.reference),
        )
        if reason := self._why_not(measure, group, self.reference, quantity, reason):
            return row.model_copy(update=because(reason))
        if reason := membership.doubt(group, self.reference):
            return row.model_copy(update=because(reason))
        verdict, margin = decide(quantity, standard, self.rho, self.comparisons)
        low, high = deciding_span(quantity, standard, self.rho, critical_value(self.comparisons))
        # Evidence that is too thin for a verdict can still be too strong to leave out.
        assessed = row.assessed or verdict == "disparity"
        judged: dict[str, object] = {
            "threshold": standard.threshold,
            "low": low,
            "high": high,
            "assessed": assessed,
        }
        judged["single_names"] = from_single_names(quantity) if self.rho else []
        row, weakness = row.model_copy(update=judged), membership.weakness(group, self.reference)
        if len({decide(q, standard, self.rho, self.comparisons)[0] for q in quantity.readings}) > 1:
            weakness = weakness or Reason.of("own_mix")
        if verdict == "inconclusive" or weakness:
            return row.model_copy(update=self._remedy(group, quantity, standard, margin, weakness))
        erasing = _limit(
            lambda rho: standard.room(quantity.value, span(quantity, rho, self.comparisons)) > 0
        )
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
        self,
        group: str,
        quantity: Quantity,
        standard: Standard,
        margin: float,
        weakness: Reason | None,
    ) -> dict[str, object]:
        """Why there is no verdict, and what would give one four times in five."""
        membership, z = self.membership, critical_value(self.comparisons)
        noise = (z + POWER_Z) * quantity.error
        effective = min(map(membership.effective_count, (group, self.reference)))
        least = MIN_FOR_VERDICT / max(effective, 1e-9)

        def stands(errors: float) -> bool:
            return (
                standard.room(quantity.value, deciding_span(quantity, standard, self.rho, errors))
                > 0
            )

        remedy: dict[str, object] = {}
        if margin <= 0:
            code = "on_threshold"
        elif not stands(z) and standard.room(quantity.value, span_at(quantity, self.rho, z)) > 0:
            lone = quantity.leak and quantity.leak.from_each_name is None
            code = "scarce_name" if lone else "names_differ"
        elif not stands(0):
            code = "name_effects"
        else:
            code = "too_few_records"
            growth = max(((z + POWER_Z) / (_limit(stands) or math.inf)) ** 2, least)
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
