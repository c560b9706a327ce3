"""What rules an audit out, once all its rows are counted."""

from collections.abc import Sequence

from fairness_core.data.columns import FEATURE, SEGMENT
from fairness_core.errors import InputError
from fairness_core.limits import MAX_PERIODS
from fairness_core.sources.conventions import contents_of, is_place, vocabulary_of
from fairness_core.sources.file_records import STRAY_SHARE, Contents, Counts, FileRecords
from fairness_core.sources.formats.header import locate
from fairness_core.sources.wanted import stray_remark, wanted_columns, word_columns
from fairness_core.spec import AuditSpec, Outcome
from fairness_core.spelling import fold, listing

NEARLY_ALL = 0.9
"""A judgement: ids are unique but for duplicates, which are seldom a tenth of the rows."""
_ENOUGH_TO_TELL = 50
"""A judgement: in fewer rows, a true category can differ in nearly all of them by chance."""
_MAX_UNMAPPED = 0.1
"""A judgement: an "Other" box takes less than this, and a whole group left unmapped takes more."""
_MAX_STRAY_TRUTH = 0.05
"""A judgement: more than slips of the hand, so the column holds counts or amounts."""


def refuse_the_unusable(
    spec: AuditSpec, files: Sequence[FileRecords], whole: Counts, periods: dict[str, Counts]
) -> None:
    """Raise if no honest audit can come of these files."""
    refuse_too_many_periods(len(periods))
    if spec.columns.truth and not any(
        fold(spec.columns.truth) in map(fold, f.header) for f in files
    ):
        locate(files[0].header, wanted_columns(spec), files[0].name)
    contents = contents_of(files)
    fault = _kind_fault(contents[spec.outcome.column], spec.outcome)
    fault = fault or _column_fault(spec, files, contents) or _outcome_fault(whole, spec)
    fault = fault or _truth_fault(whole, spec) or _group_fault(whole, spec)
    for period, counts in periods.items():
        fault = fault or _unmapped_fault(counts, whole, spec, period)
    if fault:
        raise InputError(f"{files[0].name if len(files) == 1 else spec.records}: {fault}")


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
    known = spec.columns.groups
    return sorted(word for word in counts.groups if known and word not in known)


def _kind_fault(held: Contents, outcome: Outcome) -> str | None:
    subject = f'the outcome "{outcome.column}"'
    if outcome.kind == "continuous" and held.numeric < held.filled / 2:
        return (
            f"{subject} is not numeric: it holds words{held.examples}. For a decision, set "
            'outcome.kind = "binary", and outcome.positive to the word for yes.'
        )
    all_flags = held.flags >= (1 - STRAY_SHARE) * held.filled
    if outcome.kind == "binary" and outcome.positive is None and not all_flags:
        return (
            f"{subject} holds other values{held.examples} than 0 and 1, or yes and no. Set "
            "outcome.positive to the one that counts as 1, or for an amount set "
            'outcome.kind = "continuous".'
        )
    return None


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


def _outcome_fault(whole: Counts, spec: AuditSpec) -> str | None:
    outcome = spec.outcome
    if not whole.audited and not whole.reasons:
        return "there are no records; it is empty below the header."
    if not whole.audited:
        return f"every row was set aside; {'; '.join(whole.worded(whole.reasons))}."
    if whole.lowest == whole.highest:
        mend = f'outcome.positive ("{outcome.positive}")' if outcome.positive else "outcome.column"
        return f'the outcome "{outcome.column}" never varies, so no gap can be found. Check {mend}.'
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
    # This comes first, since the words might be people's names.
    if len(groups) > max(8, whole.groups.total() / 2):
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
