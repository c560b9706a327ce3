"""The table of rules: everything that can widen a range or withhold a verdict, in order.

docs/verdicts.md is made from it. A rule's line there is its `when`, or its test's docstring.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from fairness_core.checks import declared, failures
from fairness_core.evidence import MIN_FOR_VERDICT, Evidence, Figure, Span, Standard
from fairness_core.inference.ranges import ONE_SIDED, WIDENINGS, Terms, decide, range_of, widened
from fairness_core.reasons import Reason
from fairness_core.results import Check

Effect = Literal["no_range", "widens", "no_verdict", "no_all_clear"]


@dataclass(frozen=True)
class Case:
    """One piece of evidence before the judge."""

    evidence: Evidence
    checks: Sequence[Check]
    rho: float

    @cached_property
    def figure(self) -> Figure:
        assert self.evidence.figure
        return self.evidence.figure

    @property
    def standard(self) -> Standard:
        return self.evidence.standard

    @cached_property
    def terms(self) -> Terms:
        return Terms.of(self.evidence, self.rho)

    @cached_property
    def widened(self) -> tuple[Span, list[str]]:
        return widened(self.figure, self.terms)

    @property
    def margin(self) -> float:
        """The distance from the estimate to the value that its range must clear."""
        return self.standard.room(self.figure.value, (self.figure.value, self.figure.value))

    def settles(self, **terms: float | None) -> bool:
        """Whether the observed rows' range gives a verdict, with these `terms` changed."""
        ends = range_of(self.figure.observed, replace(self.terms, **terms))  # type: ignore[arg-type]
        return self.standard.room(self.figure.value, ends) > 0

    def overturned_by(self, *others: Figure) -> bool:
        own = decide(self.figure.observed.model_copy(update={"rival": 0.0}), self.terms)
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
    rows = sizes["doubtful_weight"] + sizes["doubtful_features"] * (measure == "adjusted_gap")
    move = rows * 2 * figure.error / members**0.5
    if measure in ("raw_gap", "adjusted_gap"):
        move += sizes["their_distance"] / members
    else:  # One decision moves a ratio of rates by 1 / (n p), which its error gives.
        move += sizes["doubtful_outcomes"] * (figure.error**2 + 1 / members)
    moved = (
        case.standard.verdict(figure.value + by, (low + by, high + by)) for by in (move, 0, -move)
    )
    return len(set(moved)) > 1


def set_aside_lean(case: Case) -> Reason | None:
    """`uneven_blanks` fired, and the widened range gives no verdict."""
    (ends, codes), standard, value = case.widened, case.standard, case.figure.value
    spread = None if standard.material(value) else standard.spread
    open_ = standard.room(value, ends) <= 0 or (spread and ends[0] <= spread.small <= ends[1])
    uneven = "uneven_blanks" in codes
    return Reason.of("set_aside_lean", group=case.evidence.group) if uneven and open_ else None


def thin_evidence(case: Case) -> Reason | None:
    """The group or the reference has an effective count under 30."""
    few = (group for group, count in case.evidence.effective.items() if count < MIN_FOR_VERDICT)
    return next((Reason.of("thin_evidence", least=MIN_FOR_VERDICT, group=g) for g in few), None)


def own_mix(case: Case) -> bool:
    """The two answers of `either_mix` would not get the same verdict."""
    figure = case.figure.observed
    moved = {"value": figure.value + figure.rival, "rival": 0.0}
    return bool(figure.rival) and case.overturned_by(figure.model_copy(update=moved))


def on_threshold(case: Case) -> bool:
    """The estimate is exactly the limit."""
    return case.margin <= 0


def names_differ(case: Case) -> Reason | None:
    """The range gives no verdict, and would give one but for `each_name_alone`. If few records
    have both names, the code is `scarce_name`."""
    lone = case.figure.leak and case.figure.leak.from_each_name is None
    barred = not case.settles() and case.settles(standard=None)
    return Reason.of("scarce_name" if lone else "names_differ") if barred else None


def unsettled_pooled(case: Case) -> bool:
    """The evidence pools several periods, and its range gives no verdict."""
    return case.evidence.periods > 1 and not case.settles(standard=None)


def name_effects(case: Case) -> bool:
    """The range would give no verdict even if chance were taken out of it."""
    return case.margin > 0 and not case.settles(z=0.0)


def too_few_records(case: Case) -> bool:
    """The range gives no verdict, and would give one if chance were taken out of it."""
    return not case.settles(standard=None) and case.settles(z=0.0)


def truth_still_missing(case: Case) -> bool:
    """The known truth gives a verdict, and one extreme of `missing_truth` would not give it."""
    return case.settles() and case.overturned_by(*case.figure.extremes)


def no_limit(case: Case) -> bool:
    """The outcome is an amount with no `outcome.limit`. Either the range, or one name's, reaches
    the line for a small gap, or the gap is surely there and is estimated past the negligible."""
    if not (spread := case.standard.spread):
        return False
    harm, figure = case.standard.harm, case.figure.observed
    least, most = sorted(map(harm, range_of(figure, case.terms)))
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
    "no_overlap": "An adjusted gap: over 10% of the group has no like records in the reference.",
    "thin_categories": "An adjusted gap: there are under 100 records to each term, and a "
    "regression does not bear it out.",
    "no_truth_column": "A PE gap: the audit has no `columns.truth`.",
    "truth_not_arrived": "A PE gap: the period has no truth, and it cannot be estimated.",
    "truth_partly_arrived": "The same, with the truth of under 90% of the records.",
    "truth_constant": "The same, with one truth in every record.",
    "few_with_truth": "A PE gap: under `policy.min_cell` of either group's records have a truth.",
    "few_labelled": "An estimated PE gap: earlier periods have too few of a group with each truth.",
    "weak_features": "An estimated PE gap: the features say too little about the truth.",
    "other_shift": "An estimated PE gap: the records changed other than by a prior shift.",
    "truth_reversed": "A PE gap: decisions run against the truth that they are set to predict.",
    "undefined": "The measure is undefined, as a ratio is when the reference's rate is zero.",
    "few_reporters": "Some groups are reported, but under 10 times for the group or the reference.",
    "place_in_probabilities": "Probabilities are supplied, and place affects the outcome.",
}

RULES = (
    *(Rule(code, "no_range", when) for code, when in _NO_RANGE.items()),
    *(Rule(code, "widens", widening.__doc__ or "") for code, widening in WIDENINGS.items()),
    *_tested("no_verdict", unsound_records, doubtful_values, set_aside_lean, thin_evidence),
    Rule("many_unseen", "no_verdict", "Over 15% of the records are in groups that names miss."),
    *_tested("no_verdict", own_mix, on_threshold, names_differ, unsettled_pooled, name_effects),
    *_tested("no_verdict", too_few_records, truth_still_missing),
    *_tested("no_all_clear", no_limit, failed_check),
)

SETTLED_BY_ANSWERS = {"name_effects", "names_differ", "scarce_name", "too_few_records"}
SETTLED_BY_ANSWERS |= {"thin_evidence", "many_unseen", "few_reporters", "place_in_probabilities"}
"""The reasons for no verdict that come from not knowing who is in the group."""
