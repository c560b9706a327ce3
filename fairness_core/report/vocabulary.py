"""The one name of each verdict, measure, group and question, in every form of a report."""

from collections.abc import Iterable

from fairness_core.evidence import QUANTILES
from fairness_core.report.model import Report
from fairness_core.report.text import capital
from fairness_core.results import Finding
from fairness_core.spec import Question

GAPS = ("raw_gap", "adjusted_gap")
QUANTILE_GAPS = {
    gap: [f"{prefix}quantile_gap_{percent}" for percent in QUANTILES]
    for gap, prefix in zip(GAPS, ("", "adjusted_"), strict=True)
}
"""For each gap in means, the measures of the same gap at quantiles."""

VERDICTS = {
    "disparity": "Disparity",
    "inconclusive": "Inconclusive",
    "no_material_disparity": "No material disparity",
}
"""From worst to best."""
NOT_ASSESSED = "not_assessed"
"""No verdict, but the state of a small group that cannot be found or shown."""
STATES = VERDICTS | {NOT_ASSESSED: "Not assessed"}

COMPARISONS = {
    "raw_gap": "Overall",
    "adjusted_gap": "Like for like",
    "impact_ratio": "Good outcomes",
    "pe_gap": "Against results",
}
"""The measures that get a verdict. Summary, charts and trend all call them this."""

SUBJECTS = {
    "raw_gap": "the overall gap",
    "adjusted_gap": "the like-for-like gap",
    "impact_ratio": "the rate of good outcomes",
}
"""The same, inside a sentence."""

MEASURES = COMPARISONS | {
    "share": "Share of records",
    "favourable_rate": "Rate of good outcomes",
    "impact_ratio_most_favoured": "Impact ratio to the most favoured group",
    "rate_bounds": "Bounds on the rate",
    "rate_gap_bounds": "Bounds on the gap in rates",
}

ESTIMATORS = {
    "reported": "Reported groups",
    "assisted": "Names, corrected by reported groups",
    "weighting": "Usual BISG weighting",
    "highest_probability": "Most likely group",
    "leaned": "Linear, corrected",
    "em": "EM",
}

DISCLAIMER = (
    "The limits are this audit’s own settings. Nothing here is a statement of legal compliance, "
    "or about any one person."
)


def period_name(period: str) -> str:
    return "All records" if period == "all" else period


def attribute_name(question: Question) -> str:
    return question.attribute.replace("_", " and ")


def question_title(question: Question) -> str:
    return f"{capital(question.outcome)} by {attribute_name(question)}"


def heading(report: Report) -> str:
    """Which report it is. The question is named only where the audit has several."""
    question = f"{question_title(report.question)}, " * (report.settings.policy.questions > 1)
    return f"{report.audit}, {question}{period_name(report.period)}"


def state(finding: Finding | None) -> str | None:
    """The key in `STATES` by which a finding is shown."""
    if not finding:
        return None
    return finding.verdict if finding.assessed else NOT_ASSESSED


def worst(verdicts: Iterable[str]) -> str:
    """With no verdict at all, nothing is ruled out."""
    return min(verdicts, key=list(VERDICTS).index, default="inconclusive")
