"""The `disparity` command."""

import atexit
import ctypes
import gc
import os
import platform
import signal
import sys
from typing import Annotated

import typer

from pipelines.cli.commands.check import check
from pipelines.cli.commands.demo import demo
from pipelines.cli.commands.forget import forget
from pipelines.cli.commands.init import init
from pipelines.cli.commands.proxy import proxy
from pipelines.cli.commands.redlining import redlining
from pipelines.cli.commands.remedies import alternatives, files, survey
from pipelines.cli.commands.run import run
from pipelines.cli.commands.schema import schema
from pipelines.cli.commands.ui import ui
from pipelines.cli.console import HomeOption, say
from pipelines.collector import defer_full_collections

# Without rich, help is quick, and no traceback shows local variables, which may hold names.
app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_ON_AN_AUDIT = (check, run, redlining, alternatives, survey, files)
for command in (demo, init, *_ON_AN_AUDIT, proxy, ui, forget, schema):
    app.command()(command)
_GLIBC = {
    "MALLOC_TRIM_THRESHOLD_": (-1, 2**28),
    "MALLOC_MMAP_THRESHOLD_": (-3, 2**25),
    "MALLOC_ARENA_MAX": (-8, 1),
}
"""By variable: mallopt's number for it, and a value. Up to 256 MB stay free in one heap, which
serves all arrays of up to 32 MB, the most that glibc allows."""


def show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"disparity {version('disparity-audit')}")
        raise typer.Exit


VersionOption = Annotated[
    bool,
    typer.Option("--version", callback=show_version, is_eager=True, help="Print the version."),
]


@app.callback()
def options(home: HomeOption = None, version: VersionOption = False) -> None:
    """Audit prices and approvals for disparity between groups, even if race is not recorded."""
    if home:
        os.environ["DISPARITY_HOME"] = str(home)


def main() -> None:
    # A polite kill unwinds like Ctrl-C, so that drafts are removed and runs are closed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    defer_full_collections()
    atexit.register(gc.freeze)  # This spares the full collection at exit too.
    tune_malloc()
    try:
        app(prog_name="disparity")
    except Exception as error:
        from pipelines.failures import exit_status, explain

        say(f"Error: {explain(error)}")
        sys.exit(exit_status(error))


def tune_malloc() -> None:
    """Have glibc keep freed memory, in this process and its children, unless the user says not.

    Otherwise each block's arrays are returned to the system and mapped again page by page, which
    was measured at a tenth of a large audit.
    """
    if platform.libc_ver()[0] == "glibc":
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        for variable, (option, value) in _GLIBC.items():
            if variable not in os.environ:
                os.environ[variable] = str(value)
                ctypes.CDLL(None).mallopt(option, value)
