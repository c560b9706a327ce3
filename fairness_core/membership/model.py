"""A sample's fitted membership, and what it can and cannot say."""

from itertools import chain
from typing import Literal

import numpy as np
import pandas as pd

from fairness_core.data.columns import GIVEN
from fairness_core.data.sample import row_weights
from fairness_core.data.table import Array
from fairness_core.evidence import MIN_FOR_VERDICT
from fairness_core.membership.assisted import AssistedWeights
from fairness_core.membership.linear import LinearWeights
from fairness_core.membership.traits import Traits, check_each_other
from fairness_core.membership.weights import ReportedWeights, UsualWeights, Weights, indicators
from fairness_core.membership.within_place import WithinPlaceWeights
from fairness_core.proxy.groups import MIN_NAMED
from fairness_core.reasons import Reason
from fairness_core.results import Check, Result
from fairness_core.spec import FEMALE, MALE

MIN_DILUTION = 2.5
"""However reliable they are, names overstated the Hispanic share 2.4 times in one roster that was
thinned to a fifth of that group."""
MAX_UNSEEN_SHARE = 0.15
"""A judgement. Groups that names cannot see are about 4% of the nation; at several times that,
taking them to be average would move the other groups' means."""
MAX_UNASSESSED_SHARE = 0.10
"""A judgement: a larger group is too much of the book to leave out of an all-clear."""
MIN_ASSESSED_RELIABILITY = 0.25
"""A judgement. The effective sample size is over this share of the group's size for Black, Hispanic
and Asian people in all but lopsided books, and far less for American Indians."""
CLEAR_NOTHING = ("scarce_name", "unvouched_probabilities", "place_in_probabilities")
"""The flags of groups that nothing checks. Such groups give no all-clear, but can show a gap."""


class Membership(Result):
    """The weights that tell the groups of one sample apart. It holds nothing of any one row."""

    rows: int
    min_cell: int
    known: ReportedWeights | AssistedWeights | None = None
    """The weights that rest on reported groups, where there are enough of those."""
    names: LinearWeights | None = None
    """The weights from names alone, where there are names."""
    within_place: WithinPlaceWeights | None = None
    """The same within place, where the records have ZIP codes or tracts."""
    place_unknown: bool = False
    """Whether supplied probabilities may have used a place that cannot be controlled for."""
    dilutions: dict[str, float] = {}
    """By group, `LinearWeights.dilution` of the weights from names."""
    own_mix: LinearWeights | None = None
    """Where `names` are a larger book's supplied probabilities: those, moved to this part's mix."""
    usual: list[UsualWeights] = []
    """Probability weighting and the highest probability, from the same names."""
    singles: list[LinearWeights] = []
    """The weights from each name alone, where there are two."""
    traits: list[Traits] = []
    checks: list[Check] = []
    caveats: dict[str, Reason] = {}
    contradicted: list[str] = []
    """The races whose surnames are borne here by people with other groups' first names."""
    has_surnames: bool = False

    @property
    def headline(self) -> Weights:
        weights = self.known or self.within_place or self.names
        assert weights
        return weights

    @property
    def kind(self) -> Literal["reported", "assisted", "proxied"]:
        return self.known.name if self.known else "proxied"

    @property
    def estimator(self) -> str:
        """The name of the headline estimator."""
        return self.known.name if self.known else "leaned"

    @property
    def from_names_alone(self) -> "Membership":
        """As if nobody had reported a group."""
        return self.model_copy(update={"known": None, "checks": [], "caveats": {}})

    @property
    def groups(self) -> list[str]:
        """The groups that have weights, in the order of the weights' columns."""
        return self.headline.groups

    @property
    def all_groups(self) -> list[str]:
        """Those, and any that the names cannot tell from the others."""
        return self.headline.shares.groups

    @property
    def mostly_nameless(self) -> bool:
        """A whole audit is refused for this, but a segment, such as firms, can be so."""
        return self.kind == "proxied" and self.headline.counts.sum() < MIN_NAMED * self.rows

    def weights(self, block: pd.DataFrame) -> Array:
        """(n, K): put column k wherever a known-group formula has the indicator of group k.

        Each row's own weight is in them.
        """
        return self.headline.of(block) * row_weights(block)

    def likelihood(self, block: pd.DataFrame) -> Array:
        """(n, K): P(evidence | group) up to a factor per row; one-hot for a reported group."""
        if isinstance(self.headline, LinearWeights):
            return self.headline.likelihood(block)
        known = indicators(self.groups, block)
        if self.kind == "reported" or self.names is None:
            return known
        by_name = self.names.names(block) / np.maximum(self.names.shares.values, 1e-9)
        return np.where(known.any(axis=1, keepdims=True), known, by_name)

    def count(self, group: str) -> float:
        """How many records the group has, as far as can be told."""
        return dict(zip(self.all_groups, self.headline.shares.records, strict=True)).get(group, 0.0)

    def weight_of(self, group: str) -> float:
        """The same, with each record counted by its weight."""
        shares = dict(zip(self.all_groups, self.headline.shares.values, strict=True))
        return shares.get(group, 0.0) * self.rows

    def effective_count(self, group: str) -> float:
        return float(self.headline.effective_counts[self.groups.index(group)])

    def too_small(self, group: str) -> Reason | None:
        """Why even the group's share is withheld, if it is."""
        if self._people(group) < self.min_cell:
            code = "few_records" if self.kind == "reported" else "few_records_seemingly"
            return Reason.of(code, least=self.min_cell, group=group)
        # Taken from the report by race, one sex of a race would leave the other.
        race, _, sex = group.rpartition("_")
        other = f"{race}_{FEMALE if sex == MALE else MALE}"
        reveals = sex in (FEMALE, MALE) and 0 < self._people(other) < self.min_cell
        return Reason.of("revealing") if reveals and self.kind == "reported" else None

    def _people(self, group: str) -> int:
        repeats = dict(zip(self.all_groups, self.headline.shares.repeats, strict=True))
        return round(self.count(group) / repeats.get(group, 1.0))

    def withheld(self, *groups: str | None) -> Reason | None:
        """Why there is no figure that involves these groups, if there is none."""
        for group in filter(None, groups):
            if reason := self.too_small(group):
                return reason
            if self.mostly_nameless:
                return Reason.of("mostly_nameless", share=MIN_NAMED)
            if not self._told_apart(group):
                return Reason.of("not_told_apart", group=group)
        return None

    def _told_apart(self, group: str) -> bool:
        if self.kind == "proxied" and self.names and group in self.names.names.catch_all:
            return False
        return group in self.groups and (len(self.groups) > 1 or len(self.all_groups) == 1)

    def unassessable(self, group: str, reference: str) -> bool:
        """Whether no verdict on the group is to be had, and the others may be judged without it."""
        shares = {g: self.count(g) / self.rows for g in self.all_groups if self._unidentified(g)}
        small = shares.get(group, 1.0) <= MAX_UNASSESSED_SHARE
        return small and sum(shares.values()) <= MAX_UNSEEN_SHARE and reference not in shares

    def _unidentified(self, group: str) -> bool:
        if self.withheld(group):
            return True
        least = min(MIN_FOR_VERDICT, MIN_ASSESSED_RELIABILITY * self.count(group))
        if self.known or self.names is None:
            return False
        # Places can find a group that names cannot, but an all-clear must hold for names alone.
        by_name = self.names.effective_counts[self.groups.index(group)]
        return min(self.effective_count(group), by_name) < least

    def dilution(self, *groups: str) -> float:
        """By how many times a gap between these groups may be understated. An error in the shares
        counts most for the smaller of them."""
        smaller = min(groups, key=self.count)
        least = 1.0 if smaller in (FEMALE, MALE) else MIN_DILUTION
        return 1.0 if self.known else max(self.dilutions.get(smaller, 1.0), least)

    def caveat(self, *groups: str) -> Reason | None:
        """Why a figure that involves these groups may be wrong beyond its range, if it may."""
        races = {group.partition("_")[0]: group for group in groups if self.kind == "proxied"}
        contradicted = (races[race] for race in self.contradicted if race in races)
        caveats = (self.caveats[group] for group in groups if group in self.caveats)
        return next(
            chain(caveats, (Reason.of("names_contradicted", group=g) for g in contradicted)), None
        )

    def unchecked(self, *, vouched: bool, names_trusted: bool) -> Reason | None:
        """Why nothing can cross-check the groups, if nothing can. First names tell sex so surely
        that they need no second name."""
        if self.known or self.names is None:
            return None
        if self.names.names.prefix == GIVEN:
            return None if vouched else Reason.of("unvouched_probabilities")
        lone = self.has_surnames and not check_each_other(self.singles, self.names)
        return Reason.of("scarce_name") if lone and not names_trusted else None

    @property
    def lacks_place(self) -> bool:
        """Whether the headline rests on probabilities whose place is unknown."""
        return self.place_unknown and not self.known

    @property
    def many_unseen(self) -> Reason | None:
        unseen = sum(self.count(g) for g in self.all_groups if g not in self.groups) / self.rows
        return Reason.of("many_unseen", share=unseen) if unseen > MAX_UNSEEN_SHARE else None

    def is_thin(self, *groups: str) -> bool:
        """Whether a figure on these groups has too small an effective sample size for a verdict."""
        return bool(self.many_unseen) or min(map(self.effective_count, groups)) < MIN_FOR_VERDICT
