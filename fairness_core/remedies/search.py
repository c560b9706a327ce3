"""Fitting a search's candidates on the training rows, and measuring them on the validation rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairness_core.data.table import Array
from fairness_core.inference.ranges import critical_value
from fairness_core.remedies.applicants import from_points
from fairness_core.remedies.candidates import (
    Booster,
    Candidate,
    GapContrasts,
    Glm,
    features_to_drop,
    linear_candidates,
)
from fairness_core.remedies.evaluation import Performance, Rows, is_favourable, performance
from fairness_core.remedies.goal import Goal
from fairness_core.remedies.inputs import fit_inputs
from fairness_core.remedies.levelling import levelled
from fairness_core.remedies.problem import Comparison, Problem
from fairness_core.remedies.rule import Number, Rule
from fairness_core.remedies.search_and_survey_results import Recipe, Target
from fairness_core.remedies.small_changes import small_changes

MIN_GAIN = 0.1
"""The share of a gap that an alternative must remove. A judgement: adding plain noise to today's
decisions removes about 3% of a gap for each 1% of AUC, and that is no alternative."""
MIN_STEP, LARGE_STEP = 0.03, 0.2
"""Shares of a gap. To be worth its place in a rule, each change must remove the first and more than
chance could, or else the second. Both are judgements."""
SAFE_Z = 1.645
"""One-sided 95%: a loss this many standard errors inside the tolerance should stay inside it."""
RATE_SLACK, TOTAL_SLACK = 0.01, 0.005
"""How far a rule may be from today's rate of approval and, as a share, from today's total price."""
SCORE_SLACK = 0.02
"""The same for a mean score, in standard deviations. A judgement: about a point of a rate."""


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
    benefit_error: float
    within_limits: bool
    eligible: bool
    safe: bool
    """Whether its loss and its harm to others should stay within their limits on other rows."""
    idle: bool = False
    """Whether one of its changes does nothing for any gap, and would be credited by its name."""

    @property
    def recipe(self) -> Recipe:
        return self.candidate.recipe

    @property
    def name(self) -> str:
        return self.recipe.name


@dataclass(frozen=True, eq=False)
class Search:
    """Every candidate that was tried. Nothing here has seen a held-out row."""

    tried: list[Tried]
    refit: Tried
    """Today's outcomes fitted by all the features, with no change."""
    copy: Tried | None
    """Without a truth: the best surrogate model of today's outcomes, from which losses are
    measured."""


def set_on(candidate: Candidate, rows: Rows, problem: Problem) -> tuple[Rule, Array]:
    """The rule at these rows' rate or total, and the outcomes that it then gives them."""
    points = rows.applicants.points(candidate.rule)
    rise = -problem.goal.worse * candidate.recipe.moved
    rule = levelled(candidate.rule, points, rows, rise, problem.spec.outcome.threshold)
    return rule, from_points(rule, points)


def changes_volume(outcome: Array, rows: Rows, rule: Rule, z: float = 0.0) -> bool:
    """Whether the rate or total is further from today's than the slack and `z` standard errors."""
    change, error = rows.mean(outcome - rows.outcome)
    if rule.gives == "score":
        return abs(change) > SCORE_SLACK * rows.outcome.std() + z * error
    slack = RATE_SLACK if rule.gives == "decision" else TOTAL_SLACK * rows.mean(rows.outcome)[0]
    return abs(change) > slack + z * error


@dataclass(frozen=True, eq=False)
class Validator:
    """Evaluates candidates on the validation rows, against today's outcomes and `standard`."""

    problem: Problem
    standard: tuple[Array, Performance]
    """The outcomes and performance from which losses are measured."""

    def evaluate(self, candidate: Candidate, outcome: Array) -> Tried:
        problem, rows, goal = self.problem, self.problem.choose, self.problem.goal
        performed = performance(outcome, rows, problem.metric)
        loss, loss_error = performed.loss(self.standard[1], rows)
        new, today, standard = map(self._means, (outcome, rows.outcome, self.standard[0]))
        gaps = {group: new[group] - new[goal.reference] for group in new}
        gains, z_scores = {}, {}
        for group in goal.groups:
            before = min(each[group] - each[goal.reference] for each in (today, standard))
            gains[group] = before - abs(gaps[group])
            gain_error = rows.gap(outcome - rows.outcome, group, goal.reference)[1]
            if gains[group] > max(MIN_GAIN * before, gain_error) and new[group] < today[group]:
                z_scores[group] = gains[group] / max(gain_error, 1e-300)
        shared = max(new[goal.reference] - today[goal.reference], 0)
        harms = {group: new[group] - today[group] - shared for group in goal.compared_groups}
        eligible = (
            bool(z_scores)
            and loss <= goal.tolerance
            and not any(harm > goal.harm for harm in harms.values())
            and not (candidate.recipe.moved or changes_volume(outcome, rows, candidate.rule))
            and not any(_opens_gap(outcome, each) for each in (problem.own, *problem.others))
        )
        return Tried(
            candidate=candidate,
            performance=performed.value,
            loss=loss,
            loss_error=loss_error,
            gaps={g: goal.worse * gaps[g] for g in goal.compared_groups},
            group=max(z_scores or gains, key=(z_scores or gains).__getitem__, default=None),
            benefit=sum(rows.members[group] * gain for group, gain in gains.items()),
            benefit_error=rows.error(self._benefit_contrast * (outcome - rows.outcome)),
            within_limits=all(gaps[g] <= goal.limit for g in goal.groups)
            and self._ratios_pass(outcome),
            eligible=eligible,
            safe=eligible
            and loss + SAFE_Z * loss_error <= goal.tolerance
            and all(harms[group] + self._margin(outcome, group) <= goal.harm for group in harms),
        )

    @cached_property
    def _benefit_contrast(self) -> Array:
        rows, goal = self.problem.choose, self.problem.goal
        each = (rows.members[g] * rows.contrast(g, goal.reference) for g in goal.groups)
        return sum(each, np.zeros(len(rows)))

    def does_nothing(self, outcome: Array, without: Array) -> bool:
        """Whether a change leaves every gap about as it is `without` it."""
        rows, goal = self.problem.choose, self.problem.goal
        for group in goal.groups:
            gain, error = rows.gap(goal.worse * (without - outcome), group, goal.reference)
            today = abs(float(rows.contrast(group, goal.reference) @ rows.outcome))
            if gain > np.clip(critical_value() * error, MIN_STEP * today, LARGE_STEP * today):
                return False
        return True

    def _ratios_pass(self, outcome: Array) -> bool:
        spec, rows, goal = self.problem.spec, self.problem.choose, self.problem.goal
        if not spec.outcome.has_decision:
            return True
        rates = dict(zip(rows.groups, is_favourable(outcome, spec) @ rows.leverage, strict=True))
        least = spec.policy.min_impact_ratio * rates[goal.reference]
        return all(rates[group] >= least for group in goal.groups)

    def _margin(self, outcome: Array, group: str) -> float:
        """The one-sided margin of error of a group's harm.

        It is capped, or one small group's noise would leave no candidate safe.
        """
        rows = self.problem.choose
        error = rows.error(rows.leverage[:, rows.groups.index(group)] * (outcome - rows.outcome))
        return min(SAFE_Z * error, self.problem.goal.harm / 3)

    def _means(self, outcome: Array) -> dict[str, float]:
        """Each group's mean outcome, signed so that higher is worse."""
        rows = self.problem.choose
        means = self.problem.goal.worse * (outcome @ rows.leverage)
        return dict(zip(rows.groups, means.tolist(), strict=True))


def _opens_gap(outcome: Array, by: Comparison) -> bool:
    rows, goal = by.choose, by.goal
    for group in goal.compared_groups:
        before = float(rows.contrast(group, goal.reference) @ rows.outcome)
        change, error = rows.gap(outcome[by.in_choose] - rows.outcome, group, goal.reference)
        if goal.opens(before, before + change, is_clear=abs(change) > SAFE_Z * error):
            return True
    return False


def search(problem: Problem) -> Search:
    choose, outcomes = problem.choose, dict[Recipe, Array]()

    def outcome(candidate: Candidate) -> Array:
        if candidate.recipe not in outcomes:
            outcomes[candidate.recipe] = set_on(candidate, choose, problem)[1]
        return outcomes[candidate.recipe]

    def best(candidates: list[Candidate]) -> Candidate:
        return max(candidates, key=lambda c: performance(outcome(c), choose, problem.metric).value)

    candidates = list(_candidates(problem, best))
    copy = None
    if problem.target == "outcome":
        copy = best([each for each in candidates if each.recipe.is_whole])
    standard = outcome(copy) if copy else choose.outcome
    validator = Validator(problem, (standard, performance(standard, choose, problem.metric)))
    tried: dict[Recipe, Tried] = {}
    for each in candidates:
        tried[each.recipe] = validator.evaluate(each, outcome(each))
        if (parent := each.recipe.parent) and not each.recipe.moved:
            idle = tried[parent].idle or validator.does_nothing(outcome(each), outcomes[parent])
            tried[each.recipe] = replace(tried[each.recipe], idle=idle)
    found = list(tried.values())
    return Search(found, refit=found[0], copy=tried[copy.recipe] if copy else None)


def _candidates(
    problem: Problem, best: Callable[[list[Candidate]], Candidate]
) -> Iterator[Candidate]:
    """The plain refit first, and each after its parent. `best` picks the most accurate of some."""
    target, blank, seed = problem.target, problem.blank, problem.spec.seed
    train, least = problem.train, problem.spec.policy.min_cell
    train = train.take(np.isfinite(train.target) & (train.weight > 0))
    inputs, is_price = fit_inputs(train, problem.features, least), blank.gives == "price"
    penalised = _gaps_to_penalise(train, problem.goal)
    # Today's rule may rest on more history than one period's truth can teach, so it is copied too.
    targets: dict[Target, Array] = {"outcome": train.outcome, target: train.target}
    glms = {name: Glm(inputs, values, seed, is_price=is_price) for name, values in targets.items()}
    drops = {name: _drops(glm, penalised) for name, glm in glms.items()}
    drops[target] = list(dict.fromkeys([*drops["outcome"][:1], *drops[target]]))

    refit, *copies = linear_candidates(
        glms["outcome"], "outcome", blank, drops["outcome"], penalised
    )
    yield from (refit, *copies)
    if penalised:
        carried = penalised.contrasts.sum(axis=0)
        yield from small_changes(refit, glms["outcome"], carried, problem.goal.worse)
    if target != "outcome":
        # Prices that vary less than the risk does are a choice of the insurer's, which is kept.
        ratio = glms["outcome"].spread / (glms[target].spread or 1)
        tempering = min(ratio, 1) if is_price else 1
        yield from linear_candidates(
            glms[target], target, blank, drops[target], penalised, tempering
        )
    if not is_price:  # A price must be a table of relativities, to be filed.
        booster = Booster(glms[target].inputs, target, blank, seed, least)
        yield from (plain := booster.plain())
        if penalised:
            yield from booster.variants(best(plain), drops[target], penalised)
    yield from (_challenger(column, train, blank) for column in problem.challengers)


def _drops(glm: Glm, penalised: GapContrasts | None) -> list[tuple[str, ...]]:
    """The strongest proxies for the most affected group, and then the strongest for each other."""
    if not penalised:
        return []
    lead, *others = (features_to_drop(glm, contrast) for contrast in penalised.contrasts)
    return list(dict.fromkeys([*lead, *(each for sets in others for each in sets[:1])]))


def _gaps_to_penalise(train: Rows, goal: Goal) -> GapContrasts | None:
    """The groups in order of their members times their gap."""
    if not goal.groups:
        return None
    contrasts = {g: goal.worse * train.contrast(g, goal.reference) for g in goal.groups}
    groups = sorted(contrasts, key=lambda g: -train.members[g] * (contrasts[g] @ train.outcome))
    return GapContrasts(tuple(groups), np.array([contrasts[group] for group in groups]))


def _challenger(column: str, train: Rows, blank: Rule) -> Candidate:
    """A user's score as a candidate, signed to rise with the outcome by rank covariance."""
    ranks = train.applicants.frame[column].rank().to_numpy()
    term = Number(feature=column, sign=1 if np.cov(ranks, train.outcome)[0, 1] >= 0 else -1)
    return Candidate(
        Recipe(family="challenger", column=column), blank.model_copy(update={"terms": [term]})
    )
