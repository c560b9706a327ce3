"""The candidates of a search. Group weights steer their training, and never reach a score."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from fairness_core.data.columns import FEATURE
from fairness_core.data.table import Array
from fairness_core.remedies.inputs import Matrices
from fairness_core.remedies.linear import RIDGE, Glm
from fairness_core.remedies.performance import Dealer
from fairness_core.remedies.results import Recipe, Target
from fairness_core.remedies.rows import Rows

MAX_SUSPECTS, MAX_DROPPED = 12, 4
"""How many features are dropped or coarsened singly, and at most together. A judgement: features
are ranked by the gap that they carry, and the later ones carry next to none."""
BOOSTED_SUSPECTS = 2
"""The same for boosted models, each of which costs a fit of its own."""
LINEAR_PENALTIES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.75, 0.9, 1.05, 1.2)
BOOSTED_PENALTIES = (0.15, 0.3, 0.45, 0.6, 0.8, 1.0)
"""Shares of the gap to aim at. A path overshoots 1 because it does less outside its training."""
STEPS = np.linspace(0, 4, 13)
"""Penalties to look among, as multiples of that which closes the gap in scores. Adult needs 2."""
TREES: dict[str, dict[str, Any]] = {
    "light": {"max_leaf_nodes": 24, "max_iter": 70, "learning_rate": 0.13},
    "strong": {"max_leaf_nodes": 6, "max_iter": 40, "learning_rate": 0.15},
}
"""A judgement: near scikit-learn's defaults, and a small model for small books."""


@dataclass(frozen=True, eq=False)
class Candidate:
    recipe: Recipe
    score: Callable[[Matrices], Array]


class Aim(NamedTuple):
    """The groups that are treated worse, and the training rows' c such that c · score is a gap."""

    groups: tuple[str, ...]
    contrast: Array


def suspects(glm: Glm, aim: Aim) -> list[tuple[str, ...]]:
    """Sets of features to drop: the best stand-in, the best two and so on, then others alone.

    The best stand-in carries the most gap for the fit that it adds.
    """
    removals = glm.removals(aim.contrast)
    # Without a floor, a feature of pure noise would rank first: it costs nothing at all.
    floor = sum(fit for _, fit in removals.values()) / 100 + 1e-300
    carrying = [column for column, (gap, _) in removals.items() if gap > 0]
    carrying.sort(key=lambda column: -removals[column][0] / (removals[column][1] + floor))
    together = [tuple(carrying[:size]) for size in range(1, min(len(carrying), MAX_DROPPED) + 1)]
    alone = sorted(removals, key=lambda column: -abs(removals[column][0]))[:MAX_SUSPECTS]
    sets = dict.fromkeys([*together, *((column,) for column in alone)])
    return [each for each in sets if len(each) < len(removals)]


def linear_candidates(
    glm: Glm, matrices: Matrices, target: Target, drops: list[tuple[str, ...]], aim: Aim | None
) -> Iterator[Candidate]:
    def candidate(beta: Array, **how: Any) -> Candidate:
        return Candidate(_recipe("linear", target, **how), partial(_linear, beta.astype("f4")))

    for ridge in RIDGE:
        for dropped in [(), *drops]:
            yield candidate(glm.fit(dropped, (), ridge), regularisation=ridge, dropped=dropped)
    for columns in drops:
        if all(column in matrices.inputs.edges for column in columns):
            yield candidate(glm.fit((), columns), regularisation="light", coarsened=columns)
    if not aim:
        return
    for dropped, ridge in product([(), *drops[:1]], RIDGE):
        beta, path = glm.fit(dropped, (), ridge), glm.penalty_path(aim.contrast, dropped, ridge)
        how = {"regularisation": ridge, "dropped": dropped, "penalty_for": aim.groups}
        for penalty in LINEAR_PENALTIES:
            yield candidate(beta + penalty * path, penalty=penalty, **how)


@dataclass(frozen=True, eq=False)
class Booster:
    """The boosted family, by squared error so that a penalty is only a change of target."""

    matrices: Matrices
    train: Rows
    target: Target
    seed: int

    def plain(self) -> list[Candidate]:
        """All features, at each strength of regularisation."""
        return [self._candidate(self.train.target, strength) for strength in TREES]

    def variants(
        self, plain: Candidate, drops: list[tuple[str, ...]], aim: Aim
    ) -> Iterator[Candidate]:
        strength, target = str(plain.recipe.regularisation), self.train.target
        for dropped in drops[:BOOSTED_SUSPECTS]:
            yield self._candidate(target, strength, dropped=dropped)
        for columns in drops[:1]:
            if columns[0] in self.matrices.inputs.edges:
                yield self._candidate(target, strength, coarsened=columns)
        # Squared error plus λ times the gap is squared error on a target less λ c. Only the part
        # of c that features can predict matters to the fit; the rest would be noise in the trees.
        groups, contrast = aim
        per_row = contrast * self.train.weight.sum() / self.train.weight
        smooth = self._candidate(per_row, strength, stop_early=True).score(self.matrices)
        for share, step in self._steps(plain.score(self.matrices), smooth, contrast):
            yield self._candidate(
                target - step * smooth, strength, penalty=share, penalty_for=groups
            )

    def _steps(self, score: Array, smooth: Array, contrast: Array) -> list[tuple[float, float]]:
        """Each share of the gap in dealt outcomes, and the λ that would remove it.

        Closing the gap in mean score is not enough: on Adult it leaves half of that in approvals.
        """
        if min(contrast @ score, contrast @ smooth) <= 0:
            return []
        steps, dealer = (
            STEPS * (contrast @ score) / (contrast @ smooth),
            Dealer(self.train, "correlation", self.seed),
        )
        gaps = np.array([contrast @ dealer.deal(score - step * smooth)[0] for step in steps])
        removed = np.maximum.accumulate(gaps[0] - gaps)
        return [(each, np.interp(each * gaps[0], removed, steps)) for each in BOOSTED_PENALTIES]

    def _candidate(
        self, target: Array, strength: str, *, stop_early: bool = False, **how: Any
    ) -> Candidate:
        inputs, coarsened = self.matrices.inputs, how.get("coarsened", ())
        used = [column for column in inputs.features if column not in how.get("dropped", ())]
        categorical = [c in inputs.level_means and c not in inputs.wide for c in used]
        model = HistGradientBoostingRegressor(
            categorical_features=np.array(categorical),
            early_stopping=stop_early,
            n_iter_no_change=5,
            random_state=self.seed,
            **TREES[strength],
        )
        weight = self.train.weight if np.ptp(self.train.weight) else None
        model.fit(self.matrices.for_trees(used, coarsened), target, sample_weight=weight)
        recipe = _recipe("boosted", self.target, regularisation=strength, **how)
        return Candidate(recipe, partial(_boosted, model, used, coarsened))


def _recipe(family: Any, target: Target, **how: Any) -> Recipe:
    """With the features under the user's own names."""
    for key in ("dropped", "coarsened"):
        how[key] = tuple(column.removeprefix(FEATURE) for column in how.get(key, ()))
    return Recipe(family=family, target=target, **how)


def _linear(beta: Array, matrices: Matrices) -> Array:
    return matrices.linear @ beta


def _boosted(model: Any, used: list[str], coarsened: tuple[str, ...], matrices: Matrices) -> Array:
    return model.predict(matrices.for_trees(used, coarsened))
