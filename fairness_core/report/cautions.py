"""What undermines a report's findings, in words for a reader who is no statistician."""

from fairness_core.report.model import Report
from fairness_core.report.text import humanize, listed, percent, sentence
from fairness_core.report.wording import Wording
from fairness_core.results import Check

NEWS = {"group_mix", "prior_shift"}
"""These checks fail when the world changed. That takes nothing from the findings."""

LARGE_ODDS_RATIO = 2.0
"""A judgement: twice the odds of a denial deserves a word, however rare denials are."""
LARGE_STANDARDIZED_GAP = 0.5
"""In standard deviations: what Cohen's rule of thumb calls a medium effect."""

NAMES_LEAK = (
    "Here names predict the outcome beyond the group, so a single figure may be off either way. "
    "Rely on the ranges, which allow for this. A 95% interval allows for chance alone."
)

TITLES = {
    "held_out_skill": "The name model has learned something",
    "held_out_calibration": "The name model’s chances are accurate",
    "name_coverage": "Nearly all records have a name",
    "name_independence": "Names say nothing beyond the group",
    "name_variety": "No one surname dominates",
    "names_fit_tables": "Names fit the national tables",
    "unlisted_names": "Few surnames are unknown",
    "reported_auc": "Names tell the reported groups apart",
    "reported_calibration": "Names match the reported groups",
    "no_codes_among_amounts": "No code poses as an amount",
    "ethnicity_is_used": "Ethnicity is taken into account",
    "ungrouped_are_alike": "Rows without a group fare like the rest",
    "files_are_distinct": "No file is a copy of another",
    "places_known": "Most places are in the census",
    "reported_sex": "First names match the reported sex",
    "set_aside_balance": "Unusable outcomes fall evenly on the groups",
    "sex_coverage": "Nearly all records have a first name or a sex",
    "survey_probabilities": "The survey’s chances fit the records",
    "overlap": "Like can be compared with like",
    "records_per_term": "Enough records for the factors",
    "response_overlap": "All kinds of people report a group",
    "response_balance": "Those who report are like the rest",
    "reporters_hide_no_gap": "Those who report hide no gap that names show",
    "reporters_hide_no_pe_gap": "Those who report hide no gap against real results",
    "segment_agreement": "Segments agree with the whole",
    "group_mix": "Group shares are steady",
    "prior_shift": "Real results are steady",
    "quantifier_valid": "Late results can be estimated",
    "truth_direction": "Decisions and results run the same way",
}
"""What a check asserts, where its name does not say so plainly."""

_UNRELIABLE = "Names point to groups less reliably here than they should, which can skew a gap."

PLAIN = {
    "held_out_calibration": _UNRELIABLE,
    "names_fit_tables": _UNRELIABLE,
    "reported_auc": _UNRELIABLE,
    "shares_agree": _UNRELIABLE,
    "reported_calibration": "Names and reported groups disagree, so people may be counted in the "
    "wrong group. If ethnicity has a column of its own, name it as columns.reported_ethnicity.",
    "few_rows_set_aside": "More rows are unusable than this audit allows, and they could be hiding "
    "a gap. “Records” below says why.",
    "overlap": "Some groups differ so much in the listed factors that like cannot be compared "
    "with like.",
    "quantifier_valid": "The records changed in a way that earlier periods cannot explain, so "
    "real results could not be estimated for some groups.",
    "records_per_term": "There are too few records for so many factors and categories, so some "
    "like-for-like figures may be well off. Merge rare categories, or audit a longer period.",
    "response_overlap": "Some kinds of people almost never report their group, so the reported "
    "groups were not used.",
    "reporters_hide_no_gap": "Names alone show a disparity that the reported groups do not. Those "
    "who were treated worse may report less often, or be recorded in another group.",
    "reporters_hide_no_pe_gap": "Names alone show decisions out of step with real results, and the "
    "reported groups do not. Whether people report their group may depend on their result.",
    "segment_agreement": "In some segments (parts of the records) a gap runs the opposite way to "
    "the whole’s. Read “Segments” below.",
    "truth_direction": "Decisions run opposite to the real results that they are set to predict. "
    "Check the setting outcome.predicts.",
}
"""The caution of a failed check, where its own message is meant for an analyst."""


def check_title(name: str) -> str:
    """What a check asserts, in plain words."""
    return TITLES.get(name) or humanize(name)


def cautions(report: Report) -> list[str]:
    """Whatever could change a verdict, the weightiest first and without repeats."""
    failed = [check for check in report.checks if not check.passed and check.name not in NEWS]
    sentences: list[str | None] = [
        f"{_told(check)} Until that is mended nothing here is cleared, though a disparity stands."
        for check in failed
        if check.bears_on_verdicts
    ]
    sentences += [_set_aside(report)]
    sentences += [_caution(report, check) for check in failed if not check.bears_on_verdicts]
    sentences += [NAMES_LEAK * report.names_leak]
    sentences += [_large_yet_within_limits(report, group) for group in report.compared]
    if report.settings.model.rule == "paper":
        sentences.append(
            "The model was trained by a rule that is known to erase gaps, kept for comparison."
        )
    return list(dict.fromkeys(filter(None, sentences)))


def _told(check: Check) -> str:
    failed = f"the check “{check_title(check.name)}” did not pass"
    return PLAIN.get(check.name) or sentence(check.message or failed)


def _set_aside(report: Report) -> str | None:
    groups, words = report.set_aside.groups if report.set_aside else [], Wording(report)
    leaning = [
        f"{percent(each.share)} of the {words.group(each.group)} group"
        for each in groups
        if each.leans
    ]
    if not leaning:
        return None
    usual = next((g.share for g in groups if g.group == report.settings.reference_group), None)
    return (
        f"The outcome is blank or unusable for {listed(leaning)}, against {percent(usual)} of the "
        f"{words.reference} group. That can hide a gap, so the ranges allow for the worst case."
    )


def _caution(report: Report, check: Check) -> str | None:
    if check.name == "name_independence":
        return _on_names(report, check)
    if check.name == "set_aside_balance" and report.set_aside:
        return _set_aside(report)
    of_the_proxy = report.calibration and check in report.calibration.checks
    if of_the_proxy and report.membership == "reported":
        return None
    return _told(check)


def _on_names(report: Report, check: Check) -> str | None:
    if report.membership != "proxied":
        return None
    if not any(name.startswith("z_") for name in check.figures):
        return (
            "Too few people share a name to test whether names predict the outcome beyond the "
            "group. If they do, the gaps may be off by more than is shown."
        )
    return NAMES_LEAK


def _large_yet_within_limits(report: Report, group: str) -> str | None:
    """Limits on the gap's own scale pass 4% of denials against 1%, which a reader should know."""
    if any((f.group, f.verdict) == (group, "disparity") for f in report.findings):
        return None
    words = Wording(report)
    name, sign = words.group(group), words.against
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
