"""`disparity redlining`: where a lender lends against its peers, without running the audit."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from pipelines.cli.console import HomeOption, progress_bars, say


def redlining(
    audit: Annotated[Path, typer.Argument(metavar="AUDIT.toml", help="The audit's settings.")],
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")
    ] = False,
    lender: Annotated[
        str | None, typer.Option(metavar="ID", help="In place of redlining.lender.")
    ] = None,
    fail_on_disparity: Annotated[
        bool, typer.Option("--fail-on-disparity", help="Exit with 3 if a disparity is found.")
    ] = False,
    home: HomeOption = None,
) -> None:
    """Compare a lender's share of minority tracts with its peers', by market and year."""
    from rich.console import Console

    from fairness_core import report as forms
    from fairness_core.errors import InputError
    from fairness_core.spec import Redlining, load_spec
    from fairness_core.toml_settings import validate
    from fairness_core.verdicts.redlining import redlining_in_files
    from pipelines.failures import DISPARITY
    from pipelines.store.home import Home, Registration

    spec = load_spec(audit)
    if lender is not None:
        stated = spec.redlining.model_dump(exclude_unset=True) if spec.redlining else {}
        settings = validate(Redlining, stated | {"lender": lender}, "--lender")
        spec = spec.model_copy(update={"redlining": settings})
    if not spec.redlining:
        raise InputError(
            f"{audit} has no [redlining] section. Add one with lender = the lender under review, "
            "or give --lender."
        )
    slug = Registration(name=spec.name, settings=audit, cron="").slug
    folder = Home.open(home).reports / slug / "redlining"
    with progress_bars() as progress:
        found = redlining_in_files(spec, audit.parent, progress)
    page = forms.write_redlining(found, spec.name, folder, forms.Stamp(datetime.now(UTC)))
    if as_json:
        print(found.model_dump_json(indent=1, exclude={"maps"}))
    else:
        Console().print(forms.redlining_table(found, spec.name))
    say(f"Page: {page}")
    raise typer.Exit(DISPARITY if fail_on_disparity and found.verdict == "disparity" else 0)
