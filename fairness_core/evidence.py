"""What a measure hands to the judge. It is plain data, so it can be stored and pooled."""

import math
from dataclasses import dataclass
from typing import Literal

from fairness_core.reasons import Reason
from fairness_core.regression_results import RegressionTables, Sensitivity
from fairness_core.results import (
    Check,
    Drivers,
    Estimate,
    Explained,
    Officers,
    Places,
    Result,
    SetAside,
    Spread,
    Verdict,
)

Span = tuple[float, float]
MIN_FOR_VERDICT = 30
"""The textbook size under which the normal approximation is not trusted, in effective records."""
QUANTILES = (10, 25, 50, 75, 90)
"""In percent: those at which an amount's gap is measured besides its mean. The usual five."""


@dataclass(frozen=True)
class SingleName:
    """What becomes of one estimate if it rests on one of the two names alone."""

    move: float
    error: float
    """The standard error of the move."""
    effects: float = 0.0
    """The variance of this name's own effects, up to a factor that both names share."""


@dataclass(frozen=True)
class BiasTerms:
    """What the records show of how names may bias one linear estimate, Σ hᵢ yᵢ."""

    to_weighting: float
    """The estimate by probability weighting, less this one."""
    from_each_name: float | None
    """This one less the surnames' estimate, plus this one less the first names'. None unless
    enough records have both names."""
    scale: float
    """σ √(n Σ h²): the bias if the whole of the outcome's variation were a name effect along h."""
    deviation: float
    """σ itself, in the estimate's units."""
    single_names: tuple[SingleName, ...]
    """For supplied probabilities, the two ends of what their proven effects could do."""
    to_census: float | None = None
    """Within place: how far the estimate moves if the Black share is that of the customers'
    neighbours in the census. None unless the customers are seen to follow the census."""
    place_unknown: bool = False
    """Supplied probabilities may have used a place, which cannot be controlled for."""


@dataclass(frozen=True)
class Blanks:
    """How far the rows without a usable outcome could move an estimate: Manski's bounds."""

    down: float
    up: float
    imbalance: float
    """The z-score of the difference in the two groups' shares of blanks, over its critical
    value. Beyond ±1, blanks are commoner in one of them."""


class Figure(Result):
    """An estimate with its standard error, and each thing besides chance that may bias it."""

    value: float
    error: float
    freedom: float | None = None
    """The error's degrees of freedom, if they are few."""
    name_bias: float = 0.0
    """The largest bias from the name effects that were measured."""
    disagreement: float = 0.0
    """The largest bias, where first names and surnames disagree beyond chance."""
    correction: float = 0.0
    """How far the value was corrected from the linear estimate."""
    bias_terms: BiasTerms | None = None
    mix_shift: float = 0.0
    """How far it moves if supplied probabilities are moved to these records' own mix of groups."""
    extremes: list["Figure"] = []
    """The figure at either extreme of the truth that is still missing."""
    blanks: Blanks | None = None
    against_limit: "Figure | None" = None
    """Where the limit follows the reference's rate: the same value, with the errors of both."""

    @property
    def linear(self) -> float:
        return self.value - self.correction

    @property
    def observed(self) -> "Figure":
        """The complete-case figure, with no bounds for missing outcomes or missing truth."""
        return self.model_copy(update={"extremes": [], "blanks": None})

    @property
    def single_names(self) -> list[tuple[float, float]]:
        """The estimate from each name alone, with its standard error."""
        names = self.bias_terms.single_names if self.bias_terms else ()
        return [(self.linear + name.move, math.hypot(self.error, name.error)) for name in names]


@dataclass(frozen=True)
class Standard:
    """Which values of a measure are a material disparity."""

    threshold: float
    """Values beyond it are material; the threshold itself is not."""
    unfavourable: Literal["above", "below"]
    neutral: float = 0.0
    """The value with no disparity at all: 0 for a gap, 1 for a ratio."""
    spread: Spread | None = None

    def harm(self, value: float) -> float:
        """How far `value` lies from no disparity, toward the unfavourable side."""
        return (value - self.neutral) * (1 if self.unfavourable == "above" else -1)

    def material(self, value: float) -> bool:
        excess = self.harm(value) - self.harm(self.threshold)
        return excess > 0 and not math.isclose(value, self.threshold, abs_tol=1e-12)

    def clearance(self, value: float, ends: Span) -> float:
        """The margin by which the range passes its test. Zero or less is inconclusive.

        A material `value` must exclude no disparity (a significance test). Any other must exclude a
        material one (an equivalence test).
        """
        least, most = sorted(map(self.harm, ends))
        return least if self.material(value) else self.harm(self.threshold) - most

    def verdict(self, value: float, ends: Span) -> Verdict:
        """The verdict from the range alone. The judge's other rules can still withhold it."""
        if self.clearance(value, ends) <= 0:
            return "inconclusive"
        return "disparity" if self.material(value) else "no_material_disparity"


class Companion(Result):
    """A secondary measure, such as a quantile gap, in which a disparity forbids clearing."""

    measure: str
    figure: Figure
    standard: Standard


class Claims(Result):
    """What a gap in loss ratios rests on, by which noisy claims are told from noisy names."""

    exposure: float
    count: float
    """The effective number of rows with a loss, in whichever of the two groups has fewer."""
    known_error: float
    """The standard error that the gap would have if every group were reported."""
    loss_ratio: float
    """The reference's. The gap cannot fall below minus this, since losses are not negative."""
    premium: float
    """The reference's average."""


class Evidence(Result):
    """All that is known of one comparison of one group with the reference."""

    measure: str
    group: str
    reference: str
    estimator: str
    standard: Standard
    comparisons: int = 1
    """The number of comparisons in its Bonferroni correction."""
    figure: Figure | None = None
    """Null if it is withheld or undefined, for which `flags` gives the reason."""
    flags: list[Reason] = []
    """What the measure saw that a rule acts on."""
    companions: list[Companion] = []
    by_name: Figure | None = None
    """Where groups are reported and there are names too, the figure from the names alone."""
    assessed: bool = True
    effective: dict[str, float] = {}
    """The effective sample size of the group and of the reference: how many known members would be
    as precise."""
    rows: int = 0
    dilution: float = 1.0
    """By how many times the gap may be understated, if the probabilities overstate a share."""
    worth: float | None = None
    """The group's effective count over its size. Null where every group is reported."""
    people_to_ask: int | None = None
    """How many people a planned survey would ask to settle it, where that was worked out."""
    claims: Claims | None = None
    periods: int = 1
    """How many periods it pools."""

    @property
    def thin(self) -> list[str]:
        """Those of the two groups whose effective count is too low for a verdict."""
        return [group for group, count in self.effective.items() if count < MIN_FOR_VERDICT]


class Measured(Result):
    """What one step measured. Its evidence has yet to be judged."""

    estimates: list[Estimate] = []
    evidence: list[Evidence] = []
    checks: list[Check] = []

    def __add__(self, other: "Measured") -> "Measured":
        return Measured(**{key: rows + getattr(other, key) for key, rows in self})


class MeasuredSegment(Measured, Explained):
    """The headline estimates and evidence among the records with one value of one column."""

    column: str
    value: str
    rows: int | None


class Segments(Result):
    """Every segment, and the check that they agree with the whole in sign."""

    segments: list[MeasuredSegment] = []
    checks: list[Check] = []


class Disparities(Measured):
    """The estimates, evidence and checks on one period's outcomes, and their drivers."""

    groups: list[str]
    membership: Literal["reported", "assisted", "proxied"]
    """Whether groups were known for all records, for enough to correct the proxy, or not."""
    names_leak: bool = False
    """The headline rests on names, and they carry more than the group: read the range."""
    sampled_rows: int | None = None
    """The size of the pilot, if that is not the whole table."""
    drivers: Drivers = Drivers()
    regression: RegressionTables | None = None
    sensitivity: list[Sensitivity] = []
    set_aside: SetAside | None = None
    officers: Officers | None = None
    places: Places | None = None
