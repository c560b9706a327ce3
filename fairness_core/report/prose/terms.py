"""What a report covers, and the meaning of each term that its first screens use."""

from fairness_core.data.columns import FIRST_NAME, SURNAME
from fairness_core.report.model import Report
from fairness_core.report.prose.comparisons import questions
from fairness_core.report.prose.text import counted, joined, percent, quoted, some
from fairness_core.report.prose.wording import FOUR_FIFTHS, Wording
from fairness_core.score_results import harmful_error

MEANINGS = {
    "Disparity": "a gap against the group that is both clear and material.",
    "Material": "past the limit that is set for this audit.",
    "Inconclusive": "the records cannot tell. It is never an all-clear.",
    "Not assessed": "too few members could be identified. It is not an all-clear.",
}
"""Of the verdicts, in any audit."""
FEW_FIRST_NAMES = 0.02
"""A share of the surnames: about that below which first names are too scarce to be used."""


def rows_told(report: Report) -> str:
    """Every row that was read, accounted for."""
    weight, rows = report.settings.columns.weight, report.rows
    filters = [quoted(column) for column in report.records.filtered_by]
    left_out = f"{rows.out_of_scope:,} out of scope"
    if filters:
        left_out += f", with rows chosen by {some(filters)}"
    counts = [
        f"{counted(rows.audited, 'record')} audited"
        + f", weighted by {quoted(weight)}" * bool(weight),
        left_out * bool(rows.out_of_scope),
        f"{rows.set_aside:,} set aside as unusable" * bool(rows.set_aside),
    ]
    return "; ".join(filter(None, counts)) + "."


def scope(report: Report, words: Wording) -> str:
    """Which records, what is compared with what, and where the groups come from."""
    outcome, features = report.settings.outcome, list(report.settings.columns.features)
    ratio = f" (total {quoted(outcome.column)} over total {quoted(outcome.per)})" * bool(
        outcome.per
    )
    return joined(
        rows_told(report),
        f"Each group is compared with the {words.reference} group on the {words.outcome}{ratio};",
        f"{'higher' if outcome.favourable == 'high' else 'lower'} is better for the person.",
        where_groups_come_from(report),
        f"The adjusted gap compares like for like, allowing for {some(features)}." * bool(features),
    )


def where_groups_come_from(report: Report) -> str:
    source = "the probabilities supplied" if report.settings.columns.probabilities else "names"
    if report.question.attribute == "sex":
        source = "first names"
    elif report.membership == "proxied" and _surnames_only(report):
        source = "surnames alone, which can hide a gap that first names would show"
    if report.question.attribute.startswith("race") and source == "names":
        source = "names, by a form of BISG"
    return {
        "reported": "Groups are as given in the records.",
        "assisted": f"Groups are estimated from {source}, corrected by "
        f"{counted(report.records.reported, 'record')} with a reported group.",
        "proxied": f"Groups are estimated from {source}.",
    }[report.membership]


def _surnames_only(report: Report) -> bool:
    sources = report.proxy.sources if report.proxy else {}
    surnames = sum(rows for used, rows in sources.items() if SURNAME in used)
    first_names = sum(rows for used, rows in sources.items() if FIRST_NAME in used)
    return first_names < FEW_FIRST_NAMES * surnames


def terms(report: Report, words: Wording) -> dict[str, str]:
    """Each comparison with the limit past which it is a disparity, and then the verdicts."""
    policy = report.settings.policy
    gap = ""
    if words.limit is not None:
        way = "more" if words.against > 0 else "less"
        gap = f" Limit: {words.amount('raw_gap', words.limit)} {way}{_as_ratio(report, words)}."
    meanings = {
        "raw_gap": f"the overall difference in the {words.outcome}.{gap}",
        "adjusted_gap": "the same, like for like: between people who are alike in the listed "
        "factors.",
        "impact_ratio": f"how often {words.favourable_decision}, as a percentage of how often it "
        f"is for the {words.reference} group. Limit: {percent(policy.min_impact_ratio, 0)} as often"
        f"{', the four-fifths rule' * (policy.min_impact_ratio == FOUR_FIFTHS)}.",
        "adverse_rate_gap": f"the difference in how often {words.adverse_decision}. Limit: "
        f"{policy.max_adverse_ratio:g} times as often.",
        "pe_gap": f"how many times as often {words.decision(positive=True)}, less how many times "
        f"as often real results ({words.truth}) would warrant. "
        f"Limit: {words.size('pe_gap', words.against * policy.pe_tolerance)}.",
    }
    more = percent(policy.material_gap, 0)
    if (limit := report.settings.outcome.limit) is not None:
        more = f"{words.stated(limit)} on the average"
    meanings["loss_ratio_gap"] = (
        "the difference in losses as a percentage of premium. A lower loss ratio means paying more "
        f"for the same losses. Limit: {more} more."
    )
    meanings |= {
        "risk_adjusted_gap": "the gap between people whose listed factors predict the same risk "
        f"of {words.truth}. Its limit is the raw gap’s.",
        f"{harmful_error(report.settings.outcome)}_gap": "the difference in how often those "
        f"{words.deserving} get the bad outcome. Limit: "
        f"{words.amount('adverse_rate_gap', policy.max_error_gap)} more, or "
        f"{policy.max_adverse_ratio:g} times as often if that is less.",
        "auc_gap": "the difference in how often the score puts two people with different results "
        f"in the right order. Limit: {policy.max_auc_gap:g} less.",
        "outcome_test": "a disparity if the group gets the good outcome less often, and those who "
        "get it also do better. It never clears a group.",
    }
    errors = "chance" if report.membership != "proxied" else "chance and for estimating the groups"
    ranges = {
        "Range": f"what the figure could be, allowing for {errors}. The verdict rests on it.",
        "Confidence interval": "what it could be, allowing for chance alone.",
        "p-value": "how often chance alone would give so large a gap, if there were none.",
    }
    if report.membership != "reported" and report.question.attribute.startswith("race"):
        ranges["BISG"] = (
            "Bayesian Improved Surname Geocoding, which gives the probability of each group from "
            "census counts of names and places."
        )
    return (
        {words.measure(m): meanings[m] for m in questions(report) if m in meanings}
        | ranges
        | {k: v for k, v in MEANINGS.items() if report.not_assessed or k != "Not assessed"}
    )


def _as_ratio(report: Report, words: Wording) -> str:
    """Says so where `policy.max_adverse_ratio` set the limit, which then moves with the records."""
    outcome, policy = report.settings.outcome, report.settings.policy
    stated = policy.material_gap if outcome.limit is None else outcome.limit
    if outcome.kind != "binary" or abs(words.limit or 0) >= stated:
        return ""
    times = f"{policy.max_adverse_ratio:g} times as common"
    return f", which makes the bad outcome {times} as for the {words.reference} group"
