"""The rules that records are held to. Each refuses them, fails a check, or gives a notice."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa

from fairness_core.data import columns as c
from fairness_core.group_words import usual_group
from fairness_core.sources import used_columns as used
from fairness_core.sources.conventions import RARE, contents_of, vocabulary_of
from fairness_core.sources.file_records import (
    BELOW,
    SIGN,
    STRAY_SHARE,
    Anomaly,
    ColumnCounts,
    Counts,
    FileRecords,
)
from fairness_core.sources.outcomes import FEW_VALUES, filters
from fairness_core.sources.values.words import by_meaning, to_decisions
from fairness_core.spec import AuditSpec
from fairness_core.spelling import fold, listing, sense, toml_key

REFUSAL, NOTICE = "refusal", "notice"
_ENOUGH_FOR_CODES = 50  # A judgement: in fewer rows, an amount may take few values by chance.
_COMMON = 5  # A judgement: a word that fewer rows have may be a name that slipped into the column.
_MAX_UNMAPPED = 0.1
"""A judgement: an "Other" box takes less than this, and a whole group left unmapped takes more."""
_MAX_UNKNOWN, _MAX_STRAY_TRUTH = 0.02, 0.05
"""Judgements: slips of the hand are rarer, and a group with a code or a count is commoner."""
_FAR_FEATURES = 0.01
"""A judgement: real books have rarer far values in honest features, such as negative incomes."""
_UNGROUPED_Z, _UNGROUPED_MOVE = 2.58, 0.05 * 0.05
"""A test at 1%; and a judgement that an excess matters if it could move a twentieth of the rows by
a twentieth of a standard deviation."""
_ETHNICITY = re.compile(
    r"(?i)^(?!.*(tract|zip|pct|percent|share|prob)|p_).*(ethnic|hispanic|latino)"
)

Messages = Iterator[str]


@dataclass(frozen=True)
class Scope:
    """What a rule is given: the counts of some records, for one question."""

    audit: AuditSpec
    spec: AuditSpec
    """The question's own settings."""
    key: str
    files: Sequence[FileRecords]
    whole: Counts
    periods: dict[str, Counts] = field(default_factory=dict)
    anomalies: Sequence[Anomaly] = ()

    @property
    def own(self) -> Counts:
        return self.whole.of(self.key)

    @cached_property
    def contents(self) -> dict[str, ColumnCounts]:
        return contents_of(self.files)

    @cached_property
    def values(self) -> Counter[str]:
        """The outcome's values, if it has few."""
        return by_meaning(sum((f.values[self.spec.outcome.label] for f in self.files), Counter()))

    @cached_property
    def amounts(self) -> dict[str, str]:
        kinds = {name: self.files[0].kinds[name] for name in self.spec.all_features}
        return used.amount_columns(self.spec, kinds)

    def anomalous(self, *, codes: bool) -> list[Anomaly]:
        """The sentinel codes, or else the other anomalies, unless the settings call them real."""
        real = [name for name, listed in self.spec.missing.items() if not listed]
        vouched = set(map(fold, [*real, *self.spec.columns.real_extremes * (not codes)]))
        found = []
        wanted = (each for each in self.anomalies if isinstance(each.kind, float) == codes)
        for anomaly in Anomaly.together(wanted):
            name, role = self.amounts.get(anomaly.column), anomaly.column.partition(":")[0]
            # Nothing earned or at stake is a true amount, and so is a day's exposure.
            true = role in (c.PER, c.AMOUNT, c.WEIGHT) and anomaly.kind in (0, BELOW)
            factor = anomaly.column.startswith(c.FEATURE) and not codes
            rare = factor and anomaly.rows < _FAR_FEATURES * self.whole.stored
            tiers = factor and self.contents[str(name)].distinct <= FEW_VALUES
            if name and not (true or rare or tiers or fold(name) in vouched):
                found.append(anomaly)
        return found

    def sizes(self, check: str) -> dict[str, float]:
        """A check's figures, from which the judge tells whether a verdict hinges on anomalies."""
        sizes: dict[str, float] = defaultdict(float)
        for anomaly in self.anomalous(codes=check == _CODES) if check in (_CODES, _FAR) else ():
            role = anomaly.column.partition(":")[0]
            if role == c.OUTCOME and not self.spec.outcome.per:
                sizes["doubtful_outcomes"] += anomaly.rows
                sizes["their_distance"] += anomaly.distance
            elif anomaly.column.startswith(c.FEATURE):  # The models give a code a term of its own.
                sizes["doubtful_features"] += anomaly.rows * (check == _FAR)
            elif role != c.AMOUNT:
                sizes["doubtful_weight"] += anomaly.distance / abs(anomaly.usual or 1)
        return sizes


def unmatched_filters(scope: Scope) -> Messages:
    outcome, matched = scope.spec.outcome, {key for file in scope.files for key in file.matched}
    for name, values in filters(scope.spec, outcome):
        if f"{outcome.label}\n{name}" not in matched:
            where = f'only of "{outcome.label}"' if name in outcome.only else "[only]"
            yield f'the filter {where} matches no row: "{name}" is never {listing(values)}.'


def unmapped_outcome_values(scope: Scope) -> Messages:
    """A binary outcome with values of which the settings do not say what they mean."""
    outcome, values = scope.spec.outcome, scope.values
    meant = to_decisions(pa.array(values, pa.string()), outcome.positives).tolist()
    subject, held = f'the outcome "{outcome.column}"', _counted(values)
    listed = any(fold(name) == fold(outcome.column) for name, _ in filters(scope.spec, outcome))
    # A stray word among yes and no is set aside, and compared by group like any blank.
    stray = sum(rows for rows, y in zip(values.values(), meant, strict=True) if y not in (0, 1))
    if outcome.kind == "binary" and stray > STRAY_SHARE * values.total() * (1 in meant):
        yield (
            f"{subject} holds other values than 0 and 1, or yes and no: {held}. Set "
            f'outcome.positive to those that count as 1, or kind = "continuous"{_only(scope)}.'
        )
    if outcome.positive and not listed and meant.count(0) > 1 and 1 in meant:
        yield (
            f"{subject} has more than two values, and a withdrawal, say, is neither yes nor no: "
            f"{held}. List those that count as 1 in outcome.positive{_only(scope)}."
        )


def non_numeric_outcome(scope: Scope) -> Messages:
    """A continuous outcome that holds words, or a few small whole numbers like codes."""
    outcome, values = scope.spec.outcome, scope.values
    subject, held = f'the outcome "{outcome.column}"', scope.contents[outcome.column]
    if outcome.kind == "binary":
        return
    if held.numeric < held.filled / 2:
        yield (
            f"{subject} is not numeric: it holds words{held.examples}. For a decision, set "
            'outcome.kind = "binary", and outcome.positive to the word for yes.'
        )
    numbers = set(map(sense, values))
    digits = {number for number in numbers if number[-1:].isdigit()}
    if digits == {"0", "-1"}:
        yield f"{subject} holds 0 and -1. If -1 is yes, as in Access, set outcome.positive = -1."
    if digits == {"0", "-1", "1"} and "kind" not in outcome.model_fields_set:
        yield (
            f"{subject} holds 0, 1 and -1. If both 1 and -1 are yes, as where some rows come from "
            'Access, set outcome.positive = [1, -1]. If they are amounts, set kind = "continuous".'
        )
    small = all(re.fullmatch(r"-?\d\d?", number) for number in numbers) and numbers != {"0", "1"}
    few = 1 < len(values) <= FEW_VALUES and values.total() >= _ENOUGH_FOR_CODES
    if small and few and not outcome.is_stated_amount:
        yield (
            f"{subject} holds a few whole numbers, like codes, which cannot be averaged: "
            f'{_counted(values)}. If they are amounts, set outcome.kind = "continuous". If codes, '
            f"list those that count as 1 in outcome.positive{_only(scope)}."
        )


def non_numeric_contributions(scope: Scope) -> Messages:
    for name in scope.spec.columns.contributions.values():
        if (held := scope.contents[name]).numeric <= held.filled / 2:
            yield f'"{name}" (columns.contributions) holds no numbers, so it attributes nothing.'


def ids_as_factors(scope: Scope) -> Messages:
    """A feature or segment that is an id, or a column with too many values over all files."""
    kinds, vocabulary = scope.files[0].kinds, vocabulary_of(scope.files)
    for column, use in used.word_columns(scope.audit, kinds).items():
        distinct, held = len(vocabulary[column]), scope.contents.get(use.name, ColumnCounts())
        factor = column.startswith((c.FEATURE, c.SEGMENT))
        factor = factor and not used.is_place(scope.audit, use.name)
        if factor and held.is_unique(min(distinct, held.distinct)):
            yield used.like_an_id(use.name, use.setting)
        if distinct > use.limit:
            yield use.too_many
    for name, kind in kinds.items():
        if kind == "number" and scope.contents[name].is_unique(scope.contents[name].serial):
            yield used.like_an_id(name, "columns.features")


def unknown_words(scope: Scope) -> Messages:
    """Codes for sex, ethnicity or the truth. Whether 1 is male or Hispanic is never guessed."""
    named, whole = scope.audit.columns, scope.whole
    for name, example in (
        (named.sex, '{ 1 = "male", 2 = "female" }'),
        (named.reported_ethnicity, '{ 1 = "Hispanic", 2 = "Not Hispanic" }'),
    ):
        remark = used.unknown_word_remark(str(name))
        if name and whole.remarks[remark] > max(1, _MAX_UNKNOWN * whole.in_scope):
            yield (
                f'"{name}" holds words or codes of unknown meaning in {whole.remarks[remark]:,} '
                f"rows, the first in {whole.first_seen[remark]}. Say what each stands for under "
                f'[recode], such as {toml_key(name)} = {example}, or "" for not reported.'
            )
    stray = used.stray_remark(str(named.truth), "flag")
    if named.truth and whole.remarks[stray] > max(1, _MAX_STRAY_TRUTH * whole.with_truth):
        yield (
            f'the truth "{named.truth}" must be 0, 1, yes, no or empty, but '
            f"{whole.remarks[stray]:,} rows hold something else, the first in "
            f"{whole.first_seen[stray]}. Give its sense under [recode], or take out columns.truth."
        )


def unusable_losses(scope: Scope) -> Messages:
    """Losses that are words, or that have arrived and hold no claim at all."""
    named, whole, own = scope.audit.columns, scope.whole, scope.own
    for key in ("loss", "claim_count") * scope.spec.tests_losses:
        name = getattr(named, key)
        stray = used.stray_remark(str(name), "number")
        if name and whole.remarks[stray] > max(1, _MAX_STRAY_TRUTH * whole.with_claim):
            yield (
                f'"{name}" (columns.{key}) must be a number or empty, but '
                f"{whole.remarks[stray]:,} rows hold something else, the first in "
                f"{whole.first_seen[stray]}. Give its sense under [recode], or mend those rows."
            )
    if scope.spec.tests_losses and own.with_loss and not own.with_claim:
        yield (
            f'the losses in "{named.loss}" are all zero or negative, so no premium can be tested '
            "against them. Leave them empty until they arrive, write them as positive amounts on "
            "the rows that hold the premium and exposure, or take out columns.loss."
        )


def nothing_to_compare(scope: Scope) -> Messages:
    own, outcome, whose = scope.own, scope.spec.outcome, f" for {scope.key}" * bool(scope.key)
    if not own.in_scope:
        yield f"no row is in scope{whose}: none both passes every filter and has any weight."
    if not own.audited:
        yield f"every row was set aside{whose}; {'; '.join(own.worded(own.reasons))}."
    if own.lowest == own.highest:
        mend = f"positive ({listing(outcome.positives)})" if outcome.positive else "column"
        yield (
            f'the outcome "{outcome.column}" never varies, so no gap can be found{whose}. '
            f"Check outcome.{mend}."
        )


def cutoffs_out_of_range(scope: Scope) -> Messages:
    outcome, own = scope.spec.outcome, scope.own
    if stray := [f"{c:g}" for c in outcome.cutoffs if not own.lowest <= c <= own.highest]:
        yield (
            f'outcome.cutoffs has {", ".join(stray)}, but "{outcome.column}" runs only from '
            f"{own.lowest:g} to {own.highest:g}. Give cutoffs within that, in the same units."
        )


def no_groups(scope: Scope) -> Messages:
    named, groups, reference = scope.spec.columns, scope.own.groups, scope.audit.reference_group
    subject = f'"{named.reported_group}" (columns.reported_group)'
    if not scope.spec.by_race:
        return
    if groups[RARE] > max(scope.spec.policy.min_cell, groups.total() / 2):
        yield f"{subject} differs in most rows, so it holds no groups."
    if not named.groups and reference not in groups:
        yield (
            f'reference_group is "{reference}", but the groups in "{named.reported_group}" are '
            f"{listing(sorted(groups))}. Set it to one, or map one to it under [group_names]."
        )
    if not named.groups and len(groups) == 1:
        yield f"{subject} holds one group; an audit compares two or more."
    for period, own in ((period, each.of(scope.key)) for period, each in scope.periods.items()):
        words, reported = _unmapped(scope.spec, own), own.groups.total()
        share = sum(own.groups[word] for word in words) / max(reported, 1)
        if share > _MAX_UNMAPPED and not (reported == own.audited and reference in groups):
            yield (
                f'in "{named.reported_group}", {share:.0%} of the reported rows (period {period}) '
                f"have words that map to no group: {listing(words)}. Under [group_names], map each "
                f'to one of {listing(named.groups)}, or to "" for not reported. To audit another '
                "attribute than race, take out the name columns."
            )


def codes_among_amounts(scope: Scope) -> Messages:
    masses, stated = defaultdict(list), {fold(name): name for name in scope.spec.missing}
    for anomaly in scope.anomalous(codes=True):
        masses[scope.amounts[anomaly.column]].append(anomaly)
    for name, found in masses.items():
        key = stated.get(fold(name), name)
        known = (v if v.isdigit() else f'"{v}"' for v in scope.spec.missing.get(key, ()))
        held = " and ".join(f"{anomaly.kind:.15g} in {_rows(anomaly.rows)}" for anomaly in found)
        codes = ", ".join([*known, *(f"{anomaly.kind:.15g}" for anomaly in found)])
        yield (
            f'"{name}" has {held}, which stands apart like a code for no value. Under [missing], '
            f"add {toml_key(key)} = [{codes}]; or, if the values are real, {toml_key(key)} = []."
        )


def mixed_scales(scope: Scope) -> Messages:
    for anomaly in scope.anomalous(codes=False):
        name, (file, line) = scope.amounts[anomaly.column], anomaly.first
        like = "reversals to be netted" if anomaly.kind == SIGN else "another unit or scale"
        yield (
            f'"{name}" has values {anomaly.kind} in {_rows(anomaly.rows)}, the first in {file}, '
            f"line {line}. They look like {like}, and no verdict that hinges on them is given. "
            "Mend those rows or, if they are real, list the column in columns.real_extremes."
        )


def outcome_unit_mismatch(scope: Scope) -> Messages:
    """The whole outcome is on another scale, or of another sign, than its settings say."""
    outcome, own = scope.spec.outcome, scope.own
    if not own.audited or fold(outcome.column) in map(fold, scope.spec.columns.real_extremes):
        return
    percents = outcome.one_percent >= 0 or scope.contents[outcome.column].percents
    fractions = max(-own.lowest, own.highest) <= 1 and own.deviation < min(outcome.limit or 0, 0.1)
    real = "If they are right as they are, list the column in columns.real_extremes."
    if outcome.kind == "continuous" and percents and fractions:
        yield (
            f'"{outcome.column}" was read as fractions, such as 0.065 for 6.5%, and varies by less '
            f"than outcome.limit ({outcome.limit:g}). Give the limit as a fraction; or, if the "
            f'cells have percent signs, set outcome.unit = "percentage points". {real}'
        )
    if outcome.is_money and own.highest <= 0 and own.total < 0:
        yield (
            f'"{outcome.column}" is negative throughout, as credits are in a ledger, which turns '
            f"outcome.favourable around. Change the signs. {real}"
        )


def unused_ethnicity(scope: Scope) -> Messages:
    """Race is reported without a Hispanic group, and the file has a column that would give one."""
    named, groups = scope.spec.columns, set(map(usual_group, scope.whole.groups))
    if (
        scope.spec.by_race
        and not named.reported_ethnicity
        and groups & {"white", "hispanic"} == {"white"}
    ):
        names = (h.strip() for file in scope.files for h in file.header if _ETHNICITY.match(h))
        for name in [name for name in names if fold(name) != fold(str(named.reported_group))][:1]:
            yield (
                f'Nobody is Hispanic in "{named.reported_group}", and the records have a column '
                f'"{name}". Hispanic people are counted in other groups, most of them as white, '
                f'which can hide a gap. Under [columns], add reported_ethnicity = "{name}".'
            )


def ungrouped_rows_differ(scope: Scope) -> Messages:
    """A z-test of the mean outcome of rows without a group against that of the rest."""
    spec, own = scope.spec, scope.own
    if not (own.ungrouped and own.audited):
        return
    mean, theirs = own.total / own.audited, own.ungrouped_total / own.ungrouped
    chance = _UNGROUPED_Z * math.sqrt(1 / own.ungrouped + 1 / own.audited)
    material = _UNGROUPED_MOVE * own.audited / own.ungrouped
    if abs(theirs - mean) > own.deviation * max(chance, material):
        form = ".1%" if spec.outcome.kind == "binary" else ",.4g" if abs(mean) < 1000 else ",.0f"
        # The mean of a few rows would tell their outcomes.
        both = f" ({theirs:{form}} against {mean:{form}})" * (own.ungrouped >= spec.policy.min_cell)
        yield (
            f"The rows that are set aside for having no {spec.attribute.replace('_', ' or ')} "
            f'differ from the rest in "{spec.outcome.label}"{both}. If they come mostly from one '
            "group, they could hide a gap, which only knowing their group would settle."
        )


def copied_files(scope: Scope) -> Messages:
    names = defaultdict(list)
    for file in scope.files:
        names[file.sha256].append(file.name)
    for same in (each for each in names.values() if len(each) > 1):
        yield f"{listing(same, 5)} are duplicates of one file. Remove all but one."


def mismatched_files(scope: Scope) -> Messages:
    """Empty files, and headers that differ from the first file's."""
    differences, first = defaultdict(list), scope.files[0]
    expected = {fold(cell): cell for cell in first.header if cell.strip()}
    for file in scope.files:
        found = {fold(cell): cell for cell in file.header if cell.strip()}
        for word, these, those in ("lacking", expected, found), ("adding", found, expected):
            if names := [cell for key, cell in these.items() if key not in those]:
                differences[f"{word} {listing(names)}"].append(file.name)
        if not file.periods and not file.undated.reasons:
            yield f"{file.name} is empty below its header."
    for how, names in differences.items():
        yield f"The columns of {listing(names, 5)} differ from those of {first.name}, {how}."


def doubtful_feature_kinds(scope: Scope) -> Messages:
    for name in scope.spec.all_features:
        kind, held = scope.files[0].kinds[name], scope.contents[name]
        if not held.filled:
            yield f'The feature "{name}" is empty in every row.'
        elif kind == "category" and held.numeric and not used.is_stated_code(scope.audit, name):
            yield (
                f'"{name}" mixes numbers and words, and is read as categories. If that is right, '
                "list it in columns.categorical; if not, replace the words."
            )
        elif kind == "number" and held.like_codes:
            yield (
                f'"{name}" is read as an amount. If its numbers are codes, list it in '
                "columns.categorical, or the adjusted gap will not allow for it."
            )


def row_notices(scope: Scope) -> Messages:
    whose = f' from "{scope.spec.outcome.label}"' * (len(scope.audit.all_outcomes) > 1)
    yield from (f"Set aside{whose}, {reason}." for reason in scope.own.worded(scope.own.reasons))
    yield from (f"{remark}." for remark in scope.whole.worded(scope.whole.remarks))
    if RARE in scope.own.groups:
        yield (
            f'In "{scope.spec.columns.reported_group}", words that fewer than '
            f'{scope.spec.policy.min_cell} rows have may be names, and are pooled as "{RARE}". Map '
            "any under [group_names]."
        )
    if words := [word for word in _unmapped(scope.spec, scope.own) if word != RARE]:
        yield (
            f'In "{scope.spec.columns.reported_group}", {listing(words)} maps to no group; map '
            "each under [group_names]. Where all rows are reported such a word is a group of its "
            "own, and elsewhere it counts as not reported."
        )


_CODES, _FAR = "no_codes_among_amounts", "amounts_share_a_scale"
RULES: dict[str, Sequence[Callable[[Scope], Messages]]] = {
    REFUSAL: [
        *(
            unmatched_filters,
            non_numeric_outcome,
            non_numeric_contributions,
            unmapped_outcome_values,
            ids_as_factors,
            unknown_words,
        ),
        *(nothing_to_compare, unusable_losses, cutoffs_out_of_range, no_groups),
    ],
    _CODES: [codes_among_amounts],
    _FAR: [mixed_scales],
    "outcome_fits_its_unit": [outcome_unit_mismatch],
    "ethnicity_is_used": [unused_ethnicity],
    "ungrouped_are_alike": [ungrouped_rows_differ],
    "files_are_distinct": [lambda each: iter(()) if each.spec.columns.id else copied_files(each)],
    NOTICE: [copied_files, mismatched_files, doubtful_feature_kinds, row_notices],
}
"""By their effect: a refusal, the check that fails, or a notice. The most basic come first."""


def messages(effect: str, questions: Sequence[Scope]) -> Messages:
    return (text for rule in RULES[effect] for scope in questions for text in rule(scope))


def _unmapped(spec: AuditSpec, counts: Counts) -> list[str]:
    """Reported words that are none of the groups that have probabilities."""
    known = spec.columns.groups if spec.by_race else ()
    return sorted(word for word in counts.groups if known and word not in known)


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count > 1)}"


def _counted(values: Counter[str]) -> str:
    """The values with their rows, but for rare words and any past the first few."""
    shown = {
        word: rows
        for word, rows in values.most_common(FEW_VALUES)
        if (rows >= _COMMON and len(values) <= FEW_VALUES)
        or re.fullmatch(r"-?\d\d?|.", sense(word))
    }
    parts = [f"{listing([word])} in {_rows(rows)}" for word, rows in shown.items()]
    if len(values) > FEW_VALUES:
        return ", ".join([*parts, f"more than {FEW_VALUES} values in all"])
    others = values.total() - sum(shown.values())
    return ", ".join(parts + [f"rarer words in {others:,}"] * bool(others))


def _only(scope: Scope) -> str:
    listed = f", and all that are decisions under [only], as {toml_key(scope.spec.outcome.column)}"
    return f"{listed} = [...]" * (len(scope.values) > 2)
