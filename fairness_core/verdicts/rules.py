"""The table of rules: everything that can widen a range or withhold a verdict, in order.

docs/verdicts.md is made from it. A rule's line there is its `when`, or its test's docstring.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Literal, NamedTuple

from fairness_core.checks import declared, failures
from fairness_core.evidence import MIN_FOR_VERDICT, Evidence, Figure, Span, Standard
from fairness_core.inference.ranges import (
    ONE_SIDED,
    WIDENINGS,
    Terms,
    Tuning,
    critical_value,
    decide,
    range_of,
    widened,
)
from fairness_core.reasons import Reason
from fairness_core.results import Check

Effect = Literal["no_range", "widens", "no_verdict", "no_all_clear"]
POWER_Z = NormalDist().inv_cdf(0.8)
"""The conventional power of a planned study."""


@dataclass(frozen=True)
class Case:
    """One piece of evidence before the judge."""

    evidence: Evidence
    checks: Sequence[Check]
    rho: float
    tuning: Tuning

    @cached_property
    def figure(self) -> Figure:
        assert self.evidence.figure
        return self.evidence.figure

    @property
    def standard(self) -> Standard:
        return self.evidence.standard

    @cached_property
    def terms(self) -> Terms:
        return replace(Terms.of(self.evidence, self.rho), tuning=self.tuning)

    @cached_property
    def widened(self) -> tuple[Span, list[str]]:
        return widened(self.figure, self.terms)

    @property
    def margin(self) -> float:
        """The distance from the estimate to the value that its range must clear."""
        return self.standard.clearance(self.figure.value, (self.figure.value, self.figure.value))

    @property
    def is_open(self) -> bool:
        """Whether the range, with every widening, gives no verdict."""
        return self.standard.clearance(self.figure.value, self.widened[0]) <= 0

    @cached_property
    def disparate_companions(self) -> list[str]:
        """The measures beside this one that show a disparity, the largest first."""
        every = self.evidence.companions
        z = critical_value(self.evidence.comparisons * len(every))
        found = [
            c
            for c in every
            if decide(c.figure, Terms(self.rho, z, c.standard, self.tuning)) == "disparity"
        ]
        return [c.measure for c in sorted(found, key=lambda c: -c.standard.harm(c.figure.value))]

    @property
    def exposure_growth(self) -> float:
        """How many times the exposure would tell a loss ratio gap of the limit's size from none.

        The estimate plays no part unless the limit is zero, since here it is mostly noise.
        """
        claims, size = self.evidence.claims, abs(self.standard.threshold) or self.margin
        if not (claims and size):
            return 0.0
        return ((self.terms.z + POWER_Z) * claims.known_error / size) ** 2

    def settles(self, **terms: float | str) -> bool:
        """Whether the observed rows' range gives a verdict, with these `terms` changed."""
        ends = range_of(self.figure.observed, replace(self.terms, **terms))  # type: ignore[arg-type]
        return self.standard.clearance(self.figure.value, ends) > 0

    def overturned_by(self, *others: Figure) -> bool:
        own = decide(self.figure.observed.model_copy(update={"mix_shift": 0.0}), self.terms)
        return any(decide(other, self.terms) != own for other in others)


Test = Callable[[Case], Reason | bool | None]


class Rule(NamedTuple):
    """With no `test`, a rule fires on the flag or the widening that has its code."""

    code: str
    effect: Effect
    when: str = ""
    test: Test | None = None

    def fires(self, case: Case) -> Reason | None:
        if self.effect == "widens":
            found: Reason | bool | None = self.code in case.widened[1]
        else:
            flags = (flag for flag in case.evidence.flags if flag.code == self.code)
            found = self.test(case) if self.test else next(flags, None)
        return found if isinstance(found, Reason) else Reason.of(self.code) if found else None


def doubtful_values(case: Case) -> bool:
    """Reading found codes, far values or values of the other sign, and the range would give
    another verdict if they were all in the smaller group and were really like the rest."""
    sizes = sum((Counter(check.figures) for check in case.checks if not check.passed), Counter())
    figure, (low, high), measure = case.figure, case.widened[0], case.evidence.measure
    members = max(min(case.evidence.effective.values(), default=case.evidence.rows), 1)
    # A row that is misplaced moves a mean by about two standard deviations over the group's size.
    rows = sizes["doubtful_weight"] + sizes["doubtful_features"] * measure.endswith("adjusted_gap")
    move = rows * 2 * figure.error / members**0.5
    if measure in ("raw_gap", "adjusted_gap", "risk_adjusted_gap"):
        move += sizes["their_distance"] / members
    elif claims := case.evidence.claims:
        move += sizes["their_distance"] / members * claims.loss_ratio / claims.premium
    else:  # One decision moves a ratio of rates by 1 / (n p), which its error gives.
        move += sizes["doubtful_outcomes"] * (figure.error**2 + 1 / members)
    moved = (
        case.standard.verdict(figure.value + by, (low + by, high + by)) for by in (move, 0, -move)
    )
    return len(set(moved)) > 1


def set_aside_lean(case: Case) -> Reason | None:
    """`uneven_blanks` fired, and the range gives no verdict."""
    fired = "uneven_blanks" in case.widened[1] and case.is_open
    return Reason.of("set_aside_lean", group=case.evidence.group) if fired else None


def blank_outcomes(case: Case) -> bool:
    """The worst-case (Manski) bounds for blank outcomes, `even_blanks`, take the range past the
    limit. Or it was past already, and those bounds would take the estimate itself there."""
    if "even_blanks" not in case.widened[1] or not case.is_open or not case.figure.blanks:
        return False
    ends = case.figure.value - case.figure.blanks.down, case.figure.value + case.figure.blanks.up
    unblank = case.figure.model_copy(update={"blanks": None})
    return decide(unblank, case.terms) != "inconclusive" or any(map(case.standard.material, ends))


def reporters_contradicted(case: Case) -> bool:
    """Groups are reported, and names alone make the gap worse: the estimate from the reported
    groups lies outside their one-sided 95% interval, and their range reaches the limit."""
    if not (named := case.evidence.by_name):
        return False
    harm = case.standard.harm
    worse = harm(named.value) - harm(case.figure.value) > ONE_SIDED * named.error
    ends = range_of(named, replace(case.terms, standard=None))
    return worse and any(map(case.standard.material, ends))


def quantile_gap(case: Case) -> Reason | None:
    """An amount's gap at the 10th, 25th, 50th, 75th or 90th percentile would be a disparity by
    itself, with a further correction for their number. A percentile is measured where each group
    has `policy.min_cell` effective records beyond it. An adjusted gap takes those of the
    residuals, and a ratio of sums (`outcome.per`) has none."""
    return _at_percentile(case, "quantile_gap")


def quantile_at_jump(case: Case) -> Reason | None:
    """One of those percentiles lies at a jump in the values that is wider than the limit, where its
    range shows nothing. The group's share on the worse side of the jump is surely larger than the
    reference's, and by an estimated 5 points or more."""
    return _at_percentile(case, "quantile_at_jump")


def _at_percentile(case: Case, code: str) -> Reason | None:
    found = (measure.rpartition("_") for measure in case.disparate_companions)
    return next((Reason.of(code, percent=int(p)) for name, _, p in found if code in name), None)


def thin_evidence(case: Case) -> Reason | None:
    """The group or the reference has an effective count under 30."""
    thin = case.evidence.thin
    return Reason.of("thin_evidence", least=MIN_FOR_VERDICT, group=thin[0]) if thin else None


def cap_decides(case: Case) -> Reason | None:
    """A gap in loss ratios is no disparity, but would be one without `outcome.loss_cap` or, if none
    is set, with losses capped at their 99th percentile."""
    if not case.evidence.claims or decide(case.figure, case.terms) == "disparity":
        return None
    bases = (measure.partition("_")[0] for measure in case.disparate_companions)
    return next((Reason.of("cap_decides", basis=basis) for basis in bases), None)


def noisy_losses(case: Case) -> Reason | None:
    """A gap in loss ratios gets no verdict from its range or has `thin_claims`, and even with
    reported groups this exposure would not tell a gap of the limit's size from none four times in
    five."""
    claims, growth = case.evidence.claims, case.exposure_growth
    if claims and (case.is_open or claims.count < MIN_FOR_VERDICT) and growth > 1:
        return Reason.of("noisy_losses", times=roundup(growth))
    return None


def thin_claims(case: Case) -> Reason | None:
    """A gap in loss ratios rests on under 30 effective claims in either group."""
    claims = case.evidence.claims
    thin = claims and claims.count < MIN_FOR_VERDICT
    return Reason.of("thin_claims", least=MIN_FOR_VERDICT) if thin else None


def roundup(count: float) -> int:
    """Rounded up to two significant digits."""
    unit = 10 ** max(math.floor(math.log10(max(count, 1))) - 1, 0)
    return math.ceil(count / unit) * unit


def own_mix(case: Case) -> bool:
    """The two answers of `either_mix` would not get the same verdict."""
    figure = case.figure.observed
    moved = {"value": figure.value + figure.mix_shift, "mix_shift": 0.0}
    return bool(figure.mix_shift) and case.overturned_by(figure.model_copy(update=moved))


def place_in_probabilities(case: Case) -> bool:
    """Supplied probabilities may have used a place, and the records give none to compare within.
    Only a disparity stands, and only if the estimate by probability weighting is past the limit
    too and the range, with `either_estimator`, excludes zero."""
    if all(flag.code != "place_in_probabilities" for flag in case.evidence.flags):
        return False
    figure = case.figure
    if not figure.bias_terms or case.is_open:
        return True
    answers = figure.value, figure.linear + figure.bias_terms.to_weighting
    return not all(map(case.standard.material, answers))


def on_threshold(case: Case) -> bool:
    """The estimate is exactly the limit."""
    return case.margin <= 0


def names_differ(case: Case) -> bool:
    """The range gives no verdict, and would give one but for `each_name_alone`."""
    return not case.settles() and case.settles(skipped="each_name_alone")


def unsettled_pooled(case: Case) -> bool:
    """The evidence pools several periods, and its range gives no verdict."""
    return case.evidence.periods > 1 and not case.settles(skipped="each_name_alone")


def name_effects(case: Case) -> bool:
    """The allowance for bias from names (violations of the exclusion restriction) leaves the range
    too wide for a verdict, even with no sampling error."""
    return case.margin > 0 and not case.settles(z=0.0)


def too_few_records(case: Case) -> bool:
    """The range gives no verdict, and would give one if chance were taken out of it."""
    return not case.settles(skipped="each_name_alone") and case.settles(z=0.0)


def diluted(case: Case) -> Reason | None:
    """The groups come from names or supplied probabilities, which shrink a gap in proportion if
    they overstate the group's share. The estimate, divided by the proxy's reliability (for race, by
    0.4 at most), is past the limit, or past a small gap if there is no `outcome.limit`. If the
    range would clear the gap, the far end of its one-sided 95% interval is held to this too, unless
    the interval holds zero and a gap of the limit's size, so shrunk, would be over a standard
    error."""
    figure, standard = case.figure, case.standard
    if (times := 1 + case.terms.caution * (case.evidence.dilution - 1)) <= 1:
        return None
    limits = standard.threshold, standard.spread.small if standard.spread else standard.threshold
    shrunk, margin = min(map(standard.harm, limits)) / times, ONE_SIDED * figure.error
    gap = max(standard.harm(figure.value), standard.harm(figure.linear))
    if not case.is_open and (gap > margin or shrunk < figure.error):
        gap += margin
    return Reason.of("diluted", group=case.evidence.group) if gap > shrunk else None


def truth_still_missing(case: Case) -> bool:
    """The known truth gives a verdict, and one extreme of `missing_truth` would not give it."""
    return case.settles() and case.overturned_by(*case.figure.extremes)


def no_limit(case: Case) -> bool:
    """The outcome is an amount with no `outcome.limit`, and a share of its mean may be too loose a
    limit. The range, or that from one name alone, reaches a small gap; or the range excludes zero
    and the estimate is more than negligible."""
    if not (spread := case.standard.spread):
        return False
    harm, figure = case.standard.harm, case.figure
    least, most = sorted(map(harm, case.widened[0]))
    alone = (harm(value) + ONE_SIDED * error for value, error in figure.single_names if case.rho)
    notable = least > 0 and harm(figure.value) > harm(spread.negligible)
    return notable or max([most, *alone]) >= harm(spread.small)


def unsound_records(case: Case) -> Reason | None:
    """A check failed whose effect is that no verdict is given."""
    failed = (c.name for c in failures(case.checks) if declared(c.name).effect == "no_verdict")
    return next((Reason.of("unsound_records", check=n.replace("_", " ")) for n in failed), None)


def failed_check(case: Case) -> Reason | None:
    """A check failed whose effect is that nothing is cleared."""
    names = (check.name.replace("_", " ") for check in failures(case.checks))
    return next((Reason.of("failed_check", check=name) for name in names), None)


def _tested(effect: Effect, *tests: Test) -> list[Rule]:
    return [Rule(test.__name__, effect, test.__doc__ or "", test) for test in tests]


_NO_RANGE = {
    "few_records": "The group or the reference has fewer than `policy.min_cell` people.",
    "few_records_seemingly": "The same, as far as names can tell.",
    "revealing": "With the other figures, this one would reveal a cell that is too small.",
    "mostly_nameless": "Under a quarter of a segment's records carry a person's name.",
    "not_told_apart": "Names cannot tell the group or the reference from the other groups.",
    "no_decision": "The measure needs a yes-or-no outcome or `outcome.threshold`, and has neither.",
    "all_favoured": "Every record is on the favourable side of `outcome.threshold`.",
    "no_overlap": "An adjusted or risk-adjusted gap: over 10% of the group has no like records in "
    "the reference.",
    "thin_categories": "An adjusted gap: there are under 100 records to each term, and a "
    "regression does not bear it out.",
    "unknown_risks": "A risk-adjusted gap: over 10% of the group or of the reference is in small "
    "levels that have no other cluster or record with a truth.",
    "no_truth_column": "A PE gap: the audit has no `columns.truth`.",
    "truth_not_arrived": "A PE gap: the period has no truth, and it cannot be estimated.",
    "truth_partly_arrived": "The same, with the truth of under 90% of the records.",
    "truth_constant": "The same, with one truth in every record.",
    "truth_of_approved": "The same, with a truth that is mostly known only after a favourable "
    "decision.",
    "truth_filled_in": "The same, with all or nearly all of 100 or more unfavourable decisions "
    "having one truth, or with a jump to one truth among the worst scores.",
    "few_with_truth": "A PE gap: under `policy.min_cell` of either group's records have a truth.",
    "few_with_result": "An error rate, an AUC or the outcome test: the part of either group that "
    "it rests on has under `policy.min_cell` records, or is within three standard errors of none.",
    "few_labelled": "An estimated PE gap: earlier periods have too few of a group with each truth.",
    "weak_features": "An estimated PE gap: the features say too little about the truth.",
    "other_shift": "An estimated PE gap: the records changed other than by a prior shift.",
    "truth_reversed": "A PE gap: decisions run against the truth that they are set to predict.",
    "losses_not_arrived": "A gap in loss ratios: the period's losses are all blank or zero.",
    "losses_partly_arrived": "The same, with the loss of under 90% of the records.",
    "few_claims": "A gap in loss ratios: either group has under `policy.min_cell` effective "
    "records with a loss.",
    "no_loss_ratio": "A gap in loss ratios: the premiums or the losses add up to zero or less.",
    "undefined": "The measure is undefined, as a ratio is when the reference's rate is zero.",
    "few_reporters": "Some groups are reported, but under 10 times for the group or the reference.",
    "names_contradicted": "The groups come from names, and the check `surnames_are_borne_out` has "
    "failed for this group or for the reference.",
}

RULES = (
    *(Rule(code, "no_range", when) for code, when in _NO_RANGE.items()),
    *(Rule(code, "widens", widening.__doc__ or "") for code, widening in WIDENINGS.items()),
    *_tested("no_verdict", unsound_records, doubtful_values, set_aside_lean),
    Rule(
        "unfit_losses",
        "no_verdict",
        "A gap in loss ratios: the check `premium_is_a_rate` or `losses_are_amounts` has failed.",
    ),
    Rule(
        "target_leakage",
        "no_all_clear",
        "An adjusted gap: a feature reproduces the outcome by itself, so the check "
        "`no_target_leakage` has failed.",
    ),
    Rule(
        "never_clears",
        "no_all_clear",
        "The robust outcome test, which can show a higher standard and cannot rule one out.",
    ),
    Rule(
        "not_approved_less",
        "no_verdict",
        "The robust outcome test: the range of the gap in favourable decisions reaches zero.",
    ),
    *_tested("no_all_clear", failed_check, blank_outcomes, reporters_contradicted),
    *_tested("no_verdict", thin_evidence),
    Rule("many_unseen", "no_verdict", "Over 15% of the records are in groups that names miss."),
    *_tested("no_verdict", own_mix, place_in_probabilities),
    *_tested("no_all_clear", quantile_gap, quantile_at_jump),
    Rule(
        "large_losses_differ",
        "no_verdict",
        "A gap in capped loss ratios: the cap takes another share of the two groups' losses, at "
        "the 5% level, and the uncapped estimate is on the other side of its limit.",
    ),
    *_tested("no_verdict", cap_decides, noisy_losses, thin_claims),
    Rule(
        "scarce_name",
        "no_all_clear",
        "Race comes from this tool's proxy alone, with no first names or with them in under "
        "about two records in five, so nothing checks the surnames. `policy.name_correlation = 0` "
        "waives this.",
    ),
    Rule(
        "unvouched_probabilities",
        "no_all_clear",
        "The groups come from `columns.probabilities` alone, and `proxy.made_from` does not vouch "
        "for them.",
    ),
    *_tested("no_verdict", on_threshold, names_differ, unsettled_pooled, name_effects),
    *_tested("no_verdict", too_few_records, truth_still_missing),
    *_tested("no_all_clear", no_limit, diluted),
)

SETTLED_BY_ANSWERS = {"name_effects", "names_differ", "scarce_name", "too_few_records"}
SETTLED_BY_ANSWERS |= {"thin_evidence", "many_unseen", "few_reporters", "place_in_probabilities"}
SETTLED_BY_ANSWERS |= {"unvouched_probabilities", "names_contradicted", "diluted"}
"""The reasons for no verdict that come from not knowing who is in the group."""
