"""Subgroup analysis: the measures again within each product, state or other segment."""

from dataclasses import replace
from functools import partial

import pandas as pd

from fairness_core.checks import at_most
from fairness_core.data.columns import CLUSTER, SEGMENT, members
from fairness_core.data.sample import Sample
from fairness_core.data.table import Table
from fairness_core.evidence import Evidence, Measured, MeasuredSegment, Segments
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.ranges import Terms, range_of
from fairness_core.measures.gaps import headline_gaps
from fairness_core.measures.impact import impact_ratios
from fairness_core.measures.set_aside import allow_for_blanks, compare_set_aside
from fairness_core.measures.suppression import revealing_cells
from fairness_core.membership.fitting import fit_membership
from fairness_core.membership.model import CLEAR_NOTHING, Membership
from fairness_core.progress import Progress, silent
from fairness_core.reasons import Reason, because
from fairness_core.results import Check, Estimate
from fairness_core.tarnet import fit_tarnet

IN_MEMORY_ROWS = 500_000
"""A segment up to this size, some 200 MB, is read once; a larger one, in every pass."""
GAPS = ("raw_gap", "adjusted_gap")
RARE = "(rare values)"
REVEALING = Reason.of("revealing")


def audit_segments(
    sample: Sample, membership: Membership, whole: Measured, progress: Progress = silent
) -> Segments:
    """Audit each segment as a table of its own, with its own shares and its own Tarnet.

    Verdicts are corrected for the number of segments as well as the number of groups.
    """
    table, spec = sample.table, sample.spec
    least, withheld = max(spec.policy.min_cell, 2), []
    sizes: dict[tuple[str, str], int] = {}
    for column in members(SEGMENT, table.columns):
        counts = table.counts(SEGMENT + column).sort_index()
        people = _clusters(table, SEGMENT + column, least) if CLUSTER in table.columns else counts
        sizes |= {(column, value): rows for value, rows in counts[people >= least].items()}
        # A value that so few people have could be a person's name, so it goes unnamed.
        if people.lt(least).any():
            reason = because(Reason.of("rare_values", least=least))
            withheld.append(MeasuredSegment(column=column, value=RARE, rows=None, **reason))
    segments, memberships = [], {}
    leaks = any(check.name == "no_target_leakage" and not check.passed for check in whole.checks)
    for done, ((column, value), rows) in enumerate(sizes.items(), start=1):
        part = sample.where(SEGMENT + column, value)
        if rows <= IN_MEMORY_ROWS:
            part = replace(part, table=Table.of(part.table.sample(rows, spec.seed, sample.columns)))
        memberships[column, value] = fit_membership(part)
        assessor = Assessor.of(memberships[column, value], spec, families=len(sizes))
        found = _audit(part, assessor, leaks)
        segments.append(MeasuredSegment(column=column, value=value, rows=rows, **dict(found)))
        progress("Auditing segments", done, len(sizes))
    hidden = revealing_cells(sample, membership, memberships)
    segments = [
        _without(each, {g for g, cells in hidden.items() if (each.column, each.value) in cells})
        for each in segments
    ]
    checks = [check_agreement(segments, whole, spec.policy.name_correlation)] if sizes else []
    return Segments(segments=segments + withheld, checks=checks)


def _clusters(table: Table, column: str, enough: int) -> pd.Series:
    """How many clusters have each value of `column`. Counting stops soon after `enough`."""
    some = table.map(partial(_some_clusters, column, enough), [column, CLUSTER])
    return pd.concat(some).groupby(column)[CLUSTER].nunique()


def _some_clusters(column: str, enough: int, block: pd.DataFrame) -> pd.DataFrame:
    return block[[column, CLUSTER]].drop_duplicates().groupby(column).head(enough)


def _audit(part: Sample, assessor: Assessor, leaks_in_whole: bool) -> Measured:
    trainable = part.features and not assessor.membership.mostly_nameless
    model = fit_tarnet(part, assessor.membership) if trainable else None
    found = headline_gaps(part, model, assessor, leaks_in_whole).results
    if part.spec.outcome.has_decision:
        found += impact_ratios(part, assessor)
    return allow_for_blanks(found, compare_set_aside(part, assessor), part.spec)


def _without(segment: MeasuredSegment, groups: set[str]) -> MeasuredSegment:
    def is_hidden(row: Estimate | Evidence) -> bool:
        return bool({row.group, row.reference} & groups)

    labels = {"measure", "group", "reference", "estimator", "headline"}
    estimates = [
        Estimate(**row.model_dump(include=labels), **because(REVEALING)) if is_hidden(row) else row
        for row in segment.estimates
    ]
    withheld: dict[str, object] = {
        "figure": None,
        "by_name": None,
        "companions": [],
        "flags": [REVEALING],
        "effective": {},
        "worth": None,
        "dilution": 1.0,
    }
    evidence = [e.model_copy(update=withheld) if is_hidden(e) else e for e in segment.evidence]
    return segment.model_copy(update={"estimates": estimates, "evidence": evidence})


def check_agreement(segments: list[MeasuredSegment], whole: Measured, rho: float) -> Check:
    """Fails on Simpson's paradox: a segment's gap is significantly opposite to the whole's."""
    overall = {
        (row.measure, row.group): row.estimate
        for row in whole.estimates
        if row.headline and row.measure in GAPS and row.estimate
    }
    contrary: dict[str, None] = {}
    for segment in segments:
        for row in segment.evidence:
            gap = overall.get((row.measure, row.group), 0.0)
            sound = all(flag.code in CLEAR_NOTHING for flag in row.flags)
            low, high = range_of(row.figure, Terms.of(row, rho)) if row.figure and sound else (0, 0)
            if high < 0 < gap or gap < 0 < low:
                contrary[f"{row.group} where {segment.column} is {segment.value}"] = None
    return at_most("segment_agreement", len(contrary), 0, groups="; ".join(contrary))
