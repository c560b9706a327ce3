"""Each gap, ratio and rate across periods: what changed, and what thin periods say together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from statistics import fmean, median

from fairness_core.inference.guards import allow_for_set_aside, failures, withdrawn
from fairness_core.inference.quantity import UNDEFINED, Quantity
from fairness_core.inference.ranges import ONE_SIDED
from fairness_core.inference.verdicts import Standard, critical_value, decide, span
from fairness_core.measures.impact import impact_standard
from fairness_core.measures.limits import hold_to_spread
from fairness_core.measures.set_aside import pool_set_aside
from fairness_core.membership.model import MAX_UNSEEN_SHARE
from fairness_core.monitoring.results import (
    MAX_POOLED,
    MIN_POOLED,
    Change,
    LeftOut,
    PeriodResults,
    Pooled,
    Series,
    Trend,
)
from fairness_core.monitoring.truth import pe_standard
from fairness_core.reasons import Reason, because
from fairness_core.results import Estimate, Finding, Results
from fairness_core.spec import AuditSpec

MEASURES = (
    "share",
    "mean",
    "raw_gap",
    "adjusted_gap",
    "favourable_rate",
    "impact_ratio",
    "prevalence",
    "pe_gap",
)
MAX_POOLED_ERROR = 2.5
"""A period whose error is over this many times the median, such as a part month, is not pooled."""


@dataclass(frozen=True)
class _Point:
    period: str
    row: Estimate
    finding: Finding | None
    sound: bool
    """False if so many records are in groups that names cannot see that no verdict is safe, or if
    a check failed that bears on verdicts."""
    shared: dict[str, float]
    """By earlier period, how far its people are this one's. Empty if no clusters are named."""
    results: Results
    """All of its period's."""

    @property
    def verdict(self) -> str | None:
        return self.finding.verdict if self.finding else None

    @property
    def quantity(self) -> Quantity:
        """Its name bias is what the range adds to the interval, so it is used with ρ = 1."""
        row = self.row
        if row.estimate is None or row.error is None:
            return UNDEFINED
        linear = row.estimate if row.linear is None else row.linear
        low, high = sorted((linear, row.estimate))
        # One end of the range may have been cut off at zero or one.
        ends = (end for end in (row.range_low, row.range_high) if end is not None)
        reach = max((max(low - end, end - high) for end in ends), default=0.0)
        chance = min(critical_value() * row.error, reach)
        # A leaned figure's range adds the squares of chance and bias.
        bias = reach - chance if row.linear is None else math.sqrt(reach**2 - chance**2)
        return Quantity.independent(linear, row.error, bias).moved(row.estimate - linear)


def build_trend(periods: Sequence[tuple[str, Results]], spec: AuditSpec) -> Trend:
    """The trend of each period's headline estimates and findings, given oldest first."""
    tracks = _tracks(periods, spec)
    shares = [points for (measure, _), points in tracks.items() if measure == "share"]
    changes: list[Change] = []
    pooled: list[Pooled] = []
    for points in tracks.values():
        found = _changes(points, comparisons=len(tracks))
        changes += found
        since = max((change.period for change in found if change.moved), default="")
        rivals = sum(measure == points[0].row.measure for measure, _ in tracks)
        if points[-1].period == periods[-1][0] and points[-1].verdict == "inconclusive":
            pooled += filter(None, [_pool(points, since, spec, rivals, shares)])
    series = [
        Series(
            measure=measure,
            group=group,
            periods=[point.period for point in points],
            estimates=[point.row for point in points],
            verdicts=[point.verdict for point in points],
            findings=[point.finding for point in points],
        )
        for (measure, group), points in tracks.items()
    ]
    return Trend(
        periods=[period for period, _ in periods],
        series=series,
        changes=sorted(changes, key=lambda change: change.period),
        pooled=pooled,
    )


def _tracks(
    periods: Sequence[tuple[str, Results]], spec: AuditSpec
) -> dict[tuple[str, str], list[_Point]]:
    tracks: dict[tuple[str, str], list[_Point]] = {}
    for period, results in periods:
        findings = {(finding.measure, finding.group): finding for finding in results.findings}
        rows = [row for row in results.estimates if row.headline and row.measure in MEASURES]
        unseen = {row.group for row in rows if row.measure == "mean" and row.estimate is None}
        shares = (
            row.estimate or 0 for row in rows if row.measure == "share" and row.group in unseen
        )
        sound = sum(shares) <= MAX_UNSEEN_SHARE and not failures(results.checks)
        shared = results.shared_clusters if isinstance(results, PeriodResults) else {}
        for row in rows:
            if row.reference in (None, spec.reference_group):
                key = (row.measure, row.group)
                point = _Point(period, row, findings.get(key), sound, shared, results)
                tracks.setdefault(key, []).append(point)
    return tracks


def _changes(points: list[_Point], comparisons: int) -> list[Change]:
    """Name effects are much the same in both periods, so a move is judged on sampling error."""
    changes = []
    for before, after in pairwise(points):
        low, high = span(after.quantity - before.quantity, comparisons=comparisons)
        moved = low > 0 or high < 0
        if moved or before.verdict != after.verdict:
            changes.append(
                Change(
                    measure=after.row.measure,
                    group=after.row.group,
                    period=after.period,
                    previous_period=before.period,
                    before=before.row.estimate,
                    after=after.row.estimate,
                    moved=moved,
                    verdict_before=before.verdict,
                    verdict_after=after.verdict,
                )
            )
    return changes


def _returning(shares: list[list[_Point]], periods: list[str]) -> float:
    """Roughly what part of a period's people were in the one before, as in a book in force.

    Where no clusters are named, the same people show as shares that move less than their errors
    allow. Only the pool's own `periods` are used, so that it has one interval in every report.
    """
    moves = [
        after.quantity - before.quantity
        for points in shares
        for before, after in pairwise(point for point in points if point.period in periods)
    ]
    squares = [
        min((move.linear / move.error) ** 2, 4) for move in moves if move.defined and move.error
    ]
    return max(1 - fmean(squares), 0) if squares else 0.0


def _pool(
    points: list[_Point], since: str, spec: AuditSpec, rivals: int, shares: list[list[_Point]]
) -> Pooled | None:
    """The plain mean of the periods `since` the figure last moved.

    Weighting by precision would lean toward some values, since a rate's error depends on the
    rate. Errors average out, except for the `returning` part; name bias does not.
    """
    left_out = _left_out(points, since)
    points = [point for point in points if point.period not in left_out]
    if len(points) < MIN_POOLED:
        return None
    pairs = [after.shared.get(before.period) for before, after in combinations(points, 2)]
    counted = [share for share in pairs if share is not None]
    returning = fmean(counted) if counted else _returning(shares, [p.period for p in points])
    mean = sum((point.quantity for point in points), Quantity(0.0)) / len(points)
    mean += Quantity.independent(0.0, mean.error * math.sqrt(returning * (len(points) - 1)))
    row, latest = points[-1].row, points[-1].finding
    thresholds = [point.finding.threshold or 0.0 for point in points if point.finding]
    standard = _standard(row.measure, fmean(thresholds), spec)
    # Twice the comparisons: this is a second look at figures that were each judged already.
    comparisons = 2 * rivals * spec.question_count
    verdict, _ = decide(mean, standard, 1.0, comparisons)
    low, high = span(mean, 1.0, comparisons)
    finding = Finding(
        measure=row.measure,
        group=row.group,
        reference=row.reference,
        verdict=verdict,
        threshold=standard.threshold,
        low=low,
        high=high,
        single_names=_from_single_names(points, returning),
        **because(Reason.of("unsettled_pooled") if verdict == "inconclusive" else None),
    )
    figures = [mean.value, *span(mean), *span(mean, 1.0)]
    if row.measure == "impact_ratio":
        figures = [max(figure, 0.0) for figure in figures]
    fields = dict(zip(("estimate", "low", "high", "range_low", "range_high"), figures, strict=True))
    row = row.model_copy(update={"estimator": "pooled", "error": mean.error, **fields})
    finding = hold_to_spread(finding, mean.value, latest.spread if latest else None)
    alone = (v + z * error for v, error in finding.single_names for z in (-ONE_SIDED, ONE_SIDED))
    if verdict == "no_material_disparity" and any(map(standard.material, alone)):
        finding = withdrawn(finding, Reason.of("names_differ"))
    # The latest period's levels serve for the worst case of a ratio.
    levels = [each for each in points[-1].results.estimates if each.reference is None]
    blanks = [p.results.set_aside for p in points if isinstance(p.results, PeriodResults)]
    guarded = allow_for_set_aside(
        Results(estimates=[row, *levels], findings=[finding]),
        pool_set_aside([each for each in blanks if each]),
    )
    return Pooled(
        periods=[point.period for point in points],
        left_out=left_out,
        estimate=guarded.estimates[0],
        finding=guarded.findings[0],
    )


def _from_single_names(points: list[_Point], returning: float) -> list[tuple[float, float]]:
    """The pool's estimate from each name alone, with its standard error."""
    names = [p.finding.single_names for p in points if p.finding and p.finding.single_names]
    pooled = []
    for name in zip(*names, strict=False):
        values, errors = zip(*name, strict=True)
        error = math.hypot(*errors) * math.sqrt(1 + returning * (len(name) - 1)) / len(name)
        pooled.append((fmean(values), error))
    return pooled


def _left_out(points: list[_Point], since: str) -> dict[str, LeftOut]:
    """The periods that stay out of a pool, each with why.

    A finding without a threshold was barred from a verdict, which pooling must not undo.
    Estimated PE gaps share their quantifier's training data, so their errors do not average out.
    """
    why: dict[str, LeftOut] = {}
    for age, point in enumerate(reversed(points)):
        judged = point.finding is not None and point.finding.threshold is not None
        if point.period < since:
            why[point.period] = "before_change"
        elif age >= MAX_POOLED:
            why[point.period] = "too_old"
        elif not (judged and point.sound and point.quantity.defined):
            why[point.period] = "no_verdict"
        elif point.row.measure == "pe_gap" and point.row.estimator != "observed":
            why[point.period] = "estimated"
    errors = {point.period: point.quantity.error for point in points if point.period not in why}
    for period, error in errors.items():
        if error > MAX_POOLED_ERROR * median(errors.values()):
            why[period] = "imprecise"
    return dict(sorted(why.items()))


def _standard(measure: str, threshold: float, spec: AuditSpec) -> Standard:
    if measure == "impact_ratio":
        return impact_standard(spec)
    return Standard(threshold, pe_standard(spec).unfavourable)
