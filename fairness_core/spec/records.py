"""The settings that say what the records hold, and how to read them."""

from typing import Annotated, Literal, Self

from pydantic import (
    model_validator,
)

from fairness_core.group_words import PROXY_GROUPS
from fairness_core.limits import MAX_FEATURES, MAX_GROUPS
from fairness_core.spelling import fold, listing
from fairness_core.toml_settings import Choice, Section, Text, Texts


class Columns(Section):
    """Which column of the records holds what."""

    id: Text | None = None
    """Identifies a record. Used only to find duplicates, and never stored."""
    surname: Text | None = None
    """The family name."""
    first_name: Text | None = None
    """The given name, which sharpens the proxy."""
    full_name: Text | None = None
    """One column with "Last, First" or "First Last", in place of the two above."""
    zip: Text | None = None
    """The ZIP code of the person's home."""
    tract: Text | None = None
    """The eleven-digit 2020 census tract of the person's home."""
    date: Text | None = None
    """Puts each record in a period. Without it there is one period, "all"."""
    features: Texts = ()
    """The legitimate factors, numeric or categorical."""
    categorical: Texts = ()
    """Features whose numbers are codes, not amounts."""
    reported_group: Text | None = None
    """The group, known for all rows, some or none."""
    truth: Text | None = None
    """What the decision tried to predict, 0 or 1. It may arrive periods later."""
    probabilities: dict[Text, Text] = {}
    """Group to column: calibrated probabilities from another proxy, in place of ours."""
    sex: Text | None = None
    """First names carry sex; naming the column takes that out of the estimates."""
    age: Text | None = None
    """First names carry age, too."""
    region: Text | None = None
    """Surnames carry region. The default is the first two digits of the ZIP code or tract."""

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.full_name and (self.surname or self.first_name):
            raise ValueError("columns.full_name takes the place of surname and first_name.")
        if not (self.has_names or self.reported_group or self.probabilities):
            raise ValueError(
                "[columns] needs surname, full_name, reported_group or probabilities, "
                "or nothing tells the groups apart."
            )
        if self.first_name and not self.surname:
            raise ValueError("columns.first_name needs columns.surname beside it.")
        if self.probabilities and not 2 <= len(self.probabilities) <= MAX_GROUPS:
            raise ValueError(f"columns.probabilities needs from 2 to {MAX_GROUPS} groups.")
        if len(self.features) > MAX_FEATURES:
            raise ValueError(f"columns.features may list at most {MAX_FEATURES} columns.")
        features = set(map(fold, self.features))
        if stray := [name for name in self.categorical if fold(name) not in features]:
            raise ValueError(f"columns.categorical has {listing(stray)}: list it in features too.")
        return self

    @property
    def has_names(self) -> bool:
        return bool(self.surname or self.full_name)

    @property
    def groups(self) -> tuple[str, ...]:
        """The groups that have probabilities. There are none if all groups are reported."""
        return tuple(self.probabilities) or (PROXY_GROUPS if self.has_names else ())


class Files(Section):
    """How to read what the files leave ambiguous."""

    date_order: Annotated[Literal["mdy", "dmy"], Choice] | None = None
    """Whether 01/02/2026 is in January (mdy) or February (dmy)."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark: whether 1,234 is about a thousand (a point) or about one (a comma)."""
    sheet: str | None = None
    """The sheet of a workbook that holds the records."""
