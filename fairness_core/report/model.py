"""One period's report, exactly as report.json stores it."""

import platform
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field

from fairness_core.evidence import Evidence
from fairness_core.loss_results import LossTests
from fairness_core.monitoring.shift_and_trend_results import (
    Basis,
    Hindsight,
    PeriodResults,
    PrevalenceShift,
    Yardstick,
)
from fairness_core.proxy.diagnostics import Calibration, ProxySummary
from fairness_core.redlining_results import RedliningResult
from fairness_core.regression_results import RegressionTables, Sensitivity
from fairness_core.remedies.search_and_survey_results import Alternatives, SurveyPlan
from fairness_core.results import (
    Bounds,
    Check,
    Drivers,
    Estimate,
    Finding,
    Officers,
    Places,
    Result,
    Segment,
    SetAside,
    Training,
)
from fairness_core.score_results import Cutoff, ScoreNotes
from fairness_core.spec import Columns, Model, Outcome, Policy, Proxy, Question, Shift

PACKAGES = ("disparity-audit", "numpy", "pandas", "pyarrow", "scikit-learn", "scipy", "torch")


class Rows(Result):
    """How many rows the period has. Each one read was audited, set aside or out of scope."""

    read: int
    audited: int
    set_aside: int
    out_of_scope: int = Field(0, exclude_if=lambda count: not count)
    """Absent if there are none."""


class RecordNotes(Result):
    """What else reading the records found."""

    set_aside: dict[str, int] = {}
    """The period's rows that were set aside, by reason."""
    undated: dict[str, int] = {}
    """Rows of the audit's files that belong to no period, by reason. `rows` leaves them out."""
    reported: int = 0
    """Audited rows with a reported group."""
    with_truth: int = 0
    """Audited rows whose truth has arrived."""
    notices: list[str] = []
    filtered_by: list[str] = Field([], exclude_if=lambda columns: not columns)
    """The columns under `only`, if any. Their values are left out, since they could be ids."""


class Settings(Result):
    """The settings that shape the figures. Paths and the webhook's address are left out."""

    reference_group: str
    segments: tuple[str, ...] = ()
    columns: Columns
    outcome: Outcome
    policy: Policy
    proxy: Proxy
    model: Model
    shift: Shift


class TrueRates(Result):
    """Where the `prevalence` and `pe_gap` rows come from, and how good they proved."""

    basis: Basis = "unknown"
    truth_arrived: float | None = None
    """The share of the records whose truth is known. Null if the audit has no truth column."""
    hindsight: list[Hindsight] = []
    yardstick: Yardstick | None = None


class Provenance(Result):
    """What the figures were made from. It holds no clock time: equal inputs, equal bytes."""

    inputs: dict[str, str] = {}
    """SHA-256 of each file that has rows in the period."""
    records: str | None = None
    """A hash of the period's records as they were read, whatever the files' spelling."""
    tables: dict[str, str] = {}
    """A hash of each table and trained model behind the proxy."""
    settings: str | None = None
    """A hash of the settings."""
    model: str | None = None
    """A hash of the trained Tarnet."""
    seed: int = 0
    versions: dict[str, str] = {}
    """Of Python, this product and the libraries that compute the figures."""


def _only_question(fields: dict[str, Any]) -> Question:
    """For a stored report without the field, whose audit asked one question."""
    return Question(fields["settings"].outcome.label, "race")


def _names_were_seen_to_leak(fields: dict[str, Any]) -> bool:
    """For a stored report without the field, which said so only in a check."""
    return fields["membership"] == "proxied" and any(
        check.name == "name_independence" and not check.passed and name.startswith("z_")
        for check in fields["checks"]
        for name in check.figures
    )


class Report(Result):
    """Everything that one audit found in one period. It describes groups, never a person."""

    format: Literal[1] = 1
    audit: str
    period: str
    rows: Rows
    estimates: list[Estimate]
    findings: list[Finding]
    checks: list[Check]
    provenance: Provenance
    settings: Settings
    groups: list[str]
    """Every group, the reference included."""
    membership: Literal["reported", "assisted", "proxied"]
    """Whether groups were known for all records, for enough to correct the proxy, or not."""
    question: Question = Field(default_factory=_only_question)
    """The outcome, by its name or else its column, and the attribute that the groups are of."""
    names_leak: bool = Field(default_factory=_names_were_seen_to_leak)
    """The figures rest on names, and these carry more than the group: read the ranges."""
    sampled_rows: int | None = None
    """In a large period, the size of the seeded sample on which the supporting models were fitted.
    Every figure with a verdict is still summed over every record."""
    evidence: list[Evidence] = []
    """What each finding was judged on, and what a trend pools."""
    records: RecordNotes = RecordNotes()
    drivers: Drivers = Drivers()
    regression: RegressionTables | None = None
    sensitivity: list[Sensitivity] = []
    """How strong an omitted factor must be to erase each adjusted gap."""
    set_aside: SetAside | None = None
    officers: Officers | None = None
    places: Places | None = None
    redlining: RedliningResult | None = None
    """Of the period's year. Of a review's reports, the first by race holds it."""
    losses: LossTests | None = None
    """Present if the outcome is a price, and the audit has `columns.loss`."""
    segments: list[Segment] = []
    bounds: Bounds | None = None
    true_rates: TrueRates = TrueRates()
    shift: PrevalenceShift | None = None
    cutoffs: list[Cutoff] = []
    """A score's rates at each of `outcome.cutoffs`, or else at its deciles."""
    scores: ScoreNotes | None = None
    proxy: ProxySummary | None = None
    calibration: Calibration | None = None
    training: Training | None = None
    alternatives: Alternatives | None = None
    """With `survey`: present only if it was asked for before the report was made."""
    survey: SurveyPlan | None = None

    model_config = ConfigDict(title="disparity-audit report")

    @classmethod
    def load(cls, path: Path | str) -> "Report":
        return cls.model_validate_json(Path(path).read_bytes())

    def to_json(self) -> str:
        return self.model_dump_json(indent=1) + "\n"

    def __repr__(self) -> str:
        from fairness_core.report.notebook import as_text

        return as_text(self)

    __str__ = __repr__

    def _repr_html_(self) -> str:
        from fairness_core.report.notebook import as_html

        return as_html(self)

    @property
    def remedies(self) -> list[Alternatives | SurveyPlan]:
        return [each for each in (self.alternatives, self.survey) if each is not None]

    @property
    def compared(self) -> list[str]:
        """The groups that are compared with the reference."""
        return [group for group in self.groups if group != self.settings.reference_group]

    @property
    def not_assessed(self) -> list[str]:
        """The groups that could not be found or shown, for which the headline does not speak."""
        unseen = {f.group for f in self.findings if f.measure == "raw_gap" and not f.assessed}
        found = {f.group for f in self.findings if f.verdict == "disparity"}
        return [group for group in self.compared if group in unseen - found]

    @property
    def assessed(self) -> list[str]:
        """The compared groups for which the headline speaks."""
        unseen = self.not_assessed
        return [group for group in self.compared if group not in unseen]

    @property
    def has_disparity(self) -> bool:
        """Whether any finding is a disparity, in the whole, in a segment or in a market."""
        if self.redlining and self.redlining.verdict == "disparity":
            return True
        findings = self.findings + [f for segment in self.segments for f in segment.findings]
        return any(finding.verdict == "disparity" for finding in findings)

    @property
    def results(self) -> PeriodResults:
        """The rows from which a trend is built."""
        return PeriodResults(
            estimates=self.estimates,
            findings=self.findings,
            checks=self.checks,
            shared_clusters=self.shift.shared_clusters if self.shift else {},
            evidence=self.evidence,
        )

    def headline(self, measure: str, group: str) -> Estimate | None:
        return headline_of(self.estimates, measure, group)

    def headlines(self, measures: Iterable[str]) -> list[Estimate]:
        """The headline rows of these measures, in their order."""
        return [e for m in measures for e in self.estimates if e.headline and e.measure == m]

    def finding(self, measure: str, group: str) -> Finding | None:
        return next((f for f in self.findings if (f.measure, f.group) == (measure, group)), None)


def headline_of(estimates: list[Estimate], measure: str, group: str) -> Estimate | None:
    rows = (e for e in estimates if e.headline and (e.measure, e.group) == (measure, group))
    return next(rows, None)


def installed_versions() -> dict[str, str]:
    """The versions that a report records, read without importing the packages."""
    return {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}
