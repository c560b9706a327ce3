"""`disparity proxy`: a file's rows with the probability of each group beside them."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from pipelines.cli.commands.init import FileArgument, SheetOption
from pipelines.cli.console import HomeOption, progress_bars, say


def _column(what: str, *flags: str) -> typer.models.OptionInfo:
    return typer.Option(*flags, metavar="COL", help=f"The column of {what}.")


def proxy(
    file: FileArgument,
    surname: Annotated[str | None, _column("surnames")] = None,
    first_name: Annotated[str | None, _column("first names")] = None,
    full_name: Annotated[str | None, _column('"Last, First" or "First Last"')] = None,
    zip_code: Annotated[str | None, _column("ZIP codes", "--zip")] = None,
    tract: Annotated[str | None, _column("2020 census tracts")] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="blend, cfpb or lstm.")] = "blend",
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A .csv, .parquet or .xlsx. [default: CSV on stdout]",
        ),
    ] = None,
    sheet: SheetOption = None,
    home: HomeOption = None,
) -> None:
    """Add p_<group> and proxy_source to each row of a file."""
    from fairness_core.data import columns
    from fairness_core.errors import InputError
    from fairness_core.group_words import PROXY_GROUPS
    from fairness_core.sources.formats.export import check_destination, write_csv, write_file
    from fairness_core.sources.listing import expand
    from fairness_core.sources.roster import Roster
    from fairness_core.spec import Proxy
    from fairness_core.toml_settings import validate

    if bool(surname) == bool(full_name) or (full_name and first_name):
        raise InputError("Give --surname, with --first-name if there is one, or else --full-name.")
    settings = validate(Proxy, {"method": method}, "--method")
    named = {
        columns.SURNAME: surname,
        columns.FIRST_NAME: first_name,
        columns.FULL_NAME: full_name,
        columns.ZIP: zip_code,
        columns.TRACT: tract,
    }
    added = [*columns.family(columns.PROBABILITY, PROXY_GROUPS), columns.PROXY_SOURCE]
    paths = expand(file, Path())
    roster = Roster(paths, {column: name for column, name in named.items() if name}, sheet)
    roster.refuse_clashes(added)
    people = roster.people()
    if output:
        check_destination(output, paths, len(people))

    from fairness_core.proxy import proxy_frame
    from pipelines.cli.runs import trained_proxy

    with progress_bars() as progress:
        proxied = proxy_frame(people, *trained_proxy(home, progress), settings)[added]
    if output:
        write_file(roster.beside(proxied), output)
    else:
        write_csv(roster.beside(proxied), sys.stdout.buffer)
    sources = proxied[columns.PROXY_SOURCE].value_counts()
    counts = ", ".join(f"{source} {count:,}" for source, count in sources.items() if count)
    say(f"Wrote {len(proxied):,} rows. By proxy_source: {counts}.")
    for place in people.columns.intersection([columns.ZIP, columns.TRACT]):
        if missing := people[place].isna().sum():
            say(f'Note: "{named[place]}" is empty or no valid code in {missing:,} of the rows.')
