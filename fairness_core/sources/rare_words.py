"""Rare words in the column of reported groups. One may be a name, so none is ever printed."""

from collections import Counter
from collections.abc import Sequence

from fairness_core.data.columns import REPORTED_GROUP
from fairness_core.group_words import usual_group
from fairness_core.sources.file_records import Counts, FileRecords
from fairness_core.spec import FEMALE, MALE, AuditSpec
from fairness_core.spelling import fold

RARE = "rare words"
"""What they are pooled as."""


def rare_words(spec: AuditSpec, files: Sequence[FileRecords]) -> set[str]:
    """The words of fewer than `policy.min_cell` rows of `files`, but for those of known sense."""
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
