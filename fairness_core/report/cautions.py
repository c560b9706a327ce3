"""What undermines a report's findings, in words for a reader who is no statistician."""

from fairness_core.report.model import Report
from fairness_core.report.wording import humanize, sentence
from fairness_core.results import Check

NEWS = {"group_mix", "prior_shift"}
"""These checks fail when the world changed. That takes nothing from the findings."""

PLAIN = {
    "name_independence": "Names predict the outcome beyond the group, so the gaps may be off "
    "either way. The ranges are widened for this.",
}


def cautions(report: Report) -> list[str]:
    """One sentence for each failed check that bears on the findings, without repeats."""
    failed = [check for check in report.checks if not check.passed and check.name not in NEWS]
    sentences = [_caution(report, check) for check in failed]
    if report.settings.model.rule == "paper":
        sentences.append(
            "The model was trained by a rule that is known to erase gaps, kept for comparison."
        )
    return list(dict.fromkeys(filter(None, sentences)))


def _caution(report: Report, check: Check) -> str | None:
    if check.name in PLAIN:
        return PLAIN[check.name]
    if report.calibration and check in report.calibration.checks:
        if report.membership == "reported":
            return None
        return "Names point to groups less reliably here than they should, which can skew a gap."
    return sentence(check.message or f"the check “{humanize(check.name)}” did not pass")
