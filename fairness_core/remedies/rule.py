"""An alternative as plain data: a function from features to a decision, a price or a score.

The search measures this very function, so a copy that is loaded elsewhere gives the same figures.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, ValidationError, model_validator

from fairness_core.errors import InputError
from fairness_core.results import Result

if TYPE_CHECKING:
    import pandas as pd

RULE_FILE = "rule.json"
Gives = Literal["decision", "price", "score"]
Pairs = list[tuple[float, float]]


class Levels(Result):
    """A value for each level of a category. Letter case and spaces around a level do not count."""

    kind: Literal["levels"] = "levels"
    feature: str
    values: dict[str, float]
    other: float
    """For any level that is not listed: one that was rare or absent in training."""
    blank: float

    @property
    def entries(self) -> list[float]:
        return [*self.values.values(), self.other, self.blank]

    def with_entries(self, entries: Sequence[float]) -> Self:
        *values, other, blank = entries
        listed = dict(zip(self.values, values, strict=True))
        return self.model_copy(update={"values": listed, "other": other, "blank": blank})


class Curve(Result):
    """Values at a few numbers, joined by straight lines, and level beyond the first and last."""

    kind: Literal["curve"] = "curve"
    feature: str
    values: Annotated[Pairs, Field(min_length=1)]
    """Each number, in rising order, with its value."""
    codes: Pairs = []
    """Numbers such as 999 for "never", which have a value of their own."""
    blank: float

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if (numbers := [at for at, _ in self.values]) != sorted(set(numbers)):
            raise ValueError("a curve's numbers must rise")
        return self

    @property
    def entries(self) -> list[float]:
        return [*(value for _, value in self.values + self.codes), self.blank]

    def with_entries(self, entries: Sequence[float]) -> Self:
        keys, size = [key for key, _ in self.values + self.codes], len(self.values)
        pairs = list(zip(keys, entries[:-1], strict=True))
        update = {"values": pairs[:size], "codes": pairs[size:], "blank": entries[-1]}
        return self.model_copy(update=update)


class Number(Result):
    """A number as it stands, or turned round."""

    kind: Literal["number"] = "number"
    feature: str
    sign: Literal[1, -1] = 1


Factor = Levels | Curve
Term = Annotated[Levels | Curve | Number, Field(discriminator="kind")]


class Tree(Result):
    """A regression tree as parallel lists, with an item for each split. The first is the root."""

    term: list[int]
    """Which of the rule's terms the split reads."""
    threshold: list[float]
    """A value at or below it goes left."""
    blank_goes_left: list[bool]
    left: list[int]
    """The number of a later split or, if it is negative, of a leaf: -1 is the last of `leaves`."""
    right: list[int]
    leaves: list[float]

    @model_validator(mode="after")
    def _is_a_tree(self) -> Self:
        splits = zip(
            self.left, self.right, self.term, self.threshold, self.blank_goes_left, strict=True
        )
        if not self.leaves or not all(
            -len(self.leaves) <= child < 0 or index < child < len(self.term)
            for index, split in enumerate(splits)
            for child in split[:2]
        ):
            raise ValueError("a split must lead to a later one or to a leaf")
        return self


class Reading(Result):
    """How the audit read one column, which is applied before any term."""

    missing: tuple[str, ...] = ()
    recode: dict[str, str] = {}
    decimals: Annotated[tuple[Literal[".", ","], ...], Field(min_length=1)] = (".",)
    """Its decimal mark, or both if the audited files differed. Each cell must then show its own."""


class Rule(Result):
    """A scorecard, a rate table or boosted trees. It holds no name, group or record."""

    format: Literal[1] = 1
    outcome: str
    """The column whose values it gives."""
    gives: Gives
    """A price is `base` times the terms. Otherwise the terms, or else the trees, add up to points:
    a decision is 1 from `cutoff` points on, and a score is read from `scale`."""
    positive: tuple[str, ...] = ()
    """The values of the outcome that a decision of 1 stands for."""
    per: str | None = None
    """The column for one unit of which a price is given."""
    terms: list[Term]
    trees: list[Tree] = []
    base: float = 1.0
    cutoff: float = 0.0
    scale: Curve | None = None
    """From points to the outcome. A price has one only if it is a challenger's."""
    reading: dict[str, Reading] = {}

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if not all(0 <= term < len(self.terms) for tree in self.trees for term in tree.term):
            raise ValueError("a tree reads a term that the rule lacks")
        return self

    @property
    def multiplies(self) -> bool:
        return self.gives == "price" and self.scale is None and self.is_table

    @property
    def is_table(self) -> bool:
        """Whether it can be worked by hand, and in SQL."""
        return not self.trees and not any(isinstance(term, Number) for term in self.terms)

    @property
    def features(self) -> list[str]:
        return [term.feature for term in self.terms]

    def decide(self, frame: "pd.DataFrame") -> "pd.Series":
        """Give each row its decision, price or score, from that row's features alone.

        Args:
            frame: The applicants, with a column for each of `features`, written as in the audited
                records. Other columns are not read.

        Returns:
            The outcome, with the frame's index. A decision is 1 for the outcome's positive value,
            such as a denial if denials were audited, and otherwise 0.

        Raises:
            InputError: A feature's column is absent, or holds a word or an ambiguous number
                where a number is due.
        """
        from fairness_core.remedies.applicants import decide

        return decide(self, frame)


def load_alternative(folder: Path | str) -> Rule:
    """Load a rule that `disparity alternatives --export` or `export_alternative` wrote.

    It is read from JSON, so loading runs no code from the folder.

    Args:
        folder: The folder of the export, or its rule.json.

    Returns:
        The rule. Its `decide(frame)` gives each row's decision or price, and `features` lists the
        columns that it reads.

    Raises:
        InputError: The folder holds no rule, or a damaged one.

    Example:
        >>> import pandas as pd
        >>> area = Levels(feature="area", values={"town": 1.2, "farm": 1.0}, other=1.1, blank=1.1)
        >>> rule = Rule(outcome="premium", gives="price", base=500, terms=[area])
        >>> _ = Path("rule.json").write_text(rule.model_dump_json())
        >>> load_alternative(".").decide(pd.DataFrame({"area": ["Town", "moon"]})).tolist()
        [600.0, 550.0]
    """
    path = Path(folder) if Path(folder).is_file() else Path(folder, RULE_FILE)
    try:
        return Rule.model_validate_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "the file"
        raise InputError(f"{path} is not an exported rule ({where}: {fault['msg']}).") from None
