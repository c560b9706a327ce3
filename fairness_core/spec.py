"""audit.toml as a frozen, validated object."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Section(BaseModel):
    """Settings that cannot change once read, and that refuse unknown keys."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )


class Columns(Section):
    """Which column of the records holds what."""

    id: str | None = None
    """Identifies a record. Used only to find duplicates, and never stored."""
    surname: str | None = None
    first_name: str | None = None
    full_name: str | None = None
    """One column with "Last, First" or "First Last", in place of the two above."""
    zip: str | None = None
    tract: str | None = None
    date: str | None = None
    """Puts each record in a period. Without it there is one period, "all"."""
    features: tuple[str, ...] = ()
    """The legitimate factors, numeric or categorical."""
    categorical: tuple[str, ...] = ()
    """Features whose numbers are codes, not amounts."""
    reported_group: str | None = None
    """The group, known for all rows, some or none."""
    truth: str | None = None
    """What the decision tried to predict, 0 or 1. It may arrive periods later."""
    probabilities: dict[str, str] = {}
    """Group to column: calibrated probabilities from another proxy, in place of ours."""
    sex: str | None = None
    """First names carry sex; naming the column takes that out of the estimates."""
    age: str | None = None
    """First names carry age, too."""
    region: str | None = None
    """Surnames carry region. The default is the first two digits of the ZIP code or tract."""

    @property
    def has_names(self) -> bool:
        return bool(self.surname or self.full_name)


class Outcome(Section):
    """The decision under audit."""

    column: str
    kind: Literal["continuous", "binary"] = "continuous"
    positive: str | None = None
    """The word that counts as 1 in a binary outcome, where it is not 1, yes or true."""
    favourable: Literal["low", "high"]
    """Which end of the outcome a person would want."""
    threshold: float | None = None
    """At or above it, a continuous outcome is a positive decision."""
    predicts: Literal[0, 1] = 1
    """The truth that a positive decision predicts: 0 for an approval against "defaulted"."""

    @property
    def has_decision(self) -> bool:
        return self.kind == "binary" or self.threshold is not None


class Policy(Section):
    """The user's thresholds. None of them is a legal standard."""

    min_impact_ratio: float = Field(0.8, gt=0, le=1)
    pe_tolerance: float = Field(0.05, gt=0)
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

    date_order: Literal["mdy", "dmy"] | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None


class Proxy(Section):
    """How names and places become probabilities."""

    method: Literal["blend", "cfpb", "lstm"] = "blend"
    """All tables and the LSTM; the CFPB's plain BISG recipe; or the LSTM alone."""
    shares: dict[str, float] | None = None
    """Each group's share of the records, if known. Otherwise the shares are estimated."""


class Model(Section):
    """The Bayesian Tarnet and its MC-dropout sample tables."""

    rule: Literal["mixture", "paper"] = "mixture"
    """ "paper" trains on drawn labels, which erases disparity; it is there for comparison."""
    draws: int = Field(100, ge=2, le=1000)
    sample_rows: int = Field(1000, ge=0, le=20_000)
    """How many rows keep every draw."""
    max_train_rows: int = Field(200_000, ge=1000)
    max_epochs: int = Field(80, ge=1)
    dropout: float = Field(0.1, gt=0, lt=1)
    balance: float = Field(0.01, ge=0)
    """The weight of the Wasserstein term."""
    device: Literal["auto", "cpu", "cuda"] = "auto"


class Shift(Section):
    """How true rates are estimated before the truth arrives."""

    quantifier: Literal["em", "scaled_average"] = "em"
    history: int = Field(6, ge=1, le=60)
    """How many earlier periods, at most, the quantifier learns from."""


class Schedule(Section):
    """When the audit runs by itself."""

    cron: str = "0 6 * * *"
    timezone: str = "UTC"
    settle_seconds: float = Field(10, ge=0)
    """A file is read only after it has stayed unchanged for this long."""
    stale_after_days: float | None = Field(None, gt=0)
    """When the UI marks the reports as late. The default is one and a half periods."""


class Notify(Section):
    """A webhook for changed verdicts and failed runs."""

    webhook: str | None = None
    timeout_seconds: float = Field(10, gt=0, le=120)
    retries: int = Field(3, ge=0, le=10)


class AuditSpec(Section):
    """Everything that one audit.toml says."""

    name: str
    records: str
    """A file, folder or glob, relative to the settings file."""
    period: Literal["month", "quarter", "year"] = "month"
    reference_group: str = "white"
    seed: int = Field(0, ge=0, lt=2**32)
    segments: tuple[str, ...] = ()
    """Columns by whose values the findings are repeated."""
    columns: Columns
    outcome: Outcome
    group_names: dict[str, str] = {}
    """The file's words for the groups."""
    policy: Policy = Policy()
    files: Files = Files()
    proxy: Proxy = Proxy()
    model: Model = Model()
    shift: Shift = Shift()
    schedule: Schedule = Schedule()
    notify: Notify = Notify()


def load_spec(path: Path) -> AuditSpec:
    """Read and validate an audit.toml."""
    import tomllib

    return AuditSpec.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
