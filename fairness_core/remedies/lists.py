"""The two lists of records, as the user gets them: under their own ids and column names."""

from collections.abc import Callable, Sequence

import pandas as pd

from fairness_core.data.columns import FEATURE, FILE, LINE, ROW
from fairness_core.data.sample import Sample
from fairness_core.errors import InputError
from fairness_core.remedies.files import files_to_review
from fairness_core.sources import Listing
from fairness_core.spec import AuditSpec
from fairness_core.spelling import fold

Identify = Callable[[list[int]], pd.DataFrame]
"""From stored rows to the columns by which the user can find each record."""
_YOURS = " (yours)"
"""What tells a column of the user's from one of the list's own with the same name."""


def require_ids(spec: AuditSpec) -> None:
    """Refuse settings without an id column, so that no work is done for an unusable list."""
    if not spec.columns.id:
        raise InputError(
            "The list names records by their ids, and the audit has no id column. "
            "Name one as columns.id."
        )


def review_columns(spec: AuditSpec) -> list[str]:
    """The user's columns that files to review are shown with or matched on, besides features."""
    outcome = spec.outcome
    amount = [outcome.column] * (outcome.kind == "continuous")
    return list(dict.fromkeys([*amount, *outcome.reasons, *outcome.match_on]))


def review_list(
    sample: Sample, listing: Listing, identify: Identify, group: str | None, size: int
) -> pd.DataFrame:
    """The files to review. `listing` holds the `review_columns`."""
    spec = sample.spec
    listed = files_to_review(sample, group, size, listing.strata(spec.outcome.match_on))
    features, rows = set(map(fold, spec.columns.features)), listed[ROW].tolist()
    shown = [name for name in review_columns(spec) if fold(name) not in features]
    ids = identify(rows)
    return with_ids(listed, ids.join(_apart_from(ids, listing.cells(rows, shown)[shown])))


def ids_or_lines(listing: Listing, spec: AuditSpec, rows: Sequence[int]) -> pd.DataFrame:
    """Each record's id and, if any lacks one, its `file` and `line`.

    A query's lines are places in its result, which may change, so they are given only without ids.
    """
    ids = [spec.columns.id] if spec.columns.id else []
    cells = listing.cells(rows, ids)
    if ids and (spec.source or (cells[ids[0]] != "").all()):
        return cells[ids]
    lines = cells[[FILE, LINE]].set_axis(["file", "line"], axis=1)
    return _apart_from(lines, cells[ids]).join(lines)


def with_ids(listed: pd.DataFrame, ids: pd.DataFrame) -> pd.DataFrame:
    """The list with `ids` in place of its `row` column, and features under the user's names."""
    listed, at = listed.reset_index(drop=True), listed.columns.get_loc(ROW)
    ids = _apart_from(listed.drop(columns=ROW), ids)
    # A feature that is called "decision", say, keeps its prefix.
    taken = {*listed, *ids}
    names = {name: own for name in listed if (own := name.removeprefix(FEATURE)) not in taken}
    parts = [listed.iloc[:, :at], ids, listed.iloc[:, at + 1 :].rename(columns=names)]
    return pd.concat(parts, axis=1)


def _apart_from(own: pd.DataFrame, users: pd.DataFrame) -> pd.DataFrame:
    """The user's columns, renamed where the list has its `own` of the same name."""
    return users.rename(columns={name: name + _YOURS for name in own})
