"""Model selection for a search: fit candidates, rank them on validation rows, pick finalists."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from fairness_core.data.columns import CHALLENGER
from fairness_core.data.table import Array
from fairness_core.remedies.candidates import (
    Booster,
    Candidate,
    GapContrast,
    Glm,
    features_to_drop,
    linear_candidates,
)
from fairness_core.remedies.evaluation import Performance, RankMatcher, Rows
from fairness_core.remedies.inputs import Inputs, Matrices, fit_inputs
from fairness_core.remedies.problem import Goal, Problem
from fairness_core.remedies.search_and_survey_results import Recipe, Target

MIN_GAIN = 0.1
"""The share of a gap that an alternative must remove. A judgement: adding plain noise to today's
decisions removes about 3% of a gap for each 1% of AUC, and that is no alternative."""
SAFE_Z = 1.645
"""One-sided 95%: a loss this many standard errors inside the tolerance should stay inside it."""
UNPENALISED_SHARE, TIE_SHARE = 0.5, 0.9
"""Shares of the largest gain. An unpenalised model is preferred if it reaches the first, since one
that never saw a group weight is much easier to defend. Gains above the second count as tied. Both
are judgements."""
MAX_TRADE_OFFS = 6
"""How many more candidates are shown to trace performance against disparity. A judgement."""


@dataclass(frozen=True, eq=False)
class Tried:
    """A candidate's performance and gaps on the validation rows."""

    candidate: Candidate
    performance: float
    loss: float
    loss_error: float
    gaps: dict[str, float]
    group: str | None
    """The group whose gap narrows by the most standard errors."""
    benefit: float
    """The gap removed, summed over the members of the groups that the search is for."""
    eligible: bool
    safe: bool
    """Whether its loss and its harm to others should stay within their limits on other rows."""

    @property
    def name(self) -> str:
        return self.candidate.recipe.name


@dataclass(frozen=True, eq=False)
class Validator:
    """Evaluates candidates on the validation rows, against today's outcomes and `standard`."""

    rows: Rows
    goal: Goal
    standard: tuple[Array, Performance]
    """The outcomes and performance from which losses are measured."""

    def evaluate(self, candidate: Candidate, outcome: Array, performance: Performance) -> Tried:
        rows, goal = self.rows, self.goal
        loss, loss_error = performance.loss(self.standard[1], rows)
        new, today, standard = map(self._means, (outcome, rows.outcome, self.standard[0]))
        gaps = {group: new[group] - new[goal.reference] for group in new}
        gains, z_scores = {}, {}
        for group in goal.groups:
            before = min(each[group] - each[goal.reference] for each in (today, standard))
            gains[group] = before - abs(gaps[group])
            gain_error = rows.gap(outcome - rows.outcome, group, goal.reference)[1]
            if gains[group] > max(MIN_GAIN * before, gain_error) and new[group] < today[group]:
                z_scores[group] = gains[group] / max(gain_error, 1e-300)
        harms = {group: new[group] - today[group] for group in goal.compared_groups}
        harmed = any(harm > goal.harm for harm in harms.values())
        eligible = bool(z_scores) and not harmed and loss <= goal.tolerance
        members = dict(zip(rows.groups, rows.weight @ rows.group_weights, strict=True))
        return Tried(
            candidate=candidate,
            performance=performance.value,
            loss=loss,
            loss_error=loss_error,
            gaps={g: goal.worse * gaps[g] for g in goal.compared_groups},
            group=max(z_scores or gains, key=(z_scores or gains).__getitem__, default=None),
            benefit=sum(members[group] * gain for group, gain in gains.items()),
            eligible=eligible,
            safe=eligible
            and loss + SAFE_Z * loss_error <= goal.tolerance
            and all(harms[group] + self._margin(outcome, group) <= goal.harm for group in harms),
        )

    def _margin(self, outcome: Array, group: str) -> float:
        """The one-sided margin of error of a group's harm.

        It is capped, or one small group's noise would leave no candidate safe.
        """
        rows = self.rows
        error = rows.error(rows.leverage[:, rows.groups.index(group)] * (outcome - rows.outcome))
        return min(SAFE_Z * error, self.goal.harm / 3)

    def _means(self, outcome: Array) -> dict[str, float]:
        """Each group's mean outcome, signed so that higher is worse."""
        means = self.goal.worse * (outcome @ self.rows.leverage)
        return dict(zip(self.rows.groups, means.tolist(), strict=True))


def finalists(tried: Sequence[Tried]) -> list[Tried]:
    """At most three, in order: the best without a penalty, the best of all, and the safest.

    The safest has the lowest upper confidence bound on its loss of performance.
    """
    eligible = [each for each in tried if each.eligible and each.benefit > 0]
    if not eligible:
        return []
    largest_gain = _best(eligible)
    enough = [each for each in eligible if each.benefit >= UNPENALISED_SHARE * largest_gain.benefit]
    plain = [each for each in enough if not each.candidate.recipe.penalty]
    plainest = [_best(plain)] if plain else []
    safest = min(enough, key=lambda each: each.loss + SAFE_Z * each.loss_error)
    return list(dict.fromkeys([*plainest, largest_gain, safest]))


def trade_offs(tried: Sequence[Tried]) -> list[Tried]:
    """Evenly spaced candidates on the Pareto frontier of performance lost against gap removed."""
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
    """Among near ties for the largest gain, prefer dropping a feature, then the least loss."""
    tried = [each for each in tried if each.safe] or tried
    most = max(each.benefit for each in tried)
    close = [each for each in tried if each.benefit >= TIE_SHARE * most]
    return min(close, key=lambda each: (not each.candidate.recipe.dropped, each.loss))


@dataclass(frozen=True, eq=False)
class Search:
    """Every candidate that was tried. Nothing here has seen a held-out row."""

    tried: list[Tried]
    inputs: Inputs
    copy: str | None
    """Without a truth: the best surrogate model of today's outcomes, from which losses are
    measured."""
    without_top_proxy: str | None
    """The unpenalised linear candidate that drops the strongest proxy feature of today's rule."""

    def scores(self, tried: Sequence[Tried], frame: pd.DataFrame) -> Array:
        """(candidates, n), for rows with the stored features."""
        return _scores([each.candidate for each in tried], self.inputs, frame)


def search(problem: Problem, seed: int) -> Search:
    train, choose, target = problem.train, problem.choose, problem.target
    train = train.take(np.isfinite(train.target) & (train.weight > 0))
    matrices = fit_inputs(train, problem.features, seed)
    matcher = RankMatcher(choose, problem.metric, seed)

    def assigned(candidates: list[Candidate]) -> Iterator[tuple[Array, Performance]]:
        return map(matcher.assign, _scores(candidates, matrices.inputs, choose.frame))

    def best(candidates: list[Candidate]) -> Candidate:
        return candidates[int(np.argmax([each.value for _, each in assigned(candidates)]))]

    penalised = _gap_to_penalise(train, problem.goal)
    # Today's rule may rest on more history than one period's truth can teach, so it is copied too.
    targets: dict[Target, Array] = {"outcome": train.outcome, target: train.target}
    glms = {name: Glm(matrices, values, train.weight) for name, values in targets.items()}
    drops = {
        name: features_to_drop(glm, penalised) if penalised else [] for name, glm in glms.items()
    }
    drops[target] = list(dict.fromkeys([*drops["outcome"][:1], *drops[target]]))
    candidates = [
        candidate
        for name, glm in glms.items()
        for candidate in linear_candidates(glm, matrices, name, drops[name], penalised)
    ]
    booster = Booster(matrices, train, target, seed)
    candidates += (plain := booster.plain())
    if penalised:
        candidates += booster.variants(best(plain), drops[target], penalised)

    copy, standard = None, (choose.outcome, matcher.today())
    if target == "outcome":
        closest = best([each for each in candidates if each.recipe.is_whole])
        copy, standard = closest.recipe.name, next(assigned([closest]))
    candidates += [_challenger(column, train) for column in problem.challengers]
    validator = Validator(choose, problem.goal, standard)
    tried = [
        validator.evaluate(c, *its) for c, its in zip(candidates, assigned(candidates), strict=True)
    ]
    top_proxy = next((each.name for each in tried if each.candidate.recipe.dropped), None)
    return Search(tried, matrices.inputs, copy, top_proxy)


def _scores(candidates: Sequence[Candidate], inputs: Inputs, frame: pd.DataFrame) -> Array:
    chunks = map(inputs.read, inputs.encoder.chunks(frame))
    return np.hstack([[each.score(chunk) for each in candidates] for chunk in chunks])


def _gap_to_penalise(train: Rows, goal: Goal) -> GapContrast | None:
    """One contrast for all the groups: the gradient of Σ members × gap², at today's outcomes."""
    if not goal.groups:
        return None
    each = goal.worse * np.array([train.contrast(group, goal.reference) for group in goal.groups])
    members = (train.weight @ train.group_weights)[list(map(train.groups.index, goal.groups))]
    pulls = np.abs(members * (each @ train.outcome)) + 1e-300
    return GapContrast(tuple(goal.groups), pulls / pulls.sum() @ each)


def _challenger(column: str, train: Rows) -> Candidate:
    """A user's score as a candidate, signed to rise with the outcome by rank covariance."""
    ranks = train.frame[column].rank().to_numpy()
    sign = 1.0 if np.cov(ranks, train.outcome)[0, 1] >= 0 else -1.0
    recipe = Recipe(family="challenger", column=column.removeprefix(CHALLENGER))
    return Candidate(recipe, partial(_column, column, sign))


def _column(column: str, sign: float, matrices: Matrices) -> Array:
    return sign * matrices.frame[column].to_numpy(np.float64)
