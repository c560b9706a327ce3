"""What undermines a report's findings, in words for a reader who is no statistician."""

from fairness_core.report.model import Report
from fairness_core.report.wording import humanize, sentence
from fairness_core.results import Check

NEWS = {"group_mix", "prior_shift"}
"""These checks fail when the world changed. That takes nothing from the findings."""

PLAIN = {
    "overlap": "Some groups differ so much in the listed factors that like cannot be compared "
    "with like.",
    "quantifier_valid": "The records changed in a way that earlier periods cannot explain, so "
    "real results could not be estimated for some groups.",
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
