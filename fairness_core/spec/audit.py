"""A whole audit.toml: its sections, and what must hold between them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from fairness_core.spec.methods import Model, Proxy, Shift, one_of
from fairness_core.spec.operation import Notify, Schedule
from fairness_core.spec.outcome import Outcome, Policy
from fairness_core.spec.records import Columns, Files
from fairness_core.spelling import fold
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
        return one_of("reference_group", word, groups) if groups else word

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


def parse_spec(settings: Mapping[str, Any], source: str = "settings") -> AuditSpec:
    """Validate settings laid out as in audit.toml. Messages begin with `source`."""
    return validate(AuditSpec, settings, source)


def load_spec(path: Path | str) -> AuditSpec:
    """Read and validate an audit.toml."""
    return parse_spec(read_toml(Path(path)), str(path))
