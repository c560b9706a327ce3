"""A report's summary as a table for the terminal."""

from typing import TYPE_CHECKING

from fairness_core.monitoring.results import Trend
from fairness_core.report.model import Report
from fairness_core.report.summary import summarize
from fairness_core.report.text import joined, listed, plain
from fairness_core.report.wording import VERDICTS, period_name

if TYPE_CHECKING:
    from rich.console import RenderableType

STYLES = {"disparity": "bold red", "inconclusive": "yellow", "no_material_disparity": "green"}


def terminal_table(report: Report, *, trend: Trend | None = None) -> "RenderableType":
    """The findings, for a rich console. Users' text is never read as markup."""
    from rich import box
    from rich.console import Group
    from rich.table import Table
    from rich.text import Text

    def text(content: str, style: str = "") -> Text:
        return Text(plain(content), style, overflow="fold")

    summary = summarize(report, trend)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    ranges_first = report.names_leak
    figures = ("How large", "Best single figure") if ranges_first else ("How large", "Could be")
    for heading in ("", *figures, "Verdict"):
        table.add_column(heading)
    notes = []
    for group in summary.groups:
        names = listed(group.names)
        if group.lines:
            table.add_row(text(names, "bold"))
        for line in group.lines:
            other = line.size if ranges_first and line.doubt else line.doubt
            cells = (f"  {line.question}", line.lead or "no figure", other or "")
            table.add_row(*map(text, cells), text(VERDICTS[line.verdict], STYLES[line.verdict]))
        if group.verdict != "no_material_disparity":
            lead = text(f"{names}: {group.status}. ", STYLES.get(group.verdict, "bold"))
            told = joined(group.meaning, group.cause, f"Next: {group.action}")
            notes.append(Text.assemble(lead, text(told)))
    return Group(
        text(f"{report.audit}, {period_name(report.period)}: {summary.headline}", "bold"),
        text(joined(summary.qualifier, summary.scope), "dim"),
        *(text(f"Caution: {caution}", "yellow") for caution in summary.cautions),
        *(text(f"{summary.since}: {change}", "cyan") for change in summary.changes),
        *([table] if table.rows else []),
        *notes,
    )
