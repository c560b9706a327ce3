"""Several files' records as one summary, with what the user should know about them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from fairness_core.sources.conventions import contents_of, is_stated_code
from fairness_core.sources.file_records import STRAY_SHARE, Counts, FileRecords
from fairness_core.sources.refusals import refuse_the_unusable, unmapped_words
from fairness_core.sources.summary import PeriodRecords, RecordsSummary
from fairness_core.spec import AuditSpec
from fairness_core.spelling import fold, listing


def summarise(spec: AuditSpec, files: Sequence[FileRecords]) -> RecordsSummary:
    """The periods of one or more files. Raises if no honest audit can come of them."""
    by_period = defaultdict(list)
    for file in files:
        for period in file.periods:
            by_period[period].append(file)
    periods = {
        period: Counts.together(file.periods[period] for file in its_files)
        for period, its_files in sorted(by_period.items())
    }
    whole = Counts.together(file.counts for file in files)
    refuse_the_unusable(spec, files, whole, periods)
    return RecordsSummary(
        files={file.name: file.sha256 for file in files},
        periods={p: describe_period(spec, by_period[p], counts) for p, counts in periods.items()},
        undated=Counts.together(file.undated for file in files).reasons,
        categorical=[name for name, kind in files[0].kinds.items() if kind == "category"],
        notices=_notices(spec, files, whole),
    )


def describe_period(spec: AuditSpec, files: Sequence[FileRecords], counts: Counts) -> PeriodRecords:
    """A period, from its counts and the files that have rows in it."""
    mean = counts.total / max(counts.audited, 1)
    return PeriodRecords(
        audited=counts.audited,
        reasons=dict(sorted(counts.reasons.items())),
        reported=counts.groups.total(),
        with_truth=counts.with_truth,
        outcome=(counts.lowest, mean, counts.highest) if counts.audited else None,
        groups=dict(sorted(counts.groups.items())),
        files=[file.name for file in files],
        notices=_notices(spec, files, counts),
    )


def _notices(spec: AuditSpec, files: Sequence[FileRecords], counts: Counts) -> list[str]:
    return [
        *_on_files(files),
        *_on_columns(spec, files),
        *(f"Set aside, {reason}." for reason in counts.worded(counts.reasons)),
        *(f"{remark}." for remark in counts.worded(counts.remarks)),
        *_on_values(spec, counts),
    ]


def _on_files(files: Sequence[FileRecords]) -> Iterator[str]:
    """Copies of one file, empty files, and headers that differ from the first file's."""
    copies, differences = defaultdict(list), defaultdict(list)
    expected = {fold(cell): cell for cell in files[0].header if cell.strip()}
    for file in files:
        copies[file.sha256].append(file.name)
        found = {fold(cell): cell for cell in file.header if cell.strip()}
        for word, these, those in ("lacking", expected, found), ("adding", found, expected):
            if names := [cell for key, cell in these.items() if key not in those]:
                differences[f"{word} {listing(names)}"].append(file.name)
        if not file.periods and not file.undated.reasons:
            yield f"{file.name} is empty below its header."
    for same in copies.values():
        if len(same) > 1:
            yield f"{listing(same, 5)} are duplicates of one file. Remove all but one."
    for how, names in differences.items():
        yield f"The columns of {listing(names, 5)} differ from those of {files[0].name}, {how}."


def _on_columns(spec: AuditSpec, files: Sequence[FileRecords]) -> Iterator[str]:
    contents, outcome = contents_of(files), spec.outcome
    held = contents[outcome.column]
    if (
        outcome.positive
        and held.flags < (1 - STRAY_SHARE) * held.filled
        and held.distinct_senses > 2
    ):
        yield (
            f'The outcome "{outcome.column}" has more than two values{held.examples}. '
            f'All but "{outcome.positive}" count as 0; remove any rows that were never decided.'
        )
    for name, kind in files[0].kinds.items():
        if not contents[name].filled:
            yield f'The feature "{name}" is empty in every row.'
        elif kind == "category" and contents[name].numeric and not is_stated_code(spec, name):
            yield (
                f'"{name}" mixes numbers and words, and is read as categories. If that is right, '
                "list it in columns.categorical; if not, replace the words."
            )
        elif kind == "number" and contents[name].like_codes:
            yield (
                f'"{name}" is read as an amount. If its numbers are codes, list it in '
                "columns.categorical, or the adjusted gap will not allow for it."
            )


def _on_values(spec: AuditSpec, counts: Counts) -> Iterator[str]:
    if words := unmapped_words(spec, counts):
        yield (
            f'In "{spec.columns.reported_group}", {listing(words)} maps to no group; map each '
            "under [group_names]. Where all rows are reported such a word is a group of its "
            "own, and elsewhere it counts as not reported."
        )
    threshold = spec.outcome.threshold
    if threshold is not None and counts.audited and not counts.lowest < threshold <= counts.highest:
        yield (
            f"Every outcome is on the same side of outcome.threshold ({threshold:g}), so "
            "rates of decisions cannot differ."
        )
