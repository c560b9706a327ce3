"""What the test of a premium against losses reports, besides its estimates and findings."""

from typing import Literal

from fairness_core.evidence import Measured
from fairness_core.reasons import Reason
from fairness_core.results import Explained, Result

FactorStatus = Literal["proxy", "unsupported", "predictive", "unproven", "not_priced"]
FLAGGED = ("proxy", "unsupported")


class Interval(Result):
    """An estimate with its 95% confidence interval."""

    estimate: float
    low: float
    high: float


class Decile(Result):
    """The experience of one tenth of the exposure, by premium. What rests on few claims is null."""

    decile: int
    """From 1, the cheapest. There are under ten where many rows have the same premium."""
    group: str | None = None
    """Null for all groups together."""
    premium: float | None = None
    """The average, per unit of exposure. Only for all groups together, as are the last four."""
    loss_ratio: float | None = None
    low: float | None = None
    """With `high`, the loss ratio's 95% confidence interval."""
    high: float | None = None
    capped_loss_ratio: float | None = None
    uncapped_loss_ratio: float | None = None
    claim_frequency: float | None = None
    claim_severity: float | None = None


class FactorTest(Result):
    """Whether one rating factor still predicts losses once the group is controlled for.

    Each coefficient is the share of the factor's relativities in the premium, on the log scale,
    that losses bear out: 1 if it is priced as they warrant, and 0 if it predicts nothing.
    """

    feature: str
    status: FactorStatus
    """`proxy`: most of its effect on losses goes with the group. `unsupported`: it tracks a group,
    and losses bear out under half of what is charged for it, or rule out the whole and confirm
    none. `predictive`: it predicts losses within groups. `unproven`: claims are too few to tell.
    `not_priced`: the premium does not vary with it."""
    without_group: Interval | None = None
    with_group: Interval | None = None
    through_group: Interval | None = None
    """The first less the second: the part that comes from inferring the group."""
    tracks: dict[str, float] = {}
    """Each group that clearly differs from the reference in this factor, the furthest first: by how
    many standard deviations of its relativities. Positive if the group pays more."""


class LossTests(Explained):
    """A premium against its losses. With a `reason`, the period's losses allow no figure."""

    arrived: float
    """The share of the records whose loss is known."""
    exposure: float = 0.0
    """The total weight of those records, or their number if they have none."""
    cap: float | None = None
    """`outcome.loss_cap` or, without it, the cap of the figures that are called capped."""
    deciles: list[Decile] = []
    factors: list[FactorTest] = []
    why_no_factors: Reason | None = None
    controlled_for: list[str] = []
    """The groups that have claims enough for a term of their own in the factors' tests."""

    @property
    def flagged(self) -> list[FactorTest]:
        return [factor for factor in self.factors if factor.status in FLAGGED]


class Losses(Measured):
    """The estimates, evidence and checks on one period's losses."""

    tests: LossTests
