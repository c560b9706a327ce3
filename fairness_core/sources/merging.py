"""Several files' records as one summary, with what the user should know about them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from fairness_core.results import Check
from fairness_core.sources.conventions import contents_of, is_stated_code
from fairness_core.sources.doubts import copies, doubts
from fairness_core.sources.file_records import EVERY, OUT_OF_SCOPE, Counts, FileRecords
from fairness_core.sources.rare_words import RARE, rare_words, without_rare_words
from fairness_core.sources.refusals import refuse_the_unusable, unmapped_words
from fairness_core.sources.summary import PeriodRecords, RecordsSummary, question_key
from fairness_core.spec import AuditSpec
from fairness_core.spelling import fold, listing


def summarise(spec: AuditSpec, files: Sequence[FileRecords]) -> RecordsSummary:
    """The periods of one or more files. Raises if no honest audit can come of them."""
    by_period = defaultdict(list)
    for file in files:
        for period in file.periods:
            by_period[period].append(file)
    periods = {
        period: without_rare_words(
            Counts.together(file.periods[period] for file in its), rare_words(spec, its)
        )
        for period, its in sorted(by_period.items())
    }
    empty = [periods.pop(period) for period in list(periods) if not periods[period].in_scope]
    undated = Counts.together([*(file.undated for file in files), *empty])
    whole = without_rare_words(Counts.together(f.counts for f in files), rare_words(spec, files))
    refuse_the_unusable(spec, files, whole, periods)
    return RecordsSummary(
        files={file.name: file.sha256 for file in files},
        periods={p: describe_period(spec, by_period[p], counts) for p, counts in periods.items()},
        undated=_set_aside(undated),
        undated_by_question={key: _set_aside(undated.of(key)) for key in _several(spec)},
        out_of_scope=undated.reasons[OUT_OF_SCOPE],
        categorical=[name for name, kind in files[0].kinds.items() if kind == "category"],
        notices=_notices(spec, files, whole, EVERY),
    )


def describe_period(
    spec: AuditSpec,
    files: Sequence[FileRecords],
    counts: Counts,
    checks: Sequence[Check] | None = None,
) -> PeriodRecords:
    """A period, from its counts and the files that have rows in it.

    Once it is assembled it has `checks`, to which each question adds the doubts about its columns.
    """
    counts = without_rare_words(counts, rare_words(spec, files))

    def describe(settings: AuditSpec, key: str) -> PeriodRecords:
        own = counts.of(key)
        first = counts.of(key or next(iter(_several(spec)), EVERY))
        mean = first.total / max(first.audited, 1)
        return PeriodRecords(
            audited=own.audited,
            out_of_scope=own.reasons[OUT_OF_SCOPE],
            reasons=_set_aside(own),
            reported=own.groups.total(),
            with_truth=own.with_truth,
            outcome=(first.lowest, mean, first.highest) if first.audited else None,
            groups=dict(sorted(own.groups.items())),
            notices=_notices(settings, files, counts, key),
            checks=[] if checks is None else [*doubts(settings, files, counts, own), *checks],
        )

    questions = {key: describe(settings, key) for key, settings in _several(spec).items()}
    update = {"files": [file.name for file in files], "questions": questions}
    return describe(spec, EVERY).model_copy(update=update)


def _several(spec: AuditSpec) -> dict[str, AuditSpec]:
    """The settings of each question by its key, if there is more than one."""
    return {question_key(q): spec.asking(q) for q in spec.questions} if spec.questions[1:] else {}


def _set_aside(counts: Counts) -> dict[str, int]:
    return {text: rows for text, rows in sorted(counts.reasons.items()) if text != OUT_OF_SCOPE}


def _notices(spec: AuditSpec, files: Sequence[FileRecords], counts: Counts, key: str) -> list[str]:
    """What is said to one question, or to all of them."""
    asked = {key: spec} if key else _several(spec) or {EVERY: spec}
    several = len(asked) > 1 and len(spec.all_outcomes) > 1
    aside = (
        "Set aside" + f' from "{own.outcome.label}"' * several + f", {reason}."
        for key, own in asked.items()
        for reason in counts.of(key).worded(counts.of(key).reasons)
    )
    notices = [
        *_on_files(files),
        *_on_columns(spec, files),
        *aside,
        *(f"{remark}." for remark in counts.worded(counts.remarks)),
        *(notice for key, own in asked.items() for notice in _on_values(own, counts.of(key))),
    ]
    return list(dict.fromkeys(notices))


def _on_files(files: Sequence[FileRecords]) -> Iterator[str]:
    """Copies of one file, empty files, and headers that differ from the first file's."""
    differences = defaultdict(list)
    expected = {fold(cell): cell for cell in files[0].header if cell.strip()}
    for file in files:
        found = {fold(cell): cell for cell in file.header if cell.strip()}
        for word, these, those in ("lacking", expected, found), ("adding", found, expected):
            if names := [cell for key, cell in these.items() if key not in those]:
                differences[f"{word} {listing(names)}"].append(file.name)
        if not file.periods and not file.undated.reasons:
            yield f"{file.name} is empty below its header."
    yield from copies(files)
    for how, names in differences.items():
        yield f"The columns of {listing(names, 5)} differ from those of {files[0].name}, {how}."


def _on_columns(spec: AuditSpec, files: Sequence[FileRecords]) -> Iterator[str]:
    contents = contents_of(files)
    for name in spec.all_features:
        kind = files[0].kinds[name]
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
    if RARE in counts.groups:
        yield (
            f'In "{spec.columns.reported_group}", words that fewer than {spec.policy.min_cell} '
            f'rows have may be names, and are pooled as "{RARE}". Map any under [group_names].'
        )
    if words := [word for word in unmapped_words(spec, counts) if word != RARE]:
        yield (
            f'In "{spec.columns.reported_group}", {listing(words)} maps to no group; map each '
            "under [group_names]. Where all rows are reported such a word is a group of its "
            "own, and elsewhere it counts as not reported."
        )
