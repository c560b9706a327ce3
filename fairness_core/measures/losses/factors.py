"""A test of each rating factor against losses, and the proxy effect in money.

Two quasi-Poisson models of capped losses are compared, one without the group and one with it. The
second, averaged over the book's mix of groups, is the discrimination-free price of Lindholm,
Richman, Tsanakas and Wüthrich.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairness_core.data.columns import FEATURE, OUTCOME
from fairness_core.data.sample import Sample, row_weights
from fairness_core.data.table import Array
from fairness_core.evidence import MIN_FOR_VERDICT
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.means import GroupMeans, group_means
from fairness_core.inference.quantity import Quantity, Source, span
from fairness_core.loss_results import FactorStatus, FactorTest, Interval
from fairness_core.measures.losses import experience as x
from fairness_core.measures.losses.poisson import Design, fit_poisson
from fairness_core.measures.losses.tariff import Tariff
from fairness_core.membership.weights import Weights
from fairness_core.reasons import Reason
from fairness_core.results import MIN_SEPARATION, Estimate

CLAIMS_PER_TERM = 10
"""The usual rule of ten events for each coefficient of a model."""
MOST = 0.5
"""A proxy owes the group at least this share of what is charged for it. A factor that tracks a
group and surely bears out less than this share is unsupported, though it predicts something."""
_UNAWARE, _FREE, _EFFECT = "unaware_price", "discrimination_free_price", "proxy_effect"


class Factors(NamedTuple):
    """The factors' tests and the rows of the proxy effect, or why there are none."""

    tests: tuple[FactorTest, ...] = ()
    estimates: tuple[Estimate, ...] = ()
    controlled_for: tuple[str, ...] = ()
    why_not: Reason | None = None


@dataclass(frozen=True, eq=False)
class _Prices:
    """The two models' prices, each balanced to the book's premium, and the factors' scores."""

    tariff: Tariff
    slopes: Array
    """(scores, 2): without the group, and with it."""
    balance: Array | float = 1.0

    def of(self, scores: Array) -> Array:
        return np.exp(scores @ self.slopes) * self.balance

    def __call__(self, block: pd.DataFrame) -> dict[str, Array]:
        scores = self.tariff(block)
        unaware, free = self.of(scores).T
        charged = {term.column: scores[:, j] for j, term in enumerate(self.tariff.priced)}
        return {_UNAWARE: unaware, _FREE: free, **charged}


def assess_factors(
    sample: Sample, assessor: Assessor, experience: x.Experience, ratios: x.Ratios
) -> Factors:
    """Each listed factor's test, and each group's discrimination-free price and proxy effect.

    A group with too few claims for a term of its own shares the reference's.
    """
    membership, reference, pilot = assessor.membership, assessor.reference, sample.pilot
    if not sample.features:
        return Factors(why_not=Reason.of("no_rating_factors"))
    # A model of losses needs weights that stand in for the group at every value of the factors.
    weights = membership.known or membership.names
    assert weights
    enough = [
        group
        for group in weights.groups
        if not membership.withheld(group) and ratios.effective_claims(group) >= MIN_FOR_VERDICT
    ]
    groups = [reference, *(group for group in enough if group != reference)]
    too_few = Factors(why_not=Reason.of("few_claims_to_model"))
    if reference not in enough or len(groups) < 2:
        return too_few
    merged = np.eye(len(groups))[[groups.index(g) if g in groups else 0 for g in weights.groups]]
    tariff = Tariff.fit(sample, weights.of(pilot) @ merged * row_weights(pilot))
    if ratios.book.totals[x.CLAIMANTS] < CLAIMS_PER_TERM * (len(tariff.priced) + 2 * len(groups)):
        return too_few
    fits = fit_poisson(
        sample,
        partial(_design, experience, tariff, weights),
        [*x.COLUMNS, *tariff.columns, *weights.columns],
        [np.ones((len(merged), 1)), merged],
    )
    if fits is None:
        return too_few
    unaware, aware = fits.coefficients
    size = len(unaware) - 1
    kept = np.r_[1 : 1 + size, len(fits.covariance) - size : len(fits.covariance)]
    source = Source(fits.covariance[np.ix_(kept, kept)], np.zeros((2 * size, 2 * size)))
    slopes = np.column_stack([unaware[-size:], aware[-size:]])

    scores, exposure = tariff(pilot), row_weights(pilot)[:, 0]
    balance = pilot[OUTCOME] @ exposure / (exposure @ _Prices(tariff, slopes).of(scores))
    prices = _Prices(tariff, slopes, balance)
    means = group_means(sample, membership, prices, tariff.columns, ranges=False)

    coefficients = np.reshape(np.array(source.quantities(slopes.T.ravel())), (2, size))
    estimable = fits.identified[kept[:size]] & fits.identified[kept[size:]]
    comparisons = len(tariff.priced) * sample.spec.question_count
    tests = {
        name: FactorTest(feature=name.removeprefix(FEATURE), status="not_priced")
        for name in sample.features
    }
    for j, term in enumerate(tariff.priced):
        shares = [each / np.asarray(tariff.scale)[j] for each in coefficients[:, j]]
        tracked = _tracked(means, assessor, term.column)
        tests[term.column] = _test(term.column, shares * int(estimable[j]), tracked, comparisons)
    rows = _price_rows(sample, assessor, prices, scores, means, source, groups)
    return Factors(tuple(tests.values()), tuple(rows), tuple(groups))


def _design(
    experience: x.Experience, tariff: Tariff, weights: Weights, block: pd.DataFrame
) -> Design:
    values = experience(block)
    counted = weights.of(block) * row_weights(block) * values[x.EXPOSURE][:, None]
    return Design(values[x.CAPPED], tariff(block), counted)


def _tracked(means: GroupMeans, assessor: Assessor, column: str) -> dict[str, float]:
    """The groups that surely differ from the reference in a factor's relativities, most first."""
    found = {}
    for group in assessor.others:
        gap = means[column, group] - means[column, assessor.reference]
        low, high = span(gap, comparisons=assessor.comparisons)
        shown = not assessor.membership.withheld(group, assessor.reference)
        if shown and abs(gap.value) >= MIN_SEPARATION and low * high > 0:
            found[group] = gap.value
    return dict(sorted(found.items(), key=lambda item: -abs(item[1])))


def _test(
    column: str, shares: list[Quantity], tracked: dict[str, float], comparisons: int
) -> FactorTest:
    """`shares` are the factor's coefficients without and with the group, if they are estimable."""
    test = partial(FactorTest, feature=column.removeprefix(FEATURE), tracks=tracked)
    if not shares:
        return test(status="unproven")
    without, within = shares
    through, predicts = without - within, span(within)[0] > 0
    status: FactorStatus = "unproven"
    if span(through, comparisons=comparisons)[0] > 0 and through.value > max(MOST, within.value):
        status = "proxy"
    elif tracked and span(within, comparisons=comparisons)[1] < (MOST if predicts else 1):
        status = "unsupported"
    elif predicts:
        status = "predictive"
    return test(
        status=status,
        without_group=_interval(without),
        with_group=_interval(within),
        through_group=_interval(through),
    )


def _interval(quantity: Quantity) -> Interval:
    low, high = span(quantity)
    return Interval(estimate=quantity.value, low=low, high=high)


def _price_rows(
    sample: Sample,
    assessor: Assessor,
    prices: _Prices,
    scores: Array,
    means: GroupMeans,
    source: Source,
    groups: list[str],
) -> list[Estimate]:
    """Each group's mean prices, with the error of the models' slopes by the delta method."""
    pilot, weights, gradients = sample.pilot, assessor.membership.headline, []
    for price in prices.of(scores).T:
        # The balance to the book's premium takes out what a slope does to everyone.
        centre = np.average(scores, axis=0, weights=price * row_weights(pilot)[:, 0])
        gradients.append(weights.means(pilot, price[:, None] * (scores - centre)))
    rows = []
    for group in assessor.membership.all_groups:
        unaware = free = effect = total = None
        if group in groups:
            without, within = (each[weights.groups.index(group)] for each in gradients)
            unaware = means[_UNAWARE, group] + Quantity(0.0, {source: np.r_[without, 0 * within]})
            free = means[_FREE, group] + Quantity(0.0, {source: np.r_[0 * without, within]})
            effect = unaware - free
            total = effect * float(weights.counts[weights.groups.index(group)] * sample.mean_weight)
        reason = None if group in groups else Reason.of("few_claims_to_model")
        row = partial(assessor.estimate, group=group, reason=reason, estimator="poisson_glm")
        price = partial(row, limits=(0, np.inf))
        rows += [price(_UNAWARE, quantity=unaware), price(_FREE, quantity=free)]
        rows += [row(_EFFECT, quantity=effect), row("total_proxy_effect", quantity=total)]
    return rows
