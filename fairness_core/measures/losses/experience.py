"""Loss ratios, frequency and severity as ratios of group means, with errors fit for heavy tails."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from fairness_core.data import columns as c
from fairness_core.data.sample import Sample, row_weights, units
from fairness_core.data.table import Array, Sums
from fairness_core.evidence import Figure
from fairness_core.inference.means import GroupMeans
from fairness_core.inference.quantity import Quantity

COLUMNS = (c.OUTCOME, c.LOSS, c.CAPPED_LOSS, c.CLAIMS)
PREMIUM, EXPOSURE, CLAIMS, CLAIMANTS = "premium", "exposure", "claims", "claimants"
UNCAPPED, CAPPED, TRIMMED, ABOVE_CAP = "uncapped", "capped", "trimmed", "above_cap"

CAP_QUANTILE = 0.99
"""Of the rows with a loss: the cap of the capped figures, where the user sets none. A judgement."""
TRIM_QUANTILE = 0.95
"""Of the same: up to here a group's own claims tell its variance well. A judgement."""
CREDIBLE_CLAIMS = 1000
"""With this many claims, a group's own large losses have a credibility of one half in its variance.
Set by simulation with gamma, lognormal and Belgian motor claims, for 95% coverage."""
RISK_SPREAD = 0.7
"""The coefficient of variation of expected losses among people who pay the same premium. The
overdispersion of claim counts about a GLM gives this on the Belgian motor book."""


@dataclass(frozen=True)
class Experience:
    """A row's premium, losses and claims per unit of exposure, or zeros if its loss is unknown."""

    cap: float
    trim: float
    mean_weight: float

    @classmethod
    def of(cls, sample: Sample) -> "Experience":
        """The caps leave `policy.min_cell` claims above them, so that none is one person's loss."""
        pilot, least = sample.pilot, sample.spec.policy.min_cell
        totals = pilot[c.LOSS].to_numpy() * row_weights(pilot)[:, 0] * sample.mean_weight
        claims = totals[totals > 0]

        def at(level: float) -> float:
            if not len(claims):
                return math.inf
            return float(f"{np.quantile(claims, max(min(level, 1 - least / len(claims)), 0)):.2g}")

        cap = sample.spec.outcome.loss_cap or at(CAP_QUANTILE)
        return cls(cap, min(at(TRIM_QUANTILE), cap), sample.mean_weight)

    def __call__(self, block: pd.DataFrame) -> dict[str, Array]:
        weight, known = row_weights(block)[:, 0], block[c.LOSS].notna().to_numpy()
        loss, capped = (block[name].fillna(0).to_numpy() for name in (c.LOSS, c.CAPPED_LOSS))
        exposure, counted = weight * self.mean_weight, block[c.CLAIMS].to_numpy()
        capped = np.minimum(capped, self.cap / exposure)
        return {
            PREMIUM: block[c.OUTCOME].to_numpy() * known,
            EXPOSURE: known * 1.0,
            UNCAPPED: loss,
            CAPPED: capped,
            TRIMMED: np.minimum(loss, self.trim / exposure),
            CLAIMS: np.where(known & ~np.isnan(counted), counted, (loss > 0) / exposure),
            CLAIMANTS: (loss > 0) / weight,
            ABOVE_CAP: ~np.isclose(loss, capped, rtol=1e-9) / weight,
        }


@dataclass(frozen=True, eq=False)
class Book:
    """The sums and cross-products of `Experience` over all rows, each times the row's weight."""

    totals: dict[str, float]
    products: dict[str, dict[str, float]]
    known_rows: int
    most_above_cap: int = 1
    """The most rows above the cap that one cluster of the pilot has."""

    @classmethod
    def of(cls, sample: Sample, experience: Experience) -> "Book":
        sums = sample.defer(partial(_book_sums, experience), COLUMNS)()
        large = units(sample.pilot)[experience(sample.pilot)[ABOVE_CAP] > 0]
        most = int(np.unique(large, return_counts=True)[1].max(initial=1))
        return cls(sums["totals"].to_dict(), sums["products"].to_dict(), sums["known"], most)

    def ratio(self, top: str, bottom: str) -> float:
        return self.totals[top] / self.totals[bottom] if self.totals[bottom] else math.nan

    def noise(self, top: str, bottom: str) -> float:
        """The squared relative standard error of the whole book's ratio."""
        ratio, products = self.ratio(top, bottom), self.products
        squares = products[top][top] - 2 * ratio * products[top][bottom]
        squares += ratio**2 * products[bottom][bottom]
        return max(squares / self.totals[top] ** 2, 1e-300) if self.totals[top] else math.nan

    @property
    def risk_spread(self) -> float:
        """At most how much expected losses vary between people, as a coefficient of variation.

        That is the spread of risk at one premium, and all the spread of the premium itself.
        """
        risk = RISK_SPREAD**2 * self.products[PREMIUM][PREMIUM] / self.totals[PREMIUM] ** 2
        return math.sqrt(self.known_rows * (risk + self.noise(PREMIUM, EXPOSURE)))


def _book_sums(experience: Experience, block: pd.DataFrame) -> Sums:
    rows = pd.DataFrame(experience(block)) * row_weights(block)
    return {"totals": rows.sum(), "products": rows.T @ rows, "known": int(block[c.LOSS].count())}


@dataclass(frozen=True, eq=False)
class Ratios:
    """Ratios of the group means of `Experience`.

    They are not corrected for name effects. A premium's can be seen and a loss's cannot, so the
    correction would move one side of a ratio whose two sides are biased alike.
    """

    means: GroupMeans
    book: Book
    sizes: dict[str, float]
    """Each group's total weight."""
    worth: dict[str, float]
    """Each group's effective count, over its number of records."""
    suffix: str = ""
    """What follows each variable's name in `means`."""

    def mean(self, variable: str, group: str) -> Quantity:
        return self.means[variable + self.suffix, group].uncorrected

    def ratio(self, top: str, bottom: str, group: str) -> Quantity:
        return self.mean(top, group) / self.mean(bottom, group)

    def claimants(self, group: str) -> float:
        """How many of the group's rows have a loss."""
        found = self.mean(CLAIMANTS, group).value * self.sizes.get(group, 0.0)
        return round(found, 6) if found > 0 else 0.0

    def revealing_large_losses(self, cells: Iterable[str], least: int) -> set[str]:
        """Of the `cells` that may be shown, those that must not be both capped and uncapped.

        The difference is the sum of a cell's losses above the cap, so it must have none or `least`.
        So must the rest of the book, whose sum follows from the cells that are shown.
        """
        least *= self.book.most_above_cap  # So that they are of at least that many customers.
        counts = {k: round(self.mean(ABOVE_CAP, k).value * self.sizes[k], 6) for k in cells}
        hidden = {cell for cell, count in counts.items() if count and not count >= least}
        shown = {cell: count for cell, count in counts.items() if count >= least}
        rest = round(self.book.totals[ABOVE_CAP] - sum(shown.values()), 3)
        return (
            hidden | {min(shown, key=shown.__getitem__)} if shown and 0 < rest < least else hidden
        )

    def effective_claims(self, group: str) -> float:
        """How many rows with a loss and a known group would tell as much."""
        return self.claimants(group) * self.worth.get(group, 0.0)

    def level(self, top: str, bottom: str, group: str) -> Figure | None:
        """The logarithm of a group's ratio, so that no range implies negative losses."""
        own, trimmed = (self.ratio(each, bottom, group).log() for each in (top, TRIMMED))
        if not own.figure:
            return None
        figure = self._credible(own.figure, trimmed, top, bottom, self.effective_claims(group))
        # The allowance for names is that of a gap, and each of its two means has half the variance.
        return _for_people(figure, self.book.risk_spread / math.sqrt(2), self.mean(PREMIUM, group))

    def gap(self, top: str, bottom: str, group: str, reference: str) -> Figure | None:
        own, trimmed = (
            self.ratio(each, bottom, group) - self.ratio(each, bottom, reference)
            for each in (top, TRIMMED)
        )
        if not own.figure:
            return None
        claims = min(map(self.effective_claims, (group, reference)))
        trimmed *= self.book.ratio(top, TRIMMED)
        figure = self._credible(own.figure, trimmed, top, bottom, claims)
        premium = self.mean(PREMIUM, group) - self.mean(PREMIUM, reference)
        return _for_people(figure, self.book.risk_spread * self.book.ratio(top, bottom), premium)

    def _credible(
        self, figure: Figure, trimmed: Quantity, top: str, bottom: str, claims: float
    ) -> Figure:
        """The figure with a credibility-weighted variance.

        A group that happens to lack large claims looks both cheap and sure. So its own sandwich
        variance is blended with that of its `trimmed` losses, scaled up as for the whole book.
        """
        if top not in (CAPPED, UNCAPPED) or not trimmed.defined:
            return figure
        tail = self.book.noise(top, bottom) / self.book.noise(TRIMMED, bottom)
        own, pooled = figure.error**2, trimmed.error**2 * tail
        credibility = claims / (claims + CREDIBLE_CLAIMS)
        if own > pooled:  # One huge claim must not pass for proof of high losses.
            credibility = max(credibility, 1 / 2)
        error = math.sqrt(credibility * own + (1 - credibility) * pooled)
        return figure.model_copy(update={"error": error})


def _for_people(figure: Figure, spread: float, premium: Quantity) -> Figure:
    """The figure with an allowance for names that leaves out luck, which no name can foretell.

    The allowance is in standard deviations of the outcome, of which only `spread` lies between
    people. The name effects that losses show are mostly luck too, so they count only by the share
    of the variance that is not; but names are taken to tell as much of risk as of the `premium`.
    """
    if not (terms := figure.bias_terms) or terms.deviation <= spread:
        return figure
    share, shown = spread / terms.deviation, 0.0
    if premium.figure and premium.bias_terms and premium.bias_terms.scale:
        shown = min(premium.figure.name_bias / premium.bias_terms.scale, 1)
    terms = replace(terms, scale=terms.scale * share, deviation=spread)
    name_bias = max(share**2 * figure.name_bias, shown * terms.scale)
    return figure.model_copy(update={"bias_terms": terms, "name_bias": name_bias})
