"""A report as a notebook or a prompt shows it: its summary, in text or as a piece of HTML."""

from fairness_core.report.model import Report
from fairness_core.report.page import render
from fairness_core.report.prose.summary import summarize
from fairness_core.report.prose.text import capital, joined, listed, plain
from fairness_core.report.prose.wording import heading

MORE = "estimates(report) has every figure, and write_report(report, folder) writes the whole page."


def as_text(report: Report) -> str:
    """The headline, any caution, and a line for each group."""
    summary = summarize(report)
    lines = [
        joined(f"{heading(report)}: {summary.headline}.", summary.qualifier),
        *(f"Caution: {caution}" for caution in summary.cautions),
        *summary.also.values(),
        *(
            joined(f"- {capital(listed(g.names))}:", g.finding or f"{g.status}.", g.meaning)
            for g in summary.groups
        ),
        MORE,
    ]
    return "\n".join(map(plain, lines))


def as_html(report: Report) -> str:
    """The same with each comparison. It has no style sheet, which would restyle the notebook."""
    return render(
        "notebook.html", None, title=heading(report), summary=summarize(report), more=MORE
    )
