"""Candidates on the held-out test rows, with the audit's own confidence intervals and ranges."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from fairness_core.data.columns import OUTCOME
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array
from fairness_core.evidence import Span
from fairness_core.inference.assessor import ANYWHERE, Assessor
from fairness_core.inference.means import GroupMeans, group_means
from fairness_core.inference.quantity import Quantity, span
from fairness_core.inference.ranges import critical_value
from fairness_core.measures.impact import RATE, rate_ratio
from fairness_core.membership.fitting import fit_membership
from fairness_core.remedies.evaluation import is_favourable
from fairness_core.remedies.goal import Goal
from fairness_core.remedies.problem import Comparison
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
    spec: AuditSpec

    @classmethod
    def measure(
        cls, by: Comparison, outcomes: dict[str, Array], swaps: Collection[str] = ()
    ) -> "HeldOut":
        """`outcomes` holds what each candidate gives the search's held-out rows.

        For the candidates in `swaps`, those who gain a favourable decision are counted too.
        """
        frame, spec = by.stored, by.spec
        outcomes = {name: outcome[by.in_held_out] for name, outcome in outcomes.items()}
        variables = {TODAY: frame[OUTCOME].to_numpy()}
        variables |= {name: outcome - variables[TODAY] for name, outcome in outcomes.items()}
        if spec.outcome.has_decision:
            variables[_rate(TODAY)] = today = is_favourable(variables[TODAY], spec)
            for name, outcome in outcomes.items():
                variables[_rate(name)] = change = is_favourable(outcome, spec) - today
                if name in swaps:
                    variables[_gained(name)] = np.maximum(change, 0)
        columns = {f"measured:{name}": values for name, values in variables.items()}
        sample = Sample.of(pd.concat([frame, pd.DataFrame(columns)], axis=1), spec)
        membership = fit_membership(sample)
        read = partial(_read, list(variables))
        means = group_means(sample, membership, read, list(columns), amount=TODAY)
        return cls(means, Assessor.of(membership, spec), by.goal, spec)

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

    def gap_changes(self, name: str, since: str = TODAY) -> dict[str, Interval]:
        def change(group: str) -> Quantity:
            return self.change(name, group) - (0.0 if since == TODAY else self.change(since, group))

        return self._intervals({group: change(group) for group in self.groups})

    def own_changes(self, name: str) -> dict[str, Interval]:
        groups = [self.goal.reference, *self.groups]
        return self._intervals({group: self.means[name, group] for group in groups})

    def swaps(self, name: str) -> tuple[dict[str, Interval], dict[str, Interval]]:
        """The shares of each group that gain, and that lose, a favourable decision."""
        gained = {g: self.means[_gained(name), g] for g in (self.goal.reference, *self.groups)}
        lost = {g: share - self.means[_rate(name), g] for g, share in gained.items()}
        return self._intervals(gained, RATE), self._intervals(lost, RATE)

    def impact_ratios(self, name: str) -> dict[str, Interval]:
        return self._intervals({group: self._ratio(name, group) for group in self.groups})

    def _ratio(self, name: str, group: str) -> Quantity:
        def rate(group: str) -> Quantity:
            change = 0.0 if name == TODAY else self.means[_rate(name), group]
            return self.means[_rate(TODAY), group] + change

        return rate_ratio(rate(group), rate(self.goal.reference))

    def past_limits(self, name: str, group: str) -> list[Literal["raw_gap", "impact_ratio"]]:
        past: list[Literal["raw_gap", "impact_ratio"]] = []
        if self.goal.worse * self.gap(name, group).value > self.goal.limit:
            past.append("raw_gap")
        if self._ratio(name, group).value < self.spec.policy.min_impact_ratio:
            past.append("impact_ratio")
        return past

    def widened(self, name: str) -> list[str]:
        """The groups whose gap it opens or materially widens, or whose impact ratio it fails."""

        def is_widened(group: str) -> bool:
            before, after = (self.gap(each, group).value for each in (TODAY, name))
            is_clear = self._above_zero(self.goal.side(after) * self.change(name, group), 1)
            if not is_clear and self.lacks_evidence(group):
                return False
            old, new = (self._ratio(each, group) for each in (TODAY, name))
            fails = new.value < self.spec.policy.min_impact_ratio <= old.value
            return self.goal.opens(before, after, is_clear=is_clear) or (
                fails and self._above_zero(old - new, 1)
            )

        return list(filter(is_widened, self.groups))

    def removed(self, name: str, group: str) -> float | None:
        """The share of the group's gap that is removed. A reversed gap counts as remaining."""
        before = self.goal.worse * self.gap(TODAY, group).value
        return 1 - abs(self.gap(name, group).value) / before if before > 0 else None

    def no_help(self, name: str, group: str, standard: str, tests: int) -> list[str]:
        """The codes of what keeps a candidate from helping a group, corrected for `tests`.

        The gain must hold against today's outcomes, and against `standard` too where that is a
        surrogate model of them.
        """
        if self.lacks_evidence(group):
            return ["thin_evidence"]
        goal, failed = self.goal, []
        after = goal.worse * self.gap(name, group)
        for before in (goal.worse * self.gap(each, group) for each in (TODAY, standard)):
            if not self._above_zero(before - after, tests):
                failed.append("gain_unproven")
            elif abs(after.value) > (1 - MIN_GAIN) * before.value:
                failed.append("gain_small")
        if not self._above_zero(-goal.worse * self.means[name, group], tests):
            failed.append("no_better_off")
        return list(dict.fromkeys(failed))

    def objections(
        self, name: str, group: str, loss: tuple[float, float], standard: str, tests: int
    ) -> list[str]:
        """The codes of the conditions that a candidate fails, Bonferroni-corrected for `tests`.

        `loss` is an estimate and its standard error.
        """
        goal, failed = self.goal, self.no_help(name, group, standard, tests)
        if loss[0] > goal.tolerance:
            failed.append("loss_too_large")
        elif loss[0] + critical_value(tests, 0.1) * loss[1] > LOSS_BOUND * goal.tolerance:
            failed.append("loss_unproven")
        if self._harms_another(name, group):
            failed.append("harms_another")
        return failed

    def _harms_another(self, name: str, group: str) -> bool:
        """Whether another group is materially worse off.

        With the total held fixed the reference must give up its lead, so it counts as harmed only
        if it falls behind, and another group only for what it gives up beyond the reference.
        """
        goal = self.goal
        if -goal.worse * self.gap(name, group).value > goal.harm:
            return True
        shared = goal.worse * self.means[name, goal.reference]
        harms = {
            other: goal.worse * self.means[name, other] - (shared if shared.value > 0 else 0.0)
            for other in self.groups
        }
        return any(
            harm.value > goal.harm and (not self.lacks_evidence(other) or self._above_zero(harm, 1))
            for other, harm in harms.items()
        )

    def _above_zero(self, quantity: Quantity, tests: int) -> bool:
        return span(quantity, self.assessor.rho, tests)[0] > 0

    def _intervals(
        self, quantities: dict[str, Quantity], limits: Span = ANYWHERE
    ) -> dict[str, Interval]:
        row_of = partial(self.assessor.estimate, "raw_gap", limits=limits)
        rows = (row_of(group, value) for group, value in quantities.items())
        fields = set(Interval.model_fields)
        return {
            row.group: Interval(**row.model_dump(include=fields))
            for row in rows
            if row.estimate is not None
        }


def _rate(name: str) -> str:
    return f"rate:{name}"


def _gained(name: str) -> str:
    return f"gained:{name}"


def _read(names: Sequence[str], block: pd.DataFrame) -> dict[str, Array]:
    return {name: block[f"measured:{name}"].to_numpy() for name in names}
