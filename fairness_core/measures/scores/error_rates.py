"""False positive and false negative rates by group, at the threshold and at every cutoff."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from fairness_core.data.columns import OUTCOME, TRUTH
from fairness_core.data.sample import Sample, row_weights
from fairness_core.data.table import Array
from fairness_core.evidence import Measured, Standard
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.means import group_means
from fairness_core.measures.impact import RATIO, rate_ratio
from fairness_core.measures.limits import adverse_limit, against_adverse_limit
from fairness_core.measures.scores.conditional import (
    OTHER,
    PREDICTED,
    RATE,
    Conditional,
    Level,
    gap_evidence,
    gap_row,
    level_rows,
)
from fairness_core.measures.scores.results_known import ResultsKnown, results
from fairness_core.results import Estimate
from fairness_core.score_results import ERROR_RATES, Cutoff, harmful_error
from fairness_core.spec import AuditSpec

FALSE_POSITIVES, FALSE_NEGATIVES = ERROR_RATES
CUTOFFS_AT_ONCE = 5
"""Measured: a set of means has a fixed cost, and one that grows as the square of their number."""


def error_rates(sample: Sample, assessor: Assessor, known: ResultsKnown) -> Callable[[], Measured]:
    """Both rates of the audited decision and their gaps. Call the result to have them.

    There is evidence on the error that harms the person: an unfavourable decision for someone whose
    result was good. Equal rates of it are Hardt, Price and Srebro's equal opportunity.
    """
    spec = sample.spec
    threshold = 1.0 if spec.outcome.threshold is None else spec.outcome.threshold
    means = _means(sample, assessor, known, [threshold], judged=True)

    def measured() -> Measured:
        found = Measured()
        for measure, levels in _levels(means, known, 0).items():
            gaps = [gap_row(f"{measure}_gap", g, levels, assessor) for g in assessor.others]
            found += Measured(estimates=[*level_rows(measure, levels, assessor), *gaps])
            if measure == harmful_error(spec.outcome):
                found += _on_harmful_error(gaps, levels, assessor, spec)
        return found

    return measured


def _on_harmful_error(
    gaps: list[Estimate], levels: dict[str, Level], assessor: Assessor, spec: AuditSpec
) -> Measured:
    """Held to `policy.max_error_gap` and, as any gap in bad outcomes, `max_adverse_ratio`."""
    policy, usual = spec.policy, levels[assessor.reference].known
    limit = policy.max_error_gap
    if follows := usual.defined and adverse_limit(usual.value, policy) < limit:
        limit = adverse_limit(usual.value, policy)
    evidence = []
    for row in gaps:
        gap = levels[row.group].known - usual
        figure = against_adverse_limit(gap, usual, policy) if follows else None
        evidence.append(gap_evidence(row, levels, assessor, Standard(limit, "above"), known=figure))
    return Measured(evidence=evidence)


def at_cutoffs(
    sample: Sample, assessor: Assessor, known: ResultsKnown
) -> Callable[[], list[Cutoff]]:
    """The rates at each of `outcome.cutoffs`, or else at the deciles, all from one pass."""
    outcome = sample.spec.outcome
    cutoffs = list(outcome.cutoffs) or ([] if outcome.is_money else deciles(sample))
    batches = [cutoffs[i : i + CUTOFFS_AT_ONCE] for i in range(0, len(cutoffs), CUTOFFS_AT_ONCE)]
    means = [_means(sample, assessor, known, batch, judged=False) for batch in batches]
    return lambda: [
        Cutoff(cutoff=cutoff, estimates=_cutoff_rows(own, known, index))
        for batch, own in zip(batches, means, strict=True)
        for index, cutoff in enumerate(batch)
    ]


def deciles(sample: Sample) -> list[float]:
    """The distinct deciles above the lowest score, rounded down to as few digits as will do.

    Rounding may move a cutoff past a thousandth of the records, and past no tie. A score of ten
    grades or fewer is cut at every grade.
    """
    scores, weights = sample.pilot[OUTCOME].to_numpy(), row_weights(sample.pilot)[:, 0]
    if len(grades := pd.unique(scores)) <= 10:
        return sorted(grades.tolist())[1:]
    levels = np.arange(1, 10) / 10
    at = partial(np.quantile, scores, weights=weights, method="inverted_cdf")
    found = {_short(low, high) for low, high in zip(at(levels - 0.001), at(levels), strict=True)}
    return sorted(cutoff for cutoff in found if cutoff > scores.min())


def _short(low: float, high: float) -> float:
    """The number with the fewest digits that is above `low` and at most `high`, or else `high`."""
    if low < high:
        for digits in range(-math.ceil(math.log10(max(-low, high))), 16):
            if low < (rounded := round(math.floor(high * 10**digits) / 10**digits, digits)) <= high:
                return float(rounded)
    return float(high)


def _cutoff_rows(means: Conditional, known: ResultsKnown, index: int) -> list[Estimate]:
    assessor, reference = means.assessor, means.assessor.reference
    rates = {g: means.means[f"favourable {index}", g] for g in (reference, *assessor.others)}
    ratio = partial(assessor.estimate, "impact_ratio", reference=reference, limits=RATIO)
    rows = [assessor.estimate("favourable_rate", g, rate, limits=RATE) for g, rate in rates.items()]
    rows += [ratio(g, rate_ratio(rates[g], rates[reference])) for g in assessor.others]
    for measure, levels in _levels(means, known, index).items():
        rows += level_rows(measure, levels, assessor)
    return rows


def _levels(means: Conditional, known: ResultsKnown, index: int) -> dict[str, dict[str, Level]]:
    if known.of != "all":
        return {}
    unknown = (f"unknown below {index}", f"unknown above {index}") if known.has_gaps else None
    groups = means.assessor.reference, *means.assessor.others
    parts = {
        FALSE_POSITIVES: (OTHER, unknown),
        FALSE_NEGATIVES: (PREDICTED, unknown and (unknown[1], unknown[0])),
    }
    return {
        measure: {group: means.rate(f"{measure} {index}", part, group, open_) for group in groups}
        for measure, (part, open_) in parts.items()
    }


def _means(
    sample: Sample, assessor: Assessor, known: ResultsKnown, cutoffs: Sequence[float], judged: bool
) -> Conditional:
    variables = partial(_variables, sample.spec, known, cutoffs)
    columns = [OUTCOME, TRUTH] if known.of == "all" else [OUTCOME]
    means = group_means(sample, assessor.membership, variables, columns, judged=judged)
    return Conditional(means, assessor)


def _variables(
    spec: AuditSpec, known: ResultsKnown, cutoffs: Sequence[float], block: pd.DataFrame
) -> dict[str, Array]:
    """The cells of each cutoff's confusion matrix."""
    scores, variables = block[OUTCOME].to_numpy(), {}
    if known.of == "all":
        predicted, other = results(spec, block)
        unknown, variables = ~(predicted | other), {OUTCOME: scores, PREDICTED: predicted}
        variables[OTHER] = other
    for index, cutoff in enumerate(cutoffs):
        above = scores >= cutoff
        cells = {"favourable": above == (spec.outcome.favourable == "high")}
        if known.of == "all":
            cells |= {FALSE_POSITIVES: above & other, FALSE_NEGATIVES: ~above & predicted}
            if known.has_gaps:
                cells |= {"unknown above": above & unknown, "unknown below": ~above & unknown}
        variables |= {f"{name} {index}": cell for name, cell in cells.items()}
    return variables
