"""The regression tables and the sensitivity to an omitted factor, as figures and sentences."""

import math

from fairness_core.regression_results import RegressionTable, RegressionTerm
from fairness_core.report.model import Report
from fairness_core.report.prose.text import NO_FIGURE, fixed, joined, listed, percent, quoted
from fairness_core.report.prose.wording import Wording

MANY_TIMES = 100
"""A judgement: beyond this multiple of a listed factor, the exact figure tells nobody anything."""


def fits(report: Report) -> dict[str, RegressionTable]:
    """Each fit by its title, from the smallest."""
    if not (full := report.regression):
        return {}
    found = {
        f"{number}. {'With the listed factors' if table.features else 'Groups alone'}": table
        for number, table in enumerate([*full.steps, full], start=1)
    }
    least_squares = full.linear_probability
    return found | ({"The same by least squares": least_squares} if least_squares else {})


def term_name(term: RegressionTerm, words: Wording) -> str:
    return words.group(term.term) if term.kind == "group" else term.term


def not_shown(table: RegressionTable, words: Wording) -> dict[str, list[str]]:
    """Each reason for a term without a figure, with the terms that it holds for."""
    found: dict[str, list[str]] = {}
    for term in (term for term in table.terms if term.estimate is None):
        found.setdefault(words.reason(term, term.term), []).append(term_name(term, words))
    return found


def at_precision(value: float | None, error: float | None) -> str:
    """A coefficient, or an end of its interval, to three decimals or its error's second digit."""
    if value is None:
        return NO_FIGURE
    digits = 1 - math.floor(math.log10(error)) if error else 3
    return fixed(value, min(max(digits, 3 if (error or 0) < 10 else 1), 12))


def odds_ratio(log_odds: float, error: float | None) -> str:
    """Near one it has as many decimals as the log odds, since a dollar moves the odds little."""
    if abs(log_odds) > math.log(1000):
        return "over 1,000" if log_odds > 0 else "under 0.001"
    ratio = math.exp(log_odds)
    digits = 1 - math.floor(math.log10(error)) if error and abs(log_odds) < 0.1 else 0
    return fixed(ratio, min(max(digits, 3 if ratio < 0.1 else 2), 12))


def penalty_told(table: RegressionTable, words: Wording) -> str:
    """Why a logit has Firth's penalty."""
    terms = listed([quoted(words.group(term)) for term in table.separating]) or "some terms"
    among = f" in a seeded draw of {table.screened_rows:,} records" if table.screened_rows else ""
    return (
        f"Some outcomes{among} are predicted perfectly (separation) by {terms}. A plain logit then "
        "has no answer, so this one is fitted with Firth’s penalty."
    )


def lacking(report: Report) -> str:
    """The caution that the decision used factors which the records do not hold."""
    if not (unobserved := list(report.settings.outcome.unobserved)):
        return ""
    they, them = ("it", "it") if len(unobserved) == 1 else ("they", "them")
    return (
        f"The records lack {listed(unobserved)}, which the decision used. Nothing here allows for "
        f"{them}, so {they} may explain a gap, or hide one."
    )


def times(multiple: float) -> str:
    if multiple > MANY_TIMES:
        return f"over {MANY_TIMES} times"
    return f"{fixed(multiple, 0 if multiple >= 10 else 1 if multiple >= 0.1 else 2, edge=0)} times"


def robustness(report: Report, group: str) -> str:
    """One sentence: how strong an omitted factor must be to erase the group's adjusted gap."""
    if not (found := next((each for each in report.sensitivity if each.group == group), None)):
        return ""
    value = percent(found.gap_robustness_value, 0 if found.gap_robustness_value >= 0.1 else 1)
    strongest, beside = next(iter(found.benchmarks), None), ""
    if strongest and strongest.multiple is not None:
        name = quoted(strongest.feature)
        beside = f"or be {times(strongest.multiple)} as strong as {name}, the strongest listed"
    elif strongest:
        beside = "and no listed factor comes near that"
    needed = f"explain {value} of what is left of both outcome and group{',' * bool(beside)}"
    return joined("To erase the adjusted gap, an unseen factor must", needed, beside) + "."
