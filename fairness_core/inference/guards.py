"""What takes a verdict back: rows set aside, and checks that failed.

Each guard can only turn a verdict into `inconclusive`, and gives its own cause as the reason.
"""

import math
from collections.abc import Sequence
from typing import TypeVar

from fairness_core.checks import failures
from fairness_core.reasons import Reason, because
from fairness_core.results import Check, Estimate, Finding, Results, SetAside

R = TypeVar("R", bound=Results)
Slack = tuple[float, float]
"""How far a figure could move down, and up."""
_SCALED = ("harm", "people_affected")
_NO_REMEDY = dict.fromkeys(("erasing_rho", "records_needed", "reported_needed", "people_to_ask"))


def heed_checks(results: R, checks: Sequence[Check]) -> R:
    """No all-clear stands beside a failed check that bears on verdicts. A disparity does."""
    if not (failed := failures(checks)):
        return results
    reason = Reason.of("failed_check", check=failed[0].name.replace("_", " "))
    findings = [
        withdrawn(finding, reason) if finding.verdict == "no_material_disparity" else finding
        for finding in results.findings
    ]
    return results.model_copy(update={"findings": findings})


def allow_for_set_aside(results: R, set_aside: SetAside | None) -> R:
    """Where rows set aside lean with a group, its ranges hold whatever those rows' outcomes are."""
    leaning = [each.group for each in set_aside.groups if each.leans] if set_aside else []
    if not (set_aside and leaning):
        return results
    figures = {(e.measure, e.group): e.estimate for e in results.estimates if e.headline}

    def slack(row: Estimate | Finding) -> Slack | None:
        if row.group not in leaning or row.reference is None:
            return None
        return _slack(row.measure, row.group, row.reference, figures, set_aside)

    estimates = [_widened(row, slack(row)) if row.headline else row for row in results.estimates]
    findings = [
        _judged_again(row, slack(row)) if row.group in leaning else row for row in results.findings
    ]
    return results.model_copy(update={"estimates": estimates, "findings": findings})


def _slack(
    measure: str,
    group: str,
    reference: str,
    figures: dict[tuple[str, str], float | None],
    set_aside: SetAside,
) -> Slack | None:
    """Manski's bounds: one side's blanks are all as low as can be, and the other's all as high."""
    shares = {each.group: each.share for each in set_aside.groups}

    def ends(level: str, of: str, lowest: float, highest: float) -> tuple[float, float]:
        known = (figures.get((level, of)) or 0.0) * (1 - shares[of])
        return known + shares[of] * lowest, known + shares[of] * highest

    value, limits = figures.get((measure, group)), (set_aside.lowest, set_aside.highest)
    if value is None:
        return None
    if measure == "raw_gap":
        own, other = (ends("mean", each, *limits) for each in (group, reference))
        return max(value - own[0] + other[1], 0), max(own[1] - other[0] - value, 0)
    if measure == "impact_ratio":
        own, other = (ends("favourable_rate", each, 0, 1) for each in (group, reference))
        low, high = own[0] / other[1], own[1] / max(other[0], 1e-9)
        return max(value - low, 0), max(high - value, 0)
    # The features may have predicted either extreme for these rows, so all the width is open.
    width = (shares[group] + shares[reference]) * (limits[1] - limits[0])
    if measure in _SCALED and (gap := figures.get(("adjusted_gap", group))):
        return (width * abs(value / gap),) * 2
    return (width, width) if measure == "adjusted_gap" else None


def _widened(row: Estimate, slack: Slack | None) -> Estimate:
    if slack is None or row.range_low is None or row.range_high is None:
        return row
    floor = 0.0 if row.measure == "impact_ratio" else -math.inf
    ends = max(row.range_low - slack[0], floor), row.range_high + slack[1]
    return row.model_copy(update={"range_low": ends[0], "range_high": ends[1]})


def _judged_again(finding: Finding, slack: Slack | None) -> Finding:
    if finding.low is None or finding.high is None or finding.threshold is None:
        return finding
    reason = Reason.of("set_aside_lean", group=finding.group)
    if slack is None:
        return finding if finding.verdict == "disparity" else withdrawn(finding, reason)
    low, high = finding.low - slack[0], finding.high + slack[1]
    lines = [1.0 if finding.measure == "impact_ratio" else 0.0]
    if finding.verdict != "disparity":
        lines = [finding.threshold, *([finding.spread.small] if finding.spread else [])]
    finding = finding.model_copy(update={"low": low, "high": high})
    return withdrawn(finding, reason) if any(low <= line <= high for line in lines) else finding


def withdrawn(finding: Finding, reason: Reason) -> Finding:
    """More records would not help, so none are asked for."""
    return finding.model_copy(update={"verdict": "inconclusive", **_NO_REMEDY, **because(reason)})
