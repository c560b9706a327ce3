"""The design of a survey of people's groups: Neyman allocation for the AIPW estimator.

People are stratified by how much their answer would reduce the variance of the gaps, and the more
informative strata are sampled at higher rates.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from fairness_core.data.columns import OUTCOME, REPORTED_GROUP, ROW
from fairness_core.data.encoding import Encoder
from fairness_core.data.sample import Sample, row_weights, units
from fairness_core.data.table import Array
from fairness_core.measures.decisions import favourable
from fairness_core.membership.linear import NameProbabilities
from fairness_core.membership.weights import indicators
from fairness_core.spec import AuditSpec

RAW, ADJUSTED, DECISION = "raw", "adjusted", "decision"
SMOOTHING = 0.03
"""How far each row's probabilities are shrunk toward the overall shares. The name tables are
overconfident: with this, expected half-widths match those on the panel of real people."""
MAX_LEVELS = 20
"""As in the AIPW estimator. A coarser regression costs precision, and adds no bias."""
BANDS = 5
"""P(outcome | group) is estimated over quintiles of the outcome, by probability weighting. That is
attenuated, but further EM steps mistook name effects for the group's, and overstated the precision.
"""
UNIFORM_SHARE = 0.2
"""The share of the sample that is allocated uniformly. A judgement: it bounds any one answer's
inverse probability weight at five times that in a simple random sample."""
EDGES = 2.0 ** np.arange(-3, 5, 0.5)
"""The boundaries of the strata, in multiples of the average score. Rounding to a factor of √2 costs
about 1% of the precision, and leaves a probability too coarse to be traced back to a name."""
MAX_GROUP_SHARE, MAX_EXCESS_SHARE = 0.5, 0.25
"""No group may exceed the first share of a stratum, unless it is within the second of its share of
the whole book. A judgement: an inclusion probability must not label a person."""


@dataclass(frozen=True, eq=False)
class People:
    """The sampling units: a person, or a cluster, who gives one answer for all of their rows."""

    person: Array
    """Each row's place among the people."""
    q: Array
    """(people, K): the chance of each group, which is certain where one is reported."""
    unknown: Array
    """Whether a person has a row without a reported group, and so can be asked."""
    influence: dict[str, Array]
    """By variable, (people, K): their influence on group k's mean if they are in it, Σ ω (v - mₖ) /
    Nₖ."""

    def variances(self, variable: str, k: int, reference: int) -> tuple[Array, Array]:
        """Each person's part of a gap's variance if every group were known, and their σ².

        σ² is the variance of their influence on the gap, over the groups that they might report.
        With inclusion probability π, they add σ² (1/π - 1) to the variance of the AIPW estimate.
        """
        a, b = self.influence[variable][:, k], -self.influence[variable][:, reference]
        square = self.q[:, k] * a**2 + self.q[:, reference] * b**2
        mean = self.q[:, k] * a + self.q[:, reference] * b
        return square, np.maximum(square - mean**2, 0)


@dataclass(frozen=True, eq=False)
class InfluenceModel:
    """Predicts each person's group and their influence on the gaps, for planning a survey."""

    spec: AuditSpec
    names: NameProbabilities
    has_reports: bool
    shares: Array
    features: Encoder
    slopes: Array
    edges: Array
    """Where the outcome's bands meet."""
    band_rates: Array
    """(bands, K): P(band | group)."""
    counts: Array = field(default_factory=lambda: np.empty(0))
    means: dict[str, Array] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        reports = [REPORTED_GROUP] if self.has_reports else []
        return [ROW, OUTCOME, *reports, *self.names.sharpest_columns, *self.features.columns]

    def variables(self, block: pd.DataFrame) -> dict[str, Array]:
        outcome = block[OUTCOME].to_numpy()
        found = {RAW: outcome}
        if self.features.width:
            found[ADJUSTED] = outcome - self.features.predict(block, self.slopes)
        if self.spec.outcome.has_decision:
            found[DECISION] = favourable(self.spec, block)
        return found

    def reported(self, block: pd.DataFrame) -> Array:
        known = block[REPORTED_GROUP].notna() if self.has_reports else np.zeros(len(block))
        return np.asarray(known, dtype=bool)

    def by_name(self, block: pd.DataFrame) -> Array:
        """(n, K): the chance of each group, given the names and the place."""
        p = block[self.names.sharpest_columns].to_numpy(np.float64)
        return (1 - SMOOTHING) * p + SMOOTHING * self.shares

    def chances(self, block: pd.DataFrame) -> Array:
        """(n, K): the posterior given the outcome too. A reported group has probability one."""
        q = self.by_name(block) * self.band_rates[self.band(block)]
        q /= q.sum(axis=1, keepdims=True)
        if not self.has_reports:
            return q
        return np.where(self.reported(block)[:, None], indicators(self.names.groups, block), q)

    def band(self, block: pd.DataFrame) -> Array:
        return np.searchsorted(self.edges, block[OUTCOME].to_numpy())

    def people(self, block: pd.DataFrame) -> People:
        person, weight = pd.factorize(units(block))[0], row_weights(block)
        return People(
            person,
            q=totals(person, self.chances(block)) / np.bincount(person)[:, None],
            unknown=np.bincount(person, ~self.reported(block)) > 0,
            influence={
                name: totals(person, weight * (values[:, None] - self.means[name]) / self.counts)
                for name, values in self.variables(block).items()
            },
        )


def fit_influence_model(
    sample: Sample, names: NameProbabilities, rows: pd.DataFrame
) -> InfluenceModel:
    """Fit on `rows`, a draw of the sample. Each group's count is that among them."""
    outcome, weight = rows[OUTCOME].to_numpy(), row_weights(rows)
    features = Encoder.fit(rows, sample.features, max_levels=MAX_LEVELS)
    design = features.encode(rows)
    design -= design.mean(axis=0)
    slopes = np.linalg.solve(design.T @ design + np.eye(features.width), design.T @ outcome)
    edges = np.unique([outcome.min(), *np.quantile(outcome, np.arange(1, BANDS) / BANDS)])
    terms = InfluenceModel(
        sample.spec,
        names,
        has_reports=REPORTED_GROUP in rows,
        shares=rows[names.sharpest_columns].to_numpy(np.float64).mean(axis=0) + 1e-9,
        features=features,
        slopes=slopes,
        edges=edges,
        band_rates=np.ones((len(edges) + 1, len(names.groups))),
    )
    members = np.eye(len(edges) + 1)[terms.band(rows)].T @ terms.chances(rows) + 1e-9
    terms = replace(terms, band_rates=members / members.sum(axis=0))
    members = terms.chances(rows) * weight
    counts = np.maximum(members.sum(axis=0), 1e-9)
    means = {name: values @ members / counts for name, values in terms.variables(rows).items()}
    return replace(terms, counts=counts, means=means)


def totals(person: Array, values: Array) -> Array:
    """(people, K): the sums of each person's rows."""
    return np.column_stack([np.bincount(person, column) for column in values.T])


@dataclass(frozen=True, eq=False)
class AllocationScorer:
    """The score to which Neyman allocation makes a person's inclusion probability proportional.

    It is the root of their σ², summed over the gaps. Each gap is scaled by its own optimal design.
    """

    model: InfluenceModel
    reference: int
    scales: dict[tuple[str, int], float]

    def __call__(self, people: People) -> Array:
        gaps = self.scales.items()
        return np.sqrt(sum(people.variances(*g, self.reference)[1] / s**2 for g, s in gaps))


@dataclass(frozen=True, eq=False)
class Design:
    """A stratified sampling design, with the variance that any sample size would give."""

    scorer: AllocationScorer
    people: People
    drawn_share: float
    """The share of the sample's rows that `people` come from."""
    edges: Array
    """The scores at which the strata meet."""
    relative_rates: Array
    """Each stratum's sampling rate, relative to the average."""

    @cached_property
    def stratum(self) -> Array:
        """The stratum of each person who can be asked."""
        return np.searchsorted(self.edges, self.scorer(self.people)[self.people.unknown])

    @cached_property
    def sizes(self) -> Array:
        """How many people of the whole sample each stratum has."""
        return self.by_stratum(self.people.unknown) / self.drawn_share

    def by_stratum(self, values: Array) -> Array:
        return np.bincount(self.stratum, values[self.people.unknown], len(self.relative_rates))

    def chances(self, size: float, sizes: Array | None = None) -> Array:
        """Each stratum's inclusion probability π, such that `size` are drawn from these `sizes`."""
        sizes = self.sizes if sizes is None else sizes
        if size >= sizes.sum():
            return np.ones(len(sizes))

        def surplus(rate: float) -> float:
            return sizes @ np.minimum(rate * self.relative_rates, 1) - size

        return np.minimum(
            brentq(surplus, 0, 1 / self.relative_rates.min(), xtol=1e-15) * self.relative_rates, 1
        )

    def gap(self, variable: str, group: str) -> "GapVariance":
        k = self.scorer.model.names.groups.index(group)
        known, spread = self.people.variances(variable, k, self.scorer.reference)
        return GapVariance(
            known.sum() * self.drawn_share, self.by_stratum(spread) * self.drawn_share
        )


@dataclass(frozen=True, eq=False)
class GapVariance:
    """The variance of one gap's AIPW estimate after a survey: `known` + Σ σ² (1/π - 1)."""

    known: float
    """The variance if everyone's group were known."""
    spreads: Array
    """Σ σ² in each stratum."""

    def variance(self, chances: Array) -> float:
        return float(self.known + (self.spreads * (1 / chances - 1)).sum())


def plan_design(
    model: InfluenceModel, rows: pd.DataFrame, drawn_share: float, groups: list[str]
) -> Design:
    """The Neyman allocation for the raw and adjusted gaps of `groups`, from a draw of `rows`."""
    people, places = model.people(rows), model.names.groups
    reference = places.index(model.spec.reference_group)
    gaps = [(v, places.index(g)) for v in (RAW, ADJUSTED) if v in people.influence for g in groups]
    scales = {g: np.sqrt(people.variances(*g, reference)[1]).sum() or 1.0 for g in gaps}
    scorer = AllocationScorer(model, reference, scales)
    scores, q = scorer(people)[people.unknown], people.q[people.unknown]
    edges = _merge_revealing_strata(EDGES * scores.mean(), scores, q)
    stratum = np.searchsorted(edges, scores)
    spread = np.sqrt(np.bincount(stratum, scores**2) / np.bincount(stratum)) + 1e-300
    relative_rates = UNIFORM_SHARE + (1 - UNIFORM_SHARE) * spread / spread[stratum].mean()
    return Design(scorer, people, drawn_share, edges, relative_rates)


def _merge_revealing_strata(edges: Array, scores: Array, q: Array) -> Array:
    """The edges after merging each stratum that is empty, or would reveal its people's group."""
    most = np.maximum(MAX_GROUP_SHARE, q.mean(axis=0) + MAX_EXCESS_SHARE)
    while len(edges):
        stratum = np.searchsorted(edges, scores)
        sizes = np.bincount(stratum, minlength=len(edges) + 1)
        members = np.column_stack([np.bincount(stratum, each, len(sizes)) for each in q.T])
        revealing = np.flatnonzero((members >= most * sizes[:, None]).any(axis=1))
        if not len(revealing):
            break
        # It joins its neighbour on the side of the average person.
        worst = revealing[np.argmin(sizes[revealing])]
        edges = np.delete(edges, min(worst - (worst > np.median(stratum)), len(edges) - 1))
    return edges
