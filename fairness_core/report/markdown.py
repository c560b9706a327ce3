"""A report's summary and key charts as Markdown, for Dagster's metadata."""

import base64
import re
import string

from fairness_core.report.model import Report
from fairness_core.report.pictures import key_charts
from fairness_core.report.summary import DISCLAIMER, summarize
from fairness_core.report.wording import VERDICTS, listed, plain

_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]")
_ADDRESS = re.compile(r"(?<=www)(?=\.)|(?<=:)(?=//)|(?=@)", re.IGNORECASE)
_WORD_JOINER = "\u2060"


def escape_markdown(text: str) -> str:
    """Text that any Markdown renderer shows as it is."""
    # Some renderers link an address even when it is escaped, so an unseen character breaks it.
    return _PUNCTUATION.sub(r"\\\g<0>", _ADDRESS.sub(_WORD_JOINER, plain(text)).strip())


def markdown_summary(report: Report) -> str:
    """What the page's first screen says."""
    summary, escape = summarize(report), escape_markdown
    blocks = [
        f"### {escape(summary.headline)}",
        escape(f"{report.audit}, {report.period}. {summary.scope} {summary.qualifier}"),
        *(f"> **Caution:** {escape(caution)}" for caution in summary.cautions),
    ]
    for group in summary.groups:
        blocks += [
            f"#### {escape(listed(group.names))}: {group.status}",
            f"{escape(group.meaning)} **Next:** {escape(group.action)}",
            "\n".join(
                f"- {escape(line.question)}: **{VERDICTS[line.verdict]}**. {escape(line.statement)}"
                for line in group.lines
            ),
        ]
    terms = (f"- **{term}:** {escape(meaning)}" for term, meaning in summary.terms.items())
    blocks += ["#### Terms", "\n".join(terms), escape(DISCLAIMER)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def charts_markdown(report: Report) -> str:
    """The key charts, each as an image held in the text itself."""
    return "\n\n".join(
        f"![{title}](data:image/png;base64,{base64.b64encode(png).decode()})"
        for title, png in key_charts(report).items()
    )
