"""The two lists of records, as the user gets them: under their own ids and column names."""

from collections.abc import Sequence

import pandas as pd

from fairness_core.data.columns import FEATURE, ROW
from fairness_core.errors import InputError
from fairness_core.spec import AuditSpec


def require_ids(spec: AuditSpec) -> None:
    """Refuse settings without an id column, so that no work is done for an unusable list."""
    if not spec.columns.id:
        raise InputError(
            "The list names records by their ids, and the audit has no id column. "
            "Name one as columns.id."
        )


def with_ids(listed: pd.DataFrame, ids: Sequence[object], spec: AuditSpec) -> pd.DataFrame:
    """The list with `ids` in place of its `row` column, and features under the user's names."""
    names = {ROW: spec.columns.id or "index"}
    for column in listed:
        # A feature that is called "decision", say, keeps its prefix.
        if (own := column.removeprefix(FEATURE)) not in {*listed, names[ROW]}:
            names[column] = own
    return listed.assign(**{ROW: ids}).rename(columns=names).reset_index(drop=True)
