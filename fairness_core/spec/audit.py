"""A whole audit.toml: its sections, and what must hold between them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    StringConstraints,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from fairness_core.errors import InputError
from fairness_core.spec.conflicts import faults
from fairness_core.spec.methods import Alternatives, Model, Proxy, Shift, Survey, one_of
from fairness_core.spec.operation import Notify, Schedule
from fairness_core.spec.outcome import Outcome, Policy, Values
from fairness_core.spec.questions import FEMALE, MALE, Attributes, Question, age_groups
from fairness_core.spec.records import Columns, Files, Source
from fairness_core.spec.redlining import Redlining
from fairness_core.spelling import fold, listing
from fairness_core.toml_settings import Choice, Section, Text, Texts, Word, read_toml, validate


class AuditSpec(Section):
    """Everything that one audit.toml says, validated and frozen. `load_spec` reads one.

    Each field is the setting of the same name, and docs/settings.md describes them all.

    Example:
        >>> spec = AuditSpec(
        ...     name="pricing",
        ...     records="quotes.csv",
        ...     columns={"surname": "last_name"},
        ...     outcome={"column": "premium", "favourable": "low"},
        ... )
        >>> spec.reference_group
        'white'
    """

    name: Annotated[Text, StringConstraints(max_length=200)]
    """What reports and the UI call the audit."""
    records: Annotated[str, StringConstraints(strip_whitespace=True)] = ""
    """A file, folder or glob, relative to the settings file."""
    period: Annotated[Literal["month", "quarter", "year"], Choice] = "month"
    """The span of time that one report covers, if there is a date column."""
    seed: int = Field(0, ge=0, lt=2**32)
    """The same records, settings and seed give the same figures."""
    segments: Texts = ()
    """Columns by whose values the findings are repeated."""
    attributes: Attributes = ("race",)
    """What people are compared by: "race", "sex", "age" or "race_sex"."""
    source: Source | None = None
    """A database query, in place of `records`."""
    columns: Columns
    """The [columns] section says which column of the records holds what."""
    outcomes: tuple[Outcome, ...] = ()
    """Several decisions, each under [[outcomes]], in place of [outcome]."""
    outcome: Outcome = Field(None, validate_default=True)
    """The [outcome] section names the decision under audit."""
    only: dict[Text, Values] = {}
    """Column to values: the rows in scope. The others are counted, and are not set aside."""
    missing: dict[Text, Values] = {}
    """Column to the codes that mean "no value" in it."""
    recode: dict[Text, dict[str, Word]] = {}
    """Column to what each of its codes stands for."""
    group_names: dict[str, Word] = {}
    """The file's words for the groups. A word mapped to "" counts as not reported."""
    # After `attributes`, `columns` and `group_names`, which its validator reads.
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
    alternatives: Alternatives = Alternatives()
    """The search for a less discriminatory way to decide."""
    survey: Survey = Survey()
    """Whom to ask for their group."""
    redlining: Redlining | None = None
    """Where a lender lends, against its peers."""
    schedule: Schedule = Schedule()
    """When the audit runs by itself."""
    notify: Notify = Notify()
    """Who is told of changed verdicts and failed runs."""

    @field_validator("outcomes", mode="before")
    @classmethod
    def _in_any_brackets(cls, given: Any) -> Any:
        return [given] if isinstance(given, dict) else given

    @field_validator("outcome", mode="wrap")
    @classmethod
    def _or_first_of_several(
        cls, given: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        several = info.data.get("outcomes")
        if several is None:  # They have a fault of their own, which is the one to report.
            return given
        if given is None and not several:
            raise ValueError("outcome is missing. [outcome] names the decision under audit.")
        if given is not None and several and validate(given) != several[0]:
            raise ValueError("[[outcomes]] takes the place of [outcome]. Keep one or the other.")
        return several[0] if several else validate(given)

    @field_validator("reference_group")
    @classmethod
    def _as_stored(cls, word: str, info: ValidationInfo) -> str:
        renamed = info.data.get("group_names", {})
        if word not in renamed.values():
            word = next((new for old, new in renamed.items() if fold(old) == fold(word)), word)
        attributes = info.data.get("attributes", ("race",))
        if not {"race", "race_sex"} & set(attributes):
            return word.lower()
        if attributes == ("race_sex",) and word.endswith(f"_{MALE}"):
            return word
        groups = info.data["columns"].groups if "columns" in info.data else ()
        return one_of("reference_group", word, groups) if groups else word

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if fault := next(faults(self), None):
            raise ValueError(fault)
        return self

    @property
    def all_outcomes(self) -> tuple[Outcome, ...]:
        return self.outcomes or (self.outcome,)

    @property
    def all_features(self) -> tuple[str, ...]:
        """The features of any outcome, each of which is stored once."""
        return tuple(dict.fromkeys(f for each in self.all_outcomes for f in self.features_of(each)))

    def features_of(self, outcome: Outcome) -> tuple[str, ...]:
        return self.columns.features if outcome.features is None else outcome.features

    def weight_of(self, outcome: Outcome) -> str | None:
        """A ratio's denominator already grows with exposure, so it does not inherit a weight."""
        return outcome.weight or (None if outcome.per else self.columns.weight)

    def stored(self, column: str, outcome: Outcome | None = None) -> str:
        """The stored name of one of an outcome's own columns, `OF_AN_OUTCOME`."""
        return f"{column}:{(outcome or self.outcome).label}" if self.outcomes else column

    @property
    def filtered_by(self) -> list[str]:
        """The columns whose values put rows out of the first outcome's scope."""
        undecided = [self.outcome.column] * (self.outcome.blank == "undecided")
        return list(
            dict.fromkeys([*self.only, *self.outcome.only, *self.outcome.cut_by, *undecided])
        )

    @property
    def tests_losses(self) -> bool:
        """Whether some outcome is a price to hold against `columns.loss`."""
        return bool(self.columns.loss) and any(each.is_price for each in self.all_outcomes)

    @property
    def by_race(self) -> bool:
        return "race" in self.attributes or "race_sex" in self.attributes

    @property
    def by_sex(self) -> bool:
        return "sex" in self.attributes or "race_sex" in self.attributes

    @property
    def minority_share(self) -> str | None:
        """The column of the audit's own records that holds the place's minority percentage."""
        shared = self.redlining and not self.redlining.peers and self.redlining.minority_share
        return self.columns.minority_share or shared or None

    @property
    def keeps_ungrouped(self) -> bool:
        """Whether rows may lack a race and are stored all the same, to be compared by place."""
        has_place = self.minority_share or self.columns.tract or self.columns.zip
        return "race" in self.attributes and bool(has_place) and not self.proxies_race

    @property
    def proxies_race(self) -> bool:
        return self.by_race and self.columns.has_names and not self.columns.probabilities

    @property
    def proxies_sex(self) -> bool:
        return self.by_sex and bool(self.columns.first_name or self.columns.full_name)

    @property
    def uses_proxy(self) -> bool:
        return self.proxies_race or self.proxies_sex

    @property
    def validates_score(self) -> bool:
        """Whether there is a truth to test the outcome against, or a score to try cutoffs on."""
        outcome = self.outcome
        tried = outcome.cutoffs or (outcome.threshold is not None and not outcome.is_money)
        return not outcome.per and bool(self.columns.truth or tried)

    @property
    def questions(self) -> list[Question]:
        return [Question(each.label, by) for each in self.all_outcomes for by in self.attributes]

    @property
    def question(self) -> Question:
        """The first question, which after `asking` is the only one."""
        return self.questions[0]

    @property
    def attribute(self) -> str:
        return self.attributes[0]

    @property
    def question_count(self) -> int:
        """How many questions the verdicts are corrected for. `asking` leaves it as it is."""
        return max(self.policy.questions, len(self.questions))

    def asking(self, question: Question) -> Self:
        """The settings of one question: its outcome, attribute, features, weight and reference.

        An attribute cannot explain its own gap, so its column is no feature or segment here.
        """
        (outcome,) = (each for each in self.all_outcomes if each.label == question.outcome)
        own = {"sex": self.columns.sex, "race_sex": self.columns.sex, "age": self.columns.age}
        itself = fold(own.get(question.attribute) or "")
        features = tuple(name for name in self.features_of(outcome) if fold(name) != itself)
        codes = tuple(n for n in self.columns.categorical if fold(n) in map(fold, features))
        if outcome.features is not None:
            outcome = outcome.model_copy(update={"features": features})
        columns: dict[str, Any] = {
            "features": features,
            "categorical": codes,
            "weight": self.weight_of(outcome),
        }
        if question.outcome != self.outcome.label:
            columns["contributions"] = {}  # They are of one model, that of the first outcome.
        # Redlining is about no outcome, so one report holds it: the first by race, if any.
        holder = min(self.questions, key=lambda each: each.attribute != "race")
        columns["minority_share"] = self.minority_share
        update = {
            "redlining": self.redlining if question == holder else None,
            "attributes": (question.attribute,),
            "outcome": outcome,
            "outcomes": (outcome,) if self.outcomes else (),
            "columns": self.columns.model_copy(update=columns),
            "segments": tuple(name for name in self.segments if fold(name) != itself),
            "reference_group": self._reference(question.attribute),
            "policy": self.policy.model_copy(update={"questions": self.question_count}),
        }
        return self.model_copy(update=update)

    def question_about(self, outcome: str | None, attribute: str | None) -> Question:
        """The first question with this outcome and attribute, where either is given."""
        for each in self.questions:
            if fold(outcome or each.outcome) == fold(each.outcome) and (
                fold(attribute or each.attribute) == fold(each.attribute)
            ):
                return each
        outcomes = listing(each.label for each in self.all_outcomes)
        raise InputError(f"The audit asks only about {outcomes}, by {listing(self.attributes)}.")

    def _reference(self, attribute: str) -> str:
        stated = self.reference_group
        if attribute in ("race", "race_sex"):
            suffix = f"_{MALE}" if attribute == "race_sex" else ""
            return stated.removesuffix(suffix) + suffix
        other, usual = (FEMALE, MALE) if attribute == "sex" else age_groups(self.policy.age_cut)
        return other if stated == other else usual


def parse_spec(settings: Mapping[str, Any], source: str = "settings") -> AuditSpec:
    """Validate settings laid out as in audit.toml. Messages begin with `source`."""
    return validate(AuditSpec, settings, source)


def load_spec(path: Path | str) -> AuditSpec:
    """Read and validate an audit.toml.

    Args:
        path: The settings file.

    Returns:
        Its settings, with the defaults filled in.

    Raises:
        InputError: The file cannot be read, or a setting is wrong. Each fault is named.

    Example:
        >>> from tempfile import TemporaryDirectory
        >>> text = '''
        ... name = "pricing"
        ... records = "quotes.csv"
        ... columns.surname = "last_name"
        ... outcome = { column = "premium", favourable = "low" }
        ... '''
        >>> with TemporaryDirectory() as folder:
        ...     _ = (path := Path(folder, "audit.toml")).write_text(text)
        ...     spec = load_spec(path)
        >>> spec.outcome.column
        'premium'
    """
    return parse_spec(read_toml(Path(path)), str(path))
