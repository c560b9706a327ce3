"""`disparity init`: a first audit.toml from a file of records."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from pipelines.cli.console import HomeOption, say

FileArgument = Annotated[
    str, typer.Argument(metavar="FILE", help="CSV, TSV, Parquet or Excel: a file, folder or glob.")
]
SheetOption = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")]


def init(
    file: FileArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write the settings.")
    ] = Path("audit.toml"),
    sheet: SheetOption = None,
    force: Annotated[bool, typer.Option("--force", help="Replace existing settings.")] = False,
    home: HomeOption = None,
) -> None:
    """Write a commented audit.toml from a file's columns."""
    from fairness_core.errors import InputError
    from fairness_core.sources.formats.opening import open_file
    from fairness_core.sources.guessing.guess import guess_settings
    from fairness_core.sources.guessing.template import open_questions, render
    from fairness_core.sources.listing import expand

    first = expand(file, Path())[0]
    if output.suffix.lower() != ".toml" or not output.parent.is_dir():
        raise InputError(f"{output} cannot be written. Name a .toml file in a folder that exists.")
    if output.exists() and not force:
        raise InputError(
            f"{output} already exists. Choose another with -o, or replace it with --force."
        )
    guess = guess_settings(open_file(first, str(first), sheet=sheet))
    given = Path(file).expanduser()
    records = Path(os.path.relpath(given.resolve(), output.parent.resolve())).as_posix()
    # A glob has no name of its own, so the audit takes that of the first file's folder.
    name = (given if given.exists() else first.parent).resolve().name.partition(".")[0]
    output.write_text(render(guess, name or "audit", records, sheet), encoding="utf-8")
    say(f"Wrote {output}. Read it through, above all the outcome and the features.")
    if questions := open_questions(guess):
        say(f"The file does not settle {', '.join(questions)}: see the lines marked FILL IN.")
    say(f"Next: disparity check {shlex.quote(str(output))}")
