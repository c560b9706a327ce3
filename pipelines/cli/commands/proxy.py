"""`disparity proxy`: a file's rows with the probability of each group beside them."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipelines.cli.commands.init import FileArgument, SheetOption
from pipelines.cli.console import HomeOption, progress_bars, say
from pipelines.collector import import_uncollected

if TYPE_CHECKING:
    import pandas as pd

    from fairness_core.results import Check
    from fairness_core.spec import Proxy


def _column(what: str, *flags: str) -> typer.models.OptionInfo:
    return typer.Option(*flags, metavar="COL", help=f"The column of {what}.")


def proxy(
    file: FileArgument,
    surname: Annotated[str | None, _column("surnames")] = None,
    first_name: Annotated[str | None, _column("first names")] = None,
    full_name: Annotated[str | None, _column('"Last, First" or "First Last"')] = None,
    co_surname: Annotated[str | None, _column("co-applicants' surnames")] = None,
    co_first_name: Annotated[str | None, _column("co-applicants' first names")] = None,
    co_full_name: Annotated[str | None, _column("co-applicants' full names")] = None,
    zip_code: Annotated[str | None, _column("ZIP codes", "--zip")] = None,
    tract: Annotated[str | None, _column("census tracts")] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="blend, cfpb or lstm.")] = "blend",
    shares: Annotated[
        str | None,
        typer.Option(
            metavar="GROUP=SHARE,...",
            help="Such as white=0.6,black=0.25,hispanic=0.15. [default: estimated from the file]",
        ),
    ] = None,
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
    import_uncollected("fairness_core.proxy.scoring", "pipelines.cli.runs")
    from fairness_core.data import columns
    from fairness_core.errors import InputError
    from fairness_core.group_words import PROXY_GROUPS
    from fairness_core.proxy import proxy_frame
    from fairness_core.sources.listing import expand
    from fairness_core.sources.roster import Roster
    from fairness_core.spec import Proxy
    from fairness_core.toml_settings import validate
    from pipelines.cli.export import check_destination, write_csv, write_file
    from pipelines.cli.runs import trained_proxy

    if bool(surname) == bool(full_name) or (full_name and first_name):
        raise InputError("Give --surname, with --first-name if there is one, or else --full-name.")
    settings = validate(Proxy, {"method": method}, "--method")
    if shares is not None:
        settings = validate(Proxy, {"method": method, "shares": _parse_shares(shares)}, "--shares")
    named = {
        columns.SURNAME: surname,
        columns.FIRST_NAME: first_name,
        columns.FULL_NAME: full_name,
        columns.CO_SURNAME: co_surname,
        columns.CO_FIRST_NAME: co_first_name,
        columns.CO_FULL_NAME: co_full_name,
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
    with progress_bars() as progress:
        proxied = proxy_frame(people, *trained_proxy(home, progress), settings)
    source = proxied[columns.PROXY_SOURCE].cat
    as_text = {columns.PROXY_SOURCE: source.categories.take(source.codes)}
    rows = roster.beside(proxied[added].assign(**as_text))
    if output:
        write_file(rows, output)
    else:
        write_csv(rows, sys.stdout.buffer)
    for line in _describe(proxied, settings):
        say(line)
    for place in people.columns.intersection([columns.ZIP, columns.TRACT]):
        if missing := people[place].isna().sum():
            say(f'Note: "{named[place]}" is empty or no valid code in {missing:,} of the rows.')
    if (zip_code or tract) and not (check := _places_check(proxied)).passed:
        say(f"Note: {check.message}")


def _parse_shares(text: str) -> dict[str, float]:
    from fairness_core.errors import InputError

    try:
        pairs = [
            (group.strip(), float(share))
            for group, share in (p.split("=") for p in text.split(","))
        ]
    except ValueError:
        pairs = []
    if not pairs or len(dict(pairs)) < len(pairs):
        raise InputError(
            "--shares names each group once, as in white=0.6,black=0.25,hispanic=0.15."
        )
    return dict(pairs)


def _describe(proxied: "pd.DataFrame", settings: "Proxy") -> Iterator[str]:
    from fairness_core.data.columns import PROXY_SOURCE

    sources = proxied[PROXY_SOURCE].value_counts()
    counts = ", ".join(f"{source} {count:,}" for source, count in sources.items() if count)
    yield f"Wrote {len(proxied):,} rows. By proxy_source: {counts}."
    origin = (
        "the nation's" if settings.method == "cfpb" else "the file's, drawn toward the nation's"
    )
    shares = ", ".join(f"{group} {share:.1%}" for group, share in proxied.attrs["shares"].items())
    yield f"Shares used ({'as stated' if settings.shares else origin}): {shares}."


def _places_check(proxied: "pd.DataFrame") -> "Check":
    from fairness_core.proxy.places import places_check
    from fairness_core.proxy.scoring import KIND, PLACE

    return places_check(proxied[KIND + PLACE].value_counts().to_dict())
