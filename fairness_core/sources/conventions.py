"""Making files that were read one by one agree: on kinds, the order of dates, and spellings."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from fairness_core.data.columns import REPORTED_GROUP
from fairness_core.group_words import usual_group
from fairness_core.sources.file_records import ColumnCounts, Conventions, Counts, FileRecords, Kind
from fairness_core.sources.used_columns import is_stated_code
from fairness_core.spec import FEMALE, MALE, AuditSpec
from fairness_core.spelling import fold

RARE = "rare words"
"""What the rare words among reported groups are pooled as, so that none is ever printed."""

Reader = Callable[[str, Conventions], FileRecords | None]


def read_together(spec: AuditSpec, names: Iterable[str], read: Reader) -> dict[str, FileRecords]:
    """Read each file alone, and again only if it disagrees with the rest.

    `read` gives the records of the named file, or None to leave that file out.
    """
    conventions = dict.fromkeys(names, Conventions())
    files = {name: found for name in conventions if (found := read(name, conventions[name]))}
    # Spellings come second, since a feature that changes kind gains or loses its words.
    for disagreements in _kinds_and_dates, _spellings:
        changes = list(disagreements(spec, list(files.values()))) if files else []
        for name, change in zip(list(files), changes, strict=True):
            if change:
                conventions[name] = conventions[name].model_copy(update=change)
                if found := read(name, conventions[name]):
                    files[name] = found
                else:
                    del files[name]
    return files


def contents_of(files: Sequence[FileRecords]) -> dict[str, ColumnCounts]:
    """The outcome, the features and the segments over all `files`."""
    names = files[0].contents
    return {name: ColumnCounts.together(file.contents[name] for file in files) for name in names}


def vocabulary_of(files: Sequence[FileRecords]) -> dict[str, dict[str, str]]:
    """Every meaning in each column of words, as the first file that has it mostly spells it."""
    return {
        column: {key: word for f in reversed(files) for key, word in f.vocabulary[column].items()}
        for column in files[0].vocabulary
    }


def feature_kinds(spec: AuditSpec, contents: dict[str, ColumnCounts]) -> dict[str, Kind]:
    return {
        name: "category" if is_stated_code(spec, name) else contents[name].kind
        for name in spec.all_features
    }


def _kinds_and_dates(spec: AuditSpec, files: Sequence[FileRecords]) -> Iterator[dict[str, Any]]:
    kinds = feature_kinds(spec, contents_of(files))
    shown = {file.date_order for file in files} - {None, "assumed"}
    order = shown.pop() if len(shown) == 1 else "unsettled"
    for file in files:
        change: dict[str, Any] = {}
        if differing := {name: kind for name, kind in kinds.items() if file.kinds[name] != kind}:
            change["kinds"] = differing
        if file.date_order == "assumed" and order != Conventions().date_order:
            change["date_order"] = order
        yield change


def _spellings(_: AuditSpec, files: Sequence[FileRecords]) -> Iterator[dict[str, Any]]:
    agreed = vocabulary_of(files)
    for file in files:
        differing = {
            column: [
                agreed[column][key]
                for key, word in own.items()
                if file.stored_as.get(column, {}).get(key, word) != agreed[column][key]
            ]
            for column, own in file.vocabulary.items()
        }
        spellings = {column: words for column, words in differing.items() if words}
        yield {"spellings": spellings} if spellings else {}


def rare_words(spec: AuditSpec, files: Sequence[FileRecords]) -> set[str]:
    """The words of fewer than `policy.min_cell` rows of `files`, which may be names."""
    words = {word for file in files for word in file.vocabulary.get(REPORTED_GROUP, {}).values()}
    rows = sum((file.counts.groups for file in files if words), Counter[str]())
    stated = [*spec.columns.groups, *spec.group_names.values(), spec.reference_group]
    safe = set(map(fold, [*stated, FEMALE, MALE, "other"]))
    return {
        word
        for word in words
        if rows[word] < spec.policy.min_cell
        and not (fold(word) in safe or usual_group(word) or len(word) <= 1 + word.isdigit())
    }


def without_rare_words(counts: Counts, rare: set[str]) -> Counts:
    """The same counts, changed in place, with the `rare` words pooled."""
    for own in counts, *counts.questions.values():
        for word in rare & own.groups.keys():
            own.groups.update({RARE: own.groups.pop(word)})
    return counts
