"""What real results say of a score, in the sentences of the first screen."""

from fairness_core.report.model import Report
from fairness_core.report.prose.text import capital, listed, some
from fairness_core.report.prose.wording import Wording
from fairness_core.results import Estimate
from fairness_core.score_results import harmful_error

SECTIONS = ("errors", "ranking")
"""Those whose notes stand above the groups, since they are a validator's main finding."""


def score_notes(report: Report, words: Wording) -> dict[str, str | None]:
    """By the section with its figures. A price gets none, as it gets no verdict on these."""
    if not report.scores or report.settings.outcome.is_money:
        return {}
    if report.scores.truth_known == "approved":
        return {"errors": cannot_be_had(report, words)}
    return {"errors": _errors(report, words), "ranking": ranking(report, words, report.assessed)}


def cannot_be_had(report: Report, words: Wording) -> str:
    """Which measures a truth that only the approved have rules out."""
    is_score = report.settings.outcome.kind == "continuous"
    lost = ["error rates", *["AUC", "calibration"] * is_score, "proportional equality"]
    return (
        f"{capital(listed(lost))} cannot be had, since {words.truth} is known only for those who "
        "got the good outcome; the robust outcome test takes their place."
    )


def _errors(report: Report, words: Wording) -> str | None:
    measure = harmful_error(report.settings.outcome)
    told = _beside_reference(report, words, measure, report.assessed)
    return told and (
        f"Among those {words.deserving}, the bad outcome comes at a rate of {told} "
        f"({words.measure(measure).lower()})."
    )


def ranking(report: Report, words: Wording, groups: list[str]) -> str | None:
    """That the score ranks some of these groups less well, if it does."""
    told = _beside_reference(report, words, "auc", groups)
    return told and f"The score ranks risk less well: its AUC is {told}."


def _beside_reference(
    report: Report, words: Wording, measure: str, groups: list[str]
) -> str | None:
    """The figures of the groups that fare clearly and materially worse, the worst first."""
    sign, gaps = words.worse(f"{measure}_gap"), report.headlines([f"{measure}_gap"])
    worse = [row for row in gaps if row.group in groups and _stands_out(report, row, sign)]
    worse.sort(key=lambda row: -sign * (row.estimate or 0))

    def figure(group: str) -> str:
        finding = report.finding(f"{measure}_gap", group)
        doubt = " (not settled)" * bool(finding and finding.verdict != "disparity")
        return f"{words.level(measure, group)} for the {words.group(group)} group{doubt}"

    usual = figure(report.settings.reference_group)
    return f"{some([figure(row.group) for row in worse])}, against {usual}" if worse else None


def _stands_out(report: Report, row: Estimate, sign: int) -> bool:
    """Past the limit, and by more than chance. Without a verdict, the range must bear it out."""
    finding = report.finding(row.measure, row.group)
    if row.estimate is None or (finding and finding.threshold is None):
        return False
    limit = abs(finding.threshold or 0) if finding else report.settings.policy.max_auc_gap
    ends = (row.low, row.high) if finding else (row.range_low, row.range_high)
    return sign * row.estimate > limit and all(sign * (end or 0) > 0 for end in ends)
