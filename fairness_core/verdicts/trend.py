"""Each gap, ratio and rate across periods: what changed, and what thin periods say together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from statistics import fmean, median

from fairness_core.checks import failures
from fairness_core.evidence import Evidence, Figure
from fairness_core.inference.ranges import interval, row_of
from fairness_core.monitoring.pooling import pool
from fairness_core.monitoring.shift_and_trend_results import (
    MAX_POOLED,
    MIN_POOLED,
    Change,
    LeftOut,
    PeriodResults,
    Pooled,
    Series,
    Trend,
)
from fairness_core.results import Estimate, Finding
from fairness_core.spec import AuditSpec
from fairness_core.verdicts.judge import judge

MEASURES = (
    "share",
    "mean",
    "raw_gap",
    "adjusted_gap",
    "favourable_rate",
    "impact_ratio",
    "adverse_rate_gap",
    "prevalence",
    "pe_gap",
    "loss_ratio",
    "loss_ratio_gap",
    *("false_positive_rate", "false_positive_rate_gap", "auc", "auc_gap", "calibration_gap"),
    *("false_negative_rate", "false_negative_rate_gap", "risk_adjusted_gap", "outcome_test"),
)
MAX_POOLED_ERROR = 2.5
"""A period whose error is over this many times the median, such as a part month, is not pooled."""


@dataclass(frozen=True)
class _Point:
    period: str
    row: Estimate
    finding: Finding | None
    evidence: Evidence | None
    """None unless it can be pooled: a pool must not undo what barred a period from a verdict."""
    shared: dict[str, float]
    """By earlier period, how far its people are this one's. Empty if no clusters are named."""

    @property
    def verdict(self) -> str | None:
        return self.finding.verdict if self.finding else None

    @property
    def imprecision(self) -> float:
        """The standard error. A large claim raises that of a loss ratio, and a pool without such
        periods would be biased, so there the exposure stands in for it."""
        claims = self.evidence and self.evidence.claims
        return claims.exposure**-0.5 if claims else self.row.error or 0.0

    def since(self, before: "_Point") -> Figure | None:
        """The move in the estimate. Name effects are much the same in both, so it has no bias."""
        a, b = before.row, self.row
        if a.estimate is None or b.estimate is None or a.error is None or b.error is None:
            return None
        old, new = (row.estimate if row.linear is None else row.linear for row in (a, b))
        move, linear = b.estimate - a.estimate, (new or 0) - (old or 0)
        return Figure(value=move, error=math.hypot(a.error, b.error), correction=move - linear)


def build_trend(periods: Sequence[tuple[str, PeriodResults]], spec: AuditSpec) -> Trend:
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
    periods: Sequence[tuple[str, PeriodResults]], spec: AuditSpec
) -> dict[tuple[str, str], list[_Point]]:
    tracks: dict[tuple[str, str], list[_Point]] = {}
    for period, results in periods:
        findings = {(finding.measure, finding.group): finding for finding in results.findings}
        # A bias that is too small to turn one period's verdict does not shrink as periods pool.
        doubtful = any("their_distance" in check.figures for check in results.checks)
        sound = {
            key: each
            for each in results.evidence
            for key in [(each.measure, each.group)]
            if findings[key].threshold is not None and "many_unseen" not in findings[key].rules
            if not failures(results.checks) and not doubtful
        }
        for row in results.estimates:
            key, compared = (row.measure, row.group), row.reference in (None, spec.reference_group)
            if row.headline and row.measure in MEASURES and compared:
                shared = results.shared_clusters
                point = _Point(period, row, findings.get(key), sound.get(key), shared)
                tracks.setdefault(key, []).append(point)
    return tracks


def _changes(points: list[_Point], comparisons: int) -> list[Change]:
    changes = []
    for before, after in pairwise(points):
        low, high = interval(move, comparisons) if (move := after.since(before)) else (0, 0)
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
    """Roughly what part of a period's people are in each other one, as in a book in force.

    Where no clusters are named, the same people show as shares that move less than their errors
    allow. Only the pool's own `periods` are used, so that it has one interval in every report.
    """
    moves = [
        after.since(before)
        for points in shares
        for before, after in combinations((point for point in points if point.period in periods), 2)
    ]
    squares = [min((move.linear / move.error) ** 2, 4) for move in moves if move and move.error]
    return max(1 - fmean(squares), 0) if squares else 0.0


def _pool(
    points: list[_Point], since: str, spec: AuditSpec, rivals: int, shares: list[list[_Point]]
) -> Pooled | None:
    """The verdict on the periods `since` the figure last moved."""
    left_out = _left_out(points, since)
    # The periods in which names pass their test would be those with too few records to fail it.
    fired = (point.finding.rules for point in points[-MAX_POOLED:] if point.finding)
    contradicted = any("names_contradicted" in rules for rules in fired)
    points = [point for point in points if point.period not in left_out]
    if len(points) < MIN_POOLED or contradicted:
        return None
    pairs = [after.shared.get(before.period) for before, after in combinations(points, 2)]
    counted = [share for share in pairs if share is not None]
    returning = fmean(counted) if counted else _returning(shares, [p.period for p in points])
    # Twice the comparisons: this is a second look at figures that were each judged already.
    comparisons = 2 * rivals * spec.question_count
    evidence = pool([point.evidence for point in points if point.evidence], returning, comparisons)
    assert evidence.figure
    least = 0.0 if evidence.measure == "impact_ratio" else -math.inf
    least = -evidence.claims.loss_ratio if evidence.claims else least
    fields = row_of(evidence.figure, spec.policy.name_correlation)
    labels = evidence.model_dump(include={"measure", "group", "reference", "estimator"})
    figures = {key: max(value, least) for key, value in fields.items()}
    return Pooled(
        periods=[point.period for point in points],
        left_out=left_out,
        estimate=Estimate(**labels | figures, error=evidence.figure.error),
        finding=judge(evidence, [], spec.policy),
    )


def _left_out(points: list[_Point], since: str) -> dict[str, LeftOut]:
    """The periods that stay out of a pool, each with why.

    Estimated PE gaps share their quantifier's training data, so their errors do not average out.
    """
    why: dict[str, LeftOut] = {}
    for age, point in enumerate(reversed(points)):
        if point.period < since:
            why[point.period] = "before_change"
        elif age >= MAX_POOLED:
            why[point.period] = "too_old"
        elif point.evidence is None:
            why[point.period] = "no_verdict"
        elif point.row.measure == "pe_gap" and point.row.estimator != "observed":
            why[point.period] = "estimated"
    errors = {point.period: point.imprecision for point in points if point.period not in why}
    for period, error in errors.items():
        if error > MAX_POOLED_ERROR * median(errors.values()):
            why[period] = "imprecise"
    return dict(sorted(why.items()))
