"""The record of a search for alternatives, and the plan of a survey. Neither describes a person."""

from typing import Literal

from fairness_core.remedies.rule import Rule
from fairness_core.results import Result

Family = Literal["linear", "boosted", "challenger"]
Target = Literal["truth", "loss", "outcome"]
Metric = Literal["auc", "deviance", "correlation"]

DISLOCATION = (-0.2, -0.1, -0.05, 0.05, 0.1, 0.2)
"""The changes in price at which the bands of `Costs.dislocation` meet."""

OBJECTIONS = {
    "no_gap": "No group is clearly treated worse today.",
    "thin_evidence": "The held-out records say too little about the group.",
    "gain_unproven": "The gap may be no narrower.",
    "gain_small": "It removes less than a tenth of the gap.",
    "loss_too_large": "The loss is above the tolerance.",
    "loss_unproven": "The loss could be more than twice the tolerance.",
    "no_better_off": "The group's own outcomes may be no better.",
    "harms_another": "Another group is materially worse off.",
    "opens_gap": "It widens another gap.",
    "changes_volume": "It does not keep today's approval rate or total.",
    "poor_copy": "The features reproduce today's outcomes too poorly to judge a loss.",
}
"""Why an alternative is not recommended: the codes in `Alternative.objections`, and their words."""


class Interval(Result):
    """An estimate with its 95% interval."""

    estimate: float
    low: float
    high: float
    range_low: float | None = None
    """With `range_high`, the sensitivity range: the interval, widened for bias from name effects.
    """
    range_high: float | None = None


class Change(Result):
    """A small change to one factor's relativities or points. The other factors stay as they are."""

    kind: Literal["shrink", "cap", "merge", "drop"]
    feature: str
    share: float = 1.0
    """How much of the factor's effect a shrinking takes away."""

    @property
    def name(self) -> str:
        return {
            "shrink": f"{self.feature} shrunk by {self.share:.0%}",
            "cap": f"{self.feature} capped",
            "merge": f"the worse half of {self.feature} merged",
            "drop": f"{self.feature} set to its average",
        }[self.kind]


class Recipe(Result):
    """How a candidate was made. Its only inputs are features."""

    family: Family
    target: Target | None = None
    """What it was fitted to. Null for a challenger, which the user made."""
    column: str | None = None
    """The user's column, for a challenger."""
    regularisation: Literal["light", "strong"] | None = None
    dropped: tuple[str, ...] = ()
    """Features without which the others were fitted."""
    coarsened: tuple[str, ...] = ()
    """Features that it sees only as a few bands. Only the first release's searches have any."""
    change: Change | None = None
    moved: float = 0.0
    """By how much its cutoff was moved, as a rise in the rate of favourable decisions."""
    penalty: float = 0.0
    """The share of its own gap that a penalty in training aimed to remove."""
    penalty_for: tuple[str, ...] = ()
    """The groups whose gaps the penalty was on."""

    @property
    def parent(self) -> "Recipe | None":
        """The recipe without its last change. A whole model or a challenger has none."""
        for last in (
            {"penalty": 0.0, "penalty_for": ()},
            {"moved": 0.0},
            {"change": None},
            {"coarsened": ()},
            {"dropped": self.dropped[:-1]},
        ):
            if any(getattr(self, key) != value for key, value in last.items()):
                return self.model_copy(update=last)
        return None

    @property
    def is_blind(self) -> bool:
        """Whether it is known to have been trained without the groups."""
        return not (self.penalty or self.column)

    @property
    def is_whole(self) -> bool:
        """Whether it is a model of all the features in full, fitted for performance alone."""
        return not (self.column or self.parent)

    @property
    def name(self) -> str:
        """Unique within a search."""
        if self.family == "challenger":
            return f"challenger {self.column}"
        copy = (
            "refit of today's rule" if self.family == "linear" else "boosted copy of today's rule"
        )
        parts = [copy if self.target == "outcome" else f"{self.family} model"]
        if self.regularisation == "strong":
            parts.append("strongly regularised")
        if self.dropped:
            parts.append("without " + " and ".join(self.dropped))
        if self.coarsened:
            parts.append(" and ".join(self.coarsened) + " in bands")
        if self.change:
            parts.append(self.change.name)
        if self.moved:
            parts.append(f"cutoff moved to favour {self.moved:.0%} more of all records")
        if self.penalty:
            groups = " and ".join(self.penalty_for)
            parts.append(f"trained to narrow the {groups} gap by {self.penalty:.0%}")
        return ", ".join(parts)


class Tenth(Result):
    """A tenth of the exposure, in order of price: a point of a lift chart."""

    price: float
    """Its mean price, over the whole book's."""
    losses: float
    """The same for its losses or claims."""


class LevelRatio(Result):
    """The loss ratio of one level or band of a factor. Of claims, it is an index of the book's."""

    feature: str
    level: str
    share: float
    """Of the exposure."""
    today: float
    ratio: float
    """Under the rule."""


class Costs(Result):
    """What a rule does to the book as a whole, on the held-out rows."""

    mean: float
    """Of its outcomes."""
    favourable_rate: float | None = None
    bad_rate: float | None = None
    """The rate of the bad result, such as a default, among the favourable decisions."""
    bad_rate_change: Interval | None = None
    gini: float | None = None
    lift: list[Tenth] = []
    loss_ratios: list[LevelRatio] = []
    dislocation: list[float] = []
    """The shares of the records whose price changes by under -20%, by -20% to -10% and so on, in
    the bands of `DISLOCATION`."""


class Baseline(Result):
    """The user's own decisions on the held-out rows."""

    name: str
    features: list[str]
    performance: float
    """In the search's `metric`."""
    disparity: dict[str, Interval]
    """Each group's mean outcome minus the reference group's."""
    impact_ratio: dict[str, Interval] = {}
    """Each group's rate of favourable decisions over the reference's, if there are decisions."""
    other_gaps: dict[str, dict[str, Interval]] = {}
    """The same as `disparity`, by each of the audit's other attributes."""
    costs: Costs | None = None


class Part(Result):
    """One step from today's decisions to an alternative, and its part of the change in each gap."""

    recipe: Recipe
    """The candidate that this step leads to."""
    disparity_change: dict[str, Interval]


class Alternative(Baseline):
    """One candidate on the held-out rows. Each change is paired with the baseline, row by row."""

    recipe: Recipe
    loss: Interval
    """The share of performance that it gives up; below zero if it performs better."""
    disparity_change: dict[str, Interval]
    """Its `disparity` minus the baseline's."""
    outcome_change: dict[str, Interval]
    """The change in each group's own mean outcome, the reference's too."""
    gained: dict[str, Interval] = {}
    """The share of each group that gets a favourable decision from it, and does not today."""
    lost: dict[str, Interval] = {}
    """The share that gets one today, and does not from it."""
    parts: list[Part] = []
    """Refitting and then each change, for a finalist. They add up to `disparity_change`."""
    group: str | None = None
    """The group that it was judged for."""
    gap_removed: float | None = None
    """The share of that group's gap that it removes."""
    helps: list[str] | None = None
    """The groups whose gap it clearly narrows, and whose own outcomes it clearly betters."""
    past_limits: dict[str, list[Literal["raw_gap", "impact_ratio"]]] = {}
    """For each of the search's groups, the estimates that are still past the policy's limits."""
    widens: dict[str, list[str]] = {}
    """By attribute, the groups whose gap it opens or materially widens."""
    finalist: bool = False
    """Chosen before the held-out rows were seen. Only a finalist can be recommended."""
    objections: list[str] = []
    """Each condition that it fails on the held-out rows, as a key of `OBJECTIONS`."""
    rule: Rule | None = None
    """The function itself. The first release's searches have none."""


class Trial(Result):
    """One candidate on the validation rows. Selection makes these figures optimistic."""

    name: str
    recipe: Recipe
    performance: float
    loss: float
    disparity: dict[str, float]
    on_frontier: bool = False
    """Whether no other removes more of the gaps for less loss or, if it was trained without the
    groups, no other such."""


class Alternatives(Result):
    """A search for a less discriminatory alternative: the record that the user files."""

    period: str
    outcome: str
    reference: str
    groups: list[str]
    """The groups that today's decisions treat worse than the reference, which the search is for."""
    estimator: str = ""
    """The estimator of the held-out gaps. The figures in `searched` have no bias correction."""
    target: Target
    """What the candidates predict: `columns.truth`, `columns.loss`, or else today's outcome."""
    metric: Metric
    """How well the outcomes handed out agree with the target."""
    loss_cap: float | None = None
    """Where each row's loss was capped, for fitting and for `performance`."""
    bad_rate_from: Literal["results", "model"] | None = None
    """Whether `bad_rate` was observed, or is predicted from the results of those approved."""
    held_equal: Literal["rate", "total"]
    """A rule is set to give as many favourable decisions, or the same total amount, as today."""
    tolerance: float
    gap_limit: float | None = None
    """The gap at which a disparity begins, with its sign."""
    loss_against: str
    """The name of what losses are measured from: the baseline, or its closest copy."""
    rows: dict[str, int]
    """How many rows were used to "train", to "choose", and were "held_out"."""
    seed: int
    baseline: Baseline
    refit: str | None = None
    """The name of the second baseline: today's outcomes fitted by the features, with no change."""
    best_blind: str | None = None
    """The name of the best candidate that was trained without the groups."""
    best_change: str | None = None
    """The same among the changes to today's rule, which disrupt less than a new model does."""
    alternatives: list[Alternative]
    """The finalists, the steps that lead to them, the challengers, and the frontier."""
    recommended: str | None
    conclusion: str
    reason: str = ""
    """Why the recommended rule was preferred to the others."""
    notes: list[str] = []
    """What a reader must know to rely on the conclusion."""
    searched: list[Trial] = []

    def named(self, name: str | None) -> Alternative | None:
        return next((each for each in self.alternatives if each.name == name), None)

    def offers(self, group: str) -> bool:
        """Whether a rule is recommended that helps this group."""
        best = self.named(self.recommended)
        # The first release tested a rule for one group only.
        return best is not None and group in ([best.group] if best.helps is None else best.helps)


class Precision(Result):
    """The expected precision of one group's raw gap after a survey, in the outcome's units."""

    group: str
    half_width: float
    """Of the 95% interval, if everyone who is asked answers."""
    half_width_if_half_answer: float
    random_equivalent: int
    """How many answers drawn at random would be as precise."""


class Disclosure(Result):
    """Disclosure risk: the AUC with which inclusion probabilities tell a group from the rest."""

    group: str
    from_probability: float
    """The AUC of the probability alone, which is all that the list holds."""
    from_names: float
    """The AUC of the names alone."""
    from_both: float
    """The AUC of the names and the probability together."""
    share: float
    """The group's share of the list, as names suggest it."""
    largest_share: float
    """The most that it is among those with any one probability."""


class SurveyPlan(Result):
    """How many people are asked for their group, and what to expect. It lists nobody."""

    period: str
    outcome: str
    reference: str
    size: int
    eligible: int
    """How many people have no reported group, and so could be drawn."""
    uniform_share: float
    """The share of the sample that is drawn without regard to anything."""
    lowest_probability: float
    highest_probability: float
    precision: list[Precision]
    disclosure: list[Disclosure]
    notes: list[str] = []
