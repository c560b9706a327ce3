"""The settings that say which decision is audited, and against which limits."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    StringConstraints,
    field_validator,
    model_validator,
)

from fairness_core.limits import MAX_CUTOFFS
from fairness_core.toml_settings import Choice, Section, Text, Texts, Word


def _as_list(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


def _is_value(given: Any) -> bool:
    return isinstance(given, str | int | float) and bool(str(given).strip())


Values = Annotated[tuple[Word, ...], BeforeValidator(_as_list)]
"""One value of a column, or several."""


class Outcome(Section):
    """The decision under audit."""

    column: Text
    """The column that holds the price, score or decision."""
    kind: Annotated[Literal["continuous", "binary"], Choice] = "continuous"
    """An amount or score, or a yes-or-no decision."""
    positive: Text | tuple[Text, ...] | None = None
    """The value or values that count as 1 in a binary outcome, if not 1, yes or true."""
    favourable: Annotated[Literal["low", "high"], Choice]
    """Which end of the outcome a person would want: "low" for a price, "high" for approval."""
    threshold: float | None = None
    """At or above it, a continuous outcome is a positive decision."""
    cutoffs: Annotated[tuple[float, ...], BeforeValidator(_as_list)] = ()
    """Further thresholds at which to test a score. The default is its deciles."""
    predicts: Literal[0, 1] = 1
    """The truth that a positive decision predicts: 0 for an approval against "defaulted"."""
    name: Annotated[Text, StringConstraints(max_length=60)] | None = None
    """What reports call it. The default is the name of its column."""
    unit: Annotated[Text, StringConstraints(max_length=40)] | None = None
    """What it is measured in, such as "$" or "percentage points"."""
    limit: float | None = Field(None, ge=0)
    """The smallest gap that matters, in the outcome's units, in place of policy.material_gap."""
    features: Texts | None = None
    """Its legitimate factors. The default is columns.features."""
    only: dict[Text, Values] = {}
    """Column to values: the rows on which this decision was made."""
    blank: Annotated[Literal["unknown", "undecided"], Choice] = "unknown"
    """What a blank outcome is: a decision that was lost, or none, which is out of scope."""
    amount: Text | None = None
    """The column that holds what one unit of the outcome costs this person."""
    per: Text | None = None
    """The column to divide by, if the outcome is a ratio of sums such as a loss ratio."""
    weight: Text | None = None
    """Its own weight column. The default is columns.weight, or none if it has `per`."""
    at_least: dict[Text, float] = {}
    """Column to number: only the rows at or above it, such as those that pass a score's cutoff."""
    below: dict[Text, float] = {}
    """Column to number: only the rows under it."""
    unobserved: Texts = ()
    """Factors that the decision used and the records lack, in words. The first page names them."""
    match_on: Texts = ()
    """Columns on which the files to review are matched exactly."""
    match_within: dict[Text, Annotated[float, Field(ge=1)]] = {}
    """Numeric feature to factor: in matched files, one is at most so many times the other."""
    reasons: Texts = ()
    """Columns that hold the stated reasons for a decision, shown with the files to review."""
    loss_cap: float | None = Field(None, gt=0)
    """Each row's `columns.loss` is capped here, so that a few large claims do not decide."""

    @model_validator(mode="before")
    @classmethod
    def _read_plainly(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        given = {key.replace("favorable", "favourable"): value for key, value in given.items()}
        return given if given.get("positive") is None else {"kind": "binary", **given}

    @field_validator("positive", mode="before")
    @classmethod
    def _one_is_text(cls, given: Any) -> Any:
        values = list(_as_list(given))
        if given is not None and not (values and all(map(_is_value, values))):
            raise ValueError('outcome.positive must be a value or a list, such as "A" or [1, 2].')
        return values[0] if len(values) == 1 else values

    @field_validator("cutoffs")
    @classmethod
    def _in_order(cls, given: tuple[float, ...]) -> tuple[float, ...]:
        if len(set(given)) > MAX_CUTOFFS:
            raise ValueError(f"outcome.cutoffs may list at most {MAX_CUTOFFS} thresholds.")
        return tuple(sorted(set(given)))

    @model_validator(mode="after")
    def _fit_kind(self) -> Self:
        if self.cutoffs and (self.kind == "binary" or self.per):
            raise ValueError("outcome.cutoffs is for a score, not a binary outcome or a ratio.")
        if self.kind == "binary" and self.threshold is not None:
            raise ValueError("outcome.threshold is for a continuous outcome; this one is binary.")
        if self.kind == "continuous" and self.positive is not None:
            raise ValueError('outcome.positive is for kind = "binary"; a number takes a threshold.')
        if self.per and self.has_decision:
            raise ValueError("outcome.per is for a sum of amounts, without positive or threshold.")
        if self.kind == "binary" and (self.limit or 0) >= 1:
            raise ValueError(
                "outcome.limit of a binary outcome is a difference in rates: 0.02 for two points."
            )
        return self

    @property
    def label(self) -> str:
        return self.name or self.column

    @property
    def cut_by(self) -> list[str]:
        """The columns whose numbers decide which rows are in scope."""
        return [*self.at_least, *self.below]

    @property
    def positives(self) -> tuple[str, ...]:
        return (self.positive,) if isinstance(self.positive, str) else self.positive or ()

    @property
    def is_money(self) -> bool:
        return (self.unit or "").casefold() in ("$", "us$", "usd", "dollar", "dollars", "€", "£")

    @property
    def one_percent(self) -> int:
        """The power of ten that a cell of 1% stands for in the outcome's unit."""
        unit = (self.unit or "").casefold()
        if re.search(r"basis|\bbps?\b", unit):
            return 2
        return 0 if re.search(r"%|per ?cent|\b(pct|p\.?p|p?pts?|points?|apr)\b", unit) else -2

    @property
    def is_stated_amount(self) -> bool:
        """Whether the settings say that the numbers are amounts, as the default kind does not."""
        sized = (self.threshold, self.unit, self.limit, self.per) != (None,) * 4 or bool(
            self.cutoffs
        )
        return self.kind == "continuous" and (sized or "kind" in self.model_fields_set)

    @property
    def is_price(self) -> bool:
        """Whether it could be a premium: an amount that a person would want to be low."""
        return self.kind == "continuous" and self.favourable == "low"

    @property
    def has_decision(self) -> bool:
        return self.kind == "binary" or self.threshold is not None


class Policy(Section):
    """The user's thresholds. None of them is a legal standard."""

    min_impact_ratio: float = Field(0.8, gt=0, le=1)
    """A group's rate of favourable decisions, over the reference's, should be at least this."""
    pe_tolerance: float = Field(0.05, gt=0)
    """The largest proportional-equality gap that is not material."""
    material_gap: float = Field(0.05, ge=0)
    """Continuous: a share of the reference group's mean. Binary: a difference in rates."""
    max_adverse_ratio: float = Field(1.5, gt=1)
    """A yes-or-no gap is also material once the bad outcome is this many times as common as in the
    reference group. The default is a judgement: at a rate of 10% it is the five points above."""
    max_error_gap: float = Field(0.05, gt=0, lt=1)
    """The largest gap that is not material in the rate of the error that harms a person."""
    max_auc_gap: float = Field(0.05, gt=0, lt=1)
    """How much lower than the reference's a group's AUC may be without that being material."""
    small_gap: float = Field(0.2, gt=0)
    """Without outcome.limit, an all-clear also needs a gap under this many standard deviations.
    The default is Cohen's line for a small effect."""
    false_discovery: float = Field(0.05, gt=0, lt=1)
    """The share of the flagged officers that may be flagged by chance."""
    name_correlation: float = Field(0.2, ge=0, le=1)
    """The ρ of the sensitivity range: how closely name effects may follow the estimator."""
    max_set_aside: float = Field(0.05, ge=0, le=1)
    """The share of a period's rows that may be set aside before its audit is blocked."""
    min_cell: int = Field(11, ge=1)
    """Figures that rest on fewer people than this are withheld."""
    age_cut: int = Field(62, ge=1, le=120)
    """People of this age and over are compared with those under it. 62 is Regulation B's."""
    questions: int = Field(1, ge=1)
    """How many questions the verdicts are corrected for, if more than this audit asks."""
