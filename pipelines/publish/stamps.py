"""Stamping each kept page with its date, its neighbours, and whether it was replaced."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from fairness_core.report.stamp import Link, Stamp
from pipelines.publish.status import Series, Status
from pipelines.stages.reports import CURRENT, REPORT_PAGE, REVIEW_PAGE, review, trend
from pipelines.store.entries import entries, write_atomically


def stamp_pages(folder: Path, status: Status) -> None:
    """`folder` holds the reports of the audit that has this status."""
    for slug, series in status.series.items():
        _stamp_reports(folder / slug, series)
        for entry in entries(folder / slug / trend.name):
            _stamp(entry.folder.glob("*.html"), Stamp(entry.manifest.made_at))
    for entry in entries(folder / review.name):
        covers = {page.parent.name: page for page in entry.folder.glob(f"*/{REVIEW_PAGE}")}
        paths = {period: f"../{period}/{REVIEW_PAGE}" for period in covers}
        for period, page in covers.items():
            _stamp([page], Stamp(entry.manifest.made_at, *_neighbours(period, paths)))


def _stamp_reports(folder: Path, series: Series) -> None:
    current = {period: state.current for period, state in series.periods.items() if state.current}
    paths = {period: f"../../{period}/{CURRENT}/{REPORT_PAGE}" for period in current}
    for period in series.periods:
        for entry in entries(folder / period):
            stamp = Stamp(
                entry.manifest.made_at,
                *_neighbours(period, paths),
                replaced_by=None if current.get(period) == entry.key else paths.get(period),
                out_of_date=period not in current,
            )
            _stamp(entry.folder.glob("*.html"), stamp)


def _neighbours(period: str, paths: Mapping[str, str]) -> tuple[Link | None, Link | None]:
    """The nearest earlier and later periods that have a page."""
    earlier = max((link for link in paths.items() if link[0] < period), default=None)
    later = min((link for link in paths.items() if link[0] > period), default=None)
    return earlier, later


def _stamp(pages: Iterable[Path], stamp: Stamp) -> None:
    for page in pages:
        before = page.read_bytes()
        if (after := stamp.on(before)) != before:
            write_atomically(page, after.decode())
