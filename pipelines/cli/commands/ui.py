"""disparity ui: Dagster's webserver and daemon, over the home."""

from typing import Annotated

import typer

from pipelines.cli.console import HomeOption


def ui(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port on 127.0.0.1.")] = 3000,
    home: HomeOption = None,
) -> None:
    """Start the Dagster UI, and the daemon that runs schedules and sensors."""
    from pipelines.cli.server import serve
    from pipelines.store.home import Home

    raise typer.Exit(serve(Home.open(home), port))
