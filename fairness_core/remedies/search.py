"""The search itself: fit candidates on the training rows, and try them on those for choosing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from fairness_core.data.columns import CHALLENGER
from fairness_core.data.table import Array
from fairness_core.remedies.candidates import Aim, Booster, Candidate, linear_candidates, suspects
from fairness_core.remedies.choice import Chooser, Goal, Tried
from fairness_core.remedies.inputs import Inputs, Matrices, fit_inputs
from fairness_core.remedies.linear import Glm
from fairness_core.remedies.performance import Dealer, Performance
from fairness_core.remedies.problem import Problem
from fairness_core.remedies.results import Recipe, Target
from fairness_core.remedies.rows import Rows


@dataclass(frozen=True, eq=False)
class Search:
    """Every candidate that was tried. Nothing here has seen a held-out row."""

    tried: list[Tried]
    inputs: Inputs
    copy: str | None
    """Without a truth: the closest copy of today's outcomes, from which losses are measured."""
    without_suspect: str | None
    """The plain linear candidate that drops the best stand-in of today's rule."""

    def scores(self, tried: Sequence[Tried], frame: pd.DataFrame) -> Array:
        """(candidates, n), for rows with the stored features."""
        return _scores([each.candidate for each in tried], self.inputs, frame)


def search(problem: Problem, seed: int) -> Search:
    train, choose, target = problem.train, problem.choose, problem.target
    train = train.take(np.isfinite(train.target) & (train.weight > 0))
    matrices = fit_inputs(train, problem.features, seed)
    dealer = Dealer(choose, problem.metric, seed)

    def dealt(candidates: list[Candidate]) -> Iterator[tuple[Array, Performance]]:
        return map(dealer.deal, _scores(candidates, matrices.inputs, choose.frame))

    def best(candidates: list[Candidate]) -> Candidate:
        return candidates[int(np.argmax([each.value for _, each in dealt(candidates)]))]

    aim = _aim(train, problem.goal)
    # Today's rule may rest on more history than one period's truth can teach, so it is copied too.
    targets: dict[Target, Array] = {"outcome": train.outcome, target: train.target}
    glms = {name: Glm(matrices, values, train.weight) for name, values in targets.items()}
    drops = {name: suspects(glm, aim) if aim else [] for name, glm in glms.items()}
    drops[target] = list(dict.fromkeys([*drops["outcome"][:1], *drops[target]]))
    candidates = [
        candidate
        for name, glm in glms.items()
        for candidate in linear_candidates(glm, matrices, name, drops[name], aim)
    ]
    booster = Booster(matrices, train, target, seed)
    candidates += (plain := booster.plain())
    if aim:
        candidates += booster.variants(best(plain), drops[target], aim)

    copy, standard = None, (choose.outcome, dealer.today())
    if target == "outcome":
        closest = best([each for each in candidates if each.recipe.is_whole])
        copy, standard = closest.recipe.name, next(dealt([closest]))
    candidates += [_challenger(column, train) for column in problem.challengers]
    chooser = Chooser(choose, problem.goal, standard)
    tried = [chooser.try_out(c, *its) for c, its in zip(candidates, dealt(candidates), strict=True)]
    suspect = next((each.name for each in tried if each.candidate.recipe.dropped), None)
    return Search(tried, matrices.inputs, copy, suspect)


def _scores(candidates: Sequence[Candidate], inputs: Inputs, frame: pd.DataFrame) -> Array:
    chunks = map(inputs.read, inputs.encoder.chunks(frame))
    return np.hstack([[each.score(chunk) for each in candidates] for chunk in chunks])


def _aim(train: Rows, goal: Goal) -> Aim | None:
    """The gradient of the members' summed squared gaps, at today's outcomes."""
    if not goal.groups:
        return None
    each = goal.worse * np.array([train.contrast(group, goal.reference) for group in goal.groups])
    members = (train.weight @ train.group_weights)[list(map(train.groups.index, goal.groups))]
    pulls = np.abs(members * (each @ train.outcome)) + 1e-300
    return Aim(tuple(goal.groups), pulls / pulls.sum() @ each)


def _challenger(column: str, train: Rows) -> Candidate:
    """A user's score may run either way: a credit score falls as the price rises."""
    ranks = train.frame[column].rank().to_numpy()
    sign = 1.0 if np.cov(ranks, train.outcome)[0, 1] >= 0 else -1.0
    recipe = Recipe(family="challenger", column=column.removeprefix(CHALLENGER))
    return Candidate(recipe, partial(_column, column, sign))


def _column(column: str, sign: float, matrices: Matrices) -> Array:
    return sign * matrices.frame[column].to_numpy(np.float64)
