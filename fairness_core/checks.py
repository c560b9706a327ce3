"""The register of checks: what each one claims, which asset makes it, and what its failure does.

Dagster's check specs, the report's cautions and docs/verdicts.md all come from here.
"""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from fairness_core.results import Check

Effect = Literal["no_report", "no_verdict", "no_all_clear", "caution", "news"]


class Declared(NamedTuple):
    """One check's entry in the register."""

    assets: str
    """The assets that show it, separated by spaces."""
    effect: Effect
    claim: str
    failure: str = ""
    """Its message on failing, formatted with its figures. Empty if its maker writes the message."""
    value: str = "measured"
    """What the figure called `value` is."""
    caution: str = ""
    """What the report says on failing, where the message is meant for an analyst."""
    rule: str = ""
    """The rule that withholds a verdict, for just the groups and measures that fail the check."""
    about: tuple[str, ...] = ("race",)
    """For a check of the proxy, the attributes whose proxy it tests."""


_UNRELIABLE = "Names point to groups less reliably here than they should, which can skew a gap."
_PROXY, _GAPS = "proxy_calibration", "disparity_estimates"

REGISTER = {
    "name_tables_are_valid": Declared(
        "name_tables",
        "no_report",
        "Names are distinct, and their shares sum to one.",
        about=("race", "sex"),
    ),
    "geography_is_valid": Declared(
        "geography_table", "no_report", "Places are distinct, and no count is negative."
    ),
    "held_out_skill": Declared(
        f"name_proxy {_PROXY}",
        "no_report",
        "The LSTM predicts the groups of rare names that it was not trained on.",
        "The LSTM learned too little from the name files ({value:.0%} of what there is to learn), "
        "so check that they are the Census Bureau's.",
        "share learned of what there is to learn",
    ),
    "held_out_calibration": Declared(
        f"name_proxy {_PROXY}",
        "caution",
        "The LSTM's probabilities are calibrated on rare names that it was not trained on.",
        "The LSTM's probabilities for rare names are off by {value:.1%} on average for one group.",
        "calibration error in the worst group",
        _UNRELIABLE,
    ),
    "files_are_readable": Declared(
        "intake", "no_all_clear", "Every file can be read, and has the audit's columns."
    ),
    "records_are_valid": Declared(
        "records", "no_report", "The period's files were read, and their values fit the settings."
    ),
    "few_rows_set_aside": Declared(
        "records report",
        "no_report",
        "No more rows were set aside than policy.max_set_aside allows.",
        value="share of rows set aside",
        caution="More rows are unusable than this audit allows, and they could be hiding a gap. "
        "“Records” below says why.",
    ),
    "no_codes_among_amounts": Declared(
        "records", "no_all_clear", "No column of amounts has a pile of one far value, such as 9999."
    ),
    "amounts_share_a_scale": Declared(
        "records",
        "caution",
        "No column of amounts has values far from the rest on a log scale, or of the other sign.",
        rule="doubtful_values",
    ),
    "outcome_fits_its_unit": Declared(
        "records", "no_verdict", "The outcome has the scale and the sign that its settings imply."
    ),
    "ethnicity_is_used": Declared(
        "records", "no_all_clear", "No column of ethnicity is left unused beside reported race."
    ),
    "ungrouped_are_alike": Declared(
        "report", "no_all_clear", "Rows without a group have outcomes like the rest."
    ),
    "files_are_distinct": Declared("records", "no_verdict", "No file is a copy of another."),
    "rows_are_independent": Declared(
        "records",
        "caution",
        "The same people do not come again and again without a cluster.",
        "About {value:.0%} of the rows repeat an earlier row's name and place, as renewals do. "
        "The intervals therefore count the rows that share a name and place as one person. If you "
        "have an id of the person or household, which is surer, name it as columns.cluster.",
        "share of rows that repeat a person",
    ),
    "proxied_records_are_valid": Declared(
        "proxied_records", "no_report", "Each record has probabilities that sum to one."
    ),
    "names_present": Declared(
        _PROXY,
        "no_report",
        "Enough records carry a person's name.",
        "Only {value:.0%} of the records carry a person's name, so they cannot stand for the rest; "
        "supply the names, or reported groups.",
        "share of records with a name",
    ),
    "names_recognised": Declared(
        _PROXY,
        "no_report",
        "Most names are in the name tables.",
        "Only {value:.0%} of one name column is in the name tables, so it looks encoded or made "
        "up, which would hide any gap; supply the real names.",
        "share of names in the tables",
        about=("race", "sex"),
    ),
    "names_in_order": Declared(
        _PROXY,
        "no_report",
        "Surnames look like surnames, and first names like first names.",
        "In {value:.0%} of the records the surname looks like a first name, which would hide any "
        'gap; swap the two columns, or write full names as "Last, First".',
        "share of names that look swapped",
        about=("race", "sex"),
    ),
    "names_agree": Declared(
        _PROXY,
        "no_report",
        "First names and surnames point to the same groups as often as the tables predict.",
        "First names and surnames agree at most {value:.0%} as much as they should, so they look "
        "shuffled or made up, which would hide any gap; supply the real names, or leave out "
        "the first names if only they are wrong.",
        "agreement, over that expected",
    ),
    "places_known": Declared(
        _PROXY,
        "caution",
        "Most records have a ZIP code or tract that the census lists.",
        "Only {value:.0%} of the records have a ZIP code or tract that the census lists, so the "
        "rest are judged with little or no help from where they live; check that the column holds "
        "five-digit ZIP codes or eleven-digit tracts.",
        "share of places that the census lists",
    ),
    "places_agree": Declared(
        _PROXY,
        "no_all_clear",
        "Names and places point to the same groups as often as the tables predict.",
        "Names and places agree at most {value:.0%} as much as they should, so the places are not "
        "where people live, or the names are made up and would hide any gap.",
        "agreement, over that expected",
    ),
    "name_coverage": Declared(
        _PROXY,
        "no_all_clear",
        "Nearly every record carries a person's name.",
        "Only {value:.0%} of the records carry a person's name, and the rest may be treated "
        "otherwise.",
        "share of records with a name",
    ),
    "name_variety": Declared(
        _PROXY,
        "no_all_clear",
        "No one surname fills a large share of the records.",
        "One surname fills {value:.0%} of the records, so it may be a placeholder.",
        "share of the commonest surname",
    ),
    "unlisted_names": Declared(
        _PROXY,
        "no_all_clear",
        "Few surnames are missing from the name tables.",
        "{value:.0%} of the surnames are in no table, so their groups are less certain.",
        "share of surnames in no table",
    ),
    "shares_agree": Declared(
        _PROXY,
        "caution",
        "Surnames, first names and places imply similar shares of each group.",
        "Estimates of one group's share lie {value:.0%} of the records apart, so the names or "
        "places here differ from the nation's, or the stated shares are wrong.",
        "widest difference in a group's share",
        _UNRELIABLE,
    ),
    "names_fit_tables": Declared(
        _PROXY,
        "caution",
        "The names imply at most twice the nation's share of multiracial people.",
        "The names imply that {value:.0%} of the records are multiracial. That group takes in "
        "whoever fits the tables badly, so the shares may be off by more than their intervals; "
        "state proxy.shares, or supply reported groups.",
        "share that seems multiracial",
        _UNRELIABLE,
    ),
    "reported_calibration": Declared(
        _PROXY,
        "caution",
        "The probabilities match the reported groups.",
        "The probabilities miss the reported groups by {value:.1%} on average for one group.",
        "calibration error in the worst group",
        "Names and reported groups disagree, so people may be counted in the wrong group. If "
        "ethnicity has a column of its own, name it as columns.reported_ethnicity.",
    ),
    "reported_agree": Declared(
        _PROXY,
        "no_all_clear",
        "People whose names point clearly to a group are mostly reported in it.",
        "Of the people whose names point clearly to one group, {value:.0%} are reported in "
        "another, which would hide their gap. If Hispanic origin has a column of its own, name it "
        "as columns.reported_ethnicity; otherwise check what the group column's codes mean.",
        "share reported in another group",
    ),
    "reported_auc": Declared(
        _PROXY,
        "caution",
        "The probabilities tell the reported groups apart.",
        "The probabilities hardly tell one reported group from the rest (AUC {value:.2f}).",
        "AUC in the worst group",
        _UNRELIABLE,
    ),
    "sex_coverage": Declared(
        _PROXY,
        "no_all_clear",
        "Nearly every record has a first name or a reported sex.",
        "Only {value:.0%} of the records have a first name or a reported sex, and the rest may be "
        "treated otherwise.",
        "share with a first name or a sex",
        about=("sex",),
    ),
    "reported_sex": Declared(
        _PROXY,
        "no_all_clear",
        "First names agree with the reported sex.",
        "Of the first names that point clearly to one sex, only {value:.0%} agree with the "
        "reported sex; check what its codes mean, and that both columns are about the same person.",
        "share of clear first names that agree",
        about=("sex",),
    ),
    "question_has_records": Declared(
        "membership",
        "no_report",
        "Some of the period's records are in the question's scope.",
        "Every record of the period is out of this question's scope, or set aside.",
    ),
    "samples_are_valid": Declared(
        "mc_samples", "no_report", "Each drawn record has a finite prediction for each group."
    ),
    "name_independence": Declared(
        _GAPS, "caution", "People who share a name do not share outcomes beyond their group."
    ),
    "set_aside_balance": Declared(
        _GAPS,
        "caution",
        "Rows without a usable outcome are about as common in each group.",
        "The outcome is blank or unusable in {usual:.1%} of rows for {reference}, but in {shares}. "
        "Those comparisons allow for the worst that these rows could hold. Supply their outcomes, "
        "or say in [only] why they have none.",
        "groups that lean",
        rule="set_aside_lean",
    ),
    "overlap": Declared(
        _GAPS,
        "caution",
        "Each group has reference records with features like its own.",
        "Many records of {groups} have no comparable reference records, so their adjusted gaps "
        "get no verdict.",
        "share without comparable records, in the worst group",
        "Some groups differ so much in the listed factors that like cannot be compared with like.",
        rule="no_overlap",
    ),
    "records_per_term": Declared(
        _GAPS,
        "caution",
        "The records are enough for the features, or a regression gives the same answer.",
        "There are {value:.0f} records to each numeric feature or category level, and a "
        "regression does not bear out the adjusted gap of {groups}. Merge rare levels, or audit "
        "a longer period.",
        "records per term",
        "There are too few records for so many factors and categories, so some adjusted "
        "figures may be well off. Merge rare categories, or audit a longer period.",
        rule="thin_categories",
    ),
    "survey_probabilities": Declared(
        _GAPS,
        "caution",
        "A survey's probabilities are those of a list drawn from these records.",
        "By columns.asked_probability the answers stand for {reach:.1f} times as many records as "
        "there are, so those are not the probabilities of a list drawn from these records, and "
        "were not used.",
    ),
    "response_overlap": Declared(
        _GAPS,
        "caution",
        "Every kind of record has some chance of a reported group.",
        "{unlike_share:.0%} of records, with {unlike_variation:.0%} of the outcome's variation, "
        "are of a kind that almost never reports its group, so the reported groups cannot correct "
        "the proxy and were not used.",
        caution="Some kinds of people almost never report their group, so the reported groups "
        "were not used.",
    ),
    "response_balance": Declared(
        _GAPS,
        "caution",
        "No group clearly reports more or less often than like records of the others.",
        "Some groups seem to report more often than others. That skews the groups' shares, and "
        "can skew a gap.",
        "largest relative difference in reporting",
    ),
    "premium_is_a_rate": Declared(
        "loss_ratios",
        "caution",
        "The premium is a rate for one unit of exposure, and not the amount that was earned.",
        'The premium grows in step with "{weight}", as an earned premium does, so the exposure is '
        'counted twice. Under [outcome], set per = "{weight}".',
        "elasticity of the premium in the exposure",
        rule="unfit_losses",
    ),
    "losses_are_amounts": Declared(
        "loss_ratios",
        "caution",
        "Little of the total loss is in negative rows, or in what looks like a code for no value.",
        '{value:.0%} of the total in "{column}" is in negative rows, or in values like 999999. '
        "List codes under [missing] or, if they are real, the column in columns.real_extremes.",
        "share of the total loss",
        rule="unfit_losses",
    ),
    "no_target_leakage": Declared(
        _GAPS,
        "caution",
        "No feature reproduces the outcome by itself.",
        "Much of the outcome can be read off {features}, which could explain any gap away. "
        "If it follows from the decision, take it out of the features. If it was settled before "
        "the decision, as a knock-out rule or a base rate is, list it in columns.known_before.",
        "features that reproduce the outcome",
        rule="target_leakage",
    ),
    "surnames_are_borne_out": Declared(
        _GAPS,
        "no_all_clear",
        "People whose surnames point to a group have that group's first names too.",
        "Many people here with {group} surnames have other groups' first names, as Filipino people "
        "with Spanish surnames do. The tables then put one group's outcomes down to another. "
        "Record people's groups, or ask a sample.",
        "shortfall in the group's share, by first names",
        rule="names_contradicted",
    ),
    "reporters_hide_no_gap": Declared(
        f"{_GAPS} proportional_equality",
        "no_all_clear",
        "Names alone show no disparity that the reported groups rule out.",
        "Names alone show a disparity for {groups} that the reported groups rule out.",
        "groups whose gap only the names show",
        "Names alone show a disparity that the reported groups do not. Those who were treated "
        "worse may report less often, or be recorded in another group.",
    ),
    "probabilities_have_doubt": Declared(
        _GAPS,
        "no_all_clear",
        "The supplied probabilities are not labels.",
        "The supplied probabilities are all 0 or 1. If they are a proxy's guesses, every gap is "
        "understated: supply its probabilities.",
        "share of records that are certain",
    ),
    "segment_agreement": Declared(
        "segments",
        "caution",
        "No segment has a gap that clearly runs against the overall one.",
        "The gap has the opposite sign to the whole's for {groups}. Read the segments, since the "
        "overall figure hides this.",
        "gaps with the opposite sign",
        "In some segments (parts of the records) a gap runs the opposite way to the whole’s. Read "
        "“Segments” below.",
    ),
    "group_mix": Declared(
        "prevalence_shift", "news", "No group's share of the records has clearly moved."
    ),
    "prior_shift": Declared(
        "prevalence_shift", "news", "No group's rate of real results has clearly moved."
    ),
    "quantifier_valid": Declared(
        "prevalence_shift",
        "caution",
        "No change was found that would void the estimated rates.",
        caution="The records changed in a way that earlier periods cannot explain, so real "
        "results could not be estimated for some groups.",
        rule="other_shift",
    ),
    "newest_period_is_steady": Declared("trend", "news", "The newest period has no shift alarm."),
    "truth_direction": Declared(
        "proportional_equality",
        "caution",
        "Positive decisions go with the truth that they should predict.",
        caution="Decisions run opposite to the real results that they are set to predict. Check "
        "the setting outcome.predicts.",
        rule="truth_reversed",
    ),
    "reporters_hide_no_error_gap": Declared(
        "score_validation",
        "no_all_clear",
        "Names alone show no gap in errors that the reported groups rule out.",
        "Names alone show a gap in errors for {groups} that the reported groups rule out.",
        "groups whose gap in errors only the names show",
        "Names alone show that a group is misjudged more often, and the reported groups do not. "
        "Whether people report their group may depend on their result.",
    ),
    "reporters_hide_no_pe_gap": Declared(
        "proportional_equality",
        "no_all_clear",
        "Names alone show no PE gap that the reported groups rule out.",
        "Names alone show a PE gap for {groups} that the reported groups rule out.",
        "groups whose PE gap only the names show",
        "Names alone show decisions out of step with real results, and the reported groups do not. "
        "Whether people report their group may depend on their result.",
    ),
}


def checked(
    name: str,
    passed: bool,
    figures: Mapping[str, float] | None = None,
    message: str = "",
    **details: object,
) -> Check:
    """The outcome of a registered check. Without a `message`, it gets the register's."""
    declared, figures = REGISTER[name], dict(figures or {})
    shown = {key: max(figure, 0) for key, figure in figures.items()} | details
    return Check(
        name=name,
        passed=bool(passed),
        blocking=declared.effect == "no_report",
        bears_on_verdicts=declared.effect in ("no_report", "no_verdict", "no_all_clear"),
        message=message or (declared.claim if passed else declared.failure.format(**shown)),
        figures=figures,
    )


def at_least(name: str, value: float, minimum: float) -> Check:
    return checked(name, value >= minimum, {"value": value, "minimum": minimum})


def at_most(name: str, value: float, maximum: float, **details: object) -> Check:
    return checked(name, value <= maximum, {"value": value, "maximum": maximum}, "", **details)


def declared(name: str) -> Declared:
    """A stored report may hold a check that the register no longer has."""
    return REGISTER.get(name) or Declared("", "caution", name.replace("_", " ").capitalize() + ".")


def shown_on(asset: str) -> dict[str, Declared]:
    return {name: each for name, each in REGISTER.items() if asset in each.assets.split()}


def failures(checks: Iterable[Check]) -> list[Check]:
    """The failed checks that forbid a verdict of `no_material_disparity`."""
    return [check for check in checks if check.bears_on_verdicts and not check.passed]
