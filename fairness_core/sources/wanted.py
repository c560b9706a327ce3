"""What the settings ask of the files: which columns, and how many different values in each."""

from typing import Any, NamedTuple

from fairness_core.data import columns as stored
from fairness_core.limits import MAX_GROUPS, MAX_LEVELS, MAX_SEGMENTS
from fairness_core.sources.file_records import Kind
from fairness_core.spec import AuditSpec

_FOR_READING = {"period", "segments", "attributes", "columns", "only", "missing", "files"}
_FOR_READING |= {"recode", "group_names", "reference_group"}
_OF_AN_OUTCOME = {"name", "column", "kind", "positive", "features", "only", "amount", "per"}


def reading_settings(spec: AuditSpec) -> dict[str, Any]:
    """The settings on which the reading of a file depends."""
    return spec.model_dump(include=_FOR_READING) | {
        "outcomes": {
            spec.stored(stored.OUTCOME, outcome): outcome.model_dump(include=_OF_AN_OUTCOME)
            for outcome in spec.all_outcomes
        },
        "challengers": spec.alternatives.challengers,
    }


def wanted_columns(spec: AuditSpec) -> dict[str, str]:
    """Every column that the settings name, with the first setting that does."""
    wanted = {spec.outcome.column: "outcome.column"}
    for key, value in spec.columns.model_dump(exclude={"categorical"}, exclude_none=True).items():
        names = value.values() if isinstance(value, dict) else value
        for name in [value] if isinstance(value, str) else names:
            wanted.setdefault(name, f"columns.{key}")
    return wanted | {name: "segments" for name in spec.segments if name not in wanted}


class WordColumn(NamedTuple):
    """A column of the user's that is stored as words, and the setting that names it."""

    name: str
    setting: str
    limit: int

    @property
    def too_many(self) -> str:
        return (
            f'"{self.name}" has more than {self.limit:,} different values, which is the limit for '
            f"{self.setting}. Merge them into fewer, or take the column out of the settings."
        )


def word_columns(spec: AuditSpec, kinds: dict[str, Kind]) -> dict[str, WordColumn]:
    """The columns that are stored as words, by their stored names."""
    columns = spec.columns
    uses = [
        (stored.FEATURE + name, name, "columns.features", MAX_LEVELS)
        for name, kind in kinds.items()
        if kind == "category"
    ]
    uses += [(stored.SEGMENT + name, name, "segments", MAX_SEGMENTS) for name in spec.segments]
    roles = [
        (stored.REPORTED_GROUP, columns.reported_group, "columns.reported_group", MAX_GROUPS),
        (stored.SEX, columns.sex, "columns.sex", MAX_SEGMENTS),
        (stored.REGION, columns.region, "columns.region", MAX_LEVELS),
    ]
    return {
        column: WordColumn(name, key, limit) for column, name, key, limit in [*uses, *roles] if name
    }


def stray_remark(name: str, kind: str) -> str:
    """What is said of the cells of a numeric or yes-or-no column that hold something else."""
    due = "a number" if kind == "number" else "0, 1, yes or no"
    return f'"{name}" is not {due}, and is taken as missing'
