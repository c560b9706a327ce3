"""Why a figure or a verdict is missing: a code for programs, and its words, in one place."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, ConfigDict

WORDS = {
    # Who is in the group
    "few_records": "Withheld: fewer than {least} records belong to {group}.",
    "few_records_seemingly": "Withheld: fewer than {least} records seem to belong to {group}.",
    "mostly_nameless": "Fewer than {share:.0%} of these records carry a person's name.",
    "not_told_apart": "Names cannot tell {group} apart from the other groups in these records.",
    "thin_evidence": "Too few members of {group} can be identified: in effect, fewer than {least}.",
    "many_unseen": "About {share:.0%} of records are in groups that names cannot tell apart.",
    "few_reporters": "Fewer than {least} records report {group}.",
    "place_in_probabilities": "If the supplied probabilities used a place, as BISG does, a price "
    "that follows the place can pass for the group's, or hide it. Add the ZIP code or tract that "
    "they used, as `columns.zip` or `columns.tract`.",
    "own_mix": "The supplied probabilities are the whole book's. The answer turns on whether they "
    "already allow for this part's own mix of groups, as ones made with place do for a state.",
    # Verdicts
    "undefined": "It is undefined for these records, as when a rate is zero.",
    "on_threshold": "The estimate lies right on the threshold.",
    "name_effects": "Names identify the group too loosely to tell. More records alone may not "
    "settle it; reported groups would help.",
    "scarce_name": "Surnames alone give no all-clear, since nothing would show an effect that "
    "follows the surname. First names, or reported groups, would settle it.",
    "unvouched_probabilities": "Nothing can check the supplied probabilities, so they give no "
    "all-clear.",
    "names_contradicted": "Many people with the surnames of {group} have other groups' first "
    "names, so names cannot say whose gap this is.",
    "reporters_contradicted": "Names alone make the gap worse than the reported groups do, and "
    "leave room for a material one. Groups may be recorded or withheld according to the outcome.",
    "blank_outcomes": "Some outcomes are blank or unusable, and what they hold could take the gap "
    "past the limit.",
    "quantile_gap": "The average hides a material gap at the {percent}th percentile: a part of the "
    "group fares worse.",
    "quantile_at_jump": "The values jump near the {percent}th percentile, as at a surcharge, and "
    "more of the group is on the worse side of that jump.",
    "target_leakage": "A listed factor reproduces the outcome, so it would explain any gap away.",
    "names_differ": "Surnames alone, or first names alone, leave room for a material gap. "
    "Reported groups would help.",
    "diluted": "If names overstate how many customers belong to {group}, the gap is larger than it "
    "looks, and may be material. Reported groups would settle it.",
    "too_few_records": "There are too few records to tell a material disparity from none.",
    "unsettled_pooled": "Even together, these periods do not settle it.",
    "no_limit": "The gap is a small share of the average, but may not be small beside how much the "
    "outcome varies. Say what size of gap matters, as outcome.limit.",
    "failed_check": 'The check "{check}" failed, and what it found could be hiding a gap.',
    "doubtful_values": "Some values look like codes, reversals or another unit, and the answer "
    "turns on them.",
    "unsound_records": 'The check "{check}" failed, which could make a gap or hide one.',
    "set_aside_lean": "Rows without a usable outcome are not equally common for {group} and the "
    "reference group, and what they hold could change the answer.",
    # Measures
    "place_is_a_feature": "The features fix the place, so like records lie in one kind of place.",
    "no_overlap": "{share:.0%} of this group's records have no comparable records in the "
    "reference group, so the features cannot be told apart from the group.",
    "thin_categories": "There are too few records for so many factors and categories: two ways "
    "of allowing for them do not give the same answer.",
    "unknown_risks": "Many records are alone in their category, so its risk cannot be learned, and "
    "could make a gap or hide one. Give such a feature in broader classes.",
    "no_decision": "The outcome is not a yes-or-no decision; set outcome.threshold to make it one.",
    "all_favoured": "Every record is on the favourable side of outcome.threshold; check that "
    "setting.",
    "bounds_only": "These are bounds that assume only a calibrated proxy; they have no point "
    "estimate.",
    "percentage_of_zero": "A percentage of zero is undefined.",
    "rare_values": "Withheld: each of these has fewer than {least} records.",
    "revealing": "Withheld: with the other figures, it would reveal a cell that is too small.",
    # Redlining
    "few_peers": "Fewer than {least} other lenders of like volume are in this market.",
    "few_expected": "At the peers' share, fewer than {least} of the lender's records would be in "
    "such tracts.",
    "few_in_market": "There are too few records in this market to tell a material shortfall from "
    "none.",
    "within_peer_spread": "The lender falls short by more than chance, but so do some of its "
    "peers, which differ widely in where they lend.",
    "unplaced_records": "Some of the lender's records have no known tract, and where they lie "
    "could change the answer.",
    "other_tracts": "The lender falls clearly short in another kind of minority tract.",
    # Regression tables
    "collinear": "Left out: it is a combination of other terms.",
    "constant": "Left out: it never varies in these records.",
    "absorbed": "It is absorbed in the fixed effects.",
    "group_collinear": "The listed factors give the group away, so it has no term of its own.",
    "rate_at_bound": "The estimated rate of {group} is 0 or 1, or beyond, so it has no log odds.",
    "incidental_parameters": "A category has so few records to each value that a logit would "
    "overstate every term, so this is a linear probability model.",
    "no_convergence": "The logit did not converge, even with Firth's penalty. Read the "
    "least-squares fit.",
    # Losses
    "losses_not_arrived": "This period's losses have not arrived: all are empty or zero.",
    "losses_partly_arrived": "The loss is known for only {percent}% of this period's records, "
    "which may differ from the rest; if a blank means no claim, write 0.",
    "few_claims": "Withheld: in effect, fewer than {least} records of {group} have a loss.",
    "no_loss_ratio": "The premiums or the losses add up to zero or less.",
    "noisy_losses": "Claims vary too much to tell at this exposure, however groups are found: it "
    "would take about {times:,} times as much.",
    "thin_claims": "Too few claims can be put down to each group: in effect, fewer than {least}.",
    "unfit_losses": "The premium or the losses are not what the settings say, which could make a "
    "gap or hide one.",
    "large_losses_differ": "The cap takes another share of the losses of {group} than of the "
    "reference group's, and without it the gap is on the other side of the limit.",
    "cap_decides": "With losses {basis}, the group is charged materially more for them.",
    "no_rating_factors": "The audit lists no rating factors; name them as columns.features.",
    "few_claims_to_model": "There are too few claims, in two or more groups, to model losses.",
    # The truth, and its estimates
    "no_truth_column": "The audit has no truth column; name one as columns.truth.",
    "truth_not_arrived": "This period's truth has not arrived.",
    "truth_partly_arrived": "The truth is known for only {percent}% of this period's records, "
    "which may differ from the rest; if a blank means 0, write 0.",
    "truth_constant": "This period's truth is the same in every record, so it is taken as not "
    "arrived.",
    "truth_reversed": "Positive decisions go with truth {found}, not {setting}; if they are meant "
    "to, set outcome.predicts = {found}.",
    "few_with_truth": "Withheld: fewer than {least} records of {group} have their truth.",
    "truth_still_missing": "The truth that is still missing could change the answer.",
    "truth_of_approved": "The truth is known only for those who got the good outcome, so nothing "
    "shows how the others would have done.",
    "truth_filled_in": "All or nearly all of those with the worst outcomes have the same truth, so "
    "it is taken as filled in, and nothing shows how they would have done.",
    "few_with_result": "Too few records of {group} can be identified with each real result.",
    "no_risk_model": "The features say too little about the truth to compare at equal risk.",
    "not_approved_less": "The group does not surely get the good outcome less often, so its "
    "results do not show a higher standard.",
    "never_clears": "The group’s results are no better, which does not show that its standard is "
    "the same.",
    "no_history": "No earlier period's truth has arrived, so no true rate can be estimated.",
    "no_quantifier": "Estimating true rates takes features, and more earlier records with each "
    "truth.",
    "few_labelled": "Earlier periods have too few records of {group} with each truth.",
    "weak_features": "The features say too little about the truth to estimate its rate for "
    "{group}.",
    "other_shift": "The records of {group} changed in a way that a change in the true rate cannot "
    "explain, so that rate cannot be estimated from earlier periods.",
}


class Reason(BaseModel):
    """A code from a fixed list, with the figures and the group that its sentence names."""

    model_config = ConfigDict(frozen=True)

    code: str
    values: dict[str, int | float | str] = {}
    also: "Reason | None" = None
    """A second reason that holds as well."""

    @classmethod
    def of(cls, code: str, **values: float | str) -> "Reason":
        return cls(code=code, values=values)

    def worded(self, label: Callable[[str], str] = str) -> str:
        """The sentence, in which `label` gives the group its name."""
        values = {k: label(str(v)) if k == "group" else v for k, v in self.values.items()}
        sentence = WORDS[self.code].format(**values)
        return f"{sentence} {self.also.worded(label)}" if self.also else sentence


def because(reason: Reason | None) -> dict[str, Any]:
    """The two fields in which a row gives its reason."""
    return {"reason": reason and reason.worded(), "why": reason}
