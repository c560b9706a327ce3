"""Shift detection: one period against earlier ones, with its prevalences estimated from them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd

from fairness_core.checks import checked
from fairness_core.data import columns as c
from fairness_core.data.columns import CLUSTER
from fairness_core.data.people import PERSON_COLUMNS, person_hashes
from fairness_core.data.sample import Sample, row_weights
from fairness_core.data.table import Table, row_lottery
from fairness_core.group_words import group_label
from fairness_core.inference.quantity import UNDEFINED
from fairness_core.measures.impact import NO_DECISION
from fairness_core.measures.scores.results_known import NO_TRUTH, count_results
from fairness_core.membership.fitting import fit_membership
from fairness_core.membership.model import Membership
from fairness_core.monitoring import alarms
from fairness_core.monitoring.moments import Moments
from fairness_core.monitoring.pe_classifier import measure_yardstick
from fairness_core.monitoring.quantifier import METHODS, Quantifier, fit_quantifier
from fairness_core.monitoring.shift_and_trend_results import (
    MAX_POOLED,
    PrevalenceShift,
    Quantified,
    ShiftKind,
    ShiftTest,
    Yardstick,
)
from fairness_core.monitoring.truth import check_direction, pe_gap
from fairness_core.reasons import Reason, because
from fairness_core.results import Check
from fairness_core.spec import AuditSpec

MAX_ROWS = 500_000
"""Of the period, and of the baseline. Larger ones are sampled, which the intervals count."""
YARDSTICK_ROWS = 50_000
"""Enough to give an accuracy to within half a point."""
_CHECKS: dict[ShiftKind, str] = {
    "group_mix": "group_mix",
    "prior_shift": "prior_shift",
    "other_shift": "quantifier_valid",
}
OVERLAP_ROWS = 200_000
"""About how many of a period's rows are sampled to measure its overlap with another. Every period
keeps the same clusters."""


def detect_shift(
    sample: Sample, membership: Membership, earlier: Sequence[tuple[str, Sample]]
) -> PrevalenceShift:
    """Compare `sample` with `earlier`, a (period, sample) for each period before it, oldest first.

    The baseline is the latest `spec.shift.history` of them whose truth has arrived. If there are
    none, only the mix of groups is compared, with the latest periods of any kind.
    """
    spec, arrived = sample.spec, count_results(sample).of == "all"
    usable = (pair for pair in reversed(earlier) if count_results(pair[1]).of == "all")
    labelled = list(islice(usable, spec.shift.history))[::-1]
    baseline = labelled or earlier[-spec.shift.history :]
    lacking = Reason.of("no_quantifier" if labelled else "no_history")
    reason = because(lacking if c.TRUTH in sample.columns or labelled else NO_TRUTH)
    if not baseline and not arrived:
        return PrevalenceShift(**reason)

    result = PrevalenceShift(baseline=[period for period, _ in baseline], **reason)
    tests: list[ShiftTest] = []
    quantifier = None
    if baseline:
        before = _rows_of([past for _, past in baseline])
        pooled = fit_membership(Sample.of(before, spec))
        tests = alarms.mix_tests(pooled, membership)
        quantifier = _fit_on_truth(before, spec, pooled) if labelled else None
    if quantifier:
        frame = _rows_of([sample])
        period = quantifier.measure(frame, _if_whole(membership, frame))
        unknown = float(before[c.TRUTH].isna().mean())
        found = compare(quantifier, period, arrived=arrived, unknown=unknown)
        by_name = [] if arrived else _from_names_alone(quantifier, period, unknown)
        result = found.model_copy(update={"baseline": result.baseline, "by_name": by_name})
    elif arrived:
        yardstick = _within_period_yardstick(sample.pilot, spec, membership)
        result = result.model_copy(update={"yardstick": yardstick})
    tests += result.tests
    update = {"tests": tests, "shared_clusters": shared_clusters(sample, earlier)}
    return result.model_copy(update=update | {"checks": _checks(tests, spec, arrived)})


def compare(
    quantifier: Quantifier, period: Moments, *, arrived: bool = False, unknown: float = 0.0
) -> PrevalenceShift:
    """Test each group for a shift, and estimate the true rates of those that allow it."""
    spec, baseline = quantifier.spec, quantifier.baseline
    tests, invalidated = alarms.group_tests(quantifier, period, arrived=arrived, unknown=unknown)
    membership = period.membership
    reasons = {group: quantifier.withheld(period, group) for group in membership.all_groups}
    if len(invalidated) > 1 and sum(map(membership.count, invalidated)) > membership.rows / 2:
        # A change this widespread has hardly spared the groups that are too small to show it.
        reasons = dict.fromkeys(reasons, Reason.of("other_shift", group="most groups"))
    reasons |= {group: Reason.of("other_shift", group=group) for group in invalidated}
    targets = {
        group: quantifier.prevalence(period, group, spec.shift.quantifier).value
        for group, withheld in reasons.items()
        if withheld is None and (not arrived or period.rate(group).defined)
    }
    return PrevalenceShift(
        tests=tests,
        quantified=_quantify(quantifier, period, reasons),
        yardstick=measure_yardstick(period, targets, None if arrived else baseline),
        truth_direction=check_direction(Table.of(baseline.frame), spec),
    )


def _from_names_alone(quantifier: Quantifier, period: Moments, unknown: float) -> list[Quantified]:
    """What the audit would estimate if nobody had reported a group."""
    now = period.membership
    if not (now.known and now.names and quantifier.baseline.membership.names):
        return []

    def unaided(rows: Moments, *, by_truth: bool = False) -> Moments:
        names = rows.membership.from_names_alone
        return Moments.measure(rows.frame, rows.signals, quantifier.spec, names, by_truth=by_truth)

    by_name = replace(quantifier, baseline=unaided(quantifier.baseline, by_truth=True))
    rows = compare(by_name, unaided(period), unknown=unknown).quantified
    # These reach the report, so a group that it withholds is left out.
    reference = quantifier.spec.reference_group
    return [row for row in rows if not period.membership.withheld(row.group, reference)]


def _quantify(
    quantifier: Quantifier, period: Moments, reasons: dict[str, Reason | None]
) -> list[Quantified]:
    spec, rows = quantifier.spec, []
    reference = spec.reference_group
    no_gap = reasons.get(reference) if spec.outcome.has_decision else NO_DECISION
    for method in METHODS:
        rates = {g: quantifier.prevalence(period, g, method) for g in reasons if not reasons[g]}
        for group, withheld in reasons.items():
            rate = rates.get(group, UNDEFINED)
            predicted = (period.means["positive", group], period.means["positive", reference])
            gap = pe_gap(spec, predicted, (rate, rates.get(reference, UNDEFINED)))
            rows.append(
                Quantified(
                    group=group,
                    quantifier=method,
                    prevalence=rate.figure,
                    pe_gap=None if group == reference else gap.figure,
                    **because(withheld or no_gap),
                )
            )
    return rows


def _within_period_yardstick(
    frame: pd.DataFrame, spec: AuditSpec, membership: Membership
) -> Yardstick | None:
    """The PE classifier's cost for a period with truth and no history, from out-of-fold scores."""
    rows = frame.sample(min(len(frame), YARDSTICK_ROWS), random_state=spec.seed)
    quantifier = _fit_on_truth(rows, spec, membership)
    if quantifier is None:
        return None
    own = quantifier.baseline
    groups = [group for group in own.membership.groups if alarms.testable(group, own.membership)]
    return measure_yardstick(own, {g: float(np.clip(own.rate(g).value, 0, 1)) for g in groups})


def _rows_of(samples: Sequence[Sample]) -> pd.DataFrame:
    """The samples' rows, or a draw from each, as one frame."""
    frames = [sample.draw(MAX_ROWS // len(samples)) for sample in samples]
    if len(frames) == 1:
        return frames[0]
    if any(c.CLUSTER in frame for frame in frames):
        # Only a period in which people repeat has clusters. In another, each row is its own.
        apart = (-1 - frame[c.ROW] * len(frames) - index for index, frame in enumerate(frames))
        frames = [
            frame.assign(**{c.CLUSTER: frame.get(c.CLUSTER, own)})
            for frame, own in zip(frames, apart, strict=True)
        ]
    frame = pd.concat(frames, join="inner", ignore_index=True)
    return frame.assign(**{c.ROW: np.arange(len(frame))})


def _fit_on_truth(frame: pd.DataFrame, spec: AuditSpec, fitted: Membership) -> Quantifier | None:
    known = frame[frame[c.TRUTH].notna()].reset_index(drop=True)
    return fit_quantifier(known, spec, _if_whole(fitted, known))


def _if_whole(membership: Membership, frame: pd.DataFrame) -> Membership | None:
    """The membership, if `frame` has all its rows. Its stored sums are wrong for a subset."""
    return membership if len(frame) == membership.rows else None


def _checks(tests: list[ShiftTest], spec: AuditSpec, arrived: bool) -> list[Check]:
    """One check for each kind of shift that could be tested."""
    checks = []
    for kind, name in _CHECKS.items():
        if ran := [test for test in tests if test.kind == kind]:
            raised = [
                f"{group_label(test.group, spec.attribute)}: "
                + test.told(spec.columns.truth, estimated=not arrived)
                for test in ran
                if test.alarm
            ]
            figures = {"tests": float(len(ran)), "p_value": min(test.p_value for test in ran)}
            checks.append(checked(name, not raised, figures, " ".join(raised)))
    return checks


def shared_clusters(sample: Sample, earlier: Sequence[tuple[str, Sample]]) -> dict[str, float]:
    """Sample overlap with each earlier period, which limits what pooling them can add.

    It is the correlation of the two periods' means if a person's outcome never changes. With nₐ and
    n_b a cluster's weight in each, that is Σ nₐ n_b / √(Σ nₐ² Σ n_b²).
    """
    earlier = earlier[1 - MAX_POOLED :]
    if not any(CLUSTER in each.columns for each in (sample, *dict(earlier).values())):
        return {}
    share = OVERLAP_ROWS / sample.rows
    now, found = _cluster_sizes(sample, share), {}
    for period, past in earlier:
        before = _cluster_sizes(past, share)
        scale = np.linalg.norm(now) * np.linalg.norm(before)
        found[period] = float((now * before).sum() / scale) if scale else 0.0
    return found


def _cluster_sizes(sample: Sample, share: float) -> pd.Series:
    """The weight of each sampled cluster. A period without clusters goes by name and place."""
    names = [
        n for n in PERSON_COLUMNS if n in sample.table.columns and CLUSTER not in sample.columns
    ]
    blocks = sample.table.map(
        partial(_sampled_cluster_sizes, share), [*sample.design_columns, *names]
    )
    return pd.concat(blocks).groupby(level=0).sum()


def _sampled_cluster_sizes(share: float, block: pd.DataFrame) -> pd.Series:
    """One block's cluster weights. A negative cluster has no id, so no other period shares it."""
    clusters = block[CLUSTER].to_numpy() if CLUSTER in block else person_hashes(block)
    sizes = pd.Series(row_weights(block)[:, 0], clusters)
    return sizes[(row_lottery(clusters, 0) < share) & (clusters >= 0)].groupby(level=0).sum()
