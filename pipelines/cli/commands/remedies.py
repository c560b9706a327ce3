"""disparity alternatives, survey and files: what to do after a finding."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipelines.cli.console import HomeOption, progress_bars, say

if TYPE_CHECKING:
    from fairness_core.report import Report
    from fairness_core.report.prose.remedies import Remedy

Settings = Annotated[Path, typer.Argument(metavar="AUDIT.toml", help="The audit's settings.")]
Period = Annotated[
    str | None, typer.Option(metavar="P", help="Such as 2026-01. [default: the newest]")
]
Outcome = Annotated[
    str | None, typer.Option(metavar="NAME", help="Of several outcomes. [default: the first]")
]
Attribute = Annotated[
    str | None, typer.Option(metavar="NAME", help="Of several attributes. [default: the first]")
]
Output = Annotated[
    Path, typer.Option("--output", "-o", metavar="OUT", help="A .csv, .parquet or .xlsx.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print it as JSON, and nothing else.")]


def alternatives(
    audit: Settings,
    period: Period = None,
    outcome: Outcome = None,
    attribute: Attribute = None,
    export: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Write the rule there: JSON, a workbook and SQL."),
    ] = None,
    rule: Annotated[
        str | None,
        typer.Option(metavar="N", help="The number or name to export. [default: the recommended]"),
    ] = None,
    held_out: Annotated[
        Path | None, typer.Option(metavar="OUT", help="List the test records in this file.")
    ] = None,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """Search for a less discriminatory way to decide."""
    from fairness_core.errors import InputError
    from fairness_core.remedies.evaluation import held_out_rows
    from fairness_core.remedies.lists import ids_or_lines
    from fairness_core.remedies.search_and_survey_results import Alternatives
    from fairness_core.report.rule_files import export_alternative
    from pipelines.cli.on_demand import on_demand
    from pipelines.stages import remedies
    from pipelines.store.home import Home

    if rule and not export:
        raise InputError("--rule says which rule to export. Add --export FOLDER.")
    with (
        progress_bars() as progress,
        on_demand(
            Home.open(home), audit, progress, period, outcome, attribute, held_out, by_line=True
        ) as asked,
    ):
        if export:
            asked.check_export(export)
        found = asked.make(remedies.alternatives).result(Alternatives)
        report, folder = asked.publish()
        if held_out:
            rows = held_out_rows(asked.fitted()[0])
            with asked.listing() as listing:
                asked.write_list(ids_or_lines(listing, asked.work.spec, rows), held_out)
            say(f"Wrote the {len(rows):,} test records to {held_out}.")
    show_remedy(found, report, folder, as_json=as_json)
    if export:
        written = export_alternative(found, export, rule)
        say(f"Wrote {', '.join(path.name for path in written)} to {export}.")


def survey(
    audit: Settings,
    output: Output,
    size: Annotated[
        int | None, typer.Option(metavar="N", help="How many to ask. [default: survey.size]")
    ] = None,
    group: Annotated[
        list[str] | None,
        typer.Option(metavar="G", help="Aim at this group's gap; repeatable. [default: all]"),
    ] = None,
    period: Period = None,
    outcome: Outcome = None,
    attribute: Attribute = None,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """List whom to ask for their group, and say what their answers should settle."""
    from fairness_core.data.columns import ROW
    from fairness_core.remedies.lists import ids_or_lines, with_ids
    from pipelines.cli.on_demand import on_demand
    from pipelines.stages import estimates, people, remedies
    from pipelines.store.home import Home

    with (
        progress_bars() as progress,
        on_demand(Home.open(home), audit, progress, period, outcome, attribute, output) as asked,
    ):
        wanted = asked.work.spec.survey.unless(size, group or ())
        asked.make(estimates.membership)
        drawn, _ = people.run_step(asked.work, remedies.survey_plan, asked=wanted)
        with asked.listing() as listing:
            ids = ids_or_lines(listing, asked.work.spec, drawn.listed[ROW].tolist())
        asked.write_list(with_ids(drawn.listed, ids), output)
        remedies.request(asked.work, wanted)
        asked.make(remedies.survey_plan)
        report, folder = asked.publish()
    show_remedy(drawn.plan, report, folder, as_json=as_json)
    roles = {"sex": "sex", "race_sex": "reported_group and columns.sex"}
    role = roles.get(asked.work.spec.attribute, "reported_group")
    say(
        f"Wrote {len(drawn.listed):,} records to {output}. Join the probability of everyone listed "
        f"to the records as columns.asked_probability, and the answers as columns.{role}."
    )


def files(
    audit: Settings,
    output: Output,
    group: Annotated[
        str | None,
        typer.Option(metavar="G", help="The group of the finding. [default: all]"),
    ] = None,
    size: Annotated[int, typer.Option(metavar="N", help="How many denials.")] = 25,
    period: Period = None,
    outcome: Outcome = None,
    attribute: Attribute = None,
    home: HomeOption = None,
) -> None:
    """List the least expected denials beside the approvals most like them."""
    from fairness_core.remedies.files import PAIR
    from fairness_core.remedies.lists import ids_or_lines, review_columns, review_list
    from pipelines.cli.on_demand import on_demand
    from pipelines.store.home import Home

    with (
        progress_bars() as progress,
        on_demand(
            Home.open(home), audit, progress, period, outcome, attribute, output, by_line=True
        ) as asked,
    ):
        sample, membership = asked.fitted()
        with asked.listing(review_columns(sample.spec)) as listing:
            identify = partial(ids_or_lines, listing, sample.spec)
            listed = review_list(sample, listing, identify, group, size)
        asked.write_list(listed, output)
    say(f"Wrote {listed[PAIR].max():,} comparisons, of {len(listed):,} files, to {output}.")
    if sample.spec.source and not sample.spec.columns.id:
        say(
            "A line is a row of the query's result, which only an `order by` keeps in place. "
            "Name columns.id to list ids."
        )
    if membership.kind != "reported":
        say(
            "Files without a reported group were chosen by their features and decisions alone, "
            "so they may be of any group."
        )


def show_remedy(result: "Remedy", report: "Report", folder: Path, *, as_json: bool = False) -> None:
    from rich.console import Console

    from fairness_core.report import remedy_table
    from fairness_core.report.prose.remedies import tell

    if as_json:
        print(result.model_dump_json(indent=1))
    else:
        Console().print(remedy_table(result, report))
        print(f"Record: {folder / tell(result, report).name}.html\n")
