"""What each of the proxy's checks asserts, and what to say when it fails."""

from typing import NamedTuple

from fairness_core.results import Check

MIN_NAMED = 0.25
"""A judgement: a smaller share of records with a person's name cannot stand for the rest."""


class _Rule(NamedTuple):
    asserts: str
    failure: str
    """Formatted with the value that was tested."""
    blocking: bool = False
    bears_on_verdicts: bool = False
    """Whether the fault could hide a gap. Such a check must pass on every roster of the panel."""
    about: tuple[str, ...] = ("race",)
    """The attributes whose proxy it tests."""


_QUALITY = {
    "held_out_skill": _Rule(
        "The LSTM predicts the groups of rare names that it was not trained on.",
        "The LSTM learned too little from the name files ({:.0%} of what there is to learn), "
        "so check that they are the Census Bureau's.",
        blocking=True,
    ),
    "held_out_calibration": _Rule(
        "The LSTM's probabilities are calibrated on rare names that it was not trained on.",
        "The LSTM's probabilities for rare names are off by {:.1%} on average for one group.",
    ),
}
_RECORDS = {
    "names_present": _Rule(
        "Enough records carry a person's name.",
        "Only {:.0%} of the records carry a person's name, so they cannot stand for the rest; "
        "supply the names, or reported groups.",
        blocking=True,
    ),
    "names_recognised": _Rule(
        "Most names are in the name tables.",
        "Only {:.0%} of one name column is in the name tables, so it looks encoded or made up, "
        "which would hide any gap; supply the real names.",
        blocking=True,
        about=("race", "sex"),
    ),
    "names_in_order": _Rule(
        "Surnames look like surnames, and first names like first names.",
        "In {:.0%} of the records the surname looks like a first name, which would hide any gap; "
        'swap the two columns, or write full names as "Last, First".',
        blocking=True,
        about=("race", "sex"),
    ),
    "names_agree": _Rule(
        "First names and surnames point to the same groups as often as the tables predict.",
        "First names and surnames agree at most {:.0%} as much as they should, so they look "
        "shuffled or made up, which would hide any gap; supply the real names, or leave out "
        "the first names if only they are wrong.",
        blocking=True,
    ),
    "places_known": _Rule(
        "Most records have a ZIP code or tract that the census lists.",
        "Only {:.0%} of the records have a ZIP code or tract that the census lists, so the rest "
        "are judged with little or no help from where they live; check that the column holds "
        "five-digit ZIP codes or eleven-digit tracts.",
    ),
    "places_agree": _Rule(
        "Names and places point to the same groups as often as the tables predict.",
        "Names and places agree at most {:.0%} as much as they should, so the places are not "
        "where people live, or the names are made up and would hide any gap.",
        bears_on_verdicts=True,
    ),
    "name_coverage": _Rule(
        "Nearly every record carries a person's name.",
        "Only {:.0%} of the records carry a person's name, and the rest may be treated otherwise.",
        bears_on_verdicts=True,
    ),
    "name_variety": _Rule(
        "No one surname fills a large share of the records.",
        "One surname fills {:.0%} of the records, so it may be a placeholder.",
        bears_on_verdicts=True,
    ),
    "unlisted_names": _Rule(
        "Few surnames are missing from the name tables.",
        "{:.0%} of the surnames are in no table, so their groups are less certain.",
        bears_on_verdicts=True,
    ),
    "shares_agree": _Rule(
        "Surnames, first names and places imply similar shares of each group.",
        "Estimates of one group's share lie {:.0%} of the records apart, so the names or places "
        "here differ from the nation's, or the stated shares are wrong.",
    ),
    "names_fit_tables": _Rule(
        "The names imply at most twice the nation's share of multiracial people.",
        "The names imply that {:.0%} of the records are multiracial. That group takes in whoever "
        "fits the tables badly, so the shares may be off by more than their intervals; state "
        "proxy.shares, or supply reported groups.",
    ),
    "reported_calibration": _Rule(
        "The probabilities match the reported groups.",
        "The probabilities miss the reported groups by {:.1%} on average for one group.",
    ),
    "reported_agree": _Rule(
        "People whose names point clearly to a group are mostly reported in it.",
        "Of the people whose names point clearly to one group, {:.0%} are reported in another, "
        "which would hide their gap. If Hispanic origin has a column of its own, name it as "
        "columns.reported_ethnicity; otherwise check what the group column's codes mean.",
        bears_on_verdicts=True,
    ),
    "reported_auc": _Rule(
        "The probabilities tell the reported groups apart.",
        "The probabilities hardly tell one reported group from the rest (AUC {:.2f}).",
    ),
    "sex_coverage": _Rule(
        "Nearly every record has a first name or a reported sex.",
        "Only {:.0%} of the records have a first name or a reported sex, and the rest may be "
        "treated otherwise.",
        bears_on_verdicts=True,
        about=("sex",),
    ),
    "reported_sex": _Rule(
        "First names agree with the reported sex.",
        "Of the first names that point clearly to one sex, only {:.0%} agree with the reported "
        "sex; check what its codes mean, and that both columns are about the same person.",
        bears_on_verdicts=True,
        about=("sex",),
    ),
}
_RULES = _QUALITY | _RECORDS

QUALITY_CHECKS = {name: rule.asserts for name, rule in _QUALITY.items()}
CALIBRATION_CHECKS = {name: rule.asserts for name, rule in _RULES.items()}
WARNINGS = {name for name, rule in _RULES.items() if not rule.blocking}


def concerns(check: Check, attribute: str) -> bool:
    """Whether the check tests a proxy on which questions about `attribute` rest."""
    rule = _RULES.get(check.name)
    return rule is None or any(each in rule.about for each in attribute.split("_"))


def at_least(name: str, value: float, minimum: float) -> Check:
    return _check(name, value >= minimum, value, {"minimum": minimum})


def at_most(name: str, value: float, maximum: float) -> Check:
    return _check(name, value <= maximum, value, {"maximum": maximum})


def _check(name: str, passed: bool, value: float, limit: dict[str, float]) -> Check:
    rule = _RULES[name]
    return Check(
        name=name,
        passed=bool(passed),
        blocking=rule.blocking,
        bears_on_verdicts=rule.bears_on_verdicts,
        message=rule.asserts if passed else rule.failure.format(max(value, 0)),
        figures={"value": value, **limit},
    )
