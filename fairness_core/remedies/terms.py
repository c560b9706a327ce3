"""How much asking each person would steady the assisted estimator's gaps."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from fairness_core.data.columns import OUTCOME, REPORTED_GROUP, ROW
from fairness_core.data.encoding import Encoder
from fairness_core.data.sample import Sample, row_weights, units
from fairness_core.data.table import Array
from fairness_core.measures.decisions import favourable
from fairness_core.membership.linear import NameProbabilities
from fairness_core.membership.weights import indicators
from fairness_core.spec import AuditSpec

RAW, ADJUSTED, DECISION = "raw", "adjusted", "decision"
DOUBT = 0.03
"""The share of each row's probabilities that is taken to be mere guessing. Real people surprise
the name tables: with this, expected half-widths match those on the panel of real people."""
MAX_LEVELS = 20
"""As in the assisted estimator. A coarser regression costs precision, and adds no bias."""
BANDS = 5
"""What an outcome says of the group is taken from its quintile, by probability weighting. That
understates it; further EM steps took name effects for the group's, and promised too much."""


@dataclass(frozen=True, eq=False)
class People:
    """Rows as independent people: a cluster gives one answer for all of its rows."""

    person: Array
    """Each row's place among the people."""
    q: Array
    """(people, K): the chance of each group, which is certain where one is reported."""
    unknown: Array
    """Whether a person has a row without a reported group, and so can be asked."""
    moves: dict[str, Array]
    """Per variable, (people, K): Σ ω (v - mₖ) / Nₖ, what being in group k adds to its mean."""

    def variances(self, variable: str, k: int, reference: int) -> tuple[Array, Array]:
        """Each person's part of a gap's variance if every group were known, and their σ².

        σ² is the variance of their term over what they might answer. Asked with chance π, they
        add σ² (1/π - 1) to the gap's variance.
        """
        a, b = self.moves[variable][:, k], -self.moves[variable][:, reference]
        square = self.q[:, k] * a**2 + self.q[:, reference] * b**2
        mean = self.q[:, k] * a + self.q[:, reference] * b
        return square, np.maximum(square - mean**2, 0)


@dataclass(frozen=True, eq=False)
class Terms:
    """Reads any block of a sample as `People`."""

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
        return (1 - DOUBT) * p + DOUBT * self.shares

    def chances(self, block: pd.DataFrame) -> Array:
        """The same, given the outcome too, or the reported group."""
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
            moves={
                name: totals(person, weight * (values[:, None] - self.means[name]) / self.counts)
                for name, values in self.variables(block).items()
            },
        )


def fit_terms(sample: Sample, names: NameProbabilities, rows: pd.DataFrame) -> Terms:
    """From `rows`, a draw of the sample. Each group's count is that among them."""
    outcome, weight = rows[OUTCOME].to_numpy(), row_weights(rows)
    features = Encoder.fit(rows, sample.features, max_levels=MAX_LEVELS)
    design = features.encode(rows)
    design -= design.mean(axis=0)
    slopes = np.linalg.solve(design.T @ design + np.eye(features.width), design.T @ outcome)
    edges = np.unique([outcome.min(), *np.quantile(outcome, np.arange(1, BANDS) / BANDS)])
    terms = Terms(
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
