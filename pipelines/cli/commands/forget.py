"""disparity forget: erase what a home keeps of one audit."""

import sys
from typing import Annotated

import typer

from pipelines.cli.console import HomeOption, say


def forget(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The audit's name.")],
    reports: Annotated[
        bool, typer.Option("--reports", help="Also its reports and its webhook messages.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    home: HomeOption = None,
) -> None:
    """Erase an audit's personal data from the home, and stop running it."""
    from fairness_core.errors import InputError
    from pipelines.failures import FAILED
    from pipelines.publish.erasure import Erasure
    from pipelines.store.home import Home

    if not Home.locate(home).is_dir():
        raise InputError(f"There is no home at {Home.locate(home)}. Name it with --home.")
    erasure = Erasure.of(Home.open(home), name, reports=reports)
    print(*erasure.describe(), sep="\n", flush=True)
    if not erasure.targets:
        return
    if not yes and not _confirmed():
        say("Nothing was deleted. Answer y, or give --yes.")
        raise typer.Exit(FAILED)
    erasure.carry_out()
    say("Deleted.")


def _confirmed() -> bool:
    print("Delete these? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
