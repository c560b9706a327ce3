"""What rules an audit out, once all its rows are counted."""

from collections import Counter
from collections.abc import Iterator, Sequence

from fairness_core.data.columns import FEATURE, SEGMENT
from fairness_core.errors import InputError
from fairness_core.limits import MAX_PERIODS
from fairness_core.sources.conventions import contents_of, is_place, vocabulary_of
from fairness_core.sources.file_records import EVERY, Contents, Counts, FileRecords
from fairness_core.sources.formats.header import locate
from fairness_core.sources.outcome_faults import (
    codes_fault,
    filter_fault,
    kind_fault,
    rows_fault,
    third_value_fault,
)
from fairness_core.sources.outcomes import by_meaning
from fairness_core.sources.rare_words import RARE
from fairness_core.sources.summary import question_key
from fairness_core.sources.wanted import (
    late_columns,
    stray_remark,
    unknown_word_remark,
    wanted_columns,
    word_columns,
)
from fairness_core.spec import AuditSpec
from fairness_core.spelling import fold, listing, toml_key

NEARLY_ALL = 0.9
"""A judgement: ids are unique but for duplicates, which are seldom a tenth of the rows."""
_ENOUGH_TO_TELL = 50
"""A judgement: in fewer rows, a true category can differ in nearly all of them by chance."""
_MAX_UNMAPPED = 0.1
"""A judgement: an "Other" box takes less than this, and a whole group left unmapped takes more."""
_MAX_UNKNOWN = 0.02
"""A judgement: slips of the hand are rarer than this, and any group worth a code is commoner."""
_MAX_STRAY_TRUTH = 0.05
"""A judgement: more than slips of the hand, so the column holds counts or amounts."""


def refuse_the_unusable(
    spec: AuditSpec, files: Sequence[FileRecords], whole: Counts, periods: dict[str, Counts]
) -> None:
    """Raise if no honest audit can come of these files."""
    refuse_too_many_periods(len(periods))
    headings = {fold(name) for file in files for name in file.header}
    somewhere = [name for name in late_columns(spec) if fold(name) in headings]
    if len(somewhere) < len(late_columns(spec)):
        locate(files[0].header, wanted_columns(spec), files[0].name, somewhere)
    if fault := next(filter(None, _faults(spec, files, whole, periods)), None):
        raise InputError(f"{files[0].name if len(files) == 1 else spec.records}: {fault}")


def _faults(
    spec: AuditSpec, files: Sequence[FileRecords], whole: Counts, periods: dict[str, Counts]
) -> Iterator[str | None]:
    """The most basic first."""
    if not whole.audited and not whole.reasons:
        yield "there are no records; it is empty below the header."
    contents = contents_of(files)
    for outcome in spec.all_outcomes:
        values = by_meaning(sum((file.values[outcome.label] for file in files), Counter[str]()))
        yield filter_fault(spec, outcome, {key for file in files for key in file.matched})
        yield kind_fault(contents[outcome.column], outcome)
        yield third_value_fault(spec, outcome, values) or codes_fault(outcome, values)
    yield _column_fault(spec, files, contents) or _unknown_words_fault(whole, spec)
    for question in spec.questions:
        key, asked = question_key(question) if spec.questions[1:] else EVERY, spec.asking(question)
        yield rows_fault(whole.of(key), asked.outcome, key)
        if asked.by_race:
            by_race = asked.model_copy(update={"reference_group": spec.reference_group})
            yield _group_fault(whole.of(key), by_race)
            for period, counts in periods.items():
                yield _unmapped_fault(counts.of(key), whole.of(key), by_race, period)
    yield _truth_fault(whole, spec)


def refuse_too_many_periods(periods: int) -> None:
    if periods > MAX_PERIODS:
        raise InputError(
            f"The dates fall in more than {MAX_PERIODS:,} periods. Set a longer period."
        )


def is_unique_enough(distinct: int, filled: int) -> bool:
    """Whether so many of the rows have a value of their own that the column looks like an id."""
    return filled >= _ENOUGH_TO_TELL and distinct >= NEARLY_ALL * filled


def like_an_id(name: str, setting: str) -> str:
    return (
        f'"{name}" has a different value in nearly every row, like an id or a name, so it '
        f"can explain nothing. Take it out of {setting}."
    )


def unmapped_words(spec: AuditSpec, counts: Counts) -> list[str]:
    """Reported words that are none of the groups that have probabilities."""
    known = spec.columns.groups if spec.attribute in ("race", "race_sex") else ()
    return sorted(word for word in counts.groups if known and word not in known)


def _column_fault(
    spec: AuditSpec, files: Sequence[FileRecords], contents: dict[str, Contents]
) -> str | None:
    """A feature or segment that is an id, or a column with too many values over all files."""
    kinds, vocabulary = files[0].kinds, vocabulary_of(files)
    for column, use in word_columns(spec, kinds).items():
        distinct, held = len(vocabulary[column]), contents.get(use.name, Contents())
        factor = column.startswith((FEATURE, SEGMENT)) and not is_place(spec, use.name)
        if factor and is_unique_enough(min(distinct, held.distinct), held.filled):
            return like_an_id(use.name, use.setting)
        if distinct > use.limit:
            return use.too_many
    for name, kind in kinds.items():
        if kind == "number" and is_unique_enough(contents[name].serial, contents[name].filled):
            return like_an_id(name, "columns.features")
    return None


def _unknown_words_fault(whole: Counts, spec: AuditSpec) -> str | None:
    """Codes for sex or ethnicity. Whether 1 is male or Hispanic is never guessed."""
    for name, example in (
        (spec.columns.sex, '{ 1 = "male", 2 = "female" }'),
        (spec.columns.reported_ethnicity, '{ 1 = "Hispanic", 2 = "Not Hispanic" }'),
    ):
        remark = unknown_word_remark(str(name))
        if name and whole.remarks[remark] > max(1, _MAX_UNKNOWN * whole.in_scope):
            return (
                f'"{name}" holds words or codes of unknown meaning in {whole.remarks[remark]:,} '
                f"rows, the first in {whole.first_seen[remark]}. Say what each stands for under "
                f'[recode], such as {toml_key(name)} = {example}, or "" for not reported.'
            )
    return None


def _truth_fault(whole: Counts, spec: AuditSpec) -> str | None:
    stray = stray_remark(str(spec.columns.truth), "flag")
    if not spec.columns.truth or whole.remarks[stray] <= max(
        1, _MAX_STRAY_TRUTH * whole.with_truth
    ):
        return None
    return (
        f'the truth "{spec.columns.truth}" must be 0, 1, yes, no or empty, but '
        f"{whole.remarks[stray]:,} rows hold something else, the first in "
        f"{whole.first_seen[stray]}. Recode it, or take out columns.truth."
    )


def _group_fault(whole: Counts, spec: AuditSpec) -> str | None:
    groups, name = sorted(whole.groups), spec.columns.reported_group
    if whole.groups[RARE] > max(spec.policy.min_cell, whole.groups.total() / 2):
        return f'"{name}" (columns.reported_group) differs in most rows, so it holds no groups.'
    if spec.columns.groups:
        return None
    if spec.reference_group not in groups:
        return (
            f'reference_group is "{spec.reference_group}", but the groups in "{name}" are '
            f"{listing(groups)}. Set it to one of them, or map one to it under [group_names]."
        )
    if len(groups) == 1:
        return f'"{name}" (columns.reported_group) holds one group; an audit compares two or more.'
    return None


def _unmapped_fault(counts: Counts, whole: Counts, spec: AuditSpec, period: str) -> str | None:
    words, reported = unmapped_words(spec, counts), counts.groups.total()
    share = sum(counts.groups[word] for word in words) / max(reported, 1)
    own_groups = reported == counts.audited and spec.reference_group in whole.groups
    if share <= _MAX_UNMAPPED or own_groups:
        return None
    return (
        f'in "{spec.columns.reported_group}", {share:.0%} of the reported rows (period {period}) '
        f"have words that map to no group: {listing(words)}. Under [group_names], map each to one "
        f'of {listing(spec.columns.groups)}, or to "" for not reported. To audit another '
        "attribute than race, take out the name columns."
    )
