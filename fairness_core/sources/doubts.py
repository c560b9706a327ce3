"""What reading found that can change a verdict, as failed checks for a report's first screen."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from fairness_core.checks import checked
from fairness_core.data import columns as c
from fairness_core.group_words import usual_group
from fairness_core.results import Check
from fairness_core.sources.file_records import Counts, FileRecords
from fairness_core.sources.wanted import amount_columns
from fairness_core.spec import AuditSpec
from fairness_core.spelling import fold, listing, toml_key

_ETHNICITY = re.compile(r"(?i)ethnic|hispanic|latino")
_OF_A_PLACE = re.compile(r"(?i)tract|zip|pct|percent|share|prob|^p_")
_UNGROUPED_Z = 2.58
"""A test at 1%, as for blank outcomes."""
_UNGROUPED_MOVE = 0.05 * 0.05
"""A judgement: the excess matters if it could move a twentieth of the rows by a twentieth of a
standard deviation."""


def doubts(
    spec: AuditSpec, files: Sequence[FileRecords], counts: Counts, own: Counts
) -> list[Check]:
    """Of one period, which the question sees as `own`. A check that passes is left out."""
    found = {
        "no_codes_among_amounts": _piles(spec, files, counts),
        "ethnicity_is_used": _unused_ethnicity(spec, files, counts),
        "ungrouped_are_alike": _unlike_ungrouped(spec, own),
        "files_are_distinct": "" if spec.columns.id else " ".join(copies(files)),
    }
    return [checked(name, False, message=message) for name, message in found.items() if message]


def copies(files: Sequence[FileRecords]) -> Iterator[str]:
    names = defaultdict(list)
    for file in files:
        names[file.sha256].append(file.name)
    for same in names.values():
        if len(same) > 1:
            yield f"{listing(same, 5)} are duplicates of one file. Remove all but one."


def _piles(spec: AuditSpec, files: Sequence[FileRecords], counts: Counts) -> str:
    kinds = {name: files[0].kinds[name] for name in spec.all_features}
    stated = {fold(name): (name, codes) for name, codes in spec.missing.items()}
    found, lines = {}, {}
    for column, name in amount_columns(spec, kinds).items():
        seen = counts.piles[column].found(counts.stored) if counts.stored else {}
        piles = {f"{value:.15g}": rows for value, rows in seen.items()}
        if column.partition(":")[0] in (c.PER, c.AMOUNT, c.WEIGHT):
            piles.pop("0", None)  # Nothing earned or at stake is a true amount.
        key, codes = stated.get(fold(name), (name, None))
        if piles and codes != ():  # An empty list says that the column's piles are real.
            each = (f"{value} in {rows:,} row{'s' * (rows > 1)}" for value, rows in piles.items())
            found[name] = f'"{name}" has {" and ".join(each)}'
            known = (code if code.isdigit() else f'"{code}"' for code in codes or ())
            lines[toml_key(key)] = ", ".join([*known, *piles])
    if not found:
        return ""
    return (
        f"{'; '.join(found.values())}, which stands apart like a code for no value. Under "
        f"[missing], add {' and '.join(f'{key} = [{codes}]' for key, codes in lines.items())}; "
        f"or, if the values are real, {' and '.join(f'{key} = []' for key in lines)}."
    )


def _unlike_ungrouped(spec: AuditSpec, own: Counts) -> str:
    """Rows without a group fare so unlike the rest that they may be one group's worst cases."""
    if not (own.ungrouped and own.audited):
        return ""
    mean, theirs = own.total / own.audited, own.ungrouped_total / own.ungrouped
    deviation = math.sqrt(max(own.squares / own.audited - mean**2, 0))
    chance = _UNGROUPED_Z * math.sqrt(1 / own.ungrouped + 1 / own.audited)
    material = _UNGROUPED_MOVE * own.audited / own.ungrouped
    if abs(theirs - mean) <= deviation * max(chance, material):
        return ""
    form = ".1%" if spec.outcome.kind == "binary" else ",.4g" if abs(mean) < 1000 else ",.0f"
    # The mean of a few rows would tell their outcomes.
    figures = f" ({theirs:{form}} against {mean:{form}})" * (own.ungrouped >= spec.policy.min_cell)
    return (
        f"The rows that are set aside for having no {spec.attribute.replace('_', ' or ')} differ "
        f'from the rest in "{spec.outcome.label}"{figures}. If they come mostly from one group, '
        "they could hide a gap. Supply what they lack, or names to stand in for it."
    )


def _unused_ethnicity(spec: AuditSpec, files: Sequence[FileRecords], counts: Counts) -> str:
    """Race is reported without a Hispanic group, and the file has a column that would give one."""
    named, groups = spec.columns, set(map(usual_group, counts.groups))
    if (
        not spec.by_race
        or named.reported_ethnicity
        or "hispanic" in groups
        or "white" not in groups
    ):
        return ""
    for name in (cell.strip() for file in files for cell in file.header):
        unused = fold(name) != fold(str(named.reported_group))
        if unused and _ETHNICITY.search(name) and not _OF_A_PLACE.search(name):
            return (
                f'Nobody is Hispanic in "{named.reported_group}", and the records have a column '
                f'"{name}". Hispanic people are counted in other groups, most of them as white, '
                f'which can hide a gap. Under [columns], add reported_ethnicity = "{name}".'
            )
    return ""
