"""What undermines a report's findings, in words for a reader who is no statistician."""

from fairness_core.checks import declared
from fairness_core.report.model import Report
from fairness_core.report.text import listed, percent, sentence
from fairness_core.report.wording import Wording
from fairness_core.results import Check

LARGE_ODDS_RATIO = 2.0
"""A judgement: twice the odds of a denial deserves a word, however rare denials are."""
LARGE_STANDARDIZED_GAP = 0.5
"""In standard deviations: what Cohen's rule of thumb calls a medium effect."""

NAMES_LEAK = (
    "Here names predict the outcome beyond the group, so a single figure may be off either way. "
    "Rely on the ranges, which allow for this. A 95% interval allows for chance alone."
)


def cautions(report: Report) -> list[str]:
    """Whatever could change a verdict, the weightiest first and without repeats."""
    failed = [c for c in report.checks if not c.passed and declared(c.name).effect != "news"]
    sentences: list[str | None] = [
        f"{_told(check)} {until_mended(check)}" for check in failed if check.bears_on_verdicts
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


def until_mended(check: Check) -> str:
    """What a failed check that bears on verdicts does to them."""
    if declared(check.name).effect == "no_verdict":
        return "Until that is mended no verdict is given, either way."
    return "Until that is mended nothing here is cleared, though a disparity stands."


def _told(check: Check) -> str:
    entry = declared(check.name)
    return entry.caution or sentence(check.message or f"this check did not pass: {entry.claim}")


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
    """Loose limits can pass a gap that is large on another scale, which a reader should know."""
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
