"""Several files' records as one summary, with what the rules say of them."""

from collections import defaultdict
from collections.abc import Sequence

from fairness_core.checks import checked
from fairness_core.errors import InputError
from fairness_core.results import Check
from fairness_core.sources.conventions import rare_words, without_rare_words
from fairness_core.sources.file_records import EVERY, OUT_OF_SCOPE, Anomaly, Counts, FileRecords
from fairness_core.sources.formats.header import locate
from fairness_core.sources.rules import NOTICE, REFUSAL, RULES, Scope, messages
from fairness_core.sources.summary import PeriodRecords, RecordsSummary, questions_of
from fairness_core.sources.tally import refuse_too_many_periods
from fairness_core.sources.used_columns import optional_columns, wanted_columns
from fairness_core.spec import AuditSpec
from fairness_core.spelling import fold


def summarise(spec: AuditSpec, files: Sequence[FileRecords]) -> RecordsSummary:
    """The periods of one or more files. Raises if a rule refuses the records."""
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
    refuse_too_many_periods(len(periods))
    headings = {fold(name) for file in files for name in file.header}
    somewhere = [name for name in optional_columns(spec) if fold(name) in headings]
    if len(somewhere) < len(optional_columns(spec)):
        locate(files[0].header, wanted_columns(spec), files[0].name, somewhere)
    asked = questions_of(spec).items()
    scopes = [Scope(spec, own, key, files, whole, periods) for key, own in asked]
    nothing = ["there are no records; it is empty below the header."]
    for fault in messages(REFUSAL, scopes) if whole.audited or whole.reasons else nothing:
        raise InputError(f"{files[0].name if len(files) == 1 else spec.records}: {fault}")
    return RecordsSummary(
        files={file.name: file.sha256 for file in files},
        periods={p: describe_period(spec, by_period[p], counts) for p, counts in periods.items()},
        undated=undated.set_aside,
        undated_by_question={key: undated.of(key).set_aside for key, _ in asked if key},
        out_of_scope=undated.reasons[OUT_OF_SCOPE],
        categorical=[name for name, kind in files[0].kinds.items() if kind == "category"],
        notices=list(dict.fromkeys(messages(NOTICE, scopes))),
    )


def describe_period(
    spec: AuditSpec,
    files: Sequence[FileRecords],
    counts: Counts,
    anomalies: list[Anomaly] | None = None,
) -> PeriodRecords:
    """A period, from its counts and files. Its checks need `anomalies`, found in assembling it."""
    asked = questions_of(spec).items()
    scopes = [Scope(spec, own, key, files, counts, anomalies=anomalies or ()) for key, own in asked]

    def describe(key: str, questions: list[Scope]) -> PeriodRecords:
        own, first = counts.of(key), questions[0].own
        mean = first.total / max(first.audited, 1)
        return PeriodRecords(
            audited=own.audited,
            out_of_scope=own.reasons[OUT_OF_SCOPE],
            reasons=own.set_aside,
            reported=own.groups.total(),
            with_truth=own.with_truth,
            outcome=(first.lowest, mean, first.highest) if first.audited else None,
            groups=dict(sorted(own.groups.items())),
            notices=list(dict.fromkeys(messages(NOTICE, questions))),
            checks=[] if anomalies is None else _checks(questions),
        )

    each = {one.key: describe(one.key, [one]) for one in scopes if one.key}
    update = {"files": [file.name for file in files], "questions": each}
    return describe(EVERY, scopes).model_copy(update=update)


def _checks(questions: list[Scope]) -> list[Check]:
    """The checks that fail for any of the questions."""
    failed = {
        (name, message): checked(name, False, scope.sizes(name), message)
        for name in RULES
        for scope in questions
        if name not in (REFUSAL, NOTICE) and (message := " ".join(messages(name, [scope])))
    }
    return list(failed.values())
