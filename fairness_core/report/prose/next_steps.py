"""The one step that a group's findings call for. It is always one that the user can take."""

import math
import shlex

from fairness_core.monitoring.shift_and_trend_results import MAX_POOLED
from fairness_core.report.model import Report
from fairness_core.report.prose.causes import causes
from fairness_core.report.prose.comparisons import MENDABLE, Line
from fairness_core.report.prose.reach import flagged_officers
from fairness_core.report.prose.text import capital, joined, listed, quoted
from fairness_core.report.prose.wording import GAPS, Wording, attribute_name
from fairness_core.results import Finding

LARGE_SURVEY = 5000
"""Past this many people, waiting for periods to pool comes first.
A judgement: ten times the survey's default size."""


def after_disparity(report: Report, words: Wording, group: str, found: set[str]) -> str:
    """`found` holds the measures with a disparity."""
    if not report.settings.columns.features:
        return "List the legitimate factors and audit again. Take this to counsel."
    result = report.alternatives
    searched = result is not None and group in result.groups
    consider = "Consider the alternative under “What can be done”."
    offered = bool(searched and result and result.recommended)
    if "adjusted_gap" in found:
        column = quoted(report.settings.outcome.label)
        step = for_officers(report, group) or f"Find what sets {column} besides the listed factors."
        return joined(step, consider * offered, "Take this to counsel.")
    if offered:
        return consider
    if searched:
        return "No alternative was found: file the record of the search, and tell counsel."
    search = f"for a rule with a less unequal effect: run {_command(report, 'alternatives')}."
    if carried := [quoted(cause.feature) for cause in causes(report, group)]:
        verb = "are" if carried[1:] else "is"
        return f"Check that {listed(carried)} {verb} justified, and look {search}"
    return f"Look {search}"


def for_officers(report: Report, group: str) -> str:
    """The step that is due if any who decide stand out, whatever the group's own verdict."""
    count = flagged_officers(report, group)
    who = "the one who stands out" if count == 1 else f"the {count:,} who stand out"
    return f"Review the decisions of {who}, listed under “Who decides”." * bool(count)


def after_doubt(report: Report, words: Wording, group: str, line: Line) -> str:
    """The cheapest step that can settle the line. No count is asked for that the book lacks."""
    finding, subject = report.finding(line.measure, group), words.subject(line.measure)
    if line.code in MENDABLE:
        return MENDABLE[line.code]
    if awaits_truth(report, line):
        return f"Wait for {words.truth} to arrive. The period is then audited again."
    if not line.size:
        return without_figures(report)
    if not finding or finding.threshold is None:
        return "Mend that, and audit again."
    if is_explained(report, words, group, line):
        return after_disparity(report, words, group, {line.measure})
    if line.to_ask and (line.to_ask <= LARGE_SURVEY or report.period == "all"):
        if report.survey and report.survey.size >= line.to_ask:
            return f"Ask the {report.survey.size:,} people in the survey under “What can be done”."
        return joined(
            f"Ask about {line.to_ask:,} people for their group, which may settle {subject}.",
            _pick_them(report, "--size", str(line.to_ask)),
            "The survey that was planned is too small for that." * bool(report.survey),
        )
    if _surely_against(words, finding):
        return (
            f"Review it as you would a disparity: {subject} is surely against the group, and only "
            "whether it is past the limit is open."
        )
    more = "keep auditing: periods are pooled as they come."
    if report.period == "all":
        more = "audit again with more records."
    if _pooling_can_settle(report, finding) and line.code not in ("name_effects", "names_differ"):
        return capital(more)
    # One step for every such reason, since chance picks among them from month to month.
    if report.membership != "reported":
        more = f"record people’s groups where you can, and {more}"
    if line.to_ask:
        return f"{capital(more)} Asking about {line.to_ask:,} people may settle this period."
    return f"{capital(more)} It may stay open even then."


def _command(report: Report, name: str, *options: str) -> str:
    """As it is typed in the audit's folder, with the options that aim it at this report."""
    aim = ["--period", report.period] * (report.period != "all")
    if report.settings.policy.questions > 1:
        aim += ["--outcome", report.question.outcome, "--attribute", report.question.attribute]
    return f"`{shlex.join(['disparity', name, 'audit.toml', *options, *aim])}`"


def _pick_them(report: Report, *options: str) -> str:
    return f"To pick them, run {_command(report, 'survey', '-o', 'ask.csv', *options)}."


def is_explained(report: Report, words: Wording, group: str, line: Line) -> bool:
    """Whether an open overall gap is better put down to the factors than settled by a survey.

    It is surely against the group, and like for like is cleared.
    """
    if line.measure != "raw_gap" or line.code in MENDABLE:
        return False
    if line.to_ask and line.to_ask <= LARGE_SURVEY:
        return False
    raw, adjusted = (report.finding(measure, group) for measure in GAPS)
    if not (raw and adjusted and report.settings.columns.features):
        return False
    return _surely_against(words, raw) and adjusted.verdict == "no_material_disparity"


def awaits_truth(report: Report, line: Line) -> bool:
    unknown = report.true_rates.basis != "observed" or line.code == "truth_still_missing"
    return line.measure == "pe_gap" and unknown


def without_figures(report: Report) -> str:
    if report.membership == "reported":
        return "Audit a longer period, to have more records."
    if report.question.attribute != "race":
        return f"Record each person’s {attribute_name(report.question)}, and audit again."
    return f"Ask people for their group, and audit again. {_pick_them(report)}"


def _parity(finding: Finding) -> float:
    return 1.0 if finding.measure == "impact_ratio" else 0.0


def _surely_against(words: Wording, finding: Finding) -> bool:
    ends = (finding.low, finding.high)
    sign = words.worse(finding.measure)
    return all(end is not None and sign * (end - _parity(finding)) > 0 for end in ends)


def _pooling_can_settle(report: Report, finding: Finding) -> bool:
    """Whether a full pool's range would fit between no gap and the limit.

    Pooling shrinks chance, and not the allowance for names. The estimate itself plays no part,
    so the advice does not swing with it from month to month.
    """
    row = report.headline(finding.measure, finding.group)
    if not row or None in (row.high, row.range_high, finding.low, finding.high):
        return False
    reach = ((finding.high or 0) - (finding.low or 0)) / 2
    names = max((row.range_high or 0) - (row.high or 0), (row.low or 0) - (row.range_low or 0))
    pooled = names + (reach - names) / math.sqrt(MAX_POOLED)
    return pooled < abs((finding.threshold or 0) - _parity(finding))
