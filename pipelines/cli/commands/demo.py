"""disparity demo: two example audits, with the planted truth beside what was found."""

from typing import TYPE_CHECKING

import typer

from pipelines.cli.commands.remedies import show_remedy
from pipelines.cli.commands.run import show
from pipelines.cli.console import HomeOption, progress_bars, say

if TYPE_CHECKING:
    from fairness_core.report import Report
    from fairness_core.synthetic.insurance import Book


def demo(home: HomeOption = None) -> None:
    """Generate the example audits, run them, and print their findings."""
    from fairness_core.synthetic.adult import write_adult_audit
    from fairness_core.synthetic.insurance import write_insurance_book
    from pipelines.cli.demand import demand
    from pipelines.cli.runs import run_audit
    from pipelines.stages import ON_DEMAND
    from pipelines.store.home import Home

    opened = Home.open(home)
    folder = opened.root / "examples"
    say(f"The example records and their settings are in {folder}.")
    book = write_insurance_book(folder / "auto-pricing")
    adult = write_adult_audit(folder / "adult-income")
    with progress_bars() as progress:
        # Before the run, so that the month's report is written once, with both sections.
        with demand(opened, book.settings, progress, book.newest_with_truth) as asked:
            for stage in ON_DEMAND:
                asked.make(stage)
        pricing, income = (run_audit(opened, path, progress) for path in (book.settings, adult))
    print("Real records: UCI Adult, by sex.\n")
    show(income, income.reports)
    print("Made-up records: auto insurance, from names and ZIP codes alone.\n")
    show(pricing, pricing.reports[-1:])
    print("What was planted:", *book.story, sep="\n- ", end="\n\n")
    _compare(book, pricing.reports)
    print("\nWhat to do next, as `disparity alternatives` and `disparity survey` would say.\n")
    for report in pricing.reports:
        for remedy in filter(None, (report.alternatives, report.survey)):
            show_remedy(remedy, report, pricing.page(report).parent)
    print(f"\nAll reports: {opened.index}\nLineage, runs and checks: disparity ui")
    raise typer.Exit(max(pricing.status, income.status))


def _compare(book: "Book", reports: list["Report"]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    planted = {(p.period, p.measure, p.group): p.value for p in book.planted}
    rows = [(r, "adjusted_gap", g) for g in (book.gap_group, book.clean_group) for r in reports]
    rows += [
        (report, measure, book.shift_group)
        for report in reports
        if report.period == book.shift_period
        for measure in ("prevalence", "impact_ratio", "pe_gap")
    ]
    table = Table(
        "Period",
        "Group",
        "Measure",
        box=box.SIMPLE_HEAD,
        collapse_padding=True,
        show_edge=False,
        pad_edge=False,
    )
    for heading in ("Planted", "Found", "95% interval"):
        table.add_column(heading, justify="right")
    table.add_column("Verdict")
    for report, measure, group in rows:
        found, finding = report.headline(measure, group), report.finding(measure, group)
        figures = (found.estimate, found.low, found.high) if found else (None, None, None)
        truth, estimate, low, high = (
            "n/a" if figure is None else f"{figure:z.{0 if measure == 'adjusted_gap' else 2}f}"
            for figure in (planted[report.period, measure, group], *figures)
        )
        verdict = (
            finding.verdict.replace("no_material_disparity", "not material") if finding else ""
        )
        table.add_row(report.period, group, measure, truth, estimate, f"{low} to {high}", verdict)
    Console().print(table)
    alarms = [
        f"{report.period} ({alarm.group}, {alarm.kind})"
        for report in reports
        for alarm in (report.shift.alarms if report.shift else [])
    ]
    print(f"Shifts detected: {', '.join(alarms) or 'none'}.")
