"""Choosing the best way to tell groups apart in one table, and knowing where it cannot."""

from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from fairness_core.data import columns as c
from fairness_core.data.table import Array, Table
from fairness_core.errors import InputError
from fairness_core.membership.assisted import fit_assistant
from fairness_core.membership.given import check_doubt, check_place
from fairness_core.membership.linear import LinearWeights, linear_weights, name_probabilities
from fairness_core.membership.single_names import single_name_weights
from fairness_core.membership.traits import Context, find_contexts, trait_columns
from fairness_core.membership.weights import Weights, indicators, plain_weights
from fairness_core.proxy.checks import MIN_NAMED
from fairness_core.proxy.groups import CATCH_ALL
from fairness_core.results import Check
from fairness_core.spec import AuditSpec

SAMPLE_ROWS = 250_000
"""How many rows the side models learn from. The estimates themselves use every row."""
MIN_REPORTED, MIN_REPORTED_SHARE, AMPLE_REPORTED = 100, 0.01, 2000
"""Names alone are used with fewer reported groups than the first, or than both of the others."""
MIN_REPORTERS = 10
"""Of one group, for a verdict on it. With fewer, its correction and its error are both guesses."""
MIN_FOR_VERDICT = 30
"""With fewer effective records than this, the normal approximation is not trusted."""
MAX_UNSEEN_SHARE = 0.15


@dataclass(frozen=True, eq=False)
class Membership:
    """The headline weights for a table, and what they can and cannot say."""

    kind: Literal["reported", "assisted", "proxied"]
    headline: Weights
    names: LinearWeights | None
    """The weights from names alone, where there are names."""
    rows: int
    min_cell: int
    seed: int
    singles: list[LinearWeights] = field(default_factory=list)
    """The weights from each name alone, where the headline rests on two."""
    contexts: list[Context] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    doubts: dict[str, str] = field(default_factory=dict)

    @property
    def groups(self) -> list[str]:
        """The groups that have weights, in the order of the weights' columns."""
        return self.headline.groups

    @property
    def all_groups(self) -> list[str]:
        """Those, and any that the names cannot tell from the others."""
        return list(self.headline.shares)

    @property
    def columns(self) -> list[str]:
        """What `weights` and `likelihood` read."""
        assisting = self.names.columns if self.kind == "assisted" and self.names else []
        return [*self.headline.columns, *assisting]

    @property
    def mostly_nameless(self) -> bool:
        """A whole audit is refused for this, but a segment, such as firms, can be so."""
        return self.kind == "proxied" and self.headline.counts.sum() < MIN_NAMED * self.rows

    def weights(self, block: pd.DataFrame) -> Array:
        """(n, K): put column k wherever a known-group formula has the indicator of group k."""
        return self.headline.of(block)

    def likelihood(self, block: pd.DataFrame) -> Array:
        """(n, K): P(evidence | group) up to a factor per row; one-hot for a reported group."""
        if isinstance(self.headline, LinearWeights):
            return self.headline.likelihood(block)
        known = indicators(self.groups, block)
        if self.kind == "reported" or self.names is None:
            return known
        shares = np.array([max(share.value, 1e-9) for share in self.names.shares.values()])
        return np.where(known.any(axis=1, keepdims=True), known, self.names.names(block) / shares)

    def count(self, group: str) -> float:
        """How many records the group has, as far as can be told."""
        share = self.headline.shares.get(group)
        return share.value * self.rows if share else 0.0

    def effective_count(self, group: str) -> float:
        return float(self.headline.effective_counts[self.groups.index(group)])

    def too_small(self, group: str) -> str | None:
        """Why even the group's share is withheld, if it is."""
        if round(self.count(group)) < self.min_cell:
            belong = "belong" if self.kind == "reported" else "seem to belong"
            return f"Withheld: fewer than {self.min_cell} records {belong} to {group}."
        return None

    def obstacle(self, *groups: str | None) -> str | None:
        """Why there is no figure that involves these groups, if there is none."""
        for group in filter(None, groups):
            if reason := self.too_small(group):
                return reason
            if self.mostly_nameless:
                return f"Fewer than {MIN_NAMED:.0%} of these records carry a person's name."
            if not self._told_apart(group):
                return f"Names cannot tell {group} apart from the other groups in these records."
        return None

    def _told_apart(self, group: str) -> bool:
        by_name = self.kind == "proxied" and self.names and self.names.names.prefix != c.GIVEN
        if by_name and group == CATCH_ALL:
            return False
        return group in self.groups and (len(self.groups) > 1 or len(self.all_groups) == 1)

    def doubt(self, *groups: str) -> str | None:
        """Why a figure that involves these groups may be wrong beyond its range, if it may."""
        return next((self.doubts[group] for group in groups if group in self.doubts), None)

    def weakness(self, *groups: str | None) -> str | None:
        """Why a figure that involves these groups is too thin for a verdict, if it is."""
        for group in filter(None, groups):
            if self.effective_count(group) < MIN_FOR_VERDICT:
                return (
                    f"The evidence on {group} is worth fewer than {MIN_FOR_VERDICT} records "
                    "with a known group."
                )
        unseen = sum(self.count(g) for g in self.all_groups if g not in self.groups) / self.rows
        if unseen > MAX_UNSEEN_SHARE:
            return f"About {unseen:.0%} of records are in groups that names cannot tell apart."
        return None


def find_membership(table: Table, spec: AuditSpec) -> Membership:
    """Reported groups if every row has one, else names corrected by those there are."""
    make = partial(Membership, rows=table.rows, min_cell=spec.policy.min_cell, seed=spec.seed)
    has_reports = c.REPORTED_GROUP in table.columns
    reported = table.counts(c.REPORTED_GROUP) if has_reports else pd.Series(dtype=int)
    prefix = c.GIVEN if c.members(c.GIVEN, table.columns) else c.NAME_LIKELIHOOD
    names = None
    if c.members(prefix, table.columns):
        wanted = analysed_columns(table)
        if not has_reports:  # only the response model reads every feature
            wanted = [x for x in wanted if not x.startswith(c.FEATURE)] + trait_columns(table)
        sample = table.sample(SAMPLE_ROWS, spec.seed, wanted)
        names = linear_weights(table, name_probabilities(table, sample, prefix, spec.proxy.shares))
    if reported.sum() == table.rows:
        groups = list(reported.index)
        known = partial(indicators, groups)
        weights = plain_weights("reported", table, groups, [c.REPORTED_GROUP], known)
        return make("reported", weights, names)
    if names is None:
        raise InputError("Some records have neither a reported group nor group probabilities.")
    groups, checks = names.names.groups, []
    reporters = reported.reindex(groups, fill_value=0)
    enough = reporters.sum() >= min(MIN_REPORTED_SHARE * table.rows, AMPLE_REPORTED)
    if enough and indicators(groups, sample).sum() >= MIN_REPORTED:
        assistant = fit_assistant(sample, names.names, spec.seed)
        checks.append(assistant.check_overlap(sample))
        if checks[0].passed:
            checks.append(assistant.check_balance(sample, names))
            weights = plain_weights("assisted", table, groups, assistant.columns, assistant)
            few = reporters.index[reporters < MIN_REPORTERS]
            doubts = {g: f"Fewer than {MIN_REPORTERS} records report {g}." for g in few}
            return make("assisted", weights, names, checks=checks, doubts=doubts)
    doubts = {}
    if prefix == c.GIVEN:
        checks.append(check_doubt(sample, names))
        if place := check_place(sample, names):
            checks.append(place)
            doubts = {} if place.passed else dict.fromkeys(groups, place.message)
    singles = single_name_weights(table, sample, names, spec.proxy.shares)
    contexts = find_contexts(table, sample, singles, names)
    return make(
        "proxied",
        names,
        names,
        singles=list(singles.values()),
        contexts=contexts,
        checks=checks,
        doubts=doubts,
    )


def analysed_columns(table: Table) -> list[str]:
    """All but the names themselves, which no estimate reads, and the truth, which comes late."""
    unused = (c.TRUTH, c.SURNAME, c.FIRST_NAME, c.FULL_NAME, c.PROXY_SOURCE)
    return [column for column in table.columns if column not in unused]
