"""The regression tables of a question, and the sensitivity of its gaps to an omitted factor."""

from typing import Literal

from fairness_core.results import Explained, Result


class RegressionTerm(Explained):
    """One row of a regression table. What cannot be estimated or shown is null, with a reason."""

    term: str
    """A group's name, a numeric feature's column, "column = value", or "intercept"."""
    kind: Literal["group", "intercept", "number", "category"]
    baseline: str | None = None
    """The group or the value that it is compared with."""
    estimate: float | None = None
    """For a number, per unit of its column. A logit's is in log odds."""
    error: float | None = None
    """The sandwich standard error: HC0, or cluster-robust if there are clusters."""
    p_value: float | None = None
    low: float | None = None
    """With `high`, the 95% confidence interval."""
    high: float | None = None
    odds_ratio: float | None = None
    """For a logit, e to the power of the estimate."""


class RegressionTable(Explained):
    """One fit of the outcome on the groups and some features."""

    model: Literal["logit", "least_squares"]
    features: list[str]
    rows: int
    """The records in the fit. From names alone, those without a usable name are not."""
    r_squared: float | None = None
    """For a logit, McFadden's pseudo R²."""
    log_likelihood: float | None = None
    """Of a logit, without any penalty."""
    penalty: Literal["firth"] | None = None
    """Used where the plain logit has no maximum."""
    separating: list[str] = []
    """The terms that predict some outcomes perfectly, and so called for the penalty."""
    screened_rows: int | None = None
    """In a large table, the size of the seeded draw in which separation was looked for."""
    absorbed: list[str] = []
    """The categories with so many values that they are fixed effects, whose terms are not shown."""
    terms: list[RegressionTerm] = []


class RegressionTables(RegressionTable):
    """The regression on the groups and every feature, with the fits that stand beside it."""

    steps: list[RegressionTable] = []
    """The smaller models nested in this one: the groups alone, if there are features."""
    linear_probability: RegressionTable | None = None
    """For a yes-or-no outcome, the same terms by least squares."""


class Benchmark(Result):
    """How strong one listed feature is, as a yardstick for an omitted one."""

    feature: str
    outcome_r_squared: float
    """Its partial R² with the outcome, given the groups and the other features."""
    group_r_squared: float
    """Its partial R² with membership of the group, given the other groups and features."""
    bias: float | None
    """The most that an omitted factor as strong as this one could move the gap. Null: no bound."""
    multiple: float | None
    """How many times as strong as this one an omitted factor must be to erase the adjusted gap.
    Null if none that is possible would."""


class Sensitivity(Result):
    """How strong an omitted factor must be to erase one group's gap (Cinelli and Hazlett).

    A robustness value is the partial R² that the factor needs with both outcome and group.
    """

    group: str
    robustness_value: float
    """To erase the group's least-squares coefficient."""
    gap_robustness_value: float
    """To erase the headline adjusted gap."""
    range_robustness_value: float
    """To bring the nearer end of that gap's sensitivity range to zero. Zero if that holds zero."""
    benchmarks: list[Benchmark] = []
    """The strongest first: the one whose like would move the gap most."""
