"""The linear estimator: weights that undo the attenuation in name-only probabilities."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from fairness_core.data.columns import (
    GIVEN,
    PROBABILITY,
    SURNAME_LIKELIHOOD,
    WEIGHT,
    family,
    members,
)
from fairness_core.data.memo import once_per_frame
from fairness_core.data.sample import Sample, row_weights
from fairness_core.data.scatter import weighted_gram
from fairness_core.data.table import Array, Sums, by_columns
from fairness_core.membership.weights import Influence, Numbers, Shares, Weights, weight_sums
from fairness_core.proxy.groups import CATCH_ALL, NEVER
from fairness_core.proxy.shares import PSEUDO_RECORDS, estimate_shares, posterior, share_step
from fairness_core.results import Result

MIN_EFFECTIVE = 10
"""A group with a smaller effective sample size is not estimated. A judgement: its interval would
be wider than the outcome's standard deviation."""
MIN_RELIABILITY = 0.03
"""Nor is one whose proxy has a lower reliability: its effective sample size over its size. A
judgement: its weights would magnify any miscalibration about sixfold."""
NEWTON_STEPS = 2
"""From the pilot's shares to the whole sample's. Each step squares an error of under 1%."""
MAX_CATCH_ALL = 0.04
"""The ceiling on the multiracial share: the nation's in 2020. Unconstrained, this group absorbs
whoever fits the name tables badly, as it did a quarter of one real roster that has none."""
MAX_AIAN, AIAN_BY_SURNAME = 0.015, 1.5
"""First names do the same for American Indians, whom only surnames mark. So their share is at most
about twice the nation's, or this many times what surnames alone give. Both are judgements."""
MAX_SHARE_BIAS = 0.5
"""A share from names may be biased by this many times √mean p(1 - p), the uncertainty that is left
about a typical record. It is the least that holds every share on the first six real rosters."""
PILOT_STEPS = 12
"""The iterations of Newton's method, once a share is capped or the rows have weights."""


class NameProbabilities(Result):
    """P(group | name) for every group of the proxy, under the shares of the audited records."""

    prefix: str
    groups: list[str]
    prior: Numbers
    estimated: bool
    held: dict[str, float] = {}
    """The groups whose share is held at a ceiling, each with the share that names alone imply."""
    catch_all: list[str] = []
    """The groups that take in whoever fits the tables badly, and so get no figure."""
    built_in: Numbers = np.ones(1)
    """The shares that the columns already hold, where those are probabilities of a larger book."""

    @property
    def free(self) -> Array:
        """Which shares are estimated from the names."""
        return np.array([self.estimated and group not in self.held for group in self.groups])

    @property
    def columns(self) -> list[str]:
        return family(self.prefix, self.groups)

    @property
    def sharpest_columns(self) -> list[str]:
        """The columns of P(group | name, place). Place must never identify a gap by itself."""
        return family(GIVEN if self.prefix == GIVEN else PROBABILITY, self.groups)

    def __call__(self, block: pd.DataFrame) -> Array:
        return posterior(block[self.columns].to_numpy(np.float64), self.prior / self.built_in)

    @once_per_frame
    def of_named(self, block: pd.DataFrame) -> Array:
        """The probabilities, with zeros for a row without a usable name.

        Such a row says nothing of any gap. It may be a business with a far higher price, which
        would move every group's mean, and with them the ratios and the line for a material gap.
        """
        likelihood = block[self.columns].to_numpy(np.float64)
        p = posterior(likelihood, self.prior / self.built_in)
        p[self._is_flat(likelihood)] = 0
        return p

    def nameless(self, block: pd.DataFrame) -> Array:
        return self._is_flat(block[self.columns].to_numpy())

    def _is_flat(self, likelihood: Array) -> Array:
        return (likelihood == likelihood[:, :1]).all(axis=1) & (self.prefix != GIVEN)


class LinearWeights(Weights):
    """w = p A⁻¹ with A[j, k] = E[pₖ | t = j], so that E[wₖ | t = j] is 1 if j = k, else 0.

    For calibrated p, A = diag(Σ p)⁻¹ Σ p pᵀ, and the group means of v are the coefficients of
    the least-squares regression of v on p. Rows without a usable name have no weight.
    """

    name: str = "linear"
    names: NameProbabilities
    fold: Numbers
    """(all groups, K): allots each group that is not estimated to those that are, by share."""
    disattenuation: Numbers
    """(all groups, K): A⁻¹, which takes the probabilities to the weights."""
    share_effect: Numbers
    """(all groups, K, K): the derivative of the means in the shares, times their inverse
    information. It adds the error of the estimated shares to the influence function."""

    def of(self, block: pd.DataFrame) -> Array:
        return by_columns(self.names.of_named(block), self.disattenuation)

    @once_per_frame
    def probabilities(self, block: pd.DataFrame) -> Array:
        return by_columns(self.names.of_named(block), self.fold)

    def likelihood(self, block: pd.DataFrame) -> Array:
        """(n, K): P(name | group), up to a factor per row."""
        shares = np.maximum(self.shares.values @ self.fold, 1e-300)
        return by_columns(self.names(block), self.fold / shares)

    @once_per_frame
    def leverage_within(self, frame: pd.DataFrame) -> Array:
        p = self.probabilities(frame)
        weighted = p * row_weights(frame)
        return by_columns(weighted, invert_gram(weighted.T @ p).T)

    def weighting(self, frame: pd.DataFrame, values: Array) -> Array:
        """The (K, V) means by probability weighting, from the same probabilities."""
        weighted = self.probabilities(frame) * row_weights(frame)
        return weighted.T @ values / np.maximum(weighted.sum(axis=0), 1e-300)[:, None]

    def dilution(self, frame: pd.DataFrame) -> Array:
        """(K,): by how many times each group's gaps may be understated.

        Where the probabilities overstate a group's share, the excess are other people with its kind
        of name, who shrink its gaps in proportion. Each name alone has the same fault, so nothing
        in the records shows it. The allowance is the inverse of the proxy's reliability,
        Σ w² / Σ p, after the reverse-regression bound for errors in variables.
        """
        w, weight = self.of(frame), row_weights(frame)[:, 0]
        return np.maximum(weight @ (w * w) / np.maximum(weight @ self.probabilities(frame), 1), 1)

    @once_per_frame
    def influence(self, block: pd.DataFrame) -> Influence:
        """The terms of hₖ (v - p·m), with the scores of the shares if those are estimated."""
        scores = np.empty((len(block), 0))
        if self.names.estimated:
            scores = self.names.of_named(block) * row_weights(block)
            scores -= np.outer(self.names.prior, scores.sum(axis=1)).T
        return Influence(self.leverage(block), self.probabilities(block), scores)

    def slopes(self, means: Array) -> Array:
        return (self.share_effect if self.names.estimated else self.share_effect[:0]) @ means


def fit_linear(sample: Sample, prefixes: Sequence[str]) -> list[LinearWeights]:
    """The weights from the likelihoods with each prefix, all for the same groups and shares.

    Those are the shares that the first likelihoods imply, and the groups that they tell apart.
    """
    first = _pilot_probabilities(sample, prefixes[0])
    for _ in range(NEWTON_STEPS if sample.pilot_share < 1 and first.estimated else 0):
        first = _newton_step(first, sample.defer(partial(_share_sums, first), first.columns)())
    every = [
        first,
        *(first.model_copy(update={"prefix": p, "estimated": False}) for p in prefixes[1:]),
    ]
    pending = [sample.defer(partial(_moments, names), names.columns) for names in every]
    kept = _distinguishable(pending[0](), 0.0 if prefixes[0] == GIVEN else MIN_RELIABILITY)
    return [_weights(names, sums(), kept) for names, sums in zip(every, pending, strict=True)]


def fit_own_mix(sample: Sample, given: LinearWeights) -> LinearWeights | None:
    """Supplied probabilities, moved from the whole book's mix of groups to that of this part.

    That is right if the part was picked by something that the proxy did not see, such as a
    product. It counts the mix twice if the proxy saw it, as BISG sees a state. Nothing says which.
    """
    if not (given.names.prefix == GIVEN and sample.book and sample.is_part):
        return None
    pilot, groups = sample.pilot, given.names.groups
    built_in = np.maximum(sample.book.sum(_column_sums, given.columns)["sums"], NEVER)
    prior = estimate_shares(pilot[given.columns].to_numpy() / built_in)
    moved = {"prior": prior, "estimated": True, "built_in": built_in}
    names = _with_row_weights(given.names.model_copy(update=moved), pilot)
    return _weights(names, _moments(names, pilot), [groups.index(g) for g in given.groups])


def _pilot_probabilities(sample: Sample, prefix: str) -> NameProbabilities:
    """Probabilities from the columns with `prefix`.

    Stated shares are the whole book's. A part of it, such as a segment, can have quite another
    mix, so its shares are always estimated.
    """
    groups, stated, pilot = members(prefix, sample.columns), sample.spec.proxy.shares, sample.pilot
    make = partial(NameProbabilities, prefix=prefix, groups=groups)
    evidence, surnames = family(prefix, groups), family(SURNAME_LIKELIHOOD, groups)
    if prefix == GIVEN:
        return make(prior=np.ones(len(groups)), estimated=False)
    # By race and sex there are no surnames where every race is reported.
    catch_all = _of_race(CATCH_ALL, groups) if CATCH_ALL in groups or surnames[0] in pilot else []
    make = partial(make, catch_all=catch_all)
    if stated and not sample.is_part:
        return make(prior=[max(stated.get(group, 0.0), 1e-9) for group in groups], estimated=False)
    names = make(prior=estimate_shares(pilot[evidence].to_numpy()), estimated=True)
    ceilings = dict.fromkeys(catch_all, MAX_CATCH_ALL)
    names = _capped(_with_row_weights(names, pilot), pilot, ceilings)
    aian = [groups.index(group) for group in _of_race("aian", groups)]
    if surnames[0] in pilot and names.prior[aian].sum() > MAX_AIAN:
        by_surname = estimate_shares(pilot[surnames].to_numpy())[aian].sum()
        ceiling = max(MAX_AIAN, AIAN_BY_SURNAME * by_surname)
        names = _capped(names, pilot, {groups[k]: ceiling for k in aian})
    return _capped(names, pilot, ceilings)


def _of_race(race: str, groups: list[str]) -> list[str]:
    """The race itself or, by race and sex, each of its sexes."""
    return [group for group in groups if group.partition("_")[0] == race]


def _column_sums(block: pd.DataFrame) -> Sums:
    return {"sums": block.sum().to_numpy(np.float64)}


def _with_row_weights(names: NameProbabilities, pilot: pd.DataFrame) -> NameProbabilities:
    return _converged(names, pilot) if WEIGHT in pilot else names


def _capped(
    names: NameProbabilities, pilot: pd.DataFrame, ceilings: dict[str, float]
) -> NameProbabilities:
    """The constrained maximum-likelihood shares. A ceiling applies within each sex."""
    sexes = np.array([group.partition("_")[2] for group in names.groups])
    for group, ceiling in ceilings.items():
        k = names.groups.index(group)
        share, most = names.prior[k], ceiling * names.prior[sexes == sexes[k]].sum()
        if share > most and group not in names.held:
            names = names.model_copy(update={"held": names.held | {group: float(share)}})
            growth = 1 + (share - most) / names.prior[names.free].sum()
            prior = np.where(names.free, names.prior * growth, names.prior)
            prior[k] = most
            names = _converged(names.model_copy(update={"prior": prior}), pilot)
    return names


def _converged(names: NameProbabilities, pilot: pd.DataFrame) -> NameProbabilities:
    for _ in range(PILOT_STEPS):
        names = _newton_step(names, _share_sums(names, pilot))
    return names


def _share_sums(names: NameProbabilities, block: pd.DataFrame) -> Sums:
    p = names(block)
    weighted = p * row_weights(block)
    return {"counts": weighted.sum(axis=0), "information": weighted.T @ p}


def _newton_step(names: NameProbabilities, sums: Sums) -> NameProbabilities:
    free, prior = names.free, names.prior.copy()
    free_share, information = prior[free].sum(), sums["information"][np.ix_(free, free)]
    prior[free] = free_share * share_step(
        prior[free] / free_share, sums["counts"][free], information
    )
    return names.model_copy(update={"prior": prior})


def _weights(names: NameProbabilities, sums: Sums, kept: list[int]) -> LinearWeights:
    shares = Shares.of(names.groups, sums)
    fold = _fold(shares.values, kept)
    inverse, counts = invert_gram(fold.T @ sums["named_second"] @ fold), sums["named_counts"] @ fold
    share_effect = np.zeros((len(names.groups), *inverse.shape))
    if names.estimated:
        # A row moves each log share by (p - π) I⁻¹, where I is the shares' information.
        information = sums["information"] + PSEUDO_RECORDS * np.eye(len(names.groups))
        free, inverse_information = np.ix_(names.free, names.free), np.zeros_like(information)
        inverse_information[free] = np.linalg.inv(information[free])
        moves = shares.values[:, None] * inverse_information * sums["total"] + np.diag(~names.free)
        shares = shares.model_copy(update={"covariance": moves @ shares.covariance @ moves.T})
        # With q = p·fold, ∂q/∂log πⱼ = pⱼ (foldⱼ - q), which moves the fitted values q·m.
        second, third = sums["named_second"] @ fold, fold.T @ sums["named_third"] @ fold
        derivative = second[:, :, None] * fold[:, None, :] - third
        share_effect = -np.tensordot(inverse_information, inverse @ derivative, axes=1)
    disattenuation = fold @ (inverse * counts)
    return LinearWeights(
        groups=[names.groups[k] for k in kept],
        columns=names.columns,
        counts=counts,
        gram=disattenuation.T @ sums["named_gram"] @ disattenuation,
        shares=shares,
        names=names,
        fold=fold,
        disattenuation=disattenuation,
        share_effect=share_effect,
    )


def _moments(names: NameProbabilities, block: pd.DataFrame) -> Sums:
    """The shares rest on all rows, and the weights on the named ones."""
    p = names.of_named(block)
    weighted = p * row_weights(block)
    sums = weight_sums(names, block) | {
        "named_counts": weighted.sum(axis=0),
        "named_second": weighted.T @ p,
        "named_gram": weighted.T @ weighted,
    }
    if names.estimated:
        sums["named_third"] = np.stack([weighted_gram(p, column) for column in weighted.T])
    return sums


def invert_gram(gram: Array) -> Array:
    """The inverse with a tiny ridge, so that collinear groups give a huge variance and no error."""
    return np.linalg.inv(gram + np.diag(1e-12 * np.diag(gram) + 1e-12))


def _fold(shares: Array, kept: list[int]) -> Array:
    """`LinearWeights.fold`: the groups outside `kept` are taken to have the average outcome."""
    fold = np.tile(shares[kept] / shares[kept].sum(), (len(shares), 1))
    fold[kept] = np.eye(len(kept))
    return fold


def _distinguishable(sums: Sums, min_reliability: float) -> list[int]:
    """The groups that names identify, by backward elimination on the effective sample size.

    A weakly identified group has huge weights, which carry any miscalibration into every other
    group's mean.
    """
    kept = list(range(len(sums["counts"])))
    while len(kept) > 1:
        fold = _fold(sums["counts"], kept)
        effective = 1 / np.diag(invert_gram(fold.T @ sums["named_second"] @ fold))
        needed = np.maximum(MIN_EFFECTIVE, min_reliability * sums["named_counts"][kept])
        if (effective >= needed).all():
            break
        kept.pop(int(np.argmin(np.where(effective < needed, effective, np.inf))))
    return kept
