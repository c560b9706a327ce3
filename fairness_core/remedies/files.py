"""Matched files for a comparative file review: unexpected denials beside the nearest approvals.

Nothing here reads a name or a group's probability, so being listed says nothing of anyone's group
that they did not report.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.linear_model import LogisticRegression, Ridge

from fairness_core.data import columns as c
from fairness_core.data.encoding import Encoder
from fairness_core.data.sample import Sample, units
from fairness_core.data.table import Array
from fairness_core.errors import InputError
from fairness_core.group_words import match_group
from fairness_core.limits import MAX_FILES_TO_REVIEW
from fairness_core.measures.decisions import favourable
from fairness_core.spec import AuditSpec
from fairness_core.spelling import fold, listing

FIT_ROWS, MAX_LEVELS, LEAST_EACH_WAY = 50_000, 50, 10
"""Judgements: the model only ranks files, which a reader then judges for themselves."""
MATCHES = 2
"""A judgement: one match can be an exception itself, and each costs a reader an hour."""
RANK_SCALE = 3**0.5
"""It gives a rank between -1 and 1 a standard deviation of one, like the score's."""
PAIR, DECISION = "comparison", "decision"


@dataclass(frozen=True, eq=False)
class OutcomeModel:
    """An additive regression of how unfavourable the outcome is, on the features."""

    spec: AuditSpec
    encoder: Encoder
    slopes: Array
    constant: float
    logged: bool
    spread: float
    """The standard deviation of the score."""
    amounts: dict[str, Array]
    """The percentiles of each numeric feature."""

    def position(self, block: pd.DataFrame, parts: Array) -> Array:
        """Coordinates in which files are compared: the `parts` of the score, and the rank of each
        amount, so that like files are of a like size even where size hardly moves the outcome."""
        levels = np.linspace(-RANK_SCALE, RANK_SCALE, 101)
        ranks = [np.interp(block[name], values, levels) for name, values in self.amounts.items()]
        return np.nan_to_num(np.column_stack([parts / self.spread, *ranks]))

    def read(self, block: pd.DataFrame) -> tuple[Array, Array, Array]:
        """Each feature's term of the score, (n, F); who fared badly; and how unexpectedly."""
        spans = self.encoder.spans
        terms = self.encoder.terms
        parts = np.column_stack(
            [t.predict(block[t.column], self.slopes[spans[t.column]]) for t in terms]
        )
        score = parts.sum(axis=1) + self.constant
        badness = _badness(self.spec, block[c.OUTCOME].to_numpy(), self.logged)
        if self.spec.outcome.kind == "binary":
            return parts, badness == 1, -score
        return parts, badness > score, badness - score

    def crossed(self, block: pd.DataFrame, parts: Array) -> Array:
        """Whose amount fails the threshold, though their features call for one that passes."""
        if (threshold := self.spec.outcome.threshold) is None:
            return np.zeros(len(block), bool)
        line = _badness(self.spec, np.array(threshold), self.logged)
        return (favourable(self.spec, block) == 0) & (parts.sum(axis=1) + self.constant < line)


def files_to_review(
    sample: Sample, group: str | None, size: int, strata: Array | None = None
) -> pd.DataFrame:
    """Up to `size` comparisons: `comparison`, `decision`, `row` and the features of each file.

    Where a row reports its group, it is a denial only if that is `group` (by default any but the
    reference), and is matched with the reference's approvals. Other rows count by features alone.
    For an amount, the denials are those charged the most above what their features call for,
    and first those whom that took across a threshold.
    `strata` has a number for each stored row, and the files of a comparison have the same.
    """
    if not 1 <= size <= MAX_FILES_TO_REVIEW:
        raise InputError(f"Ask for between 1 and {MAX_FILES_TO_REVIEW:,} files, not {size:,}.")
    model, reference = _fit(sample), sample.spec.reference_group
    for column in _calipers(sample.spec):
        if not pd.api.types.is_numeric_dtype(sample.pilot[column]):
            raise InputError(
                f'outcome.match_within is for amounts, and "{column.removeprefix(c.FEATURE)}" is a '
                "category. List it in outcome.match_on."
            )
    group = group and _named_group(sample, group)
    columns = [c.ROW, c.OUTCOME, *sample.features]
    columns += [column for column in (c.REPORTED_GROUP, c.CLUSTER) if column in sample.columns]
    # Denials without a match give way to the next, so ever more are tried until enough have one.
    tried = size
    while True:
        tried *= 4
        found = pd.concat(sample.table.map(partial(_denials, model, group, tried), columns))
        denials = _most_surprising(found, tried).reset_index(drop=True).rename_axis(PAIR)
        near = pd.concat(sample.table.map(partial(_matches, model, strata, denials), columns))
        matched = np.unique(near[PAIR])[:size]
        if len(matched) == size or len(denials) < tried or tried >= MAX_FILES_TO_REVIEW:
            break
    near = near[near[PAIR].isin(matched)].sort_values(["stronger", "distance"], kind="stable")
    near = near.groupby(PAIR).head(MATCHES)
    if near.empty:
        strict = strata is not None or bool(_calipers(sample.spec))
        exactly = ", under outcome.match_on and outcome.match_within" * strict
        raise InputError(
            f"No unfavourable decision for {group or 'any group'} has a favourable one for "
            f"{reference} to set beside it{exactly}."
        )
    denials = denials[denials.index.isin(near[PAIR])].reset_index()
    sides = [denials.assign(**{DECISION: "unfavourable"}), near.assign(**{DECISION: "favourable"})]
    listed = pd.concat(sides).sort_values(PAIR, kind="stable", ignore_index=True)
    listed[PAIR] = pd.factorize(listed[PAIR])[0] + 1
    return listed[[PAIR, DECISION, c.ROW, *sample.features]]


def _badness(spec: AuditSpec, outcomes: Array, logged: bool = False) -> Array:
    """The outcomes, turned so that more is worse. A decision stays 0 or 1."""
    outcomes = np.log(np.maximum(outcomes, 1e-300)) if logged else outcomes
    return outcomes if spec.outcome.favourable == "low" else 1 - outcomes


def _fit(sample: Sample) -> OutcomeModel:
    rows, spec = sample.draw(FIT_ROWS), sample.spec
    encoder = Encoder.fit(rows, sample.features, "spline", max_levels=MAX_LEVELS)
    if not encoder.width:
        raise InputError(
            "Files are matched on the legitimate factors, and the audit has none that varies. "
            "List them as columns.features."
        )
    outcomes, binary = rows[c.OUTCOME].to_numpy(), spec.outcome.kind == "binary"
    badness = _badness(spec, outcomes)
    if len(rows) - np.unique(badness, return_counts=True)[1].max() < LEAST_EACH_WAY:
        raise InputError(
            f"There are too few records to match: it takes {LEAST_EACH_WAY} of each decision. "
            "Set a longer period."
        )
    design, logged = encoder.encode(rows), False
    model = LogisticRegression(solver="newton-cholesky") if binary else Ridge()
    if not binary and outcomes.min() > 0:
        # Where factors multiply, a sum of them would take every high price for an overcharge.
        logs = _badness(spec, outcomes, logged=True)
        plain, in_logs = (np.std(y - model.fit(design, y).predict(design)) for y in (badness, logs))
        logged = in_logs * gmean(outcomes) < plain  # Box and Cox's likelihood
    model.fit(design, _badness(spec, outcomes, logged))
    slopes, constant = model.coef_.ravel(), np.ravel(model.intercept_)[0]
    numbers = (term.column for term in encoder.terms if term.levels is None)
    amounts = {name: np.nanpercentile(rows[name], np.arange(101)) for name in numbers}
    spread = float(np.std(design @ slopes)) or 1.0
    return OutcomeModel(spec, encoder, slopes, constant, logged, spread, amounts)


def _named_group(sample: Sample, word: str) -> str:
    reported = sample.table.counts(c.REPORTED_GROUP) if c.REPORTED_GROUP in sample.columns else {}
    inferred = (g for prefix in (c.PROBABILITY, c.GIVEN) for g in c.members(prefix, sample.columns))
    groups = sorted({*dict(reported), *inferred} - {sample.spec.reference_group})
    if group := match_group(word, groups):
        return group
    raise InputError(f'The groups compared are {listing(groups)}, not "{word}".')


def _reported(block: pd.DataFrame) -> pd.Series:
    return block.get(c.REPORTED_GROUP, pd.Series(index=block.index, dtype="str"))


def _denials(
    model: OutcomeModel, group: str | None, size: int, block: pd.DataFrame
) -> pd.DataFrame:
    parts, fared_badly, surprise = model.read(block)
    reported = _reported(block)
    wanted = reported == group if group else reported != model.spec.reference_group
    scored = block.assign(crossed=model.crossed(block, parts), surprise=surprise)
    return _most_surprising(scored[fared_badly & (wanted | reported.isna())], size)


def _most_surprising(denials: pd.DataFrame, size: int) -> pd.DataFrame:
    """The least expected denials, with one file a person, or renewals would fill the list."""
    ranked = denials.sort_values(["crossed", "surprise"], ascending=False, kind="stable")
    return ranked[~pd.Index(units(ranked)).duplicated()].head(size)


def _matches(
    model: OutcomeModel, strata: Array | None, denials: pd.DataFrame, block: pd.DataFrame
) -> pd.DataFrame:
    """Nearest-neighbour matching of each denial to the block's comparable approvals.

    The distance is Euclidean in the model's `position`. Approvals that are no better
    qualified than the denial come first.
    """
    parts, fared_badly, _ = model.read(block)
    reported, unit, theirs = _reported(block), units(block), model.read(denials)[0]
    of_reference = (reported == model.spec.reference_group).to_numpy() & ~fared_badly
    pools = {True: of_reference, False: of_reference | (reported.isna().to_numpy() & ~fared_badly)}
    places, scores = model.position(block, parts), parts.sum(axis=1)
    squares, comparable = (places**2).sum(axis=1), _comparable(model.spec, strata, denials, block)
    found: list[tuple[int, int, bool, float]] = []
    each = zip(
        model.position(denials, theirs), _reported(denials).notna(), units(denials), strict=True
    )
    for pair, (own, has_group, own_unit) in enumerate(each):
        pool = np.flatnonzero(pools[has_group] & (unit != own_unit) & next(comparable))
        distance = (squares - 2 * places @ own + own @ own)[pool]
        stronger = scores[pool] < theirs[pair].sum() - 1e-9
        order = distance + stronger * (distance.max(initial=0) + 1)
        best = np.argpartition(order, MATCHES)[:MATCHES] if len(pool) > MATCHES else slice(None)
        found += zip(pool[best], [pair] * MATCHES, stronger[best], distance[best], strict=False)
    near = pd.DataFrame(found, columns=["place", PAIR, "stronger", "distance"])
    return block.iloc[near["place"].astype(int)].reset_index(drop=True).join(near)


def _comparable(
    spec: AuditSpec, strata: Array | None, denials: pd.DataFrame, block: pd.DataFrame
) -> Iterator[Array]:
    """For each denial, the block's rows that fared better, in its stratum and within its calipers.

    Beside an amount that crossed the threshold, only one that passes it fared better.
    """
    badness, own_badness = (_badness(spec, rows[c.OUTCOME].to_numpy()) for rows in (block, denials))
    passed = favourable(spec, block) == 1 if spec.outcome.has_decision else True
    factors = np.array(list(_calipers(spec).values()))[:, None]
    stratum = None if strata is None else strata[block[c.ROW]]
    amounts, own_amounts = (
        rows[list(_calipers(spec))].to_numpy(float) for rows in (block, denials)
    )
    each = denials[c.ROW], own_amounts[:, :, None], own_badness, denials["crossed"]
    for row, own, worse, crossed in zip(*each, strict=True):
        ends = np.sort(np.hstack([own / factors, own * factors]))
        within = (ends[:, :1] <= amounts.T) & (ends[:, 1:] >= amounts.T)
        within = (within | (np.isnan(own) & np.isnan(amounts.T))).all(axis=0)
        within &= (badness < worse) & (passed if crossed else True)
        yield within if strata is None else within & (stratum == strata[row])


def _calipers(spec: AuditSpec) -> dict[str, float]:
    """`outcome.match_within`, by stored column. A feature that this question lacks has none."""
    factors = {fold(name): factor for name, factor in spec.outcome.match_within.items()}
    return {c.FEATURE + n: factors[fold(n)] for n in spec.columns.features if fold(n) in factors}
