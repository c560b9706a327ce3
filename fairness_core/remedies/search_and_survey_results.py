"""The record of a search for alternatives, and the plan of a survey. Neither describes a person."""

from typing import Literal

from fairness_core.results import Result

Family = Literal["linear", "boosted", "challenger"]
Target = Literal["truth", "outcome"]

OBJECTIONS = {
    "no_gap": "No group is clearly treated worse today.",
    "thin_evidence": "The held-out records say too little about the group.",
    "gain_unproven": "The gap may be no narrower.",
    "gain_small": "It removes less than a tenth of the gap.",
    "loss_too_large": "The loss is above the tolerance.",
    "loss_unproven": "The loss could be more than twice the tolerance.",
    "no_better_off": "The group's own outcomes may be no better.",
    "harms_another": "Another group is materially worse off.",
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


class Recipe(Result):
    """How a candidate was made. Its only inputs are features."""

    family: Family
    target: Target | None = None
    """What it was fitted to. Null for a challenger, which the user made."""
    column: str | None = None
    """The user's column, for a challenger."""
    regularisation: Literal["light", "strong"] | None = None
    dropped: tuple[str, ...] = ()
    coarsened: tuple[str, ...] = ()
    """Features that it sees only as a few bands."""
    penalty: float = 0.0
    """The share of its own gap that a penalty in training aimed to remove."""
    penalty_for: tuple[str, ...] = ()
    """The groups whose gaps the penalty was on."""

    @property
    def is_whole(self) -> bool:
        """Whether it is a model of all the features in full, fitted for performance alone."""
        return not (self.column or self.dropped or self.coarsened or self.penalty)

    @property
    def name(self) -> str:
        """Unique within a search."""
        if self.family == "challenger":
            return f"challenger {self.column}"
        parts = [self.family + (" copy of today's rule" if self.target == "outcome" else " model")]
        if self.regularisation == "strong":
            parts.append("strongly regularised")
        if self.dropped:
            parts.append("without " + " and ".join(self.dropped))
        if self.coarsened:
            parts.append(" and ".join(self.coarsened) + " in bands")
        if self.penalty:
            groups = " and ".join(self.penalty_for)
            parts.append(f"trained to narrow the {groups} gap by {self.penalty:.0%}")
        return ", ".join(parts)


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


class Alternative(Baseline):
    """One candidate on the held-out rows. Each change is paired with the baseline, row by row."""

    recipe: Recipe
    loss: Interval
    """The share of performance that it gives up; below zero if it performs better."""
    disparity_change: dict[str, Interval]
    """Its `disparity` minus the baseline's."""
    outcome_change: dict[str, Interval]
    """The change in each group's own mean outcome, the reference's too."""
    group: str | None = None
    """The group that it was judged for."""
    gap_removed: float | None = None
    """The share of that group's gap that it removes."""
    finalist: bool = False
    """Chosen before the held-out rows were seen. Only a finalist can be recommended."""
    objections: list[str] = []
    """Each condition that it fails on the held-out rows, as a key of `OBJECTIONS`."""


class Trial(Result):
    """One candidate on the validation rows. Selection makes these figures optimistic."""

    name: str
    recipe: Recipe
    performance: float
    loss: float
    disparity: dict[str, float]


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
    """What the candidates predict: `columns.truth`, or else today's outcome."""
    metric: Literal["auc", "correlation"]
    """How well the outcomes handed out agree with the target."""
    held_equal: Literal["rate", "total"]
    """Every alternative gives as many favourable decisions, or the same total amount, as today."""
    tolerance: float
    loss_against: str
    """The name of what losses are measured from: the baseline, or its closest copy."""
    rows: dict[str, int]
    """How many rows were used to "train", to "choose", and were "held_out"."""
    seed: int
    baseline: Baseline
    alternatives: list[Alternative]
    """The finalists, the challengers, and the best trade-offs that the search found."""
    recommended: str | None
    conclusion: str
    notes: list[str] = []
    """What a reader must know to rely on the conclusion."""
    searched: list[Trial] = []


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
