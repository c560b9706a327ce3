"""The candidate models of a search: GLMs and gradient-boosted trees, with their fairer variants.

A variant drops features, bins them, or is trained with a penalty on the gap. Group weights are used
in training only, and are never an input to a score.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression

from fairness_core.data.columns import FEATURE
from fairness_core.data.table import Array
from fairness_core.remedies.evaluation import RankMatcher, Rows
from fairness_core.remedies.inputs import Matrices
from fairness_core.remedies.search_and_survey_results import Recipe, Target

RIDGE = {"light": 1e-3, "strong": 0.05}
"""Per unit of the rows' total weight. A judgement: the first only steadies the fit, and the second
flattens rare levels and the bends of the splines."""
MAX_SINGLE_DROPS, MAX_DROPPED = 12, 4
"""How many features are dropped or coarsened singly, and at most together. A judgement: features
are ranked by the gap that they carry, and the later ones carry next to none."""
BOOSTED_DROPS = 2
"""How many sets of features are dropped from a boosted model. Each costs a fit of its own."""
LINEAR_PENALTIES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.75, 0.9, 1.05, 1.2)
"""The shares of the training rows' gap that a penalty aims to remove. They go past 1 because a
penalty removes less out of sample."""
BOOSTED_PENALTIES = (0.15, 0.3, 0.45, 0.6, 0.8, 1.0)
"""The same for boosted models."""
STEPS = np.linspace(0, 4, 13)
"""The grid of penalty weights λ, as multiples of the one that closes the gap in mean score. Adult
needs 2."""
TREES: dict[str, dict[str, Any]] = {
    "light": {"max_leaf_nodes": 24, "max_iter": 70, "learning_rate": 0.13},
    "strong": {"max_leaf_nodes": 6, "max_iter": 40, "learning_rate": 0.15},
}
"""A judgement: near scikit-learn's defaults, and a small model for small books."""


class Glm:
    """A logistic regression, or least squares on an amount or its logarithm, with splines.

    A variant minimises the quadratic approximation of the loss at the full model's optimum, so it
    costs one small solve and no pass over the rows.
    """

    def __init__(self, matrices: Matrices, target: Array, weight: Array) -> None:
        self._inputs = matrices.inputs
        response, self._curvature = _working_response(matrices, target, weight / weight.mean())
        share = weight * self._curvature
        share /= share.sum()
        self._design = matrices.linear - (share @ matrices.linear).astype(np.float32)
        scaled = self._design * np.sqrt(share, dtype=np.float32)[:, None]
        self._gram = (scaled.T @ scaled).astype(np.float64)
        self._moments = self._cross(share * (response - share @ response))

    def fit(
        self, dropped: Sequence[str] = (), coarsened: Sequence[str] = (), ridge: str = "light"
    ) -> Array:
        """The coefficients of every column of the linear matrix; zero for those left out."""
        return self._solve(self._moments, dropped, coarsened, ridge)

    def penalty_path(self, contrast: Array, dropped: Sequence[str], ridge: str) -> Array:
        """How the coefficients move as a penalty on the gap in mean prediction grows.

        With g the gradient of that gap and H the loss's Hessian, the path is β - λ H⁻¹ g. It is
        scaled so that one whole step closes the training rows' gap in scores.
        """
        direction = self._solve(self._cross(contrast * self._curvature), dropped, (), ridge)
        gaps = self._cross(contrast)
        reach = gaps @ direction
        return -direction * (gaps @ self.fit(dropped, (), ridge)) / reach if reach else direction

    def removals(self, contrast: Array) -> dict[str, tuple[float, float]]:
        """For each feature, the gap in scores and the fit that are lost if it is dropped.

        Both come from the full model's inverse Hessian, as in a Wald test, with no refitting.
        """
        width = self._inputs.encoder.width
        inverse = np.linalg.inv(self._gram[:width, :width] + RIDGE["light"] * np.eye(width))
        beta, gaps = self.fit()[:width], self._cross(contrast)[:width] @ inverse
        found = {}
        for column, own in self._inputs.encoder.spans.items():
            if own.stop > own.start:
                pull = np.linalg.solve(inverse[own, own], beta[own])
                found[column] = float(gaps[own] @ pull), float(beta[own] @ pull)
        return found

    def _cross(self, values: Array) -> Array:
        return (values.astype(np.float32) @ self._design).astype(np.float64)

    def _solve(
        self, moments: Array, dropped: Sequence[str], coarsened: Sequence[str], ridge: str
    ) -> Array:
        used = np.zeros(len(moments), dtype=bool)
        for column, own in self._inputs.encoder.spans.items():
            used[self._inputs.band_spans[column] if column in coarsened else own] = (
                column not in dropped
            )
        gram = self._gram[np.ix_(used, used)] + RIDGE[ridge] * np.eye(used.sum())
        beta = np.zeros(len(moments))
        beta[used] = solve(gram, moments[used], assume_a="sym")
        return beta


def _working_response(matrices: Matrices, target: Array, weight: Array) -> tuple[Array, Array]:
    """The response and row weights of the last step of iteratively reweighted least squares."""
    if not np.isin(target, (0, 1)).all():
        # Tariffs multiply their factors, and only the order of the scores is used.
        return np.log(target) if target.min() > 0 else target, np.ones(len(target))
    design = matrices.linear[:, : matrices.inputs.encoder.width].astype(np.float64)
    strength = RIDGE["light"] * len(target) * target.var()
    fit = LogisticRegression(C=1 / strength, solver="newton-cholesky", tol=1e-3)
    score = fit.fit(design, target, sample_weight=weight).decision_function(design)
    chance = expit(score)
    curvature = np.maximum(chance * (1 - chance), 1e-6)
    return score + (target - chance) / curvature, curvature


@dataclass(frozen=True, eq=False)
class Candidate:
    recipe: Recipe
    score: Callable[[Matrices], Array]


class GapContrast(NamedTuple):
    """The disadvantaged groups, and the contrast c over training rows whose gap is c · score."""

    groups: tuple[str, ...]
    contrast: Array


def features_to_drop(glm: Glm, penalised: GapContrast) -> list[tuple[str, ...]]:
    """Sets of features to drop: the strongest proxy, the strongest two and so on, then singles.

    A feature is ranked as a proxy by the gap that dropping it removes, over the fit that is lost.
    """
    removals = glm.removals(penalised.contrast)
    # Without a floor, a feature of pure noise would rank first: it costs nothing at all.
    floor = sum(fit for _, fit in removals.values()) / 100 + 1e-300
    carrying = [column for column, (gap, _) in removals.items() if gap > 0]
    carrying.sort(key=lambda column: -removals[column][0] / (removals[column][1] + floor))
    together = [tuple(carrying[:size]) for size in range(1, min(len(carrying), MAX_DROPPED) + 1)]
    alone = sorted(removals, key=lambda column: -abs(removals[column][0]))[:MAX_SINGLE_DROPS]
    sets = dict.fromkeys([*together, *((column,) for column in alone)])
    return [each for each in sets if len(each) < len(removals)]


def linear_candidates(
    glm: Glm,
    matrices: Matrices,
    target: Target,
    drops: list[tuple[str, ...]],
    penalised: GapContrast | None,
) -> Iterator[Candidate]:
    def candidate(beta: Array, **how: Any) -> Candidate:
        return Candidate(_recipe("linear", target, **how), partial(_linear, beta.astype("f4")))

    for ridge in RIDGE:
        for dropped in [(), *drops]:
            yield candidate(glm.fit(dropped, (), ridge), regularisation=ridge, dropped=dropped)
    for columns in drops:
        if all(column in matrices.inputs.edges for column in columns):
            yield candidate(glm.fit((), columns), regularisation="light", coarsened=columns)
    if not penalised:
        return
    for dropped, ridge in product([(), *drops[:1]], RIDGE):
        beta, path = (
            glm.fit(dropped, (), ridge),
            glm.penalty_path(penalised.contrast, dropped, ridge),
        )
        how = {"regularisation": ridge, "dropped": dropped, "penalty_for": penalised.groups}
        for penalty in LINEAR_PENALTIES:
            yield candidate(beta + penalty * path, penalty=penalty, **how)


@dataclass(frozen=True, eq=False)
class Booster:
    """Gradient-boosted candidates. With squared error, a gap penalty only shifts the target."""

    matrices: Matrices
    train: Rows
    target: Target
    seed: int

    def plain(self) -> list[Candidate]:
        """All features, at each strength of regularisation."""
        return [self._candidate(self.train.target, strength) for strength in TREES]

    def variants(
        self, plain: Candidate, drops: list[tuple[str, ...]], penalised: GapContrast
    ) -> Iterator[Candidate]:
        strength, target = str(plain.recipe.regularisation), self.train.target
        for dropped in drops[:BOOSTED_DROPS]:
            yield self._candidate(target, strength, dropped=dropped)
        for columns in drops[:1]:
            if columns[0] in self.matrices.inputs.edges:
                yield self._candidate(target, strength, coarsened=columns)
        # Squared error plus λ times the gap is squared error on a target less λ c. Only the part
        # of c that features can predict matters to the fit; the rest would be noise in the trees.
        groups, contrast = penalised
        per_row = contrast * self.train.weight.sum() / self.train.weight
        smooth = self._candidate(per_row, strength, stop_early=True).score(self.matrices)
        for share, step in self._steps(plain.score(self.matrices), smooth, contrast):
            yield self._candidate(
                target - step * smooth, strength, penalty=share, penalty_for=groups
            )

    def _steps(self, score: Array, smooth: Array, contrast: Array) -> list[tuple[float, float]]:
        """For each share of the gap in outcomes, the penalty weight λ that would remove it.

        Closing the gap in mean score is not enough: on Adult it leaves half of that in approvals.
        """
        if min(contrast @ score, contrast @ smooth) <= 0:
            return []
        steps, matcher = (
            STEPS * (contrast @ score) / (contrast @ smooth),
            RankMatcher(self.train, "correlation", self.seed),
        )
        gaps = np.array([contrast @ matcher.assign(score - step * smooth)[0] for step in steps])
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
    """A candidate's recipe, with the features under the user's own names."""
    for key in ("dropped", "coarsened"):
        how[key] = tuple(column.removeprefix(FEATURE) for column in how.get(key, ()))
    return Recipe(family=family, target=target, **how)


def _linear(beta: Array, matrices: Matrices) -> Array:
    return matrices.linear @ beta


def _boosted(model: Any, used: list[str], coarsened: tuple[str, ...], matrices: Matrices) -> Array:
    return model.predict(matrices.for_trees(used, coarsened))
