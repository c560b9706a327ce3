"""The questions that an audit asks: each of its outcomes, by each of its attributes."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator

from fairness_core.spelling import fold

FEMALE, MALE = "female", "male"

Attribute = Literal["race", "sex", "age", "race_sex"]
_WORDS = {"gender": "sex", "ethnicity": "race", "racesex": "race_sex", "racebysex": "race_sex"}


def _read_plainly(given: Any) -> Any:
    words = given.split(",") if isinstance(given, str) else given
    if not isinstance(words, list | tuple):
        return given
    if not words:
        raise ValueError('attributes needs one or more of "race", "sex", "age" and "race_sex".')
    return [_WORDS.get(fold(str(word)), fold(str(word))) for word in words]


Attributes = Annotated[
    tuple[Attribute, ...],
    BeforeValidator(_read_plainly),
    AfterValidator(lambda words: tuple(dict.fromkeys(words))),
]


@dataclass(frozen=True)
class Question:
    """One outcome, by its name or else its column, compared by one attribute."""

    outcome: str
    attribute: str


def age_groups(cut: int) -> tuple[str, str]:
    """The older group, and the younger one with which it is compared."""
    return f"{cut}_and_over", f"under_{cut}"
