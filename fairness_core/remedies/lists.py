"""The two lists of records, as the user gets them: under their own ids and column names."""

from collections.abc import Sequence

import pandas as pd

from fairness_core.data.columns import FEATURE, ROW
from fairness_core.errors import InputError
from fairness_core.spec import AuditSpec


def require_ids(spec: AuditSpec) -> None:
    """Before any work is done."""
    if not spec.columns.id:
        raise InputError(
            "The list names records by their ids, and the audit has no id column. "
            "Name one as columns.id."
        )


def with_ids(listed: pd.DataFrame, ids: Sequence[object], spec: AuditSpec) -> pd.DataFrame:
    """`ids` are those of the list's `row` column, whose place they take."""
    names = {ROW: spec.columns.id or "index"}
    for column in listed:
        # A feature that is called "decision", say, keeps its prefix.
        if (own := column.removeprefix(FEATURE)) not in {*listed, names[ROW]}:
            names[column] = own
    return listed.assign(**{ROW: ids}).rename(columns=names).reset_index(drop=True)
