"""A report's summary as a table for the terminal."""

from typing import TYPE_CHECKING

from fairness_core.monitoring.results import Trend
from fairness_core.report.model import Report
from fairness_core.report.remedies import Remedy, tell
from fairness_core.report.summary import summarize
from fairness_core.report.text import joined, listed, plain
from fairness_core.report.vocabulary import VERDICTS, heading

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.table import Table
    from rich.text import Text

STYLES = {"disparity": "bold red", "inconclusive": "yellow", "no_material_disparity": "green"}


def terminal_table(report: Report, *, trend: Trend | None = None) -> "RenderableType":
    """The findings, for a rich console. Users' text is never read as markup."""
    from rich.console import Group
    from rich.text import Text

    summary = summarize(report, trend)
    ranges_first = report.names_leak
    figures = ("How large", "Best single figure") if ranges_first else ("How large", "Could be")
    table = _table(["", *figures, "Verdict"])
    notes = []
    for group in summary.groups:
        names = listed(group.names)
        if group.lines:
            table.add_row(_text(names, "bold"))
        for line in group.lines:
            other = line.size if ranges_first and line.doubt else line.doubt
            cells = (f"  {line.question}", line.lead or "no figure", other or "")
            table.add_row(*map(_text, cells), _text(VERDICTS[line.verdict], STYLES[line.verdict]))
        if group.verdict != "no_material_disparity":
            lead = _text(f"{names}: {group.status}. ", STYLES.get(group.verdict, "bold"))
            told = joined(group.told, f"Next: {group.action}")
            notes.append(Text.assemble(lead, _text(told)))
    return Group(
        _text(f"{heading(report)}: {summary.headline}", "bold"),
        _text(joined(summary.qualifier, summary.scope), "dim"),
        *(_text(f"Caution: {caution}", "yellow") for caution in summary.cautions),
        *(_text(f"{summary.since}: {change}", "cyan") for change in summary.changes),
        *(_text(f"Also seen: {note}", "cyan") for note in summary.also.values()),
        *([table] if table.rows else []),
        *notes,
    )


def remedy_table(result: Remedy, report: Report) -> "RenderableType":
    """A search for alternatives or a survey's plan, in the terms of the period's `report`."""
    from rich.console import Group

    told = tell(result, report)
    table = _table(told.heads)
    for row in told.rows:
        cells = (Group(_text(top), *[_text(note, "dim")] * bool(note)) for top, note in row)
        table.add_row(*cells)
    return Group(
        _text(f"{heading(report)}: {told.headline}", "bold"),
        _text(told.conclusion),
        *([table] if told.rows else []),
        *(_text(f"Note: {note}", "yellow") for note in result.notes),
    )


def _text(content: str, style: str = "") -> "Text":
    from rich.text import Text

    return Text(plain(content), style, overflow="fold")


def _table(heads: list[str]) -> "Table":
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for head in heads:
        table.add_column(_text(head))
    return table
