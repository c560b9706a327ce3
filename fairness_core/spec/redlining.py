"""The settings of the comparison of where a lender lends with where its peers do."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from fairness_core.spec.outcome import Values
from fairness_core.toml_settings import Section, Text

TractKind = Literal["majority_minority", "high_minority", "black_and_hispanic", "majority_black"]
BY_RACE: tuple[TractKind, ...] = ("black_and_hispanic", "majority_black")
"""The kinds that a minority percentage cannot give, and that come from the census."""


def _in_snake_case(given: Any) -> Any:
    return "_".join(given.lower().replace("-", " ").split()) if isinstance(given, str) else given


class Redlining(Section):
    """Whose lending is compared with its peers', in which records and by which tracts."""

    lender: Text
    """The lender under review, as lender_column has it."""
    lender_column: Text | None = None
    """The column that tells lenders apart. The default is HMDA's lei or respondent_id."""
    market: Text | None = None
    """The column of markets. The default is HMDA's metropolitan area, or else its county."""
    minority_share: Text | None = None
    """The column with the tract's minority percentage, from 0 to 100. The default is
    columns.minority_share, or else the census's figure for the tract."""
    tract: Text | None = None
    """The column of census tracts. The default is columns.tract, or else HMDA's census_tract."""
    date: Text | None = None
    """The column that gives the year. The default is columns.date, or else HMDA's year."""
    action: Text | None = None
    """The column that says what became of an application. The default is HMDA's action_taken."""
    originated: Values = ("1", "Loan originated", "originated")
    """The actions that are originations."""
    purchased: Values = ("6", "Loan purchased by the institution", "Purchased loan", "purchased")
    """The actions that are no applications."""
    only: dict[Text, Values] = {}
    """Column to values: the rows that count, of every lender. The audit's [only] does not apply."""
    peers: Text | None = None
    """A file, folder or glob with all lenders' records. The default is the audit's own."""
    peer_volume: tuple[float, float] = (0.5, 2.0)
    """The least and the most that a peer's volume may be, as multiples of the lender's."""
    min_peers: int = Field(5, ge=3)
    """With fewer peers a market is inconclusive. The default is a judgement: the spread of fewer
    is all but unknown."""
    tracts: Annotated[TractKind, BeforeValidator(_in_snake_case)] = "majority_minority"
    """The kind of tract that gets the verdict. The others are shown beside it."""
    shapes: Text | None = None
    """A GeoJSON file of the tracts, for a map."""

    @field_validator("peer_volume", mode="before")
    @classmethod
    def _is_a_pair(cls, given: Any) -> Any:
        if not (isinstance(given, list | tuple) and len(given) == 2):
            raise ValueError("redlining.peer_volume must be two numbers, such as [0.5, 2.0].")
        return given

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        least, most = self.peer_volume
        if not (0 <= least <= 1 <= most and least < most):
            raise ValueError(
                "redlining.peer_volume must lie on both sides of 1, the lender's own volume: "
                "[0.5, 2.0] is from half to twice."
            )
        return self
