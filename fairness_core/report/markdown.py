"""A report's summary and key charts as Markdown, for Dagster's metadata."""

import base64
import re
import string

from fairness_core.monitoring.results import Trend
from fairness_core.proxy.results import Calibration
from fairness_core.report.model import Report
from fairness_core.report.pictures import key_charts, reliability_chart
from fairness_core.report.summary import summarize
from fairness_core.report.text import listed, plain
from fairness_core.report.vocabulary import DISCLAIMER, VERDICTS, heading

_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]")
_ADDRESS = re.compile(r"(?<=www)(?=\.)|(?<=:)(?=//)|(?=@)", re.IGNORECASE)
_WORD_JOINER = "\u2060"


def escape_markdown(text: str) -> str:
    """Text that any Markdown renderer shows as it is."""
    # Some renderers link an address even when it is escaped, so an unseen character breaks it.
    return _PUNCTUATION.sub(r"\\\g<0>", _ADDRESS.sub(_WORD_JOINER, plain(text)).strip())


def markdown_summary(report: Report, *, trend: Trend | None = None) -> str:
    """What the page's first screens say: the headline and any alarm, then each group."""
    summary, escape = summarize(report, trend), escape_markdown
    blocks = [
        f"### {escape(summary.headline)}",
        escape(summary.qualifier),
        *(f"> **Caution:** {escape(caution)}" for caution in summary.cautions),
        *(f"> **{escape(summary.since)}:** {escape(change)}" for change in summary.changes),
        *(f"> **Also seen:** {escape(note)}" for note in summary.also.values()),
        escape(f"{heading(report)}. {summary.scope}"),
    ]
    for group in summary.groups:
        blocks += [
            f"#### {escape(listed(group.names))}: {group.status}",
            escape(group.told),
            f"**Next:** {escape(group.action)}",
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
    return "\n\n".join(_image(title, png) for title, png in key_charts(report).items())


def reliability_markdown(calibration: Calibration) -> str:
    """The reliability curves as such an image, or nothing if there are none."""
    png = reliability_chart(calibration)
    return _image("Reliability curves", png) if png else ""


def _image(title: str, png: bytes) -> str:
    return f"![{title}](data:image/png;base64,{base64.b64encode(png).decode()})"
