"""What the Dagster UI shows of a stored entry: links, previews, counts and checks."""

from typing import Any
from urllib.parse import quote

import dagster as dg

from fairness_core.report import escape_markdown
from fairness_core.results import Check
from pipelines.store.entries import Entry
from pipelines.store.stage import Stage
from pipelines.store.work import SharedWork

DIGITS = 3
"""Significant ones, as in the reports."""
_LIMITS = {"maximum": "most allowed", "minimum": "least allowed"}
_MEASURED = {
    "few_rows_set_aside": "share of rows set aside",
    "held_out_skill": "share learned of what there is to learn",
    "held_out_calibration": "calibration error in the worst group",
    "names_present": "share of records with a name",
    "name_coverage": "share of records with a name",
    "names_recognised": "share of names in the tables",
    "names_in_order": "share of names that look swapped",
    "names_agree": "agreement, over that expected",
    "places_agree": "agreement, over that expected",
    "places_known": "share of places that the census lists",
    "name_variety": "share of the commonest surname",
    "unlisted_names": "share of surnames in no table",
    "shares_agree": "widest difference in a group's share",
    "names_fit_tables": "share that seems multiracial",
    "reported_calibration": "calibration error in the worst group",
    "reported_agree": "share reported in another group",
    "reported_auc": "AUC in the worst group",
    "sex_coverage": "share with a first name or a sex",
    "reported_sex": "share of clear first names that agree",
    "set_aside_balance": "groups that lean",
    "overlap": "share without comparable records, in the worst group",
    "records_per_term": "records per term",
    "response_balance": "largest relative difference in reporting",
    "reporters_hide_no_gap": "groups whose gap only the names show",
    "reporters_hide_no_pe_gap": "groups whose PE gap only the names show",
    "probabilities_have_doubt": "share of records that are certain",
    "place_independence": "z of the effect of place",
    "segment_agreement": "gaps with the opposite sign",
}
"""What the `value` of each check is."""


def metadata(stage: Stage, work: SharedWork, entry: Entry) -> dict[str, Any]:
    manifest, home = entry.manifest, work.home
    pages = [name for name in manifest.sizes if stage.published and name.endswith(".html")]
    urls = (quote((entry.folder / page).relative_to(home.reports).as_posix()) for page in pages)
    links = {
        f"open {page.removesuffix('.html')}": dg.MetadataValue.url(f"{home.reports_url}/{url}")
        for page, url in zip(pages, urls, strict=True)
    }
    previews = stage.preview(work.about(stage), entry)
    facts = {"dagster/row_count" if k == "rows" else k: v for k, v in manifest.facts.items()}
    return {
        **links,
        **{title: dg.MetadataValue.md(text) for title, text in previews.items() if text},
        **{name: _rounded(value) for name, value in facts.items()},
        "folder": dg.MetadataValue.path(entry.folder),
    }


def check_result(key: dg.AssetCheckKey, checks: list[Check]) -> dg.AssetCheckResult | None:
    """A stage may make several checks under one name, such as one for each group, or none."""
    named = [check for check in checks if check.name == key.name]
    failed = [check for check in named if not check.passed]
    if not (shown := failed or named):
        return None
    titles = _LIMITS | {"value": _MEASURED.get(key.name, "measured")}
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
