"""A second opinion on the adjusted gap, where the features are many for the records.

With a few records to each territory, the network's head and gate both shrink its effect, and what
they leave passes for a gap or hides one. A regression that shrinks nothing has no such bias.
"""

from dataclasses import replace

from fairness_core.checks import checked
from fairness_core.evidence import Standard
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.quantity import Quantity
from fairness_core.inference.ranges import critical_value, decide
from fairness_core.measures.adjusted import AdjustedGap
from fairness_core.measures.regression import Regression
from fairness_core.results import Check
from fairness_core.tarnet import BayesianTarnet

MIN_RECORDS_PER_TERM = 100
"""A term is a number, or one level of a category. The number of records is a judgement."""


def second_opinion(
    fit: Regression,
    assessor: Assessor,
    gaps: dict[str, AdjustedGap],
    standard: Standard,
    model: BayesianTarnet,
) -> tuple[dict[str, AdjustedGap], Check]:
    """The gaps, marked where records are few and the spline regression does not bear them out."""
    per_term, disputed = model.training.rows / max(model.description.encoder.width, 1), []
    if per_term < MIN_RECORDS_PER_TERM:
        for group, gap in gaps.items():
            if assessor.membership.withheld(group, assessor.reference) or not gap.quantity.defined:
                continue
            other = fit.difference(group, assessor.reference, like=gap.quantity)
            if _disputes(other, gap.quantity, standard, assessor):
                disputed.append(group)
    figures = {"value": per_term, "minimum": MIN_RECORDS_PER_TERM}
    check = checked("records_per_term", not disputed, figures, groups=", ".join(disputed))
    return {g: replace(gap, disputed=g in disputed) for g, gap in gaps.items()}, check


def _disputes(other: Quantity, gap: Quantity, standard: Standard, assessor: Assessor) -> bool:
    """Whether `other` would withhold the gap's verdict, or lies far from the gap."""
    if not (other.figure and gap.figure):
        return True
    ours, theirs = (decide(each, assessor.terms(standard)) for each in (gap.figure, other.figure))
    apart = abs(other.value - gap.value) > critical_value() * max(gap.error, other.error)
    return apart or ours not in ("inconclusive", theirs)
