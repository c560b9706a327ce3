"""Candidates on the held-out test rows, with the audit's own confidence intervals and ranges."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd

from fairness_core.data.columns import OUTCOME
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.means import GroupMeans, group_means
from fairness_core.inference.quantity import Quantity, span
from fairness_core.inference.ranges import critical_value
from fairness_core.measures.decisions import favourable
from fairness_core.measures.impact import rate_ratio
from fairness_core.membership.fitting import fit_membership
from fairness_core.remedies.problem import Goal
from fairness_core.remedies.search import MIN_GAIN
from fairness_core.remedies.search_and_survey_results import Interval
from fairness_core.spec import AuditSpec

TODAY = "today"
LOSS_BOUND = 2.0
"""The held-out loss must be within the tolerance, and its upper bound within this many times it.
A judgement: at 1%, a bound inside the tolerance itself takes several times the rows."""


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Group means of today's outcomes, and of each candidate's change to them.

    A change is a paired difference, row by row, so that what the two outcomes share, name effects
    included, cancels before any standard error is estimated.
    """

    means: GroupMeans
    assessor: Assessor
    goal: Goal
    has_decision: bool

    @classmethod
    def measure(
        cls, frame: pd.DataFrame, outcomes: dict[str, Array], goal: Goal, spec: AuditSpec
    ) -> "HeldOut":
        """`frame` holds stored rows, and `outcomes` what each candidate would assign to them."""
        variables = {TODAY: frame[OUTCOME].to_numpy()}
        variables |= {name: outcome - variables[TODAY] for name, outcome in outcomes.items()}
        if spec.outcome.has_decision:
            variables[_rate(TODAY)] = today = favourable(spec, frame)
            for name, outcome in outcomes.items():
                variables[_rate(name)] = favourable(spec, pd.DataFrame({OUTCOME: outcome})) - today
        columns = {f"measured:{name}": values for name, values in variables.items()}
        sample = Sample.of(pd.concat([frame, pd.DataFrame(columns)], axis=1), spec)
        membership = fit_membership(sample)
        read = partial(_read, list(variables))
        means = group_means(sample, membership, read, list(columns), amount=TODAY)
        return cls(means, Assessor.of(membership, spec), goal, spec.outcome.has_decision)

    @property
    def groups(self) -> list[str]:
        """The groups whose gap can be shown, other than the reference."""
        withheld, reference = self.assessor.membership.withheld, self.goal.reference
        return [group for group in self.assessor.others if not withheld(group, reference)]

    def lacks_evidence(self, group: str) -> bool:
        """Whether the group has too few effective records, or a caveat, to carry a verdict."""
        membership, pair = self.assessor.membership, (group, self.goal.reference)
        return group not in self.groups or bool(
            membership.is_thin(*pair) or membership.caveat(*pair)
        )

    def change(self, name: str, group: str) -> Quantity:
        """A candidate's change in the group's gap. For `TODAY`, it is the gap itself."""
        return self.means[name, group] - self.means[name, self.goal.reference]

    def gap(self, name: str, group: str) -> Quantity:
        return self.change(TODAY, group) + (0.0 if name == TODAY else self.change(name, group))

    def gaps(self, name: str) -> dict[str, Interval]:
        return self._intervals({group: self.gap(name, group) for group in self.groups})

    def gap_changes(self, name: str) -> dict[str, Interval]:
        return self._intervals({group: self.change(name, group) for group in self.groups})

    def own_changes(self, name: str) -> dict[str, Interval]:
        groups = [self.goal.reference, *self.groups]
        return self._intervals({group: self.means[name, group] for group in groups})

    def impact_ratios(self, name: str) -> dict[str, Interval]:
        def rate(group: str) -> Quantity:
            change = 0.0 if name == TODAY else self.means[_rate(name), group]
            return self.means[_rate(TODAY), group] + change

        groups = self.groups if self.has_decision else []
        return self._intervals({g: rate_ratio(rate(g), rate(self.goal.reference)) for g in groups})

    def removed(self, name: str, group: str) -> float | None:
        """The share of the group's gap that is removed. A reversed gap counts as remaining."""
        before = self.goal.worse * self.gap(TODAY, group).value
        return 1 - abs(self.gap(name, group).value) / before if before > 0 else None

    def objections(
        self, name: str, group: str, loss: tuple[float, float], standard: str, tests: int
    ) -> list[str]:
        """The codes of the conditions that a candidate fails, Bonferroni-corrected for `tests`.

        `loss` is an estimate and its standard error. The gain must hold against today's outcomes,
        and against `standard` too where that is a surrogate model of them.
        """
        if self.lacks_evidence(group):
            return ["thin_evidence"]
        goal, failed = self.goal, []
        after = goal.worse * self.gap(name, group)
        for before in (goal.worse * self.gap(each, group) for each in {TODAY, standard}):
            if not self._above_zero(before - after, tests):
                failed.append("gain_unproven")
            elif abs(after.value) > (1 - MIN_GAIN) * before.value:
                failed.append("gain_small")
        if loss[0] > goal.tolerance:
            failed.append("loss_too_large")
        elif loss[0] + critical_value(tests, 0.1) * loss[1] > LOSS_BOUND * goal.tolerance:
            failed.append("loss_unproven")
        if not self._above_zero(-goal.worse * self.means[name, group], tests):
            failed.append("no_better_off")
        if self._harms_another(name, group):
            failed.append("harms_another")
        return list(dict.fromkeys(failed))

    def _harms_another(self, name: str, group: str) -> bool:
        """Whether another group is materially worse off.

        With the total held fixed the reference must give up its lead, so it counts as harmed only
        if it falls behind.
        """
        goal = self.goal
        if -goal.worse * self.gap(name, group).value > goal.harm:
            return True
        harms = {other: goal.worse * self.means[name, other] for other in self.groups}
        return any(
            harm.value > goal.harm and (not self.lacks_evidence(other) or self._above_zero(harm, 1))
            for other, harm in harms.items()
        )

    def _above_zero(self, quantity: Quantity, tests: int) -> bool:
        return span(quantity, self.assessor.rho, tests)[0] > 0

    def _intervals(self, quantities: dict[str, Quantity]) -> dict[str, Interval]:
        rows = (self.assessor.estimate("raw_gap", g, value) for g, value in quantities.items())
        fields = set(Interval.model_fields)
        return {
            row.group: Interval(**row.model_dump(include=fields))
            for row in rows
            if row.estimate is not None
        }


def _rate(name: str) -> str:
    return f"rate:{name}"


def _read(names: Sequence[str], block: pd.DataFrame) -> dict[str, Array]:
    return {name: block[f"measured:{name}"].to_numpy() for name in names}
