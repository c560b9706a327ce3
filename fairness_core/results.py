"""The rows that every stage reports: estimates, findings and checks."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from fairness_core.reasons import Reason

Verdict = Literal["disparity", "no_material_disparity", "inconclusive"]
MIN_SEPARATION = 0.25
"""A factor may be a proxy for a group if the group's average in it is this many standard deviations
from the reference's. A judgement, borrowed from the usual rule for imbalance in matched samples."""


class Result(BaseModel):
    """A frozen result that cannot hold NaN or infinity."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Explained(Result):
    """A result that can say why it has no figure or no verdict."""

    reason: str | None = None
    """Why a figure is null or a verdict is `inconclusive`, in words."""
    why: Reason | None = None
    """The same reason as a code, which unlike the words does not change between releases."""


class Estimate(Explained):
    """One figure for one group by one estimator. What is undefined is null, with a reason."""

    measure: str
    group: str
    reference: str | None = None
    """The group that it is compared with, if it is a comparison."""
    estimator: str
    headline: bool = True
    """Exactly one row of each measure and group is the headline; the rest are for comparison."""
    estimate: float | None = None
    low: float | None = None
    """With `high`, the 95% confidence interval."""
    high: float | None = None
    range_low: float | None = None
    """With `range_high`, the sensitivity range: the confidence interval, widened for the bias that
    arises if names predict the outcome other than through the group."""
    range_high: float | None = None
    error: float | None = None
    """The standard error."""
    p_value: float | None = None
    """For a comparison, the two-sided p-value of no difference. Like the interval, it allows for
    chance alone, and is not corrected for the number of comparisons."""
    linear: float | None = None
    """For a bias-corrected figure from names, the uncorrected estimate. The range includes it."""


class Spread(Result):
    """Effect-size limits for the equivalence test where no `outcome.limit` is set.

    Both are in the outcome's units.
    """

    small: float
    """The equivalence margin: `policy.small_gap` standard deviations of the outcome."""
    negligible: float
    """A significant gap above this is not cleared: it would be material if the outcome were
    shifted."""


class Finding(Explained):
    """The verdict on one measure for one group, corrected for the number of comparisons."""

    measure: str
    group: str
    reference: str | None = None
    verdict: Verdict
    rules: list[str] = []
    """The code of every rule that fired, in order. docs/verdicts.md lists them."""
    threshold: float | None = None
    """Where a material disparity begins, in the measure's units."""
    assessed: bool = True
    """False for a small group that cannot be found or shown. Its verdict is `inconclusive`
    whatever the outcomes, so the headline speaks for the other groups."""
    low: float | None = None
    """With `high`, the range after that correction: the one that decided the verdict."""
    high: float | None = None
    spread: Spread | None = None
    single_names: list[tuple[float, float]] = []
    """The estimate and its standard error from surnames alone and from first names alone. The
    equivalence test must pass for each."""
    erasing_rho: float | None = None
    """The breakdown point of the sensitivity analysis: the correlation of name effects with the
    estimator's weights that would undo the verdict."""
    records_needed: int | None = None
    """Roughly how many more records would settle an `inconclusive`."""
    exposure_needed: int | None = None
    """Where claims are too noisy: roughly the exposure, in all, that would tell a gap of the
    limit's size from none four times in five, if every group were reported."""
    reported_needed: int | None = None
    """Roughly how many records with a reported group would settle it."""
    people_to_ask: int | None = None
    """Roughly how many people a planned survey must ask for their group to settle it."""


class Check(Result):
    """The outcome of one check. It holds counts and statistics, never a value from a record."""

    name: str
    passed: bool
    blocking: bool = False
    bears_on_verdicts: bool = False
    """If it fails, a gap may be hidden, so no finding of the report is `no_material_disparity`."""
    message: str = ""
    figures: dict[str, float] = {}


class Results(Result):
    """Estimates, with the verdicts on them."""

    estimates: list[Estimate] = []
    findings: list[Finding] = []
    checks: list[Check] = []


class Training(Result):
    """How the Bayesian Tarnet was trained."""

    rule: str
    rows: int
    folds: int
    epochs: int
    held_out_loss: float
    """The rule's loss per row, on the standardised outcome."""
    device: str
    anchored: list[str] = []
    """The groups whose heads had a mean residual significantly far from zero, and were recentred.
    """


class SampleSummary(Result):
    """The size of the MC-dropout sample tables."""

    rows: int
    draws: int
    sample_rows: int
    groups: list[str]


class PairBounds(Explained):
    """The Tarnet's disparity between two groups. Its MC band is no confidence interval."""

    group: str
    other: str
    estimate: float | None = None
    """The mean prediction for `group` minus that for `other`, over all records."""
    signed_low: float | None = None
    """With `signed_high`: [P_low - Q_up, P_up - Q_low]."""
    signed_high: float | None = None
    distance: float | None = None
    """The Wasserstein distance between the two predicted distributions."""
    low: float | None = None
    """With `high`, the paper's lower and upper bounds on that distance."""
    high: float | None = None


class ResidualBin(Result):
    """One point of a binned residual plot. It averages many records, so it shows no person."""

    predicted: float
    residual: float
    """The mean of outcome minus prediction."""
    error: float
    """The standard error of that mean."""
    deviation: float
    """The mean MC deviation."""


class GroupFit(Explained):
    """What the Tarnet predicts if every record belonged to one group, and how well it fits."""

    group: str
    mean: float
    cv: float | None = None
    """The MC deviation as a percentage of the mean prediction."""
    mape: float | None = None
    """The mean absolute error as a percentage of the outcome."""
    quantiles: list[float] = []
    """Of the mean prediction, at `Bounds.levels`."""
    quantiles_low: list[float] = []
    """Of the mean prediction minus one MC deviation."""
    quantiles_up: list[float] = []
    residuals: list[ResidualBin] = []


class Bounds(Result):
    """The disparity bounds of Racicot, Khoury and Pere, for every pair of groups."""

    draws: int
    sampled_rows: int | None = None
    """How many records the draws were made for, if those were a random sample."""
    levels: list[float] = []
    groups: list[GroupFit] = []
    pairs: list[PairBounds] = []


class GapPart(Result):
    """One term of the Oaxaca-Blinder decomposition of a group's headline raw gap."""

    group: str
    feature: str | None
    """Null for the unexplained rest."""
    estimate: float
    low: float
    high: float
    separation: float | None = None
    """How far the group is from the reference in this feature, in standard deviations of the
    feature's effect on the outcome."""
    contribution: float | None = None
    """With `columns.contributions`, the gap in this feature's column, in that column's units."""


class FeatureScore(Result):
    """How strong a proxy for the group one feature is, and how much it affects the outcome."""

    feature: str
    stand_in: float
    """The share of the variation in group membership that this feature alone explains."""
    importance: float
    """The variance of the feature's effect, as a share of the outcome's variance."""


class Drivers(Result):
    """The Oaxaca-Blinder decomposition of each raw gap. Parts and features come largest first."""

    parts: list[GapPart] = []
    features: list[FeatureScore] = []
    sampled_rows: int | None = None
    """How many records the features' effects were fitted on, if those were a random sample."""
    contributions: Literal["exact", "link", "partial", "unscaled"] | None = None
    """Set if the parts are the audited model's own, from `columns.contributions`. Those add up to
    the outcome, or to it on another scale such as log odds, or to only a part of it. With
    `unscaled` they do not add up and their scale is unknown, so the parts are the usual ones."""


class Segment(Results, Explained):
    """The headline estimates and findings among the records with one value of one column."""

    column: str
    value: str
    rows: int | None
    """Null if the segment is withheld."""


class SetAsideShare(Result):
    """The share of one group's rows in scope whose outcome is unusable."""

    group: str
    share: float
    z: float = 0.0
    """How far it is from the reference group's, in standard errors."""
    leans: bool = False
    """Its missingness differs significantly from the reference group's, so the ranges include
    worst-case (Manski) bounds."""


class SetAside(Result):
    """Missingness by group: the rows that were set aside for a blank or unusable outcome."""

    groups: list[SetAsideShare]
    lowest: float
    """With `highest`, the outcomes that the worst case gives those rows."""
    highest: float


class OfficerGap(Result):
    """The adjusted gap between one group and the reference, in one officer's decisions."""

    officer: str
    group: str
    rank: int
    """Among the officers, for this group: 1 is the least favourable to it."""
    records: int
    estimate: float | None = None
    """The empirical Bayes (shrunken) estimate. Withheld if few of the records are the group's."""
    low: float | None = None
    """With `high`, the 95% interval of the gap before shrinking."""
    high: float | None = None
    flagged: bool = False
    """Significantly worse than both zero and the median officer's gap, by the Benjamini-Hochberg
    procedure."""


class OfficerSplit(Result):
    """One group's adjusted gap, decomposed into within-officer and between-officer parts."""

    group: str
    within: float
    """From how the same officer treats the two groups."""
    within_low: float
    within_high: float
    between: float
    """From the two groups going to different officers."""
    between_low: float
    between_high: float


class Officers(Result):
    """The dealers, brokers or loan officers, ranked by their adjusted gaps."""

    total: int
    """How many there are. Those with too few records of a group are not ranked for it."""
    false_discovery: float
    """The false discovery rate that is controlled, over the whole review."""
    sampled_rows: int | None = None
    """If the ranking and its counts are from a sample of the records, its size."""
    splits: list[OfficerSplit] = []
    gaps: list[OfficerGap] = []


class Places(Result):
    """Outcomes by the minority share of the place. Each estimate's group is a band of shares."""

    kind: Literal["tract", "zip"]
    unplaced: int
    """Decisions whose place is blank, or not in the census."""
    rows: int | None = None
    """The decisions that are compared, with or without a group."""
    column: str | None = None
    """The records' own column of minority percentages, if that was used and not the census."""
    estimates: list[Estimate] = []
