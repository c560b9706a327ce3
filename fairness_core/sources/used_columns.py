"""The columns that the settings use, by role, and the most values that each may have."""

from typing import Any, NamedTuple

from fairness_core.data import columns as stored
from fairness_core.limits import MAX_GROUPS, MAX_LEVELS, MAX_OFFICERS, MAX_SEGMENTS
from fairness_core.sources.file_records import Kind
from fairness_core.spec import AuditSpec
from fairness_core.spelling import fold

_FOR_READING = {"period", "segments", "attributes", "columns", "only", "missing", "files"}
_FOR_READING |= {"recode", "group_names", "reference_group"}
_OF_AN_OUTCOME = {"name", "column", "kind", "positive", "features", "only", "amount", "per"}
_OF_AN_OUTCOME |= {"weight", "blank", "at_least", "below", "match_on", "reasons"}


def reading_settings(spec: AuditSpec) -> dict[str, Any]:
    """The settings on which the reading of a file depends."""
    queried = spec.redlining and not spec.redlining.peers
    return spec.model_dump(include=_FOR_READING) | {
        "outcomes": {
            spec.stored(stored.OUTCOME, outcome): outcome.model_dump(include=_OF_AN_OUTCOME)
            for outcome in spec.all_outcomes
        },
        "amounts": [outcome.label for outcome in spec.all_outcomes if outcome.is_stated_amount],
        "percents": [outcome.one_percent for outcome in spec.all_outcomes],
        "minority_share": spec.minority_share,
        # A query keeps only the columns that are asked for.
        "market": spec.source and queried and market_columns(spec),
        "prices": spec.columns.loss and [outcome.is_price for outcome in spec.all_outcomes],
        "challengers": spec.alternatives.challengers,
        "rare_below": spec.columns.reported_group and spec.policy.min_cell,
    }


def wanted_columns(spec: AuditSpec) -> dict[str, str]:
    """Every column that the settings name, with the first setting that does."""
    roles = spec.columns.model_dump(exclude={"categorical"})
    settings = [
        *(("outcome.column", outcome.column) for outcome in spec.all_outcomes),
        *((f"columns.{key}", value) for key, value in roles.items()),
        ("redlining.minority_share", spec.minority_share),
        ("segments", spec.segments),
        ("alternatives.challengers", spec.alternatives.challengers),
        *((f"[{key}]", list(getattr(spec, key))) for key in ("only", "missing", "recode")),
    ]
    for outcome in spec.all_outcomes:
        keys = ("features", "amount", "per", "weight", "match_on", "reasons")
        settings += [(f"outcome.{key}", getattr(outcome, key)) for key in keys]
        for key in "only", "at_least", "below":
            settings += [(f"outcome.{key}", list(getattr(outcome, key)))]
    wanted: dict[str, str] = {}
    for setting, value in settings:
        names = value.values() if isinstance(value, dict) else value or ()
        for name in [value] if isinstance(value, str) else names:
            wanted.setdefault(name, setting)
    return wanted


def market_columns(spec: AuditSpec) -> dict[str, list[str]]:
    """For each column that redlining reads: the name that is stated, or else its defaults."""
    settings, own = spec.redlining, spec.columns
    assert settings
    defaults: dict[str, list[str | None]] = {
        "lender_column": ["lei", "respondent_id"],
        "market": ["derived_msa-md", "msamd", "county_code"],
        "minority_share": [own.minority_share],
        "tract": [own.tract, "census_tract"],
        "date": [own.date, "activity_year", "as_of_year", "action_taken_date"],
        "action": ["action_taken"],
        "id": [None if settings.peers else own.id],
    }
    return {
        role: [stated] if (stated := getattr(settings, role, None)) else list(filter(None, names))
        for role, names in defaults.items()
    } | {f"only:{name}": [name] for name in settings.only}


def late_columns(spec: AuditSpec) -> list[str]:
    """The columns that may be filled in periods later: the truth, and the losses."""
    columns = spec.columns
    return [name for name in (columns.truth, columns.loss, columns.claim_count) if name]


def optional_columns(spec: AuditSpec) -> list[str]:
    """The columns that some files may lack: the late ones, a survey's, and the challengers."""
    columns = spec.columns
    answers = columns.reported_group or columns.sex
    survey = [columns.asked_probability, answers] * bool(columns.asked_probability)
    names = (*late_columns(spec), *survey, *spec.alternatives.challengers)
    return [name for name in names if name]


def amount_columns(spec: AuditSpec, kinds: dict[str, Kind]) -> dict[str, str]:
    """The user's name for each stored column of amounts, in which a code would pass for one."""
    named: dict[str, str | None] = {}
    for outcome in spec.all_outcomes:
        amounts = {stored.PER: outcome.per, stored.AMOUNT: outcome.amount}
        amounts |= {stored.WEIGHT: spec.weight_of(outcome)}
        amounts |= {stored.OUTCOME: outcome.column} if outcome.kind == "continuous" else {}
        named |= {spec.stored(column, outcome): name for column, name in amounts.items()}
    named |= {stored.FEATURE + name: name for name, kind in kinds.items() if kind == "number"}
    return {column: name for column, name in named.items() if name}


def number_columns(spec: AuditSpec, kinds: dict[str, Kind]) -> list[str]:
    """The user's columns that may have a decimal mark."""
    columns = spec.columns
    others = [columns.age, columns.asked_probability, *columns.probabilities.values()]
    others.append(spec.minority_share)
    others += [name for outcome in spec.all_outcomes for name in outcome.cut_by]
    others += [columns.loss, columns.claim_count]
    others += columns.contributions.values()
    names = [*amount_columns(spec, kinds).values(), *others, *spec.alternatives.challengers]
    return [name for name in names if name]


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
        (stored.SEX, None if spec.by_sex else columns.sex, "columns.sex", MAX_SEGMENTS),
        (stored.OFFICER, columns.officer, "columns.officer", MAX_OFFICERS),
        (stored.REGION, columns.region, "columns.region", MAX_LEVELS),
    ]
    return {key: WordColumn(name, setting, n) for key, name, setting, n in [*uses, *roles] if name}


def like_an_id(name: str, setting: str) -> str:
    return (
        f'"{name}" has a different value in nearly every row, like an id or a name, so it '
        f"can explain nothing. Take it out of {setting}."
    )


def unknown_word_remark(name: str) -> str:
    """What is said of the cells of a column of sex or ethnicity that hold some other word."""
    return f'"{name}" holds a word or code that is not known, and is taken as not reported'


def stray_remark(name: str, kind: str) -> str:
    """What is said of the cells of a numeric or yes-or-no column that hold something else."""
    due = "a number" if kind == "number" else "0, 1, yes or no"
    return f'"{name}" is not {due}, and is taken as missing'


def is_stated_code(spec: AuditSpec, feature: str) -> bool:
    """Whether the settings make the feature categorical, whatever it holds."""
    return is_place(spec, feature) or fold(feature) in map(fold, spec.columns.categorical)


def is_place(spec: AuditSpec, name: str) -> bool:
    return fold(name) in (fold(spec.columns.zip or ""), fold(spec.columns.tract or ""))
