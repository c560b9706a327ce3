"""The settings that say which decision is audited, and against which limits."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    model_validator,
)

from fairness_core.toml_settings import Choice, Section, Text


class Outcome(Section):
    """The decision under audit."""

    column: Text
    """The column that holds the price, score or decision."""
    kind: Annotated[Literal["continuous", "binary"], Choice] = "continuous"
    """An amount or score, or a yes-or-no decision."""
    positive: Text | None = None
    """The word that counts as 1 in a binary outcome, where it is not 1, yes or true."""
    favourable: Annotated[Literal["low", "high"], Choice]
    """Which end of the outcome a person would want: "low" for a price, "high" for approval."""
    threshold: float | None = None
    """At or above it, a continuous outcome is a positive decision."""
    predicts: Literal[0, 1] = 1
    """The truth that a positive decision predicts: 0 for an approval against "defaulted"."""

    @model_validator(mode="before")
    @classmethod
    def _read_plainly(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        given = {key.replace("favorable", "favourable"): value for key, value in given.items()}
        return given if given.get("positive") is None else {"kind": "binary", **given}

    @model_validator(mode="after")
    def _fit_kind(self) -> Self:
        if self.kind == "binary" and self.threshold is not None:
            raise ValueError("outcome.threshold is for a continuous outcome; this one is binary.")
        if self.kind == "continuous" and self.positive is not None:
            raise ValueError('outcome.positive is for kind = "binary"; a number takes a threshold.')
        return self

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
    name_correlation: float = Field(0.2, ge=0, le=1)
    """The ρ of the sensitivity range: how closely name effects may follow the estimator."""
    max_set_aside: float = Field(0.05, ge=0, le=1)
    """The share of a period's rows that may be set aside before its audit is blocked."""
    min_cell: int = Field(11, ge=1)
    """Figures that rest on fewer people than this are withheld."""
