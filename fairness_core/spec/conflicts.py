"""Settings that are each valid, but cannot stand together."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fairness_core.limits import MAX_FEATURES, MAX_OUTCOMES
from fairness_core.spec.outcome import Outcome
from fairness_core.spec.questions import FEMALE, MALE, age_groups
from fairness_core.spelling import fold, listing

if TYPE_CHECKING:
    from fairness_core.spec.audit import AuditSpec

_NAMES = ("surname", "first_name", "full_name", "co_surname", "co_first_name", "co_full_name")
_REPORTED = ("reported_group", "reported_ethnicity")
# Why a column with one of these roles cannot also be a feature or a segment.
_NOT_A_FACTOR = {
    "id": "it identifies a record, so it explains nothing",
    "cluster": "it identifies a person, so it explains nothing",
    **dict.fromkeys(
        _NAMES, "names reveal the group, so allowing for them would hide any disparity"
    ),
    **dict.fromkeys(_REPORTED, "groups cannot be compared among people of one group"),
    "probabilities": "it reveals the group, so allowing for it would hide any disparity",
    "asked_probability": "it was worked out from the names and the outcome",
    "truth": "it was not known when the decision was made",
    "loss": "it was not known when the price was set",
    "claim_count": "it was not known when the price was set",
    "contributions": "it is a part of the outcome, so allowing for it would hide any disparity",
    "outcome": "it would explain itself, and hide any disparity",
}
_MAY_BE_ANY_COLUMN = ("columns.id", "columns.cluster")


def faults(spec: "AuditSpec") -> Iterator[str]:
    """A message for each conflict, the most basic first."""
    if spec.records and spec.source:
        yield "[source] takes the place of records. Keep one or the other."
    if not (spec.records or spec.source):
        yield "records is missing. A file, folder or glob, relative to the settings file."
    yield from _of_attributes(spec)
    yield from _of_outcomes(spec)
    yield from _of_redlining(spec)
    for outcome in spec.all_outcomes:
        yield from _of_roles(spec, outcome)
        yield from _of_filters(spec, outcome)
        yield from _of_review(spec, outcome)


def _of_attributes(spec: "AuditSpec") -> Iterator[str]:
    columns = spec.columns
    if spec.by_race and not (columns.has_names or columns.reported_group or columns.probabilities):
        yield (
            "[columns] needs surname, full_name, reported_group or probabilities, "
            "or nothing tells the groups apart."
        )
    if columns.first_name and not (columns.surname or spec.by_sex):
        yield "columns.first_name needs columns.surname beside it."
    if spec.by_sex and not (columns.sex or columns.first_name or columns.full_name):
        yield "To audit by sex, [columns] needs sex, first_name or full_name."
    if "age" in spec.attributes and not columns.age:
        yield "To audit by age, [columns] needs age."
    groups = [FEMALE, MALE] * spec.by_sex
    groups += age_groups(spec.policy.age_cut) * ("age" in spec.attributes)
    if not spec.by_race and spec.reference_group not in ("white", *groups):
        yield f'reference_group has "{spec.reference_group}", but the groups are {listing(groups)}.'


def _of_outcomes(spec: "AuditSpec") -> Iterator[str]:
    if len(spec.outcomes) > MAX_OUTCOMES:
        yield f"An audit may have at most {MAX_OUTCOMES} [[outcomes]]."
    names = Counter(fold(outcome.label) for outcome in spec.outcomes)
    for outcome in spec.outcomes:
        if names[fold(outcome.label)] > 1:
            yield f'Two outcomes are called "{outcome.label}". Give each a name of its own.'
    if spec.columns.loss and not spec.tests_losses:
        yield (
            "columns.loss needs a premium to test: an outcome that is an amount, with favourable = "
            '"low". For a yes-or-no result, such as a default, use columns.truth.'
        )
    for outcome in spec.all_outcomes:
        if outcome.loss_cap and not (spec.columns.loss and outcome.is_price):
            yield "outcome.loss_cap is for a premium, and needs columns.loss."
    if len(spec.all_features) > MAX_FEATURES:
        yield f"columns.features may list at most {MAX_FEATURES} columns."
    features = set(map(fold, [*spec.columns.features, *spec.all_features]))
    if stray := [name for name in spec.columns.categorical if fold(name) not in features]:
        yield f"columns.categorical has {listing(stray)}: list it in features too."


def _of_redlining(spec: "AuditSpec") -> Iterator[str]:
    """Markets are printed, so they must not be people."""
    market = spec.redlining and spec.redlining.market
    for role in ("id", "cluster", *_NAMES) if market else ():
        if fold(market or "") in map(fold, _named(spec, role)):
            yield f'"{market}" cannot be both columns.{role} and redlining.market.'


def _of_roles(spec: "AuditSpec", outcome: Outcome) -> Iterator[str]:
    """One column in two roles, or in a role that rules it out as a factor."""
    listed = (
        "columns.features" if outcome.features is None else f'the features of "{outcome.label}"'
    )
    factors = {listed: spec.features_of(outcome), "segments": spec.segments}
    taken: dict[str, str] = {}
    for role, why in _NOT_A_FACTOR.items():
        key = "outcome.column" if role == "outcome" else f"columns.{role}"
        challengers = () if role == "outcome" else spec.alternatives.challengers
        for name in [outcome.column] if role == "outcome" else _named(spec, role):
            if taken.get(fold(name), "columns.id") not in _MAY_BE_ANY_COLUMN:
                yield f'"{name}" cannot be both {taken[fold(name)]} and {key}.'
            taken[fold(name)] = key
            for use, names in (factors | {"alternatives.challengers": challengers}).items():
                if fold(name) in map(fold, names):
                    yield f'"{name}" is {key} and cannot be in {use}: {why}. Take it out of {use}.'
    sizes = {"columns.weight": spec.columns.weight, "outcome.weight": outcome.weight}
    for key, size in (sizes | {"outcome.per": outcome.per}).items():
        if size and fold(size) in taken:
            yield f'"{size}" cannot be both {taken[fold(size)]} and {key}.'


def _of_filters(spec: "AuditSpec", outcome: Outcome) -> Iterator[str]:
    roles = [*_NAMES, *_REPORTED, "probabilities"] * spec.by_race
    roles += ["sex", "first_name", "full_name"] * spec.by_sex + ["age"] * ("age" in spec.attributes)
    protected = {fold(name): role for role in roles for name in _named(spec, role)}
    choosers = {"[only]": [*spec.only, *outcome.only], "outcome.match_on": outcome.match_on}
    choosers |= {"outcome.at_least": [*outcome.at_least], "outcome.below": [*outcome.below]}
    for key, names in choosers.items():
        for name in (name for name in names if fold(name) in protected):
            yield (
                f'"{name}" is columns.{protected[fold(name)]} and cannot be in {key}: choosing '
                "rows by the attribute under audit would leave out those to be compared."
            )
    for name, values in [*spec.only.items(), *outcome.only.items()]:
        if not values:
            yield f'[only] lists no values for "{name}", so it matches no row.'


def _of_review(spec: "AuditSpec", outcome: Outcome) -> Iterator[str]:
    """What the records are said to lack, and the columns of the files to review."""
    features = set(map(fold, spec.features_of(outcome)))
    for name in (name for name in outcome.unobserved if fold(name) in features):
        yield f'"{name}" is a feature, so the records have it. Take it out of outcome.unobserved.'
    for name in (name for name in outcome.reasons if fold(name) in features):
        yield (
            f'"{name}" is in outcome.reasons and cannot be a feature: it follows from the '
            "decision, and would hide any disparity."
        )
    for name in (name for name in outcome.match_within if fold(name) not in features):
        yield f'outcome.match_within has "{name}": list it in features too.'
    if fold(outcome.column) in map(fold, outcome.match_on):
        yield f'"{outcome.column}" is the outcome, so it cannot be in outcome.match_on.'


def _named(spec: "AuditSpec", role: str) -> list[str]:
    value = getattr(spec.columns, role)
    return list(value.values()) if isinstance(value, dict) else [value] if value else []
