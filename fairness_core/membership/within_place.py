"""The linear estimator within place, for records that have a ZIP code or tract.

Prices depend on place directly, so place is no instrument for the group. With p = P(group | name,
place), β is the regression of v on p with place controlled for, and the group means are

    mₖ = βₖ + Σ pₖ (v - p·β) / Σ pₖ

Names identify what differs within a place, and probability weighting carries what differs between
places (compare BIRDiE: McCartan, Fisher, Goldin, Ho and Imai). That is linear in v, with weights

    w = p + p̃ (Σ p̃ p̃ᵀ)⁺ (diag Σ p - Σ p pᵀ),    p̃ = p - E[p | place]
"""

from functools import cache
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.optimize import minimize_scalar

from fairness_core.data.columns import GIVEN, TRACT, ZIP
from fairness_core.data.memo import once_per_frame
from fairness_core.data.sample import Sample, row_weights
from fairness_core.data.table import Array, Sums, by_columns
from fairness_core.membership.given import made_with_place
from fairness_core.membership.linear import MAX_SHARE_BIAS, LinearWeights
from fairness_core.membership.weights import Numbers
from fairness_core.proxy.groups import GROUPS, NEVER, normalise
from fairness_core.proxy.places import MIN_KNOWN, NO_PLACE, PLACE_KINDS, Places, build_geography
from fairness_core.proxy.shares import posterior

OWN_EFFECT_SUPPLIED = 5
"""With so many records a place has a fixed effect, which costs at most a fifth of what they tell.
In smaller places the census shares are the controls."""
OWN_EFFECT_NAMES = 200
"""The same from names, which must then give the place's mix of groups too. A judgement: so many
give a share to about five points. With fewer, a fixed effect would attenuate the gap."""
MAX_POWER = 1.5
"""The census shares enter a place's prior raised to a fitted power: at 1 customers are as
segregated as the census, and at 0 their places say nothing. This bound is a judgement."""
MIN_POWER = 0.2
"""Under this power, the places are taken not to be where the customers live. A judgement, at half
of the least on the real rosters."""
EM_STEPS, SCALING_STEPS = 30, 12
"""Each step of EM closes a fifth or more of the way, for any group that names can see."""
MIN_EFFICIENCY = 0.01
"""With less than this share of a group's precision left within places, its error is tenfold."""


class WithinPlaceWeights(LinearWeights):
    """`disattenuation` is (K, K) here, and takes p̃ to w - p.

    The influence function is that of instrumental variables, with w as the instruments for p. The
    estimated shares are taken to move the means as they do without place.

    Each table has a row for each of `keys`, and a last one for places that the sample lacks.
    """

    place_columns: list[str]
    keys: Numbers
    """The `place_keys`, in ascending order."""
    priors: Numbers | None
    """P(group | place), over all groups. None if supplied probabilities already hold it."""
    own_effect: Numbers
    """Whether a place has a fixed effect."""
    compared: Numbers
    """Whether a place's records count toward β."""
    centres: Numbers = np.empty(0)
    """E[p | place]."""
    census_odds: Numbers | None = None
    """The odds that move the priors to the Black share of the customers' neighbours. None if the
    shares are not estimated from names, or the customers do not follow the census."""

    @once_per_frame
    def places(self, block: pd.DataFrame) -> Array:
        """Each row's position in the tables."""
        found = pd.Index(self.keys).get_indexer(place_keys(block[self.place_columns]))
        return np.where(found < 0, len(self.keys), found)

    @once_per_frame
    def probabilities(self, block: pd.DataFrame) -> Array:
        p = self.names.of_named(block)
        if self.priors is not None:
            p = p * (self.priors / _prior_shares(self)).T.take(self.places(block), axis=1).T
            p /= np.maximum(p.sum(axis=1, keepdims=True), 1e-300)
        return by_columns(p, self.fold)

    @once_per_frame
    def of(self, block: pd.DataFrame) -> Array:
        at, p = self.places(block), self.probabilities(block)
        compared = (self.compared[at] & p.any(axis=1))[:, None]
        within = (p - self.centres.T.take(at, axis=1).T) * compared
        return p + by_columns(within, self.disattenuation)

    @once_per_frame
    def leverage_within(self, frame: pd.DataFrame) -> Array:
        weighted = self.of(frame) * row_weights(frame)
        return by_columns(weighted, np.linalg.pinv(weighted.T @ self.probabilities(frame)).T)

    def to_census(self, frame: pd.DataFrame, values: Array) -> Array | None:
        """How far the (K, V) means move under the `census_odds`, if there are any."""
        if self.priors is None:
            return np.zeros((len(self.groups), values.shape[1]))  # BISG has the census's shares.
        if self.census_odds is None:
            return None
        return self._census_leverage(frame).T @ values

    def place_sums(self, block: pd.DataFrame) -> Sums:
        """Σ p by place, and Σ p pᵀ over all rows and over those that are compared."""
        at, p = self.places(block), self.probabilities(block)
        weighted = p * row_weights(block)
        return {
            "by_place": _by_place(at, weighted, len(self.own_effect)),
            "second": weighted.T @ p,
            "compared": (weighted.T * self.compared[at]) @ p,
        }

    def fitted_to(self, sums: Sums, controls: Array) -> Self:
        """The weights, by Frisch-Waugh-Lovell, from `place_sums`.

        Where a place has no fixed effect, E[p | place] is linear in its row of `controls`.
        """
        totals, pooled = sums["by_place"], ~self.own_effect & self.compared
        mass = totals.sum(axis=1, keepdims=True)
        centres, x = totals / np.maximum(mass, 1e-300), controls[pooled]
        inverse = np.linalg.pinv(x.T @ (x * mass[pooled]), 1e-10, hermitian=True)
        centres[pooled] = x @ (inverse @ (x.T @ totals[pooled]))
        within = sums["compared"] - (centres.T * self.compared) @ totals
        counts = totals.sum(axis=0)
        # The probabilities sum to one, so `within` is singular along the ones, where p̃ is zero.
        full_rank = within + counts.mean() + 1e-9 * np.diag(counts + 1)
        slopes = np.linalg.solve(full_rank, np.diag(counts) - sums["second"])
        gram = 2 * np.diag(counts) - sums["second"] + slopes.T @ full_rank @ slopes
        fitted = {"centres": centres, "disattenuation": slopes, "counts": counts, "gram": gram}
        return self.model_copy(update=fitted)

    @once_per_frame
    def _census_leverage(self, frame: pd.DataFrame) -> Array:
        """How the `census_odds` change the leverage, with the weights fitted to `frame` alone."""
        assert self.priors is not None
        assert self.census_odds is not None
        moved = self.model_copy(update={"priors": posterior(self.priors, self.census_odds)})
        after, before = (
            each.fitted_to(each.place_sums(frame), self.priors).leverage_within(frame)
            for each in (moved, self)
        )
        return after - before


def place_keys(places: pd.DataFrame) -> Array:
    """Each row's tract and ZIP code as one number, since a proxy may have used either."""
    keys = np.zeros(len(places), dtype=np.int64)
    for _, column in places.items():
        codes = pa.array(column, pa.large_string()).cast(pa.int64())
        keys = keys * (10**5 + 1) + codes.fill_null(-1).to_numpy() + 1
    return keys


def fit_within_place(sample: Sample, linear: LinearWeights) -> WithinPlaceWeights | None:
    """The `linear` weights with place controlled for.

    The result is None without a place for most records, for groups that are not races, and where
    the probabilities hardly vary within a place, as when they come from place alone.
    """
    columns = [column for column in (TRACT, ZIP) if column in sample.columns]
    pilot, supplied = sample.pilot, linear.names.prefix == GIVEN
    races = [group.partition("_")[0] for group in linear.names.groups]
    listed = set(races) <= set(GROUPS)
    if not columns or len(linear.groups) < 2 or not (supplied or listed):
        return None
    if (placed := pilot[columns].notna().any(axis=1)).mean() < MIN_KNOWN:
        return None

    distinct = sample.table.distinct(columns)
    distinct = distinct.iloc[np.argsort(place_keys(distinct))].reset_index(drop=True)
    census, kinds = _census_shares(distinct.reindex(range(len(distinct) + 1)))
    weights = WithinPlaceWeights(
        **dict(linear) | {"columns": [*linear.columns, *columns]},
        place_columns=columns,
        keys=place_keys(distinct),
        priors=None,
        own_effect=np.zeros(len(census), dtype=bool),
        compared=np.ones(len(census), dtype=bool),
    )
    at, p = weights.places(pilot), linear.names.of_named(pilot)
    records = np.bincount(at, p.any(axis=1), len(census))
    in_census = kinds <= PLACE_KINDS.index(ZIP)
    if supplied and _used_place(sample, p[placed], at[placed], census[at[placed]]):
        own = (records / sample.pilot_share >= OWN_EFFECT_SUPPLIED) | ~in_census
        # The other proxy may have known the place where it is blank here.
        fields = {"own_effect": own, "compared": kinds != NO_PLACE}
        # E[p | place] is curved in the census shares unless the customers are just like the census.
        controls = np.hstack([census, np.sqrt(census)])
    else:
        own = records >= OWN_EFFECT_NAMES
        local = census[:, [GROUPS.index(race) for race in races]] if listed else np.ones((1, 1))
        local = np.broadcast_to(local, (len(census), len(races)))
        controls, power = _priors(p, at, row_weights(pilot), _prior_shares(linear), local, own)
        fields = {"own_effect": own, "priors": controls}
        residents = power >= MIN_POWER and records @ in_census >= MIN_KNOWN * records.sum()
        if residents and linear.names.estimated:
            fields["census_odds"] = _census_odds(races, p, controls, census, records * in_census)
    weights = weights.model_copy(update=fields)
    weights = weights.fitted_to(sample.defer(weights.place_sums, weights.columns)(), controls)
    # The Gram matrix so far takes no account of the rows' weights, but it shows a singular fit.
    if (weights.effective_counts < MIN_EFFICIENCY * linear.effective_counts).any():
        return None
    w = weights.of(pilot) * row_weights(pilot)
    return weights.model_copy(update={"gram": w.T @ w / sample.pilot_share})


def _used_place(sample: Sample, p: Array, at: Array, census: Array) -> bool:
    """Whether supplied probabilities used these places. They are presumed to, until the user or
    the records say otherwise, and records that show it overrule the user."""
    if (made_from := sample.spec.proxy.made_from) == "names_and_place":
        return True
    shown = made_with_place(p, at, census)
    return made_from == "unknown" if shown is None else shown


def _prior_shares(linear: LinearWeights) -> Array:
    """The shares that its name-only probabilities were made with."""
    shares = linear.shares.values if linear.names.prefix == GIVEN else linear.names.prior
    return shares / shares.sum() + NEVER


@cache
def _census(columns: tuple[str, ...]) -> tuple[Places, Array]:
    geography = build_geography()
    nation = geography.loc[geography["kind"] == ZIP, GROUPS].sum().to_numpy()
    return Places.of(geography, columns), nation


def _census_shares(places: pd.DataFrame) -> tuple[Array, Array]:
    """Each place's shares of `GROUPS` among its adults, and its index in `PLACE_KINDS`."""
    tables, nation = _census(tuple(places.columns))
    likelihood, kinds = tables.look_up(places)
    return np.ascontiguousarray(posterior(likelihood, nation)), kinds


def _priors(
    p: Array, at: Array, weight: Array, shares: Array, census: Array, own: Array
) -> tuple[Array, float]:
    """P(group | place) by maximum likelihood from the name-only `p`, and the power in it.

    It is the `census` shares to a power, scaled to the records' `shares`. A place with its `own`
    effect then has its own shares, by EM, with one record's worth of that prior.
    """
    named = p.any(axis=1)
    likelihood, at, weight = p[named] / shares, at[named], weight[named]
    mass = np.bincount(at, weight[:, 0], len(census))

    def scaled(power: float) -> Array:
        base = census**power
        return posterior(base, _odds_toward(shares, base, mass))

    def loss(power: float) -> float:
        return -float(weight[:, 0] @ np.log(np.einsum("nk,nk->n", likelihood, scaled(power)[at])))

    power = float(minimize_scalar(loss, bounds=(0, MAX_POWER), options={"xatol": 0.005}).x)
    priors, large = scaled(power), own[at]
    likelihood, weight, at = likelihood[large], weight[large], (np.cumsum(own) - 1)[at[large]]
    local = start = priors[own]
    for _ in range(EM_STEPS * own.any()):
        counts = _by_place(at, posterior(likelihood, local[at]) * weight, len(start))
        local = normalise(counts + start)
    priors[own] = local
    # EM would otherwise undo the ceilings on the shares, or shares that were stated.
    return posterior(priors, _odds_toward(shares, priors, mass)), power


def _census_odds(races: list[str], p: Array, priors: Array, census: Array, mass: Array) -> Array:
    """The odds that move the Black share to the neighbours', as far as its range allows.

    Black and white people share most surnames, in proportions that differ by region. So names
    overstate the Black share in the South and understate it in the North, at the white share's
    expense, and that scales every gap. The other groups' shares are far nearer the truth.
    """
    black, white = (np.array(races) == race for race in ("black", "white"))
    shares, named = mass @ priors / mass.sum(), p[p.any(axis=1)] @ black
    own = shares[black].sum(), shares[white].sum()
    most = MAX_SHARE_BIAS * np.sqrt(np.mean(named * (1 - named)))
    move = np.clip(mass @ census[:, GROUPS.index("black")] / mass.sum() - own[0], -most, most)
    move = min(move, own[1] / 2)
    growth = 1 + move * (black / (own[0] + NEVER) - white / (own[1] + NEVER))
    return _odds_toward(shares * growth, priors, mass)


def _odds_toward(shares: Array, priors: Array, mass: Array) -> Array:
    """The odds under which the places' `priors` average `shares`, by proportional fitting."""
    odds, mass = np.ones(len(shares)), mass / mass.sum()
    for _ in range(SCALING_STEPS):
        odds *= (shares + NEVER) / (odds * ((mass / (priors @ odds)) @ priors) + NEVER)
    return odds


def _by_place(at: Array, values: Array, places: int) -> Array:
    return np.column_stack([np.bincount(at, column, places) for column in values.T])
