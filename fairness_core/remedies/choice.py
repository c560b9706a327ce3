"""Which candidates go on to the held-out rows, decided before those are seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairness_core.data.table import Array
from fairness_core.remedies.candidates import Candidate
from fairness_core.remedies.performance import Performance
from fairness_core.remedies.rows import Rows

MIN_GAIN = 0.1
"""The share of a gap that an alternative must remove. A judgement: adding plain noise to today's
decisions removes about 3% of a gap for each 1% of AUC, and that is no alternative."""
SAFE_Z = 1.645
"""One-sided 95%: a loss this many standard errors inside the tolerance should stay inside it."""
PLAIN_ENOUGH, AS_GOOD = 0.5, 0.9
"""Shares of the best gain. A judgement: a model that never saw a group weight is much easier to
defend, and differences within a tenth are mostly chance."""
MAX_TRADE_OFFS = 6
"""How many more candidates are shown to trace performance against disparity. A judgement."""


@dataclass(frozen=True)
class Goal:
    """What a search is for, and what it may cost."""

    reference: str
    groups: list[str]
    """Those that today's decisions treat worse than the reference."""
    bystanders: list[str]
    """Every group but the reference that has evidence enough to show a harm."""
    worse: int
    """1 if a higher outcome is worse for a person, else -1."""
    tolerance: float
    harm: float
    """The change in a group's mean outcome beyond which it is materially worse off."""


@dataclass(frozen=True, eq=False)
class Tried:
    """A candidate on the rows for choosing."""

    candidate: Candidate
    performance: float
    loss: float
    loss_error: float
    gaps: dict[str, float]
    group: str | None
    """The group whose gain is the clearest."""
    benefit: float
    """The gap removed, summed over the members of the groups that the search is for."""
    eligible: bool
    safe: bool
    """Whether its loss and its harm to others should stay within their limits on other rows."""

    @property
    def name(self) -> str:
        return self.candidate.recipe.name


@dataclass(frozen=True, eq=False)
class Chooser:
    """Measures candidates against today's outcomes, and against `standard` if that differs."""

    rows: Rows
    goal: Goal
    standard: tuple[Array, Performance]
    """The outcomes and performance from which losses are measured."""

    def try_out(self, candidate: Candidate, outcome: Array, performance: Performance) -> Tried:
        rows, goal = self.rows, self.goal
        loss, loss_error = performance.loss(self.standard[1], rows)
        new, today, standard = map(self._means, (outcome, rows.outcome, self.standard[0]))
        gaps = {group: new[group] - new[goal.reference] for group in new}
        gains, clarity = {}, {}
        for group in goal.groups:
            before = min(each[group] - each[goal.reference] for each in (today, standard))
            gains[group] = before - abs(gaps[group])
            gain_error = rows.gap(outcome - rows.outcome, group, goal.reference)[1]
            if gains[group] > max(MIN_GAIN * before, gain_error) and new[group] < today[group]:
                clarity[group] = gains[group] / max(gain_error, 1e-300)
        harms = {group: new[group] - today[group] for group in goal.bystanders}
        harmed = any(harm > goal.harm for harm in harms.values())
        eligible = bool(clarity) and not harmed and loss <= goal.tolerance
        members = dict(zip(rows.groups, rows.weight @ rows.group_weights, strict=True))
        return Tried(
            candidate=candidate,
            performance=performance.value,
            loss=loss,
            loss_error=loss_error,
            gaps={g: goal.worse * gaps[g] for g in goal.bystanders},
            group=max(clarity or gains, key=(clarity or gains).__getitem__, default=None),
            benefit=sum(members[group] * gain for group, gain in gains.items()),
            eligible=eligible,
            safe=eligible
            and loss + SAFE_Z * loss_error <= goal.tolerance
            and all(harms[group] + self._margin(outcome, group) <= goal.harm for group in harms),
        )

    def _margin(self, outcome: Array, group: str) -> float:
        """Capped, or one small group's noise would leave no candidate safe."""
        rows = self.rows
        error = rows.error(rows.leverage[:, rows.groups.index(group)] * (outcome - rows.outcome))
        return min(SAFE_Z * error, self.goal.harm / 3)

    def _means(self, outcome: Array) -> dict[str, float]:
        """Turned so that higher is worse."""
        means = self.goal.worse * (outcome @ self.rows.leverage)
        return dict(zip(self.rows.groups, means.tolist(), strict=True))


def finalists(tried: Sequence[Tried]) -> list[Tried]:
    """At most three, in order of preference: the plainest, the boldest and the safest."""
    eligible = [each for each in tried if each.eligible and each.benefit > 0]
    if not eligible:
        return []
    boldest = _best(eligible)
    enough = [each for each in eligible if each.benefit >= PLAIN_ENOUGH * boldest.benefit]
    plain = [each for each in enough if not each.candidate.recipe.penalty]
    plainest = [_best(plain)] if plain else []
    safest = min(enough, key=lambda each: each.loss + SAFE_Z * each.loss_error)
    return list(dict.fromkeys([*plainest, boldest, safest]))


def trade_offs(tried: Sequence[Tried]) -> list[Tried]:
    """A spread of the candidates that no other beats on both loss and benefit."""
    frontier: list[Tried] = []
    for each in sorted(tried, key=lambda each: each.loss):
        if not frontier or each.benefit > frontier[-1].benefit:
            frontier.append(each)
    benefits = np.array([each.benefit for each in frontier])
    marks = np.linspace(benefits[0], benefits[-1], MAX_TRADE_OFFS)
    return [
        frontier[index] for index in np.unique(np.abs(benefits - marks[:, None]).argmin(axis=1))
    ]


def _best(tried: Sequence[Tried]) -> Tried:
    """Of those that do about the most good, one that drops a feature, with the smallest loss."""
    tried = [each for each in tried if each.safe] or tried
    most = max(each.benefit for each in tried)
    close = [each for each in tried if each.benefit >= AS_GOOD * most]
    return min(close, key=lambda each: (not each.candidate.recipe.dropped, each.loss))
