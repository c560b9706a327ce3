"""The one step that a group's findings call for: one that can be taken, and was not yet."""

import math
import shlex
from dataclasses import dataclass, replace

from fairness_core.limits import MIN_ROWS_TO_SEARCH
from fairness_core.monitoring.shift_and_trend_results import MAX_POOLED
from fairness_core.report.model import Report
from fairness_core.report.prose.causes import first_to_check
from fairness_core.report.prose.comparisons import MENDABLE, Line
from fairness_core.report.prose.losses import more_exposure
from fairness_core.report.prose.reach import flagged_officers
from fairness_core.report.prose.text import capital, joined, listed, quoted, roughly
from fairness_core.report.prose.wording import GAPS, LEVEL_OF, Wording, attribute_name
from fairness_core.results import Finding


@dataclass(frozen=True)
class Shell:
    """What a report's commands must name, so that they run as they are printed."""

    program: str = "disparity"
    settings: str = "audit.toml"
    home: str | None = None
    list_prefix: str = ""
    """With `list_suffix`, what stands around the name of a list of records to make its path."""
    list_suffix: str = ".csv"


@dataclass(frozen=True)
class Step:
    """What to do next, and the command that does it, if one does."""

    text: str
    command: tuple[str, ...] = ()
    """Its name and its own options."""
    writes: str = ""
    """The name of the list that it writes."""

    def typed(self, report: Report, shell: Shell) -> str:
        """The whole command, aimed at the report's period and question."""
        if not self.command:
            return ""
        name, *options = self.command
        if self.writes:
            options += ["-o", f"{shell.list_prefix}{self.writes}{shell.list_suffix}"]
        if report.period != "all":
            options += ["--period", report.period]
        if report.settings.policy.questions > 1:
            question = report.question
            options += ["--outcome", question.outcome, "--attribute", question.attribute]
        if shell.home:
            options += ["--home", shell.home]
        return shlex.join([shell.program, name, shell.settings, *options])


KEEP_WATCH = Step("Keep monitoring.")
"""The step where none is due."""
_UNSURE_RANGE = {"thin_evidence", "thin_claims", "many_unseen"}
"""Under these rules even a range that excludes zero does not settle the sign."""


def after_disparity(report: Report, words: Wording, group: str, found: set[str]) -> Step:
    """`found` holds the measures with a disparity."""
    if found <= LEVEL_OF.keys() - {"outcome_test"}:
        return Step("Find out why the model errs more for the group, and tell its owner.")
    if not report.settings.columns.features:
        return Step("List the legitimate factors and audit again, and take this to counsel.")
    adjusted = report.finding("adjusted_gap", group)
    if adjusted and "target_leakage" in adjusted.rules:
        return Step(MENDABLE["target_leakage"])
    result = report.alternatives
    searched = result is not None and group in result.groups
    consider = "Consider the alternative under “What can be done”."
    offered = result is not None and result.offers(group)
    if "adjusted_gap" in found:
        step = _review_files(report, words, group)
        return replace(step, text=joined(step.text, consider * offered))
    if offered:
        return Step(consider)
    if searched and result and result.recommended:
        return Step("The recommended alternative does not help this group: tell counsel.")
    if searched:
        return Step("No alternative was found: file the record of the search, and tell counsel.")
    cause = first_to_check(report, group)
    check = f"Check that {quoted(cause.feature) if cause else 'each listed factor'} is justified"
    if result or report.rows.audited < MIN_ROWS_TO_SEARCH:
        return Step(f"{check}, and tell counsel.")
    return Step(f"{check}, and search for a less discriminatory rule.", ("alternatives",))


def _review_files(report: Report, words: Wording, group: str) -> Step:
    column = quoted(report.settings.outcome.label)
    aim = f"compare matched files to find what else sets {column}, and take this to counsel."
    if unobserved := list(report.settings.outcome.unobserved):
        aim = (
            f"pull matched files and compare their {listed(unobserved)}; if that does not explain "
            "the gap, take this to counsel."
        )
    # Without reported groups the list is the same for all, since names never choose a file.
    if report.membership == "proxied":
        return Step(capital(aim), ("files",), "files")
    return Step(
        capital(aim), ("files", "--group", group), f"files-{report.groups.index(group) + 1}"
    )


def for_officers(report: Report, words: Wording, group: str) -> str:
    """The step that is due if any who decide stand out, whatever the group's own verdict."""
    count = flagged_officers(report, group)
    who = f"{words.officers(count)} who stand{'s' * (count == 1)} out"
    return f"Review the {f'{count:,} ' * (count > 1)}{who}." * bool(count)


def after_inconclusive(report: Report, words: Wording, group: str, line: Line) -> Step:
    """The cheapest step that can settle the line."""
    finding, subject = report.finding(line.measure, group), words.subject(line.measure)
    if line.code in MENDABLE:
        return Step(MENDABLE[line.code])
    only_approved = report.scores and report.scores.truth_known == "approved"
    if only_approved and line.measure in ("pe_gap", "outcome_test"):
        return Step(f"Obtain {words.truth} for those who got the bad outcome, as from a bureau.")
    if awaits_truth(report, line):
        return Step(f"Wait for {words.truth} to arrive, when the period is audited again.")
    if line.code == "losses_partly_arrived":
        return Step("Write 0 where a blank loss means no claim, or else wait for the rest.")
    if line.code == "losses_not_arrived":
        return Step("Wait for the losses to arrive, when the period is audited again.")
    if finding and line.code == "noisy_losses":
        return Step(more_exposure(report, finding))
    if line.code in ("few_claims", "thin_claims"):
        return Step("Audit a longer period, to have more claims.")
    if line.code == "truth_still_missing":
        return Step("Fill in the blank losses, with 0 for no claim, and audit again.")
    if not line.size:
        return without_figures(report)
    if not finding or finding.threshold is None:
        return Step("Mend that, and audit again.")
    if is_explained(report, words, group, line):
        return after_disparity(report, words, group, {line.measure})
    if line.to_ask:
        return _survey(report, line.to_ask, subject)
    if _surely_against(words, finding):
        return Step(
            f"Review it as a disparity: {subject} is surely against the group, and only whether "
            "it is past the limit is open."
        )
    return Step(_more_evidence(report, line, finding))


def _survey(report: Report, size: int, subject: str) -> Step:
    if report.survey and report.survey.size >= size:
        return Step(f"Ask the {report.survey.size:,} people in the survey that was planned.")
    larger = ", more than were planned" * bool(report.survey)
    ask = f"Ask {size:,} people for their group{larger}, which should settle {subject}."
    if not report.settings.columns.id:
        return Step(f"{ask} To list them, name an id column as `columns.id`.")
    return Step(ask, ("survey", "--size", str(size)), f"ask-{size}")


def _more_evidence(report: Report, line: Line, finding: Finding) -> str:
    """The step where no survey within reach would settle it."""
    by_names = line.code in ("name_effects", "names_differ", "diluted")
    # An estimate that lies just at its limit would call for any number of records.
    too_many = report.period == "all" and (finding.records_needed or 0) > 100 * report.rows.audited
    if _pooling_can_settle(report, finding) and not (by_names or too_many):
        if report.period != "all":
            return "Keep auditing: periods are pooled as they come."
        count = f"about {roughly(finding.records_needed):,} " if finding.records_needed else ""
        return f"Audit again with {count}more records."
    if report.membership == "proxied":
        return "Record people’s groups from now on, since names alone are unlikely to settle it."
    return "Audit a much larger book: one of this size is unlikely to settle it."


def is_explained(report: Report, words: Wording, group: str, line: Line) -> bool:
    """Whether an open raw gap is better put down to the factors than settled by a survey.

    It is surely against the group, and the adjusted gap is cleared.
    """
    if line.measure != "raw_gap" or line.code in MENDABLE or line.to_ask:
        return False
    raw, adjusted = (report.finding(measure, group) for measure in GAPS)
    if not (raw and adjusted and report.settings.columns.features):
        return False
    return _surely_against(words, raw) and adjusted.verdict == "no_material_disparity"


def awaits_truth(report: Report, line: Line) -> bool:
    unknown = report.true_rates.basis != "observed" or line.code == "truth_still_missing"
    return line.measure == "pe_gap" and unknown


def without_figures(report: Report) -> Step:
    """A survey is no step here: it would reach too few of a group that names cannot find."""
    if report.membership == "reported":
        return Step("Audit a longer period, to have more records.")
    return Step(f"Record everyone’s {attribute_name(report.question)} from now on.")


def _parity(finding: Finding) -> float:
    return 1.0 if finding.measure == "impact_ratio" else 0.0


def _surely_against(words: Wording, finding: Finding) -> bool:
    if _UNSURE_RANGE & set(finding.rules):
        return False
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
