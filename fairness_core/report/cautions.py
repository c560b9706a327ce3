"""What undermines a report's findings, in words for a reader who is no statistician."""

from fairness_core.report.model import Report
from fairness_core.report.wording import Wording, humanize, sentence
from fairness_core.results import Check

NEWS = {"group_mix", "prior_shift"}
"""These checks fail when the world changed. That takes nothing from the findings."""

LARGE_ODDS_RATIO, LARGE_STANDARDIZED_GAP = 2.0, 0.5

PLAIN = {
    "overlap": "Some groups differ so much in the listed factors that like cannot be compared "
    "with like.",
    "quantifier_valid": "The records changed in a way that earlier periods cannot explain, so "
    "real results could not be estimated for some groups.",
    "records_per_term": "There are too few records for so many factors and categories, so some "
    "like-for-like figures may be well off. Merge rare categories, or audit a longer period.",
    "response_overlap": "Some kinds of people almost never report their group, so the reported "
    "groups were not used.",
    "segment_agreement": "In some segments (parts of the records) a gap runs the opposite way to "
    "the whole’s. Read “Segments” below.",
    "truth_direction": "Decisions run opposite to the real results that they are set to predict. "
    "Check the setting outcome.predicts.",
}


def cautions(report: Report) -> list[str]:
    """One sentence for each failed check that bears on the findings, without repeats."""
    failed = [check for check in report.checks if not check.passed and check.name not in NEWS]
    sentences = [_caution(report, check) for check in failed]
    sentences += [_large_yet_within_limits(report, group) for group in report.compared]
    if report.settings.model.rule == "paper":
        sentences.append(
            "The model was trained by a rule that is known to erase gaps, kept for comparison."
        )
    return list(dict.fromkeys(filter(None, sentences)))


def _caution(report: Report, check: Check) -> str | None:
    if check.name in PLAIN:
        return PLAIN[check.name]
    if check.name == "name_independence":
        return _on_names(report, check)
    if report.calibration and check in report.calibration.checks:
        if report.membership == "reported":
            return None
        if check.name == "name_coverage" and report.membership == "proxied":
            return "Many records have no usable name. The findings describe only those that do."
        return "Names point to groups less reliably here than they should, which can skew a gap."
    return sentence(check.message or f"the check “{humanize(check.name)}” did not pass")


def _on_names(report: Report, check: Check) -> str | None:
    if report.membership != "proxied":
        return None
    if not any(name.startswith("z_") for name in check.figures):
        return (
            "Too few people share a name to test whether names predict the outcome beyond the "
            "group. If they do, the gaps may be off by more than is shown."
        )
    return (
        "Names predict the outcome beyond the group, so the gaps may be off either way. "
        "Rely on “could be”, which allows for some of this, more than on the single figure."
    )


def _large_yet_within_limits(report: Report, group: str) -> str | None:
    """Limits on the gap's own scale pass 4% of denials against 1%, which a reader should know."""
    if any((f.group, f.verdict) == (group, "disparity") for f in report.findings):
        return None
    name, sign = (
        Wording(report).group(group),
        1 if report.settings.outcome.favourable == "low" else -1,
    )
    odds = report.headline("denial_odds_ratio", group)
    if odds and odds.range_low is not None and odds.range_low > LARGE_ODDS_RATIO:
        size = f"has {odds.estimate:.1f} times the odds of the bad outcome"
    elif (gap := report.headline("standardized_mean_difference", group)) and (
        min(sign * (gap.range_low or 0), sign * (gap.range_high or 0)) > LARGE_STANDARDIZED_GAP
    ):
        size = "has a gap that is large beside how little the outcome varies"
    else:
        return None
    return f"The {name} group {size}, yet no limit is passed. The limits may be too loose here."
