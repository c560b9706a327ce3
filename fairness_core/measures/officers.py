"""Each dealer's, broker's or loan officer's adjusted gap, with false discoveries controlled.

The fixed-effects model is r = α_officer + Σₖ pₖ (βₖ + δ_officer,k) + noise, where r is the outcome
less what the reference group would get with the same features, and pₖ is the probability of group k
given the name and the officer's own mix of customers. An officer who charges everyone more has a
high α and no gap.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy import sparse, stats

from fairness_core.data import columns as c
from fairness_core.data.encoding import positions
from fairness_core.data.sample import Sample, row_weights
from fairness_core.data.scatter import Scatter
from fairness_core.data.table import Array, Sums, row_lottery
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.many_tests import discoveries, shrunk
from fairness_core.inference.ranges import critical_value
from fairness_core.measures.adjusted import AdjustedGap
from fairness_core.measures.nuisances import OutcomeModel, fit_outcome_model
from fairness_core.membership.model import Membership
from fairness_core.proxy.shares import posterior
from fairness_core.results import OfficerGap, Officers, OfficerSplit
from fairness_core.tarnet import BayesianTarnet

MAX_ROWS = 2_000_000
"""A larger period is sampled, so that the ranking takes about 500 MB at most."""
PSEUDO_RECORDS = 20
"""An officer's mix of customers, and the variance of their decisions, are shrunk toward everyone's
as if by this many records. A judgement: it steadies an officer who has a few dozen."""
MIN_IN_CELL = 3
"""An officer is ranked for a group with at least this many of its people, and of the reference's.
With fewer, a flag would speak of one person."""
_LEVEL, _LEVEL_WEIGHT = "rarest level", "its weight"


@dataclass(frozen=True, eq=False)
class _OfficerRecords:
    """Each row's officer, residual and group probabilities."""

    frame: pd.DataFrame
    officer: Array
    weight: Array
    residual: Array
    p: Array
    """(n, K)."""

    @cached_property
    def total(self) -> sparse.csr_array:
        """The matrix that sums rows by officer."""
        return _by_officer(self.officer)

    def means(self, values: Array) -> Array:
        """Each officer's weighted means of (n, V) `values`."""
        return self.total @ (self.weight[:, None] * values) / (self.total @ self.weight)[:, None]

    def centred(self, values: Array) -> Array:
        """The within transformation: `values` less their officer's mean."""
        return values - self.means(values)[self.officer]

    def partialled_out(self, values: Array) -> Array:
        """Each column, residualised on the others within each officer (Frisch-Waugh-Lovell).

        Without it a group would be compared with all other customers, not with the reference.
        """
        gram = np.stack([self.means(values * each[:, None]) for each in values.T], axis=1)
        left = np.empty_like(values)
        for k, own in enumerate(np.eye(values.shape[1], dtype=bool)):
            mix = np.tile(own * 1.0, (len(gram), 1))
            if not own.all():
                inverse = np.linalg.pinv(gram[:, ~own][:, :, ~own], hermitian=True)
                mix[:, ~own] = -(inverse @ gram[:, ~own, k, None])[..., 0]
            left[:, k] = np.einsum("nv,nv->n", values, mix[self.officer])
        return left

    def unabsorbed(self, values: Array) -> Array:
        """What the rare categories' fixed effects leave of `values` that are one officer's alone.

        That is nearly all where many officers share a territory, and less where one has it.
        """
        if _LEVEL not in self.frame:
            return values
        rows = self.frame.assign(mass=self.weight, value=self.weight * values)

        def total(column: str, *by: str) -> Array:
            return rows.groupby([_LEVEL, *by])[column].transform("sum").to_numpy()

        # An effect leaves out the row's own cluster.
        own_mass, own = self.weight, self.weight * values
        if c.CLUSTER in rows:
            own_mass, own = total("mass", c.CLUSTER), total("value", c.OFFICER, c.CLUSTER)
        others = rows[_LEVEL_WEIGHT].to_numpy() - own_mass
        return values - (total("value", c.OFFICER) - own) / np.where(others > 1e-9, others, np.inf)

    @property
    def person_share(self) -> Array:
        """One over the rows that a person has, so that renewals are not counted as more people."""
        if c.CLUSTER not in self.frame:
            return np.ones(len(self.frame))
        return (
            1 / self.frame.groupby([c.OFFICER, c.CLUSTER])[c.OUTCOME].transform("size").to_numpy()
        )


def rank_officers(
    sample: Sample, assessor: Assessor, model: BayesianTarnet
) -> Callable[[dict[str, AdjustedGap]], Officers | None]:
    """The officers ranked for each group, and each adjusted gap split by officer.

    Call the result with those gaps, whose pass over the table and whose predictions it shares.
    """
    membership = assessor.membership
    usual = fit_outcome_model(sample, membership, model) if c.OFFICER in sample.columns else None
    if not usual:
        return lambda _: None
    share = MAX_ROWS / sample.rows
    read = partial(_read_block, membership, usual, sample.spec.seed, share)
    columns = [c.OFFICER, c.OUTCOME, *model.columns, *membership.headline.columns]
    return partial(_ranked, sample, assessor, sample.defer(read, columns))


def _ranked(
    sample: Sample, assessor: Assessor, pending: Callable[[], Sums], gaps: dict[str, AdjustedGap]
) -> Officers | None:
    membership, reference, spec = assessor.membership, assessor.reference, sample.spec
    found_gaps = {g: gap.quantity for g, gap in gaps.items() if not gap.withheld}
    groups = [
        g for g, q in found_gaps.items() if q.defined and not membership.withheld(g, reference)
    ]
    if not groups:
        return None
    book, labels, weights = _records(pending(), membership)
    found = Officers(
        total=len(labels),
        false_discovery=spec.policy.false_discovery,
        sampled_rows=len(book.frame) if sample.rows > MAX_ROWS else None,
    )
    if len(labels) < 2:
        return found
    own = membership.groups.index(reference)
    others = [k for k in range(len(membership.groups)) if k != own]
    p, r = book.centred(book.p[:, others]), book.centred(book.residual[:, None])[:, 0]
    leverage = p * book.weight[:, None] @ np.linalg.pinv((p.T * book.weight) @ p, hermitian=True)
    common = leverage.T @ r
    noise = r - p @ common
    intercepts = book.means((book.residual - book.p[:, others] @ common)[:, None])[book.officer, 0]

    sign, rows, splits = 1 if spec.outcome.favourable == "low" else -1, [], []
    records, counts = np.bincount(book.officer), book.total @ (book.p * book.person_share[:, None])
    seen = [others.index(membership.groups.index(group)) for group in groups]
    rate = spec.policy.false_discovery / (spec.question_count * len(groups))
    for group, own_part in zip(groups, book.partialled_out(p[:, seen]).T, strict=True):
        k = membership.groups.index(group)
        column, cell = others.index(k), np.minimum(counts[:, k], counts[:, own])
        contrast = weights[:, k] / weights[:, k].sum() - weights[:, own] / weights[:, own].sum()
        within = leverage[:, column] * noise
        splits.append(
            _within_and_between(
                book, group, found_gaps[group].value, contrast, intercepts, noise, within
            )
        )
        rankable = (counts.sum(axis=1).round() >= spec.policy.min_cell) & (cell >= MIN_IN_CELL)
        tested = _test_officers(book, own_part, sign * noise, sign * common[column], rankable, rate)
        for rank, (j, row) in enumerate(tested.iterrows(), start=1):
            low, high = sorted(sign * (row.gap + z * row.error) for z in _critical_values())
            figures = {"estimate": sign * row.shrunk, "low": low, "high": high}
            rows.append(
                OfficerGap(
                    officer=labels[j],
                    group=group,
                    rank=rank,
                    records=records[j],
                    flagged=row.flagged,
                    **(figures if round(cell[j]) >= spec.policy.min_cell else {}),
                )
            )
    return found.model_copy(update={"splits": splits, "gaps": rows})


def _records(sums: Sums, membership: Membership) -> tuple[_OfficerRecords, pd.Index, Array]:
    """The records, their officers' labels, and each row's (n, K) group weights."""
    parts = sums.pop("parts")
    frame = _with_rarest_level(pd.concat([part[0] for part in parts], ignore_index=True), sums)
    likelihood, weights = (np.concatenate([part[i] for part in parts]) for i in (1, 2))
    officer, labels = pd.factorize(frame[c.OFFICER], sort=True)
    weight, shares = row_weights(frame)[:, 0], np.maximum(membership.headline.counts, 1e-9)
    mix = np.maximum(_by_officer(officer) @ weights, 0) + PSEUDO_RECORDS * shares / shares.sum()
    p = posterior(likelihood, mix[officer]) if len(frame) else likelihood
    return _OfficerRecords(frame, officer, weight, frame[c.OUTCOME].to_numpy(), p), labels, weights


def _with_rarest_level(frame: pd.DataFrame, sums: Sums) -> pd.DataFrame:
    """In place of each feature's code. A row that has no rare level gets an infinite weight."""
    if not (features := [name for name in frame if name.startswith(c.FEATURE)]):
        return frame
    codes = frame[features].to_numpy().T
    sizes = np.array(
        [np.r_[sums[f][1:], np.inf][code] for f, code in zip(features, codes, strict=True)]
    )
    rarest = sizes.argmin(axis=0)
    level = codes[rarest, np.arange(len(frame))] * len(features) + rarest
    return frame.drop(columns=features).assign(**{_LEVEL: level, _LEVEL_WEIGHT: sizes.min(axis=0)})


def _read_block(
    membership: Membership,
    usual: OutcomeModel,
    seed: int,
    share: float,
    block: pd.DataFrame,
) -> Sums:
    """The rows with an officer, a group and a match, as a list of one, since lists add up.

    By feature, also each rare level's weight, with the rows that have no officer.
    """
    expected, matched = usual(block)
    counted = membership.headline.of(block).any(axis=1)
    counted &= row_lottery(block[c.ROW].to_numpy(), seed) < share
    rows = counted & matched & block[c.OFFICER].notna().to_numpy()
    codes = {name: positions(block[name], rare) for name, rare in usual.hidden.items()}
    kept = block[block.columns.intersection([c.OFFICER, c.WEIGHT, c.CLUSTER])]
    kept = kept.assign(**{c.OUTCOME: block[c.OUTCOME] - expected}, **codes)
    part = kept[rows], membership.likelihood(block)[rows], membership.weights(block)[rows]
    mass = row_weights(block)[:, 0] * counted
    sizes = {f: np.bincount(code + 1, mass, len(usual.hidden[f]) + 1) for f, code in codes.items()}
    return {"parts": [part], **sizes}


def _test_officers(
    book: _OfficerRecords, p: Array, noise: Array, common: float, rankable: Array, rate: float
) -> pd.DataFrame:
    """By officer, worst first: the gap, its error, its empirical Bayes estimate, and a flag.

    The flag is a skewness-adjusted one-sided test, under Benjamini-Hochberg at `rate`. `p` is the
    group's probability with the other groups' partialled out. A higher `noise` is the worse.
    """
    h = book.weight * p
    information, squares = book.total @ (h * book.unabsorbed(p)), book.total @ h**2
    rankable = rankable & (information > 1e-9)
    if not rankable.any() or not (h * noise).any():
        return pd.DataFrame()
    # The cluster-robust residual variance, weighted toward the group's own records.
    variance = Scatter.of((h * noise)[:, None], book.frame).matrix.item() / squares.sum()
    records, usual = np.bincount(book.officer), np.average(noise**2, weights=book.weight)
    own = book.means((noise**2)[:, None])[:, 0] / usual
    # One who seems steadier than the rest may only have been spared the rare large values.
    scale = np.maximum((records * own + PSEUDO_RECORDS) / (records + PSEUDO_RECORDS), 1)
    error = np.sqrt(variance * scale * squares)[rankable] / information[rankable]
    gap = common + (book.total @ (h * noise))[rankable] / information[rankable]
    # Denials and losses are so skewed that a normal tail would flag the unlucky.
    third = np.average(noise**3, weights=np.abs(h) ** 3) / variance**1.5
    skew = np.maximum(third * (book.total @ h**3)[rankable] / squares[rankable] ** 1.5, 0)
    excess = gap - max(np.quantile(gap, 0.5, weights=error**-2, method="inverted_cdf"), 0)
    flagged = discoveries(stats.pearson3.sf(excess / error, skew), rate)
    found = {"gap": gap, "error": error, "shrunk": shrunk(gap, error), "flagged": flagged}
    ranked = pd.DataFrame(found, np.flatnonzero(rankable))
    return ranked.sort_values(["flagged", "shrunk"], ascending=False, kind="stable")


def _within_and_between(
    book: _OfficerRecords,
    group: str,
    whole: float,
    contrast: Array,
    intercepts: Array,
    noise: Array,
    within_influence: Array,
) -> OfficerSplit:
    """Decompose the gap: between officers is the gap in their fixed effects, within the rest."""
    between = contrast @ intercepts
    through_intercepts = book.means((contrast / book.weight)[:, None])[book.officer, 0]
    influence = contrast * (intercepts - np.average(intercepts, weights=book.weight))
    influence += through_intercepts * book.weight * noise
    scatter = Scatter.of(np.column_stack([within_influence, influence]), book.frame).matrix
    (within_low, within_high), (between_low, between_high) = (
        value + np.array(_critical_values()) * np.sqrt(variance)
        for value, variance in zip((whole - between, between), np.diag(scatter), strict=True)
    )
    return OfficerSplit(
        group=group,
        within=whole - between,
        within_low=within_low,
        within_high=within_high,
        between=between,
        between_low=between_low,
        between_high=between_high,
    )


def _by_officer(officer: Array) -> sparse.csr_array:
    rows = np.arange(len(officer))
    shape = officer.max(initial=-1) + 1, len(officer)
    return sparse.csr_array((np.ones(len(officer)), (officer, rows)), shape)


def _critical_values() -> tuple[float, float]:
    return -critical_value(), critical_value()
