"""Power analysis: how many people a survey must ask to settle each inconclusive finding."""

from typing import TypeVar

import numpy as np

from fairness_core.data.sample import Sample
from fairness_core.evidence import MIN_FOR_VERDICT, Disparities, Evidence, Measured
from fairness_core.inference.ranges import critical_value
from fairness_core.measures.estimates import estimate_disparities
from fairness_core.membership.fitting import MIN_REPORTED, MIN_REPORTERS
from fairness_core.membership.model import Membership
from fairness_core.monitoring import Equality, PrevalenceShift
from fairness_core.monitoring.equality import assess_equality
from fairness_core.remedies.survey import SAFETY_FACTOR, design_survey, surveyable
from fairness_core.remedies.survey_design import ADJUSTED, DECISION, RAW, Design
from fairness_core.results import Estimate
from fairness_core.tarnet import BayesianTarnet
from fairness_core.verdicts.judge import POWER_Z, judge
from fairness_core.verdicts.rules import SETTLED_BY_ANSWERS

VARIABLES = {"raw_gap": RAW, "adjusted_gap": ADJUSTED}
VARIABLES |= dict.fromkeys(("impact_ratio", "adverse_rate_gap", "pe_gap"), DECISION)
SIZES = np.outer(10 ** np.arange(2, 7), [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8]).ravel().astype(int)
"""Round numbers, since the answer is only good to about a quarter."""

M = TypeVar("M", bound=Measured)
Headlines = dict[tuple[str, str], Estimate]


def disparities_with_survey(
    sample: Sample, membership: Membership, model: BayesianTarnet
) -> Disparities:
    """The raw and adjusted gaps, with the survey size that would settle each inconclusive one."""
    return count_people_to_ask(sample, membership, estimate_disparities(sample, membership, model))


def equality_with_survey(
    sample: Sample, membership: Membership, shift: PrevalenceShift
) -> Equality:
    """The impact ratio and proportional equality, with survey sizes likewise."""
    return count_people_to_ask(sample, membership, assess_equality(sample, membership, shift))


def count_people_to_ask(sample: Sample, membership: Membership, measured: M) -> M:
    """`measured`, with `people_to_ask` on the evidence that only answers would settle."""
    groups = surveyable(sample, membership)
    rows = {(e.measure, e.group): e for e in measured.estimates if e.headline and e.error}
    unsettled = [
        each
        for each in measured.evidence
        if each.group in groups and (each.measure, each.group) in rows
        if SETTLED_BY_ANSWERS & set(judge(each, [], sample.spec.policy).rules)
    ]
    planned = design_survey(sample, membership, groups) if unsettled else None
    if not planned:
        return measured

    def counted(each: Evidence) -> Evidence:
        error = _margin(each, rows) / (critical_value(each.comparisons) + POWER_Z)
        return each.model_copy(update={"people_to_ask": _size(planned[0], each, error)})

    evidence = [counted(each) if each in unsettled else each for each in measured.evidence]
    return measured.model_copy(update={"evidence": evidence})


def _margin(evidence: Evidence, rows: Headlines) -> float:
    """The effect size to detect: the estimate's distance from the value that it must clear.

    It is given as a gap in the underlying variable.
    """

    def figure(measure: str, group: str, field: str = "estimate") -> float:
        return getattr(rows.get((measure, group)), field, None) or 0.0

    measure, group, standard, scale = evidence.measure, evidence.group, evidence.standard, 1.0
    if VARIABLES[measure] == DECISION:
        # A ratio's error is about its gap's over the reference's rate; the PE gap's is in step.
        in_step = figure("impact_ratio", group, "error") / figure(measure, group, "error")
        scale = figure("favourable_rate", evidence.reference) * in_step
    size, line = standard.harm(figure(measure, group)), standard.harm(standard.threshold)
    if size > line:
        return scale * size
    # Between `negligible` and the line, only a limit gives a verdict.
    if spread := standard.spread:
        line = min(line, abs(spread.small)) if size <= abs(spread.negligible) else size
    return scale * (line - size)


def _size(design: Design, evidence: Evidence, error: float) -> int | None:
    """The fewest people that bring the standard error down to `error`, if all of them answer."""
    variable = VARIABLES[evidence.measure]
    expected = design.gap(variable if variable in design.people.influence else RAW, evidence.group)
    q = design.people.q[:, design.scorer.model.names.groups.index(evidence.group)]
    count, eligible = q.sum() / design.drawn_share, int(design.sizes.sum())
    unknown, uncertainty = (
        design.by_stratum(each) / design.drawn_share for each in (q, q * (1 - q))
    )
    for size in [*SIZES[eligible > SIZES], eligible]:
        chances = design.chances(size)
        effective = count**2 / (count + uncertainty @ (1 / chances - 1))
        answers = count - unknown @ (1 - chances)
        least = min(size / MIN_REPORTED, answers / MIN_REPORTERS, effective / MIN_FOR_VERDICT)
        if least >= SAFETY_FACTOR and expected.variance(chances) <= error**2:
            return int(size)
    return None
