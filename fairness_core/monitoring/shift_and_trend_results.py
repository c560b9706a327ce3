"""What the shift, equality and trend stages find. All of it is aggregate, and safe to publish."""

from typing import Literal

from pydantic import Field

from fairness_core.evidence import Evidence, Figure, Measured
from fairness_core.results import Check, Estimate, Explained, Finding, Result, Results

Basis = Literal["observed", "estimated", "unknown"]
"""Whether true rates were counted, estimated by a quantifier, or neither."""

ShiftKind = Literal["group_mix", "prior_shift", "other_shift"]
"""A group's share moved; its prevalence moved (prior shift); or its records changed otherwise."""

MIN_POOLED, MAX_POOLED = 3, 12
"""The periods in a pool: from a quarter to a year of months."""

LeftOut = Literal["before_change", "too_old", "estimated", "no_verdict", "imprecise"]
"""Why a period is not pooled: the figure has moved since; the pool is full; its truth has not
arrived; it was barred from a verdict; or its error is far above the others'."""


class Quantified(Explained):
    """One quantifier's figures for one group, made without this period's truth."""

    group: str
    quantifier: Literal["em", "scaled_average"]
    prevalence: Figure | None = None
    pe_gap: Figure | None = None


class ShiftTest(Result):
    """One comparison of one group between the baseline periods and this one."""

    kind: ShiftKind
    group: str
    before: float | None = None
    """With `after`: the group's share or true rate. Null for `other_shift`, or if withheld."""
    after: float | None = None
    size: float
    """`after` minus `before`; for `other_shift`, the misfit in standard deviations."""
    p_value: float
    """Bonferroni-corrected for all of the period's tests."""
    alarm: bool

    def told(self, truth: str | None, *, estimated: bool, baseline: str = "") -> str:
        """The alarm as a sentence about the group, the same in a report and in a check."""
        rate = f"rate of “{truth}”"
        if self.kind == "other_shift":
            return f"Its records changed in a way that the {rate} cannot explain."
        what = "estimated " * estimated + rate if self.kind == "prior_shift" else "share of records"
        # Whole percentages, unless the two would then look alike, or one like none.
        small = abs(self.size) < 0.05 or min(self.before or 1, self.after or 1) < 0.01
        before, after = (
            "almost none" if value is None else f"{value:.{int(small)}%}"
            for value in (self.before, self.after)
        )
        way, when = "rose" if self.size > 0 else "fell", f" ({baseline})" * bool(baseline)
        return f"Its {what} {way} from {before}{when} to {after}."


class GroupYardstick(Result):
    """One group's true rate, beside the rate at which each classifier would predict it."""

    group: str
    true_rate: float
    baseline_rate: float
    pe_rate: float


class Yardstick(Result):
    """What proportional equality would cost in accuracy. Nobody is decided by either classifier."""

    basis: Basis
    baseline_accuracy: float
    """Of a classifier on the features, with one threshold for everyone."""
    pe_accuracy: float
    """Of the same scores, with each group's threshold moved to match its estimated rate."""
    groups: list[GroupYardstick]


class PrevalenceShift(Explained):
    """How one period differs from earlier ones, and the true rates that they imply for it.

    Its reason says why no quantifier could be fitted.
    """

    baseline: list[str] = []
    """The earlier periods that it was compared with."""
    tests: list[ShiftTest] = []
    quantified: list[Quantified] = []
    by_name: list[Quantified] = Field([], exclude_if=lambda rows: not rows)
    """The same from names alone, against which the reported groups are checked until the truth
    arrives."""
    yardstick: Yardstick | None = None
    shared_clusters: dict[str, float] = {}
    """With `columns.cluster`: by earlier period, how far its people are this period's, 0 to 1."""
    truth_direction: Check | None = None
    """Of the baseline, for use until this period's own truth arrives."""
    checks: list[Check] = []

    @property
    def alarms(self) -> list[ShiftTest]:
        return [test for test in self.tests if test.alarm]


class Hindsight(Result):
    """A backtest: a quantifier's estimate of a group's prevalence, beside the later truth."""

    group: str
    quantifier: str
    estimate: float
    low: float
    high: float
    observed: float
    covered: bool
    """Whether the interval holds the observed rate."""


class Equality(Measured):
    """Impact ratios and proportional equality for one period.

    The headline `prevalence` and `pe_gap` rows have the estimator "observed" or, where they
    are estimated, the quantifier's name.
    """

    basis: Basis = "unknown"
    truth_arrived: float | None = None
    """The share of the records whose truth is known. Null if the audit has no truth column."""
    hindsight: list[Hindsight] = []
    yardstick: Yardstick | None = None


class PeriodResults(Results):
    """What the trend reads of one period."""

    shared_clusters: dict[str, float] = {}
    evidence: list[Evidence] = []


class Series(Result):
    """One measure for one group, over the periods that report it."""

    measure: str
    group: str
    periods: list[str]
    estimates: list[Estimate]
    """One headline row for each of `periods`."""
    verdicts: list[str | None]
    """Likewise; null where the measure has no finding."""
    findings: list[Finding | None] = []
    """Likewise, with the limit and the range behind each verdict."""

    @property
    def is_judged(self) -> bool:
        return any(self.verdicts)


class Change(Result):
    """A figure that moved by more than chance since the period before, or a changed verdict."""

    measure: str
    group: str
    period: str
    previous_period: str
    before: float | None = None
    after: float | None = None
    moved: bool
    """False if only the verdict changed, with the figures within chance of each other."""
    verdict_before: str | None = None
    verdict_after: str | None = None


class Pooled(Result):
    """Several periods taken together, where the latest alone has too little power to decide."""

    periods: list[str]
    estimate: Estimate
    finding: Finding
    left_out: dict[str, LeftOut] = {}
    """The series' other periods, each with why it is not in the pool."""


class Trend(Result):
    """Each gap, ratio and rate across an audit's periods."""

    periods: list[str] = []
    series: list[Series] = []
    changes: list[Change] = []
    pooled: list[Pooled] = []
