"""What a report covers, and the meaning of each term that its first screens use."""

from fairness_core.report.comparisons import questions
from fairness_core.report.model import Report
from fairness_core.report.text import counted, joined, percent, some
from fairness_core.report.wording import GAPS, Wording


def scope(report: Report, words: Wording) -> str:
    """Which records, what is compared with what, and where the groups come from."""
    columns, outcome = report.settings.columns, report.settings.outcome
    source = "the probabilities supplied" if columns.probabilities else "names"
    how = {
        "reported": "Groups are as reported in the records.",
        "assisted": f"Groups are estimated from {source}, corrected by "
        f"{counted(report.records.reported, 'record')} with a reported group.",
        "proxied": f"Groups are estimated from {source}.",
    }[report.membership]
    left_out = f"; {report.rows.set_aside:,} set aside as unusable" * bool(report.rows.set_aside)
    return joined(
        f"{counted(report.rows.audited, 'record')} audited{left_out}.",
        f"Each group is compared with the {words.reference} group on the {words.outcome};",
        f"{'higher' if outcome.favourable == 'high' else 'lower'} is better for the person.",
        how,
    )


def terms(report: Report, words: Wording) -> dict[str, str]:
    """Each comparison with the limit past which it is a disparity, and then the verdicts."""
    settings, policy = report.settings, report.settings.policy
    limits = (f.threshold for f in report.findings if f.measure in GAPS and f.threshold is not None)
    gap = next((f" Limit: {words.amount('raw_gap', limit)} " for limit in limits), "")
    gap += ("more." if words.against > 0 else "less.") * bool(gap)
    meanings = {
        "raw_gap": f"the difference in the {words.outcome}.{gap}",
        "adjusted_gap": "the same, between people alike in the listed factors "
        f"({some(list(settings.columns.features)) or 'none'}).",
        "impact_ratio": f"how often {words.favourable_decision}. "
        f"Limit: {percent(policy.min_impact_ratio, 0)} as often.",
        "pe_gap": f"whether decisions differ between the groups by more than {words.truth} does. "
        f"Limit: {words.size('pe_gap', words.against * policy.pe_tolerance)}.",
    }
    errors = "chance" if report.membership != "proxied" else "chance and for estimating the groups"
    return {words.measure(m): meanings[m] for m in questions(report) if m in meanings} | {
        "Could be": f"the range after allowing for {errors}. The verdict rests on it.",
        "Disparity": "a gap against the group that is both clear and material.",
        "Material": "past the limit that is set for this audit.",
        "Inconclusive": "the records cannot tell. It is never an all-clear.",
    }
