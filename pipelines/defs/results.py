"""What the Dagster UI shows of a stored entry: links, previews, counts and checks."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import dagster as dg

from fairness_core.checks import checked, declared
from fairness_core.report import escape_markdown
from fairness_core.results import Check
from pipelines.defs.previews import pages_of, previews
from pipelines.store.entries import Entry
from pipelines.store.home import Home
from pipelines.store.stage import Stage
from pipelines.store.work import SharedWork, Work

DIGITS = 3
"""Significant ones, as in the reports."""
NOT_RAISED = "Not raised: nothing was found against it, or these records give it nothing to test."
_LIMITS = {"maximum": "most allowed", "minimum": "least allowed"}


def metadata(stage: Stage, work: SharedWork, entry: Entry) -> dict[str, Any]:
    work = work.about(stage)
    shown = previews(stage, work, entry) if isinstance(work, Work) else {}
    pages = pages_of(stage, work, entry) if isinstance(work, Work) else {}
    facts = {"dagster/row_count" if k == "rows" else k: v for k, v in entry.manifest.facts.items()}
    return {
        **{f"open {title}": _link(work.home, page) for title, page in pages.items()},
        **{title: dg.MetadataValue.md(text) for title, text in shown.items() if text},
        **{name: _rounded(value) for name, value in facts.items()},
        "folder": dg.MetadataValue.path(entry.folder),
    }


def _link(home: Home, page: Path) -> dg.MetadataValue[Any]:
    if home.reports_url is None:
        return dg.MetadataValue.path(page)
    path = quote(page.relative_to(home.reports).as_posix())
    return dg.MetadataValue.url(f"{home.reports_url}/{path}")


def completed(stage: Stage, checks: list[Check]) -> list[Check]:
    """The stage's checks, and a pass for each that it had no cause to raise.

    Dagster would show those as skipped, and a healthy audit as partly checked. A stage that was
    blocked may have stopped before it came to them, so it gets no such pass.
    """
    if any(check.blocking and not check.passed for check in checks):
        return checks
    silent = stage.checks.keys() - {check.name for check in checks}
    return [*checks, *(checked(name, True, message=NOT_RAISED) for name in silent)]


def check_results(
    keys: Iterable[dg.AssetCheckKey], checks: list[Check]
) -> Iterator[dg.AssetCheckResult]:
    for key in sorted(keys):
        if named := [check for check in checks if check.name == key.name]:
            yield check_result(key, named)


def check_result(key: dg.AssetCheckKey, checks: list[Check]) -> dg.AssetCheckResult:
    """A stage may make several checks under one name, such as one for each group."""
    failed = [check for check in checks if not check.passed]
    shown = failed or checks
    titles = _LIMITS | {"value": declared(key.name).value}
    blocks = any(check.blocking for check in shown)
    return dg.AssetCheckResult(
        asset_key=key.asset_key,
        check_name=key.name,
        passed=not failed,
        severity=dg.AssetCheckSeverity.ERROR if blocks else dg.AssetCheckSeverity.WARN,
        description=escape_markdown(" ".join(dict.fromkeys(check.message for check in shown))),
        metadata={
            titles.get(name, name.replace("_", " ")): _rounded(value)
            for name, value in shown[0].figures.items()
        },
    )


def _rounded(value: int | float | str) -> int | float | str:
    """Only what follows the point is cut, so that a count stays exact."""
    if not isinstance(value, float):
        return value
    return float(f"{value:.0f}" if abs(value) >= 10**DIGITS else f"{value:.{DIGITS}g}")
