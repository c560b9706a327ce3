"""disparity run: bring one audit up to date, and show its findings."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipelines.cli.console import HomeOption, progress_bars, say

if TYPE_CHECKING:
    from fairness_core.report import Report
    from pipelines.cli.runs import RunResult


def run(
    audit: Annotated[Path, typer.Argument(metavar="AUDIT.toml", help="The audit's settings.")],
    further: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    period: Annotated[
        str | None, typer.Option(metavar="P", help="Only this period, such as 2026-01.")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the reports as a JSON list, and nothing else.")
    ] = False,
    fail_on_disparity: Annotated[
        bool, typer.Option("--fail-on-disparity", help="Exit with 3 if a disparity is found.")
    ] = False,
    fail_on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MEASURE...",
            help="Exit with 3 on a disparity in these measures only, such as impact_ratio.",
        ),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Take the place of another file with the same name.")
    ] = False,
    home: HomeOption = None,
) -> None:
    """Register an audit, and run each period that is missing or stale."""
    from fairness_core.errors import InputError
    from pipelines.cli.gate import gate_status, gated_measures
    from pipelines.cli.runs import run_audit
    from pipelines.failures import DISPARITY
    from pipelines.store.home import Home

    # An option takes one word, so any further measures arrive as arguments.
    if further and not fail_on:
        raise InputError(
            f'`disparity run` takes one settings file, and "{further[0]}" is a second.'
        )
    measures = gated_measures([*fail_on, *(further or [])]) if fail_on else []
    with progress_bars() as progress:
        outcome = run_audit(Home.open(home), audit, progress, period, take_over=replace)
    if as_json:
        print(json.dumps([report.model_dump(mode="json") for report in outcome.reports], indent=1))
    else:
        show(outcome, outcome.reports)
    if outcome.reports:
        say(f"All reports: {outcome.work.home.index}")
    found = fail_on_disparity and any(report.has_disparity for report in outcome.reports)
    status = outcome.status or (DISPARITY if found else 0)
    if measures and not status:
        status = gate_status(outcome.reports, measures)
    raise typer.Exit(status)


def show(outcome: "RunResult", reports: list["Report"]) -> None:
    """Print the newest period's findings, the headline of each other, and their pages."""
    from rich.console import Console

    from fairness_core import report as forms
    from pipelines.stages.reports import shell

    console, questions = Console(), outcome.work.spec.questions
    periods = sorted({report.period for report in reports})
    for period in periods:
        made = [report for report in reports if report.period == period]
        brief = period != periods[-1]
        shells = {each.spec.question: shell(each) for each in outcome.work.at(period).questions()}
        if len(questions) > 1:
            present = {report.question for report in made}
            missing = {question: "" for question in questions if question not in present}
            trends = {each.question: trend for each in made if (trend := outcome.trend(each))}
            grid = forms.review_table(
                made, missing=missing, trends=trends, shells=shells, brief=brief
            )
            console.print(grid, crop=False)
            cover = outcome.cover(period)
            print(f"Review: {cover}\n" if cover else f"Report: {outcome.page(made[0])}\n")
        else:
            [report] = made
            trend, own = outcome.trend(report), shells[report.question]
            table = forms.terminal_table(report, trend=trend, shell=own, brief=brief)
            console.print(table, crop=False)
            print(f"Report: {outcome.page(report)}\n")
