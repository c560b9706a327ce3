"""audit.toml as a frozen, validated object."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    Field,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from fairness_core.group_words import PROXY_GROUPS, match_group
from fairness_core.limits import MAX_FEATURES, MAX_GROUPS
from fairness_core.spelling import fold, listing
from fairness_core.toml_settings import Choice, Section, Text, Texts, Word, read_toml, validate

# Why a column with one of these roles cannot also be a feature or a segment.
_NOT_A_FACTOR = {
    "id": "it identifies a record, so it explains nothing",
    **dict.fromkeys(
        ("surname", "first_name", "full_name"),
        "names reveal the group, so allowing for them would hide any disparity",
    ),
    "reported_group": "groups cannot be compared among people of one group",
    "probabilities": "it reveals the group, so allowing for it would hide any disparity",
    "truth": "it was not known when the decision was made",
    "outcome": "it would explain itself, and hide any disparity",
}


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


class Files(Section):
    """How to read what the files leave ambiguous."""

    date_order: Annotated[Literal["mdy", "dmy"], Choice] | None = None
    """Whether 01/02/2026 is in January (mdy) or February (dmy)."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark: whether 1,234 is about a thousand (a point) or about one (a comma)."""
    sheet: str | None = None
    """The sheet of a workbook that holds the records."""


class Proxy(Section):
    """How names and places become probabilities."""

    method: Annotated[Literal["blend", "cfpb", "lstm"], Choice] = "blend"
    """All tables and the LSTM; the CFPB's plain BISG recipe; or the LSTM alone."""
    shares: dict[str, float] | None = None
    """Each group's share of the records, if known. Otherwise the shares are estimated."""

    @field_validator("shares")
    @classmethod
    def _add_up(cls, given: dict[str, float] | None) -> dict[str, float] | None:
        if given is None:
            return None
        shares = dict.fromkeys(PROXY_GROUPS, 0.0)
        for word, share in given.items():
            shares[_one_of("proxy.shares", word, PROXY_GROUPS)] += share
        total = sum(shares.values())
        if min(given.values(), default=0) < 0:
            raise ValueError("proxy.shares cannot be below zero.")
        if min(abs(total - 1), abs(total / 100 - 1)) > 0.02:
            raise ValueError(f"proxy.shares add up to {total:g}, not to 1 or 100.")
        # Shares that are already whole stay as they are, so that reading twice changes nothing.
        scale = 1 if abs(total - 1) < 1e-9 else total
        return {group: share / scale for group, share in shares.items()}


class Model(Section):
    """The Bayesian Tarnet and its MC-dropout sample tables."""

    rule: Annotated[Literal["mixture", "paper"], Choice] = "mixture"
    """ "paper" trains on drawn labels, which erases disparity; it is there for comparison."""
    draws: int = Field(100, ge=2, le=1000)
    """How many MC-dropout draws are made."""
    sample_rows: int = Field(1000, ge=0, le=20_000)
    """How many rows keep every draw."""
    max_train_rows: int = Field(200_000, ge=1000)
    """The network trains on a sample of at most this many rows. Estimates use all rows."""
    max_epochs: int = Field(80, ge=1)
    """Training stops here if early stopping has not come first."""
    dropout: float = Field(0.05, gt=0, lt=1)
    """The share of units dropped, in training and in each draw."""
    balance: float = Field(0.01, ge=0)
    """The weight of the Wasserstein term."""
    device: Annotated[Literal["auto", "cpu", "cuda"], Choice] = "auto"
    """Where the network runs. The default is a GPU if there is one."""


class Shift(Section):
    """How true rates are estimated before the truth arrives."""

    quantifier: Annotated[Literal["em", "scaled_average"], Choice] = "em"
    """Expectation maximisation, or the paper's scaled probability average."""
    history: int = Field(6, ge=1, le=60)
    """How many earlier periods, at most, the quantifier learns from."""


class Schedule(Section):
    """When the audit runs by itself."""

    cron: str = "0 6 * * *"
    """Minute, hour, day of the month, month and day of the week."""
    timezone: str = "UTC"
    """The time zone of `cron`, such as America/Chicago."""
    settle_seconds: float = Field(10, ge=0)
    """A file is read only after it has stayed unchanged for this long."""
    stale_after_days: float | None = Field(None, gt=0)
    """When the UI marks the reports as late. The default is one and a half periods."""

    @model_validator(mode="after")
    def _tell_time(self) -> Self:
        if not re.fullmatch(r"@[a-z]+|([\w*/,#?-]+ +){4}[\w*/,#?-]+", self.cron):
            raise ValueError('schedule.cron needs five fields, such as "0 6 * * *".')
        try:
            ZoneInfo(self.timezone)
        except (KeyError, ValueError, OSError):
            raise ValueError(
                f'schedule.timezone "{self.timezone}" is unknown. '
                'Use a name such as "America/Chicago" or "UTC".'
            ) from None
        return self


class Notify(Section):
    """A webhook for changed verdicts and failed runs."""

    webhook: str | None = None
    """The http or https address to post to."""
    timeout_seconds: float = Field(10, gt=0, le=120)
    """How long one attempt may take."""
    retries: int = Field(3, ge=0, le=10)
    """How many more attempts follow a failed one."""

    @field_validator("webhook")
    @classmethod
    def _is_web_address(cls, address: str | None) -> str | None:
        if address is not None and not re.fullmatch(r"(?i)https?://[^\s/?#]+\S*", address):
            raise ValueError(
                "notify.webhook must be an address that starts with https:// or http://."
            )
        return address


class AuditSpec(Section):
    """Everything that one audit.toml says."""

    name: Annotated[Text, StringConstraints(max_length=200)]
    """What reports and the UI call the audit."""
    records: Text
    """A file, folder or glob, relative to the settings file."""
    period: Annotated[Literal["month", "quarter", "year"], Choice] = "month"
    """The span of time that one report covers, if there is a date column."""
    seed: int = Field(0, ge=0, lt=2**32)
    """The same records, settings and seed give the same figures."""
    segments: Texts = ()
    """Columns by whose values the findings are repeated."""
    columns: Columns
    """The [columns] section says which column of the records holds what."""
    outcome: Outcome
    """The [outcome] section names the decision under audit."""
    group_names: dict[str, Word] = {}
    """The file's words for the groups. A word mapped to "" counts as not reported."""
    # After `columns` and `group_names`, which its validator reads.
    reference_group: Text = Field("white", validate_default=True)
    """The group that the others are compared with."""
    policy: Policy = Policy()
    """The thresholds of the verdicts."""
    files: Files = Files()
    """How to read what the files leave ambiguous."""
    proxy: Proxy = Proxy()
    """How names and places become probabilities."""
    model: Model = Model()
    """The Bayesian Tarnet and its sample tables."""
    shift: Shift = Shift()
    """How true rates are estimated before the truth arrives."""
    schedule: Schedule = Schedule()
    """When the audit runs by itself."""
    notify: Notify = Notify()
    """Who is told of changed verdicts and failed runs."""

    @field_validator("reference_group")
    @classmethod
    def _as_stored(cls, word: str, info: ValidationInfo) -> str:
        renamed = info.data.get("group_names", {})
        if word not in renamed.values():
            word = next((new for old, new in renamed.items() if fold(old) == fold(word)), word)
        groups = info.data["columns"].groups if "columns" in info.data else ()
        return _one_of("reference_group", word, groups) if groups else word

    @model_validator(mode="after")
    def _keep_roles_apart(self) -> Self:
        named: dict[str, Any] = self.columns.model_dump() | {"outcome": self.outcome.column}
        roles: dict[str, str] = {}
        for role in _NOT_A_FACTOR:
            key = "outcome.column" if role == "outcome" else f"columns.{role}"
            for name in named[role].values() if role == "probabilities" else [named[role]]:
                if name is None:
                    continue
                if fold(name) in roles and roles[fold(name)] != "columns.id":
                    raise ValueError(f'"{name}" cannot be both {roles[fold(name)]} and {key}.')
                roles[fold(name)] = key
                for use, names in (
                    ("columns.features", named["features"]),
                    ("segments", self.segments),
                ):
                    if fold(name) in map(fold, names):
                        raise ValueError(
                            f'"{name}" is {key} and cannot be in {use}: {_NOT_A_FACTOR[role]}. '
                            f"Take it out of {use}."
                        )
        return self


def _one_of(key: str, word: str, groups: tuple[str, ...]) -> str:
    if group := match_group(word, groups):
        return group
    raise ValueError(f'{key} has "{word}", but the groups are {listing(groups)}.')


def parse_spec(settings: Mapping[str, Any], source: str = "settings") -> AuditSpec:
    """Validate settings laid out as in audit.toml. Messages begin with `source`."""
    return validate(AuditSpec, settings, source)


def load_spec(path: Path | str) -> AuditSpec:
    """Read and validate an audit.toml."""
    return parse_spec(read_toml(Path(path)), str(path))
