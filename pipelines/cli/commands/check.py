"""`disparity check`: what an audit would read, without training or storing anything."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipelines.cli.console import HomeOption, progress_bars, say

if TYPE_CHECKING:
    from fairness_core.sources import RecordsSummary
    from fairness_core.spec import AuditSpec


def check(
    audit: Annotated[Path, typer.Argument(metavar="AUDIT.toml", help="The audit's settings.")],
    set_aside: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="List the rows set aside in a .csv, .parquet or .xlsx."),
    ] = None,
    home: HomeOption = None,
) -> None:
    """Validate the settings and the records. Trains nothing."""
    from fairness_core.sources.read import check_records
    from fairness_core.spec import load_spec

    spec = load_spec(audit)
    with progress_bars() as progress:
        summary = check_records(spec, audit.parent, set_aside, progress)
    print("\n".join(_describe(summary, spec)), flush=True)
    for notice in summary.notices:
        say(f"Note: {notice}")
    limit = spec.policy.max_set_aside
    blocked = [period for period in summary.periods if summary.set_aside_share(period) > limit]
    if blocked:
        say(
            f"Blocked: over {100 * limit:g}% of the rows are set aside in {', '.join(blocked)}. "
            "Mend them (--set-aside FILE lists them all), or raise policy.max_set_aside."
        )
        raise typer.Exit(1)
    say("The settings and the records are ready for `disparity run`.")


def _describe(summary: "RecordsSummary", spec: "AuditSpec") -> Iterator[str]:
    rows: list[list[str | int]] = [
        ["period", "read", "audited", "set aside", "reported", "with truth"]
    ]
    for name, period in summary.periods.items():
        rows.append(
            [
                name,
                period.read,
                period.audited,
                period.set_aside,
                period.reported,
                period.with_truth,
            ]
        )
    if undated := sum(summary.undated.values()):
        rows.append(["no date", undated, 0, undated, 0, 0])
    for label, *cells in rows:
        yield f"{label:<8}" + "".join(f"{cell:>12{',' * isinstance(cell, int)}}" for cell in cells)
    low, mean, high = (f"{value:,.6g}" for value in summary.outcome)
    yield f"\nOutcome: {spec.outcome.column}, from {low} to {high}, mean {mean}"
    numeric = [name for name in spec.columns.features if name not in summary.categorical]
    groups = [f"{group} {count:,}" for group, count in summary.groups.items()]
    for title, names in (
        ("Numeric features", numeric),
        ("Categorical features", summary.categorical),
        ("Reported groups", groups),
    ):
        if names:
            yield f"{title}: {', '.join(names)}"
