"""What the Dagster UI shows of a stored entry: links, previews, counts and checks."""

from typing import Any
from urllib.parse import quote

import dagster as dg

from fairness_core.checks import REGISTER
from fairness_core.report import escape_markdown
from fairness_core.results import Check
from pipelines.stages.reports import previews
from pipelines.store.entries import Entry
from pipelines.store.stage import Stage
from pipelines.store.work import SharedWork, Work

DIGITS = 3
"""Significant ones, as in the reports."""
_LIMITS = {"maximum": "most allowed", "minimum": "least allowed"}


def metadata(stage: Stage, work: SharedWork, entry: Entry) -> dict[str, Any]:
    manifest, home = entry.manifest, work.home
    pages = [name for name in manifest.sizes if stage.published and name.endswith(".html")]
    urls = (quote((entry.folder / page).relative_to(home.reports).as_posix()) for page in pages)
    links = {
        f"open {page.removesuffix('.html')}": dg.MetadataValue.url(f"{home.reports_url}/{url}")
        for page, url in zip(pages, urls, strict=True)
    }
    shown = previews(stage, work.about(stage), entry) if isinstance(work, Work) else {}
    facts = {"dagster/row_count" if k == "rows" else k: v for k, v in manifest.facts.items()}
    return {
        **links,
        **{title: dg.MetadataValue.md(text) for title, text in shown.items() if text},
        **{name: _rounded(value) for name, value in facts.items()},
        "folder": dg.MetadataValue.path(entry.folder),
    }


def check_result(key: dg.AssetCheckKey, checks: list[Check]) -> dg.AssetCheckResult | None:
    """A stage may make several checks under one name, such as one for each group, or none."""
    named = [check for check in checks if check.name == key.name]
    failed = [check for check in named if not check.passed]
    if not (shown := failed or named):
        return None
    titles = _LIMITS | {"value": REGISTER[key.name].value}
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
