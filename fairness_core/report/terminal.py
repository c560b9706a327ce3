"""A report's summary as a table for the terminal."""

from typing import TYPE_CHECKING

from fairness_core.report.model import Report
from fairness_core.report.summary import summarize
from fairness_core.report.wording import VERDICTS, listed, plain

if TYPE_CHECKING:
    from rich.console import RenderableType

STYLES = {"disparity": "bold red", "inconclusive": "yellow", "no_material_disparity": "green"}


def terminal_table(report: Report) -> "RenderableType":
    """The findings, for a rich console. Users' text is never read as markup."""
    from rich import box
    from rich.console import Group
    from rich.table import Table
    from rich.text import Text

    def text(content: str, style: str = "") -> Text:
        return Text(plain(content), style, overflow="fold")

    summary = summarize(report)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in ("", "How large", "Could be", "Verdict"):
        table.add_column(heading)
    notes = [text(f"Caution: {caution}", "yellow") for caution in summary.cautions]
    for group in summary.groups:
        names = listed(group.names)
        if group.lines:
            table.add_row(text(names, "bold"))
        for line in group.lines:
            cells = (f"  {line.question}", line.size or "no figure", line.doubt or "")
            table.add_row(*map(text, cells), text(VERDICTS[line.verdict], STYLES[line.verdict]))
        if not any(line.verdict == group.verdict for line in group.lines):
            notes.append(text(f"{names}: {group.status}. {group.meaning}", STYLES[group.verdict]))
    return Group(
        text(f"{report.audit}, {report.period}: {summary.headline}", "bold"),
        text(f"{summary.qualifier} {summary.scope}".strip(), "dim"),
        *([table] if table.rows else []),
        *notes,
    )
