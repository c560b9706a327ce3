"""The fitted candidates of a search: GLMs and gradient-boosted trees, with their fairer variants.

A variant drops features, or is trained with a penalty on the gap. Group weights are used in
training only, and are never an input to a rule.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve
from scipy.special import expit, logit
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

from fairness_core.data.table import Array
from fairness_core.remedies.applicants import from_points
from fairness_core.remedies.evaluation import Rows
from fairness_core.remedies.inputs import Inputs, credible_means
from fairness_core.remedies.levelling import levelled, tabulated
from fairness_core.remedies.rule import Curve, Number, Rule, Term, Tree
from fairness_core.remedies.search_and_survey_results import Recipe, Target

RIDGE = {"light": 1e-3, "strong": 0.05}
"""Per unit of the rows' total weight. A judgement: the first only steadies the fit, and the second
flattens rare levels and the bends of the splines."""
COPY_RIDGE = 1e-5
"""In place of the first, for a copy of today's amounts, which have little noise to overfit."""
MAX_SINGLE_DROPS, MAX_DROPPED = 8, 4
"""How many features are dropped singly, and at most together. A judgement: features are ranked by
the gap that they carry, and the later ones carry next to none."""
BOOSTED_DROPS = 2
"""How many sets of features are dropped from a boosted model. Each costs a fit of its own."""
LINEAR_PENALTIES = (0.2, 0.3, 0.4, 0.5, 0.6, 0.75, 0.9, 1.05, 1.2)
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
MIN_LEAF = 20
"""scikit-learn's default."""
Tables = dict[str, Array]
"""By feature, the entries of its table on the scale of the linear predictor."""


class Candidate(NamedTuple):
    """A rule whose cutoff, base rate or scale is yet to be set."""

    recipe: Recipe
    rule: Rule


class GapContrasts(NamedTuple):
    """Groups, the most affected first, and the (K, n) contrasts whose gaps are c · score."""

    groups: tuple[str, ...]
    contrasts: Array

    @property
    def lead(self) -> "GapContrasts":
        return GapContrasts(self.groups[:1], self.contrasts[:1])


class Glm:
    """A Poisson regression for a price, a logistic one for a yes-or-no target, or least squares.

    A variant minimises the quadratic approximation of the loss at the full model's optimum, so it
    costs one small solve and no pass over the rows.
    """

    def __init__(self, inputs: Inputs, target: Array, seed: int, *, is_price: bool) -> None:
        weight = inputs.train.weight / inputs.train.weight.mean()
        self._link = "log" if is_price else "logit" if np.isin(target, (0, 1)).all() else "none"
        is_copy = target is inputs.train.outcome and self._link != "logit"
        self._ridge = RIDGE | ({"light": COPY_RIDGE} if is_copy else {})
        if any(layout.is_wide for layout in inputs.layouts.values()):
            score, response, curvature = self._last_step(inputs.design(), target, weight)
            inputs = inputs.with_residuals(response - score, weight * curvature, seed)
        self.inputs, design = inputs, inputs.design()
        _, response, self._curvature = self._last_step(design, target, weight)
        share = weight * self._curvature
        share /= share.sum()
        self._centre, self._mean = share @ design, float(share @ response)
        self._design = design - self._centre
        self._gram = (self._design.T * share) @ self._design
        self._moments = (share * (response - self._mean)) @ self._design

    def fit(self, dropped: Sequence[str] = (), ridge: str = "light") -> Array:
        """The coefficients of every column of the design matrix; zero for those left out."""
        return self._solve(self._moments, dropped, ridge)

    def intercept(self, beta: Array) -> float:
        return self._mean - float(self._centre @ beta)

    def tables(self, beta: Array, dropped: Sequence[str] = ()) -> Tables:
        return {
            name: self.inputs.layouts[name].basis @ beta[own]
            for name, own in self.inputs.spans.items()
            if name not in dropped
        }

    @cached_property
    def spread(self) -> float:
        """The standard deviation of the whole model's linear predictor."""
        return float(np.sqrt(np.cov(self._design @ self.fit(), aweights=self.inputs.train.weight)))

    def penalty_path(self, contrasts: Array, dropped: Sequence[str], ridge: str) -> Array:
        """How the coefficients move as penalties on the gaps in mean prediction grow.

        With G the gradients of those gaps and H the loss's Hessian, the path is β - H⁻¹ G λ. The
        weights λ are such that one whole step closes each group's gap in the training rows' scores.
        """
        directions = self._solve(((contrasts * self._curvature) @ self._design).T, dropped, ridge)
        gaps = contrasts @ self._design
        to_close = np.maximum(gaps @ self.fit(dropped, ridge), 0)
        return -directions @ np.linalg.lstsq(gaps @ directions, to_close)[0]

    def removals(self, contrast: Array) -> dict[str, tuple[float, float]]:
        """For each feature, the gap in scores and the fit that are lost if it is dropped.

        Both come from the full model's inverse Hessian, as in a Wald test, with no refitting.
        """
        inverse = np.linalg.inv(self._gram + self._ridge["light"] * np.eye(len(self._gram)))
        beta, gaps = self.fit(), contrast @ self._design @ inverse
        found = {}
        for name, own in self.inputs.spans.items():
            if own.stop > own.start:
                pull = np.linalg.solve(inverse[own, own], beta[own])
                found[name] = float(gaps[own] @ pull), float(beta[own] @ pull)
        return found

    def _solve(self, moments: Array, dropped: Sequence[str], ridge: str) -> Array:
        used = np.ones(len(moments), dtype=bool)
        for name in dropped:
            used[self.inputs.spans[name]] = False
        gram = self._gram[np.ix_(used, used)] + self._ridge[ridge] * np.eye(used.sum())
        beta = np.zeros(moments.shape)
        beta[used] = solve(gram, moments[used], assume_a="sym")
        return beta

    def _last_step(self, design: Array, target: Array, weight: Array) -> tuple[Array, Array, Array]:
        """The linear predictor, working response and weights at which IRLS ends."""
        ridge, newton = self._ridge["light"], {"solver": "newton-cholesky", "tol": 1e-4}
        design = design if design.shape[1] else np.zeros((len(design), 1))
        if self._link == "none":
            # A probability adds up its factors on the scale of log odds.
            target = logit(target) if 0 < target.min() <= target.max() < 1 else target
            score = Ridge(ridge * len(target)).fit(design, target, weight).predict(design)
            return score, target, np.ones(len(target))
        if self._link == "log":
            target = target / np.average(target, weights=weight)
            model = PoissonRegressor(alpha=ridge, **newton).fit(design, target, weight)
            score = design @ model.coef_ + model.intercept_
            mean = curvature = np.exp(score)
        else:
            model = LogisticRegression(C=1 / (ridge * len(target) * target.var()), **newton)
            score = model.fit(design, target, weight).decision_function(design)
            mean = expit(score)
            curvature = np.maximum(mean * (1 - mean), 1e-6)
        return score, score + (target - mean) / curvature, curvature


def features_to_drop(glm: Glm, contrast: Array) -> list[tuple[str, ...]]:
    """Sets of features to drop: the strongest proxy, the strongest two and so on, then singles.

    A feature is ranked as a proxy by the gap that dropping it removes, over the fit that is lost.
    """
    removals = glm.removals(contrast)
    # Without a floor, a feature of pure noise would rank first: it costs nothing at all.
    floor = sum(fit for _, fit in removals.values()) / 100 + 1e-300
    carrying = [name for name, (gap, _) in removals.items() if gap > 0]
    carrying.sort(key=lambda name: -removals[name][0] / (removals[name][1] + floor))
    together = [tuple(carrying[:size]) for size in range(1, min(len(carrying), MAX_DROPPED) + 1)]
    alone = sorted(removals, key=lambda name: -abs(removals[name][0]))[:MAX_SINGLE_DROPS]
    sets = dict.fromkeys([*together, *((name,) for name in alone)])
    return [each for each in sets if len(each) < len(removals)]


def linear_candidates(
    glm: Glm,
    target: Target,
    blank: Rule,
    drops: list[tuple[str, ...]],
    penalised: GapContrasts | None,
    tempering: float = 1.0,
) -> Iterator[Candidate]:
    """`blank` is a rule without terms. Every coefficient is multiplied by `tempering`."""

    def candidate(beta: Array, **how: Any) -> Candidate:
        rule = tabulated(blank, glm.inputs, glm.tables(tempering * beta, how["dropped"]))
        return Candidate(Recipe(family="linear", target=target, **how), rule)

    # Today's outcomes are no noisy sample of the rule, so their copy needs no strong ridge.
    ridges = ["light"] if target == "outcome" else list(RIDGE)
    for ridge, dropped in product(ridges, [(), *drops]):
        yield candidate(glm.fit(dropped, ridge), regularisation=ridge, dropped=dropped)
    if not penalised:
        return
    aims = [penalised.lead, *[penalised] * (len(penalised.groups) > 1)]
    for (groups, contrasts), dropped, ridge in product(aims, [(), *drops[:1]], ridges):
        beta, path = glm.fit(dropped, ridge), glm.penalty_path(contrasts, dropped, ridge)
        how = {"regularisation": ridge, "dropped": dropped, "penalty_for": groups}
        for penalty in LINEAR_PENALTIES:
            yield candidate(beta + penalty * path, penalty=penalty, **how)


@dataclass(frozen=True, eq=False)
class Booster:
    """Gradient-boosted candidates. With squared error, a gap penalty only shifts the target."""

    inputs: Inputs
    target: Target
    blank: Rule
    seed: int
    least: int

    @property
    def train(self) -> Rows:
        return self.inputs.train

    def plain(self) -> list[Candidate]:
        """All features, at each strength of regularisation."""
        return [self._candidate(self.train.target, strength) for strength in TREES]

    def variants(
        self, plain: Candidate, drops: list[tuple[str, ...]], penalised: GapContrasts
    ) -> Iterator[Candidate]:
        strength, target = str(plain.recipe.regularisation), self.train.target
        for dropped in drops[:BOOSTED_DROPS]:
            yield self._candidate(target, strength, dropped=dropped)
        # Squared error plus λ times the gap is squared error on a target less λ c. Only the part
        # of c that features can predict matters to the fit; the rest would be noise in the trees.
        groups, (contrast,) = penalised.lead
        per_row = contrast * self.train.weight.sum() / self.train.weight
        smoother = self._candidate(per_row, strength, stop_early=True)
        score, smooth = (self.train.applicants.points(each.rule) for each in (plain, smoother))
        for share, step in self._steps(plain.rule, score, smooth, contrast):
            yield self._candidate(
                target - step * smooth, strength, penalty=share, penalty_for=groups
            )

    def _steps(
        self, rule: Rule, score: Array, smooth: Array, contrast: Array
    ) -> list[tuple[float, float]]:
        """For each share of the gap in outcomes, the penalty weight λ that would remove it.

        Closing the gap in mean score is not enough: on Adult it leaves half of that in approvals.
        """
        if min(contrast @ score, contrast @ smooth) <= 0:
            return []
        steps = STEPS * (contrast @ score) / (contrast @ smooth)
        moved = (score - step * smooth for step in steps)
        gaps = np.array([contrast @ from_points(levelled(rule, p, self.train), p) for p in moved])
        removed = np.maximum.accumulate(gaps[0] - gaps)
        return [(each, np.interp(each * gaps[0], removed, steps)) for each in BOOSTED_PENALTIES]

    @cached_property
    def _terms(self) -> dict[str, tuple[Term, Array]]:
        """Each feature as one number, with its training column. A level's is its mean target."""
        train, terms = self.train, dict[str, tuple[Term, Array]]()
        for name, layout in self.inputs.layouts.items():
            term: Term = Number(feature=name)
            if not isinstance(layout.factor, Curve):
                entry = train.applicants.places(layout.factor)[0]
                means = credible_means(entry, train.target, train.weight, len(layout.shares))
                means = layout.basis[:, 0] if layout.is_wide else means
                term = layout.factor.with_entries(means.tolist())
            crossed = layout.cross_fitted
            terms[name] = term, train.applicants.values(term) if crossed is None else crossed
        return terms

    def _candidate(
        self, target: Array, strength: str, *, stop_early: bool = False, **how: Any
    ) -> Candidate:
        used = [each for name, each in self._terms.items() if name not in how.get("dropped", ())]
        model = HistGradientBoostingRegressor(
            min_samples_leaf=max(MIN_LEAF, self.least),
            early_stopping=stop_early,
            n_iter_no_change=5,
            random_state=self.seed,
            **TREES[strength],
        )
        weight = self.train.weight if np.ptp(self.train.weight) else None
        # A column of nothing but blanks cannot be binned, and has nothing to say.
        columns = [np.nan_to_num(x) if np.isnan(x).all() else x for _, x in used]
        model.fit(np.column_stack(columns), target, sample_weight=weight)
        update = {"terms": [term for term, _ in used], "trees": trees_of(model)}
        recipe = Recipe(family="boosted", target=self.target, regularisation=strength, **how)
        return Candidate(recipe, self.blank.model_copy(update=update))


def trees_of(model: HistGradientBoostingRegressor) -> list[Tree]:
    """The model's trees as plain data, without its constant.

    scikit-learn has no public view of them, so a test holds them to the model's own predictions.
    """
    trees = []
    for (predictor,) in model._predictors:
        is_leaf = predictor.nodes["is_leaf"].astype(bool)
        splits = predictor.nodes[~is_leaf]
        number = np.where(is_leaf, np.cumsum(is_leaf) - is_leaf.sum(), np.cumsum(~is_leaf)) - 1
        tree = Tree(
            term=splits["feature_idx"].tolist(),
            # A split of the blanks from all the rest has an infinite threshold, which JSON lacks.
            threshold=np.minimum(splits["num_threshold"], 1e300).tolist(),
            blank_goes_left=splits["missing_go_to_left"].astype(bool).tolist(),
            left=number[splits["left"]].tolist(),
            right=number[splits["right"]].tolist(),
            leaves=predictor.nodes["value"][is_leaf].tolist(),
        )
        trees.append(tree)
    return trees
