"""How far a gap reaches: its cost in people and money, and who and where it comes from."""

from statistics import median

from fairness_core.report.model import Report
from fairness_core.report.prose.losses import flagged_factors
from fairness_core.report.prose.redlining import RedliningWords
from fairness_core.report.prose.scores import score_notes
from fairness_core.report.prose.text import joined, some
from fairness_core.report.prose.wording import Wording

BANDS = {
    "under_20": "Under 20% minority",
    "20_to_50": "20% to 50% minority",
    "50_to_80": "50% to 80% minority",
    "over_80": "Over 80% minority",
}
PLACE_KINDS = {"tract": "census tract", "zip": "ZIP code"}


def stake(report: Report, words: Wording, group: str) -> str:
    """What an adjusted disparity comes to, summed over the group."""
    people, harm = (report.headline(measure, group) for measure in ("people_affected", "harm"))
    count = cost = ""
    if people and people.estimate and people.estimate > 0:
        count = words.number("people_affected", people.estimate)
    if harm and harm.estimate and harm.estimate > 0:
        ends = words.span("harm", max(harm.range_low or 0, 0), harm.range_high)
        cost = f"about {words.number('harm', harm.estimate)} in all (range {ends})."
    if report.settings.outcome.kind != "binary":
        over = f"Over about {count} records, the" if count else "The"
        return f"{over} adjusted gap cost the group {cost}" * bool(cost)
    return joined(
        f"About {count} more got the bad outcome than the listed factors explain." * bool(count),
        f"That cost the group {cost}" * bool(cost),
    )


def flagged_officers(report: Report, group: str | None = None) -> int:
    gaps = report.officers.gaps if report.officers else []
    return len({gap.officer for gap in gaps if gap.flagged and group in (None, gap.group)})


def officers_told(report: Report, group: str) -> str:
    """How many treat the group worse, or nothing if none does."""
    count = flagged_officers(report, group)
    who = f"{count:,} {Wording(report).officers(count)}"
    return f"{who} treat{'s' * (count == 1)} the group worse than the rest do." * bool(count)


def also_seen(report: Report, words: Wording) -> dict[str, str]:
    """What is no group's verdict, yet belongs on the first screen, by the section with its figures.

    No officer is named, since a label may be a person's name.
    """
    notes = {"officers": _officers(report, words), "places": _places(report, words)}
    if report.redlining and report.redlining.verdict != "no_material_disparity":
        notes = {"redlining": RedliningWords(report.redlining).note, **notes}
    notes["losses"] = flagged_factors(report, words)
    notes = score_notes(report, words) | notes
    return {section: note for section, note in notes.items() if note}


def _officers(report: Report, words: Wording) -> str | None:
    if not (report.officers and (count := flagged_officers(report))):
        return None
    groups = words.groups(group for group in report.compared if flagged_officers(report, group))
    sizes = [gap.estimate for gap in report.officers.gaps if gap.flagged and gap.estimate]
    size = f" The typical gap is {words.size('adjusted_gap', median(sizes))}." if sizes else ""
    return (
        f"{count:,} of the {report.officers.total:,} {words.officers()} "
        f"treat{'s' * (count == 1)} the {some(groups)} "
        f"group{'s' * (len(groups) > 1)} clearly worse than the rest do, like for like.{size}"
    )


def _places(report: Report, words: Wording) -> str | None:
    """The band with the largest gap that is surely adverse, and past the limit for groups."""
    limit = words.limit
    if not report.places or limit is None:
        return None
    for measure, kind in (("adjusted_gap", "like for like"), ("raw_gap", "overall")):
        clear = [
            (words.against * row.estimate, row.group, row.reference or "")
            for row in report.places.estimates
            if row.measure == measure and row.estimate is not None
            if min(words.against * (row.low or 0), words.against * (row.high or 0)) > 0
        ]
        size, band, reference = max(clear, default=(0.0, "", ""))
        if size > abs(limit):
            return (
                f"Where the {PLACE_KINDS[report.places.kind]} is {BANDS[band].lower()}, the "
                f"{words.outcome} is {words.size(measure, words.against * size)} than where it is "
                f"{BANDS[reference].lower()}, {kind}."
            )
    return None
