"""What every command shares: the home option, messages and progress bars, all on stderr."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from fairness_core.progress import Progress

HomeOption = Annotated[
    Path | None,
    typer.Option(
        "--home",
        metavar="FOLDER",
        help="Where results are kept. [default: $DISPARITY_HOME, else ./.disparity]",
    ),
]


def say(message: str) -> None:
    """Tell the user something, as plain text."""
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress_bars() -> Iterator["Progress"]:
    """A bar for each piece of work while it lasts. In a log file, a line every 15 seconds."""
    from rich import progress as rich
    from rich.console import Console

    console = Console(stderr=True)
    bars = rich.Progress(
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    last_line = bars.get_time()

    def show(label: str, done: int, total: int) -> None:
        nonlocal last_line
        # Work runs one piece at a time, and a piece may stop early, so a new label ends the last.
        for task in bars.tasks:
            if task.description != label:
                bars.remove_task(task.id)
        task_id = bars.task_ids[0] if bars.task_ids else bars.add_task(label)
        bars.update(task_id, completed=done, total=total, visible=done < total)
        if bars.disable and bars.get_time() - last_line > 15:
            last_line = bars.get_time()
            say(f"{label}: {done:,} of {total:,}")

    with bars:
        yield show
