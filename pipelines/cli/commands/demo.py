"""disparity demo: three example audits, with the planted truth beside what was found."""

import shlex
import sys
from typing import TYPE_CHECKING

import typer

from pipelines.cli.commands.remedies import show_remedy
from pipelines.cli.commands.run import show
from pipelines.cli.console import HomeOption, progress_bars, say

if TYPE_CHECKING:
    from fairness_core.report import Report
    from fairness_core.synthetic.insurance import Book
    from fairness_core.synthetic.mortgages import Mortgages


def demo(home: HomeOption = None) -> None:
    """Generate the example audits, run them, and print their findings."""
    from fairness_core.synthetic.adult import write_adult_audit
    from fairness_core.synthetic.insurance import write_insurance_book
    from fairness_core.synthetic.mortgages import write_mortgage_book
    from pipelines.cli.background import proxy_in_background
    from pipelines.cli.on_demand import on_demand
    from pipelines.cli.runs import run_audit
    from pipelines.stages import ON_DEMAND
    from pipelines.store.home import Home

    opened = Home.open(home)
    folder = opened.root / "examples"
    say(f"The example records and their settings are in {folder}.")
    # This audit needs no names, so its report can be read while the proxy is still in training.
    with proxy_in_background(opened) as wait_for_proxy:
        with progress_bars() as progress:
            income = run_audit(opened, write_adult_audit(folder / "adult-income"), progress)
        print("Real records: UCI Adult, by sex.\n")
        show(income, income.reports)
        sys.stdout.flush()
        say("That report can be read now. Two audits from names follow, in a few minutes at most.")
        book = write_insurance_book(folder / "auto-pricing")
        loans = write_mortgage_book(folder / "mortgages")
        with progress_bars() as progress:
            wait_for_proxy(progress)
    with progress_bars() as progress:
        # Before the run, so that the month's report is written once, with both sections.
        with on_demand(opened, book.settings, progress, book.newest_with_truth) as asked:
            for stage in ON_DEMAND:
                asked.make(stage)
        pricing = run_audit(opened, book.settings, progress)
    print("Made-up records: auto insurance, from names and ZIP codes alone.\n")
    show(pricing, pricing.reports[-1:])
    print("What was planted:", *book.story, sep="\n- ", end="\n\n")
    _compare_prices(book, pricing.reports)
    print("\nWhat to do next, as `disparity alternatives` and `disparity survey` would say.\n")
    for report in pricing.reports:
        for remedy in report.remedies:
            show_remedy(remedy, report, pricing.page(report).parent)
    sys.stdout.flush()
    with progress_bars() as progress:
        review = run_audit(opened, loans.settings, progress)
    print("\nMade-up records: a mortgage review by race, sex and age, from names.\n")
    print("What was planted:", *loans.story, sep="\n- ", end="\n\n")
    _compare_loans(loans, review.reports)
    print(f"Review: {review.cover('all') or 'none'}")
    ui = shlex.join(["disparity", "ui", *(["--home", str(opened.root)] if home else [])])
    print(f"\nAll reports: {opened.index}\nLineage, runs and checks: {ui}")
    raise typer.Exit(max(pricing.status, income.status, review.status))


def _compare_prices(book: "Book", reports: list["Report"]) -> None:
    planted = {(p.period, p.measure, p.group): p.value for p in book.planted}
    rows = [(r, "adjusted_gap", g) for g in (book.gap_group, book.clean_group) for r in reports]
    rows += [
        (report, measure, book.shift_group)
        for report in reports
        if report.period == book.shift_period
        for measure in ("prevalence", "impact_ratio", "pe_gap")
    ]
    _print_table(
        ["Period", "Group", "Measure"],
        [
            [r.period, g, m, *_cells(r, m, g, planted[r.period, m, g], 2 * (m != "adjusted_gap"))]
            for r, m, g in rows
        ],
    )
    alarms = [
        f"{report.period} ({alarm.group}, {alarm.kind})"
        for report in reports
        for alarm in (report.shift.alarms if report.shift else [])
    ]
    print(f"Shifts detected: {', '.join(alarms) or 'none'}.")


def _compare_loans(book: "Mortgages", reports: list["Report"]) -> None:
    from fairness_core.report.prose.redlining import RedliningWords
    from fairness_core.synthetic.mortgages import PLANTED, PRICED_SEX

    rows, costs, flagged = [], [], set()
    for report in reports:
        outcome = report.question.outcome
        for group in report.compared:
            if group not in report.not_assessed:
                planted = PLANTED.get((outcome, group), 0)
                rows.append([outcome, group, *_cells(report, "adjusted_gap", group, planted, 3)])
        if report.headline("harm", PRICED_SEX):
            costs.append([outcome, PRICED_SEX, *_cells(report, "harm", PRICED_SEX, book.harm, 0)])
        if report.officers:
            flagged |= {gap.officer for gap in report.officers.gaps if gap.flagged}
    _print_table(["Adjusted gap", "Group"], rows)
    _print_table(["Cost of", "Group"], costs)
    unfair = set(book.unfair_brokers)
    print(
        f"Brokers flagged: {len(flagged & unfair)} of the {len(unfair)} unfair ones, "
        f"and {len(flagged - unfair)} of the others."
    )
    for peers in filter(None, (report.redlining for report in reports)):
        print(f"Redlining: {RedliningWords(peers).note}")


def _cells(report: "Report", measure: str, group: str, planted: float, places: int) -> list[str]:
    found, finding = report.headline(measure, group), report.finding(measure, group)
    figures = (found.estimate, found.low, found.high) if found else (None, None, None)
    truth, estimate, low, high = (
        "n/a" if figure is None else f"{figure:z,.{places}f}" for figure in (planted, *figures)
    )
    verdict = finding.verdict.replace("no_material_disparity", "not material") if finding else ""
    return [truth, estimate, f"{low} to {high}", verdict]


def _print_table(labels: list[str], rows: list[list[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    figures = ("Planted", "Found", "95% interval")
    table = Table(box=box.SIMPLE_HEAD, collapse_padding=True, show_edge=False, pad_edge=False)
    for head in (*labels, *figures, "Verdict"):
        table.add_column(head, justify="right" if head in figures else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    Console().print(table, "")
