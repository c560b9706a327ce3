"""The settings that say what the records hold, and how to read them."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import (
    field_validator,
    model_validator,
)

from fairness_core.group_words import PROXY_GROUPS
from fairness_core.limits import MAX_FEATURES, MAX_GROUPS
from fairness_core.spec.operation import known_zone
from fairness_core.spelling import listing
from fairness_core.toml_settings import Choice, Section, Text, Texts

DATE_COUNTS = {
    "excel": (86_400, 25_569),
    "excel_1904": (86_400, 24_107),
    "julian_day": (86_400, 2_440_587.5),
    "sas": (86_400, 3653),
    "sas_datetime": (1, 3653 * 86_400),
    "spss": (1, 141_428 * 86_400),
    "stata_ms": (1e-3, 3653 * 86_400_000),
    "unix_days": (86_400, 0),
    "unix": (1, 0),
    "unix_ms": (1e-3, 0),
    "unix_us": (1e-6, 0),
    "unix_ns": (1e-9, 0),
}
"""Dates that are a count: the seconds in its unit, and its value at the start of 1970."""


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
    minority_share: Text | None = None
    """The minority percentage of that tract, from 0 to 100, in place of the census's."""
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
    loss: Text | None = None
    """The losses incurred over the row's exposure, against which a price is tested. They may
    arrive periods later."""
    claim_count: Text | None = None
    """How many claims make up `loss`. Without it, a row with a loss counts as one claim."""
    probabilities: dict[Text, Text] = {}
    """Group to column: calibrated probabilities from another proxy, in place of ours."""
    contributions: dict[Text, Text] = {}
    """Feature to column: the audited model's own attributions, such as SHAP values."""
    sex: Text | None = None
    """Sex: an attribute to audit, and something that first names carry besides race."""
    age: Text | None = None
    """Age in years, for the same two uses."""
    region: Text | None = None
    """Surnames carry region. The default is the first two digits of the ZIP code or tract."""
    reported_ethnicity: Text | None = None
    """Beside `reported_group`, where that holds race alone. Hispanic of any race is hispanic."""
    asked_probability: Text | None = None
    """The chance with which `disparity survey` drew the person. Empty if they were not asked."""
    co_surname: Text | None = None
    """A second applicant's family name."""
    co_first_name: Text | None = None
    """A second applicant's given name."""
    co_full_name: Text | None = None
    """A second applicant's whole name, in place of the two above."""
    weight: Text | None = None
    """How much a row counts, such as its earned exposure."""
    cluster: Text | None = None
    """Identifies a person or household, whose rows are not independent. Stored only as a hash."""
    officer: Text | None = None
    """Who made the decision: a dealer, broker or loan officer."""
    known_before: Texts = ()
    """Features that were settled before the outcome, however closely they predict it."""
    real_extremes: Texts = ()
    """Columns of amounts whose far or negative values are real, and no mistake of units."""

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.full_name and (self.surname or self.first_name):
            raise ValueError("columns.full_name takes the place of surname and first_name.")
        if self.co_full_name and (self.co_surname or self.co_first_name):
            raise ValueError(
                "columns.co_full_name takes the place of co_surname and co_first_name."
            )
        for key in "co_surname", "co_first_name", "co_full_name":
            if getattr(self, key) and not self.has_names:
                raise ValueError(f"columns.{key} needs the first applicant's name beside it.")
        answers = {"asked_probability": self.reported_group or self.sex}
        for key, beside in (answers | {"reported_ethnicity": self.reported_group}).items():
            if getattr(self, key) and not beside:
                raise ValueError(f"columns.{key} needs columns.reported_group beside it.")
        if self.claim_count and not self.loss:
            raise ValueError("columns.claim_count needs columns.loss beside it.")
        if self.probabilities and not 2 <= len(self.probabilities) <= MAX_GROUPS:
            raise ValueError(f"columns.probabilities needs from 2 to {MAX_GROUPS} groups.")
        if len(self.contributions) > MAX_FEATURES:
            raise ValueError(f"columns.contributions may list at most {MAX_FEATURES} features.")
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
    date_format: Text | None = None
    """How dates are written: a pattern such as "%y%j", or a count such as "sas"."""
    timezone: Text | None = None
    """The time zone in which an instant gets its period. The default is UTC."""

    @field_validator("date_format")
    @classmethod
    def _is_a_format(cls, given: str | None) -> str | None:
        if given is None or given.lower() in DATE_COUNTS:
            return given and given.lower()
        with suppress(ValueError, re.error):
            if datetime.strptime(f"{datetime(2026, 1, 25):{given}}", given).year == 2026:
                return given
        raise ValueError(
            f'files.date_format must be a pattern with a year, such as "%y%j" or "%m%d%Y", or one '
            f"of {listing(DATE_COUNTS)}."
        )

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, given: str | None) -> str | None:
        return given and known_zone("files.timezone", given)


class Source(Section):
    """A database query, in place of files."""

    url_variable: Text
    """The environment variable that holds the database's SQLAlchemy URL."""
    query: Text
    """The SQL that selects the records."""

    @field_validator("url_variable")
    @classmethod
    def _is_a_name(cls, name: str) -> str:
        if not name.isidentifier():
            raise ValueError(
                "source.url_variable is the name of an environment variable, such as "
                '"WAREHOUSE_URL". The URL itself may hold a password, so keep it out of this file.'
            )
        return name
