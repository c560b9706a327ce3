"""How many people a survey must ask to settle each inconclusive finding."""

from typing import TypeVar

import numpy as np

from fairness_core.data.sample import Sample
from fairness_core.inference.verdicts import POWER_Z, Assessor, critical_value
from fairness_core.measures.impact import impact_standard
from fairness_core.measures.limits import gap_limits
from fairness_core.membership.fitting import MIN_REPORTED, MIN_REPORTERS
from fairness_core.membership.model import MIN_FOR_VERDICT, Membership
from fairness_core.monitoring.truth import pe_standard
from fairness_core.remedies.design import Design
from fairness_core.remedies.survey import SPARE, design_survey, surveyable
from fairness_core.remedies.terms import ADJUSTED, DECISION, RAW
from fairness_core.results import Estimate, Finding, Results

SETTLED_BY_ANSWERS = {
    "name_effects",
    "names_differ",
    "scarce_name",
    "too_few_records",
    "thin_evidence",
    "few_reporters",
    "many_unseen",
    "place_in_probabilities",
}
"""The reasons for no verdict that come from not knowing who is in the group."""
VARIABLES = {"raw_gap": RAW, "adjusted_gap": ADJUSTED, "impact_ratio": DECISION, "pe_gap": DECISION}
SIZES = np.outer(10 ** np.arange(2, 7), [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8]).ravel().astype(int)
"""Round numbers, since the answer is only good to about a quarter."""

R = TypeVar("R", bound=Results)
Headlines = dict[tuple[str, str], Estimate]


def count_people_to_ask(sample: Sample, membership: Membership, results: R) -> R:
    """`results`, with `people_to_ask` on each finding that answers could settle."""
    groups = surveyable(sample, membership)
    rows = {(e.measure, e.group): e for e in results.estimates if e.headline and e.error}
    unsettled = [
        each
        for each in results.findings
        if each.why and each.why.code in SETTLED_BY_ANSWERS and each.group in groups
        if each.measure in VARIABLES and (each.measure, each.group) in rows
    ]
    planned = design_survey(sample, membership, groups) if unsettled else None
    if not planned:
        return results
    z = critical_value(Assessor.of(membership, sample.spec).comparisons) + POWER_Z

    def counted(finding: Finding) -> Finding:
        size = _size(planned[0], finding, _margin(finding, rows, sample) / z)
        return finding.model_copy(update={"people_to_ask": size})

    findings = [counted(each) if each in unsettled else each for each in results.findings]
    return results.model_copy(update={"findings": findings})


def _margin(finding: Finding, rows: Headlines, sample: Sample) -> float:
    """How far the estimate is from the value that it must clear, as a gap in its variable."""

    def figure(measure: str, group: str, field: str = "estimate") -> float:
        return getattr(rows.get((measure, group)), field, None) or 0.0

    measure, group, spec = finding.measure, finding.group, sample.spec
    scale, spread = 1.0, None
    if VARIABLES[measure] == DECISION:
        standard = impact_standard(spec) if measure == "impact_ratio" else pe_standard(spec)
        # A ratio's error is about its gap's over the reference's rate; the PE gap's is in step.
        in_step = figure("impact_ratio", group, "error") / figure(measure, group, "error")
        scale = figure("favourable_rate", spec.reference_group) * in_step
    else:
        standard, spread = gap_limits(sample, figure("mean", spec.reference_group))
    sign = 1 if standard.unfavourable == "above" else -1
    size = sign * (figure(measure, group) - standard.neutral)
    line = sign * (standard.threshold - standard.neutral)
    if size > line:
        return scale * size
    if spread:  # Between `negligible` and the line, only a stated limit gives a verdict.
        line = min(line, abs(spread.small)) if size <= abs(spread.negligible) else size
    return scale * (line - size)


def _size(design: Design, finding: Finding, error: float) -> int | None:
    """The fewest people that bring the standard error down to `error`, if all of them answer."""
    variable = VARIABLES[finding.measure]
    outlook = design.gap(variable if variable in design.people.moves else RAW, finding.group)
    q = design.people.q[:, design.scorer.terms.names.groups.index(finding.group)]
    count, eligible = q.sum() / design.drawn_share, int(design.sizes.sum())
    unknown, doubt = (design.by_tier(each) / design.drawn_share for each in (q, q * (1 - q)))
    for size in [*SIZES[eligible > SIZES], eligible]:
        chances = design.chances(size)
        effective = count**2 / (count + doubt @ (1 / chances - 1))
        answers = count - unknown @ (1 - chances)
        least = min(size / MIN_REPORTED, answers / MIN_REPORTERS, effective / MIN_FOR_VERDICT)
        if least >= SPARE and outlook.variance(chances) <= error**2:
            return int(size)
    return None
